//! Karpenter's provisioning: it simulates scheduling pods onto the nodes that exist and onto NodeClaims that it would
//! launch. Consolidation runs the same pass without its candidates.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/provisioner.go`.

mod ceiling;
mod daemon_overhead;
mod existing_node;
mod launch;
mod lower_bound;
mod node_claim;
mod preferences;
mod preview;
mod queue;
mod scheduler;
mod scratch;
mod templates;
mod topology;
mod unschedulable;
mod volumes;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use ceiling::Ceiling;
pub use launch::Launch;
pub use node_claim::{PlannedNodeClaim, check_min_values};
pub use preferences::Unsupported;
pub use topology::TopologyType;
pub use volumes::ClaimFault;

use self::ceiling::{CheapTypes, CountedPlaces, Proof};
use self::preferences::{Relaxations, TopologyGroupSpecs};
use self::queue::{Backlog, SortedPods, Turn};
use self::scratch::Scratch;
use self::templates::{NodeClaimTemplates, pool_domains};
use self::topology::TopologyNodeFilter;
use super::KarpenterSettings;
use crate::cluster::{
    ClaimId, ClassId, Cluster, HostPort, NodeId, Pdb, PodId, PoolId, Requirements, Resources, Role, ShapeId, Shared,
    Table, TopologyKeyId,
};
use crate::controllers::dice::{Dice, Purpose};
use crate::objects::{Sym, Taint, Time, stir};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Destination {
    ExistingNode(NodeId),
    /// An index into [`Packing::planned`].
    NewNodeClaim(usize),
}

/// Why a node, or a pool's new node, does not take a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Taint(Taint),
    Port(HostPort),
    Requirement(Sym),
    Volume(Sym),
    Topology(TopologyType, Sym),
    Resource(Sym),
    AttachLimit(Sym),
    /// The node's `consolidateAfter` has not passed, which keeps candidates' pods off it in v1.14.
    Unsettled,
    /// No instance type holds the pod. It names the resource if one alone is the cause.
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
    NoPool(Arc<[(PoolId, Refusal)]>),
}

#[derive(Clone, Copy)]
pub struct PackingRequest<'a> {
    pub now: Time,
    /// The candidates for disruption. Their movable pods are placed with the pending ones.
    pub without: &'a [NodeId],
    /// Whether to leave out the candidates' pods that a drain could not evict now.
    pub leaves_stuck_pods: bool,
    /// The pass stops as soon as it has planned more NodeClaims than this.
    pub most_new_nodes: usize,
    /// It also stops once a consolidation cannot come of it.
    pub ceiling: Option<Ceiling>,
    /// If set, the candidates' pods go only to nodes whose `consolidateAfter` has passed by then.
    pub settled_by: Option<Time>,
    /// The pods for which to note why no existing node takes them.
    pub explains: Option<&'a dyn Fn(PodId) -> bool>,
}

