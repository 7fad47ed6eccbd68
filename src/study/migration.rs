//! Would Karpenter be cheaper? The node groups as they are, tuned, and handed over to NodePools made after them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::compare::{Comparison, Plan};
use crate::cloud::node_labels::is_restricted_by_karpenter;
use crate::cloud::{Cloud, azure};
use crate::cluster::{BoundsSource, Cluster, GroupId, Owner, Role, WorkloadKind};
use crate::diagnostics::{Code, Progress, Warning};
use crate::input::events::{Apply, HandOver, Nodes, Patch, WrittenEvent};
use crate::input::{Loaded, ONE_CLUSTER_ONLY, Request, Variant};
use crate::objects::{Object, Sym, keys};

/// The settings that make Cluster Autoscaler about as eager as Karpenter is.
pub const TUNING: [(&str, &str); 7] = [
    ("enabled", "true"),
    ("expander", "least-waste"),
    ("scaleDownUtilizationThreshold", "0.8"),
    ("scaleDownUnneededTime", "2m"),
    ("scaleDownDelayAfterAdd", "2m"),
    ("skipNodesWithLocalStorage", "false"),
    ("skipNodesWithSystemPods", "false"),
];
/// A group of this size may be there for the cluster's own controllers.
const SMALL: usize = 3;

