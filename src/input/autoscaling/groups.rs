//! Gives the node groups their bounds: from the dump, then from files, then from the scenario.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};

use super::bounds::DumpedBounds;
use super::files::{self, GroupFile};
use super::replies::Reply;
use crate::cloud::{Cloud, azure};
use crate::cluster::{BoundsSource, Cluster, GroupDescription, GroupId, NodeId, Owner, SavedGroup};
use crate::diagnostics::{Code, Warning};
use crate::input::group_change::GroupChange;
use crate::input::request::{Files, Resolved};
use crate::input::source::Source;
use crate::objects::{Snapshot, Span, Sym, keys};
use crate::sim::script::{Action, Event, Place};

struct Describer<'a> {
    cluster: &'a mut Cluster,
    /// The groups of which something has said whether the autoscaler sizes them.
    settled: BTreeSet<GroupId>,
    /// Those that have no node, and that nothing describes.
    empty: Vec<String>,
}

/// Returns the warnings that hold if the autoscaler runs.
pub fn describe(
    resolved: &Resolved,
    files: &Files,
    snapshot: &Snapshot,
    saved: &[SavedGroup],
    is_on: bool,
    cluster: &mut Cluster,
) -> Result<Vec<Warning>> {
    let read = files
        .node_groups
        .iter()
        .map(|file| resolved.request.inputs.parsed(file, files::parse).map(|groups| (file, groups)));
    let (read, DumpedBounds { groups, empty, is_complete }) =
        (read.collect::<Result<Vec<_>>>()?, DumpedBounds::of(snapshot));
    let has_list = read.iter().any(|(_, file)| matches!(file, GroupFile::List(_)));
    let mut describer = Describer { cluster, settled: BTreeSet::new(), empty };
    if saved.is_empty() {
        groups.values().for_each(|group| describer.take(group));
    } else {
        describer.cluster.restore_groups(saved);
    }
    if has_list {
        describer.cluster.groups.ids().for_each(|id| describer.cluster.set_autoscaled(id, false));
    }
    for (source, file) in read {
        match file {
            GroupFile::Replies(replies) => describer.take_replies(replies, snapshot),
            GroupFile::List(groups) => {
                for group in groups {
                    describer
                        .cluster
                        .describe_group(&group)
                        .map_err(|cause| anyhow!("{source}: group {}: {cause}", group.name))?;
                }
            }
        }
    }
    let mut warnings = Vec::new();
    if !has_list && !is_complete && saved.is_empty() {
        warnings.extend(is_on.then(|| describer.group_by_type()).flatten());
        describer.assume_the_rest();
    }
    let Describer { cluster, empty, .. } = describer;
    for (&name, change) in &resolved.scenario.groups {
        let change = change.of_group(name, BoundsSource::Scenario).with_context(|| format!("groups.{name}"))?;
        let id = cluster.find_group(name).with_context(|| format!("groups: there is no node group {name}"))?;
        cluster.bound_group(id, change.min, change.max, change.source);
    }

    let sized = cluster.autoscaled_groups.iter().map(|&id| &cluster.groups[id]);
    let assumed = sized.filter(|group| group.bounds_sources.contains(&BoundsSource::Assumed)).map(|group| group.name);
    let what = "Nothing gives the bounds of these node groups, so they are assumed wide; `inspect --save-groups FILE` writes them to edit";
    warnings.extend(Warning::naming(Code::GroupBoundsAssumed, what, assumed));
    let is_described = |name: &String| {
        cluster
            .groups
            .values()
            .any(|group| !group.templates.is_empty() && group.cloud_name.is_some_and(|own| own.ends_with(name)))
    };
    let what = "These groups of Cluster Autoscaler have no node, and never grow here unless --node-groups gives their instance type";
    warnings.extend(Warning::naming(
        Code::GroupWithoutTemplate,
        what,
        empty.iter().filter(|name| !has_list && !is_described(name)),
    ));
    Ok(if is_on { warnings } else { Vec::new() })
}

