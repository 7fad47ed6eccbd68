# An invented Karmada control plane: three clusters, three workloads and their policies.
# The members' dumps beside it were saved by sandtable from runs of these workloads.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: east, labels: {env: prod}}
spec: {provider: aws, region: us-east-1}
status:
  apiEnablements: [{groupVersion: apps/v1, resources: [{kind: Deployment, name: deployments}]}]
  resourceSummary:
    allocatable: {cpu: 19600m, memory: 70810Mi, pods: 290}
    allocated: {cpu: 16000m, memory: 32768Mi, pods: 22}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: ohio, labels: {env: prod}}
spec: {provider: aws, region: us-east-2}
status:
  apiEnablements: [{groupVersion: apps/v1, resources: [{kind: Deployment, name: deployments}]}]
  resourceSummary:
    allocatable: {cpu: 15620m, memory: 56292Mi, pods: 232}
    allocated: {cpu: 12000m, memory: 24576Mi, pods: 18}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: west, labels: {env: prod}}
spec: {provider: aws, region: us-west-2}
status:
  apiEnablements: [{groupVersion: apps/v1, resources: [{kind: Deployment, name: deployments}]}]
  resourceSummary:
    allocatable: {cpu: 15620m, memory: 56292Mi, pods: 232}
    allocated: {cpu: 12000m, memory: 24576Mi, pods: 18}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: evenly, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]
  placement:
    clusterAffinity: {labelSelector: {matchLabels: {env: prod}}}
    clusterTolerations: [{key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 120}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: east-first, namespace: shop}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: billing}]
  placement:
    clusterAffinities:
      - {affinityName: primary, clusterNames: [east]}
      - {affinityName: backup, clusterNames: [ohio]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 36
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 18
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: api, resources: {requests: {cpu: 1, memory: 2Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: billing, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: billing}}
  template:
    metadata: {labels: {app: billing}}
    spec:
      containers: [{name: billing, resources: {requests: {cpu: 1, memory: 2Gi}}}]
