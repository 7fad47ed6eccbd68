//! The quick way through a JSON list: items that begin with their `apiVersion` and `kind`, as kubectl prints them,
//! are read in one pass. It stops at any other item, at a possible sighting, at a workload whose arguments may matter and
//! at a fault, and leaves that item to the careful reader.

use std::{fmt, thread};

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::item::{InputObject, may_be_sighting};
use super::programs;
use crate::objects::Object;

/// The items at the start of a text, and the length up to the end of the last.
#[derive(Default)]
pub struct LeadingItems {
    pub items: Vec<InputObject>,
    pub length: usize,
}

impl LeadingItems {
    pub fn of(text: &str) -> Self {
        let (mut run, mut rest) = (Self::default(), text);
        loop {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            let Some(Ok(Direct(item))) = values.next() else { return run };
            rest = &rest[values.byte_offset()..];
            run.items.push(item);
            run.length = text.len() - rest.len();
            let Some(next) = rest.trim_ascii_start().strip_prefix(',') else { return run };
            rest = next;
        }
    }

    /// Guesses where an item of the second half begins. The guess holds if the first half's items end just there.
    pub fn on_two_threads(text: &str) -> Self {
        let (opening, half) = (text.split(':').next().unwrap_or_default(), text.len() / 2);
        if !opening.starts_with('{') {
            return Self::default();
        }
        let mut starts = memchr::memmem::find_iter(&text.as_bytes()[half..], opening).map(|at| half + at);
        let Some(middle) = starts.find(|&at| text[..at].trim_ascii_end().ends_with(',')) else { return Self::of(text) };
        thread::scope(|threads| {
            let later = thread::Builder::new().spawn_scoped(threads, || Self::of(&text[middle..]));
            let mut run = Self::of(&text[..middle]);
            let later = later.ok().and_then(|thread| thread.join().ok()).filter(|later| later.length > 0);
            if let Some(later) = later.filter(|_| text[run.length..middle].trim_ascii() == "," && run.length > 0) {
                run.items.extend(later.items);
                run.length = middle + later.length;
            }
            run
        })
    }
}

struct Direct(InputObject);

impl<'de> Deserialize<'de> for Direct {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DirectVisitor)
    }
}

struct DirectVisitor;

impl<'de> Visitor<'de> for DirectVisitor {
    type Value = Direct;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Direct, A::Error> {
        match (fields.next_entry::<&str, &str>()?, fields.next_entry::<&str, &str>()?) {
            (Some(("apiVersion", api)), Some(("kind", kind))) | (Some(("kind", kind)), Some(("apiVersion", api)))
                if !may_be_sighting(kind) && !kind.is_empty() =>
            {
                let object = Object::read(api, kind, MapAccessDeserializer::new(fields))?;
                if object.as_ref().is_some_and(programs::may_run_one) {
                    return Err(A::Error::missing_field("args"));
                }
                InputObject::new(api, kind, object).map(Direct).map_err(A::Error::custom)
            }
            _ => Err(A::Error::missing_field("kind")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LeadingItems;

    #[test]
    fn a_wrong_guess_at_the_middle_changes_nothing() {
        let decoy = r#"{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"decoy"}}"#;
        for decoys in 0..9 {
            let inner = vec![decoy; decoys].join(",");
            let item =
                |n| format!(r#"{{"apiVersion":"v1","kind":"Namespace","metadata":{{"name":"n{n}"}},"x":[{inner}]}}"#);
            let text = (0..7).map(item).collect::<Vec<_>>().join(",") + "]}";
            let names =
                |run: LeadingItems| run.items.into_iter().map(|it| it.object.unwrap().metadata().name.to_string());
            let (shared, alone) = (LeadingItems::on_two_threads(&text), LeadingItems::of(&text));
            assert_eq!((alone.items.len(), alone.length), (7, text.len() - 2));
            assert!(shared.items.len() >= 3 && (decoys > 1 || shared.length == alone.length));
            names(shared).zip(names(alone)).for_each(|(one, other)| assert_eq!(one, other));
        }
    }
}
