//! Streams Kubernetes objects out of YAML or JSON, keeping the few fields that matter as they pass.

mod chatter;
mod digits;
mod direct;
mod document;
mod item;
mod json;
mod pieces;
pub mod programs;
mod transcript;
mod values;
mod versions;
mod yaml;

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub use self::item::{ImpliedType, InputObject, WatchEvent};
pub use self::values::{drop_nulls, entries_of_page, from_json, json_entries, typed};

use self::chatter::{Quiet, Syntax};
use self::item::Sink;

/// Returns the number of documents.
pub fn read(mut source: impl Read, sink: &mut Sink) -> Result<usize> {
    // A first read may give as little as a byte.
    let mut head = Vec::new();
    source.by_ref().take(1024).read_to_end(&mut head)?;
    let mut reader = head.as_slice().chain(BufReader::new(source));
    let mut start = reader.fill_buf()?.iter().filter(|byte| !byte.is_ascii_whitespace());
    let is_json = match [start.next(), start.next(), start.next()] {
        [Some(b'['), Some(b'{'), Some(key)] => !key.is_ascii_alphabetic(),
        [Some(b'['), ..] | [Some(b'{'), Some(b'"' | b'}') | None, _] => true,
        _ => false,
    };
    // `kubectl cluster-info dump` prints typed lists. Other JSON has no logs in it, and is spared the search.
    let opening = reader.fill_buf()?.split(|&byte| byte == b'[').next().unwrap_or_default();
    let is_typed = opening.windows(6).any(|six| six[0] != b'"' && six.ends_with(b"List\""));
    match (is_json, is_typed) {
        (true, false) => json::read(reader, sink),
        (true, true) => json::read(BufReader::new(Quiet::new(reader, Syntax::Json)?), sink),
        (false, _) => {
            // As in JSON, a byte that is not UTF-8 becomes a replacement character.
            let text = DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).build(Quiet::new(reader, Syntax::Yaml)?);
            pieces::read(text, sink)
        }
    }
}
