//! Which groups grow for the pods that need a node. A loop has one scale-up at most.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/scaleup/orchestrator/orchestrator.go`.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::census::{Census, GroupPart, Tally, cores_and_bytes};
use super::expander::{self, Offer};
use super::memory::Memory;
use super::templates::{self, Template, Templates};
use super::{Context, Pass, balancing, estimator};
use crate::cluster::{NodeId, PodId};
use crate::controllers::scheduler::{Overlay, Rejection};
use crate::objects::Time;

#[derive(Clone, Copy, Debug)]
pub struct Increase {
    pub part: GroupPart,
    pub nodes: usize,
    /// Of the whole scale-up. It is 0 for a group that is raised to its minimum.
    pub pods: usize,
}

#[derive(Clone, Debug)]
pub enum PodFate {
    Expendable,
    OfDaemonSet,
    TooNew,
    /// `maxNodesTotal` is reached.
    ClusterFull,
    FitsNode(NodeId),
    FitsUpcoming(GroupPart),
    /// It is among the pods for which this group won.
    Grows(GroupPart),
    /// These groups would take it, and one loop is for one scale-up.
    Later(Arc<[GroupPart]>),
    FitsNoGroup(Arc<[(GroupPart, GroupRefusal)]>),
}

#[derive(Clone, Debug)]
pub enum GroupRefusal {
    AtMax,
    Unhealthy,
    BackedOff(Time),
    CoresTotal,
    MemoryTotal,
    NoTemplate,
    Filter(Rejection, Arc<Template>),
}

impl PodFate {
    pub fn is_unschedulable(&self) -> bool {
        matches!(self, Self::ClusterFull | Self::FitsNoGroup(_))
    }
}

/// How many such nodes keep within the totals of cores and of memory.
fn within_totals(context: &Context, census: &Census, template: &Template) -> [usize; 2] {
    let most = [i64::from(context.settings.cores_total.most), i64::from(context.settings.memory_total.most) << 30];
    let each = cores_and_bytes(&template.capacity);
    [0, 1].map(|at| {
        (most[at] - census.capacity[at]).max(0).checked_div(each[at]).map_or(usize::MAX, |nodes| nodes as usize)
    })
}

fn refusal(
    context: &Context,
    census: &Census,
    memory: &Memory,
    tally: &Tally,
    template: Option<&Template>,
) -> Option<GroupRefusal> {
    let backed_off = memory.backoffs.get(&tally.part).map(|backoff| backoff.since + backoff.lasts);
    match (
        backed_off.filter(|&until| !context.has_come(until)),
        template.map(|own| within_totals(context, census, own)),
    ) {
        _ if !tally.is_healthy(context.settings) => Some(GroupRefusal::Unhealthy),
        (Some(until), _) => Some(GroupRefusal::BackedOff(until)),
        _ if tally.room() == 0 => Some(GroupRefusal::AtMax),
        (_, None) => Some(GroupRefusal::NoTemplate),
        (_, Some([0, _])) => Some(GroupRefusal::CoresTotal),
        (_, Some([_, 0])) => Some(GroupRefusal::MemoryTotal),
        _ => None,
    }
}

/// Like pods of one controller form a set.
fn sets_of(context: &Context, pods: &[PodId]) -> Vec<Vec<PodId>> {
    let mut sets = IndexMap::<_, Vec<PodId>>::new();
    for &id in pods {
        let pod = &context.cluster.pods[id];
        let is_typical = pod.workload.is_some() && pod.claims.is_empty();
        sets.entry((pod.shape, (!is_typical).then_some(id))).or_default().push(id);
    }
    sets.into_values().collect()
}

fn judge(context: &Context, overlay: &Overlay, template: &Template, sets: &[Vec<PodId>]) -> Vec<Result<(), Rejection>> {
    let mut overlay = overlay.clone();
    let node = overlay.add_node(template.copy("template", 0));
    sets.iter().map(|set| context.scheduler.feasibility(&overlay, set[0]).check(node)).collect()
}

