# A descheduler policy that moves pods towards the nodes that they prefer.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: affinity
    pluginConfig:
      - name: DefaultEvictor
        args: {nodeFit: true}
      - name: RemovePodsViolatingNodeAffinity
        args: {nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeAffinity]
