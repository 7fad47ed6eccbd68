//! Finds the pods for which no pool could launch a node. This serves `inspect`, and models nothing upstream.

use rustc_hash::FxHashSet;

use super::preferences::PodConstraints;
use super::templates::NodeClaimTemplate;
use super::{Packing, PackingRequest, PodError, Provisioner, Refusal, is_movable, pending_pods};
use crate::cluster::{Cluster, PodId, Shape};
use crate::objects::Time;

impl Provisioner {
    /// Packs one pending pod of each shape. Adds the running pods of Karpenter's nodes, one of each size and placement,
    /// that no new node would take.
    pub fn find_unschedulable(&mut self, cluster: &Cluster, now: Time) -> Packing {
        let (mut shapes, mut needs) = (FxHashSet::default(), FxHashSet::default());
        let mut pending: Vec<_> = pending_pods(cluster).filter(|&pod| shapes.insert(cluster.pods[pod].shape)).collect();
        let hosted =
            cluster.live_nodes().filter(|(_, node)| node.pool().is_some()).flat_map(|(_, node)| &node.allocated.pods);
        let running: Vec<_> =
            (hosted.copied().filter(|&pod| shapes.insert(cluster.pods[pod].shape) && is_movable(cluster, pod)))
                .filter(|&pod| needs.insert((cluster.shape_of(pod).placement, &cluster.shape_of(pod).requests)))
                .collect();
        self.prepare(cluster, &[&pending[..], &running].concat());
        let refused = self.take_invalid(cluster, &mut pending);
        let turns = self.recent.sorted_pods.pending(cluster, &pending).to_vec();
        let mut packing = self.pack_turns(cluster, &turns, &PackingRequest::at(now));
        if !packing.failed.is_empty() {
            let failed: FxHashSet<_> = packing.failed.iter().take(EXPLAINED).map(|entry| entry.0).collect();
            let request = PackingRequest { explains: Some(&|pod| failed.contains(&pod)), ..PackingRequest::at(now) };
            packing.existing_refusals = self.pack_turns(cluster, &turns, &request).existing_refusals;
        }
        packing.failed.extend(refused);
        packing.failed.extend(running.into_iter().filter_map(|pod| Some((pod, self.refusals(cluster, pod)?))));
        packing
    }

    /// Why each pool refuses, if all do, leaving aside limits, volumes and other pods.
    fn refusals(&self, cluster: &Cluster, pod: PodId) -> Option<PodError> {
        let (shape, steps) = (cluster.shape_of(pod), &self.relaxations(cluster.pods[pod].shape).steps);
        let of_pool = |template: &NodeClaimTemplate| {
            let refusal = steps
                .iter()
                .try_fold(None, |_, constraints| refusal(cluster, template, shape, constraints).map(Some))??;
            Some((template.pool, refusal))
        };
        let refusals =
            self.templates.usable.iter().map(of_pool).chain(self.templates.unusable.iter().copied().map(Some));
        refusals.collect::<Option<_>>().map(PodError::NoPool)
    }
}

/// How many pods are explained at most, since each explanation goes through every node.
const EXPLAINED: usize = 40;

fn refusal(
    cluster: &Cluster,
    template: &NodeClaimTemplate,
    shape: &Shape,
    constraints: &PodConstraints,
) -> Option<Refusal> {
    let catalog = cluster.catalog_of(template.pool);
    if let Some(taint) =
        cluster.pools[template.pool].taints().iter().find(|taint| !taint.is_tolerated_by(&constraints.tolerations))
    {
        return Some(Refusal::Taint(*taint));
    }
    if let Some(key) = template.requirements.conflict(&constraints.requirements, |key| catalog.is_well_known(key)) {
        return Some(Refusal::Requirement(key));
    }
    let mut types = template.types.clone();
    for (key, requirement) in constraints.requirements.iter() {
        catalog.keep_meeting(&mut types, key, requirement);
        if types.is_empty() {
            return Some(Refusal::NoTypeWith(key));
        }
    }
    let (candidates, total) = (types.clone(), template.daemon_requests.plus(&shape.requests));
    template.daemon_groups.keep_holding(catalog, &mut types, &total);
    let none_has = |name, amount| candidates.iter().all(|kind| catalog.types[kind].allocatable.get(name) < amount);
    types.is_empty().then(|| {
        Refusal::TooLarge(total.scarcest_first().find(|&(name, amount)| none_has(name, amount)).map(|(name, _)| name))
    })
}
