//! What keeps Karpenter from disrupting a node.

use super::provisioning::{existing_refusals, failure, refusal};
use crate::cluster::{
    Cluster, Departure, Drift, NodeId, ObjectRef, Owner, PdbFault, PdbId, PdbRefusal, PodId, PodOwner, Price,
};
use crate::controllers::karpenter::disruption::{
    Assessment, BALANCED_THRESHOLD, Command, DisruptionBlock, SPOT_TYPES_NEEDED, Unconsolidatable, tightest_budget,
};
use crate::controllers::karpenter::provisioning::{Destination, Packing};
use crate::diagnostics::counted;
use crate::objects::{DisruptionReason, Time};
use crate::report::prose::{Prose, prose};
use crate::report::usage;
use crate::sim::Simulation;
use crate::sim::pricing::Pricing;
use crate::sim::usage::Usage;

/// Of the nodes that a command removes and launches.
pub fn pricing(cluster: &Cluster, command: Option<&Command>) -> Pricing {
    let old = command.iter().flat_map(|command| &command.nodes).map(|&node| cluster.nodes[node].purchase);
    let new = command.iter().flat_map(|command| &command.launches).map(|launch| launch.purchase(cluster));
    Pricing::of_nodes(old.chain(new), cluster.catalog.listing.currency)
}

pub fn saving(saving: Price, pricing: &Pricing) -> String {
    match saving {
        _ if !pricing.is_complete() => "changes the cost by an unknown amount".into(),
        _ if saving >= Price::ZERO => format!("saves {} an hour", pricing.amount(saving)),
        _ => format!("costs {} more an hour", pricing.amount(-saving)),
    }
}

/// What it is and how full, in a sentence or two.
pub fn node(cluster: &Cluster, id: NodeId) -> String {
    let (node, unknown) = (&cluster.nodes[id], "unknown".into());
    let (bought, requested) = (node.purchase, &node.allocated.requested);
    let drift = cluster
        .drift_of(id)
        .filter(|_| node.node_claim.as_ref().is_some_and(|node_claim| node_claim.drifted_since.is_some()))
        .map(|drift| match drift {
            Drift::Requirement(key) => format!(" It has drifted: its {key} no longer meets the pool's requirements."),
            Drift::Template => " It has drifted: the pool's template has changed.".into(),
            Drift::OfferingGone => " It has drifted: the catalog no longer has its offering.".into(),
            Drift::Class => " It has drifted: its node class has changed.".into(),
            Drift::Image => " It has drifted: its node class has another image for it.".into(),
            Drift::SecurityGroups => " It has drifted: its node class has other security groups.".into(),
            Drift::Subnet => " It has drifted: its node class no longer has its subnet.".into(),
            Drift::Provider => " Its NodeClaim is marked as drifted.".into(),
        });
    format!(
        "It is {}, {}, in {}, {}; its {} request {}.{}",
        bought.instance_type.map_or("of an unknown type".into(), |kind| format!("of type {kind}")),
        bought.capacity_type.name(),
        bought.zone.unwrap_or(unknown),
        bought
            .price
            .map_or("unpriced".into(), |price| format!("at {price} {} an hour", cluster.catalog.listing.currency)),
        counted(node.allocated.pods.len(), "pod"),
        usage::of_node(Usage::of_node(&requested.into(), &(&node.allocatable).into())),
        drift.unwrap_or_default(),
    )
}

/// All that keeps the node, the most lasting first; nothing if it can go.
pub fn obstacles(simulation: &Simulation, assessment: &Assessment) -> Vec<Prose> {
    let is_temporary = |block: &DisruptionBlock| {
        matches!(block, DisruptionBlock::Unsettled(_) | DisruptionBlock::Nominated(_) | DisruptionBlock::Budget(_))
    };
    let (temporary, lasting): (Vec<DisruptionBlock>, Vec<DisruptionBlock>) =
        assessment.blocks.iter().partition(|block| is_temporary(block));
    let is_karpenters = !matches!(
        lasting.first(),
        Some(DisruptionBlock::Unmanaged | DisruptionBlock::NoClaim | DisruptionBlock::StaticPool)
    );
    let trial = assessment.outcome.as_ref().zip(assessment.packing.as_ref()).filter(|_| is_karpenters);
    let failed = trial.and_then(|(outcome, packing)| {
        Some(unconsolidatable(simulation, assessment.node, packing, outcome.as_ref().err()?))
    });
    let in_words = |blocks: Vec<DisruptionBlock>| blocks.into_iter().map(|why| block(simulation, assessment.node, why));
    in_words(lasting).chain(failed).chain(in_words(temporary)).collect()
}

