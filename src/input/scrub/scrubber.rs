//! Goes through a document, and replaces each key and value that no rule keeps.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::public::{self, Rule};
use super::stand_ins::{NameKind, StandIns};
use crate::cloud::storage_drivers;

/// A key that no type has as a field. A struct drops it and a map keeps it, so reading a document back with it tells
/// which keys are ours and which are the user's, whatever fields the types gain.
const PROBE: &str = "?";

pub struct Scrubber {
    pub stand_ins: StandIns,
}

impl Scrubber {
    /// `read_back` takes a document through its type. If that fails, nothing is scrubbed.
    pub fn document(&mut self, value: &mut Value, read_back: impl FnOnce(&Value) -> Option<Value>) -> Option<()> {
        let mut probe = value.clone();
        add_probes(&mut probe);
        self.walk("", Rule::TermsOnly, value, &read_back(&probe)?);
        Some(())
    }

    pub fn typed<T: Serialize + DeserializeOwned>(&mut self, typed: &T) -> Option<Value> {
        let mut value = serde_json::to_value(typed).ok()?;
        self.document(&mut value, |probe| serde_json::to_value(T::deserialize(probe).ok()?).ok())?;
        Some(value)
    }

    pub fn text(&mut self, rule: Rule, text: &str) -> String {
        if rule.keeps(text) { text.into() } else { self.stand_ins.words(text) }
    }

    pub fn key(&mut self, key: &str) -> String {
        match key.split_once('/') {
            _ if public::is_key(key) => key.into(),
            Some((domain, name)) if public::is_domain(domain) => format!("{domain}/{}", self.stand_ins.words(name)),
            _ => self.stand_ins.words(key),
        }
    }

    pub fn label_value(&mut self, key: &str, value: &str) -> String {
        self.text(Rule::of_label(key).unwrap_or(Rule::TermsOnly), value)
    }

    fn walk(&mut self, field: &str, rule: Rule, value: &mut Value, probed: &Value) {
        match value {
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(index, item)| self.walk(field, rule, item, &probed[index]));
            }
            Value::Object(entries) if probed.is_object() && probed.get(PROBE).is_none() => {
                self.fields(rule, entries, probed)
            }
            Value::Object(entries) => {
                for (key, mut entry) in std::mem::take(entries) {
                    self.walk("", Rule::of_label(&key).unwrap_or(rule), &mut entry, &probed[&key]);
                    entries.insert(self.key(&key), entry);
                }
            }
            Value::String(text) => *text = self.field(field, rule, text),
            _ => {}
        }
    }

    fn fields(&mut self, rule: Rule, fields: &mut Map<String, Value>, probed: &Value) {
        let of_values = fields.get("key").and_then(Value::as_str).and_then(Rule::of_label);
        for (name, field) in fields {
            let own = if name == "value" || name == "values" { of_values } else { Rule::of_field(name) };
            // Only a rule that checks its values may reach the fields of a struct.
            let inherited = if rule == Rule::Anything { Rule::TermsOnly } else { rule };
            self.walk(name, own.unwrap_or(inherited), field, &probed[name]);
        }
    }

    fn field(&mut self, field: &str, rule: Rule, text: &str) -> String {
        match field {
            "key" | "topologyKey" | "matchLabelKeys" | "mismatchLabelKeys" | "spreadByLabel" | "topologyKeys" => {
                self.key(text)
            }
            // The ranges of Karmada's resource models are named after resources.
            "name" if rule == Rule::Amount && public::is_key(text) => text.into(),
            _ if rule.keeps(text) => text.into(),
            "uid" | "succeeded" | "failed" | "failing" => self.stand_ins.whole(NameKind::Uid, text),
            "image" | "names" if text.rfind(':') > text.rfind('/') => self.stand_ins.whole(NameKind::Image, text),
            "image" | "names" => self.stand_ins.whole(NameKind::Image, &format!("{text}:latest")),
            "volumeID" => self.stand_ins.whole(NameKind::Id, text.rsplit('/').next().unwrap_or_default()),
            "providerID" | "volumeHandle" | "hostIP" => self.stand_ins.whole(NameKind::Id, text),
            _ => match storage_drivers::known_ending(text) {
                Some(driver) => self.stand_ins.words(&text[..text.len() - driver.len()]) + driver,
                None => self.stand_ins.words(text),
            },
        }
    }
}

fn add_probes(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_probes),
        Value::Object(entries) => {
            let sample = entries.values().next().cloned();
            entries.values_mut().for_each(add_probes);
            entries.extend(sample.map(|sample| (PROBE.to_owned(), sample)));
        }
        _ => {}
    }
}
