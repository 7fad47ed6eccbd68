//! An object of any kind, and a snapshot as the collection of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::*;

/// What the input showed beside the objects that are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    WatchEvents,
    /// These two hold the text of a ConfigMap of Cluster Autoscaler.
    AutoscalerStatus(Sym),
    AutoscalerPriorities(Sym),
    DeschedulerPolicy,
    /// A ConfigMap that holds a policy of the descheduler.
    PolicyConfigMap {
        namespace: Sym,
        name: Sym,
        policy: Sym,
    },
    /// The ConfigMap that a descheduler mounts.
    PolicyMount {
        namespace: Sym,
        name: Sym,
    },
}

macro_rules! kinds {
    ($($kind:ident($type:ty) in $field:ident, $api:literal;)*) => {
        #[derive(Clone, Debug, PartialEq)]
        #[expect(clippy::enum_variant_names, reason = "ScaledObject is the name of a kind")]
        pub enum Object {
            $($kind(Box<$type>),)*
        }

        #[derive(Clone, Debug, Default)]
        pub struct Snapshot {
            $(pub $field: Vec<$type>,)*
            /// Every object that the input held, of kinds that we do not read too.
            pub kinds: BTreeMap<Sym, u64>,
            pub sightings: BTreeSet<Sighting>,
            /// The NodePools and classes that the nodes were launched from, where a later file changes them.
            pub earlier_pools: Vec<NodePool>,
            pub earlier_classes: Vec<Ec2NodeClass>,
            pub earlier_aks_classes: Vec<AksNodeClass>,
            /// Workloads as they were before a later file wrote them again, by kind, namespace and name.
            pub rewritten: BTreeMap<(Sym, Sym, Sym), Controller>,
        }

        impl Object {
            pub const KINDS: &[&str] = &[$(stringify!($kind),)*];

            pub fn is_read(kind: &str) -> bool {
                Self::KINDS.contains(&kind) || matches!(kind, "Provisioner" | "Machine" | "AWSNodeTemplate")
            }

            /// The object of `kind` in `body`; `None`, with the body skipped, for a kind that we do not read.
            pub fn read<'de, D: Deserializer<'de>>(api: &str, kind: &str, body: D) -> Result<Option<Self>, D::Error> {
                Ok(match kind {
                    "Provisioner" if in_group(api, "karpenter.sh/") => {
                        Some(Self::NodePool(Box::new(Provisioner::deserialize(body)?.into())))
                    }
                    "AWSNodeTemplate" => Some(Self::EC2NodeClass(Deserialize::deserialize(body)?)),
                    "Machine" if api.starts_with("karpenter.sh/") => {
                        Some(Self::NodeClaim(Deserialize::deserialize(body)?))
                    }
                    $(stringify!($kind) if in_group(api, $api) => Some(Self::$kind(Deserialize::deserialize(body)?)),)*
                    _ => IgnoredAny::deserialize(body).map(|_| None)?,
                })
            }

            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$kind(_) => stringify!($kind),)*
                }
            }

            /// As the API writes it, with only the fields that we keep.
            pub fn to_value(&self) -> serde_json::Value {
                let (value, api) = match self {
                    $(Self::$kind(object) => (serde_json::to_value(object), $api),)*
                };
                let mut value = value.expect("every map of an object has text for keys, so JSON can hold it");
                (value["apiVersion"], value["kind"]) = (api.into(), self.kind().into());
                if matches!(self, Self::DaemonSet(_) | Self::StatefulSet(_))
                    && let Some(strategy) = value["spec"].as_object_mut().and_then(|spec| spec.remove("strategy"))
                {
                    value["spec"]["updateStrategy"] = strategy;
                }
                value
            }

            pub fn is_karmadas(&self) -> bool {
                match self {
                    $(Self::$kind(_) => $api.contains("karmada"),)*
                }
            }

            pub fn metadata(&self) -> &Meta {
                match self {
                    $(Self::$kind(object) => &object.metadata,)*
                }
            }
        }

        impl Snapshot {
            pub fn push(&mut self, object: Object) {
                match object {
                    $(Object::$kind(object) => self.$field.push(*object),)*
                }
            }

            /// `keep` is given each object's kind and metadata.
            pub fn retain(&mut self, mut keep: impl FnMut(&str, &Meta) -> bool) {
                $(self.$field.retain(|object| keep(stringify!($kind), &object.metadata));)*
            }

            /// Of objects with one kind and name, as overlapping files have them, the last stays.
            /// Returns how many went.
            pub fn drop_repeats(&mut self) -> usize {
                self.note_rewritten_workloads();
                self.keep_readings();
                0 $(+ keep_last(&mut self.$field, |object| &object.metadata))*
            }

            pub fn metadata(&self) -> impl Iterator<Item = &Meta> {
                std::iter::empty()$(.chain(self.$field.iter().map(|object| &object.metadata)))*
            }

            /// In the order of their kinds above, in which each finds what it refers to.
            pub fn into_objects(mut self) -> Vec<Object> {
                self.take_objects()
            }

            /// The same, and what else the snapshot knows stays.
            pub fn take_objects(&mut self) -> Vec<Object> {
                let mut objects = Vec::new();
                $(objects.extend(std::mem::take(&mut self.$field).into_iter().map(|object| Object::$kind(Box::new(object))));)*
                objects
            }
        }
    };
}

