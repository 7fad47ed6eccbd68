# Three zones of equal size: one has a single large node, the others two small ones each.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 36
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
---
apiVersion: v1
kind: Node
metadata:
  name: a-1
  labels: {kubernetes.io/hostname: a-1, topology.kubernetes.io/zone: us-east-1a, node.kubernetes.io/instance-type: m5.2xlarge}
status:
  allocatable: {cpu: 7910m, memory: 29317Mi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: b-1
  labels: {kubernetes.io/hostname: b-1, topology.kubernetes.io/zone: us-east-1b, node.kubernetes.io/instance-type: m5.xlarge}
status:
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: b-2
  labels: {kubernetes.io/hostname: b-2, topology.kubernetes.io/zone: us-east-1b, node.kubernetes.io/instance-type: m5.xlarge}
status:
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: c-1
  labels: {kubernetes.io/hostname: c-1, topology.kubernetes.io/zone: us-east-1c, node.kubernetes.io/instance-type: m5.xlarge}
status:
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: 58}
---
apiVersion: v1
kind: Node
metadata:
  name: c-2
  labels: {kubernetes.io/hostname: c-2, topology.kubernetes.io/zone: us-east-1c, node.kubernetes.io/instance-type: m5.xlarge}
status:
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: 58}
