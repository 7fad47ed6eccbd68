//! Writes a YAML value out as JSON, whole, so that one reader makes the objects of both.

use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::input::limits;
use crate::objects::Name;

/// The JSON text of a value, with its aliases written out.
pub struct Transcript(pub String);

impl<'de> Deserialize<'de> for Transcript {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut json = Vec::new();
        Transcriber(&mut json).deserialize(deserializer)?;
        String::from_utf8(json).map(Self).map_err(D::Error::custom)
    }
}

pub fn check_size<E: Error>(bytes: usize) -> Result<(), E> {
    if bytes > limits::OBJECT_BYTES {
        return Err(E::custom(limits::too_large("an object, with its aliases written out,")));
    }
    Ok(())
}

struct Transcriber<'a>(&'a mut Vec<u8>);

impl Transcriber<'_> {
    fn write<E: Error>(&mut self, scalar: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut *self.0, &scalar).map_err(E::custom)
    }

    /// Each element is followed by a comma, and the bracket takes the place of the last.
    fn close(self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Transcriber<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(Transcriber(self.0))?;
        check_size(self.0.len())
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E: Error>(mut self, scalar: $type) -> Result<(), E> {
            self.write(scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for Transcriber<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool), visit_str(&str), visit_f64(f64));
    scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_unit<E: Error>(mut self) -> Result<(), E> {
        self.write(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(Transcriber(self.0))?.is_some() {
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        while let Some(key) = fields.next_key::<Name>()? {
            self.write(key)?;
            self.0.push(b':');
            fields.next_value_seed(Transcriber(self.0))?;
            self.0.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}
