//! No PDB, annotation or budget is overrun by an action that has to respect it.

use std::collections::BTreeSet;

use super::books::{Books, NodeRecord};
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, Departure, NodeId, Pdb, PdbWitness, Phase, PodId, Role, Stage};
use crate::objects::Sym;
use crate::sim::Simulation;
use crate::sim::journal::{CommandFacts, PodCause};

pub fn check_eviction(books: &Books, simulation: &Simulation, id: PodId, cause: PodCause) -> CheckResult {
    let (cluster, pod) = (simulation.cluster(), &books.pods[id]);
    let detail = || format!("pod {} was evicted ({cause:?})", cluster.pod_name(id));
    let is_legacy = simulation.settings().karpenter.rules().legacy_annotations;
    let mark = pod.blueprint.annotation(|all| if is_legacy { all.do_not_evict } else { all.do_not_disrupt });
    let is_drained = matches!(cause, PodCause::Drained(_));
    let is_karpenters = pod.node.is_some_and(|node| cluster.nodes[node].is_karpenters());
    require(!(is_drained && is_karpenters) || mark != Some(Sym::new("true")), Invariant::DoNotDisrupt, detail)?;
    if pod.phase != Phase::Running || !(is_drained || matches!(cause, PodCause::Descheduled(_) | PodCause::Evacuated)) {
        return Ok(());
    }
    let guards = |pdb: &&Pdb| !pdb.deleted && pod.is_selected(pdb.namespace, pdb.spec.selector.as_ref());
    let is_allowed = match cluster.pdbs.values().filter(guards).collect::<Vec<_>>()[..] {
        [] => true,
        [pdb] => (!pod.ready && pdb.always_allows_unhealthy()) || allows(books, cluster, pdb, pod.ready),
        _ => false,
    };
    require(is_allowed, Invariant::Pdb, detail)
}

fn allows(books: &Books, cluster: &Cluster, pdb: &Pdb, is_ready: bool) -> bool {
    match spare_pods(books, cluster, pdb) {
        Some(spare) => spare >= is_ready.into(),
        None => !is_ready && pdb.recorded.as_ref().is_some_and(|stale| stale.current_healthy >= stale.desired_healthy),
    }
}

/// Healthy pods beyond those that the budget wants. `None` if it cannot tell how many to expect, or expects none.
fn spare_pods(books: &Books, cluster: &Cluster, pdb: &Pdb) -> Option<i64> {
    // The journal does not tell when the object of a finished pod goes.
    let is_left = |&id: &PodId| cluster.pods[id].phase == Phase::Finished && !books.present.contains(&id);
    let is_owned = |&id: &PodId| cluster.pods[id].workload.is_none_or(|owner| !cluster.workloads[owner].deleted);
    let finished = books.pods.ids().filter(is_left).filter(is_owned);
    let (mut healthy, mut owners, mut is_static) = (0, BTreeSet::new(), false);
    for id in books.present.iter().copied().chain(finished) {
        let pod = &books.pods[id];
        if pod.is_selected(pdb.namespace, pdb.spec.selector.as_ref()) {
            healthy += i64::from(pod.phase == Phase::Running && pod.ready);
            owners.extend(cluster.pods[id].workload);
            is_static |= pod.blueprint.role() == Role::Static;
        }
    }
    if !pdb.spec.needs_scale() {
        return Some(healthy - i64::from(pdb.spec.min_available?.rounded_up(0)));
    }
    let mut expected = 0;
    for &owner in &owners {
        expected += i64::from(cluster.workloads[owner].scale(pdb.witness).map(|_| books.replicas(cluster, owner))?);
    }
    match pdb.witness {
        PdbWitness::Counted(more) if owners.iter().any(|&id| cluster.workloads[id].is_scale_unseen()) => {
            expected += more
        }
        PdbWitness::FailsForUnseenPod => return None,
        _ => {}
    }
    let expected = u32::try_from(expected).ok().filter(|&expected| expected > 0 && !is_static)?;
    let by_unavailable = pdb.spec.max_unavailable.map(|most| expected.saturating_sub(most.rounded_up(expected)));
    Some(healthy - i64::from(by_unavailable.or(pdb.spec.min_available.map(|least| least.rounded_up(expected)))?))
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
