version: 1
description: The shop with a day of its usage, by which `recommend` sizes its requests.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
usage: ../snapshots/shop/usage.csv
duration: 2h
