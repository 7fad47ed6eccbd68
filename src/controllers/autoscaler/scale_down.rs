//! Which nodes are unneeded, and which of them go now. Nodes are only removed, and never replaced by cheaper ones.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/scaledown/` and `cluster-autoscaler/simulator/cluster.go`.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::census::{Census, Counted, cores_and_bytes};
use super::drainability::{self, Hold, is_overdue};
use super::memory::Memory;
use super::search::Search;
use super::{Context, Pass};
use crate::cluster::{NodeId, PdbId, PodId, Resources, Role};
use crate::controllers::scheduler::Overlay;
use crate::objects::{Span, Sym, Time, keys};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Unneeded {
        since: Time,
        /// It may go from then on, if its group and the cluster can spare it.
        ripe_at: Time,
        moves: Vec<(PodId, NodeId)>,
    },
    Kept(Kept),
    Leaving,
}

/// By upstream's names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kept {
    NotAutoscaled,
    NodeGroupMinSizeReached,
    ScaleDownDisabledAnnotation,
    ScaleDownUnreadyDisabled,
    NotUnderutilized { resource: Sym, share: f64, threshold: f64 },
    BlockedByPod(PodId, Hold),
    NoPlaceToMovePods(PodId),
}

#[derive(Clone, Copy, Debug)]
pub struct Removal {
    pub node: NodeId,
    pub has_pods: bool,
}

impl Kept {
    pub fn name(self) -> String {
        let text = if let Self::BlockedByPod(_, hold) = self { format!("{hold:?}") } else { format!("{self:?}") };
        text.chars().take_while(char::is_ascii_alphabetic).collect()
    }
}

struct Unneeded {
    node: Counted,
    has_pods: bool,
    /// It has more pods than their PDB allows to go at once.
    is_risky: bool,
    ripe_at: Time,
}

/// Returns whether the next loop may find otherwise. While `is_held`, the timers run and no node goes.
pub(super) fn plan(
    context: &Context,
    census: &Census,
    memory: &mut Memory,
    overlay: Overlay,
    search: &mut Search,
    is_held: bool,
    pass: &mut Pass,
) -> bool {
    let mut candidates = Vec::new();
    for &node in &census.nodes {
        match verdict_without_trial(context, census, memory, &overlay, node) {
            Some(verdict) => pass.verdicts.push((node.id, verdict)),
            None => candidates.push(node),
        }
    }
    let (before, tried) = (memory.unneeded.clone(), candidates.len());
    let unneeded = try_in_turn(context, memory, overlay, search, candidates, pass);
    let has_changed = !memory.unneeded.keys().eq(before.keys()) || unneeded.len() < tried;

    let settings = context.settings;
    let delays = [
        (memory.last_scale_up, settings.scale_down_delay_after_add),
        (memory.last_deletion, settings.scale_down_delay_after_delete),
        (memory.last_failure, settings.scale_down_delay_after_failure),
    ];
    let ends = delays.into_iter().filter_map(|(last, delay)| Some(last? + delay));
    pass.cooldown_until = ends.max().filter(|&until| !context.has_come(until));
    if !is_held && pass.cooldown_until.is_none() {
        pass.removals = choose_removals(context, census, memory, unneeded);
    }
    for removal in &pass.removals {
        memory.leaving.insert(removal.node, removal.has_pods);
        memory.last_deletion = Some(context.now);
    }
    pass.soft_taints = soft_taints(context, census, memory);
    has_changed
}

/// `None` for a node that has to be tried.
fn verdict_without_trial(
    context: &Context,
    census: &Census,
    memory: &Memory,
    overlay: &Overlay,
    node: Counted,
) -> Option<Verdict> {
    if memory.leaving.contains_key(&node.id) || !context.cluster.nodes[node.id].is_staying() {
        return Some(Verdict::Leaving);
    }
    let recent = memory.unremovable.get(&node.id).filter(|&&(until, _)| !context.has_come(until)).map(|&(_, why)| why);
    match ruled_out(context, census, memory, overlay, node).next() {
        Some(why @ (Kept::NotAutoscaled | Kept::NodeGroupMinSizeReached)) => Some(why),
        other => recent.or(other),
    }
    .map(Verdict::Kept)
}