kinds! {
    Namespace(Namespace) in namespaces, "v1";
    PriorityClass(PriorityClass) in priority_classes, "scheduling.k8s.io/v1";
    RuntimeClass(RuntimeClass) in runtime_classes, "node.k8s.io/v1";
    Service(Service) in services, "v1";
    LimitRange(LimitRange) in limit_ranges, "v1";
    ResourceQuota(ResourceQuota) in quotas, "v1";
    StorageClass(StorageClass) in storage_classes, "storage.k8s.io/v1";
    PersistentVolume(PersistentVolume) in volumes, "v1";
    PersistentVolumeClaim(PersistentVolumeClaim) in claims, "v1";
    EC2NodeClass(Ec2NodeClass) in node_classes, "karpenter.k8s.aws/v1";
    AKSNodeClass(AksNodeClass) in aks_classes, "karpenter.azure.com/v1beta1";
    NodeOverlay(NodeOverlay) in overlays, "karpenter.sh/v1alpha1";
    NodePool(NodePool) in pools, "karpenter.sh/v1";
    NodeClaim(NodeClaim) in node_claims, "karpenter.sh/v1";
    Node(Node) in nodes, "v1";
    CSINode(CsiNode) in csi_nodes, "storage.k8s.io/v1";
    VolumeAttachment(VolumeAttachment) in attachments, "storage.k8s.io/v1";
    PodDisruptionBudget(Pdb) in pdbs, "policy/v1";
    DaemonSet(Controller) in daemon_sets, "apps/v1";
    Deployment(Controller) in deployments, "apps/v1";
    ReplicaSet(Controller) in replica_sets, "apps/v1";
    StatefulSet(Controller) in stateful_sets, "apps/v1";
    ReplicationController(OldController) in replication_controllers, "v1";
    DeploymentConfig(OldController) in deployment_configs, "apps.openshift.io/v1";
    Rollout(Rollout) in rollouts, "argoproj.io/v1alpha1";
    HorizontalPodAutoscaler(Hpa) in hpas, "autoscaling/v2";
    ScaledObject(ScaledObject) in scaled_objects, "keda.sh/v1alpha1";
    VerticalPodAutoscaler(Vpa) in vpas, "autoscaling.k8s.io/v1";
    PodMetrics(PodMetrics) in pod_metrics, "metrics.k8s.io/v1beta1";
    CronJob(CronJob) in cron_jobs, "batch/v1";
    Job(Job) in jobs, "batch/v1";
    Pod(Pod) in pods, "v1";
    Cluster(karmada::MemberCluster) in clusters, "cluster.karmada.io/v1alpha1";
    ClusterTaintPolicy(karmada::TaintPolicy) in taint_policies, "policy.karmada.io/v1alpha1";
    ResourceBinding(karmada::Binding) in bindings, "work.karmada.io/v1alpha2";
    ClusterResourceBinding(karmada::Binding) in cluster_bindings, "work.karmada.io/v1alpha2";
    PropagationPolicy(karmada::Policy) in policies, "policy.karmada.io/v1alpha1";
    ClusterPropagationPolicy(karmada::Policy) in cluster_policies, "policy.karmada.io/v1alpha1";
}

