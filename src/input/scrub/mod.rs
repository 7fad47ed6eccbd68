//! Makes a dump safe to share: only the fields that we use, with every name and label replaced.
//!
//! Names are replaced word by word, so that a claim's name still tells its StatefulSet, and in alphabetical order, so
//! that ties by name mostly fall as before.

mod public;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::objects::Object;
use crate::objects::karmada::Placement;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum NameKind {
    Word,
    /// Its name often holds its address, so it is replaced whole.
    Node,
    Image,
    /// A cloud's id of a machine or a disk.
    Id,
}

/// Each replaced text, and what stands for it.
#[derive(Default)]
pub struct Names(BTreeMap<(NameKind, String), String>);

impl Names {
    pub fn of(objects: &[Object]) -> Self {
        let mut names = Self::default();
        for meta in objects.iter().filter(|it| matches!(it, Object::Node(_))).map(Object::metadata) {
            let hostnames = meta.labels.iter().filter(|label| public::names_a_node(&label.0)).map(|label| label.1);
            hostnames.chain([meta.sym()]).for_each(|name| drop(names.replace(NameKind::Node, &name)));
        }
        objects.iter().for_each(|object| drop(names.scrub(object)));
        let width = names.0.len().to_string().len();
        for (index, ((sort, _), stand_in)) in names.0.iter_mut().enumerate() {
            *stand_in = match sort {
                NameKind::Word => format!("w{index:0width$}"),
                NameKind::Node => format!("n{index:0width$}"),
                NameKind::Image => format!("i{index:0width$}:0"),
                NameKind::Id => format!("d{index:0width$}"),
            };
        }
        names
    }

    /// Stand-ins, with what they replace.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|((_, text), stand_in)| (stand_in.as_str(), text.as_str()))
    }

    pub fn scrub(&mut self, object: &Object) -> Value {
        let mut value = object.to_value();
        self.walk("", &mut value);
        value
    }

    fn replace(&mut self, sort: NameKind, text: &str) -> String {
        self.0.entry((sort, text.into())).or_default().clone()
    }

    fn text(&mut self, text: &str) -> String {
        if public::is_value(text) {
            return text.into();
        }
        // A static pod's name ends in its node's.
        let mut tails = [0].into_iter().chain(text.match_indices('-').map(|(at, _)| at + 1));
        let node = tails.find_map(|at| Some((at, self.0.get(&(NameKind::Node, text[at..].into()))?.clone())));
        let (end, node) = node.unwrap_or((text.len(), String::new()));
        let is_separator = |c: char| "-._/".contains(c);
        let octets: Vec<_> = text[..end].split(is_separator).map(|word| word.parse::<u8>().is_ok()).collect();
        let has_address = octets.windows(4).any(|four| four == [true; 4]);
        let part = |part: &str| match part.trim_end_matches(is_separator) {
            word if public::is_word(word) && !has_address => part.into(),
            word => self.replace(NameKind::Word, word) + &part[word.len()..],
        };
        text[..end].split_inclusive(is_separator).map(part).collect::<String>() + &node
    }

    fn key(&mut self, key: &str) -> String {
        if public::is_key(key) { key.into() } else { self.text(key) }
    }

    fn walk(&mut self, field: &str, value: &mut Value) {
        match (field, value) {
            _ if public::is_field(field) => {}
            (_, Value::Array(items)) => items.iter_mut().for_each(|item| self.walk(field, item)),
            ("conditions", Value::Object(condition)) => {
                let terms = condition.iter_mut().filter(|it| ["type", "reason"].contains(&it.0.as_str()));
                terms
                    .filter(|it| !it.1.as_str().is_some_and(public::is_condition))
                    .for_each(|it| *it.1 = "Other".into());
            }
            ("annotations", Value::Object(all)) => {
                all.iter_mut().filter(|it| !public::is_annotation(it.0)).for_each(|it| self.walk(it.0, it.1));
            }
            ("labels" | "matchLabels" | "nodeSelector" | "selector", Value::Object(labels))
                if labels.values().all(Value::is_string) =>
            {
                for (key, mut value) in std::mem::take(labels) {
                    if !public::has_public_values(&key) {
                        self.walk("", &mut value);
                    }
                    labels.insert(self.key(&key), value);
                }
            }
            (_, Value::Object(fields)) => {
                let keeps_values = fields.get("key").and_then(Value::as_str).is_some_and(public::has_public_values);
                let private = fields.iter_mut().filter(|(name, _)| !(keeps_values && name.starts_with("value")));
                private.for_each(|(name, value)| self.walk(name, value));
            }
            (_, Value::String(text)) => {
                *text = match field {
                    "key" | "topologyKey" | "matchLabelKeys" | "mismatchLabelKeys" => self.key(text),
                    "image" | "names" if text.rfind(':') > text.rfind('/') => self.replace(NameKind::Image, text),
                    "image" | "names" => self.replace(NameKind::Image, &format!("{text}:latest")),
                    "policy.karmada.io/applied-placement" => match serde_json::from_str::<Placement>(text) {
                        Ok(placement) => {
                            let mut placement = serde_json::json!(placement);
                            self.walk("", &mut placement);
                            placement.to_string()
                        }
                        // It has to stay unreadable: an empty placement would differ from the binding's, and reschedule it.
                        Err(_) => "unreadable".into(),
                    },
                    "volumeID" => self.replace(NameKind::Id, text.rsplit('/').next().unwrap_or_default()),
                    "providerID" | "volumeHandle" | "hostIP" if !public::is_value(text) => {
                        self.replace(NameKind::Id, text)
                    }
                    _ => self.text(text),
                }
            }
            _ => {}
        }
    }
}
