version: 1
description: The shop's day under each consolidation policy, delay and budget of the pool `general`.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 24h
sweep:
  seeds: 5
  vary:
    NodePool/general:spec.disruption.consolidationPolicy: [WhenEmptyOrUnderutilized, WhenEmpty]
    NodePool/general:spec.disruption.consolidateAfter: [0s, 1m, 10m, 30m, 2h]
    NodePool/general:spec.disruption.budgets: [[{nodes: "1"}], [{nodes: 10%}]]
events:
  - {at: 2h, every: 24h, scale: {workload: shop/cart, replicas: 18}}
  - {at: 2h, every: 24h, scale: {workload: shop/catalog, replicas: 27}}
  - {at: 2h, every: 24h, scale: {workload: shop/storefront, replicas: 40}}
  - {at: 3h, every: 24h, scale: {workload: shop/recommender, replicas: 9}}
  - {at: 6h, every: 24h, scale: {workload: shop/storefront, replicas: 64}}
  - {at: 7h, every: 24h, scale: {workload: shop/catalog, replicas: 48}}
  - {at: 8h, every: 24h, scale: {workload: shop/cart, replicas: 36}}
  - {at: 8h, every: 24h, scale: {workload: shop/recommender, replicas: 18}}
  - {at: 8h, every: 24h, scale: {workload: shop/storefront, replicas: 110}}
  - {at: 10h, every: 24h, scale: {workload: shop/catalog, replicas: 84}}
  - {at: 11h, every: 24h, scale: {workload: shop/storefront, replicas: 150}}
  - {at: 12h, every: 24h, scale: {workload: shop/cart, replicas: 54}}
  - {at: 14h, every: 24h, scale: {workload: shop/storefront, replicas: 120}}
  - {at: 17h, every: 24h, scale: {workload: shop/recommender, replicas: 36}}
  - {at: 18h, every: 24h, scale: {workload: shop/cart, replicas: 78}}
  - {at: 18h, every: 24h, scale: {workload: shop/catalog, replicas: 108}}
  - {at: 18h, every: 24h, scale: {workload: shop/storefront, replicas: 190}}
  - {at: 21h, every: 24h, scale: {workload: shop/storefront, replicas: 110}}
  - {at: 22h, every: 24h, scale: {workload: shop/cart, replicas: 36}}
  - {at: 22h, every: 24h, scale: {workload: shop/catalog, replicas: 48}}
  - {at: 22h, every: 24h, scale: {workload: shop/recommender, replicas: 18}}
  - {at: 23h, every: 24h, scale: {workload: shop/storefront, replicas: 72}}
arrivals:
  - {name: shop/report, perHour: 6, lifetime: 20m, cpu: 2, memory: 4Gi, from: 4h, until: 16h}
