//! After each instant, every pod, node and cent is accounted for, in the engine and in what is reported.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use super::books::{Books, Totals};
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, Cost, Phase, PodId, Price, Workload};
use crate::objects::{Sym, keys};
use crate::sim::Simulation;
use crate::sim::journal::Size;
use crate::sim::picture::{NO_ZONE, Picture, ZoneState};
use crate::sim::usage::Usage;

fn agree<T: PartialEq + Debug>(
    invariant: Invariant,
    what: impl FnOnce() -> String,
    kept: T,
    recounted: T,
) -> CheckResult {
    require(kept == recounted, invariant, || format!("{}: {kept:?}, and a recount gives {recounted:?}", what()))
}

pub fn check(books: &Books, simulation: &Simulation, picture: &Picture) -> CheckResult {
    check_engine(books, simulation.cluster())?;
    if simulation.is_started() {
        check_replicas(books, simulation.cluster())?;
    }
    for (id, workload) in simulation.cluster().workloads.iter() {
        let shown = picture.workloads.get(id).map(|it| (it.desired, it.running + it.pending));
        let is_missed = |&&pod: &&PodId| books.pods[pod].stalled && !books.pods[pod].is_active();
        let counted = i64::from(workload.active) + workload.pods.iter().filter(is_missed).count() as i64;
        agree(Invariant::Replicas, || workload.full_name(), shown, Some((workload.desired(), counted)))?;
    }
    let (state, now) = (picture.state(simulation.now()), simulation.now());
    let lives =
        books.nodes.values().map(|node| node.price.unwrap_or_default() * (node.ended.unwrap_or(now) - node.launched));
    agree(Invariant::Ledger, || "the total cost".into(), state.total_cost, books.earlier_cost + lives.sum::<Cost>())?;
    let price: Price = books.live_nodes().filter_map(|(_, node)| node.price).sum();
    agree(Invariant::Ledger, || "the cost an hour".into(), state.cost_per_hour, price)?;

    let mut zones: BTreeMap<_, _> = state.zones.keys().map(|&zone| (zone, ZoneState::default())).collect();
    for (id, node) in books.live_nodes() {
        let zone = zones.entry(node.zone.unwrap_or(Sym::new(NO_ZONE))).or_default();
        zone.nodes += 1;
        if node.price.is_none() {
            zone.unpriced_nodes += 1;
        }
        zone.pods += books.residents(id).filter(|pod| pod.shown_phase() == Phase::Running).count() as i64;
        zone.cost_per_hour += node.price.unwrap_or_default();
    }
    let in_phase = |phase| books.present.iter().filter(|&&pod| books.pods[pod].shown_phase() == phase).count() as i64;
    agree(
        Invariant::Counts,
        || "nodes, running pods, pending pods, skew and zones".into(),
        (state.nodes, state.running_pods, state.pending_pods, state.max_skew as usize, state.zones),
        (
            books.live_nodes().count() as i64,
            in_phase(Phase::Running),
            in_phase(Phase::Pending),
            max_skew(books, simulation.cluster()),
            zones,
        ),
    )?;
    check_resources(books, simulation.cluster(), picture)?;
    check_volumes(books, simulation.cluster())
}

/// The picture shows what each node has and what its pods request, extended resources too.
fn check_resources(books: &Books, cluster: &Cluster, picture: &Picture) -> CheckResult {
    let is_shown = |&(name, amount): &(Sym, i64)| {
        amount != 0 && ([*keys::CPU, *keys::MEMORY, *keys::PODS].contains(&name) || name.contains('/'))
    };
    let amounts = |size: &Size| -> Totals {
        let usual = [(*keys::CPU, size.cpu), (*keys::MEMORY, size.memory), (*keys::PODS, size.pods)];
        usual.into_iter().chain(size.extended.iter().copied()).filter(is_shown).collect()
    };
    let mut usage = Usage::default();
    for (id, node) in cluster.live_nodes() {
        usage.add(Usage::of_node(&(&node.allocated.requested).into(), &(&node.allocatable).into()), 1);
        let names: BTreeSet<_> = books.residents(id).flat_map(|pod| pod.requests.keys().copied()).collect();
        let requested = names.into_iter().map(|name| (name, books.requested(id, name))).filter(is_shown).collect();
        let view = &picture.nodes[id];
        agree(
            Invariant::Counts,
            || format!("what is requested and allocatable on {}", node.name),
            (amounts(&view.requested), amounts(&view.facts.allocatable)),
            (requested, node.allocatable.iter().filter(is_shown).collect()),
        )?;
    }
    agree(Invariant::Counts, || "what is requested and allocatable in all".into(), picture.counts().usage, usage)
}

