//! What all plugins share in a pass: which pods may go, where they would fit, and the limits on evictions.
//!
//! Upstream: kubernetes-sigs/descheduler, `pkg/framework/plugins/defaultevictor/defaultevictor.go`,
//! `pkg/descheduler/evictions/evictions.go` and `pkg/descheduler/node/node.go`.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Eviction;
use super::policy::{EnabledPlugin, Policy};
use crate::cluster::{Cluster, DomainId, NodeId, PdbId, PodId, Role, ShapeId};
use crate::objects::{LabelSelector, Sym, Time, stir};

const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// What a pass has evicted so far.
#[derive(Default)]
pub struct EvictionTotals {
    pub evictions: Vec<Eviction>,
    pub chance: Option<u64>,
    evicted: FxHashSet<PodId>,
    by_node: FxHashMap<NodeId, u32>,
    by_namespace: FxHashMap<Sym, u32>,
    by_pdb: FxHashMap<PdbId, u32>,
}

/// Some nodes, and which of them each shape fits.
pub struct TargetNodes {
    pub nodes: Vec<NodeId>,
    /// Two nodes for each shape are enough, since at most one of them is the pod's own.
    fitting: RefCell<FxHashMap<ShapeId, SmallVec<[NodeId; 2]>>>,
}

impl TargetNodes {
    pub fn new(nodes: Vec<NodeId>) -> Self {
        Self { nodes, fitting: RefCell::default() }
    }

    /// Nothing is reserved: room for one pod lets any number go.
    pub fn has_other_place_for(&self, cluster: &Cluster, pod: PodId) -> bool {
        let (shape, home) = (cluster.pods[pod].shape, cluster.pods[pod].node);
        if cluster.plain {
            return self.nodes.iter().any(|&node| Some(node) != home && fits(cluster, shape, node));
        }
        let mut fitting = self.fitting.borrow_mut();
        let search = || self.nodes.iter().copied().filter(|&node| fits(cluster, shape, node)).take(2).collect();
        fitting.entry(shape).or_insert_with(search).iter().any(|&node| Some(node) != home)
    }
}

pub fn fits(cluster: &Cluster, shape: ShapeId, node: NodeId) -> bool {
    let (shape, topology) = (&cluster.shapes[shape], &cluster.topology);
    let verdict = cluster.verdicts(shape.placement).on(node);
    let has_repelling_pod = |term: &crate::cluster::Term| {
        topology.keys[term.topology_key].of_node[node] != DomainId::NONE
            && topology.selections[term.selection].pods.on(node).all() > 0
    };
    verdict.affinity_met
        && verdict.taints_tolerated
        && !cluster.class_of(node).cordoned
        && shape.requests.lacking_in(&cluster.nodes[node].free()).is_none()
        && !shape.anti_affinity.iter().any(has_repelling_pod)
}

pub fn ready_nodes(cluster: &Cluster, selector: &LabelSelector) -> Vec<NodeId> {
    let needs: Vec<_> = selector.expressions().collect();
    let is_selected = |node| needs.iter().all(|need| need.admits(cluster.label(node, need.key)));
    cluster.registered_nodes().filter(|&node| cluster.nodes[node].ready && is_selected(node)).collect()
}

/// One plugin's view of a pass.
pub struct Evictor<'a> {
    pub cluster: &'a Cluster,
    pub plugin: &'a EnabledPlugin,
    pub nodes: &'a [NodeId],
    pub now: Time,
    policy: &'a Policy,
    totals: &'a mut EvictionTotals,
    elsewhere: TargetNodes,
    /// Pods of each owner, in any phase; counted only for `minReplicas`.
    replicas_by_owner: FxHashMap<OwnerKey, u32>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct OwnerKey {
    namespace: Sym,
    pub kind: Sym,
    name: Sym,
}

pub fn owner_of(cluster: &Cluster, pod: PodId) -> Option<OwnerKey> {
    let blueprint = &cluster.shape_of(pod).blueprint;
    blueprint.owner.as_ref().map(|owner| OwnerKey {
        namespace: blueprint.namespace,
        kind: owner.kind,
        name: owner.name,
    })
}

impl<'a> Evictor<'a> {
    pub fn new(
        cluster: &'a Cluster,
        policy: &'a Policy,
        plugin: &'a EnabledPlugin,
        nodes: &'a [NodeId],
        totals: &'a mut EvictionTotals,
        now: Time,
    ) -> Self {
        let mut replicas_by_owner = FxHashMap::default();
        if plugin.evictor.min_replicas > 1 {
            let bound =
                cluster.live_nodes().flat_map(|(_, node)| node.allocated.pods.iter().chain(&node.allocated.finished));
            bound
                .chain(&cluster.unbound)
                .filter_map(|&pod| owner_of(cluster, pod))
                .for_each(|owner| *replicas_by_owner.entry(owner).or_default() += 1);
        }
        let elsewhere = TargetNodes::new(if plugin.evictor.node_fit {
            ready_nodes(cluster, &plugin.evictor_nodes)
        } else {
            Vec::new()
        });
        Self { cluster, plugin, nodes, now, policy, totals, elsewhere, replicas_by_owner }
    }

    pub fn shuffle(&self, pods: &mut [PodId]) {
        if let Some(chance) = self.totals.chance {
            let length = pods.len() as u64;
            pods.sort_by_cached_key(|&pod| stir(chance.wrapping_add(length), self.cluster.pods[pod].uid.0));
        }
    }

