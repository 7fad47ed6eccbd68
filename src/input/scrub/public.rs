//! What a scrubbed dump keeps as it is: the words of Kubernetes and the clouds. All other text is replaced.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cloud::node_labels::{GROUP_LABELS, SPOT_FALLBACK, SPOT_LABELS};
use crate::cloud::{azure, gcp};
use crate::objects::{IndexSet, Object, Quantity, Schedule, SpanOrNever, Time, keys};
use crate::sim::run_once;

/// Whole values that stay wherever they are. None is a word that a name could be made from.
const TERMS: &str = "true false True False Unknown ? * 0.0.0.0 \
    kube-system default-scheduler fargate-scheduler system-cluster-critical system-node-critical sandtable-saved sandtable/assumed \
    In NotIn Exists DoesNotExist Gt Lt Gte Lte Equal NoSchedule PreferNoSchedule NoExecute \
    DoNotSchedule ScheduleAnyway Honor Ignore Always OnFailure Never PreemptLowerPriority TCP UDP SCTP Memory \
    Pending Running Succeeded Failed Available Bound Released Lost Ready Initialized PodScheduled Unschedulable \
    PodResizePending PodResizeInProgress Infeasible Deferred InProgress Proposed DisruptionTarget \
    RollingUpdate Recreate OnDelete Parallel OrderedReady Retain Delete Recycle \
    Allow Forbid Replace Complete Suspended FailureTarget SuccessCriteriaMet Indexed NonIndexed FailJob FailIndex Count \
    TerminatingOrFailed DeadlineExceeded BackoffLimitExceeded PodFailurePolicy Evicted \
    AlwaysAllow IfHealthyBudget DisruptionAllowed SyncFailed SufficientPods InsufficientPods \
    ReadWriteOnce ReadWriteOncePod ReadWriteMany ReadOnlyMany Filesystem Block WaitForFirstConsumer Immediate \
    WhenEmpty WhenEmptyOrUnderutilized Balanced Empty Underutilized Drifted Expired ValidationSucceeded \
    Launched Registered Consolidatable RAID0 AL2 AL2023 Bottlerocket Ubuntu Custom Windows2019 Windows2022 Windows2025 \
    Respect Strict BestEffort SpotToSpotConsolidation NodeRepair NodeOverlay ReservedCapacity StaticCapacity Drift \
    Resource ContainerResource Pods Object External Utilization AverageValue Value Percent Max Min Container \
    Terminating NotTerminating BestEffort NotBestEffort CrossNamespacePodAffinity Off Initial Auto InPlaceOrRecreate Rolling \
    SparkApplication Workflow TaskRun EphemeralRunner \
    Demand ConfigMap Secret NodeClass GCENodeClass KWOKNodeClass \
    Ubuntu2204 Ubuntu2404 AzureLinux FIPS Enabled Disabled Required Driver None karpenter.k8s.gcp \
    Divided Duplicated Weighted Aggregated AvailableReplicas Directly Immediately Gracefully Graciously Lazy Scheduled \
    CompleteAPIEnablements \
    DeschedulerPolicy descheduler/v1alpha2 DefaultEvictor Mandatory Preferred OnlyThresholdingResources \
    RemovePodsViolatingTopologySpreadConstraint LowNodeUtilization HighNodeUtilization RemoveDuplicates PodLifeTime \
    RemovePodsViolatingNodeAffinity RemovePodsViolatingNodeTaints RemovePodsViolatingInterPodAntiAffinity \
    RemoveFailedPods RemovePodsHavingTooManyRestarts \
    PodsWithLocalStorage DaemonSetPods SystemCriticalPods FailedBarePods PodsWithPVC PodsWithoutPDB PodsWithResourceClaims \
    requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution \
    apps/v1 batch/v1 policy/v1 karpenter.sh karpenter.k8s.aws eks.amazonaws.com karpenter.azure.com karpenter.kwok.sh \
    kubernetes.io/no-provisioner kubernetes.io/aws-ebs kubernetes.io/gce-pd kubernetes.io/azure-disk \
    kubernetes.io/azure-file kubernetes.io/cinder kubernetes.io/vsphere-volume kubernetes.io/portworx-volume pxd.portworx.com \
    kubernetes.io/job-controller";

