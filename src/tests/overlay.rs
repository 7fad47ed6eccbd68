//! The filters must say of an overlay what they say of a copy of the cluster that was really changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::Rng;

use super::properties::worlds;
use crate::cluster::{Cluster, Node, NodeId, NodeStorage, Pod, PodId, Stage};
use crate::controllers::dice::{Dice, Purpose};
use crate::controllers::scheduler::{Overlay, Plugin, Profiles, Scheduler, TemplateNode, volumes_to_bind};
use crate::objects::{Span, Sym, Time, keys};

/// Makes each change in both places.
struct Twins<'a> {
    overlay: Overlay<'a>,
    changed: Cluster,
}

impl Twins<'_> {
    /// Adds a node like `model`, maybe in a zone of its own, with room for one volume of each driver.
    fn add_node(&mut self, model: NodeId, zone: Option<Sym>) {
        let (cluster, name) = (self.overlay.cluster(), Sym::new(&format!("added-{}", self.changed.nodes.len())));
        let (mut class, model) = (cluster.class_of(model).clone(), &cluster.nodes[model]);
        class.labels.extend(zone.map(|zone| (*keys::ZONE, zone)));
        let attach_limits = cluster.storage.classes.values().map(|class| (class.driver(), 1)).collect();
        let storage = NodeStorage { attach_limits, ..NodeStorage::default() };
        let daemons: Vec<_> = cluster.daemons().map(|(_, shape)| shape).collect();
        let node = Node {
            stage: Stage::Initialized,
            allocatable: model.allocatable.clone(),
            storage: storage.clone(),
            ..Node::new(name, self.changed.intern_class(class.clone()), model.purchase)
        };
        let id = self.changed.add_node(node);
        for &shape in &daemons {
            self.changed
                .add_pod(Pod { node: Some(id), ..Pod::new("daemon".into(), Default::default(), shape, Time::Y2K) });
        }
        let template = TemplateNode { name, class, allocatable: model.allocatable.clone(), storage, daemons };
        assert_eq!(self.overlay.add_node(template), id);
    }

    fn remove_node(&mut self, id: NodeId) {
        self.overlay.remove_node(id);
        for pod in self.changed.nodes[id].allocated.pods.clone() {
            self.changed.unbind_pod(pod);
        }
        self.changed.change_node(id, |node| node.stage = Stage::Gone);
    }

    fn bind(&mut self, id: PodId, node: NodeId) {
        self.overlay.bind(id, node);
        for (claim, volume) in volumes_to_bind(&self.changed, id, node) {
            self.changed.bind_claim(claim, volume, Some(node));
        }
        self.changed.change_pod(id, |pod| (pod.node, pod.nominated) = (Some(node), None));
    }
}

#[test]
fn an_overlay_is_judged_as_the_changed_cluster_is() {
    let mut rejected_by = BTreeSet::new();
    for (seed, loaded) in worlds(60) {
        let mut simulation = loaded.fleet.into_single().unwrap();
        let until = simulation.start() + Span::seconds(seed as i64 * 37 % 900);
        while simulation.step(until) {}
        let (mut cluster, dice) = (simulation.cluster().clone(), Dice { seed });
        let scheduler = Scheduler::new(&mut cluster, Arc::new(Profiles::default()), dice);
        let mut chance = dice.stream(Purpose::NodeChoice, 0);
        let mut below = |limit: usize| chance.next_u64() as usize % limit;

        let models: Vec<_> = cluster.registered_nodes().collect();
        let pods: Vec<_> = cluster.pods.iter().filter(|(_, pod)| pod.is_active()).map(|(id, _)| id).collect();
        if models.is_empty() || pods.is_empty() {
            continue;
        }
        // Few pods are nominated at any one moment, so some are made so.
        for _ in 0..seed % 3 {
            let (pod, node) = (pods[below(pods.len())], models[below(models.len())]);
            cluster.unbind_pod(pod);
            cluster.change_pod(pod, |pod| pod.nominated = Some(node));
        }
        let mut twins = Twins { overlay: Overlay::new(&cluster), changed: cluster.clone() };
        for step in 0..60 {
            let nodes: Vec<_> = twins.overlay.nodes().collect();
            // The first steps keep the nodes as they are, as preemption does.
            match if step < 20 { usize::MAX } else { below(12) } {
                0 => twins.add_node(models[below(models.len())], None),
                1 => twins.add_node(models[below(models.len())], Some(Sym::new(["zone-x", "zone-y"][below(2)]))),
                2 if nodes.len() > 1 => twins.remove_node(nodes[below(nodes.len())]),
                _ => {
                    let pod = pods[below(pods.len())];
                    twins.overlay.remove_pod(pod);
                    twins.changed.unbind_pod(pod);
                    let feasibility = scheduler.feasibility(&twins.overlay, pod);
                    let supposed: Vec<_> = nodes.iter().map(|&node| (node, feasibility.check(node))).collect();
                    let review = scheduler.review(&twins.changed, pod).nodes.into_iter();
                    let real: Vec<_> = review.map(|(node, verdict)| (node, verdict.map(drop))).collect();
                    assert_eq!(supposed, real, "scenario {seed}, step {step}, {}", cluster.pod_name(pod));
                    rejected_by.extend(real.iter().filter_map(|(_, verdict)| Some(verdict.err()?.plugin())));
                    if step >= 8 && below(4) > 0 {
                        twins.bind(pod, nodes[below(nodes.len())]);
                    }
                }
            }
        }
    }
    use Plugin::*;
    for plugin in [NodePorts, NodeResourcesFit, NodeVolumeLimits, VolumeBinding, PodTopologySpread, InterPodAffinity] {
        assert!(rejected_by.contains(&plugin) || std::env::var("SCENARIOS").is_ok(), "{plugin:?} rejected no node");
    }
}
