version: 1
description: Three clusters under Karmada, as they stand.
snapshot: ../snapshots/fleet/karmada.yaml
duration: 2h
fleet: {failover: true}
members:
  east: {snapshot: ../snapshots/fleet/east.json.gz}
  ohio: {snapshot: ../snapshots/fleet/ohio.json.gz}
  west: {snapshot: ../snapshots/fleet/west.json.gz}
