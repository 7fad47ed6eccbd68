//! Karpenter launches nothing that a pool's class rules out.

use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, NodeId};
use crate::objects::{Condition, keys};
use crate::sim::journal::Origin;

/// A replacement is chosen some time before its launch, and its class may change in between.
pub fn check(cluster: &Cluster, id: NodeId, origin: Origin) -> CheckResult {
    let node = &cluster.nodes[id];
    let class = node.pool().and_then(|pool| cluster.node_config.node_class(&cluster.pools[pool]));
    let (Some(class), Origin::Provisioned(_)) = (class, origin) else { return Ok(()) };
    let status = &class.object().status;
    let has_subnet = status.subnets.is_empty()
        || status.subnets.iter().any(|subnet| subnet.zone.is_empty() || Some(subnet.zone) == node.purchase.zone);
    let has_image = status.amis.is_empty()
        || status.amis.iter().any(|image| {
            let mut of_architecture = image.requirements.iter().filter(|need| need.key == *keys::ARCH);
            of_architecture.all(|need| need.admits(cluster.label(id, need.key)))
        });
    let is_ready = Condition::find(&status.conditions, "Ready").is_none_or(Condition::holds);
    require(has_subnet && has_image && is_ready, Invariant::NodeClass, || {
        format!("node {} was launched against its class {}", node.name, class.object().metadata.name)
    })
}
