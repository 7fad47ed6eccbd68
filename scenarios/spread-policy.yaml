# A descheduler policy that mends hard and soft spread constraints. Pass it with --descheduler.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: spread
    pluginConfig:
      - name: RemovePodsViolatingTopologySpreadConstraint
        args: {constraints: [DoNotSchedule, ScheduleAnyway]}
    plugins:
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint]
