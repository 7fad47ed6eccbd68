//! Finds the pods for which no pool could launch a node.

use rustc_hash::FxHashSet;

use super::ladder::Rung;
use super::templates::Template;
use super::{Packing, PackingRequest, Planner, PodError, Refusal, is_movable, packing, pending_pods};
use crate::cluster::{Cluster, PodId, Shape};

impl Planner {
    /// Packs one pending pod of each shape. Adds the running pods of Karpenter's nodes, one of each size and placement,
    /// that no new node would take.
    pub fn find_unschedulable(&mut self, cluster: &Cluster) -> Packing {
        let (mut shapes, mut needs) = (FxHashSet::default(), FxHashSet::default());
        let mut pending: Vec<_> = pending_pods(cluster).filter(|&pod| shapes.insert(cluster.pods[pod].shape)).collect();
        let hosted =
            cluster.live_nodes().filter(|(_, node)| node.pool().is_some()).flat_map(|(_, node)| &node.allocated.pods);
        let running: Vec<_> =
            (hosted.copied().filter(|&pod| shapes.insert(cluster.pods[pod].shape) && is_movable(cluster, pod)))
                .filter(|&pod| needs.insert((cluster.shape_of(pod).placement, &cluster.shape_of(pod).requests)))
                .collect();
        self.prepare(cluster, &[&pending[..], &running].concat());
        let mut refused = Vec::new();
        pending.retain(|&pod| self.objection(cluster, pod).map(|failure| refused.push((pod, failure))).is_none());
        let mut packing = packing::pack(cluster, self, pending.clone(), &PackingRequest::default());
        if !packing.failed.is_empty() {
            let failed: FxHashSet<_> = packing.failed.iter().take(EXPLAINED).map(|entry| entry.0).collect();
            let request = PackingRequest { explains: Some(&|pod| failed.contains(&pod)), ..PackingRequest::default() };
            packing.shut_out = packing::pack(cluster, self, pending, &request).shut_out;
        }
        packing.failed.extend(refused);
        packing.failed.extend(running.into_iter().filter_map(|pod| Some((pod, self.refusals(cluster, pod)?))));
        packing
    }

    /// Why each pool refuses, if all do, leaving aside limits, volumes and other pods.
    fn refusals(&self, cluster: &Cluster, pod: PodId) -> Option<PodError> {
        let (shape, rungs) = (cluster.shape_of(pod), &self.ladder(cluster.pods[pod].shape).rungs);
        let of_pool = |template: &Template| {
            let refusal =
                rungs.iter().try_fold(None, |_, rung| refusal(cluster, template, shape, rung).map(Some))??;
            Some((template.pool, refusal))
        };
        let refusals =
            self.templates.usable.iter().map(of_pool).chain(self.templates.unusable.iter().copied().map(Some));
        refusals.collect::<Option<_>>().map(PodError::NoPool)
    }
}

/// Each explanation goes through every node.
const EXPLAINED: usize = 40;

fn refusal(cluster: &Cluster, template: &Template, shape: &Shape, rung: &Rung) -> Option<Refusal> {
    let catalog = cluster.catalog_of(template.pool);
    if let Some(taint) = cluster.pools[template.pool].taints().iter().find(|it| !it.is_tolerated_by(&rung.tolerations))
    {
        return Some(Refusal::Taint(*taint));
    }
    if let Some(key) = template.requirements.conflict(&rung.requirements, |key| catalog.is_well_known(key)) {
        return Some(Refusal::Requirement(key));
    }
    let mut types = template.types.clone();
    for (key, requirement) in rung.requirements.iter() {
        catalog.keep_meeting(&mut types, key, requirement);
        if types.is_empty() {
            return Some(Refusal::NoTypeWith(key));
        }
    }
    let (candidates, total) = (types.clone(), template.daemon_requests.plus(&shape.requests));
    catalog.keep_holding(&mut types, &total);
    let none_has = |name, amount| candidates.iter().all(|kind| catalog.types[kind].allocatable.get(name) < amount);
    types.is_empty().then(|| Refusal::TooLarge(total.iter().find(|it| none_has(it.0, it.1)).map(|it| it.0)))
}
