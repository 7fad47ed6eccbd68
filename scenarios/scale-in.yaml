version: 1
description: A sale ends, and a release follows. Do the zones stay even, with and without the descheduler?
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 2h
events:
  - {at: 10m, scale: {workload: shop/storefront, replicas: 190}}
  - {at: 40m, scale: {workload: shop/storefront, replicas: 60}}
  - {at: 80m, rollout: {workload: shop/catalog}}
variants:
  descheduler:
    set: {descheduler.policy: spread-policy.yaml}