/// Other projects reuse names such as `Service` and `NodePool` in API groups of their own.
fn in_group(api: &str, ours: &str) -> bool {
    fn group(api: &str) -> &str {
        api.split_once('/').map_or("", |(group, _)| group)
    }
    api.is_empty() || group(api) == group(ours) || (group(api) == "extensions" && group(ours) == "apps")
}

/// Of each name, the last version that Karpenter has hashed anew, or else the first, if another follows it.
fn earlier_versions<T: Clone + PartialEq>(objects: &[T], identity: impl Fn(&T) -> (&Meta, Option<Sym>)) -> Vec<T> {
    let mut versions = BTreeMap::new();
    for object in objects {
        let (metadata, hash) = identity(object);
        let (hashed, last) = versions.entry(&metadata.name).or_insert((object, object));
        if hash.is_some() && hash != identity(hashed).1 {
            *hashed = object;
        }
        *last = object;
    }
    versions.into_values().filter(|(hashed, last)| hashed != last).map(|(hashed, _)| hashed.clone()).collect()
}

fn keep_last<T>(objects: &mut Vec<T>, metadata: impl Fn(&T) -> &Meta) -> usize {
    let mut seen = rustc_hash::FxHashSet::with_capacity_and_hasher(objects.len(), Default::default());
    let names = objects.iter().rev().map(&metadata).map(|meta| (meta.namespace(), meta.name.as_str()));
    let mut is_last: Vec<bool> = names.map(|name| seen.insert(name)).collect();
    let before = objects.len();
    objects.retain(|_| is_last.pop().unwrap_or(true));
    before - objects.len()
}

impl Snapshot {
    pub fn has_descheduler_policy(&self) -> bool {
        self.sightings.iter().any(|seen| matches!(seen, Sighting::DeschedulerPolicy | Sighting::PolicyConfigMap { .. }))
    }

    /// Has to come before `drop_repeats`.
    pub fn note_earlier_versions(&mut self) {
        self.earlier_pools =
            earlier_versions(&self.pools, |pool| (&pool.metadata, pool.metadata.annotations().pool_hash));
        self.earlier_classes =
            earlier_versions(&self.node_classes, |class| (&class.metadata, class.metadata.annotations().class_hash));
        self.earlier_aks_classes =
            earlier_versions(&self.aks_classes, |class| (&class.metadata, class.metadata.annotations().aks_class_hash));
    }

    pub fn count(&self, kind: &str) -> u64 {
        self.kinds.get(&Sym::new(kind)).copied().unwrap_or(0)
    }

    /// The latest instant that the snapshot knows to have passed.
    pub fn newest_timestamp(&self) -> Option<Time> {
        let conditions = self.nodes.iter().flat_map(|node| &node.status.conditions);
        conditions.filter_map(|condition| condition.last_heartbeat_time).chain(self.last_change()).max()
    }

    /// When something last happened in it. Deletion timestamps lie ahead.
    pub fn last_change(&self) -> Option<Time> {
        let conditions = (self.pods.iter().flat_map(|pod| &pod.status.conditions))
            .chain(self.nodes.iter().flat_map(|node| &node.status.conditions))
            .chain(self.node_claims.iter().flat_map(|claim| &claim.status.conditions))
            .chain(self.pools.iter().flat_map(|pool| &pool.status.conditions));
        (self.metadata().map(|meta| meta.creation_timestamp))
            .chain(conditions.map(|condition| condition.last_transition_time))
            .chain(self.pods.iter().map(|pod| pod.status.start_time))
            .chain(self.jobs.iter().map(|job| job.status.start_time.max(job.status.completion_time)))
            .chain(self.cron_jobs.iter().map(|cron| cron.status.last_schedule_time))
            .chain(self.node_claims.iter().map(|claim| claim.status.last_pod_event_time))
            .max()
            .flatten()
    }
}
