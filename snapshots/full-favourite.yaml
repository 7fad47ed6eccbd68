# web prefers us-east-1a, whose only node the database fills.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}]
---
apiVersion: v1
kind: Pod
metadata: {name: database, namespace: default}
spec:
  nodeName: a-1
  containers:
    - {name: database, image: database, resources: {requests: {cpu: 1800m, memory: 6Gi}}}
status: {phase: Running}
---
apiVersion: v1
kind: Node
metadata:
  name: a-1
  labels: {kubernetes.io/hostname: a-1, topology.kubernetes.io/zone: us-east-1a, node.kubernetes.io/instance-type: m5.large}
status:
  allocatable: {cpu: 1930m, memory: 6903Mi, pods: 29}
---
apiVersion: v1
kind: Node
metadata:
  name: b-1
  labels: {kubernetes.io/hostname: b-1, topology.kubernetes.io/zone: us-east-1b, node.kubernetes.io/instance-type: m5.large}
status:
  allocatable: {cpu: 1930m, memory: 6903Mi, pods: 29}
---
apiVersion: v1
kind: Node
metadata:
  name: c-1
  labels: {kubernetes.io/hostname: c-1, topology.kubernetes.io/zone: us-east-1c, node.kubernetes.io/instance-type: m5.large}
status:
  allocatable: {cpu: 1930m, memory: 6903Mi, pods: 29}