/// Values that stay only where `Rule::Word` holds, in any letter case. Elsewhere they may be parts of names.
const WORDS: &str = "spot on-demand on_demand reserved preemptible regular normal standard ec2spot ondemand \
    amd64 arm64 linux windows auto ec2 fargate api file http v1 v2 v3 v4 v5 v6 cluster region zone provider \
    gp2 gp3 io1 io2 sc1 st1 enabled disabled optional required interface efa-only capacity-block \
    premium_lrs premium_zrs standard_lrs standard_zrs standardssd_lrs standardssd_zrs premiumv2_lrs none regional-pd \
    hyperdisk-balanced-high-availability hyperdisk-balanced hyperdisk-extreme hyperdisk-throughput hyperdisk-ml \
    pd-standard pd-balanced pd-ssd pd-extreme ultrassd_lrs managed ephemeral zonal regional user system 100ms 50mi \
    cluster-autoscaler least-waste most-pods least-nodes random priority price node-group-auto-discovery \
    cpu memory cron \
    karpenter descheduler node-termination-handler version interval dry-run env-from respect ignore strict besteffort";

/// Keys of labels, taints and other maps, beside those to which the models give a meaning.
const KEYS: &str = "metadata.name provider region zone controller-revision-hash CriticalAddonsOnly \
    app.kubernetes.io/name app.kubernetes.io/instance app.kubernetes.io/component app.kubernetes.io/version \
    batch.kubernetes.io/job-name deploymentconfig deployment count/pods \
    node.kubernetes.io/disk-pressure node.kubernetes.io/memory-pressure node.kubernetes.io/pid-pressure \
    node.kubernetes.io/network-unavailable node.kubernetes.io/out-of-service \
    node.kubernetes.io/exclude-from-external-load-balancers node.openshift.io/os_id \
    node-role.kubernetes.io/control-plane node-role.kubernetes.io/master node-role.kubernetes.io/worker \
    k8s.amazonaws.com/accelerator kubernetes.azure.com/accelerator accelerator \
    ToBeDeletedByClusterAutoscaler DeletionCandidateOfClusterAutoscaler \
    karpenter.sh/do-not-disrupt karpenter.sh/do-not-consolidate karpenter.sh/disruption \
    karpenter.k8s.aws/ec2nodeclass karpenter.k8s.aws/capacity-reservation-id karpenter.k8s.aws/capacity-reservation-type \
    karpenter.k8s.aws/capacity-reservation-interruptible karpenter.k8s.aws/placement-group-id \
    karpenter.k8s.aws/placement-group-partition eks.amazonaws.com/compute-type eks.amazonaws.com/nodeclass \
    karpenter.azure.com/aksnodeclass karpenter.azure.com/placement-scope kubernetes.azure.com/mode \
    kubernetes.azure.com/os-sku kubernetes.azure.com/fips_enabled karpenter.k8s.gcp/gcenodeclass \
    cloud.google.com/machine-family cloud.google.com/gke-accelerator virtual-kubelet.io/provider \
    cluster.karmada.io/not-ready cluster.karmada.io/unreachable binding.karmada.io/managed-by \
    propagationpolicy.karmada.io/permanent-id clusterpropagationpolicy.karmada.io/permanent-id \
    amd.com/gpu aws.amazon.com/neuron aws.amazon.com/neuroncore habana.ai/gaudi nvidia.com/gpu.shared \
    vpc.amazonaws.com/efa vpc.amazonaws.com/pod-eni vpc.amazonaws.com/PrivateIPv4Address \
    hugepages-2Mi hugepages-1Gi hugepages-32Mi hugepages-64Ki \
    attachable-volumes-aws-ebs attachable-volumes-gce-pd attachable-volumes-azure-disk \
    pid memory.available nodefs.available nodefs.inodesFree imagefs.available imagefs.inodesFree pid.available \
    cloud.google.com/gke-boot-disk cloud.google.com/gke-ephemeral-storage cloud.google.com/gke-ephemeral-storage-local-ssd \
    kubernetes.azure.com/storageprofile kubernetes.azure.com/storagetier storageprofile storagetier \
    httpEndpoint httpProtocolIPv6 httpPutResponseHopLimit httpTokens";

/// Of other keys in these domains only the name is replaced, since controllers go by the domain.
const DOMAINS: &str = "kubernetes.io k8s.io node.kubernetes.io node-role.kubernetes.io node-restriction.kubernetes.io \
    startup-taint.cluster-autoscaler.kubernetes.io status-taint.cluster-autoscaler.kubernetes.io ignore-taint.cluster-autoscaler.kubernetes.io \
    topology.kubernetes.io kops.k8s.io karpenter.sh karpenter.k8s.aws eks.amazonaws.com karpenter.azure.com";

