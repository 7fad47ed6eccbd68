//! The files of `--node-groups`: our own list, which `inspect` also writes, or a cloud's reply.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replies::{self, Reply};
use crate::cluster::{BoundsSource, Cluster, GroupDescription, GroupId};
use crate::input::group_change::GroupChange;
use crate::input::limits;
use crate::input::yaml::{self, Yaml};
use crate::objects::{Labels, Sym, Taint, goes_without_saying};

#[derive(Clone, Debug)]
pub enum GroupFile {
    /// It names every group that the autoscaler sizes.
    List(Vec<GroupDescription>),
    /// They may be of some groups only.
    Replies(Vec<Reply>),
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a group such as {name: web, min: 1, max: 10}")]
struct WrittenGroup {
    name: Sym,
    min: Option<u32>,
    max: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance_type: Option<Sym>,
    #[serde(skip_serializing_if = "Option::is_none")]
    capacity_type: Option<String>,
    #[serde(skip_serializing)]
    zone: Option<Sym>,
    #[serde(default, skip_serializing_if = "goes_without_saying")]
    zones: Vec<Sym>,
    #[serde(default, skip_serializing_if = "goes_without_saying")]
    labels: Labels,
    #[serde(default, skip_serializing_if = "goes_without_saying")]
    taints: Vec<Taint>,
}

/// A loop over a cloud's tool leaves one JSON document after the other, which is no YAML.
fn documents(text: &str) -> Result<Vec<Yaml>> {
    match serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>() {
        Ok(several) if several.len() > 1 => Ok(several.iter().map(Yaml::from).collect()),
        _ => yaml::documents(text),
    }
}

pub fn parse(text: &str) -> Result<GroupFile> {
    let documents = Vec::from_iter(documents(text)?.into_iter().filter(|document| !document.is_null()));
    ensure!(!documents.is_empty(), "the file is empty");
    let items = Vec::from_iter(
        documents.iter().flat_map(|document| document.items().unwrap_or(std::slice::from_ref(document))),
    );
    let (file, count) = if items.iter().any(|item| replies::is_reply(item)) {
        let replies = items.into_iter().map(replies::read).collect::<Result<Vec<_>>>()?.concat();
        let count = replies.len();
        (GroupFile::Replies(replies), count)
    } else {
        let lists = documents.iter().map(|list| Ok(list.read()?)).collect::<Result<Vec<Vec<WrittenGroup>>>>()?;
        (GroupFile::List(of_list(lists.concat())?), items.len())
    };
    ensure!(count <= limits::GROUPS, "it has {count} groups, and the limit is {}", limits::GROUPS);
    Ok(file)
}

fn of_list(written: Vec<WrittenGroup>) -> Result<Vec<GroupDescription>> {
    let (mut groups, mut names) = (Vec::new(), BTreeSet::new());
    for WrittenGroup { name, min, max, instance_type, capacity_type, zone, zones, labels, taints } in written {
        ensure!(names.insert(name), "group {name} is there twice");
        let change = GroupChange { min, max, instance_type, capacity_type }.of_group(name, BoundsSource::File);
        let zones = IndexSet::<Sym>::from_iter(zone.into_iter().chain(zones)).into_iter().collect();
        groups.push(GroupDescription {
            zones,
            labels,
            taints,
            is_autoscaled: Some(true),
            ..change.with_context(|| format!("group {name}"))?
        });
    }
    Ok(groups)
}

fn written(cluster: &Cluster, id: GroupId) -> WrittenGroup {
    let (group, (labels, taints)) = (&cluster.groups[id], cluster.own_labels_and_taints(id));
    let bought = cluster
        .staying_in_group(id)
        .map(|(_, node)| node.purchase)
        .chain(group.templates.values().map(|own| own.purchase));
    let kinds = Vec::from_iter(BTreeSet::from_iter(bought.map(|own| (own.instance_type, own.capacity_type))));
    let only = if let [only] = kinds[..] { Some(only) } else { None };
    let known = |at: usize, bound: usize| (group.bounds_sources[at] != BoundsSource::Assumed).then_some(bound as u32);
    WrittenGroup {
        name: group.name,
        min: known(0, *group.bounds.start()),
        max: known(1, *group.bounds.end()),
        instance_type: only.and_then(|(kind, _)| kind),
        capacity_type: only.map(|(_, capacity_type)| capacity_type.name().into()),
        zone: None,
        zones: group.zones.iter().flatten().copied().collect(),
        labels,
        taints,
    }
}

/// The groups that the autoscaler sizes, or would.
pub fn write_groups(cluster: &Cluster, mut to: impl Write) -> Result<()> {
    writeln!(
        to,
        "# For --node-groups. A bound that is null is assumed wide. A group that is left out keeps its size."
    )?;
    let groups = Vec::from_iter(cluster.autoscaled_groups.iter().map(|&id| written(cluster, id)));
    Ok(to.write_all(serde_yaml::to_string(&groups)?.as_bytes())?)
}
