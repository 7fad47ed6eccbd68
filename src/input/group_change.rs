//! What a scenario, an event or a file changes in a node group.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits;
use crate::cluster::{BoundsSource, CapacityType, GroupDescription};
use crate::objects::Sym;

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
