# Ask why: sandtable explain node db/postgres-0 scenarios/held-by-volumes.yaml --at 1h
version: 1
description: When the batch ends, one node would hold all that is left. Three stay, as each zone has a volume.
snapshot: ../snapshots/zonal-volumes.yaml
duration: 1h
events:
  - {at: 20m, scale: {workload: db/batch, replicas: 0}}
