//! MessagePack as a JSON value, within a budget. No length in the input is trusted.

use std::cell::Cell;
use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MOST_DEPTH: usize = 100;
const MOST_MEMORY: usize = 1 << 30;

pub fn parse(bytes: &[u8]) -> Result<Value> {
    let seed = Bounded { spent: &Cell::new(0), depth: 0 };
    match bytes.trim_ascii_start().starts_with(b"{") || bytes.trim_ascii_start().starts_with(b"[") {
        true => Ok(seed.deserialize(&mut serde_json::Deserializer::from_slice(bytes))?),
        false => seed.deserialize(&mut rmp_serde::Deserializer::from_read_ref(bytes)).map_err(|error| match error {
            rmp_serde::decode::Error::Syntax(cause) if cause.contains("limit") => anyhow!(cause),
            _ => anyhow!("the MessagePack data is cut off or damaged ({error})"),
        }),
    }
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    spent: &'a Cell<usize>,
    depth: usize,
}

impl Bounded<'_> {
    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.spent.set(self.spent.get() + bytes);
        match self.spent.get() > MOST_MEMORY {
            true => Err(E::custom(format!("it unfolds to over the limit of {} MiB", MOST_MEMORY >> 20))),
            false => Ok(()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MOST_DEPTH {
            return Err(Error::custom(format!("it is nested deeper than the limit of {MOST_DEPTH}")));
        }
        self.spend(3 * size_of::<Value>())?;
        deserializer.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty);)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map, a list, text or a number")
    }

    scalars! { visit_bool(bool); visit_i64(i64); visit_u64(u64); visit_f64(f64); visit_str(&str); }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    /// A key that is a list becomes its words, with spaces between them.
    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        self.spend(640)?;
        let mut map = Map::new();
        while let Some((key, value)) = entries.next_entry_seed(self, self)? {
            let key = match key {
                Value::String(text) => text,
                Value::Array(parts) => parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
                Value::Number(number) => number.to_string(),
                _ => return Err(Error::custom("a key is neither text, a number nor a list")),
            };
            map.insert(key, value);
        }
        Ok(map.into())
    }
}
