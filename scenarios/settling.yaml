version: 1
description: The shop, left alone for two hours.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 2h
