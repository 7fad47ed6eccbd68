# Every private word holds LEAK and says where it was.
apiVersion: v1
kind: Node
metadata:
  name: ip-10-11-12-13.leak-node.internal
  labels:
    kubernetes.io/hostname: ip-10-11-12-13
    node.kubernetes.io/instance-type: m5.large
    topology.kubernetes.io/zone: us-east-1a
    alpha.eksctl.io/cluster-name: leak-clustervalue
    k8s.io/cloud-provider-aws: leak-hash
    kubernetes.io/cluster/leak-clusterkey: owned
    k8s.io/cluster-autoscaler/leak-cakey: owned
    node.kubernetes.io/leak-nodekey: "true"
    feature.node.kubernetes.io/custom-leak-nfdkey: "true"
    leak-corp.example/account: "123456789012"
    node-role.kubernetes.io/leak-role: ""
    node.kubernetes.io/instance-owner: leak-instanceowner
    node.kubernetes.io/priority: leak-priorityvalue
    vpc-cidr: 10.77.0.0_16
    subnet: 10.78.79
  annotations: {csi.volume.kubernetes.io/nodeid: '{"ebs.csi.aws.com":"i-leak"}'}
spec:
  providerID: aws:///us-east-1a/i-0leakprovider
  podCIDR: 10.66.0.0/24
  taints: [{key: node.kubernetes.io/leak-taintkey, value: leak-taintvalue, effect: PreferNoSchedule}]
status:
  addresses: [{type: InternalIP, address: 10.11.12.13}]
  allocatable: {cpu: 2, memory: 8Gi, pods: 29, leak-corp.example/resource: 1}
  images: [{names: [123456789012.dkr.ecr.us-east-1.amazonaws.com/leak-image:1], sizeBytes: 100000000}]
  conditions: [{type: Ready, status: "True", message: leak-message}, {type: LeakCondition, status: leak-status, reason: LeakReason}]
---
apiVersion: v1
kind: Pod
metadata:
  name: leak-pod-0
  namespace: leak-ns
  uid: 1eac1eac-1eac-1eac-1eac-1eac1eac1eac
  labels: {app: leak-app, type: leak-typelabel, kind: leak-kindlabel, app.kubernetes.io/name: leak-name, app.kubernetes.io/leak-appkey: x, customer: "48213"}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"env":"leak-lastapplied"}'
    karpenter.sh/do-not-disrupt: leak-dndvalue
    descheduler.alpha.kubernetes.io/evict: "asked by leak-evictvalue"
    descheduler.alpha.kubernetes.io/prefer-no-eviction: leak-prefervalue
  ownerReferences: [{apiVersion: leak-corp.example/v1, kind: LeakOwnerKind, name: leak-owner, controller: true}]
spec:
  nodeName: ip-10-11-12-13.leak-node.internal
  schedulerName: leak-scheduler
  serviceAccountName: leak-sa
  priorityClassName: leak-priorityclass
  hostAliases: [{ip: 10.55.55.55, hostnames: [leak-alias]}]
  tolerations: [{key: leak-tolkey, value: leak-tolvalue}]
  containers:
    - {name: leak-container, image: 123456789012.dkr.ecr.us-east-1.amazonaws.com/leak-image:1, args: [leak-arg], command: [leak-cmd],
       env: [{name: LEAK_ENV, value: leak-env}], ports: [{containerPort: 80, hostPort: 80, hostIP: 10.44.44.44}], resources: {requests: {cpu: 1}}}
  volumes:
    - {name: leak-vol, secret: {secretName: leak-secret}}
    - {name: b, hostPath: {path: /leak-path}}
    - {name: c, nfs: {server: 10.33.33.33, path: /leak-nfs}}
    - {name: d, awsElasticBlockStore: {volumeID: aws://us-east-1a/vol-leak}}
    - {name: e, csi: {driver: secrets-store.csi.k8s.io, volumeAttributes: {secretProviderClass: leak-spc}}}
status: {phase: Running, podIP: 10.22.22.22, containerStatuses: [{name: leak-cstatus, imageID: leak-imageid, restartCount: 1}]}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: leak-class}
spec:
  role: arn:aws:iam::123456789012:role/leak-role
  userData: leak-userdata
  amiSelectorTerms: [{alias: al2023@latest}, {id: ami-leak}]
  kubelet: {clusterDNS: [10.100.0.10], maxPods: 50}
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 50Gi, kmsKeyID: "arn:aws:kms:us-east-1:123456789012:key/leak"}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: leak-pool}
spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: leak-class}, requirements: [{key: karpenter.k8s.aws/capacity-reservation-id, operator: In, values: [cr-leak]}]}}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: leak-sc}
provisioner: cluster.local/leak-release-nfs-subdir-external-provisioner
parameters: {kmsKeyId: leak-kms}
---
{apiVersion: v1, kind: Secret, metadata: {name: leak-secret}, stringData: {a: leak-secretdata}}
---
{apiVersion: v1, kind: Service, metadata: {name: leak-svc, namespace: leak-ns}, spec: {clusterIP: 10.100.1.1, selector: {app: leak-app}}}
---
{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: leak-cluster}, spec: {apiEndpoint: "https://leak-endpoint", provider: leak-provider, region: leak-region},
 status: {apiEnablements: [{groupVersion: leak-corp.example/v1, resources: [{kind: LeakCrdKind, name: leakcrds}]}]}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: leak-other-pool, annotations: {sandtable/evidence: '{"class":"leak-evidence"}', sandtable/network: leak-a leak-b}}
spec: {template: {metadata: {annotations: {leak-annotation: leak-value}}}, limits: {leak-corp.example/resource: 9}}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: leak-other-class}
spec:
  amiFamily: LeakFamily
  amiSelectorTerms: [{alias: leak@latest, tags: {leak-tag: leak-tagvalue}}]
  tags: {leak-owner: leak-team}
  kubelet: {maxPods: leak-expression, evictionHard: {leak-signal: leak-amount}}
  blockDeviceMappings: [{deviceName: /dev/leak}]
status: {subnets: [{id: subnet-leak, zone: us-east-1a}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: leak-ns}
spec:
  replicas: 0
  strategy: {type: LeakStrategy}
  template: {spec: {containers: [{image: "leak.example/karpenter/controller:1.13.0-leak", env: [
    {name: FEATURE_GATES, value: "SpotToSpotConsolidation=true,LeakGate=true"}, {name: INTERRUPTION_QUEUE, value: leak-queue}]}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: descheduler, namespace: leak-ns}
spec: {schedule: "*/2 * * * *", jobTemplate: {spec: {template: {spec: {containers: [{image: descheduler}]}}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: leak-cron, namespace: leak-ns}
spec: {schedule: leak-schedule, timeZone: Leak/Zone, jobTemplate: {spec: {template: {spec: {containers: [{}]}}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: descheduler, namespace: leak-ns}
data:
  policy.yaml: |
    # leak-comment
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    nodeSelector: leak-selector!=leak-selected
    leakSetting: leak-setting
    profiles:
      - name: leak-profile
        plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints, LeakPlugin]}}
        pluginConfig:
          - name: RemovePodsViolatingNodeTaints
            args: {namespaces: {exclude: [leak-excluded]}, excludedTaints: [leak-taint=leak-tainted], leakArgument: 1}