fn block(simulation: &Simulation, id: NodeId, block: DisruptionBlock) -> Prose {
    let (cluster, node) = (simulation.cluster(), &simulation.cluster().nodes[id]);
    let (pool, legacy) =
        (cluster.owner_name(id).unwrap_or_default(), simulation.settings().karpenter.rules().legacy_annotations);
    let from_now = |time: Time| (time - simulation.now()).rough().max(crate::objects::Span::seconds(1));
    let text: String = match block {
        DisruptionBlock::Unmanaged if cluster.class_of(id).is_fargate() => {
            "Fargate made it for one pod, and it goes with that pod".into()
        }
        DisruptionBlock::Unmanaged if node.owner == Owner::Nobody => {
            "no NodePool owns it, so Karpenter leaves it alone".into()
        }
        DisruptionBlock::Unmanaged => {
            format!("it belongs to {pool}, which is not a NodePool of this cluster, so Karpenter leaves it alone")
        }
        DisruptionBlock::NoClaim => "it has no NodeClaim, so Karpenter leaves it alone".into(),
        DisruptionBlock::StaticPool => format!("pool {pool} has a fixed number of nodes"),
        DisruptionBlock::Starting => "it is still starting".into(),
        DisruptionBlock::Leaving if node.departure == Departure::Marked => {
            "it is already on its way out, and waits for its replacement to start".into()
        }
        DisruptionBlock::Leaving => "it is already being drained".into(),
        DisruptionBlock::Nominated(until) => {
            format!("Karpenter expects pods on it, and leaves it alone for another {}", from_now(until))
        }
        DisruptionBlock::NodeAnnotation => {
            format!("it has the annotation karpenter.sh/do-not-{}", if legacy { "consolidate" } else { "disrupt" })
        }
        DisruptionBlock::PodAnnotation(pod, until) => {
            let lasting =
                if until == Time::NEVER { String::new() } else { format!(", for another {}", from_now(until)) };
            let verb = if legacy { "evict" } else { "disrupt" };
            return prose!("pod {} has the annotation karpenter.sh/do-not-{verb}{lasting}", Prose::pod(cluster, pod));
        }
        DisruptionBlock::Pdb(pod, PdbRefusal::Exhausted(pdb)) => return exhausted(cluster, pod, pdb),
        DisruptionBlock::Pdb(pod, PdbRefusal::Overlapping(one, other)) => {
            let [one, other] = [one, other].map(|pdb| pdb_of(cluster, pod, pdb));
            let pod = Prose::pod(cluster, pod);
            return prose!("pod {} is under two PDBs, {} and {}, so it can never be evicted", pod, one, other);
        }
        DisruptionBlock::ConsolidationOff => "consolidation is off (karpenter.consolidation)".into(),
        DisruptionBlock::NeverConsolidates => format!("pool {pool} has consolidateAfter: Never"),
        DisruptionBlock::Unsettled(until) => {
            let wait = node.pool().and_then(|pool| cluster.pools[pool].consolidate_after()).unwrap_or_default();
            format!(
                "its pods changed lately, and pool {pool} waits {wait} after that (consolidateAfter): {} to go",
                from_now(until)
            )
        }
        DisruptionBlock::OnlyWhenEmpty => {
            format!("pool {pool} removes nodes only when they are empty (consolidationPolicy: WhenEmpty)")
        }
        DisruptionBlock::Budget(reason) => budget(simulation, id, reason),
    };
    text.into()
}

/// A PDB has no page of its own, but one that is named after its pod's workload leads to that.
fn pdb_of(cluster: &Cluster, pod: PodId, pdb: PdbId) -> Prose {
    match cluster.pods[pod].workload.filter(|&workload| cluster.workloads[workload].name == cluster.pdbs[pdb].name) {
        Some(workload) => Prose::naming(ObjectRef::Workload(workload), cluster.pdb_name(pdb)),
        None => cluster.pdb_name(pdb).into(),
    }
}

pub fn pdb_fault(cluster: &Cluster, fault: PdbFault) -> String {
    match fault {
        PdbFault::NoTerms => "it has neither minAvailable nor maxUnavailable, and so expects no pods".into(),
        PdbFault::ExpectsNone => "it expects no pods, since none of its own has an owner that wants replicas".into(),
        PdbFault::NoScale(PodOwner::Workload(id)) => {
            let owner = &cluster.workloads[id];
            let (kind, name) = (owner.kind.name(), owner.full_name());
            let is_missing = owner.deleted || (owner.kind.is_built_in() && owner.kind.has_replicas());
            let lack = if is_missing { "does not exist" } else { "has no scale to count by" };
            format!("it selects a pod of {kind} {name}, which {lack}")
        }
        PdbFault::NoScale(_) => "it selects a static pod, which has no scale to count by".into(),
        PdbFault::SyncFailed => "its status says SyncFailed, for a pod that the snapshot lacks".into(),
    }
}