impl Describer<'_> {
    fn take(&mut self, description: &GroupDescription) {
        if self.cluster.describe_group(description).is_err() && description.is_autoscaled == Some(true) {
            self.empty.push(description.name.to_string());
        }
        self.settled.extend(description.is_autoscaled.and(self.cluster.find_group(description.name)));
    }

    fn take_replies(&mut self, replies: Vec<Reply>, snapshot: &Snapshot) {
        let ids = snapshot.nodes.iter().filter_map(|node| {
            Some((node.spec.provider_id.as_str().rsplit('/').next()?, self.cluster.find_node(node.metadata.sym())?))
        });
        let nodes = BTreeMap::from_iter(ids);
        let nodes_of =
            |reply: &Reply| Vec::from_iter(reply.instances.iter().filter_map(|id| nodes.get(id.as_str()).copied()));
        let own_cluster = replies.iter().find(|reply| !nodes_of(reply).is_empty()).map(|reply| reply.cluster);
        for reply in replies {
            let (members, Reply { mut group, instances, cluster }) = (nodes_of(&reply), reply);
            let is_of_another = match own_cluster {
                Some(own) => members.is_empty() && (!instances.is_empty() || cluster != own),
                None => !instances.is_empty() && self.cluster.find_group(group.name).is_none(),
            };
            if is_of_another {
                continue;
            }
            group.name = self.adopt(&members, group.name);
            if self.cluster.find_group(group.name).is_some_and(|id| !self.cluster.groups[id].templates.is_empty()) {
                (group.instance_type, group.capacity_type) = (None, None);
            }
            if let (Cloud::Azure, Some(region)) = (self.cluster.catalog.cloud, self.cluster.catalog.listing.region) {
                group
                    .zones
                    .iter_mut()
                    .filter(|zone| zone.len() == 1)
                    .for_each(|zone| *zone = Sym::new(&format!("{region}-{zone}")));
            }
            self.take(&group);
        }
    }

    /// Returns the name of the group that they are in, which their labels may have given them already.
    fn adopt(&mut self, nodes: &[NodeId], name: Sym) -> Sym {
        let labelled = nodes.iter().find(|&&node| matches!(self.cluster.nodes[node].owner, Owner::Group(_)));
        let name = labelled.and_then(|&node| self.cluster.owner_name(node)).unwrap_or(name);
        for &node in nodes {
            if self.cluster.nodes[node].owner == Owner::Nobody {
                self.cluster.put_in_group(node, name);
            }
        }
        name
    }

    /// Plain auto-scaling groups leave no label on their nodes.
    fn group_by_type(&mut self) -> Option<Warning> {
        let cluster = &*self.cluster;
        let is_worker = |&id: &NodeId| {
            let is_master = |key: Sym| {
                ["control-plane", "master"].contains(&key.strip_prefix("node-role.kubernetes.io/").unwrap_or_default())
            };
            cluster.owner_name(id).is_none() && !cluster.class_of(id).labels.iter().any(|(key, _)| is_master(key))
        };
        let (mut kinds, mut names) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for id in cluster.registered_nodes().filter(is_worker).filter(|_| cluster.groups.is_empty()) {
            let (bought, taints) = (cluster.nodes[id].purchase, cluster.class_of(id).as_new().taints);
            let Some(kind) = bought.instance_type else { continue };
            let taints = taints.iter().map(|taint| {
                format!("-{}", taint.value.non_empty().unwrap_or(taint.key).rsplit('/').next().unwrap_or_default())
            });
            kinds
                .entry(
                    format!("{kind}-{}{}", bought.capacity_type.name(), String::from_iter(taints))
                        .replace(['.', '_'], "-"),
                )
                .or_default()
                .push(id);
        }
        for (name, nodes) in kinds {
            names.push(self.adopt(&nodes, Sym::new(&name)));
        }
        Warning::naming(
            Code::GroupsAssumed,
            "No label names the nodes' groups, so nodes of one type and with the same taints are taken for one",
            names,
        )
    }

    fn assume_the_rest(&mut self) {
        for id in self.cluster.groups.ids().filter(|id| !self.settled.contains(id)) {
            let label =
                |key: Sym| self.cluster.staying_in_group(id).find_map(|(node, _)| self.cluster.label(node, key));
            let (is_karpenters, is_system) =
                (label(*keys::NODE_POOL).is_some(), label(azure::MODE.into()) == Some("system".into()));
            let is_master = ["master", "control-plane"]
                .iter()
                .any(|role| label(Sym::new(&format!("node-role.kubernetes.io/{role}"))).is_some());
            self.cluster.set_autoscaled(id, !is_karpenters && !is_master);
            // AKS lets no system pool be empty.
            if is_system && self.cluster.groups[id].bounds_sources[0] == BoundsSource::Assumed {
                self.cluster.bound_group(id, Some(1), None, BoundsSource::Assumed);
            }
        }
    }
}

/// The scenario's changes of type, which replace a group's nodes as the run begins.
pub fn new_types(Resolved { request, scenario, .. }: &Resolved) -> Result<Vec<Event>> {
    let file = request.scenario.as_ref().map_or("--set".into(), Source::to_string);
    let changes =
        scenario.groups.iter().filter(|(_, change)| change.instance_type.is_some() || change.capacity_type.is_some());
    let event = |(&name, change): (&Sym, &GroupChange)| {
        let action = Action::ChangeGroup(change.of_group(name, BoundsSource::Scenario)?.into());
        Ok(Event { at: Span::ZERO, action, place: Place::File(Sym::new(&format!("{file}: groups.{name}"))) })
    };
    changes.map(event).collect()
}
