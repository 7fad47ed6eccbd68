//! What keeps a node from being a candidate, and the budgets that limit how many may go.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/disruption/types.go`, `pkg/controllers/disruption/helpers.go`,
//! `pkg/controllers/state/statenode.go` and `pkg/utils/pdb/pdb.go`.

use crate::cluster::{Cluster, Node, NodeId, PdbRefusal, PodId, PoolId, Stage};
use crate::controllers::karpenter::{KarpenterSettings, Method};
use crate::objects::{Budget, ConsolidationPolicy, DisruptionReason, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisruptionBlock {
    /// No NodePool of ours owns it.
    Unmanaged,
    NoClaim,
    StaticPool,
    Starting,
    Leaving,
    Nominated(Time),
    NodeAnnotation,
    /// An annotation protects the pod until this time.
    PodAnnotation(PodId, Time),
    Pdb(PodId, PdbRefusal),
    ConsolidationOff,
    NeverConsolidates,
    /// Its `consolidateAfter` ends at this time.
    Unsettled(Time),
    OnlyWhenEmpty,
    Budget(DisruptionReason),
}

impl Method {
    pub fn reason(self) -> DisruptionReason {
        match self {
            Self::Expiration => DisruptionReason::Expired,
            Self::Drift => DisruptionReason::Drifted,
            Self::Emptiness | Self::EmptinessTtl => DisruptionReason::Empty,
            Self::MultiNodeConsolidation | Self::SingleNodeConsolidation => DisruptionReason::Underutilized,
        }
    }

    /// Drift and expiry replace a node whatever it costs.
    pub fn rotates(self) -> bool {
        matches!(self, Self::Expiration | Self::Drift)
    }
}

/// The node's pool, if Karpenter may touch the node at all.
pub fn disruptable_pool(cluster: &Cluster, id: NodeId) -> Result<PoolId, DisruptionBlock> {
    let node = &cluster.nodes[id];
    let pool = node.pool().filter(|&pool| !cluster.pools[pool].deleted).ok_or(DisruptionBlock::Unmanaged)?;
    if node.node_claim.is_none() {
        Err(DisruptionBlock::NoClaim)
    } else if !node.is_staying() {
        Err(DisruptionBlock::Leaving)
    } else if node.stage != Stage::Initialized {
        Err(DisruptionBlock::Starting)
    } else if cluster.pools[pool].is_static() {
        Err(DisruptionBlock::StaticPool)
    } else {
        Ok(pool)
    }
}

/// What the node's own state and its pool's policy have against a method, the lasting causes first.
pub fn of_node(
    cluster: &Cluster,
    settings: &KarpenterSettings,
    id: NodeId,
    method: Method,
    now: Time,
) -> Option<DisruptionBlock> {
    let (node, rules) = (&cluster.nodes[id], settings.rules());
    let pool = match disruptable_pool(cluster, id) {
        Ok(pool) => &cluster.pools[pool],
        Err(block) => return Some(block),
    };
    let annotated =
        if rules.legacy_annotations { node.do_not_consolidate && !method.rotates() } else { node.do_not_disrupt };
    let only_when_empty = pool.policy() == ConsolidationPolicy::WhenEmpty;
    let waits = rules.consolidate_after || only_when_empty;
    let settled =
        node.node_claim.as_ref().zip(pool.consolidate_after()).map(|(node_claim, wait)| node_claim.quiet_since + wait);
    let nominated = (node.nominated_until > now).then_some(DisruptionBlock::Nominated(node.nominated_until));
    if annotated {
        return Some(DisruptionBlock::NodeAnnotation);
    }
    if method.rotates() {
        return nominated;
    }
    if !settings.consolidation {
        return Some(DisruptionBlock::ConsolidationOff);
    }
    let Some(settled) = settled else { return Some(DisruptionBlock::NeverConsolidates) };
    if only_when_empty && method.reason() == DisruptionReason::Underutilized {
        Some(DisruptionBlock::OnlyWhenEmpty)
    } else if waits && settled > now {
        Some(DisruptionBlock::Unsettled(settled))
    } else {
        nominated
    }
}

/// Until when an annotation protects the pod.
#[inline]
pub fn protection(cluster: &Cluster, settings: &KarpenterSettings, id: PodId) -> Option<Time> {
    let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
    if !shape.is_marked {
        return None;
    }
    let until = match settings.rules().legacy_annotations {
        true => {
            shape.blueprint.annotation(|all| all.do_not_evict).filter(|&value| value == "true").map(|_| Time::NEVER)
        }
        false => shape.protected_until(pod.started),
    };
    until.filter(|_| pod.is_active())
}

/// PDBs are not added up: one allowed disruption lets any number of pods go.
pub fn of_pod(cluster: &Cluster, settings: &KarpenterSettings, id: PodId, now: Time) -> Option<DisruptionBlock> {
    if let Some(until) = protection(cluster, settings, id).filter(|&until| until > now) {
        return Some(DisruptionBlock::PodAnnotation(id, until));
    }
    let pod = Some(&cluster.pods[id]).filter(|pod| pod.is_active())?;
    let mut budgets = cluster.pdbs_of(pod.shape);
    let refusal = match (budgets.next()?, budgets.next()) {
        (one, Some(other)) => PdbRefusal::Overlapping(one, other),
        (pdb, None) if !pod.is_ready() && cluster.pdbs[pdb].always_allows_unhealthy() => return None,
        (pdb, None) if cluster.pdb_status(pdb).disruptions_allowed > 0 => return None,
        (pdb, None) => PdbRefusal::Exhausted(pdb),
    };
    (!cluster.shape_of(id).stays_through_drain()).then_some(DisruptionBlock::Pdb(id, refusal))
}

fn is_overruled(node: &Node, method: Method) -> bool {
    method == Method::Drift && node.node_claim.as_ref().is_some_and(|node_claim| node_claim.grace_period.is_some())
}

/// Whether `of_pods` has any.
pub fn is_held_by_pods(cluster: &Cluster, settings: &KarpenterSettings, id: NodeId, method: Method, now: Time) -> bool {
    let node = &cluster.nodes[id];
    let budgeted = if cluster.plain { &[] } else { &node.allocated.budgeted[..] };
    let mut guarded = cluster.marked_pods(id).iter().chain(budgeted);
    !is_overruled(node, method) && guarded.any(|&pod| of_pod(cluster, settings, pod, now).is_some())
}

pub fn of_pods<'a>(
    cluster: &'a Cluster,
    settings: &'a KarpenterSettings,
    id: NodeId,
    method: Method,
    now: Time,
) -> impl Iterator<Item = DisruptionBlock> + 'a {
    let node = &cluster.nodes[id];
    let overruled = is_overruled(node, method);
    node.allocated.pods.iter().filter(move |_| !overruled).filter_map(move |&pod| of_pod(cluster, settings, pod, now))
}

