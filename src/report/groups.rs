//! Node groups with their bounds, for `inspect`, and the nodes that they lack.

use std::collections::BTreeSet;

use serde::Serialize;

use super::text::Page;
use crate::cluster::BoundsSource;
use crate::diagnostics::{counted, some_of};
use crate::objects::Sym;
use crate::sim::Simulation;
use crate::sim::pricing::Pricing;
use crate::sim::stuck::MissingNodes;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupFacts {
    pub name: Sym,
    pub autoscaled: bool,
    nodes: usize,
    min: usize,
    /// `None` if it is assumed to have none.
    max: Option<usize>,
    min_source: BoundsSource,
    max_source: BoundsSource,
    instance_types: BTreeSet<Sym>,
    zones: Vec<Sym>,
}

pub fn of(simulation: &Simulation) -> Vec<GroupFacts> {
    let cluster = simulation.cluster();
    let facts = cluster.groups.iter().map(|(id, group)| GroupFacts {
        name: group.name,
        autoscaled: simulation.settings().autoscaler.is_on() && cluster.autoscaled_groups.contains(&id),
        nodes: cluster.staying_in_group(id).count(),
        min: *group.bounds.start(),
        max: (group.bounds_sources[1] != BoundsSource::Assumed).then_some(*group.bounds.end()),
        min_source: group.bounds_sources[0],
        max_source: group.bounds_sources[1],
        instance_types: group.templates.values().filter_map(|template| template.purchase.instance_type).collect(),
        zones: group.zones.iter().flatten().copied().collect(),
    });
    facts.collect()
}

fn origin(source: BoundsSource) -> &'static str {
    match source {
        BoundsSource::Assumed => "assumed",
        BoundsSource::Status => "the status ConfigMap",
        BoundsSource::Deployment => "the flag --nodes",
        BoundsSource::File => "--node-groups",
        BoundsSource::Scenario => "the scenario",
    }
}

pub fn render(groups: &[GroupFacts], page: &mut Page) {
    let rows = groups.iter().filter(|group| group.autoscaled).map(|group| {
        let source = match [group.min_source, group.max_source].map(origin) {
            [min, max] if min == max => min.into(),
            [min, max] => format!("min: {min}; max: {max}"),
        };
        let (max, types) = (group.max.map_or("none".into(), |max| max.to_string()), some_of(&group.instance_types));
        [
            group.name.to_string(),
            group.nodes.to_string(),
            group.min.to_string(),
            max,
            types,
            group.zones.len().to_string(),
            source,
        ]
    });
    page.table(["autoscaled group", ">nodes", ">min", ">max", "type", ">zones", "bounds"], rows);
}

/// "3 more nodes in web and 1 in batch, for 400 USD a month".
pub fn missing(all: &[MissingNodes], pricing: &Pricing) -> String {
    let nodes = Vec::from_iter(all.iter().map(|own| format!("{} in {}", counted(own.nodes, "more node"), own.group)))
        .join(" and ");
    match MissingNodes::price(all) {
        Some(price) => format!("{nodes}, for {:.0} {} a month", price.monthly(), pricing.currency),
        None => format!("{nodes}, at an unknown price"),
    }
}
