apiVersion: v1
items:
- kind: DaemonSet
  apiVersion: apps/v1
  metadata: {name: log-agent, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: log-agent}}
    template:
      metadata: {labels: {app: log-agent}}
      spec:
        containers: [{name: main, image: log-agent, resources: {requests: {cpu: 150m, memory: 300Mi}}}]
        tolerations: [{operator: Exists}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: coredns, namespace: kube-system}
  spec:
    replicas: 2
    selector: {matchLabels: {app: coredns}}
    template:
      metadata: {labels: {app: coredns}}
      spec:
        containers: [{name: main, image: coredns, resources: {requests: {cpu: 100m, memory: 128Mi}}}]
        nodeSelector: {role: system}
        tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: cluster-autoscaler, namespace: kube-system}
  spec:
    replicas: 1
    selector: {matchLabels: {app: cluster-autoscaler}}
    template:
      metadata: {labels: {app: cluster-autoscaler}}
      spec:
        containers: [{name: main, image: cluster-autoscaler, resources: {requests: {cpu: 100m, memory: 600Mi}}}]
        nodeSelector: {role: system}
        tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: web, namespace: tickets}
  spec:
    replicas: 60
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: main, image: web, resources: {requests: {cpu: 500m, memory: 768Mi}}}]
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: api, namespace: tickets}
  spec:
    replicas: 48
    selector: {matchLabels: {app: api}}
    template:
      metadata: {labels: {app: api}}
      spec:
        containers: [{name: main, image: api, resources: {requests: {cpu: 1, memory: 2Gi}}}]
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: api}}}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: search, namespace: tickets}
  spec:
    replicas: 9
    selector: {matchLabels: {app: search}}
    template:
      metadata: {labels: {app: search}}
      spec:
        containers: [{name: main, image: search, resources: {requests: {cpu: 2, memory: 6Gi}}}]
        volumes: [{name: index, emptyDir: {}}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: payments, namespace: tickets}
  spec:
    replicas: 12
    selector: {matchLabels: {app: payments}}
    template:
      metadata: {labels: {app: payments}}
      spec:
        containers: [{name: main, image: payments, resources: {requests: {cpu: 750m, memory: 1Gi}}}]
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: payments}}}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: settlement, namespace: tickets}
  spec:
    replicas: 2
    selector: {matchLabels: {app: settlement}}
    template:
      metadata: {labels: {app: settlement}, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
      spec:
        containers: [{name: main, image: settlement, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
- kind: Deployment
  apiVersion: apps/v1
  metadata: {name: mailer, namespace: tickets}
  spec:
    replicas: 30
    selector: {matchLabels: {app: mailer}}
    template:
      metadata: {labels: {app: mailer}}
      spec:
        containers: [{name: main, image: mailer, resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
        nodeSelector: {role: batch}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: tickets}, spec: {maxUnavailable: 20%, selector: {matchLabels: {app: web}}}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: api, namespace: tickets}, spec: {maxUnavailable: 20%, selector: {matchLabels: {app: api}}}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: payments, namespace: tickets}, spec: {maxUnavailable: 20%, selector: {matchLabels: {app: payments}}}}
kind: List
