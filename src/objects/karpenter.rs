//! Karpenter's NodePools and NodeClaims, and the Provisioners that came before them.

use serde::{Deserialize, Serialize};

use super::{
    Condition, Expression, KubeletConfiguration, Labels, List, Meta, Portion, ResourceList, Schedule, Span,
    SpanOrNever, Sym, Taint, Time, keys, record,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ConsolidationPolicy {
    WhenEmpty,
    #[default]
    #[serde(alias = "WhenUnderutilized")]
    WhenEmptyOrUnderutilized,
    Balanced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DisruptionReason {
    Empty,
    Underutilized,
    Drifted,
    /// A method of its own only in v0.29.
    Expired,
}

record! {
    pub struct NodePool {
        pub metadata: Meta,
        pub spec: NodePoolSpec,
        pub status: ConditionStatus,
    }

    pub struct ConditionStatus {
        pub conditions: List<Condition>,
    }

    pub struct NodePoolSpec {
        pub template: NodeTemplate,
        pub disruption: DisruptionSpec,
        pub limits: ResourceList,
        pub weight: i32,
        pub replicas: Option<u32>,
    }

    pub struct NodeTemplate {
        pub metadata: NodeTemplateMeta,
        pub spec: NodeClaimSpec,
    }

    /// It keeps every annotation, since a change to any drifts nodes.
    pub struct NodeTemplateMeta {
        pub labels: Labels,
        pub annotations: Labels,
    }

    pub struct DisruptionSpec {
        pub consolidation_policy: ConsolidationPolicy,
        pub consolidate_after: Option<SpanOrNever>,
        pub budgets: Option<List<Budget>>,
        /// Where v1beta1 kept it.
        pub expire_after: Option<SpanOrNever>,
    }

    pub struct Budget {
        pub nodes: Option<Portion>,
        pub reasons: List<DisruptionReason>,
        pub schedule: Option<Schedule>,
        pub duration: Option<Span>,
    }

    /// Also a Machine of v1alpha5.
    pub struct NodeClaim {
        pub metadata: Meta,
        pub spec: NodeClaimSpec,
        pub status: NodeClaimStatus,
    }

    pub struct NodeClaimSpec {
        pub requirements: List<Expression>,
        pub taints: List<Taint>,
        pub startup_taints: List<Taint>,
        pub expire_after: Option<SpanOrNever>,
        pub termination_grace_period: Option<Span>,
        pub node_class_ref: NodeClassRef,
        /// Where v1beta1 kept it.
        pub kubelet: Option<Box<KubeletConfiguration>>,
    }

    pub struct NodeClassRef {
        pub group: Sym,
        pub kind: Sym,
        pub name: Sym,
    }

    pub struct NodeClaimStatus {
        #[serde(rename = "providerID")]
        pub provider_id: Sym,
        pub node_name: Sym,
        #[serde(rename = "imageID", deserialize_with = "super::aks::image_version")]
        pub image_id: Sym,
        pub capacity: ResourceList,
        pub allocatable: ResourceList,
        pub conditions: List<Condition>,
        pub last_pod_event_time: Option<Time>,
    }

    pub struct Provisioner {
        pub metadata: Meta,
        pub spec: ProvisionerSpec,
    }

    pub struct ProvisionerSpec {
        pub labels: Labels,
        pub annotations: Labels,
        pub requirements: List<Expression>,
        pub taints: List<Taint>,
        pub startup_taints: List<Taint>,
        pub provider_ref: NodeClassRef,
        pub kubelet_configuration: Option<Box<KubeletConfiguration>>,
        pub limits: ProvisionerLimits,
        pub weight: i32,
        pub consolidation: ProvisionerConsolidation,
        pub ttl_seconds_after_empty: Option<u32>,
        pub ttl_seconds_until_expired: Option<u32>,
    }

    pub struct ProvisionerLimits {
        pub resources: ResourceList,
    }

    pub struct ProvisionerConsolidation {
        pub enabled: bool,
    }
}

impl Budget {
    pub fn size(&self) -> Portion {
        self.nodes.unwrap_or(Portion::Percent(10))
    }

    pub fn applies(&self, reason: DisruptionReason, now: Time) -> bool {
        let active = match (&self.schedule, self.duration) {
            (Some(schedule), Some(duration)) => schedule.next_after(now - duration).is_some_and(|fired| fired <= now),
            _ => true,
        };
        active && (self.reasons.is_empty() || self.reasons.contains(&reason))
    }
}

impl From<Provisioner> for NodePool {
    fn from(Provisioner { metadata, spec }: Provisioner) -> Self {
        let seconds = |ttl: Option<u32>| Some(SpanOrNever(ttl.map(|ttl| Span::seconds(ttl.into()))));
        let (consolidation_policy, consolidate_after) = match spec.consolidation.enabled {
            true => (ConsolidationPolicy::WhenEmptyOrUnderutilized, seconds(Some(0))),
            false => (ConsolidationPolicy::WhenEmpty, seconds(spec.ttl_seconds_after_empty)),
        };
        // Its webhook filled these in, so a manifest may lack them.
        let is_open =
            |key| !spec.labels.has(key) && spec.requirements.iter().all(|need| keys::successor(need.key) != key);
        let defaults =
            [(*keys::CAPACITY_TYPE, "on-demand"), (*keys::ARCH, "amd64")].into_iter().filter(|it| is_open(it.0));
        let defaults = defaults.map(|(key, value)| Expression::equals(key, value.into()));
        let requirements = spec.requirements.iter().cloned().chain(defaults).collect();
        let template = NodeTemplate {
            metadata: NodeTemplateMeta { labels: spec.labels, annotations: spec.annotations },
            spec: NodeClaimSpec {
                requirements,
                node_class_ref: spec.provider_ref,
                kubelet: spec.kubelet_configuration,
                taints: spec.taints,
                startup_taints: spec.startup_taints,
                expire_after: seconds(spec.ttl_seconds_until_expired),
                ..NodeClaimSpec::default()
            },
        };
        let disruption = DisruptionSpec { consolidation_policy, consolidate_after, ..DisruptionSpec::default() };
        let spec =
            NodePoolSpec { template, disruption, limits: spec.limits.resources, weight: spec.weight, replicas: None };
        Self { metadata, spec, status: ConditionStatus::default() }
    }
}