/// What keeps a node whatever its pods are, in upstream's order.
pub(super) fn ruled_out(
    context: &Context,
    census: &Census,
    memory: &Memory,
    overlay: &Overlay,
    node: Counted,
) -> impl Iterator<Item = Kept> + use<> {
    let tally = node.part.map(|place| &census.parts[place]);
    let reasons = [
        tally.is_none().then_some(Kept::NotAutoscaled),
        tally.filter(|tally| tally.size <= tally.min).map(|_| Kept::NodeGroupMinSizeReached),
        context.cluster.nodes[node.id].scale_down_disabled.then_some(Kept::ScaleDownDisabledAnnotation),
        (!node.is_ready && !context.settings.scale_down_unready_enabled).then_some(Kept::ScaleDownUnreadyDisabled),
        tally.and_then(|_| well_used(context, memory, overlay, node)),
    ];
    reasons.into_iter().flatten()
}

/// On a node with GPUs only they count, and on any other the fuller of CPU and memory.
fn well_used(context: &Context, memory: &Memory, overlay: &Overlay, node: Counted) -> Option<Kept> {
    let (cluster, settings) = (context.cluster, context.settings);
    let allocatable = &cluster.nodes[node.id].allocatable;
    let (mut unseen, mut set_aside) = (Resources::default(), Resources::default());
    if settings.ignore_daemonsets_utilization || settings.ignore_mirror_pods_utilization || !memory.overdue.is_empty() {
        for pod in overlay.pods_on(node.id) {
            match cluster.shape_of(pod) {
                shape if shape.role == Role::Daemon && settings.ignore_daemonsets_utilization => {
                    set_aside += &shape.requests
                }
                shape if shape.is_mirror() && settings.ignore_mirror_pods_utilization => set_aside += &shape.requests,
                shape if !cluster.pods[pod].is_active() && is_overdue(context, memory, pod) => {
                    unseen += &shape.requests
                }
                _ => {}
            }
        }
    }
    let free = overlay.free(node.id);
    let all = [allocatable, &set_aside, &free, &unseen];
    let share = |name: Sym, [allocatable, set_aside, free, unseen]: [i64; 4]| {
        let room = allocatable - set_aside;
        (name, if room > 0 { (room - free - unseen) as f64 / room as f64 } else { 0.0 })
    };
    let gpu = allocatable.gpus().next().map(|(name, _)| name).or(node.has_gpu_label.then_some(*keys::NVIDIA_GPU));
    let ((resource, share), threshold) = match gpu {
        Some(name) => (share(name, all.map(|own| own.get(name))), settings.scale_down_gpu_utilization_threshold),
        None => {
            let (cpu, memory) =
                (share(*keys::CPU, all.map(|own| own.cpu)), share(*keys::MEMORY, all.map(|own| own.memory)));
            (if cpu.1 > memory.1 { cpu } else { memory }, settings.scale_down_utilization_threshold)
        }
    };
    (share >= threshold).then_some(Kept::NotUnderutilized { resource, share, threshold })
}

/// It takes on only as many as it could remove by the time that their timers end.
fn most_unneeded(context: &Context, memory: &Memory) -> usize {
    let (settings, parallelism) = (context.settings, context.settings.max_scale_down_parallelism as usize);
    let loops = (settings.scale_down_unneeded_time.as_micros() / settings.scan_interval.as_micros()).max(1) as usize;
    let of_timers = parallelism.saturating_mul(if memory.has_looped { loops + 1 } else { 2 });
    of_timers.min(memory.unneeded.len() + 2 * parallelism)
}