fn exhausted(cluster: &Cluster, pod: PodId, pdb: PdbId) -> Prose {
    let (spec, status) = (&cluster.pdbs[pdb].spec, cluster.pdb_status(pdb));
    let terms = match (spec.max_unavailable, spec.min_available) {
        (Some(most), _) => format!("maxUnavailable {most}"),
        (None, Some(least)) => format!("minAvailable {least}"),
        (None, None) => "no terms".into(),
    };
    let counts = || format!("{} healthy, {} needed", status.current_healthy, status.desired_healthy);
    let why = status.fault.map_or_else(counts, |fault| pdb_fault(cluster, fault));
    prose!(
        "pod {} cannot be evicted, as PDB {} allows no disruption ({terms}: {why})",
        Prose::pod(cluster, pod),
        pdb_of(cluster, pod, pdb),
    )
}

fn budget(simulation: &Simulation, id: NodeId, reason: DisruptionReason) -> String {
    let cluster = simulation.cluster();
    let of_pool = |pool| Some((&cluster.pools[pool], tightest_budget(cluster, pool, reason, simulation.now())?));
    let Some((pool, (budget, nodes))) = cluster.nodes[id].pool().and_then(of_pool) else { return String::new() };
    let window =
        budget.schedule.as_ref().zip(budget.duration).map(|(cron, lasts)| format!(" from \"{cron}\" for {lasts}"));
    format!(
        "the budget of pool {} for {reason:?} nodes is used up: {}{} allows {nodes} of its {}, and {} are leaving or not ready",
        pool.name,
        budget.size(),
        window.unwrap_or_default(),
        pool.totals.initialized,
        pool.totals.disrupting,
    )
}

fn unconsolidatable(simulation: &Simulation, id: NodeId, packing: &Packing, why: &Unconsolidatable) -> Prose {
    let (cluster, price) = (simulation.cluster(), simulation.cluster().nodes[id].price());
    let currency = cluster.catalog.listing.currency;
    let no_other_node = |pod: PodId| match packing.existing_refusals.get(&pod) {
        Some(refusals) => {
            let refusals = existing_refusals(simulation, pod, refusals);
            prose!("pod {} fits on no other node ({refusals})", Prose::pod(cluster, pod))
        }
        None => prose!("pod {} fits on no other node", Prose::pod(cluster, pod)),
    };
    let on_new_nodes = || {
        packing.placed.iter().filter(|placed| matches!(placed.1, Destination::NewNodeClaim(_))).map(|placed| placed.0)
    };
    let first = on_new_nodes().min_by_key(|&pod| cluster.pods[pod].node != Some(id));
    let and_so = |rest: String| first.map_or(rest.as_str().into(), |pod| prose!("{}, and {rest}", no_other_node(pod)));
    match why {
        Unconsolidatable::PodUnschedulable(pod) => {
            let why = packing
                .failed
                .iter()
                .find(|failed| failed.0 == *pod)
                .map(|failed| failure(simulation, *pod, &failed.1));
            let why = why.unwrap_or_default();
            prose!("{}, nor on a new one: {why}", no_other_node(*pod))
        }
        Unconsolidatable::LandsOnStartingNode(pod, node) => {
            prose!(
                "pod {} would go to {}, which is still starting",
                Prose::pod(cluster, *pod),
                Prose::node(cluster, *node)
            )
        }
        Unconsolidatable::SeveralNodesNeeded(count) => {
            and_so(format!("{count} new nodes would be needed, where Karpenter launches one at most"))
        }
        Unconsolidatable::Unpriced => {
            and_so("without a price for the node no replacement can be called cheaper".into())
        }
        Unconsolidatable::NothingCheaper(Some((kind, nearest))) => {
            let (kind, pods) = (cluster.catalog.types[*kind].name, counted(on_new_nodes().count(), "pod"));
            and_so(format!(
                "the cheapest new node for the {pods} left over, {kind} at {nearest} {currency} an hour, is not below its own {price}"
            ))
        }
        Unconsolidatable::NothingCheaper(None) => {
            and_so(format!("no new node is cheaper than its own {price} {currency} an hour"))
        }
        Unconsolidatable::TooFewValues(why) => and_so(format!(
            "among the cheaper types {}",
            first.map(|pod| refusal(simulation, pod, None, *why)).unwrap_or_default()
        )),
        Unconsolidatable::SpotToSpotOff => {
            and_so("replacing a spot node by spot is off (karpenter.spotToSpotConsolidation)".into())
        }
        Unconsolidatable::TooFewSpotTypes(found) => and_so(format!(
            "to replace spot by spot {SPOT_TYPES_NEEDED} cheaper types are needed, and {found} {} found",
            if *found == 1 { "was" } else { "were" }
        )),
        Unconsolidatable::NotWorthIt(score) => {
            format!("the Balanced policy scores the move {score:.2}, and needs {BALANCED_THRESHOLD}").into()
        }
    }
}
