# The Job took 60 minutes, of which its pod ran for the last 10.
apiVersion: v1
kind: List
items:
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: default}
  spec: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}]}}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: etl, namespace: default}
  spec:
    schedule: "0 */2 * * *"
    jobTemplate: {spec: {template: {spec: {containers: [{name: c, resources: {requests: {cpu: "3"}}}]}}}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: etl-1, namespace: default, ownerReferences: [{kind: CronJob, name: etl, controller: true}]}
  spec: {template: {spec: {containers: [{name: c, resources: {requests: {cpu: "3"}}}]}}}
  status: {startTime: "2026-01-05T00:00:00Z", completionTime: "2026-01-05T01:00:00Z", succeeded: 1, conditions: [{type: Complete, status: "True"}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: etl-1-a, namespace: default, creationTimestamp: "2026-01-05T00:00:00Z", ownerReferences: [{kind: Job, name: etl-1, controller: true}]}
  spec: {containers: [{name: c, resources: {requests: {cpu: "3"}}}]}
  status:
    phase: Succeeded
    startTime: "2026-01-05T00:50:00Z"
    containerStatuses:
    - name: c
      state:
        terminated:
          startedAt: "2026-01-05T00:50:00Z"
          finishedAt: "2026-01-05T01:00:00Z"
