//! One document of a stream of JSON or YAML.

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::direct::LeadingItems;
use super::item::{ImpliedType, InputObject, Sink};
use crate::input::limits;

/// A document: one object, or a list whose items have been handed on as they came.
#[derive(Default)]
pub struct Document {
    pub fields: Map<String, Value>,
    pub is_list: bool,
    /// Items without a kind, by their index. They wait for the list's kind as JSON text, which is far smaller than a tree.
    pub deferred: Vec<(usize, String)>,
}

impl Document {
    /// For items that stand in an array of their own, as `jq .items` leaves them.
    pub fn bare_list() -> Self {
        Self { fields: Map::from_iter([("kind".into(), "List".into())]), is_list: true, deferred: Vec::new() }
    }

    pub fn item(&mut self, index: usize, value: Value) -> Result<Option<InputObject>> {
        let knows_type = self.fields.contains_key("kind")
            && (self.fields.contains_key("apiVersion") || type_of_items(&self.fields).is_none());
        if value.get("metadata").is_some() && value["kind"].is_null() && !knows_type {
            ensure!(index as u64 <= limits::OBJECTS, "a list is over the limit of {} items", limits::OBJECTS);
            self.deferred.push((index, value.to_string()));
            return Ok(None);
        }
        let item = InputObject::from_value(value, type_of_items(&self.fields));
        item.map(Some).map_err(|cause| anyhow!("items[{index}]: {cause}"))
    }

    pub fn item_in_json(&mut self, index: usize, json: &str) -> Result<Option<InputObject>> {
        match LeadingItems::of(json).items.pop() {
            Some(item) => Ok(Some(item)),
            None => self.item(index, serde_json::from_str(json)?),
        }
    }

    /// kubectl prints a list's kind after its items.
    pub fn is_cut_off(&self) -> bool {
        self.is_list && !self.fields.contains_key("kind")
    }

    pub fn finish(self, sink: &mut Sink) -> Result<()> {
        if !self.is_list {
            return sink(InputObject::from_value(Value::Object(self.fields), None)?);
        }
        ensure!(!self.is_cut_off(), "the file is cut off: its list of items is not followed by `kind: List`");
        let kind = self.fields["kind"].as_str().unwrap_or_default();
        ensure!(kind.ends_with("List"), "the file is cut off or damaged: a list of items has the kind {kind:?}");
        for (index, value) in self.deferred {
            sink(
                InputObject::from_value(serde_json::from_str(&value)?, type_of_items(&self.fields))
                    .map_err(|cause| anyhow!("items[{index}]: {cause}"))?,
            )?;
        }
        Ok(())
    }
}

/// What a typed list, such as a PodList, says of items that state no kind.
fn type_of_items(list: &Map<String, Value>) -> Option<ImpliedType<'_>> {
    let kind = list.get("kind")?.as_str()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
    Some(ImpliedType { api: list.get("apiVersion").and_then(Value::as_str).unwrap_or_default(), kind })
}
