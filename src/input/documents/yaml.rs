//! YAML, an item at a time. This is the only module that knows the streaming parser.

use std::fmt;
use std::io::Read;

use anyhow::{Result, anyhow};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::{Budget, DuplicateKeyPolicy, NonFiniteFloatPolicy, Options};

use super::{Document, Item, Sink};
use crate::objects::Name;

/// The default budget refuses a dump of a thousand pods. The limits on depth and aliases stay.
pub fn options() -> Options {
    let mut budget = Budget::default();
    (budget.max_nodes, budget.max_events, budget.max_documents) = (usize::MAX, usize::MAX, usize::MAX);
    (budget.max_total_scalar_bytes, budget.max_reader_input_bytes) = (usize::MAX, None);
    let mut options = Options::default();
    options.budget = Some(budget);
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    (options.strict_booleans, options.leading_zero_numbers_as_strings, options.with_snippet) = (true, true, false);
    options
}

pub fn read(mut reader: impl Read, sink: &mut Sink) -> Result<usize> {
    let mut documents = 0;
    for parsed in serde_saphyr::read_with_options::<_, Option<Parsed>>(&mut reader, options()) {
        let Some(Parsed { document, items }) = parsed.map_err(|error| anyhow!("{error}"))? else { continue };
        documents += 1;
        items.into_iter().try_for_each(&mut *sink)?;
        document.finish(sink).map_err(|cause| anyhow!("document {documents}: {cause}"))?;
    }
    Ok(documents)
}

#[derive(Default)]
struct Parsed {
    document: Document,
    items: Vec<Item>,
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Parsed {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kubernetes objects, as `kubectl get -o yaml` prints them")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Err(E::invalid_type(serde::de::Unexpected::Str(&text.chars().take(40).collect::<String>()), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, items: A) -> Result<Self, A::Error> {
        self.document = Document::bare_list();
        Items(&mut self).visit_seq(items).map(|()| self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            if key == "items" {
                self.document.is_list = true;
                fields.next_value_seed(Items(&mut self))?;
            } else {
                self.document.fields.insert(key, fields.next_value::<Trimmed>()?.0);
            }
        }
        Ok(self)
    }
}

struct Items<'a>(&'a mut Parsed);

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of items")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for index in 0.. {
            let Some(Trimmed(value)) = items.next_element()? else { break };
            let item = self.0.document.item(index, value).map_err(A::Error::custom)?;
            self.0.items.extend(item);
        }
        Ok(())
    }
}

/// A value without the bulky fields of a dump, which nothing reads. Scalars under these names may be labels, and stay.
struct Trimmed(Value);

const BULKY: [&str; 9] = [
    "env",
    "managedFields",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "volumeMounts",
    "state",
    "securityContext",
    "projected",
];

impl<'de> Deserialize<'de> for Trimmed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Trimming { scalars_only: false }.deserialize(deserializer).map(Self)
    }
}

#[derive(Clone, Copy)]
struct Trimming {
    scalars_only: bool,
}

impl<'de> DeserializeSeed<'de> for Trimming {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E: Error>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Trimming {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str), visit_string(String));

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        if self.scalars_only {
            return IgnoredAny.visit_seq(items).map(|_| Value::Null);
        }
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        if self.scalars_only {
            return IgnoredAny.visit_map(fields).map(|_| Value::Null);
        }
        let mut kept = Map::new();
        while let Some(key) = fields.next_key::<Name>()? {
            match fields.next_value_seed(Self { scalars_only: BULKY.contains(&key.as_str()) })? {
                Value::Null => {}
                value => _ = kept.insert(key.into(), value),
            }
        }
        Ok(kept.into())
    }
}