/// Returns whether the next loop may find otherwise, with other nodes as its examples.
pub(super) fn plan(
    context: &Context,
    census: &mut Census,
    memory: &Memory,
    templates: &Templates,
    overlay: &Overlay,
    pods: &[PodId],
    pass: &mut Pass,
) -> bool {
    let (settings, sets) = (context.settings, sets_of(context, pods));
    // For each part, and within it for each set.
    let of_part = |(tally, template): (&Tally, &Option<Arc<Template>>)| match (
        refusal(context, census, memory, tally, template.as_deref()),
        template,
    ) {
        (None, Some(template)) => {
            let verdicts = judge(context, overlay, template, &sets).into_iter();
            verdicts.map(|verdict| verdict.err().map(|why| GroupRefusal::Filter(why, template.clone()))).collect()
        }
        (why, _) => vec![why; sets.len()],
    };
    let refusals: Vec<Vec<Option<GroupRefusal>>> = census.parts.iter().zip(templates).map(of_part).collect();
    let takes = |place: usize, set: usize| refusals[place][set].is_none();
    let peers = |place: usize| {
        let is_peer = |&other: &usize| {
            let is_alike = || {
                templates[place]
                    .as_ref()
                    .zip(templates[other].as_ref())
                    .is_some_and(|(own, theirs)| balancing::are_similar(context, own, theirs))
            };
            let is_same_pool = census.parts[other].part.group == census.parts[place].part.group;
            other != place
                && (0..sets.len()).all(|set| !takes(place, set) || takes(other, set))
                && (is_same_pool || (settings.balance_similar_node_groups && is_alike()))
        };
        Vec::from_iter([place].into_iter().chain((0..census.parts.len()).filter(is_peer)))
    };

    let limit = |setting: u32| if setting == 0 { usize::MAX } else { setting as usize };
    let most = limit(settings.max_nodes_total).saturating_sub(census.schedulable + census.upcoming());
    let mut offers = Vec::new();
    for (place, template) in templates.iter().enumerate() {
        let own = Vec::from_iter((0..sets.len()).filter(|&set| takes(place, set)).map(|set| &sets[set][..]));
        let Some(template) = template.as_deref().filter(|_| !own.is_empty()) else { continue };
        let room = peers(place).iter().fold(0, |room: usize, &peer| room.saturating_add(census.parts[peer].room()));
        let estimate = estimator::estimate(
            context,
            overlay,
            template,
            own,
            room.min(most).min(limit(settings.max_nodes_per_scaleup)),
        );
        let (part, nodes) = (census.parts[place].part, estimate.nodes.len());
        offers.extend((nodes > 0).then_some(Offer { place, part, template, nodes, pods: estimate.pods }));
    }
    let winner = expander::choose(context, offers);
    let served = FxHashSet::from_iter(winner.iter().flat_map(|winner| &winner.pods));
    for (set, pods) in sets.iter().enumerate() {
        let parts = || census.parts.iter().map(|tally| tally.part).zip(&refusals);
        let willing: Arc<[_]> = parts().filter(|(_, own)| own[set].is_none()).map(|(part, _)| part).collect();
        let otherwise = match willing.is_empty() {
            true => PodFate::FitsNoGroup(parts().filter_map(|(part, own)| Some((part, own[set].clone()?))).collect()),
            false => PodFate::Later(willing),
        };
        let fate = |pod| {
            winner
                .as_ref()
                .filter(|_| served.contains(pod))
                .map_or(otherwise.clone(), |winner| PodFate::Grows(winner.part))
        };
        pass.fates.extend(pods.iter().map(|pod| (*pod, fate(pod))));
    }
    let Some(winner) = winner else { return could_other_examples_help(context, census, memory, overlay, &sets) };
    let nodes = within_totals(context, census, winner.template).into_iter().fold(winner.nodes.min(most), usize::min);
    for (place, nodes) in balancing::share(&census.parts, &peers(winner.place), nodes) {
        pass.increases.push(Increase { part: census.parts[place].part, nodes, pods: winner.pods.len() });
        census.grow(place, nodes, &winner.template.capacity);
    }
    true
}

/// A group that spans zones, or mixes types, is judged by another of its nodes in each loop.
fn could_other_examples_help(
    context: &Context,
    census: &Census,
    memory: &Memory,
    overlay: &Overlay,
    sets: &[Vec<PodId>],
) -> bool {
    let cluster = context.cluster;
    census.parts.iter().any(|tally| {
        let mut kinds = FxHashSet::default();
        let is_new_kind = |&id: &NodeId| {
            let node = &cluster.nodes[id];
            kinds.insert((node.class, &node.allocatable, &node.allocated.daemons, &node.storage.attach_limits))
        };
        templates::examples(context, tally).filter(is_new_kind).map(|id| templates::of_node(context, id)).any(
            |template| {
                refusal(context, census, memory, tally, Some(&template)).is_none()
                    && judge(context, overlay, &template, sets).contains(&Ok(()))
            },
        )
    })
}

pub(super) fn to_min_size(
    context: &Context,
    census: &mut Census,
    memory: &Memory,
    templates: &Templates,
) -> Vec<Increase> {
    let mut increases = Vec::new();
    for (place, template) in templates.iter().enumerate() {
        let tally = &census.parts[place];
        let Some(template) = template.as_deref().filter(|_| tally.size < tally.min) else { continue };
        if refusal(context, census, memory, tally, Some(template)).is_none() {
            let nodes = within_totals(context, census, template).into_iter().fold(tally.min - tally.size, usize::min);
            increases.push(Increase { part: tally.part, nodes, pods: 0 });
            census.grow(place, nodes, &template.capacity);
        }
    }
    increases
}
