# What a trace starts from when no snapshot is given: no nodes, and one NodePool.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      expireAfter: Never
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r, g, p]}
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["2"]}
