apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a
    creationTimestamp: "2026-03-01T08:00:00Z"
    labels: {topology.kubernetes.io/zone: eu-west-1a, node.kubernetes.io/instance-type: m5.large, disk: ssd}
  status:
    allocatable: {cpu: 1930m, memory: 7Gi, pods: "29"}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b
    labels: {topology.kubernetes.io/zone: eu-west-1b, node.kubernetes.io/instance-type: c5.large, karpenter.sh/capacity-type: spot}
  status:
    allocatable: {cpu: 1930m, memory: 3Gi, pods: "29"}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        nodeSelector: {disk: ssd}
        containers:
        - resources:
            requests: {cpu: 250m, memory: 512Mi}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-1
    namespace: shop
    ownerReferences: [{kind: Deployment, name: web, controller: true}]
  spec:
    replicas: 2
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        nodeSelector: {disk: ssd}
        containers:
        - resources:
            requests: {cpu: 250m, memory: 512Mi}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1-x
    namespace: shop
    labels: {app: web}
    ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]
  spec:
    nodeName: node-a
    nodeSelector: {disk: ssd}
    containers:
    - resources:
        requests: {cpu: 250m, memory: 512Mi}
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1-y
    namespace: shop
    labels: {app: web}
    ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]
  spec:
    nodeName: node-a
    nodeSelector: {disk: ssd}
    containers:
    - resources:
        requests: {cpu: 250m, memory: 512Mi}
  status:
    phase: Running
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: notes, namespace: shop}
kind: List
