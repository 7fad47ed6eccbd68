//! How many nodes of one template the pending pods need.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/estimator/binpacking_estimator.go` and
//! `cluster-autoscaler/estimator/decreasing_pod_orderer.go`.

use rustc_hash::FxHashSet;

use super::Context;
use super::search::Search;
use super::templates::Template;
use crate::cluster::{NodeId, PodId};
use crate::controllers::scheduler::{Overlay, Rejection};
use crate::objects::keys;

#[derive(Default)]
pub(super) struct Estimate {
    /// Those that got a pod.
    pub nodes: FxHashSet<NodeId>,
    pub pods: Vec<PodId>,
}

struct Estimator<'a> {
    context: &'a Context<'a>,
    overlay: Overlay<'a>,
    template: &'a Template,
    added: Search,
    estimate: Estimate,
}

/// Each of `sets` is of like pods that pass the filters on the template. It adds `most` nodes at most.
pub(super) fn estimate<'a>(
    context: &'a Context<'a>,
    overlay: &Overlay<'a>,
    template: &'a Template,
    mut sets: Vec<&[PodId]>,
    most: usize,
) -> Estimate {
    let share = |set: &[PodId]| {
        let (asked, room) = (&context.cluster.shape_of(set[0]).requests, &template.node.allocatable);
        let part = |asked: i64, room: i64| if room > 0 { asked as f64 / room as f64 } else { 0.0 };
        part(asked.cpu, room.cpu) + part(asked.memory, room.memory)
    };
    sets.sort_by(|one, other| share(other).total_cmp(&share(one)));
    let mut estimator = Estimator {
        context,
        overlay: overlay.clone(),
        template,
        added: Search::default(),
        estimate: Estimate::default(),
    };
    let mut may_add = true;
    for set in sets {
        let placed = set.iter().take_while(|&&pod| estimator.place_on_added(pod)).count();
        may_add = may_add && estimator.add_nodes_for(&set[placed..], most);
    }
    estimator.estimate
}

impl Estimator<'_> {
    fn note(&mut self, pod: PodId, node: Option<NodeId>) -> bool {
        self.estimate.nodes.extend(node);
        self.estimate.pods.extend(node.map(|_| pod));
        node.is_some()
    }

    fn place_on_added(&mut self, pod: PodId) -> bool {
        let node = self.added.place(self.context, &mut self.overlay, pod, None, |_| true);
        self.note(pod, node)
    }

    fn place_on(&mut self, pod: PodId, node: NodeId) -> Result<(), Rejection> {
        self.context.scheduler.feasibility(&self.overlay, pod).check(node)?;
        self.overlay.bind(pod, node);
        self.note(pod, Some(node));
        Ok(())
    }

    /// A spread over hostnames may keep a pod off the last node, and leave it any other, real ones too.
    fn place_on_last(&mut self, pod: PodId, last: NodeId) -> bool {
        let Err(why) = self.place_on(pod, last) else { return true };
        let (cluster, context) = (self.context.cluster, self.context);
        let constraints = &cluster.shape_of(pod).spec().topology_spread_constraints;
        if !matches!(why, Rejection::Skew { .. }) || constraints.iter().all(|own| own.topology_key != *keys::HOSTNAME) {
            return false;
        }
        let is_open =
            |&node: &NodeId| node != last && (cluster.nodes.get(node).is_none() || !cluster.class_of(node).cordoned);
        let mut all = Search::default();
        all.nodes.extend(self.overlay.nodes().filter(is_open));
        let node = all.place(context, &mut self.overlay, pod, None, |_| true);
        self.note(pod, node)
    }

    /// Returns whether a later set may still add nodes.
    fn add_nodes_for(&mut self, pods: &[PodId], most: usize) -> bool {
        for &pod in pods {
            let last = self.added.nodes.last().copied();
            if last.is_some_and(|last| self.place_on_last(pod, last)) {
                continue;
            }
            if last.is_some_and(|last| !self.estimate.nodes.contains(&last)) {
                return true;
            }
            if self.added.nodes.len() >= most {
                return false;
            }
            let node = self.overlay.add_node(self.template.copy("estimated", self.added.nodes.len()));
            self.added.nodes.push(node);
            if self.place_on(pod, node).is_err() {
                break;
            }
        }
        true
    }
}
