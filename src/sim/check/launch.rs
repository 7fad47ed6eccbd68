//! Karpenter launches nothing that a pool's class rules out.

use super::{CheckResult, Invariant, require};
use crate::cluster::NodeId;
use crate::objects::{Condition, keys};
use crate::sim::Simulation;
use crate::sim::journal::{Change, Origin};

/// A replacement is chosen some time before its launch, and its class may change in between. So it may
/// after any launch, by an event of the same instant.
pub fn check(simulation: &Simulation, id: NodeId, origin: Origin) -> CheckResult {
    let cluster = simulation.cluster();
    let node = &cluster.nodes[id];
    let class = node.pool().and_then(|pool| cluster.node_config.node_class(&cluster.pools[pool]));
    let (Some(class), Origin::Provisioned(_)) = (class, origin) else { return Ok(()) };
    if simulation.journal().iter().any(|entry| matches!(entry.change, Change::Event(_))) {
        return Ok(());
    }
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
