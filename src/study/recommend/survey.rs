//! What keeps each node of a settled fleet, and the merges that Karpenter's order of search misses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Cluster, GroupId, NodeId, Owner, PdbId, PdbRefusal, PodId, PoolId, Price, WorkloadId};
use crate::controllers::autoscaler::{Hold, Kept};
use crate::controllers::karpenter::disruption::{Assessment, Command, DisruptionBlock, Unconsolidatable};
use crate::objects::Sym;
use crate::sim::Simulation;
use crate::sim::usage::Usage;

/// Pairs are sought among this many of each pool's idlest nodes.
const MERGE_CANDIDATES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Blocker {
    Unmanaged(Option<Sym>),
    ConsolidationOff,
    NodeAnnotation(NodeId),
    PodAnnotation(PodId),
    WorkloadAnnotation(WorkloadId),
    Pdb(PdbId),
    OnlyWhenEmpty(PoolId),
    Delay(PoolId),
    Budget(PoolId),
    SpotToSpotOff,
    TooFewSpotTypes(PoolId),
    /// A pod has no other place, or its pods would need several nodes.
    Constraints(PoolId),
    NothingCheaper(PoolId),
    /// The rest are Cluster Autoscaler's.
    Threshold(GroupId),
    GroupMinimum(GroupId),
    ScaleDownDisabled(NodeId),
    UnsafePod(PodId),
    UnsafeWorkload(WorkloadId),
    NoRoom(GroupId),
}

pub struct Held {
    pub blocker: Blocker,
    pub nodes: Vec<NodeId>,
    /// What the unused part of those nodes costs.
    pub idle: Price,
}

pub struct Survey {
    /// The dearest first. A node counts under its most lasting cause only.
    pub held: Vec<Held>,
    /// Every cause of any node.
    pub blockers: BTreeSet<Blocker>,
    pub merges: Vec<Command>,
}

fn idle(cluster: &Cluster, id: NodeId) -> Price {
    let node = &cluster.nodes[id];
    Usage::of_node(&(&node.allocated.requested).into(), &(&node.allocatable).into()).idle(node.price())
}

impl Blocker {
    pub fn of_karpenter(cluster: &Cluster, assessment: &Assessment) -> Vec<Self> {
        let (node, pool) = (&cluster.nodes[assessment.node], cluster.nodes[assessment.node].pool());
        let of_holds = assessment.blocks.iter().filter_map(|hold| match *hold {
            DisruptionBlock::Unmanaged | DisruptionBlock::NoClaim | DisruptionBlock::StaticPool => {
                Some(Self::Unmanaged(if let Owner::Group(group) = node.owner {
                    Some(cluster.groups[group].name)
                } else {
                    None
                }))
            }
            DisruptionBlock::Starting | DisruptionBlock::Leaving | DisruptionBlock::Nominated(_) => None,
            DisruptionBlock::NodeAnnotation => Some(Self::NodeAnnotation(assessment.node)),
            DisruptionBlock::PodAnnotation(pod, _) => {
                let owner = cluster.pods[pod].workload.filter(|&it| cluster.workloads[it].object.is_some());
                Some(owner.map_or(Self::PodAnnotation(pod), Self::WorkloadAnnotation))
            }
            DisruptionBlock::Pdb(_, PdbRefusal::Exhausted(pdb) | PdbRefusal::Overlapping(_, pdb)) => {
                Some(Self::Pdb(pdb))
            }
            DisruptionBlock::ConsolidationOff => Some(Self::ConsolidationOff),
            DisruptionBlock::NeverConsolidates | DisruptionBlock::Unsettled(_) => pool.map(Self::Delay),
            DisruptionBlock::OnlyWhenEmpty => pool.map(Self::OnlyWhenEmpty),
            DisruptionBlock::Budget(_) => pool.map(Self::Budget),
        });
        let of_trial = assessment.outcome.iter().filter_map(|outcome| match outcome.as_ref().err()? {
            Unconsolidatable::SpotToSpotOff => Some(Self::SpotToSpotOff),
            Unconsolidatable::TooFewSpotTypes(_) => pool.map(Self::TooFewSpotTypes),
            Unconsolidatable::PodUnschedulable(_) | Unconsolidatable::SeveralNodesNeeded(_) => {
                pool.map(Self::Constraints)
            }
            Unconsolidatable::LandsOnStartingNode(..) => None,
            _ => pool.map(Self::NothingCheaper),
        });
        of_holds.chain(of_trial).collect()
    }

