//! A YAML document as a tree. Unlike `serde_json::Value` it keeps the order of keys, the place of each value, and
//! how numbers were spelled, so that `description: 1.10` is still "1.10" when it turns out to be text.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use compact_str::ToCompactString;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::objects::Name;

#[derive(Clone, Debug, Default)]
pub struct Yaml {
    pub(super) content: YamlValue,
    pub(super) place: Option<Position>,
}

#[derive(Clone, Debug)]
pub(super) enum YamlValue {
    /// With its spelling if a person typed it. Only then may it stand for text.
    Literal(Literal, Option<Name>),
    Text(Name),
    List(Vec<Yaml>),
    /// A key may come twice: a struct refuses that, and a map takes the last.
    Map(Vec<(Yaml, Yaml)>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Literal {
    Null,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub line: u32,
    pub column: u32,
    pub byte_offset: u32,
    pub byte_length: u32,
}

impl Default for YamlValue {
    fn default() -> Self {
        Self::Literal(Literal::Null, Some(Name::default()))
    }
}

impl Literal {
    pub(super) fn spelled(self) -> Name {
        match self {
            Self::Null => "null".into(),
            Self::Bool(value) => value.to_compact_string(),
            Self::Unsigned(value) => value.to_compact_string(),
            Self::Signed(value) => value.to_compact_string(),
            Self::Float(value) => value.to_compact_string(),
        }
    }
}

impl From<YamlValue> for Yaml {
    fn from(content: YamlValue) -> Self {
        Self { content, place: None }
    }
}

impl From<&str> for Yaml {
    fn from(text: &str) -> Self {
        YamlValue::Text(text.into()).into()
    }
}

/// Its values keep their types: a number does not pass for text.
impl From<&Value> for Yaml {
    fn from(value: &Value) -> Self {
        let literal = |literal| YamlValue::Literal(literal, None);
        Self::from(match value {
            Value::Null => literal(Literal::Null),
            Value::Bool(value) => literal(Literal::Bool(*value)),
            Value::Number(number) => literal(match (number.as_u64(), number.as_i64()) {
                (Some(unsigned), _) => Literal::Unsigned(unsigned),
                (_, Some(signed)) => Literal::Signed(signed),
                _ => Literal::Float(number.as_f64().unwrap_or(f64::NAN)),
            }),
            Value::String(text) => YamlValue::Text(text.into()),
            Value::Array(items) => YamlValue::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => {
                YamlValue::Map(fields.iter().map(|(key, field)| (key.as_str().into(), field.into())).collect())
            }
        })
    }
}

impl Yaml {
    /// For a value that came from a scenario, and is read by the same rules as the rest of it.
    pub fn as_if_typed(value: &Value) -> Self {
        let mut tree = Self::from(value);
        tree.walk(&mut |node| {
            if let YamlValue::Literal(literal, spelling) = &mut node.content {
                *spelling = Some(literal.spelled());
            }
        });
        tree
    }

    pub(super) fn walk(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        match &mut self.content {
            YamlValue::List(items) => items.iter_mut().for_each(|item| item.walk(visit)),
            YamlValue::Map(entries) => {
                for (key, value) in entries {
                    key.walk(visit);
                    value.walk(visit);
                }
            }
            YamlValue::Literal(..) | YamlValue::Text(_) => {}
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, YamlValue::Literal(Literal::Null, _))
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.content {
            YamlValue::Text(text) | YamlValue::Literal(_, Some(text)) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let YamlValue::List(items) = &self.content { Some(items) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let YamlValue::Map(entries) = &self.content else { return None };
        entries.iter().rfind(|(own, _)| own.as_text() == Some(key)).map(|(_, value)| value)
    }

    /// Refuses a key that any map within it has twice.
    pub fn check_unique_keys(&self) -> Result<()> {
        match &self.content {
            YamlValue::List(items) => items.iter().try_for_each(Self::check_unique_keys),
            YamlValue::Map(entries) => {
                let mut seen = BTreeSet::new();
                for (key, value) in entries {
                    if let Some(name) = key.as_text().filter(|&name| !seen.insert(name)) {
                        let line = key.place.map(|place| format!(" at line {}", place.line)).unwrap_or_default();
                        bail!("duplicate key `{name}`{line}");
                    }
                    value.check_unique_keys()?;
                }
                Ok(())
            }
            YamlValue::Literal(..) | YamlValue::Text(_) => Ok(()),
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let YamlValue::Map(entries) = &mut self.content {
            entries.retain(|(own, _)| own.as_text() != Some(key));
        }
    }

    /// Puts `value` at the end of `keys`, and makes the maps that are missing on the way.
    pub fn set(&mut self, keys: &[&str], value: Self) -> Result<()> {
        let mut within = self;
        for &key in keys {
            if within.is_null() {
                *within = YamlValue::Map(Vec::new()).into();
            }
            let YamlValue::Map(entries) = &mut within.content else { bail!("{key} is not a setting") };
            let index = entries.iter().rposition(|(own, _)| own.as_text() == Some(key)).unwrap_or(entries.len());
            if index == entries.len() {
                entries.push((key.into(), Self::default()));
            }
            within = &mut entries[index].1;
        }
        *within = value;
        Ok(())
    }
}

impl Serialize for Yaml {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            YamlValue::Literal(Literal::Null, _) => serializer.serialize_unit(),
            YamlValue::Literal(Literal::Bool(value), _) => value.serialize(serializer),
            YamlValue::Literal(Literal::Unsigned(value), _) => value.serialize(serializer),
            YamlValue::Literal(Literal::Signed(value), _) => value.serialize(serializer),
            YamlValue::Literal(Literal::Float(value), _) => value.serialize(serializer),
            YamlValue::Text(text) => serializer.serialize_str(text),
            YamlValue::List(items) => serializer.collect_seq(items),
            YamlValue::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}
