//! Reads a type from a tree, and says in plain words what does not fit, where, and what may have been meant.

use std::{fmt, iter, slice};

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeSeed, Error, Expected, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::tree::{Literal, Position, Yaml, YamlValue};
use crate::diagnostics::nearest;

/// A value that does not fit the type that is read from it.
#[derive(Debug)]
pub struct Misfit {
    cause: String,
    /// The known name that an unknown one is closest to.
    meant: Option<&'static str>,
    /// Such as `.events[0].scale`.
    path: String,
    /// Set by the innermost value that the error passes, which need not have a place.
    place: Option<Option<Position>>,
}

impl Misfit {
    fn within(mut self, step: fmt::Arguments) -> Self {
        self.path = format!("{step}{}", self.path);
        self
    }

    /// For a tree that is itself the value at `path`.
    pub fn below(self, path: &str) -> Self {
        self.within(format_args!("{path}"))
    }

    fn unknown(written: &str, known: &'static [&'static str], standard: serde::de::value::Error) -> Self {
        Self { meant: nearest(written, known.iter().copied()), ..Self::custom(standard) }
    }
}

/// serde names a number that it expects by its Rust type.
fn plainly(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, not negative or huge".into(),
        "i32" | "i64" => "a whole number".into(),
        "f64" => "a number".into(),
        _ => expected,
    }
}

impl Error for Misfit {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self { cause: cause.to_string(), meant: None, path: String::new(), place: None }
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = if found == Unexpected::Unit { Unexpected::Other("null") } else { found };
        Self::custom(format_args!("invalid type: {found}, expected {}", plainly(expected)))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("invalid value: {found}, expected {}", plainly(expected)))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::unknown(field, known, Error::unknown_field(field, known))
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::unknown(variant, known, Error::unknown_variant(variant, known))
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.strip_prefix('.').unwrap_or(&self.path))?;
        }
        f.write_str(&self.cause)?;
        if let Some(Some(Position { line, column, .. })) = self.place
            && (line, column) != (1, 1)
        {
            write!(f, " at line {line} column {column}")?;
        }
        self.meant.map_or(Ok(()), |meant| write!(f, "; did you mean `{meant}`?"))
    }
}

impl std::error::Error for Misfit {}

impl Yaml {
    pub fn read<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Misfit> {
        self.locate(T::deserialize(self))
    }

    fn locate<T>(&self, read: Result<T, Misfit>) -> Result<T, Misfit> {
        read.map_err(|misfit| Misfit { place: misfit.place.or(Some(self.place)), ..misfit })
    }

    /// A key in a file with nothing after it has an empty list or map.
    fn is_left_out(&self) -> bool {
        self.is_null() && self.as_text() == Some("") && self.place.is_some()
    }
}

macro_rules! same_as {
    ($target:ident: $($method:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Yaml {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match &self.content {
            YamlValue::Literal(Literal::Null, _) => visitor.visit_unit(),
            YamlValue::Literal(Literal::Bool(value), _) => visitor.visit_bool(*value),
            YamlValue::Literal(Literal::Unsigned(value), _) => visitor.visit_u64(*value),
            YamlValue::Literal(Literal::Signed(value), _) => visitor.visit_i64(*value),
            YamlValue::Literal(Literal::Float(value), _) => visitor.visit_f64(*value),
            YamlValue::Text(text) => visitor.visit_borrowed_str(text),
            YamlValue::List(items) => visitor.visit_seq(ListReader(items.iter().enumerate())),
            YamlValue::Map(entries) => visitor.visit_map(MapReader::new(entries)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.as_text() {
            Some(text) => visitor.visit_borrowed_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    /// Digits that begin with a zero are text to the parser, as they might be meant as octal.
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if let YamlValue::Text(text) = &self.content
            && let [b'0', digits @ ..] = text.as_bytes()
            && matches!(digits, [b'0'..=b'9', ..])
            && let Ok(number) = text.parse()
        {
            return visitor.visit_f64(number);
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_left_out() {
            visitor.visit_seq(ListReader([].iter().enumerate()))
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_left_out() { visitor.visit_map(MapReader::new(&[])) } else { self.deserialize_any(visitor) }
    }

    /// serde would fill a struct's fields from a list, in their order.
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Misfit> {
        match &self.content {
            YamlValue::List(items) if !items.is_empty() || self.place.is_some() => {
                Err(Misfit::invalid_type(Unexpected::Seq, &visitor))
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Misfit> {
        match (self.as_text(), &self.content) {
            (Some(name), _) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            (_, YamlValue::Map(entries)) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(MapReader::new(entries)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    same_as!(deserialize_str: deserialize_string, deserialize_identifier);
    forward_to_deserialize_any!(bool i8 i16 i32 i64 u8 u16 u32 u64 f32 char bytes byte_buf unit unit_struct tuple tuple_struct);
}

struct ListReader<'a>(iter::Enumerate<slice::Iter<'a, Yaml>>);

impl<'de> SeqAccess<'de> for ListReader<'de> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        item.locate(seed.deserialize(item)).map(Some).map_err(|misfit| misfit.within(format_args!("[{index}]")))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct MapReader<'a> {
    rest: slice::Iter<'a, (Yaml, Yaml)>,
    /// The entry whose key has been read.
    open: Option<&'a (Yaml, Yaml)>,
}

impl<'a> MapReader<'a> {
    fn new(entries: &'a [(Yaml, Yaml)]) -> Self {
        Self { rest: entries.iter(), open: None }
    }
}

impl<'de> MapAccess<'de> for MapReader<'de> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        self.open = self.rest.next();
        self.open.map(|(key, _)| key.locate(seed.deserialize(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        let (key, value) = self.open.take().ok_or_else(|| Misfit::custom("a value has no key"))?;
        let read = value.locate(seed.deserialize(value));
        read.map_err(|misfit| misfit.within(format_args!(".{}", key.as_text().unwrap_or("?"))))
    }
}
