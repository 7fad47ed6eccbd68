# Add --descheduler scenarios/spread-policy.yaml to see the skew mended.
version: 1
description: A ReplicaSet scales down from its most crowded node and ignores zones, so an even spread ends skewed.
snapshot: ../snapshots/uneven-nodes.yaml
duration: 1h
events:
  - {at: 20m, scale: {workload: default/web, replicas: 24}}
