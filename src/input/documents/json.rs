//! JSON, an item at a time from a sliding window: serde_json is several times quicker on a slice than on a reader.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::direct::LeadingItems;
use super::document::Document;
use super::item::Sink;
use crate::input::limits;
use crate::input::remarks::is_remark;

/// At least this much lies ahead of the cursor, unless the input ends sooner.
const LOOKAHEAD: usize = 32 << 10;
const WINDOW: usize = 1 << 20;

struct Window<R> {
    reader: R,
    /// Checked for UTF-8 once, and not string by string.
    text: String,
    incoming: Vec<u8>,
    at: usize,
    lines_behind: usize,
    is_last: bool,
    /// Whether the window has been shared between two threads since it last moved.
    was_shared: bool,
}

pub fn read(reader: impl BufRead, sink: &mut Sink) -> Result<usize> {
    let (text, incoming) = Default::default();
    let mut window = Window { reader, text, incoming, at: 0, lines_behind: 0, is_last: false, was_shared: false };
    let mut documents = 0;
    while let Some(next) = window.peek()? {
        if is_remark(window.ahead()).with_context(|| format!("line {}", window.line()))? {
            window.at += memchr::memchr(b'\n', window.ahead()).unwrap_or(window.ahead().len());
            continue;
        }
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

/// Of the value with which `json` begins. serde_json does not tell its limit from an error of syntax.
fn nests_too_deep(json: &[u8]) -> bool {
    let (mut bytes, mut depth, mut is_in_string) = (json.iter(), 0usize, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 || depth >= limits::DEPTH {
            break;
        }
    }
    depth >= limits::DEPTH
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
        self.was_shared = false;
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
            self.slide(WINDOW)?;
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
                    ensure!(!nests_too_deep(self.ahead()), limits::too_deep());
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
                    let length = self.ahead().len();
                    ensure!(length < limits::OBJECT_BYTES, limits::too_large("an object"));
                    self.slide(length.min(limits::OBJECT_BYTES - length))?;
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
    fn between(&mut self, [open, close]: [u8; 2], mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if self.accept(close)? {
            return Ok(());
        }
        each(self)?;
        while self.accept(b',')? {
            each(self)?;
        }
        self.expect(close)
    }

    fn document(&mut self, sink: &mut Sink) -> Result<()> {
        let (mut document, mut size) = (Document::default(), 0);
        self.between(*b"{}", |window| {
            let key: String = window.take_value()?;
            window.expect(b':')?;
            document.is_list |= key == "items";
            if key == "items" && window.peek()? == Some(b'[') {
                return window.items(&mut document, sink);
            }
            let (value, length) = window.value()?;
            (window.at, size) = (window.at + length, size + key.len() + length);
            ensure!(size <= limits::OBJECT_BYTES, limits::too_large("an object"));
            document.fields.insert(key, value);
            Ok(())
        })?;
        document.finish(sink)
    }

    fn items(&mut self, document: &mut Document, sink: &mut Sink) -> Result<()> {
        let mut index = 0;
        self.between(*b"[]", |window| {
            window.peek()?;
            let ahead = &window.text[window.at..];
            let is_shared = !std::mem::replace(&mut window.was_shared, true) && ahead.len() > 2 * LOOKAHEAD;
            let mut run = if is_shared { LeadingItems::on_two_threads(ahead) } else { LeadingItems::of(ahead) };
            if run.items.is_empty() {
                let (value, length) = window.value::<Value>()?;
                run = LeadingItems { items: Vec::from_iter(document.item(index, value)?), length };
            }
            (index, window.at) = (index + run.items.len().max(1), window.at + run.length);
            run.items.into_iter().try_for_each(&mut *sink)
        })
    }
}
