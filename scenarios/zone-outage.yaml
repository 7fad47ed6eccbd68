version: 1
description: The shop loses us-east-1a for half an hour.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 90m
events:
  - {at: 30m, zoneOutage: {zone: us-east-1a, for: 30m}}