/// A provider's labels that describe an instance type are one of these prefixes and one of these facts.
const FACT_PREFIXES: &str = "karpenter.k8s.aws/instance- eks.amazonaws.com/instance- karpenter.kwok.sh/instance- \
    karpenter.k8s.gcp/instance- karpenter.azure.com/sku- kubernetes.azure.com/sku-";
const FACTS: &str = "family size category generation capability-flex cpu memory tenancy hypervisor cpu-manufacturer \
    cpu-sustained-clock-speed-mhz encryption-in-transit-supported nitro-enclaves-supported network-bandwidth \
    ebs-bandwidth local-nvme gpu-name gpu-manufacturer gpu-count gpu-memory accelerator-name accelerator-manufacturer \
    accelerator-count shape name series version networking-accelerated storage-premium-capable storage-ephemeralos-maxsize";

/// What more than the terms may stay of a value. It holds for all that is below the field, too.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    TermsOnly,
    Word,
    /// A quantity, a percentage or a duration.
    Amount,
    Indexes,
    Schedule,
    TimeZone,
    Device,
    /// Of an AMI, such as `al2023@v20260101`.
    Alias,
    /// Of a kubelet, with the mark of EKS or GKE.
    Version,
    /// What price lists go by, such as zones and instance types.
    Anything,
}

const FIELDS: [(Rule, &str); 9] = [
    (
        Rule::Word,
        "type apiVersion groupVersion spreadByField volumeType metadataOptions networkInterfaces cpuOptions parameters volumeAttributes \
        kubernetes.io/config.source karpenter.sh/nodepool-hash-version karpenter.k8s.aws/ec2nodeclass-hash-version \
        karpenter.azure.com/aksnodeclass-hash-version cpuManagerPolicy cpuCFSQuotaPeriod topologyManagerPolicy containerLogMaxSize",
    ),
    (
        Rule::Amount,
        "requests limits capacity allocatable allocated allocating allocatedResources overhead podFixed resourceRequest \
        ranges minAvailable maxUnavailable maxSurge nodes duration consolidateAfter expireAfter terminationGracePeriod \
        maxPods kubeReserved systemReserved evictionHard evictionSoft evictionSoftGracePeriod connectionTracking \
        iops throughput volumeSize price priceAdjustment minPodAge karpenter.sh/do-not-disrupt controller.kubernetes.io/pod-deletion-cost \
        deployment.kubernetes.io/revision deployment.kubernetes.io/desired-replicas deployment.kubernetes.io/max-replicas \
        deprecated.daemonset.template.generation sandtable/run-time sandtable/max-surge sandtable/max-unavailable \
        sandtable/group-min sandtable/group-max sandtable/group-priority cluster-autoscaler.kubernetes.io/pod-scale-up-delay \
        resource containerResource target current tolerance threshold activationThreshold desiredReplicas \
        hard default defaultRequest min max maxLimitRequestRatio usage uncappedTarget upperBound autoscaling.keda.sh/paused-replicas \
        sandtable/max-per-node batch.kubernetes.io/job-index-failure-count",
    ),
    (Rule::Indexes, "completedIndexes failedIndexes succeededIndexes"),
    (Rule::Schedule, "schedule start end"),
    (Rule::TimeZone, "timeZone timezone"),
    (Rule::Device, "deviceName"),
    (Rule::Alias, "alias"),
    (Rule::Version, "kubeletVersion"),
    (Rule::Anything, "zone zoneID"),
];

