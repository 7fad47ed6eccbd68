//! Karpenter's provisioning: packs pods on paper, onto nodes that exist and nodes that it would launch.
//!
//! Consolidation runs the same pass on the cluster without the nodes under trial.

mod bound;
mod existing;
mod groups;
mod homeless;
mod ladder;
mod launch;
mod packing;
mod planned;
mod templates;
mod volumes;

use rustc_hash::FxHashMap;

pub use groups::GroupKind;
pub use ladder::Unsupported;
pub use launch::Launch;
pub use planned::{PlannedNodeClaim, check_min_values};
pub use volumes::ClaimFault;

use self::groups::GroupSpec;
use self::ladder::{GroupSpecs, Ladder};
use self::templates::{Templates, pool_domains};
use super::KarpenterSettings;
use crate::cluster::{
    ClaimId, ClassId, Cluster, HostPort, NodeId, Phase, PodId, PoolId, Requirements, Resources, Role, ShapeId, Table,
    TopologyKeyId,
};
use crate::controllers::dice::{Dice, Purpose};
use crate::objects::{Sym, Taint, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Node(NodeId),
    /// An index into the pass's planned nodes.
    PlannedNodeClaim(usize),
}

/// Why a node, or a pool's new node, does not take a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Taint(Taint),
    Port(HostPort),
    Requirement(Sym),
    Volume(Sym),
    Topology(GroupKind, Sym),
    Resource(Sym),
    AttachLimit(Sym),
    /// Inside its `consolidateAfter`, in v1.14.
    Unsettled,
    /// With the resource that no type has enough of, if one alone is the cause.
    TooLarge(Option<Sym>),
    NoTypeWith(Sym),
    NoOffering,
    MinValues {
        key: Sym,
        needed: u32,
        found: u32,
    },
    Limit(Sym),
    PoolHasNoTypes,
    PoolNotReady,
    StaticPool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodError {
    Unsupported(Unsupported),
    Claim(ClaimId, ClaimFault),
    NoPool(Vec<(PoolId, Refusal)>),
}

#[derive(Clone, Copy)]
pub struct PackingRequest<'a> {
    /// Nodes under trial. Their movable pods are placed with the pending ones.
    pub without: &'a [NodeId],
    /// Leaves out those of their pods that no drain would evict.
    pub leaves_stuck_pods: bool,
    /// The pass stops as soon as it has planned more.
    pub most_new_nodes: usize,
    /// If set, their pods go only to nodes whose `consolidateAfter` has passed by then.
    pub settled_by: Option<Time>,
    /// The pods for which to note why no existing node takes them.
    pub explains: Option<&'a dyn Fn(PodId) -> bool>,
}

