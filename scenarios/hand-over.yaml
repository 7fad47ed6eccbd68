version: 1
description: What would Karpenter save us? After two hours it takes over the shop's managed node group.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 4h
events:
  - {at: 2h, handOver: {group: system}}