/// The tightest of the pool's budgets that apply now, with the number of nodes that it stands for.
pub fn tightest_budget(cluster: &Cluster, pool: PoolId, reason: DisruptionReason, now: Time) -> Option<(&Budget, u32)> {
    let pool = &cluster.pools[pool];
    let active = pool.budgets().iter().filter(|budget| budget.applies(reason, now));
    active.map(|budget| (budget, budget.size().rounded_up(pool.totals.initialized as u32))).min_by_key(|entry| entry.1)
}

/// How many more of a pool's nodes may go.
pub fn allowed_disruptions(
    cluster: &Cluster,
    settings: &KarpenterSettings,
    pool: PoolId,
    reason: DisruptionReason,
    now: Time,
) -> u32 {
    let budget = tightest_budget(cluster, pool, reason, now).filter(|_| settings.rules().budgets);
    budget.map_or(u32::MAX, |(_, nodes)| nodes.saturating_sub(cluster.pools[pool].totals.disrupting as u32))
}

/// When a scheduled budget next opens or closes.
pub fn next_budget_change(cluster: &Cluster, now: Time) -> Time {
    let scheduled = cluster
        .pools
        .values()
        .flat_map(|pool| pool.budgets())
        .filter_map(|budget| budget.schedule.as_ref().zip(budget.duration));
    let changes = scheduled
        .flat_map(|(cron, lasts)| [cron.next_after(now), cron.next_after(now - lasts).map(|from| from + lasts)]);
    changes.flatten().min().unwrap_or(Time::NEVER)
}