    pub fn pods_on(&self, node: NodeId) -> impl Iterator<Item = PodId> + use<'a> {
        self.cluster.nodes[node].allocated.pods.iter().copied()
    }

    /// Node by node, the pods that pass the plugin's `namespaces` and `labelSelector`.
    pub fn selected_pods(&self) -> impl Iterator<Item = PodId> + use<'a> {
        let (cluster, arguments) = (self.cluster, &self.plugin.arguments);
        self.nodes.iter().flat_map(|&node| &cluster.nodes[node].allocated.pods).copied().filter(move |&pod| {
            let blueprint = &cluster.shape_of(pod).blueprint;
            arguments.namespaces.admits(blueprint.namespace)
                && arguments.label_selector.as_ref().is_none_or(|selector| selector.matches(&blueprint.labels))
        })
    }

    pub fn is_evictable(&self, id: PodId) -> bool {
        let (cluster, rules) = (self.cluster, &self.plugin.evictor);
        let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
        let blueprint = &shape.blueprint;
        if self.was_evicted(id) || blueprint.annotation(|all| all.evict).is_some() {
            return !self.was_evicted(id);
        }
        let protections = &rules.pod_protections;
        let lifted = |flag: bool, name: &str| flag || protections.default_disabled.iter().any(|&listed| listed == name);
        let added = |flag: bool, name: &str| flag || protections.extra_enabled.iter().any(|&listed| listed == name);
        let threshold = || {
            let named =
                rules.priority_threshold.name.non_empty().and_then(|class| cluster.admission.priority_of(class));
            rules.priority_threshold.value.or(named).unwrap_or(CRITICAL_PRIORITY).min(CRITICAL_PRIORITY)
        };
        let is_static = blueprint.annotation(|all| all.mirror).is_some()
            || blueprint.annotation(|all| all.config_source).is_some_and(|source| source != "api");
        let is_protected = !pod.is_active()
            || is_static
            || blueprint.owner.is_none()
            || (shape.role == Role::Daemon && !lifted(rules.evict_daemon_set_pods, "DaemonSetPods"))
            || (shape.spec().volumes.iter().any(|volume| volume.is_local())
                && !lifted(rules.evict_local_storage_pods, "PodsWithLocalStorage"))
            || (shape.priority >= threshold() && !lifted(rules.evict_system_critical_pods, "SystemCriticalPods"))
            || (added(rules.ignore_pvc_pods, "PodsWithPVC") && self.has_protected_claim(id))
            || (added(rules.ignore_pods_without_pdb, "PodsWithoutPDB") && cluster.pdbs_of(pod.shape).next().is_none())
            || (added(false, "PodsWithResourceClaims") && !shape.spec().resource_claims.is_empty())
            || rules.label_selector.as_ref().is_some_and(|selector| !selector.matches(&blueprint.labels))
            || owner_of(cluster, id)
                .and_then(|owner| self.replicas_by_owner.get(&owner))
                .is_some_and(|&count| count < rules.min_replicas)
            || rules.min_pod_age.is_some_and(|age| pod.started.is_none_or(|started| self.now - started < age))
            || (rules.no_eviction_policy == "Mandatory"
                && blueprint.annotation(|all| all.prefer_no_eviction).is_some());
        !is_protected
    }

    fn has_protected_claim(&self, pod: PodId) -> bool {
        let classes = &self.plugin.evictor.pod_protections.config.pods_with_pvc.protected_storage_classes;
        self.cluster.named_claims(&self.cluster.pods[pod]).iter().any(|&claim| {
            let class = self.cluster.storage.claim(claim).map(|claim| claim.class_name());
            classes.is_empty()
                || class.is_none_or(|class| classes.iter().any(|protected| Some(protected.name) == class))
        })
    }

    pub fn passes_pre_eviction_filter(&self, pod: PodId) -> bool {
        let (cluster, rules) = (self.cluster, &self.plugin.evictor);
        let namespace = cluster.shape_of(pod).blueprint.namespace;
        rules
            .namespace_label_selector
            .as_ref()
            .is_none_or(|selector| cluster.topology.namespace_matches(namespace, selector))
            && (!rules.node_fit || self.elsewhere.has_other_place_for(cluster, pod))
    }

    pub fn passes_filters(&self, pod: PodId) -> bool {
        self.is_evictable(pod) && self.passes_pre_eviction_filter(pod)
    }

    pub fn was_evicted(&self, pod: PodId) -> bool {
        !self.totals.evicted.is_empty() && self.totals.evicted.contains(&pod)
    }

    /// False if a limit of the policy or a PDB refuses.
    pub fn evict(&mut self, pod: PodId) -> bool {
        let (cluster, policy, totals) = (self.cluster, self.policy, &mut *self.totals);
        let (Some(node), namespace) = (cluster.pods[pod].node, cluster.shape_of(pod).blueprint.namespace) else {
            return false;
        };
        let (on_node, in_namespace) =
            (totals.by_node.entry(node).or_default(), totals.by_namespace.entry(namespace).or_default());
        let within_limits = (totals.evictions.len() as u32) < policy.most_in_total
            && *on_node < policy.most_per_node
            && *in_namespace < policy.most_per_namespace;
        let spent = |pdb| totals.by_pdb.get(&pdb).copied().unwrap_or(0);
        let (true, Ok(charged)) = (within_limits && !totals.evicted.contains(&pod), cluster.may_evict(pod, spent))
        else {
            return false;
        };
        (*on_node, *in_namespace) = (*on_node + 1, *in_namespace + 1);
        if let Some(pdb) = charged {
            *totals.by_pdb.entry(pdb).or_default() += 1;
        }
        totals.evicted.insert(pod);
        totals.evictions.push(Eviction { pod, node, strategy: self.plugin.strategy });
        true
    }
}
