//! Node groups as a file describes them, and as a scenario or an event changes them.

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{limits, yaml};
use crate::cluster::{BoundsSource, CapacityType, GroupDescription};
use crate::objects::{Labels, Sym, Taint};

/// One entry of `--node-groups`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a group such as {name: web, min: 1, max: 10}")]
struct WrittenGroup {
    name: Sym,
    min: Option<u32>,
    max: Option<u32>,
    instance_type: Option<Sym>,
    capacity_type: Option<String>,
    zone: Option<Sym>,
    #[serde(default)]
    zones: Vec<Sym>,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    taints: Vec<Taint>,
}

/// What it leaves out stays as it is.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a change such as {max: 20}")]
pub struct GroupChange {
    pub min: Option<u32>,
    pub max: Option<u32>,
    /// Its nodes are replaced by ones of this type.
    pub instance_type: Option<Sym>,
    pub capacity_type: Option<String>,
}

impl GroupChange {
    pub fn of_group(&self, name: Sym, source: BoundsSource) -> Result<GroupDescription> {
        let Self { min, max, instance_type, .. } = *self;
        ensure!(!name.is_empty(), "name: it is empty");
        ensure!(min.zip(max).is_none_or(|(min, max)| min <= max), "min: it is above max");
        let (least, limit) = (min.unwrap_or(0), limits::GROUP_NODES);
        ensure!(least <= limit, "min: {least} is over the limit of {limit}");
        let named = |text: &String| {
            let known = CapacityType::named(text).filter(|&known| known != CapacityType::Reserved);
            known.ok_or_else(|| anyhow!("capacityType: {text:?} is not on-demand or spot"))
        };
        let capacity_type = self.capacity_type.as_ref().map(named).transpose()?;
        Ok(GroupDescription { name, min, max, source, instance_type, capacity_type, ..GroupDescription::default() })
    }
}

pub fn parse(text: &str) -> Result<Vec<GroupDescription>> {
    let written: Vec<WrittenGroup> = yaml::parse(text)?.read()?;
    let mut groups = Vec::<GroupDescription>::new();
    ensure!(written.len() <= limits::GROUPS, "it has {} groups, and the limit is {}", written.len(), limits::GROUPS);
    for WrittenGroup { name, min, max, instance_type, capacity_type, zone, zones, labels, taints } in written {
        ensure!(groups.iter().all(|earlier| earlier.name != name), "group {name} is there twice");
        let change = GroupChange { min, max, instance_type, capacity_type }.of_group(name, BoundsSource::File);
        let zones = indexmap::IndexSet::<Sym>::from_iter(zone.into_iter().chain(zones)).into_iter().collect();
        groups.push(GroupDescription { zones, labels, taints, is_autoscaled: Some(true), ..change.with_context(|| format!("group {name}"))? });
    }
    Ok(groups)
}
