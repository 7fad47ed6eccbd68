//! JSON, an item at a time from a sliding window: serde_json is several times quicker on a slice than on a reader.

use std::fmt;
use std::io::{BufRead, Read};

use anyhow::{Result, anyhow, bail, ensure};
use encoding_rs::UTF_8;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Document, Item, Sink};
use crate::input::limits;
use crate::objects::Object;

/// At least this much lies ahead of the cursor, unless the input ends sooner.
const LOOKAHEAD: usize = 32 << 10;

struct Window<R> {
    reader: R,
    /// Checked for UTF-8 once, and not string by string.
    text: String,
    incoming: Vec<u8>,
    at: usize,
    lines_behind: usize,
    is_last: bool,
}

pub fn read(reader: impl BufRead, sink: &mut Sink) -> Result<usize> {
    let mut window =
        Window { reader, text: String::new(), incoming: Vec::new(), at: 0, lines_behind: 0, is_last: false };
    let mut documents = 0;
    while let Some(next) = window.peek()? {
        match next {
            b'[' => window.items(&mut Document::bare_list(), sink),
            _ => window.document(sink),
        }
        .map_err(|cause| anyhow!("line {}: {cause:#}", window.line()))?;
        documents += 1;
    }
    Ok(documents)
}

fn newlines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

impl<R: BufRead> Window<R> {
    fn line(&self) -> usize {
        self.lines_behind + newlines(&self.text.as_bytes()[..self.at]) + 1
    }

    fn ahead(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn slide(&mut self, more: usize) -> Result<()> {
        self.lines_behind += newlines(&self.text.as_bytes()[..self.at]);
        self.text.drain(..std::mem::take(&mut self.at));
        self.incoming.clear();
        self.is_last = (&mut self.reader).take(more as u64).read_to_end(&mut self.incoming)? < more;
        // To end on a whole character.
        (&mut self.reader).take(more as u64).read_until(b'"', &mut self.incoming)?;
        self.text += &UTF_8.decode_without_bom_handling(&self.incoming).0;
        Ok(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.at += self.ahead().iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if self.is_last || self.ahead().len() >= LOOKAHEAD {
                return Ok(self.ahead().first().copied());
            }
            self.slide(8 * LOOKAHEAD)?;
        }
    }

    fn accept(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        match self.peek()? {
            None => bail!("the file is cut off"),
            Some(found) => {
                ensure!(self.accept(byte)?, "expected `{}` and found {:?}", char::from(byte), char::from(found))
            }
        }
        Ok(())
    }

    /// The next value and its length; the cursor stays.
    fn try_value<T: DeserializeOwned>(&self) -> serde_json::Result<Option<(T, usize)>> {
        let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        Ok(values.next().transpose()?.map(|value| (value, values.byte_offset())))
    }

    fn value<T: DeserializeOwned>(&mut self) -> Result<(T, usize)> {
        self.peek()?;
        loop {
            match self.try_value() {
                Ok(Some(found)) => return Ok(found),
                Err(error) if !error.is_eof() => {
                    let cause = error.to_string();
                    self.lines_behind += error.line() - 1;
                    bail!(
                        "{}",
                        cause.trim_end_matches(&format!(" at line {} column {}", error.line(), error.column()))
                    );
                }
                _ if self.is_last => {
                    self.at = self.text.len();
                    bail!("the file is cut off");
                }
                _ => {
                    ensure!(
                        self.ahead().len() < limits::OBJECT_BYTES,
                        "an object is over the limit of {} MiB",
                        limits::OBJECT_BYTES >> 20
                    );
                    self.slide(self.ahead().len())?;
                }
            }
        }
    }

    fn take_value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let (value, length) = self.value()?;
        self.at += length;
        Ok(value)
    }

    /// Calls `each` for every element between the brackets.
    fn between(&mut self, [open, close]: [u8; 2], mut each: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if self.accept(close)? {
            return Ok(());
        }
        for index in 0.. {
            each(self, index)?;
            if !self.accept(b',')? {
                break;
            }
        }
        self.expect(close)
    }

    fn document(&mut self, sink: &mut Sink) -> Result<()> {
        let mut document = Document::default();
        self.between(*b"{}", |window, _| {
            let key: String = window.take_value()?;
            window.expect(b':')?;
            document.is_list |= key == "items";
            if key == "items" && window.peek()? == Some(b'[') {
                return window.items(&mut document, sink);
            }
            document.fields.insert(key, window.take_value()?);
            Ok(())
        })?;
        document.finish(sink)
    }

    fn items(&mut self, document: &mut Document, sink: &mut Sink) -> Result<()> {
        self.between(*b"[]", |window, index| {
            window.peek()?;
            let direct = window
                .try_value()
                .ok()
                .flatten()
                .and_then(|(Direct(item), length)| Some((item.checked().ok()?, length)));
            let (item, length) = match direct {
                Some((item, length)) => (Some(item), length),
                None => {
                    let (value, length) = window.value::<Value>()?;
                    (document.item(index, value)?, length)
                }
            };
            window.at += length;
            item.map_or(Ok(()), &mut *sink)
        })
    }
}

/// An item that begins with its `apiVersion` and `kind`, as kubectl prints it, and is read in one pass.
/// Any other, and any with a fault, is read again as a `Value`.
struct Direct(Item);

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
            (Some(("apiVersion", api)), Some(("kind", kind))) | (Some(("kind", kind)), Some(("apiVersion", api))) => {
                Ok(Direct(Item::new(api, kind, Object::read(api, kind, MapAccessDeserializer::new(fields))?)))
            }
            _ => Err(A::Error::missing_field("kind")),
        }
    }
}
