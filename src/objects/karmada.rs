//! Karmada's clusters, bindings and policies.

use serde::{Deserialize, Serialize};

use super::{
    Condition, DatedTaint, Expression, LabelSelector, Labels, List, Meta, NodeSelector, Present, Quantity,
    ResourceList, Sym, Taint, Time, Toleration, Uid, record,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scheduling {
    #[default]
    Divided,
    Duplicated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Division {
    Weighted,
    Aggregated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpreadField {
    Cluster,
    Region,
    Zone,
    Provider,
}

record! {
    /// Its kind is `Cluster`.
    pub struct MemberCluster {
        pub metadata: Meta,
        pub spec: MemberSpec,
        pub status: MemberStatus,
    }

    pub struct MemberSpec {
        pub provider: Sym,
        pub region: Sym,
        pub zones: List<Sym>,
        pub taints: List<DatedTaint>,
        pub resource_models: List<ResourceModel>,
    }

    pub struct ResourceModel {
        pub grade: u32,
        pub ranges: List<ModelRange>,
    }

    pub struct ModelRange {
        pub name: Sym,
        pub min: Quantity,
    }

    pub struct MemberStatus {
        pub api_enablements: List<ApiEnablement>,
        pub conditions: List<Condition>,
        pub resource_summary: Option<ResourceSummary>,
    }

    pub struct ApiEnablement {
        pub group_version: Sym,
        pub resources: List<ApiResource>,
    }

    pub struct ApiResource {
        pub kind: Sym,
    }

    pub struct ResourceSummary {
        pub allocatable: ResourceList,
        pub allocated: ResourceList,
        pub allocating: ResourceList,
        pub allocatable_modelings: List<Modeling>,
    }

    pub struct Modeling {
        pub grade: u32,
        pub count: u32,
    }

    /// A ResourceBinding or a ClusterResourceBinding.
    pub struct Binding {
        pub metadata: Meta,
        pub spec: BindingSpec,
        pub status: BindingStatus,
    }

    pub struct BindingSpec {
        pub resource: BoundResource,
        pub replicas: u32,
        pub replica_requirements: Option<ReplicaRequirements>,
        pub components: List<Present>,
        pub placement: Option<Placement>,
        pub clusters: Vec<Share>,
        pub graceful_eviction_tasks: Vec<EvictionTask>,
        pub scheduler_name: Sym,
        pub suspension: Suspension,
        pub reschedule_triggered_at: Option<Time>,
        pub failover: Failover,
    }

    #[derive(Copy)]
    pub struct BoundResource {
        pub api_version: Sym,
        pub kind: Sym,
        pub namespace: Sym,
        pub name: Sym,
        pub uid: Uid,
    }

    pub struct ReplicaRequirements {
        pub resource_request: ResourceList,
        pub node_claim: NodeNeeds,
    }

    pub struct NodeNeeds {
        pub node_selector: Labels,
        pub tolerations: List<Toleration>,
        pub hard_node_affinity: Option<NodeSelector>,
    }

    #[derive(Copy)]
    pub struct Share {
        pub name: Sym,
        pub replicas: u32,
    }

    #[derive(Copy)]
    pub struct EvictionTask {
        pub from_cluster: Sym,
        pub replicas: u32,
        pub purge_mode: Sym,
        pub creation_timestamp: Option<Time>,
        pub grace_period_seconds: Option<u32>,
        /// True keeps the old replicas until someone says false.
        pub suppress_deletion: Option<bool>,
    }

    #[derive(Copy)]
    pub struct Suspension {
        pub scheduling: bool,
        pub dispatching: bool,
    }

    pub struct Failover {
        pub cluster: ClusterFailover,
        pub application: Option<Present>,
    }

    pub struct ClusterFailover {
        pub purge_mode: Sym,
    }

    pub struct BindingStatus {
        pub conditions: List<Condition>,
        pub last_scheduled_time: Option<Time>,
        pub scheduler_observed_generation: u32,
        pub scheduler_observing_affinity_name: Sym,
    }

    pub struct Placement {
        pub cluster_affinity: Option<ClusterAffinity>,
        pub cluster_affinities: List<ClusterAffinity>,
        pub cluster_tolerations: List<Toleration>,
        pub spread_constraints: List<ClusterSpread>,
        pub replica_scheduling: Option<ReplicaScheduling>,
        pub workload_affinity: Option<Present>,
    }

    pub struct ClusterAffinity {
        pub affinity_name: Sym,
        pub cluster_names: List<Sym>,
        pub exclude: List<Sym>,
        pub label_selector: Option<LabelSelector>,
        pub field_selector: Option<FieldSelector>,
        pub overflow_affinities: List<ClusterAffinity>,
    }

    pub struct FieldSelector {
        pub match_expressions: List<Expression>,
    }

    #[derive(Copy)]
    pub struct ClusterSpread {
        pub spread_by_field: Option<SpreadField>,
        pub spread_by_label: Sym,
        pub min_groups: u32,
        pub max_groups: u32,
    }

    pub struct ReplicaScheduling {
        pub replica_scheduling_type: Scheduling,
        pub replica_division_preference: Option<Division>,
        pub weight_preference: Option<WeightPreference>,
    }

    pub struct WeightPreference {
        pub static_weight_list: List<StaticWeight>,
        pub dynamic_weight: Sym,
    }

    pub struct StaticWeight {
        pub target_cluster: ClusterAffinity,
        pub weight: u32,
    }

    /// A PropagationPolicy or a ClusterPropagationPolicy.
    pub struct Policy {
        pub metadata: Meta,
        pub spec: PolicySpec,
    }

    pub struct PolicySpec {
        pub resource_selectors: List<ResourceSelector>,
        pub placement: Placement,
        pub priority: i32,
        pub scheduler_name: Sym,
        pub activation_preference: Sym,
        pub suspension: Suspension,
        pub failover: Failover,
    }

    pub struct ResourceSelector {
        pub api_version: Sym,
        pub kind: Sym,
        pub namespace: Sym,
        pub name: Sym,
        pub label_selector: Option<LabelSelector>,
    }

    pub struct TaintPolicy {
        pub metadata: Meta,
        pub spec: TaintPolicySpec,
    }

    pub struct TaintPolicySpec {
        pub target_clusters: Option<ClusterAffinity>,
        pub add_on_conditions: List<ConditionMatch>,
        pub remove_on_conditions: List<ConditionMatch>,
        pub taints: List<Taint>,
    }

    pub struct ConditionMatch {
        pub condition_type: Sym,
        pub operator: super::Operator,
        pub status_values: List<Sym>,
    }
}

/// How replicas are given out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Duplicated,
    StaticWeights,
    DynamicWeights,
    Aggregated,
    /// Divided, without saying how.
    Unknown,
}

impl Placement {
    pub fn strategy(&self) -> Strategy {
        let Some(it) = self.replica_scheduling.as_ref().filter(|it| it.replica_scheduling_type == Scheduling::Divided)
        else {
            return Strategy::Duplicated;
        };
        let is_dynamic = it.weight_preference.as_ref().is_some_and(|weights| !weights.dynamic_weight.is_empty());
        match it.replica_division_preference {
            Some(Division::Weighted) if is_dynamic => Strategy::DynamicWeights,
            Some(Division::Weighted) => Strategy::StaticWeights,
            Some(Division::Aggregated) => Strategy::Aggregated,
            None => Strategy::Unknown,
        }
    }

    pub fn weights(&self) -> Option<&WeightPreference> {
        self.replica_scheduling.as_ref()?.weight_preference.as_ref()
    }

    pub fn spread_by(&self, field: SpreadField) -> Option<ClusterSpread> {
        self.spread_constraints.iter().rfind(|it| it.spread_by_field == Some(field)).copied()
    }

    pub fn term(&self, name: Sym) -> Option<&ClusterAffinity> {
        self.cluster_affinities.iter().find(|term| term.affinity_name == name)
    }

    /// From the observed one on; all, if its name is unknown.
    pub fn terms_from(&self, observed: Sym) -> &[ClusterAffinity] {
        &self.cluster_affinities
            [self.cluster_affinities.iter().position(|it| it.affinity_name == observed).unwrap_or(0)..]
    }
}

impl BindingSpec {
    pub fn is_workload(&self) -> bool {
        self.replicas > 0 || self.replica_requirements.is_some()
    }

    pub fn share_of(&self, cluster: Sym) -> Option<u32> {
        self.clusters.iter().find(|share| share.name == cluster).map(|share| share.replicas)
    }
}

impl Binding {
    /// A rebalance was asked for after it was last scheduled.
    pub fn is_fresh(&self) -> bool {
        self.spec.reschedule_triggered_at.zip(self.status.last_scheduled_time).is_some_and(|(asked, last)| asked > last)
    }
}

/// The part of an affinity that a cluster fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Excluded,
    NotNamed,
    Labels,
    Field(Sym),
}

impl ClusterAffinity {
    pub fn mismatch(&self, name: Sym, cluster: &MemberCluster) -> Option<Mismatch> {
        let spec = &cluster.spec;
        let holds = |need: &&Expression| match need.key.as_str() {
            "provider" => need.admits(spec.provider.non_empty()),
            "region" => need.admits(spec.region.non_empty()),
            "zone" => {
                need.admits(spec.zones.iter().find(|it| need.values.contains(it)).or(spec.zones.first()).copied())
            }
            _ => need.admits(None),
        };
        if self.exclude.contains(&name) {
            Some(Mismatch::Excluded)
        } else if !self.cluster_names.is_empty() && !self.cluster_names.contains(&name) {
            Some(Mismatch::NotNamed)
        } else if self.label_selector.as_ref().is_some_and(|selector| !selector.matches(&cluster.metadata.labels)) {
            Some(Mismatch::Labels)
        } else {
            self.field_selector
                .as_ref()?
                .match_expressions
                .iter()
                .find(|need| !holds(need))
                .map(|it| Mismatch::Field(it.key))
        }
    }
}
