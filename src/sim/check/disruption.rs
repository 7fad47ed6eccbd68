//! No PDB, annotation or budget is overrun by an action that has to respect it.

use std::collections::BTreeMap;

use super::books::{Books, NodeRecord};
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, Departure, NodeId, Pdb, Phase, PodId, Stage};
use crate::objects::Sym;
use crate::sim::Simulation;
use crate::sim::journal::{CommandFacts, PodCause};

pub fn check_eviction(books: &Books, simulation: &Simulation, id: PodId, cause: PodCause) -> CheckResult {
    let (cluster, pod) = (simulation.cluster(), &books.pods[id]);
    let detail = || format!("pod {} was evicted ({cause:?})", cluster.pod_name(id));
    let is_legacy = simulation.settings().karpenter.rules().legacy_annotations;
    let mark = pod.blueprint.annotation(|all| if is_legacy { all.do_not_evict } else { all.do_not_disrupt });
    let is_drained = matches!(cause, PodCause::Drained(_));
    require(!is_drained || mark != Some(Sym::new("true")), Invariant::DoNotDisrupt, detail)?;
    if pod.phase != Phase::Running || !(is_drained || matches!(cause, PodCause::Descheduled(_) | PodCause::Evacuated)) {
        return Ok(());
    }
    let guards = |pdb: &&Pdb| !pdb.deleted && pod.is_selected(pdb.namespace, pdb.spec.selector.as_ref());
    let is_allowed = match cluster.pdbs.values().filter(guards).collect::<Vec<_>>()[..] {
        [] => true,
        [pdb] => (!pod.ready && pdb.always_allows_unhealthy()) || spare_pods(books, cluster, pdb) >= pod.ready.into(),
        _ => false,
    };
    require(is_allowed, Invariant::Pdb, detail)
}

/// Healthy pods beyond those that the budget wants.
fn spare_pods(books: &Books, cluster: &Cluster, pdb: &Pdb) -> i64 {
    let (mut healthy, mut by_owner) = (0, BTreeMap::<_, u32>::new());
    for (&id, pod) in books.present.iter().map(|id| (id, &books.pods[*id])) {
        if pod.is_selected(pdb.namespace, pdb.spec.selector.as_ref()) {
            healthy += i64::from(pod.phase == Phase::Running && pod.ready);
            *by_owner.entry(cluster.pods[id].workload).or_default() += 1;
        }
    }
    let replicas =
        |(owner, pods): (Option<_>, u32)| owner.and_then(|it| cluster.workloads[it].desired()).unwrap_or(pods);
    let expected: u32 = by_owner.into_iter().map(replicas).sum();
    let by_unavailable = pdb.spec.max_unavailable.map(|most| expected.saturating_sub(most.rounded_up(expected)));
    healthy - i64::from(by_unavailable.or(pdb.spec.min_available.map(|least| least.rounded_up(expected))).unwrap_or(0))
}

pub fn check_command(books: &Books, simulation: &Simulation, command: &CommandFacts) -> CheckResult {
    let (cluster, rules) = (simulation.cluster(), simulation.settings().karpenter.rules());
    for node in command.nodes.iter().map(|&node| &cluster.nodes[node]) {
        let is_guarded = node.pool().is_none() || (node.do_not_disrupt && !rules.legacy_annotations);
        require(!is_guarded, Invariant::DoNotDisrupt, || format!("node {} was disrupted", node.name))?;
    }
    for (id, pool) in cluster.pools.iter().filter(|_| rules.budgets) {
        let is_member =
            |node: NodeId| cluster.nodes[node].pool() == Some(id) && cluster.nodes[node].node_claim.is_some();
        let counts =
            |(node, record): &(NodeId, &NodeRecord)| is_member(*node) && record.status.stage == Stage::Initialized;
        let members: Vec<_> = books.live_nodes().filter(counts).map(|(_, record)| record.status).collect();
        let unwell = members.iter().filter(|it| !it.ready || it.departure != Departure::Staying).count();
        let taken = command.nodes.iter().filter(|&&node| is_member(node)).count();
        for budget in
            pool.budgets().iter().filter(|budget| taken > 0 && budget.applies(command.reason, simulation.now()))
        {
            let is_within = unwell + taken <= budget.size().rounded_up(members.len() as u32) as usize;
            require(is_within, Invariant::Budget, || {
                format!(
                    "pool {} lost {taken} more nodes beside {unwell}, under a budget of {}",
                    pool.name,
                    budget.size()
                )
            })?;
        }
    }
    Ok(())
}
