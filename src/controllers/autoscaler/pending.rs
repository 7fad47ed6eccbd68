//! Which pending pods need a new node.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/podlistprocessor/`.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::census::{Census, GroupPart};
use super::memory::Memory;
use super::scale_up::PodFate;
use super::search::Search;
use super::templates::Templates;
use crate::cluster::{NodeId, PodId, Role};
use crate::controllers::scheduler::Overlay;
use crate::objects::Span;

/// More pods may be on their way, so the autoscaler waits this long for them, and longer for those that want GPUs.
const GATHERING: Span = Span::seconds(2);
const GATHERING_FOR_GPUS: Span = Span::seconds(30);

fn is_expendable(context: &Context, pod: PodId) -> bool {
    context.cluster.shape_of(pod).priority < context.settings.expendable_pods_priority_cutoff
}

/// Takes out expendable pods, and puts copies of the templates in the place of nodes that are not ready yet.
pub(super) fn prepare(
    context: &Context,
    census: &Census,
    templates: &Templates,
    overlay: &mut Overlay,
) -> Vec<(NodeId, GroupPart)> {
    let cluster = context.cluster;
    let mut lowest = cluster.bound_by_priority.range(..context.settings.expendable_pods_priority_cutoff);
    if lowest.any(|(_, &pods)| pods > 0) {
        let pods = census.nodes.iter().flat_map(|node| &cluster.nodes[node.id].allocated.pods);
        pods.filter(|&&pod| is_expendable(context, pod)).for_each(|&pod| overlay.remove_pod(pod));
    }
    let mut upcoming = Vec::new();
    for (tally, template) in census.parts.iter().zip(templates) {
        tally.starting.iter().for_each(|&node| overlay.remove_node(node));
        for template in template.iter().flat_map(|template| std::iter::repeat_n(template, tally.upcoming())) {
            upcoming.push((overlay.add_node(template.copy("upcoming", upcoming.len())), tally.part));
        }
    }
    upcoming
}

/// Each pod that finds room on a real or an upcoming node stays there for the rest of the loop.
pub(super) fn find_homeless(
    context: &Context,
    memory: &mut Memory,
    overlay: &mut Overlay,
    search: &mut Search,
    upcoming: &[(NodeId, GroupPart)],
    fates: &mut Vec<(PodId, PodFate)>,
) -> Vec<PodId> {
    let (cluster, mut pending) = (context.cluster, Vec::new());
    for &id in cluster.unbound.iter().filter(|&&id| cluster.pods[id].unschedulable) {
        match cluster.pods[id].nominated.filter(|&node| overlay.has_node(node)) {
            _ if is_expendable(context, id) => fates.push((id, PodFate::Expendable)),
            Some(node) => {
                overlay.bind(id, node);
                fates.push((id, PodFate::FitsNode(node)));
            }
            None => pending.push(id),
        }
    }
    for (&node, _) in
        memory.leaving.iter().filter(|&(&node, &is_drained)| is_drained && overlay.has_node(node)).collect::<Vec<_>>()
    {
        let comes_back = |&pod: &PodId| {
            cluster.pods[pod].is_active()
                && cluster.pods[pod].workload.is_some()
                && cluster.shape_of(pod).role == Role::Ordinary
        };
        for pod in Vec::from_iter(overlay.pods_on(node).filter(comes_back)) {
            overlay.remove_pod(pod);
            pending.push(pod);
        }
    }
    pending.sort_by_key(|&pod| Reverse(cluster.shape_of(pod).priority));

    let real_nodes = search.nodes.len();
    search.nodes.extend(upcoming.iter().map(|&(node, _)| node));
    let (mut hints, mut hopeless, mut homeless) = (FxHashMap::default(), FxHashSet::default(), Vec::new());
    for id in pending {
        let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
        let is_typical = pod.workload.is_some() && pod.claims.is_empty() && shape.role == Role::Ordinary;
        let hint = memory.pending_hints.get(&id).copied();
        let is_tried = !(is_typical && hopeless.contains(&pod.shape));
        let Some(node) = is_tried.then(|| search.place(context, overlay, id, hint, |_| true)).flatten() else {
            hopeless.extend(is_typical.then_some(pod.shape));
            homeless.push(id);
            continue;
        };
        let place = upcoming.binary_search_by_key(&node, |&(own, _)| own);
        hints.extend(place.is_err().then_some((id, node)));
        fates.push((id, place.map_or(PodFate::FitsNode(node), |place| PodFate::FitsUpcoming(upcoming[place].1))));
    }
    search.nodes.truncate(real_nodes);
    memory.pending_hints = hints;

    homeless.retain(|&id| {
        let (shape, usual) = (cluster.shape_of(id), context.settings.new_pod_scale_up_delay);
        let own = shape.blueprint.annotation(|all| all.pod_scale_up_delay).and_then(|text| text.parse::<Span>().ok());
        let is_old_enough =
            || context.has_come(cluster.pods[id].created + own.unwrap_or(usual).max(usual) + Span::micros(1));
        let fate = if shape.role == Role::Daemon {
            Some(PodFate::OfDaemonSet)
        } else {
            (!is_old_enough()).then_some(PodFate::TooNew)
        };
        fate.map(|fate| fates.push((id, fate))).is_none()
    });
    homeless
}

/// Nothing is added or removed while this holds.
pub(super) fn are_all_new(context: &Context, pods: &[PodId]) -> bool {
    let cluster = context.cluster;
    let is_new =
        |oldest: Option<&PodId>, wait| oldest.is_some_and(|&pod| !context.has_come(cluster.pods[pod].created + wait));
    let created = |pod: &&PodId| cluster.pods[**pod].created;
    let with_gpus = pods.iter().filter(|&&pod| cluster.shape_of(pod).requests.gpus().next().is_some());
    is_new(pods.iter().min_by_key(created), GATHERING) || is_new(with_gpus.min_by_key(created), GATHERING_FOR_GPUS)
}
