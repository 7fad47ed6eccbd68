//! The bounds that a dump gives its node groups, by the autoscaler's status or its flag `--nodes`. Both go by the clouds' names.

use std::collections::BTreeMap;

use anyhow::Result;

use super::status::{GroupStatus, Sizes, Status};
use crate::cloud::node_labels::GROUP_LABELS;
use crate::cluster::{BoundsSource, GroupDescription, MOST_IN_GROUP};
use crate::controllers::autoscaler::{NamePattern, Priority};
use crate::input::documents::programs::{AUTOSCALER, options_of};
use crate::input::yaml;
use crate::objects::{Node, Sighting, Snapshot, Sym};

#[derive(Default)]
pub struct DumpedBounds {
    pub groups: BTreeMap<Sym, GroupDescription>,
    /// The autoscaler's groups that have no node in the dump.
    pub empty: Vec<String>,
    /// Every group of the autoscaler's is accounted for, so any other is fixed.
    pub is_complete: bool,
}

pub fn group_of(node: &Node) -> Option<Sym> {
    GROUP_LABELS.iter().find_map(|key| node.metadata.labels.get(Sym::new(key)))
}

/// By the way in which each cloud or installer names what stands behind a group.
fn is_behind(cloud_name: &str, group: &str) -> bool {
    let is_id = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let after = |start: &str| cloud_name.strip_prefix(start)?.strip_prefix(group)?.strip_prefix('-');
    let without_hash = cloud_name.strip_suffix("-grp").and_then(|name| name.rsplit_once('-'));
    cloud_name == group
        || after("eks-").is_some_and(|id| id.len() == 36 && is_id(id))
        || after("aks-").and_then(|rest| rest.strip_suffix("-vmss")).is_some_and(is_id)
        || cloud_name.strip_prefix("aks") == Some(group)
        || cloud_name.contains(&format!("-nodegroup-{group}-NodeGroup-"))
        || cloud_name.strip_prefix(group).is_some_and(|rest| rest.starts_with('.'))
        || without_hash.is_some_and(|(name, _)| name.ends_with(&format!("-{group}")))
}

fn of_flag(snapshot: &Snapshot) -> (Vec<GroupStatus>, bool) {
    let options = snapshot.deployments.iter().find_map(|own| options_of(&own.metadata, AUTOSCALER)).unwrap_or_default();
    let entry = |text: &str| {
        let [min, max, name] = Vec::from_iter(text.splitn(3, ':'))[..] else { return None };
        let health = Sizes { min_size: min.parse().ok()?, max_size: max.parse().ok()?, cloud_provider_target: 1 };
        Some(GroupStatus { name: name.into(), health })
    };
    let entries = options.get("nodes").into_iter().flat_map(|list| list.split(',')).filter_map(entry);
    (entries.collect(), !options.contains_key("node-group-auto-discovery"))
}

impl DumpedBounds {
    pub fn of(snapshot: &Snapshot) -> Self {
        let status = Status::of(snapshot).map(|status| status.node_groups).unwrap_or_default();
        let ((entries, lists_all), source) = if status.is_empty() {
            (of_flag(snapshot), BoundsSource::Deployment)
        } else {
            ((status, true), BoundsSource::Status)
        };
        if entries.is_empty() {
            return Self::of_marks(snapshot);
        }
        let nodes = BTreeMap::from_iter(
            snapshot.nodes.iter().filter_map(|node| Some((node.metadata.name.as_str(), group_of(node)?))),
        );
        let names = std::collections::BTreeSet::from_iter(nodes.values().copied());
        let mut found = Self { is_complete: lists_all, ..Self::default() };
        for GroupStatus { name: whole, health } in entries {
            let cloud_name = whole.rsplit('/').next().unwrap_or_default();
            // GKE cuts long names short, but a node's begins as that of its zone's group does.
            let stem = cloud_name.strip_suffix("grp");
            let by_node = stem
                .and_then(|stem| nodes.range(stem..).next().filter(|(node, _)| node.starts_with(stem)))
                .map(|(_, &group)| group);
            let by_name =
                || names.iter().copied().filter(|group| is_behind(cloud_name, group)).max_by_key(|group| group.len());
            let Some(name) = by_node.or_else(by_name) else {
                found.is_complete &= health.cloud_provider_target == 0;
                found
                    .empty
                    .extend((health.cloud_provider_target == 0 && health.max_size > 0).then(|| cloud_name.into()));
                continue;
            };
            let group = found.groups.entry(name).or_insert_with(|| autoscaled(name, source));
            let sum = |own: Option<u32>, more: u32| Some(own.unwrap_or(0).saturating_add(more));
            (group.min, group.max, group.cloud_name) =
                (sum(group.min, health.min_size), sum(group.max, health.max_size), Some(Sym::new(&whole)));
        }
        found
    }

