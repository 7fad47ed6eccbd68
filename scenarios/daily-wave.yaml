version: 1
description: A day in the shop. Traffic drops at night and peaks in the evening; the HPAs and Karpenter follow it, with a lag.
snapshot: [../snapshots/shop/shop.json.gz, ../snapshots/shop/hpas.yaml]
prices: ../snapshots/shop/prices.json
duration: 24h
demand:
  - workload: shop/storefront
    repeat: 24h
    cpu: [[0h, 21], [2h, 11.8], [6h, 18.7], [8h, 31.5], [11h, 44], [14h, 35.5], [18h, 54.5], [21h, 31.5], [23h, 21]]
  - workload: shop/catalog
    repeat: 24h
    factor: [[0h, 1], [2h, 0.55], [7h, 1], [10h, 1.75], [18h, 2.25], [22h, 1]]
  - workload: shop/cart
    repeat: 24h
    factor: [[0h, 1], [2h, 0.5], [8h, 1], [12h, 1.5], [18h, 2.2], [22h, 1]]
  - workload: shop/recommender
    repeat: 24h
    factor: [[0h, 1], [3h, 0.5], [8h, 1], [17h, 2], [22h, 1]]
arrivals:
  - {name: shop/report, perHour: 6, lifetime: 20m, cpu: 2, memory: 4Gi, from: 4h, until: 16h}