/// A success stays: the node is gone, its pods are where they landed, and their PDBs are charged.
fn try_in_turn(
    context: &Context,
    memory: &mut Memory,
    mut overlay: Overlay,
    search: &mut Search,
    mut candidates: Vec<Counted>,
    pass: &mut Pass,
) -> Vec<Unneeded> {
    let (cluster, settings, most) = (context.cluster, context.settings, most_unneeded(context, memory));
    if let Some(start) = context.draw(u64::MAX - 2).checked_rem(candidates.len() as u64) {
        candidates.rotate_left(start as usize);
    }
    candidates.sort_by_cached_key(|node| {
        let is_empty = drainability::is_empty(context, memory, overlay.pods_on(node.id));
        (!is_empty, memory.unneeded.get_index_of(&node.id).unwrap_or(usize::MAX))
    });
    let (mut unneeded, mut timers) = (Vec::new(), IndexMap::new());
    let (mut spent, mut hints) = (FxHashMap::<PdbId, u32>::default(), FxHashMap::default());
    for node in candidates {
        if unneeded.len() >= most {
            break;
        }
        let pods = drainability::pods_to_move(context, memory, overlay.pods_on(node.id), |pdb| {
            spent.get(&pdb).copied().unwrap_or(0)
        });
        let moves = pods.map_err(|(pod, hold)| Kept::BlockedByPod(pod, hold)).and_then(|pods| {
            overlay.try_without(node.id, |overlay| {
                let mut find = |pod: PodId| {
                    let hint = memory.moving_hints.get(&pod).copied();
                    let to = search.place(context, overlay, pod, hint, |other| !memory.leaving.contains_key(&other));
                    to.map(|to| (pod, to)).ok_or(Kept::NoPlaceToMovePods(pod))
                };
                pods.into_iter().map(&mut find).collect::<Result<Vec<_>, _>>()
            })
        });
        let moves = match moves {
            Ok(moves) => moves,
            Err(why) => {
                memory.unremovable.insert(node.id, (context.now + settings.unremovable_node_recheck_timeout, why));
                pass.verdicts.push((node.id, Verdict::Kept(why)));
                continue;
            }
        };
        let mut is_risky = false;
        for pdb in moves.iter().flat_map(|&(pod, _)| cluster.pdbs_of(cluster.pods[pod].shape)) {
            let spent = spent.entry(pdb).or_default();
            *spent += 1;
            is_risky |= *spent > cluster.pdb_status(pdb).disruptions_allowed;
        }
        hints.extend(moves.iter().copied());
        let since = memory.unneeded.get(&node.id).copied().unwrap_or(context.now);
        let wait = if node.is_ready { settings.scale_down_unneeded_time } else { settings.scale_down_unready_time };
        let ripe_at = since + wait + Span::micros(1);
        timers.insert(node.id, since);
        unneeded.push(Unneeded { node, has_pods: !moves.is_empty(), is_risky, ripe_at });
        pass.verdicts.push((node.id, Verdict::Unneeded { since, ripe_at, moves }));
    }
    (memory.unneeded, memory.moving_hints) = (timers, hints);
    unneeded
}

/// Only now are the groups' minimums and the lower totals counted down.
fn choose_removals(context: &Context, census: &Census, memory: &Memory, mut unneeded: Vec<Unneeded>) -> Vec<Removal> {
    let settings = context.settings;
    unneeded.retain(|own| context.has_come(own.ripe_at));
    if unneeded.is_empty() {
        return Vec::new();
    }
    unneeded.sort_by_key(|own| own.has_pods);
    let mut spare_nodes = Vec::from_iter(census.parts.iter().map(|tally| tally.size.saturating_sub(tally.min)));
    let least = [i64::from(settings.cores_total.least), i64::from(settings.memory_total.least) << 30];
    let mut spare = [0, 1].map(|at| census.capacity[at] - least[at]);
    let mut take = |node: Counted, is_certain: bool| {
        let (Some(place), own) = (node.part, cores_and_bytes(&context.cluster.nodes[node.id].capacity)) else {
            return false;
        };
        let is_spare = is_certain || (spare_nodes[place] > 0 && own[0] <= spare[0] && own[1] <= spare[1]);
        if is_spare {
            spare_nodes[place] = spare_nodes[place].saturating_sub(1);
            spare = [spare[0] - own[0], spare[1] - own[1]];
        }
        is_spare
    };
    for &node in census.nodes.iter().filter(|node| memory.leaving.contains_key(&node.id)) {
        take(node, true);
    }
    unneeded.retain(|own| take(own.node, false));
    unneeded.sort_by_key(|own| (own.has_pods, own.is_risky));

    let room = (settings.max_scale_down_parallelism as usize).saturating_sub(memory.leaving.len());
    let drains = (settings.max_drain_parallelism as usize)
        .saturating_sub(memory.leaving.values().filter(|&&has_pods| has_pods).count());
    let empty = unneeded.iter().filter(|own| !own.has_pods).count();
    let chosen = unneeded.iter().take(room.min(empty.saturating_add(drains)));
    chosen.map(|own| Removal { node: own.node.id, has_pods: own.has_pods }).collect()
}

/// Taints are taken off before others are put on.
fn soft_taints(context: &Context, census: &Census, memory: &Memory) -> Vec<(NodeId, bool)> {
    let is_tainted =
        |id: NodeId| context.cluster.class_of(id).taints.iter().any(|taint| taint.key == *keys::DELETION_CANDIDATE);
    let own = census.nodes.iter().filter(|node| node.part.is_some()).map(|node| node.id);
    let wrong =
        own.filter(|id| is_tainted(*id) != memory.unneeded.contains_key(id) && !memory.leaving.contains_key(id));
    let mut changes = Vec::from_iter(wrong.map(|id| (id, !is_tainted(id))));
    changes.sort_by_key(|&(_, is_unneeded)| is_unneeded);
    changes.truncate(context.settings.max_bulk_soft_taint_count as usize);
    changes
}
