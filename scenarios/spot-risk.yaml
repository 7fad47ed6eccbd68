version: 1
description: What spot saves, and what it costs in waiting when the cloud takes it back or sells out.
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 3h
variants:
  reclaimed-daily:
    set: {spot.meanLifetime: 24h}
  all-at-once:
    events:
      - {at: 1h, spotReclaim: {for: 1h}}
  on-demand-only:
    patch:
      - kind: NodePool
        name: general
        merge:
          spec:
            template:
              spec:
                requirements:
                  - {key: kubernetes.io/arch, operator: In, values: [amd64]}
                  - {key: karpenter.kwok.sh/instance-size, operator: NotIn, values: [8xlarge]}
                  - {key: karpenter.kwok.sh/instance-family, operator: In, values: [c5, m5, r5]}
                  - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