#[derive(Serialize)]
pub struct Migration {
    #[serde(flatten)]
    pub steps: Steps,
    /// Its variants are `groups`, `tuned` and `karpenter`.
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Steps {
    /// What the cloud calls Karpenter.
    #[serde(skip)]
    pub product: &'static str,
    pub node_pools: Vec<Value>,
    pub kept_groups: Vec<Sym>,
    /// The workloads and pods that get `do-not-disrupt` for their `safe-to-evict: "false"`.
    pub do_not_disrupt: Vec<String>,
    /// The whole move, for `run --patch`.
    pub variant: Variant,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// Karpenter cannot run on its own nodes, and AKS has to keep a system pool.
fn is_for_system(cluster: &Cluster, group: GroupId) -> bool {
    let nodes = Vec::from_iter(cluster.staying_in_group(group));
    let is_marked = nodes.iter().any(|&(id, _)| {
        cluster.label(id, azure::MODE.into()) == Some("system".into())
            || cluster.class_of(id).taints.iter().any(|taint| taint.key == "CriticalAddonsOnly")
    });
    let mut owners =
        nodes.iter().flat_map(|(_, node)| &node.allocated.pods).filter_map(|&pod| cluster.pods[pod].workload);
    let hosts_controller = owners
        .any(|id| ["cluster-autoscaler", "karpenter"].iter().any(|name| cluster.workloads[id].name.ends_with(name)));
    is_marked || (nodes.len() <= SMALL && hosts_controller && cluster.groups.len() > 1)
}

fn class_ref(cluster: &Cluster) -> Value {
    let name = cluster
        .node_config
        .node_classes
        .values()
        .next()
        .map_or("default".into(), |class| class.object().metadata.name.to_string());
    match cluster.catalog.cloud {
        Cloud::Azure => json!({"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": name}),
        Cloud::Kwok => json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": name}),
        _ => json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": name}),
    }
}

/// The NodePool that a hand-over makes after a group, under a name that is not `taken`.
pub fn node_pool_manifest(cluster: &Cluster, id: GroupId, taken: &mut BTreeSet<String>) -> Value {
    let (group, mut pool) = (&cluster.groups[id], Object::NodePool(cluster.pool_like_group(id).into()).to_value());
    let plain = group.name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let mut name = String::from_iter(plain.trim_matches('-').chars().take(50));
    while name.is_empty() || name.ends_with('-') || !taken.insert(name.clone()) {
        name += "x";
    }
    pool["metadata"] = json!({"name": name});
    pool["spec"]["template"]["spec"]["nodeClassRef"] = class_ref(cluster);
    pool["spec"]["disruption"] = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s"});
    pool
}

fn node_pool(cluster: &Cluster, id: GroupId, taken: &mut BTreeSet<String>) -> Value {
    let (group, mut pool) = (&cluster.groups[id], node_pool_manifest(cluster, id, taken));
    pool["spec"]["disruption"]["consolidateAfter"] = "1m".into();
    let cores = group.templates.values().map(|template| template.capacity.cpu / 1000).max();
    if let Some(cores) =
        cores.filter(|_| group.bounds_sources[1] != BoundsSource::Assumed && group.bounds.start() < group.bounds.end())
    {
        pool["spec"]["limits"] = json!({"cpu": cores.saturating_mul(*group.bounds.end() as i64)});
    }
    pool
}

impl Steps {
    pub fn new(loaded: &Loaded, keep: &[Sym]) -> Result<Self> {
        let cluster = loaded.fleet.single().context(ONE_CLUSTER_ONLY)?.cluster();
        let cloud = cluster.catalog.cloud;
        let product = cloud
            .rules()
            .karpenter_name()
            .with_context(|| format!("Karpenter is not offered on {cloud}; `recommend` tunes the node groups"))?;
        keep.iter().try_for_each(|&name| {
            cluster.find_group(name).map(drop).with_context(|| format!("--keep: there is no node group {name}"))
        })?;
        let is_karpenters =
            |id| cluster.staying_in_group(id).any(|(node, _)| cluster.label(node, *keys::NODE_POOL).is_some());
        let groups = cluster.groups.ids().filter(|&id| !is_karpenters(id) && !cluster.groups[id].templates.is_empty());
        let (kept, moved): (Vec<_>, Vec<_>) = groups.partition(|&id| {
            if keep.is_empty() { is_for_system(cluster, id) } else { keep.contains(&cluster.groups[id].name) }
        });
        ensure!(!moved.is_empty(), "there is no node group to hand over to {product}");

        let mut taken = BTreeSet::from_iter(cluster.pools.values().map(|pool| pool.name.to_string()));
        let node_pools = Vec::from_iter(moved.iter().map(|&id| node_pool(cluster, id, &mut taken)));
        let mut events = vec![WrittenEvent {
            apply: Some(Apply { file: None, objects: node_pools.clone() }.into()),
            ..WrittenEvent::default()
        }];
        for (&id, pool) in moved.iter().zip(&node_pools) {
            let (group, node_pool) = (cluster.groups[id].name, pool["metadata"]["name"].as_str().map(Sym::new));
            let cordon = cluster
                .staying_in_group(id)
                .next()
                .map(|_| Nodes { node_pool: Some(group), ..Nodes::default() }.into());
            events.extend(cordon.map(|nodes| WrittenEvent { cordon: Some(nodes), ..WrittenEvent::default() }));
            events.push(WrittenEvent {
                hand_over: Some(HandOver { group, node_pool }.into()),
                ..WrittenEvent::default()
            });
        }
        let kept_groups = kept.iter().map(|&id| cluster.groups[id].name).collect();
        let turned_off = [("autoscaler.enabled".to_owned(), Value::from(false))];
        events.push(WrittenEvent { set: Some(Box::new(turned_off.into())), ..WrittenEvent::default() });
        let variant = Variant::of_events(events);
        let mut steps =
            Self { product, node_pools, kept_groups, do_not_disrupt: Vec::new(), variant, warnings: Vec::new() };
        steps.carry_annotations(cluster, &moved);
        steps.warn_of_pools(cluster, &moved);
        Ok(steps)
    }

    fn warn(&mut self, what: &str, names: impl IntoIterator<Item = String>) {
        self.warnings.extend(Warning::naming(Code::MigrationIncomplete, what, names));
    }

    fn carry_annotations(&mut self, cluster: &Cluster, moved: &[GroupId]) {
        let mark = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
        let is_unsafe = |shape| {
            let shape = &cluster.shapes[shape];
            shape.role == Role::Ordinary
                && !shape.is_marked
                && shape.blueprint.annotation(|all| all.safe_to_evict) == Some("false".into())
        };
        let (mut patches, mut patched) = (Vec::new(), BTreeSet::new());
        for (id, workload) in cluster
            .workloads
            .iter()
            .filter(|(_, own)| !own.traced && own.template.as_ref().is_some_and(|template| is_unsafe(template.shape)))
        {
            let merge = match workload.kind {
                WorkloadKind::CronJob => json!({"spec": {"jobTemplate": {"spec": {"template": mark}}}}),
                kind if kind.has_revisions() && workload.object.is_some() => json!({"spec": {"template": mark}}),
                _ => continue,
            };
            patched.extend(workload.kind.has_revisions().then_some(id));
            patches.push(Patch { kind: workload.kind.name().into(), name: workload.full_name(), merge });
        }
        let (mut traced, mut ownerless) = (BTreeSet::new(), Vec::new());
        for (id, pod) in cluster
            .pods
            .iter()
            .filter(|(_, pod)| pod.is_active() && pod.workload.is_none_or(|own| !patched.contains(&own)))
        {
            let is_moved = pod
                .node
                .is_some_and(|node| matches!(cluster.nodes[node].owner, Owner::Group(group) if moved.contains(&group)));
            if is_unsafe(pod.shape) {
                traced.extend(
                    pod.workload
                        .map(|own| &cluster.workloads[own])
                        .filter(|own| !own.kind.is_batch())
                        .map(|own| own.full_name()),
                );
                patches.push(Patch { kind: "Pod".into(), name: cluster.pod_name(id), merge: mark.clone() });
            } else if is_moved && pod.workload.is_none() && cluster.shape_of(id).role == Role::Ordinary {
                ownerless.push(cluster.pod_name(id));
            }
        }
        self.do_not_disrupt = patches.iter().map(|patch| patch.name.clone()).collect();
        self.variant.events.extend(
            patches.into_iter().map(|patch| WrittenEvent { patch: Some(patch.into()), ..WrittenEvent::default() }),
        );
        self.warn(
            "Only today's pods of these workloads get do-not-disrupt here, as their templates cannot be patched",
            traced,
        );
        self.warn(
            "Cluster Autoscaler keeps the nodes of pods that nothing owns, and Karpenter evicts these for good",
            ownerless,
        );
    }

    fn warn_of_pools(&mut self, cluster: &Cluster, moved: &[GroupId]) {
        let labels = BTreeSet::from_iter(
            moved.iter().flat_map(|&id| Vec::from_iter(cluster.own_labels_and_taints(id).0.iter())).map(|(key, _)| key),
        );
        let restricted = labels.into_iter().filter(|&key| is_restricted_by_karpenter(key)).map(|key| key.to_string());
        self.warn("Pods select these labels, which Karpenter does not let a NodePool set, so the pods and the NodePools need other ones first", restricted);
        let floored = moved
            .iter()
            .map(|&id| &cluster.groups[id])
            .filter(|group| *group.bounds.start() > 0 && group.bounds_sources[0] != BoundsSource::Assumed);
        self.warn(
            "A NodePool has no minimum, so those of these groups are dropped",
            floored.map(|group| group.name.to_string()),
        );
        if self.kept_groups.is_empty() && cluster.catalog.cloud == Cloud::Aws && cluster.pools.is_empty() {
            let message = "Karpenter itself needs Fargate or a small node group to run on, and that is not in its cost here; --keep GROUP keeps one.";
            self.warnings.push(Warning::new(Code::MigrationIncomplete, message));
        }
    }

    pub fn plan(&self, request: &Request, seeds: usize, progress: &dyn Progress) -> Result<Plan> {
        let set = TUNING
            .iter()
            .map(|&(key, value)| {
                (format!("autoscaler.{key}"), serde_json::from_str(value).unwrap_or_else(|_| value.into()))
            })
            .collect();
        let tuned = Variant { set, ..Variant::default() }.named("tuned");
        let requests =
            vec![request.clone(), request.with(tuned), request.with(self.variant.clone().named("karpenter"))];
        Plan::of(["groups", "tuned", "karpenter"].map(String::from).into(), requests, seeds, progress)
    }
}
