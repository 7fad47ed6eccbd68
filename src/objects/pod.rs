//! Pods and their templates.

use serde::{Deserialize, Serialize};

use super::{
    ClaimTemplate, Condition, LabelSelector, Labels, Lifecycle, List, Meta, Name, NodeSelector, NodeSelectorTerm,
    ResourceList, Sym, Time, Toleration, record,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WhenUnsatisfiable {
    #[default]
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum InclusionPolicy {
    Honor,
    Ignore,
}

record! {
    pub struct Pod {
        pub metadata: Meta,
        pub spec: PodSpec,
        pub status: PodStatus,
    }

    pub struct PodTemplate {
        pub metadata: Meta,
        pub spec: PodSpec,
    }

    pub struct PodSpec {
        pub node_name: Sym,
        pub containers: List<Container>,
        pub init_containers: List<Container>,
        pub resources: Option<Box<ResourceNeeds>>,
        pub overhead: ResourceList,
        pub node_selector: Labels,
        pub affinity: Option<Box<Affinity>>,
        pub tolerations: List<Toleration>,
        pub topology_spread_constraints: List<SpreadConstraint>,
        pub volumes: List<Volume>,
        pub priority: Option<i32>,
        pub priority_class_name: Sym,
        pub preemption_policy: Sym,
        pub runtime_class_name: Sym,
        pub scheduler_name: Sym,
        pub scheduling_gates: List<Named>,
        pub resource_claims: List<Named>,
        pub host_network: bool,
        pub termination_grace_period_seconds: Option<u32>,
        pub active_deadline_seconds: Option<u32>,
    }

    pub struct Named {
        pub name: Sym,
    }

    pub struct Container {
        pub name: Sym,
        pub image: Sym,
        pub resources: ResourceNeeds,
        pub ports: List<Port>,
        pub restart_policy: Sym,
        pub lifecycle: Option<Lifecycle>,
    }

    pub struct ResourceNeeds {
        pub requests: ResourceList,
        pub limits: ResourceList,
    }

    pub struct Port {
        pub container_port: u16,
        pub host_port: u16,
        #[serde(rename = "hostIP")]
        pub host_ip: Sym,
        pub protocol: Sym,
    }

    pub struct Affinity {
        pub node_affinity: Option<NodeAffinity>,
        pub pod_affinity: Option<PodAffinity>,
        pub pod_anti_affinity: Option<PodAffinity>,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: List<PreferredNodeTerm>,
    }

    pub struct PreferredNodeTerm {
        pub weight: u8,
        pub preference: NodeSelectorTerm,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: List<PodAffinityTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        pub preferred: List<PreferredPodTerm>,
    }

    pub struct PreferredPodTerm {
        pub weight: u8,
        pub pod_affinity_term: PodAffinityTerm,
    }

    pub struct PodAffinityTerm {
        pub label_selector: Option<LabelSelector>,
        pub namespaces: List<Sym>,
        pub namespace_selector: Option<LabelSelector>,
        pub topology_key: Sym,
        pub match_label_keys: List<Sym>,
        pub mismatch_label_keys: List<Sym>,
    }

    pub struct SpreadConstraint {
        pub max_skew: u32,
        pub topology_key: Sym,
        pub when_unsatisfiable: WhenUnsatisfiable,
        pub label_selector: Option<LabelSelector>,
        pub min_domains: Option<u32>,
        pub node_affinity_policy: Option<InclusionPolicy>,
        pub node_taints_policy: Option<InclusionPolicy>,
        pub match_label_keys: List<Sym>,
    }

    pub struct Volume {
        pub name: Name,
        pub persistent_volume_claim: Option<ClaimSource>,
        pub ephemeral: Option<Box<EphemeralSource>>,
        pub aws_elastic_block_store: Option<EbsSource>,
        pub empty_dir: Option<EmptyDir>,
        pub host_path: Option<Present>,
    }

    pub struct EmptyDir {
        pub medium: Sym,
    }

    /// A section that matters only by being there.
    pub struct Present {}

    pub struct ClaimSource {
        pub claim_name: Sym,
    }

    pub struct EphemeralSource {
        pub volume_claim_template: ClaimTemplate,
    }

    pub struct EbsSource {
        #[serde(rename = "volumeID")]
        pub volume_id: Sym,
    }

    pub struct PodStatus {
        pub phase: Sym,
        pub start_time: Option<Time>,
        pub nominated_node_name: Sym,
        pub conditions: List<Condition>,
        pub container_statuses: List<ContainerStatus>,
        pub init_container_statuses: List<ContainerStatus>,
        /// Until Kubernetes 1.33, which made a condition of it.
        pub resize: Sym,
        pub resources: GrantedResources,
        pub allocated_resources: ResourceList,
    }

    pub struct ContainerStatus {
        pub name: Sym,
        pub restart_count: u32,
        pub state: ContainerState,
        pub resources: GrantedResources,
        pub allocated_resources: ResourceList,
    }

    pub struct GrantedResources {
        pub requests: ResourceList,
    }

    pub struct ContainerState {
        pub terminated: Option<Box<Terminated>>,
    }

    pub struct Terminated {
        pub finished_at: Option<Time>,
    }
}

impl Pod {
    /// Whether the two differ only in what each is called, where it runs and how it fares.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.metadata, &other.metadata);
        (own.namespace, &own.labels, &own.annotations, own.owner())
            == (theirs.namespace, &theirs.labels, &theirs.annotations, theirs.owner())
            && match self.spec.node_name == other.spec.node_name {
                true => self.spec == other.spec,
                false => PodSpec { node_name: other.spec.node_name, ..self.spec.clone() } == other.spec,
            }
    }

    /// Saves memory, as a dump lists the pods of one workload together.
    pub fn share_parts_with(&mut self, other: &Self) {
        let (spec, status) = (&mut self.spec, &mut self.status);
        if self.metadata.annotations == other.metadata.annotations {
            self.metadata.annotations.clone_from(&other.metadata.annotations);
        }
        self.metadata.owner_references.share_if_equal(&other.metadata.owner_references);
        spec.containers.share_if_equal(&other.spec.containers);
        spec.init_containers.share_if_equal(&other.spec.init_containers);
        spec.tolerations.share_if_equal(&other.spec.tolerations);
        spec.topology_spread_constraints.share_if_equal(&other.spec.topology_spread_constraints);
        spec.volumes.share_if_equal(&other.spec.volumes);
        status.conditions.share_if_equal(&other.status.conditions);
        status.container_statuses.share_if_equal(&other.status.container_statuses);
    }

    /// How long it took, if it has succeeded.
    pub fn run_time(&self) -> Option<super::Span> {
        let began = self.status.start_time.filter(|_| self.status.phase == "Succeeded")?;
        Some(self.finished_at()? - began)
    }

    pub fn finished_at(&self) -> Option<Time> {
        self.status.container_statuses.iter().filter_map(|status| status.state.terminated.as_ref()?.finished_at).max()
    }

    pub fn is_finished(&self) -> bool {
        self.status.phase == "Succeeded" || self.status.phase == "Failed"
    }
}

impl PodSpec {
    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    /// Multiplies requests and limits alike.
    pub fn scale_resource(&mut self, name: Sym, factor: f64) {
        let containers = self.containers.iter_mut().chain(&mut self.init_containers).map(|it| &mut it.resources);
        for list in containers.chain(self.resources.as_deref_mut()).flat_map(|it| [&mut it.requests, &mut it.limits]) {
            let scaled = list.get(name).map(|amount| (amount.milli() as f64 * factor).round() as i64);
            list.extend(scaled.map(|milli| (name, super::Quantity::from_milli(milli))));
        }
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }
}

impl Container {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Volume {
    /// Whether it keeps data on its node's disk.
    pub fn is_on_disk(&self) -> bool {
        self.host_path.is_some() || self.empty_dir.as_ref().is_some_and(|own| own.medium != "Memory")
    }

    pub fn is_local(&self) -> bool {
        self.empty_dir.is_some() || self.host_path.is_some()
    }
}
