# HPAs for three more of the shop's services, each with a reading at its target. The dump has that of the storefront.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: catalog, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: catalog}
  minReplicas: 24
  maxReplicas: 160
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]
status:
  currentReplicas: 48
  currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 60}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: cart, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cart}
  minReplicas: 18
  maxReplicas: 160
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]
status:
  currentReplicas: 36
  currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 60}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: recommender, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: recommender}
  minReplicas: 9
  maxReplicas: 80
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
status:
  currentReplicas: 18
  currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 70}}}]