    /// What holds a node whatever its use comes first, as no threshold would free it.
    pub fn of_autoscaler(simulation: &Simulation, id: NodeId) -> Vec<Self> {
        let cluster = simulation.cluster();
        let (Owner::Group(group), true) =
            (cluster.nodes[id].owner, simulation.settings().autoscaler.is_on() && cluster.is_autoscaled(id))
        else {
            return Vec::new();
        };
        let mut obstacles = simulation.assess_group_node(id).obstacles;
        obstacles.sort_by_key(|why| matches!(why, Kept::NotUnderutilized { .. }));
        let blocker = |why| match why {
            Kept::NotAutoscaled | Kept::ScaleDownUnreadyDisabled => None,
            Kept::NodeGroupMinSizeReached => Some(Self::GroupMinimum(group)),
            Kept::ScaleDownDisabledAnnotation => Some(Self::ScaleDownDisabled(id)),
            Kept::NotUnderutilized { .. } => Some(Self::Threshold(group)),
            Kept::NoPlaceToMovePods(_) => Some(Self::NoRoom(group)),
            Kept::BlockedByPod(_, Hold::NotEnoughPdb(pdb)) => Some(Self::Pdb(pdb)),
            Kept::BlockedByPod(pod, _) => {
                let owner = cluster.pods[pod].workload.filter(|&own| cluster.workloads[own].object.is_some());
                Some(owner.map_or(Self::UnsafePod(pod), Self::UnsafeWorkload))
            }
        };
        obstacles.into_iter().filter_map(blocker).collect()
    }
}

impl Survey {
    pub fn of(simulation: &mut Simulation) -> Self {
        let (assessments, cluster) = (simulation.plan_consolidation().others, simulation.cluster());
        let (mut held, mut all, mut free) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        for assessment in &assessments {
            let (node, own) = (
                assessment.node,
                [Blocker::of_autoscaler(simulation, assessment.node), Blocker::of_karpenter(cluster, assessment)]
                    .concat(),
            );
            own.first().into_iter().for_each(|&first| held.entry(first).or_default().push(node));
            all.extend(own);
            if assessment.blocks.is_empty() && assessment.command().is_none() {
                free.entry(cluster.nodes[node].pool()).or_default().push(node);
            }
        }
        let total = |(blocker, nodes): (_, Vec<_>)| Held {
            blocker,
            idle: nodes.iter().map(|&it| idle(cluster, it)).sum(),
            nodes,
        };
        let mut held: Vec<_> = held.into_iter().map(total).collect();
        held.sort_by_key(|it| Reverse(it.idle));
        for nodes in free.values_mut() {
            nodes.sort_by_key(|&node| Reverse(idle(cluster, node)));
            nodes.truncate(MERGE_CANDIDATES);
        }
        Self { held, blockers: all, merges: free.values().flat_map(|nodes| merges(simulation, nodes)).collect() }
    }
}

/// The best pairs first, each node in one at most.
fn merges(simulation: &mut Simulation, nodes: &[NodeId]) -> Vec<Command> {
    let pairs = nodes.iter().enumerate().flat_map(|(at, &one)| nodes[..at].iter().map(move |&other| [other, one]));
    let mut commands: Vec<_> = pairs.filter_map(|pair| simulation.assess_together(&pair)).collect();
    commands.sort_by_key(|command| Reverse(command.saving(simulation.cluster())));
    let mut taken = BTreeSet::new();
    commands.retain(|command| {
        let is_free = command.nodes.iter().all(|node| !taken.contains(node));
        taken.extend(command.nodes.iter().copied().filter(|_| is_free));
        is_free
    });
    commands
}
