//! Changes to Cluster Autoscaler and its node groups that might save money.

use serde_json::{Value, json};

use super::idea::{Idea, Risk};
use crate::cluster::{BoundsSource, Cluster, GroupId, InstanceType, Node, PriceBasis, Resources, Role, Shape};
use crate::input::Variant;
use crate::input::events::{ChangeGroup, WrittenEvent};
use crate::objects::{Span, Sym, keys};
use crate::sim::Simulation;

/// Of the types that would hold a group's pods for less, so many are tried.
const MOST_TYPES: usize = 2;

fn setting(title: &str, key: &str, value: Value) -> Idea {
    Idea::new(title.into(), Variant::setting(&format!("autoscaler.{key}"), value)).deciding(key)
}

fn change(title: String, change: ChangeGroup) -> Idea {
    Idea::new(
        title,
        Variant::of_events([WrittenEvent { change_group: Some(change.into()), ..WrittenEvent::default() }]),
    )
    .risking(Risk::Balanced)
}

pub fn all(simulation: &Simulation) -> Vec<Idea> {
    let (cluster, settings) = (simulation.cluster(), &simulation.settings().autoscaler);
    let groups = Vec::from_iter(
        cluster.autoscaled_groups.iter().copied().filter(|&id| cluster.staying_in_group(id).next().is_some()),
    );
    if groups.is_empty() {
        return Vec::new();
    } else if !settings.is_on() {
        let idea = setting("Turn Cluster Autoscaler on", "enabled", true.into()).provided("the node groups may shrink");
        return Vec::from_iter(cluster.catalog.cloud.rules().has_machines().then_some(idea));
    }
    let mut ideas = Vec::new();
    for threshold in [0.7, 0.9].into_iter().filter(|&own| own > settings.scale_down_utilization_threshold) {
        let title = format!("Let Cluster Autoscaler remove nodes that are up to {:.0}% requested", threshold * 100.0);
        ideas.push(setting(&title, "scaleDownUtilizationThreshold", threshold.into()));
    }
    if settings.scale_down_unneeded_time > Span::minutes(2) {
        ideas.push(setting("Let Cluster Autoscaler remove a node after 2m", "scaleDownUnneededTime", "2m".into()));
    }
    for expander in ["least-waste", "least-nodes"]
        .into_iter()
        .filter(|&own| groups.len() > 1 && settings.expander.to_string() != own)
    {
        ideas.push(setting(&format!("Use the expander {expander}"), "expander", expander.into()));
    }
    for id in groups {
        let (group, size) = (&cluster.groups[id], cluster.staying_in_group(id).count());
        let unchanged =
            ChangeGroup { group: group.name, min: None, max: None, instance_type: None, capacity_type: None };
        if size <= *group.bounds.start() && size > 1 && group.bounds_sources[0] != BoundsSource::Assumed {
            let lower = ChangeGroup { min: Some(1), ..unchanged.clone() };
            ideas.push(
                change(format!("Lower the minimum of node group {} to 1", group.name), lower)
                    .deciding(format!("the minimum of {}", group.name))
                    .provided("its spare nodes are not needed for a sudden load"),
            );
        }
        for kind in cheaper_types(cluster, id) {
            let other = ChangeGroup { instance_type: Some(kind), ..unchanged.clone() };
            ideas.push(
                change(format!("Move node group {} to {kind}", group.name), other)
                    .deciding(format!("the type of {}", group.name))
                    .provided("its pods need nothing of a node but what they request"),
            );
        }
    }
    ideas
}

/// The general types of the same architecture on which the group's pods would cost least, were they packed without a gap.
fn cheaper_types(cluster: &Cluster, id: GroupId) -> Vec<Sym> {
    let (catalog, nodes) = (&cluster.catalog, Vec::from_iter(cluster.staying_in_group(id)));
    let Some(&(first, model)) = nodes.first().filter(|(_, node)| node.allocatable.gpus().next().is_none()) else {
        return Vec::new();
    };
    let shapes = |node: &Node, role| {
        Vec::from_iter(node.allocated.pods.iter().map(|&pod| cluster.shape_of(pod)).filter(|shape| shape.role == role))
    };
    let sum = |all: &[&Shape]| all.iter().fold(Resources::default(), |sum, shape| sum.plus(&shape.requests));
    let pods = Vec::from_iter(nodes.iter().flat_map(|(_, node)| shapes(node, Role::Ordinary)));
    let (asked, daemons, zones) = (sum(&pods), sum(&shapes(model, Role::Daemon)), &cluster.groups[id].zones);
    let (arch, general) = (cluster.karpenter_label(first, *keys::ARCH), catalog.general_purpose(|_| []));
    let estimate = |(kind, own): (_, &InstanceType)| {
        let label =
            |key| own.labels.iter().find(|(other, _)| *other == key).and_then(|(_, values)| values.first().copied());
        let suits = !own.exotic
            && (arch.is_none() || label(*keys::ARCH) == arch)
            && general.as_ref().is_none_or(|need| need.admits(label(need.key)));
        let room = Some(own.allocatable.minus(&daemons)).filter(|_| suits)?;
        let amounts = |of: &Resources| [of.cpu, of.memory, of.pods];
        let holds =
            |of: &Resources| amounts(of).into_iter().zip(amounts(&room)).all(|(asked, room)| asked <= room && room > 0);
        let quote = |&zone: &Option<Sym>| {
            catalog.quote(kind, zone, model.purchase.capacity_type).filter(|&(_, basis)| basis <= PriceBasis::Derived)
        };
        let (price, _) = zones
            .iter()
            .map(quote)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
            .filter(|_| pods.iter().all(|pod| holds(&pod.requests)))?;
        let needed = amounts(&asked)
            .into_iter()
            .zip(amounts(&room))
            .map(|(asked, room)| (asked as f64 / room.max(1) as f64).ceil());
        let least = zones.len().min(nodes.len()).max(*cluster.groups[id].bounds.start());
        Some((price.scaled(needed.fold(least as f64, f64::max)), own.name))
    };
    let today = nodes.iter().map(|(_, node)| node.price()).sum();
    let mut types = Vec::from_iter(
        catalog
            .types
            .iter()
            .filter_map(estimate)
            .filter(|&(cost, name)| cost < today && Some(name) != model.purchase.instance_type),
    );
    types.sort();
    types.into_iter().take(MOST_TYPES).map(|(_, name)| name).collect()
}

/// For a pod that holds its node by an annotation, or for want of one.
pub fn safe_to_evict() -> Value {
    json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}}})
}