impl PackingRequest<'_> {
    /// For the pending pods and those of departing nodes.
    pub fn at(now: Time) -> Self {
        Self {
            now,
            without: &[],
            leaves_stuck_pods: false,
            most_new_nodes: usize::MAX,
            ceiling: None,
            settled_by: None,
            explains: None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Packing {
    pub placed: Vec<(PodId, Destination)>,
    pub planned: Vec<PlannedNodeClaim>,
    pub failed: Vec<(PodId, PodError)>,
    /// For explained pods: how many existing nodes refused for each reason.
    pub existing_refusals: FxHashMap<PodId, Vec<(Refusal, u32)>>,
}

impl Packing {
    /// The existing nodes that get a pod.
    pub fn destinations(&self) -> Vec<NodeId> {
        let node =
            |&(_, to): &(PodId, Destination)| if let Destination::ExistingNode(node) = to { Some(node) } else { None };
        let mut nodes: Vec<_> = self.placed.iter().filter_map(node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}

/// Whether a pod has to find another place when its node goes.
pub fn is_movable(cluster: &Cluster, id: PodId) -> bool {
    cluster.pods[id].is_movable(cluster.shape_of(id))
}

pub fn movable_pods(cluster: &Cluster, node: NodeId) -> impl Iterator<Item = PodId> {
    cluster.nodes[node].allocated.pods.iter().copied().filter(|&pod| is_movable(cluster, pod))
}

/// Whether a drain cannot evict the pod for now, so that nothing is launched for it.
fn is_stuck(cluster: &Cluster, id: PodId, now: Time) -> bool {
    let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
    let forbids =
        |pdb: &Pdb| pdb.forbids_all() && (pod.is_ready() || pod.node.is_none() || !pdb.always_allows_unhealthy());
    let is_guarded =
        || cluster.pdbs_of(pod.shape).enumerate().any(|(others, pdb)| others > 0 || forbids(&cluster.pdbs[pdb]));
    pod.is_active() && (shape.protected_until(pod.started).is_some_and(|until| until > now) || is_guarded())
}

/// When the next `do-not-disrupt` ends on the departing nodes and the `candidates`, so that a pass has one more pod.
pub fn next_release(cluster: &Cluster, candidates: &[NodeId], now: Time) -> Time {
    let pods = cluster.departing.iter().chain(candidates).flat_map(|&node| cluster.marked_pods(node));
    let ends = pods.filter_map(|&pod| cluster.shape_of(pod).protected_until(cluster.pods[pod].started));
    ends.filter(|&until| until > now).min().unwrap_or(Time::NEVER)
}

/// The pods that kube-scheduler has given up on.
pub fn pending_pods(cluster: &Cluster) -> impl Iterator<Item = PodId> {
    cluster.unbound.iter().copied().filter(|&id| {
        let pod = &cluster.pods[id];
        pod.unschedulable
            && pod.nominated.is_none()
            && cluster.shape_of(id).role == Role::Ordinary
            && !cluster.shape_of(id).is_gated()
            && !cluster.shape_of(id).is_on_fargate
    })
}

/// Runs scheduling passes, and caches what they have in common while pools, DaemonSets and the catalog stay as they are.
#[derive(Clone, Debug)]
pub struct Provisioner {
    pub settings: KarpenterSettings,
    pub dice: Dice,
    domain_ties: DomainTies,
    config_version: Option<u64>,
    templates: NodeClaimTemplates,
    relaxations: Table<ShapeId, Option<Arc<Relaxations>>>,
    group_specs: Shared<TopologyGroupSpecs>,
    /// The domains that pools offer to each group spec, and to any group without a filter.
    group_domains: Shared<Vec<Vec<Sym>>>,
    keys: Table<TopologyKeyId, PoolDomains>,
    daemons_by_class: Table<ClassId, Resources>,
    cheap_types: CheapTypes,
    recent: Recent,
}

/// What passes leave for the next ones.
#[derive(Debug, Default)]
struct Recent {
    sorted_pods: SortedPods,
    backlog: Option<Backlog>,
    places: CountedPlaces,
    proofs: FxHashMap<NodeId, Proof>,
    /// A pass takes it, and puts it back.
    scratch: Option<Box<Scratch>>,
}

/// A clone begins empty, to keep checkpoints small.
impl Clone for Recent {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// How a pass chooses among equally good domains. Upstream leaves that to the order of a map.
#[derive(Clone, Copy, Debug)]
enum DomainTies {
    /// For a single question, consecutive seeds go through the choices in turn.
    BySeed,
    /// In a replay, a pass that is tried again on a changed cluster may choose differently.
    Drawn,
}

#[derive(Clone, Debug)]
struct PoolDomains {
    /// The topology key as Karpenter normalises it.
    key: Sym,
    /// The values that some pool could launch.
    values: Vec<Sym>,
}

impl Provisioner {
    pub fn new(settings: KarpenterSettings, dice: Dice) -> Self {
        let (templates, relaxations, group_specs, group_domains, keys, daemons_by_class) = Default::default();
        Self {
            settings,
            dice,
            domain_ties: DomainTies::BySeed,
            config_version: None,
            templates,
            relaxations,
            group_specs,
            group_domains,
            keys,
            daemons_by_class,
            cheap_types: CheapTypes::default(),
            recent: Recent::default(),
        }
    }

    pub fn for_replay(settings: KarpenterSettings, dice: Dice) -> Self {
        Self { domain_ties: DomainTies::Drawn, ..Self::new(settings, dice) }
    }

    /// One pass over the pending pods, those of departing nodes and those of the request's candidates.
    pub fn pack(&mut self, cluster: &Cluster, request: &PackingRequest) -> Packing {
        let turns = self.turns(cluster, request);
        let mut packing = self.pack_turns(cluster, &turns, request);
        packing.failed.extend(self.recent.backlog.iter().flat_map(|backlog| backlog.refused.iter().cloned()));
        packing
    }

    fn backlog(&mut self, cluster: &Cluster, now: Time) -> Backlog {
        let state = [cluster.version(), cluster.digest()];
        let is_current = |known: &Backlog| known.state == state && known.holds.contains(&now) && !cluster.plain;
        self.recent.backlog.take().filter(is_current).unwrap_or_else(|| {
            let mut pending = Vec::from_iter(pending_pods(cluster));
            self.prepare(cluster, &pending);
            let refused = self.take_invalid(cluster, &mut pending);
            let mut turns = self.recent.sorted_pods.pending(cluster, &pending).to_vec();
            for &node in &cluster.departing {
                let movable = self.recent.sorted_pods.movable_on(cluster, node);
                turns.extend(movable.iter().filter(|turn| !is_stuck(cluster, turn.pod, now)));
            }
            queue::sort(&mut turns);
            Backlog { state, holds: now..next_release(cluster, &[], now), turns, refused }
        })
    }

    /// The pods of a pass in their order.
    fn turns(&mut self, cluster: &Cluster, request: &PackingRequest) -> Vec<Turn> {
        let backlog = self.backlog(cluster, request.now);
        let turns = match request.without {
            &[node] if !request.leaves_stuck_pods => {
                queue::merged(&backlog.turns, self.recent.sorted_pods.movable_on(cluster, node))
            }
            candidates => {
                let mut moved = Vec::new();
                for &node in candidates {
                    moved.extend_from_slice(self.recent.sorted_pods.movable_on(cluster, node));
                }
                moved.retain(|turn| !(request.leaves_stuck_pods && is_stuck(cluster, turn.pod, request.now)));
                queue::sort(&mut moved);
                queue::merged(&backlog.turns, &moved)
            }
        };
        self.recent.backlog = Some(backlog);
        turns
    }

    fn pack_turns(&mut self, cluster: &Cluster, turns: &[Turn], request: &PackingRequest) -> Packing {
        self.prepare_shapes(cluster, turns.iter().map(|turn| turn.shape));
        self.with_scratch(|own, scratch| scheduler::pack(cluster, own, turns, request, scratch))
    }

    fn with_scratch<T>(&mut self, pass: impl FnOnce(&Self, &mut Scratch) -> T) -> T {
        let mut scratch = self.recent.scratch.take().unwrap_or_default();
        let outcome = pass(self, &mut scratch);
        self.recent.scratch = Some(scratch);
        outcome
    }

    pub fn launch(&self, cluster: &Cluster, planned: &PlannedNodeClaim) -> Option<Launch> {
        launch::choose(cluster, planned, self.dice)
    }

    /// What a shape requires of a node once nothing is left to relax.
    pub fn bare_requirements(&self, shape: ShapeId) -> Option<&Requirements> {
        Some(&self.relaxations.get(shape)?.as_ref()?.steps.last()?.requirements)
    }

    /// Removes the pending pods that Karpenter ignores, and says why it does.
    fn take_invalid(&self, cluster: &Cluster, pods: &mut Vec<PodId>) -> Vec<(PodId, PodError)> {
        let mut invalid = Vec::new();
        pods.retain(|&pod| {
            let Some(error) = self.why_invalid(cluster, pod) else { return true };
            invalid.push((pod, error));
            false
        });
        invalid
    }

    fn why_invalid(&self, cluster: &Cluster, id: PodId) -> Option<PodError> {
        let pod = &cluster.pods[id];
        let bad_claim = |&claim| Some(PodError::Claim(claim, volumes::fault(cluster, self.settings.rules(), claim)?));
        self.relaxations(pod.shape)
            .unsupported
            .map(PodError::Unsupported)
            .or_else(|| pod.claims.iter().find_map(bad_claim))
    }

    fn prepare(&mut self, cluster: &Cluster, pods: &[PodId]) {
        if self.config_version != Some(cluster.config_version()) || cluster.plain {
            let (templates, config_version) =
                (NodeClaimTemplates::new(cluster, &self.settings), Some(cluster.config_version()));
            *self = Self {
                templates,
                config_version,
                domain_ties: self.domain_ties,
                ..Self::new(self.settings, self.dice)
            };
        }
        self.prepare_shapes(cluster, pods.iter().map(|&pod| cluster.pods[pod].shape));
    }

    fn prepare_shapes(&mut self, cluster: &Cluster, shapes: impl Iterator<Item = ShapeId>) {
        for shape in shapes {
            self.relaxations.entry(shape).get_or_insert_with(|| {
                Arc::new(Relaxations::new(
                    cluster,
                    &cluster.shapes[shape],
                    &self.settings,
                    &self.templates,
                    &mut self.group_specs,
                ))
            });
        }
        for topology_key in cluster.topology.keys.values().skip(self.keys.len()) {
            let key = cluster.catalog.normalize(topology_key.key);
            self.keys.push(PoolDomains { key, values: pool_domains(cluster, key, None) });
        }
        for spec in &self.group_specs[self.group_domains.len()..] {
            let PoolDomains { key, values: unfiltered } = &self.keys[spec.term.topology_key];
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

    fn relaxations(&self, shape: ShapeId) -> &Relaxations {
        self.relaxations[shape].as_deref().expect("every pod of a pass is prepared first")
    }

    /// With the domains that pools offer to the group.
    fn group_filter(&self, index: usize) -> (Option<&TopologyNodeFilter>, &[Sym]) {
        (self.group_specs[index].filter.as_ref(), &self.group_domains[index])
    }

    fn key_of(&self, topology_key: TopologyKeyId) -> Sym {
        self.keys[topology_key].key
    }

    fn pool_domains_on(&self, topology_key: TopologyKeyId) -> &[Sym] {
        &self.keys[topology_key].values
    }

    /// Which of several equally good domains comes first. A draw is for the pods of the pass, in a cluster of so many
    /// nodes and bound pods. It may depend on nothing else, such as the time: a trial that is repeated on the same
    /// cluster must come out the same, or validation would drop sound commands and a failure could not be cached.
    fn tie_break(&self, cluster: &Cluster, turns: &[Turn]) -> usize {
        let chance = match self.domain_ties {
            DomainTies::BySeed => self.dice.seed,
            DomainTies::Drawn => {
                let identities = turns.iter().fold(0, |sum: u64, turn| sum.wrapping_add(turn.uid.0));
                let size =
                    stir(cluster.live_nodes().len() as u64, cluster.bound_by_priority.values().sum::<i32>() as u64);
                self.dice.draw(Purpose::DomainTie, stir(identities, size))
            }
        };
        (chance % (1 << 30)) as usize
    }
}
