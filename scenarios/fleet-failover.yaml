version: 1
description: One of three clusters fails for an hour. Its replicas stay away until a rebalance.
snapshot: ../snapshots/fleet/karmada.yaml
duration: 4h
fleet: {failover: true}
members:
  east: {snapshot: ../snapshots/fleet/east.json.gz}
  ohio: {snapshot: ../snapshots/fleet/ohio.json.gz}
  west: {snapshot: ../snapshots/fleet/west.json.gz}
events:
  - {at: 30m, clusterFails: {cluster: east, for: 1h}}
  - {at: 3h, rebalance: {}}
variants:
  impatient:
    patch:
      - {kind: PropagationPolicy, name: shop/evenly, merge: {spec: {placement: {clusterTolerations: null}}}}
  no-failover:
    set: {fleet.failover: false}
