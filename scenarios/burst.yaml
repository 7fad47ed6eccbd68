version: 1
description: The shop's traffic triples at once. How long do pods wait for nodes?
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 1h
events:
  - {at: 30m, multiply: {workload: shop/storefront, replicas: 3}}
variants:
  slow-nodes:
    set: {karpenter.nodeStartup: 4m}
