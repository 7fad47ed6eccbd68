# A sweep in four shards; see docs/studies.md.
# Build the image from deploy/Dockerfile, and put sweep.yaml and the files that it names on the claim.
apiVersion: batch/v1
kind: Job
metadata:
  name: sandtable-sweep
spec:
  completionMode: Indexed
  completions: 4 # the same number as in --shard
  parallelism: 4
  backoffLimit: 8
  podFailurePolicy:
    rules:
      # An evicted shard resumes from its results file.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # Bad input does not get better by trying again.
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sweep
          image: registry.example/sandtable:0.1.0 # yours
          workingDir: /study
          args: [sweep, sweep.yaml, --jobs=2, --shard=$(SHARD)/4, --results=shard-$(SHARD).jsonl]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: study, mountPath: /study}
      volumes:
        - name: study
          persistentVolumeClaim:
            claimName: sandtable-study # ReadWriteMany, as the shards may run on different nodes