impl Default for PackingRequest<'_> {
    fn default() -> Self {
        Self { without: &[], leaves_stuck_pods: false, most_new_nodes: usize::MAX, settled_by: None, explains: None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Packing {
    pub placed: Vec<(PodId, Destination)>,
    pub planned: Vec<PlannedNodeClaim>,
    pub failed: Vec<(PodId, PodError)>,
    /// For explained pods: how many existing nodes refused for each reason.
    pub shut_out: FxHashMap<PodId, Vec<(Refusal, u32)>>,
}

impl Packing {
    /// The existing nodes that get a pod.
    pub fn destinations(&self) -> Vec<NodeId> {
        let node = |&(_, to): &(PodId, Destination)| if let Destination::Node(node) = to { Some(node) } else { None };
        let mut nodes: Vec<_> = self.placed.iter().filter_map(node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}

/// Whether a pod has to find another place when its node goes.
pub fn is_movable(cluster: &Cluster, id: PodId) -> bool {
    let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
    shape.role == Role::Ordinary && (pod.is_active() || (pod.phase == Phase::Terminating && shape.has_stable_identity))
}

pub fn movable_pods(cluster: &Cluster, node: NodeId) -> impl Iterator<Item = PodId> {
    cluster.nodes[node].allocated.pods.iter().copied().filter(|&pod| is_movable(cluster, pod))
}

/// Whether no drain would ever evict the pod, so that nothing is launched for it.
fn is_stuck(cluster: &Cluster, id: PodId) -> bool {
    let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
    let is_guarded =
        || cluster.pdbs_of(pod.shape).enumerate().any(|(others, pdb)| others > 0 || cluster.pdbs[pdb].forbids_all());
    pod.is_active() && (shape.protected_until(pod.started) == Some(Time::NEVER) || is_guarded())
}

/// The pods that kube-scheduler has given up on.
pub fn pending_pods(cluster: &Cluster) -> impl Iterator<Item = PodId> {
    cluster.unbound.iter().copied().filter(|&id| {
        let pod = &cluster.pods[id];
        pod.unschedulable
            && pod.nominated.is_none()
            && cluster.shape_of(id).role == Role::Ordinary
            && !cluster.shape_of(id).is_gated()
    })
}

/// Holds what passes have in common while pools, DaemonSets and the catalog stay as they are.
#[derive(Clone, Debug)]
pub struct Planner {
    pub settings: KarpenterSettings,
    pub dice: Dice,
    /// In a replay, ties between domains fall anew with each change; otherwise by the seed alone.
    pub reshuffles: bool,
    config_version: Option<u64>,
    templates: Templates,
    ladders: Table<ShapeId, Option<Ladder>>,
    group_specs: GroupSpecs,
    /// The domains that pools offer to each group spec, and to any group without a filter.
    group_domains: Vec<Vec<Sym>>,
    keys: Table<TopologyKeyId, (Sym, Vec<Sym>)>,
    daemons_by_class: Table<ClassId, Resources>,
}

impl Planner {
    pub fn new(settings: KarpenterSettings, dice: Dice) -> Self {
        let (templates, ladders, group_specs, group_domains, keys, daemons_by_class) = Default::default();
        Self {
            settings,
            dice,
            reshuffles: false,
            config_version: None,
            templates,
            ladders,
            group_specs,
            group_domains,
            keys,
            daemons_by_class,
        }
    }

    /// One pass over the pending pods, those of departing nodes and those of the nodes under trial.
    pub fn pack(&mut self, cluster: &Cluster, request: &PackingRequest) -> Packing {
        let leaving = cluster.departing.iter().flat_map(|&node| movable_pods(cluster, node));
        let leaving = leaving.filter(|&pod| !is_stuck(cluster, pod));
        let under_trial = request.without.iter().flat_map(|&node| movable_pods(cluster, node));
        let under_trial = under_trial.filter(|&pod| !(request.leaves_stuck_pods && is_stuck(cluster, pod)));
        let mut pods: Vec<_> = pending_pods(cluster).chain(leaving).chain(under_trial).collect();
        self.prepare(cluster, &pods);
        let mut refused = Vec::new();
        pods.retain(|&pod| self.objection(cluster, pod).map(|failure| refused.push((pod, failure))).is_none());
        let mut packing = packing::pack(cluster, self, pods, request);
        packing.failed.extend(refused);
        packing
    }

    pub fn launch(&self, cluster: &Cluster, planned: &PlannedNodeClaim) -> Option<Launch> {
        launch::choose(cluster, planned, self.dice)
    }

    /// What a shape requires of a node once nothing is left to relax.
    pub fn bare_requirements(&self, shape: ShapeId) -> Option<&Requirements> {
        Some(&self.ladders.get(shape)?.as_ref()?.rungs.last()?.requirements)
    }

    fn objection(&self, cluster: &Cluster, id: PodId) -> Option<PodError> {
        let pod = Some(&cluster.pods[id]).filter(|pod| pod.node.is_none())?;
        let bad_claim = |&claim| Some(PodError::Claim(claim, volumes::fault(cluster, self.settings.rules(), claim)?));
        self.ladder(pod.shape).unsupported.map(PodError::Unsupported).or_else(|| pod.claims.iter().find_map(bad_claim))
    }

    fn prepare(&mut self, cluster: &Cluster, pods: &[PodId]) {
        if self.config_version != Some(cluster.config_version) || cluster.plain {
            let (templates, config_version) = (Templates::new(cluster, &self.settings), Some(cluster.config_version));
            *self =
                Self { templates, config_version, reshuffles: self.reshuffles, ..Self::new(self.settings, self.dice) };
        }
        for shape in pods.iter().map(|&pod| cluster.pods[pod].shape) {
            self.ladders.entry(shape).get_or_insert_with(|| {
                Ladder::new(
                    cluster,
                    &cluster.shapes[shape],
                    &self.settings,
                    self.templates.have_soft_taints,
                    &mut self.group_specs,
                )
            });
        }
        for topology_key in cluster.topology.keys.values().skip(self.keys.len()) {
            let key = cluster.catalog.normalize(topology_key.key);
            self.keys.push((key, pool_domains(cluster, key, None)));
        }
        for spec in &self.group_specs[self.group_domains.len()..] {
            let (key, unfiltered) = &self.keys[spec.term.topology_key];
            let by_taints = spec.filter.as_ref().filter(|filter| filter.honor_taints);
            self.group_domains
                .push(by_taints.map_or_else(|| unfiltered.clone(), |filter| pool_domains(cluster, *key, Some(filter))));
        }
        if !self.templates.daemons_name_nodes && !cluster.plain {
            for class in cluster.classes.values().skip(self.daemons_by_class.len()) {
                let requests = self.daemon_requests(cluster, class.taints.iter(), |key| class.label_or_beta(key));
                self.daemons_by_class.push(requests);
            }
        }
    }

    fn daemon_requests<'a>(
        &self,
        cluster: &Cluster,
        taints: impl Iterator<Item = &'a Taint> + Clone,
        label: impl Fn(Sym) -> Option<Sym>,
    ) -> Resources {
        let daemons = self.templates.daemons_on(cluster, taints, |wanted| wanted.unmet_by(&label).is_none());
        daemons.fold(Resources::default(), |sum, shape| sum.plus(&cluster.shapes[shape].requests))
    }

    fn ladder(&self, shape: ShapeId) -> &Ladder {
        self.ladders[shape].as_ref().expect("every pod of a pass is prepared first")
    }

    fn group_spec(&self, index: usize) -> (&GroupSpec, &[Sym]) {
        (&self.group_specs[index], &self.group_domains[index])
    }

    fn key_of(&self, topology_key: TopologyKeyId) -> Sym {
        self.keys[topology_key].0
    }

    fn pool_domains_on(&self, topology_key: TopologyKeyId) -> &[Sym] {
        &self.keys[topology_key].1
    }

    fn rotation(&self, cluster: &Cluster) -> usize {
        let chance = if self.reshuffles { self.dice.draw(Purpose::DomainTie, cluster.digest) } else { self.dice.seed };
        (chance % (1 << 30)) as usize
    }
}
