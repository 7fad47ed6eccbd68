//! YAML, an item at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Read};

use anyhow::{Result, anyhow};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::document::Document;
use super::item::{InputObject, Sink};
use super::transcript::{Transcript, check_size};
use crate::input::yaml::{over_limit, stream_options};

pub fn read(reader: impl Read, sink: &mut Sink) -> Result<usize> {
    let position = Cell::default();
    let mut reader = EndTracker { inner: reader, position: &position, failure: None };
    let documents = parse(&mut reader, &position, sink);
    reader.failure.map_or(documents, |failure| Err(failure.into()))
}

/// The items of a piece cut from a list. `None` if one is faulty or has no kind, which the careful reader must handle.
pub fn items_of_piece(list: &str) -> Option<Vec<InputObject>> {
    let ParsedDocument { document, items, fault } = serde_saphyr::from_str_with_options(list, stream_options()).ok()?;
    (fault.is_none() && document.deferred.is_empty()).then_some(items)
}

fn parse(reader: &mut impl Read, position: &Cell<ReadPosition>, sink: &mut Sink) -> Result<usize> {
    let mut documents = 0;
    for parsed in serde_saphyr::read_with_options::<_, Spanned<Option<ParsedDocument>>>(reader, stream_options()) {
        let ReadPosition { lines, is_mid_line, is_over } = position.get();
        let parsed = parsed.map_err(|error| {
            if let Some(cause) = over_limit(&error) {
                return anyhow!(cause);
            }
            let is_at_end = is_over && is_mid_line && error.location().is_some_and(|place| place.line() > lines);
            anyhow!("{error}{}", if is_at_end { "; is the file cut off?" } else { "" })
        })?;
        let Some(ParsedDocument { document, items, fault }) = parsed.value else { continue };
        documents += 1;
        if let Some(fault) = fault.filter(|_| !document.is_cut_off()) {
            return Err(fault);
        }
        items.into_iter().try_for_each(&mut *sink)?;
        let line =
            if document.is_cut_off() && is_over { lines + u64::from(is_mid_line) } else { parsed.defined.line() };
        document.finish(sink).map_err(|cause| anyhow!("line {line}: {cause}"))?;
    }
    Ok(documents)
}

#[derive(Clone, Copy, Default)]
struct ReadPosition {
    lines: u64,
    is_mid_line: bool,
    is_over: bool,
}

/// Notes where the input ends, to tell a cut from other faults.
struct EndTracker<'a, R> {
    inner: R,
    position: &'a Cell<ReadPosition>,
    /// The parser would say no more of it than "IO error".
    failure: Option<io::Error>,
}

impl<R: Read> Read for EndTracker<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer).map_err(|error| self.failure.get_or_insert(error).kind())?;
        let before = self.position.get();
        self.position.set(ReadPosition {
            lines: before.lines + memchr::memchr_iter(b'\n', &buffer[..read]).count() as u64,
            is_mid_line: buffer[..read].last().map_or(before.is_mid_line, |&last| last != b'\n'),
            is_over: read == 0,
        });
        Ok(read)
    }
}

#[derive(Default)]
struct ParsedDocument {
    document: Document,
    items: Vec<InputObject>,
    /// The first bad item. It waits for the end of the list, since a cut in the file would explain it.
    fault: Option<anyhow::Error>,
}

impl<'de> Deserialize<'de> for ParsedDocument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for ParsedDocument {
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
        let mut size = 0;
        while let Some(key) = fields.next_key::<String>()? {
            if key == "items" {
                self.document.is_list = true;
                fields.next_value_seed(Items(&mut self))?;
            } else {
                let Transcript(json) = fields.next_value()?;
                size += key.len() + json.len();
                check_size(size)?;
                self.document.fields.insert(key, serde_json::from_str(&json).map_err(A::Error::custom)?);
            }
        }
        Ok(self)
    }
}

struct Items<'a>(&'a mut ParsedDocument);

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
            let Some(item) = items.next_element::<Spanned<Transcript>>()? else { break };
            match self.0.document.item_in_json(index, &item.value.0) {
                Ok(read) => self.0.items.extend(read),
                Err(cause) => {
                    self.0.fault = Some(anyhow!("line {}: {cause}", item.defined.line()));
                    return IgnoredAny.visit_seq(items).map(drop);
                }
            }
        }
        Ok(())
    }
}
