version: 1
description: A pod prefers a zone that has no room for it, so the descheduler evicts it on every pass, and it never gets there.
snapshot: ../snapshots/full-favourite.yaml
duration: 2h
pods: {startup: 20s}
descheduler: {policy: affinity-policy.yaml, interval: 5m}
