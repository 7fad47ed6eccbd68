version: 1
description: The ticket office starts from nothing at the height of a sale, which then ends.
snapshot: workloads.yaml
nodeGroups: groups.yaml
region: eu-central-1
now: 2026-11-02T05:00:00Z
duration: 3h
autoscaler: {enforceNodeGroupMinSize: true, expander: priority, priorities: {2: [general], 1: [.*]}}
events:
  - {at: 1h, multiply: {namespace: tickets, replicas: 0.7}}