    fn of_marks(snapshot: &Snapshot) -> Self {
        let of_node = |node: &Node| {
            let (marks, number) = (node.metadata.annotations(), |text: Sym| text.parse::<u32>().ok());
            let (name, max) = (marks.group_max.and(group_of(node))?, number(marks.group_max?)?);
            let is_known = (max as usize) < MOST_IN_GROUP;
            let (min, max) = (marks.group_min.and_then(number).filter(|_| is_known), is_known.then_some(max));
            Some((name, GroupDescription { min, max, ..autoscaled(name, BoundsSource::Status) }))
        };
        let groups = BTreeMap::from_iter(snapshot.nodes.iter().filter_map(of_node));
        Self { is_complete: !groups.is_empty(), groups, empty: Vec::new() }
    }
}

fn autoscaled(name: Sym, source: BoundsSource) -> GroupDescription {
    GroupDescription { name, source, is_autoscaled: Some(true), ..GroupDescription::default() }
}

pub type Priorities = BTreeMap<Priority, Vec<NamePattern>>;

/// Those of the priority expander's ConfigMap, or else of a scrubbed dump's marks.
pub fn priorities(snapshot: &Snapshot) -> Result<Priorities> {
    for seen in &snapshot.sightings {
        if let Sighting::AutoscalerPriorities(text) = seen {
            return Ok(yaml::parse(text)?.read()?);
        }
    }
    let mut priorities = Priorities::new();
    for (node, priority) in
        snapshot.nodes.iter().filter_map(|node| Some((node, node.metadata.annotations().group_priority?.parse().ok()?)))
    {
        let pattern = group_of(node).and_then(|name| format!("^{}$", regex_lite::escape(&name)).parse().ok());
        priorities.entry(priority).or_default().extend(pattern);
    }
    Ok(priorities)
}

/// A scrubbed dump has neither ConfigMaps nor the clouds' names, so one node of each group carries what they said.
pub fn mark_nodes(snapshot: &mut Snapshot) {
    let (dumped, priorities) = (DumpedBounds::of(snapshot), priorities(snapshot).unwrap_or_default());
    let (has_status, mut marked) = (Status::of(snapshot).is_some(), std::collections::BTreeSet::new());
    for node in &mut snapshot.nodes {
        let Some(name) = group_of(node).filter(|&name| marked.insert(name)) else { continue };
        let (group, text) = (dumped.groups.get(&name), |number: &dyn ToString| Sym::new(&number.to_string()));
        let cloud_name = group.and_then(|group| group.cloud_name).unwrap_or(name);
        if let Some((priority, _)) =
            priorities.iter().rfind(|(_, patterns)| patterns.iter().any(|pattern| pattern.0.is_match(&cloud_name)))
        {
            node.metadata.annotations_mut().group_priority = Some(text(priority));
        }
        if group.is_some() || (!dumped.is_complete && (has_status || !dumped.groups.is_empty())) {
            let marks = node.metadata.annotations_mut();
            marks.group_min = group.and_then(|group| group.min).map(|min| text(&min));
            marks.group_max = Some(text(&group.and_then(|group| group.max).unwrap_or(MOST_IN_GROUP as u32)));
        }
    }
}
