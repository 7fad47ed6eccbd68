version: 1
description: What does it cost to take the r5 family out of pool general, and which nodes does that replace?
snapshot: ../snapshots/shop/shop.json.gz
prices: ../snapshots/shop/prices.json
duration: 2h
variants:
  no-r5:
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
                  - {key: karpenter.kwok.sh/instance-family, operator: In, values: [c5, m5]}
                  - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
