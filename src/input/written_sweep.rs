//! A scenario's `sweep` key.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a sweep: a map with vary and seeds")]
pub struct WrittenSweep {
    /// A list of values for each axis: a setting's dotted path, KIND/NAME:FIELD for a patch, or `variant`.
    #[schemars(with = "BTreeMap<String, Vec<Value>>")]
    pub vary: IndexMap<String, Vec<Value>>,
    /// Runs of each point.
    pub seeds: Option<usize>,
}
