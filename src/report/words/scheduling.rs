//! Why kube-scheduler rejects a node.

use super::{domain, volume};
use crate::cluster::{Cluster, NodeId, PodId};
use crate::controllers::scheduler::Rejection;
use crate::objects::{Expression, Sym, keys};
use crate::report::text::amount;

pub fn rejection(cluster: &Cluster, pod: PodId, node: NodeId, why: Rejection) -> String {
    let (shape, key) = (cluster.shape_of(pod), |topology_key| cluster.topology.keys[topology_key].key);
    let here = |topology_key| match cluster.topology.keys[topology_key].value_at(node) {
        Some(value) if key(topology_key) != *keys::HOSTNAME => format!("{} {value}", domain(key(topology_key))),
        _ => format!("this {}", domain(key(topology_key))),
    };
    match why {
        Rejection::Gated => "the pod has scheduling gates".into(),
        Rejection::Cordoned => "the node is cordoned".into(),
        Rejection::Taint => {
            let mut taints = cluster.class_of(node).taints.iter();
            let taint = taints.find(|taint| taint.is_hard() && !taint.is_tolerated_by(&shape.spec().tolerations));
            format!("the pod does not tolerate the taint {}", taint.copied().unwrap_or_default())
        }
        Rejection::Affinity => unmet_affinity(cluster, pod, node),
        Rejection::Port(port) => format!("host port {}/{} is taken", port.port, port.protocol),
        Rejection::Resource(name) => {
            let name = lacking_gpu(cluster, pod, node).unwrap_or(name);
            match (cluster.nodes[node].allocatable.get(name), cluster.nodes[node].free().get(name)) {
                (most, _) if name == *keys::PODS => format!("the node holds its most pods, {most}"),
                (0, _) => {
                    format!("the pod needs {} {name}, and the node has none", amount(name, shape.requests.get(name)))
                }
                (_, free) => format!(
                    "the pod needs {} {name}, and {} is free",
                    amount(name, shape.requests.get(name)),
                    amount(name, free)
                ),
            }
        }
        Rejection::MissingClaim(claim) => format!("claim {} does not exist", cluster.claim_name(claim)),
        Rejection::DiskInUse => "a pod on the node uses the same EBS volume".into(),
        Rejection::ClaimInUse(claim) => {
            format!("another pod uses the ReadWriteOncePod claim {}", cluster.claim_name(claim))
        }
        Rejection::AttachLimit(driver) => {
            let limit = cluster.nodes[node]
                .storage
                .attach_limits
                .iter()
                .find(|limit| limit.0 == driver)
                .map_or(0, |limit| limit.1);
            format!("the node would pass its limit of {limit} volumes of {driver}")
        }
        Rejection::UnusableClaim(claim) => {
            format!("claim {} is not bound, and does not wait for a pod to be placed", cluster.claim_name(claim))
        }
        Rejection::VolumeElsewhere(claim) | Rejection::VolumeZone(claim) => volume(cluster, claim),
        Rejection::NoVolume(claim) => {
            format!("no volume for claim {} exists or can be made here", cluster.claim_name(claim))
        }
        Rejection::MissingVolume(claim) => format!("the volume of claim {} does not exist", cluster.claim_name(claim)),
        Rejection::MissingKey(topology_key) => {
            format!("the node lacks the label {}, over which the pod is spread", key(topology_key))
        }
        Rejection::Skew { topology_key, skew, limit } => {
            format!("in {} the skew would be {skew}, and maxSkew is {limit}", here(topology_key))
        }
        Rejection::PodAffinity(topology_key) => {
            format!("{} has no pod that the pod's affinity asks for", here(topology_key))
        }
        Rejection::AntiAffinity(topology_key) => {
            format!("{} has a pod that the pod's anti-affinity avoids", here(topology_key))
        }
        Rejection::ExistingAntiAffinity(topology_key) => {
            format!("{} has a pod whose anti-affinity keeps this one away", here(topology_key))
        }
        Rejection::MaxPerNode(cap) => format!("the node has {cap} of the workload's pods, which is its max_per_node"),
    }
}

/// The kind of GPU of which the node has too few free for the pod.
fn lacking_gpu(cluster: &Cluster, pod: PodId, node: NodeId) -> Option<Sym> {
    let mut asked = cluster.shape_of(pod).requests.gpus();
    asked.find(|&(name, count)| count > cluster.nodes[node].free().get(name)).map(|(name, _)| name)
}

/// If no node has as many GPUs free as the pod asks for, whatever else stands in its way.
pub fn gpu_shortage(cluster: &Cluster, pod: PodId) -> Option<String> {
    cluster.shape_of(pod).requests.gpus().find_map(|(name, asked)| {
        let nodes = cluster.live_nodes().filter(|(_, node)| node.is_registered() && node.allocatable.get(name) > 0);
        let supply = match nodes.map(|(_, node)| node.free().get(name)).max() {
            Some(free) if free >= asked => return None,
            Some(free @ 1..) => format!("no node has more than {free} free"),
            Some(_) => "all are taken".into(),
            None => "no node has any".into(),
        };
        Some(format!("it needs {asked} {name}, and {supply}"))
    })
}

fn unmet_affinity(cluster: &Cluster, pod: PodId, node: NodeId) -> String {
    let placement = &cluster.placements[cluster.shape_of(pod).placement];
    let selector = placement.node_selector.iter().map(|(key, value)| Expression::equals(key, value));
    let first_term = placement.required().into_iter().flat_map(|required| required.node_selector_terms.first());
    let mut needs = selector.chain(first_term.flat_map(|term| term.match_expressions.iter().cloned()));
    match needs.find(|need| !need.admits(cluster.label(node, need.key))) {
        Some(need) => {
            let has =
                cluster.label(node, need.key).map_or("no such label".into(), |value| format!("{}={value}", need.key));
            format!("the pod requires {need}, and the node has {has}")
        }
        None => "the pod's node affinity does not name this node".into(),
    }
}