/// The journal has told of every volume, with its class and size, unless it has told of its end.
fn check_volumes(books: &Books, cluster: &Cluster) -> CheckResult {
    for (&name, volume) in cluster.storage.volumes.iter() {
        let Some(told) = books.volumes.get(&name) else {
            return Err((Invariant::Counts, format!("the journal lacks volume {name}")));
        };
        if let Some(facts) = told {
            let actual = (volume.spec.storage_class_name.non_empty(), volume.size());
            agree(Invariant::Counts, || format!("volume {name}"), (facts.class, facts.bytes), actual)?;
        }
    }
    Ok(())
}

fn check_engine(books: &Books, cluster: &Cluster) -> CheckResult {
    let sizes = (cluster.nodes.len(), cluster.live_nodes().len(), cluster.pods.len());
    let recounted = (books.nodes.len(), books.live_nodes().count(), books.pods.len());
    agree(Invariant::Counts, || "nodes, live nodes and pods".into(), sizes, recounted)?;
    for &id in &books.present {
        let (kept, own) = (&cluster.pods[id], &books.pods[id]);
        agree(Invariant::Counts, || cluster.pod_name(id), (kept.node, kept.phase), (own.node, own.phase))?;
    }
    for (id, node) in cluster.live_nodes() {
        agree(Invariant::Counts, || format!("the pods of {}", node.name), &node.allocated.pods, &books.nodes[id].pods)?;
        for (name, amount) in node.allocated.requested.iter() {
            agree(Invariant::Counts, || format!("{name} on {}", node.name), amount, books.requested(id, name))?;
        }
    }
    Ok(())
}

/// A ReplicaSet or a trace makes up for a lost pod at once. Rollouts, StatefulSets and Jobs take their time.
fn check_replicas(books: &Books, cluster: &Cluster) -> CheckResult {
    let mut active = BTreeMap::<_, u32>::new();
    let mut rolling = Vec::new();
    for &id in &books.present {
        let Some(owner) = cluster.pods[id].workload else { continue };
        *active.entry(owner).or_default() += u32::from(books.pods[id].is_active());
        rolling.extend((cluster.pods[id].revision != cluster.workloads[owner].revision).then_some(owner));
    }
    // A Deployment that was made paused has no ReplicaSet yet.
    let has_no_set = |workload: &Workload| {
        workload.kind.owns_replica_sets() && workload.revisions.iter().all(|revision| revision.set.created.is_none())
    };
    let may_be_short = |workload: &Workload| has_no_set(workload) || workload.refusal.is_some();
    rolling.extend(cluster.workloads.iter().filter(|(_, workload)| may_be_short(workload)).map(|(id, _)| id));
    for (id, workload) in cluster.workloads.iter().filter(|(id, it)| it.template.is_some() && !rolling.contains(id)) {
        if !workload.kind.has_stable_identity() && !workload.kind.is_one_per_node() && cluster.batch(id).is_none() {
            let what = || format!("the replicas of {}", workload.full_name());
            agree(Invariant::Replicas, what, workload.replicas, active.get(&id).copied().unwrap_or(0))?;
        }
    }
    Ok(())
}

fn max_skew(books: &Books, cluster: &Cluster) -> usize {
    let active = books.present.iter().map(|&pod| &books.pods[pod]).filter(|pod| pod.is_active());
    let spreading = active.filter(|pod| !pod.spec().topology_spread_constraints.is_empty());
    let one_of_each: BTreeMap<_, _> = spreading.map(|pod| (Arc::as_ptr(&pod.blueprint), pod)).collect();
    let constraints = one_of_each
        .into_values()
        .flat_map(|pod| pod.spec().topology_spread_constraints.iter().map(move |it| (pod, it)));
    let skews =
        constraints.filter(|(_, it)| keys::successor(it.topology_key) == *keys::ZONE).map(|(pod, constraint)| {
            let counts = books.spread(cluster, pod, constraint, &[]);
            counts.values().max().unwrap_or(&0) - counts.values().min().unwrap_or(&0)
        });
    skews.max().unwrap_or(0)
}
