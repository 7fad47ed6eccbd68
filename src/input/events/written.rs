//! The form of each event in a scenario file. The comments become the schema's descriptions.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::{CapacityType, Widening};
use crate::input::yaml;
use crate::objects::{Portion, Quantity, Span, Sym};

/// What a scenario that is written out leaves unsaid.
fn is_unset(value: &impl Serialize) -> bool {
    serde_json::to_value(value)
        .is_ok_and(|value| value.is_null() || value == false || value == Value::Array(Vec::new()))
}

macro_rules! forms {
    ($($(#[$attribute:meta])* pub struct $name:ident {
        $($(#[$of_field:meta])* pub $field:ident: $kind:ty,)*
    })*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $(#[$attribute])*
        pub struct $name {
            $($(#[$of_field])* #[serde(skip_serializing_if = "is_unset")] pub $field: $kind,)*
        }
    )*};
}

impl Allow {
    pub fn widening(&self) -> anyhow::Result<Widening> {
        let Self { arch, ref capacity_type, family, .. } = *self;
        anyhow::ensure!(
            arch.or(family).is_some() || capacity_type.is_some(),
            "allow needs arch, capacityType or family"
        );
        let named = |name: &str| {
            CapacityType::named(name)
                .ok_or_else(|| anyhow::anyhow!("capacityType: {name:?} is not on-demand, spot or reserved"))
        };
        Ok(Widening {
            arch,
            family,
            capacity_type: capacity_type.as_deref().map(named).transpose()?.map(CapacityType::sym),
        })
    }
}

impl WrittenEvent {
    /// One event in YAML, whose time is given elsewhere.
    pub fn parse_untimed(text: &str) -> anyhow::Result<Self> {
        let mut document = yaml::parse(text)?;
        anyhow::ensure!(document.get("at").is_none(), "at: the time is given when the event is injected");
        document.set(&["at"], yaml::parse_flag("0s"))?;
        Ok(document.read()?)
    }
}

forms! {
    #[serde(expecting = "an event such as {at: 1h, scale: {workload: default/web, replicas: 3}}")]
    #[derive(Default)]
    pub struct WrittenEvent {
        pub at: Span,
        /// Repeats it to the end of the run.
        pub every: Option<Span>,
        /// In a fleet, the member that it happens in. Without one, it is for Karmada.
        pub member: Option<Sym>,
        pub scale: Option<Scale>,
        pub apply: Option<Box<Apply>>,
        pub delete: Option<Box<Delete>>,
        pub patch: Option<Box<Patch>>,
        pub rollout: Option<Box<Rollout>>,
        pub multiply: Option<Box<Multiply>>,
        pub set_requests: Option<Box<SetRequests>>,
        pub allow: Option<Box<Allow>>,
        pub resize_group: Option<Box<ResizeGroup>>,
        pub change_group: Option<Box<ChangeGroup>>,
        pub hand_over: Option<Box<HandOver>>,
        pub zone_outage: Option<Box<ZoneOutage>>,
        pub stock_out: Option<Box<StockOut>>,
        pub price_change: Option<Box<PriceChange>>,
        /// The cloud takes spot nodes back, with two minutes' notice.
        pub spot_reclaim: Option<Box<Nodes>>,
        pub cordon: Option<Box<Nodes>>,
        pub uncordon: Option<Box<Nodes>>,
        /// As kubectl does: the node stays, cordoned.
        pub drain: Option<Box<Nodes>>,
        /// Settings of Karpenter, Cluster Autoscaler, pods and the descheduler's interval, by their dotted paths.
        #[schemars(with = "Option<std::collections::BTreeMap<String, Value>>")]
        pub set: Option<Box<IndexMap<String, Value>>>,
        pub cluster_joins: Option<Box<OfCluster>>,
        pub cluster_leaves: Option<Box<ClusterLeaves>>,
        pub cluster_fails: Option<Box<ClusterFails>>,
        pub cluster_recovers: Option<Box<OfCluster>>,
        pub relabel: Option<Box<Relabel>>,
        pub taint: Option<Box<TaintCluster>>,
        pub untaint: Option<Box<Untaint>>,
        /// As a WorkloadRebalancer does.
        pub rebalance: Option<Box<Rebalance>>,
    }

    pub struct OfCluster {
        pub cluster: Sym,
    }

    pub struct ClusterLeaves {
        pub cluster: Sym,
        /// Its object disappears at once, without a deletionTimestamp first.
        #[serde(default)]
        pub abruptly: bool,
    }

    pub struct ClusterFails {
        pub cluster: Sym,
        /// By default, until clusterRecovers.
        #[serde(rename = "for")]
        pub lasts: Option<Span>,
    }

    pub struct Relabel {
        pub cluster: Sym,
        /// Null removes one.
        pub labels: std::collections::BTreeMap<String, Option<Sym>>,
    }

    pub struct TaintCluster {
        pub cluster: Sym,
        pub key: Sym,
        pub value: Option<Sym>,
        /// NoSchedule or NoExecute.
        #[schemars(with = "String")]
        pub effect: crate::objects::Effect,
    }

    pub struct Untaint {
        pub cluster: Sym,
        pub key: Sym,
    }

    pub struct Rebalance {
        /// By default, all.
        pub workload: Option<String>,
        pub kind: Option<Sym>,
    }

    pub struct Scale {
        pub workload: String,
        pub kind: Option<Sym>,
        pub replicas: u32,
    }

    pub struct Apply {
        pub file: Option<PathBuf>,
        #[serde(default)]
        pub objects: Vec<Value>,
    }

    pub struct Delete {
        pub kind: Option<Sym>,
        pub name: String,
    }

    #[derive(PartialEq)]
    pub struct Patch {
        pub kind: String,
        pub name: String,
        /// A JSON merge patch: null removes a field, and a list is replaced whole.
        pub merge: Value,
    }

    pub struct Rollout {
        pub workload: String,
        pub kind: Option<Sym>,
        pub max_surge: Option<Portion>,
        pub max_unavailable: Option<Portion>,
    }

    /// Growth and right-sizing, for one workload, one namespace or all.
    #[derive(Default)]
    pub struct Multiply {
        pub workload: Option<String>,
        pub namespace: Option<Sym>,
        /// Of an autoscaled workload, that is its demand.
        pub replicas: Option<f64>,
        pub demand: Option<f64>,
        /// Both cpu and memory.
        pub requests: Option<f64>,
        pub cpu: Option<f64>,
        pub memory: Option<f64>,
    }

    /// As `kubectl set resources` does.
    pub struct SetRequests {
        pub workload: String,
        pub kind: Option<Sym>,
        /// By default, the only one.
        pub container: Option<Sym>,
        pub cpu: Option<Quantity>,
        pub memory: Option<Quantity>,
    }

    /// Lets a NodePool use more, and keeps its other requirements.
    #[derive(Default)]
    pub struct Allow {
        /// By default, all.
        pub node_pool: Option<Sym>,
        pub arch: Option<Sym>,
        pub capacity_type: Option<String>,
        /// Such as m7g.
        pub family: Option<Sym>,
    }

    pub struct ResizeGroup {
        pub group: Sym,
        pub nodes: u32,
    }

    /// What it leaves out stays as it is.
    pub struct ChangeGroup {
        pub group: Sym,
        pub min: Option<u32>,
        pub max: Option<u32>,
        /// With this or the next, its nodes are replaced.
        pub instance_type: Option<Sym>,
        pub capacity_type: Option<String>,
    }

    /// Gives a node group to Karpenter.
    pub struct HandOver {
        pub group: Sym,
        /// By default one is made after the group.
        pub node_pool: Option<Sym>,
    }

    pub struct ZoneOutage {
        pub zone: Sym,
        /// By default, for good.
        #[serde(rename = "for")]
        pub lasts: Option<Span>,
        /// Launches fail, and the nodes that are there live on.
        #[serde(default)]
        pub launches_only: bool,
        /// The zone's API is down too, so that no instance in it can be ended, and dead ones are not replaced.
        #[serde(default)]
        pub api_down: bool,
    }

    pub struct StockOut {
        pub zone: Option<Sym>,
        /// A name, or a pattern such as `m5.*`.
        pub instance_type: Option<Sym>,
        pub capacity_type: Option<String>,
        /// By default, for good.
        #[serde(rename = "for")]
        pub lasts: Option<Span>,
    }

    pub struct PriceChange {
        pub zone: Option<Sym>,
        /// A name, or a pattern such as `m5.*`.
        pub instance_type: Option<Sym>,
        pub capacity_type: Option<String>,
        pub price: Option<f64>,
        pub factor: Option<f64>,
    }

    /// The nodes that meet all that is given.
    #[derive(Default)]
    pub struct Nodes {
        pub node: Option<Sym>,
        /// Or a node group.
        pub node_pool: Option<Sym>,
        pub zone: Option<Sym>,
        /// A name, or a pattern such as `m5.*`.
        pub instance_type: Option<Sym>,
        /// Only so many of them, or such a share, by the seed.
        pub count: Option<Portion>,
        /// For a reclaim: how long spot of that zone and type stays sold out.
        #[serde(rename = "for")]
        pub lasts: Option<Span>,
    }
}
