//! Work that controllers undo and do again while demand stands still.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::level::Meter;
use super::workloads::by_name;
use crate::cluster::{Cost, NodeId, PodId, Price, Role, SharedTable, Table, WorkloadId};
use crate::controllers::descheduler::DeschedulerPlugin;
use crate::objects::DisruptionReason::{Empty, Underutilized};
use crate::objects::{Span, Sym, Time};
use crate::sim::journal::{Change, Entry, NodeCause, Origin, PodCause};
use crate::sim::picture::Picture;

/// So many rounds in a row that undo earlier work make a loop.
const ROUNDS: u32 = 3;
/// Evictions this close, or within two passes of the descheduler, belong together whatever other workloads do.
const PATIENCE: Span = Span::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Looping {
    Pods,
    Nodes,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loop {
    pub kind: Looping,
    /// Of the workload, or of the pool.
    pub name: String,
    pub controllers: Vec<&'static str>,
    pub evictions: u64,
    pub evictions_by_cause: BTreeMap<String, u64>,
    /// Launched for it and removed again.
    pub nodes: usize,
    /// Of those nodes.
    pub cost: Cost,
    pub pending_pod_seconds: f64,
    pub from_seconds: f64,
    pub to_seconds: f64,
}

#[derive(Clone, Default)]
struct Damage {
    from: Option<Time>,
    to: Time,
    causes: BTreeMap<PodCause, u64>,
    nodes: usize,
    cost: Cost,
    pending: Span,
}

impl Damage {
    fn reach(&mut self, at: Time) {
        (self.from, self.to) = (Some(self.from.map_or(at, |from| from.min(at))), self.to.max(at));
    }

    fn add(&mut self, other: &Self) {
        other.from.into_iter().for_each(|from| [from, other.to].into_iter().for_each(|at| self.reach(at)));
        other.causes.iter().for_each(|(&cause, count)| *self.causes.entry(cause).or_default() += count);
        (self.nodes, self.cost) = (self.nodes + other.nodes, self.cost + other.cost);
        self.pending = self.pending + other.pending;
    }
}

/// Evictions of one workload that follow each other while it wants the same replicas.
#[derive(Clone, Default)]
struct Streak {
    name: String,
    damage: Damage,
    calm: u64,
    /// Evicted pods that have no successor yet.
    vacancies: u32,
    /// A successor has been evicted since the last round.
    is_undone: bool,
    last_pass: Time,
    rounds: u32,
}

/// A node that was launched for a pod in the place of an evicted one.
#[derive(Clone)]
struct LoopLaunch {
    calm: u64,
    meter: Meter,
    damage: Damage,
    /// That of the pod.
    streak: usize,
}

/// A pool's launches that were consolidated away again, one after the other, while the cluster got no cheaper.
#[derive(Clone, Default)]
struct Turnover {
    nodes: Vec<LoopLaunch>,
    /// The cluster's cost once the first had gone.
    cost: Price,
    calm: u64,
    last_round: Time,
    rounds: u32,
}

#[derive(Clone, Default)]
pub struct Loops {
    pub interval: Span,
    /// Numbers the stretches of time in which nothing from outside stirs the cluster. Jobs do not: they come and go all day.
    calm: u64,
    streaks: SharedTable<usize, Streak>,
    current: Table<WorkloadId, Option<usize>>,
    /// Pods in the place of evicted ones: their streak, and since when they wait.
    successors: FxHashMap<PodId, (usize, Option<Time>)>,
    /// The streak of the last pod that found no node.
    homeless: Option<usize>,
    launches: FxHashMap<NodeId, LoopLaunch>,
    turnovers: BTreeMap<Sym, Turnover>,
    looped: Vec<(Sym, Turnover)>,
    /// The groups that Cluster Autoscaler has grown.
    scaled_up: BTreeSet<Sym>,
}

fn is_consolidation(cause: NodeCause) -> bool {
    matches!(cause, NodeCause::Disrupted(Empty | Underutilized) | NodeCause::ScaledDown)
}

/// By a controller that wants a better placement. Evicting by age is meant to repeat.
fn is_rearranging(cause: PodCause) -> bool {
    match cause {
        PodCause::Descheduled(strategy) => strategy != DeschedulerPlugin::PodLifeTime,
        PodCause::Drained(cause) | PodCause::Forced(cause) => is_consolidation(cause),
        _ => cause == PodCause::Preempted,
    }
}

impl Loops {
    pub fn note(&mut self, &Entry { at, ref change }: &Entry, picture: &Picture) {
        match *change {
            Change::Event(_) => self.stir(None),
            Change::Desired(id, _) if picture.workloads[id].facts.kind.has_replicas() => self.stir(Some(id)),
            Change::PodStopping(id, cause) => self.stop(id, cause, at, picture),
            Change::PodAdded(id, ref pod) => {
                let streak = pod.workload.and_then(|it| *self.current.get(it)?);
                if let Some(streak) = streak.filter(|&it| self.streaks[it].vacancies > 0) {
                    self.streaks[streak].vacancies -= 1;
                    self.successors.insert(id, (streak, Some(at)));
                }
            }
            Change::PodUnschedulable(id) if picture.pods[id].facts.role == Role::Ordinary => {
                self.homeless = self.successors.get(&id).map(|it| it.0)
            }
            Change::PodStarted(id) => {
                if let Some((streak, since)) = self.successors.get_mut(&id) {
                    let damage = &mut self.streaks[*streak].damage;
                    damage.pending = damage.pending + (at - since.take().unwrap_or(at));
                }
            }
            Change::NodeAdded(id, ref facts, origin @ (Origin::Provisioned(_) | Origin::ScaledUp(_))) => {
                self.scaled_up.extend(facts.owner.filter(|_| matches!(origin, Origin::ScaledUp(_))));
                let (Some(streak), mut meter) = (self.homeless, Meter::default()) else { return };
                meter.set(at, facts.purchase.price.unwrap_or_default());
                let damage = Damage { from: Some(at), nodes: 1, ..Damage::default() };
                self.launches.insert(id, LoopLaunch { calm: self.calm, meter, damage, streak });
            }
            Change::NodeRevised(id, ref facts) => {
                let launch = self.launches.get_mut(&id);
                launch.into_iter().for_each(|it| it.meter.set(at, facts.purchase.price.unwrap_or_default()));
            }
            Change::NodeGone(id, cause) if is_consolidation(cause) => self.remove(id, at, picture),
            Change::NodeGone(id, _) => {
                self.launches.remove(&id);
                self.stir(None);
            }
            _ => {}
        }
    }

    fn stir(&mut self, workload: Option<WorkloadId>) {
        self.calm += 1;
        workload.into_iter().for_each(|id| *self.current.entry(id) = None);
    }

    /// Whether what happens `at` follows on from what happened `then`, in that `calm`.
    fn follows(&self, calm: u64, then: Time, at: Time) -> bool {
        calm == self.calm || at - then <= PATIENCE.max(self.interval * 2)
    }

    fn goes_on(&self, streak: usize, at: Time) -> bool {
        self.follows(self.streaks[streak].calm, self.streaks[streak].damage.to, at)
    }

    fn stop(&mut self, id: PodId, cause: PodCause, at: Time, picture: &Picture) {
        let (pod, heir_of) = (&picture.pods[id], self.successors.remove(&id).map(|it| it.0));
        if !is_rearranging(cause) {
            // A DaemonSet's pod goes with its node, whatever took that.
            let is_of_batch = matches!(cause, PodCause::Finished | PodCause::JobEnded | PodCause::DeadlineExceeded);
            if cause != PodCause::NodeEnded && !is_of_batch && pod.facts.role == Role::Ordinary {
                self.stir(pod.facts.workload.filter(|_| cause == PodCause::RolledOut));
            }
            return;
        }
        if let Some(launch) = pod.node.and_then(|node| self.launches.get_mut(&node)) {
            *launch.damage.causes.entry(cause).or_default() += 1;
        }
        let Some(owner) = pod.facts.workload else { return };
        let index = (*self.current.entry(owner)).filter(|&it| self.goes_on(it, at)).unwrap_or_else(|| {
            let facts = &picture.workloads[owner].facts;
            self.streaks.push(Streak { name: format!("{}/{}", facts.namespace, facts.name), ..Streak::default() })
        });
        self.current[owner] = Some(index);
        let streak = &mut self.streaks[index];
        streak.damage.reach(at);
        *streak.damage.causes.entry(cause).or_default() += 1;
        (streak.calm, streak.vacancies) = (self.calm, streak.vacancies + 1);
        streak.is_undone |= heir_of == Some(index);
        if matches!(cause, PodCause::Descheduled(_)) && streak.is_undone {
            streak.rounds += u32::from(std::mem::replace(&mut streak.last_pass, at) < at);
            streak.is_undone = false;
        }
    }

    fn remove(&mut self, id: NodeId, at: Time, picture: &Picture) {
        let Some(mut launch) = self.launches.remove(&id) else { return };
        let (born, cost) = (launch.damage.from.unwrap_or(at), picture.counts().cost_per_hour);
        let Some(pool) = picture.nodes[id].facts.owner.filter(|_| self.follows(launch.calm, born, at)) else { return };
        (launch.damage.cost, launch.damage.to) = (launch.meter.total(at), at);
        let damage = &mut self.streaks[launch.streak].damage;
        (damage.nodes, damage.cost) = (damage.nodes + 1, damage.cost + launch.damage.cost);

        if self.turnovers.get(&pool).is_some_and(|it| cost < it.cost || !self.follows(it.calm, it.last_round, at)) {
            self.looped.extend(self.turnovers.remove_entry(&pool).filter(|it| it.1.rounds >= ROUNDS));
        }
        let turnover = self.turnovers.entry(pool).or_insert_with(|| Turnover { cost, ..Turnover::default() });
        if born >= turnover.last_round {
            (turnover.rounds, turnover.last_round, turnover.calm) = (turnover.rounds + 1, at, self.calm);
        }
        turnover.nodes.push(launch);
    }

    /// The dearest first. No node counts in two.
    pub fn found(mut self, start: Time) -> Vec<Loop> {
        self.looped.extend(self.turnovers.into_iter().filter(|it| it.1.rounds >= ROUNDS));
        let mut all = BTreeMap::<(Looping, &str), Damage>::new();
        for streak in self.streaks.values().filter(|it| it.rounds >= ROUNDS) {
            all.entry((Looping::Pods, &streak.name)).or_default().add(&streak.damage);
        }
        for (pool, turnover) in &self.looped {
            let own = turnover.nodes.iter().filter(|node| self.streaks[node.streak].rounds < ROUNDS);
            if own.clone().count() >= ROUNDS as usize {
                own.for_each(|node| all.entry((Looping::Nodes, pool.as_str())).or_default().add(&node.damage));
            }
        }
        let describe = |((kind, name), damage): ((Looping, &str), Damage)| {
            let any = |test: fn(&PodCause) -> bool| damage.causes.keys().any(test);
            let is_of_group = any(|it| *it == PodCause::Drained(NodeCause::ScaledDown))
                || (damage.nodes > 0
                    && if kind == Looping::Nodes {
                        self.scaled_up.contains(&Sym::new(name))
                    } else {
                        !self.scaled_up.is_empty()
                    });
            let is_of_pool = any(|it| matches!(it, PodCause::Drained(NodeCause::Disrupted(_)) | PodCause::Forced(_)));
            let controllers = [
                ("cluster-autoscaler", is_of_group),
                ("descheduler", any(|it| matches!(it, PodCause::Descheduled(_)))),
                ("karpenter", is_of_pool || (damage.nodes > 0 && !is_of_group)),
                ("kube-scheduler", kind == Looping::Pods || !damage.causes.is_empty()),
            ];
            Loop {
                kind,
                name: name.into(),
                controllers: controllers.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
                evictions: damage.causes.values().sum(),
                evictions_by_cause: by_name(&damage.causes),
                nodes: damage.nodes,
                cost: damage.cost,
                pending_pod_seconds: damage.pending.as_seconds_f64(),
                from_seconds: (damage.from.unwrap_or(start) - start).as_seconds_f64(),
                to_seconds: (damage.to - start).as_seconds_f64(),
            }
        };
        let mut loops = Vec::from_iter(all.into_iter().map(describe));
        loops.sort_by_key(|it| std::cmp::Reverse((it.cost, it.evictions)));
        loops
    }
}
