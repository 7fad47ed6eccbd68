version: 1
description: The shop at our own prices, with a discount, a savings plan, reserved database nodes and volumes.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 24h
events:
  - {at: 2h, scale: {workload: shop/storefront, replicas: 40}}
  - {at: 2h, scale: {workload: shop/catalog, replicas: 27}}
  - {at: 8h, scale: {workload: shop/storefront, replicas: 150}}
  - {at: 8h, scale: {workload: shop/catalog, replicas: 84}}
  - {at: 20h, scale: {workload: shop/storefront, replicas: 72}}
bill:
  discounts:
    - {capacityType: on-demand, discount: 8%}
  savingsPlans:
    - {commitment: 2.5, discount: 28%}
  reservations:
    - {instanceType: r5.xlarge, count: 4, price: 0.159}
  volumes: {gp3: 0.08}
expect:
  - {metric: bill.monthly, atMost: 5500}
  - {metric: bill.unused, atMost: 10}
  - {metric: loops, atMost: 0}
