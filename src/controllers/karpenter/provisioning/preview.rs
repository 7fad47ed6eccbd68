//! Holds a packing against kube-scheduler's filters. Karpenter never does, which is why a node that it launches may
//! stay empty.

use super::{Destination, Launch, Packing};
use crate::cluster::{Cluster, NodeStorage, PodId};
use crate::controllers::scheduler::{Overlay, Rejection, Scheduler, TemplateNode};
use crate::objects::Sym;

impl Packing {
    /// Why kube-scheduler would refuse the pod on the NodeClaim that is planned for it, once the departing nodes have
    /// gone, every one of `launches` has joined, and the pods ahead of it are in their places.
    pub fn rejection_on_new_node(
        &self,
        cluster: &Cluster,
        scheduler: &Scheduler,
        launches: &[Option<Launch>],
        pod: PodId,
    ) -> Option<Rejection> {
        let mut overlay = Overlay::new(cluster);
        for &node in &cluster.departing {
            overlay.remove_node(node);
        }
        let mut new_nodes = Vec::new();
        for (index, launch) in launches.iter().enumerate() {
            new_nodes.push(launch.as_ref().map(|launch| overlay.add_node(template_node(cluster, launch, index))));
        }
        for &(placed, destination) in &self.placed {
            let node = match destination {
                Destination::ExistingNode(_) if placed == pod => return None,
                Destination::ExistingNode(node) => node,
                Destination::NewNodeClaim(index) => match new_nodes[index] {
                    Some(node) => node,
                    None => continue,
                },
            };
            if placed == pod {
                overlay.remove_pod(pod);
                return scheduler.feasibility(&overlay, pod).check(node).err();
            }
            overlay.bind(placed, node);
        }
        None
    }
}

fn template_node(cluster: &Cluster, launch: &Launch, index: usize) -> TemplateNode {
    let (name, class) = (Sym::new(&format!("(new node {index})")), launch.class(cluster, 0));
    let kind = cluster.launched_as(launch.pool, launch.kind);
    let runs_there =
        |&shape: &_| cluster.placements[cluster.shapes[shape].placement].judge(&class, name, Some(name)).admits();
    let daemons = cluster.daemons().map(|(_, shape)| shape).filter(runs_there).collect();
    let storage = NodeStorage { attach_limits: kind.attach_limits, ..NodeStorage::default() };
    TemplateNode { name, class, allocatable: kind.allocatable, storage, daemons }
}