const LABELS: [(Rule, &str); 3] = [
    (
        Rule::Word,
        "kubernetes.io/arch kubernetes.io/os beta.kubernetes.io/arch beta.kubernetes.io/os karpenter.sh/capacity-type \
        cloud.google.com/gke-boot-disk kubernetes.azure.com/storageprofile kubernetes.azure.com/storagetier storageprofile storagetier \
        eks.amazonaws.com/compute-type karpenter.k8s.aws/capacity-reservation-type karpenter.azure.com/placement-scope \
        kubernetes.azure.com/mode",
    ),
    (
        Rule::Amount,
        "apps.kubernetes.io/pod-index batch.kubernetes.io/job-completion-index pod-template-generation DeletionCandidateOfClusterAutoscaler \
        karpenter.sh/do-not-disrupt",
    ),
    (
        Rule::Anything,
        "topology.kubernetes.io/zone topology.kubernetes.io/region node.kubernetes.io/instance-type \
        failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region beta.kubernetes.io/instance-type \
        topology.ebs.csi.aws.com/zone topology.gke.io/zone topology.disk.csi.azure.com/zone topology.k8s.aws/zone-id \
        cloud.google.com/machine-family cloud.google.com/gke-accelerator node.kubernetes.io/windows-build",
    ),
];

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn by_name(rules: &[(Rule, &'static str)]) -> FxHashMap<&'static str, Rule> {
    rules.iter().flat_map(|&(rule, names)| names.split_whitespace().map(move |name| (name, rule))).collect()
}

impl Rule {
    pub fn of_field(name: &str) -> Option<Self> {
        static RULES: LazyLock<FxHashMap<&str, Rule>> = LazyLock::new(|| by_name(&FIELDS));
        RULES.get(name).copied()
    }

    /// For the values of a label, a taint or a requirement with this key.
    pub fn of_label(key: &str) -> Option<Self> {
        static RULES: LazyLock<FxHashMap<&str, Rule>> = LazyLock::new(|| {
            by_name(&LABELS).into_iter().chain(SPOT_LABELS.map(|(key, _)| (key, Rule::Word))).collect()
        });
        RULES.get(key).copied().or_else(|| is_fact(key).then_some(Self::Anything))
    }

    pub fn keeps(self, text: &str) -> bool {
        is_term(text)
            || match self {
                Self::TermsOnly => false,
                Self::Word => has(WORDS, &text.to_lowercase()) || text.parse::<u8>().is_ok(),
                Self::Amount => {
                    let number = text.trim_start_matches(['+', '-']).trim_end_matches('%');
                    number.parse::<Quantity>().is_ok() || text.parse::<SpanOrNever>().is_ok()
                }
                Self::Indexes => text.parse::<IndexSet>().is_ok(),
                Self::Schedule => text.parse::<Schedule>().is_ok(),
                Self::TimeZone => TimeZone::get(text).is_ok(),
                Self::Device => ["/dev/xvd", "/dev/sd"]
                    .iter()
                    .any(|disks| text.strip_prefix(disks).is_some_and(|letters| letters.len() <= 2)),
                Self::Alias => text.split_once('@').is_some_and(|(family, version)| {
                    has("al2 al2023 bottlerocket windows2019 windows2022 windows2025", family)
                        && (version == "latest" || is_version(version))
                }),
                Self::Version => {
                    let (version, build) = text.split_once("-eks-").or(text.split_once("-gke.")).unwrap_or((text, ""));
                    is_version(version) && build.bytes().all(|byte| byte.is_ascii_hexdigit())
                }
                Self::Anything => true,
            }
    }
}

pub fn is_version(text: &str) -> bool {
    text.strip_prefix('v').is_some_and(|numbers| numbers.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

fn is_term(text: &str) -> bool {
    static ALL: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| TERMS.split_whitespace().chain(Object::KINDS.iter().copied()).collect());
    text.is_empty() || ALL.contains(text) || (text.contains(':') && !text.contains('[') && text.parse::<Time>().is_ok())
}

fn is_fact(key: &str) -> bool {
    FACT_PREFIXES.split_whitespace().filter_map(|prefix| key.strip_prefix(prefix)).any(|fact| has(FACTS, fact))
}

pub fn is_key(key: &str) -> bool {
    static ALL: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
        let modelled = keys::ALL.iter().copied().chain(GROUP_LABELS).chain(SPOT_LABELS.map(|(key, _)| key));
        let of_clouds = azure::CLUSTER_LABELS.into_iter().chain(gcp::READINESS_LABELS).chain([SPOT_FALLBACK]);
        KEYS.split_whitespace().chain(modelled).chain(of_clouds).chain(run_once::MARKS).collect()
    });
    let is_gpu_slice = |size: &str| size.bytes().all(|byte| byte.is_ascii_digit() || b".cgbme".contains(&byte));
    let key = key.strip_prefix("requests.").or(key.strip_prefix("limits.")).unwrap_or(key);
    ALL.contains(key) || is_fact(key) || key.strip_prefix("nvidia.com/mig-").is_some_and(is_gpu_slice)
}

pub fn is_domain(domain: &str) -> bool {
    has(DOMAINS, domain)
}
