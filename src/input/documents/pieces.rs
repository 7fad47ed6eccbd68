//! The quick way through kubectl's YAML List: it is cut between items, and the pieces are parsed on two threads. The
//! last item, and all from the first piece with anything unusual in it, is left to the careful reader.

use std::io::{self, BufRead, BufReader, Read};
use std::thread;

use anyhow::Result;

use super::item::{InputObject, Sink};
use super::yaml;
use crate::input::limits;

const PIECE_BYTES: usize = 256 << 10;
const STAND_IN: &str = "- {kind: Read}\n";

pub fn read(reader: impl Read, sink: &mut Sink) -> Result<usize> {
    read_by(PIECE_BYTES, BufReader::new(reader), sink)
}

fn read_by(piece_bytes: usize, mut reader: impl BufRead, sink: &mut Sink) -> Result<usize> {
    let (mut head, mut rest, mut count, mut lines) = (Vec::new(), Vec::new(), 0, 0);
    while reader.fill_buf()?.starts_with(b"\n") && head.len() < piece_bytes {
        reader.read_until(b'\n', &mut head)?;
    }
    (0..2).try_for_each(|_| reader.read_until(b'\n', &mut head).map(drop))?;
    let openings = [&b"apiVersion: v1\nitems:\n"[..], b"apiVersion: v1\r\nitems:\r\n"];
    let mut goes_on = openings.contains(&head.trim_ascii_start());
    while goes_on {
        let cuts;
        (cuts, goes_on) = gather(&mut reader, &mut rest, 2 * piece_bytes)?;
        let Some(&end) = cuts.last() else { break };
        let (first, second) = rest[..end].split_at(cuts[cuts.partition_point(|&cut| cut < end / 2)]);
        let parsed = thread::scope(|threads| {
            let later = thread::Builder::new().spawn_scoped(threads, || items_of(second));
            items_of(first).zip(later.ok()?.join().ok()?)
        });
        let Some((first, second)) = parsed else { break };
        count += first.len() + second.len();
        first.into_iter().chain(second).try_for_each(&mut *sink)?;
        lines += memchr::memchr_iter(b'\n', &rest[..end]).count();
        rest.drain(..end);
    }
    // What has been read leaves stand-ins, so that the numbers of lines and items in a message hold.
    head.extend(STAND_IN.repeat(count).bytes());
    let gap = io::repeat(b'\n').take(lines.saturating_sub(count) as u64);
    let mut seen = 0;
    yaml::read(head.as_slice().chain(gap).chain(rest.as_slice()).chain(reader), &mut |item| {
        seen += 1;
        if seen > count { sink(item) } else { Ok(()) }
    })
}

/// Adds lines to `text`. Returns where items other than the first begin, and whether the list goes on.
fn gather(reader: &mut impl BufRead, text: &mut Vec<u8>, enough: usize) -> io::Result<(Vec<usize>, bool)> {
    let mut cuts = Vec::new();
    while text.len() < enough + limits::OBJECT_BYTES {
        let at = text.len();
        reader.read_until(b'\n', text)?;
        match text[at..] {
            [b'-', b' ', ..] if at > 0 => cuts.push(at),
            [b'-', b' ', ..] => {}
            [b' ' | b'\r' | b'\n', ..] if at > 0 => continue,
            _ => break,
        }
        if at >= enough {
            return Ok((cuts, true));
        }
    }
    Ok((cuts, false))
}

/// An anchor could be used in a later piece, and a lone carriage return is a line that we do not count.
fn items_of(piece: &[u8]) -> Option<Vec<InputObject>> {
    let is_unusual = |at: usize| match (&piece[..at], &piece[at..]) {
        (_, [b'\r', rest @ ..]) => !rest.starts_with(b"\n"),
        (_, [_, b' ', ..] | [_, b'&', b' ', ..]) => false,
        (before, _) => before.last().is_some_and(|byte| b" \t\n[{,:".contains(byte)),
    };
    if memchr::memchr2_iter(b'&', b'\r', piece).any(is_unusual) {
        return None;
    }
    yaml::items_of_piece(&format!("items:\n{}", str::from_utf8(piece).ok()?))
}

#[cfg(test)]
mod tests {
    use super::{Sink, read_by, yaml};

    fn outcome(read: impl FnOnce(&mut Sink) -> anyhow::Result<usize>) -> Result<(usize, Vec<String>), String> {
        let mut items = Vec::new();
        let documents = read(&mut |item| {
            items.push(format!("{} {:?}", item.kind, item.object.map(|it| it.to_value())));
            Ok(())
        });
        documents.map(|documents| (documents, items)).map_err(|cause| format!("{cause:#}"))
    }

    #[test]
    fn pieces_give_the_careful_readers_objects_and_messages() {
        let item = |n| format!("- kind: Namespace\n  metadata:\n    name: n{n}\n");
        let oddities = [
            "",
            "# note\n",
            "    labels: &own {a: b}\n- kind: Namespace\n  metadata: {name: copy, labels: *own}\n",
            "    labels: {a: \"b\n- c\"}\n",
            "    labels:\n      a: |+\n        b && c\n\n",
            "- kind: Pod\n  metadata: {name: empty}\n",
            "- metadata: {name: kindless}\n",
            "  - [\n",
            "kind: List\n---\n",
        ];
        for (oddity, place) in oddities.into_iter().flat_map(|it| [0, 1, 5, 9].map(|place| (it, place))) {
            let items: String = (0..9).map(|n| item(n) + if n + 1 == place { oddity } else { "" }).collect();
            let whole = format!("apiVersion: v1\nitems:\n{}{items}kind: List\n", if place == 0 { oddity } else { "" });
            for text in [&whole, &whole.replace('\n', "\r\n"), &whole[..whole.len() - 11], &whole[..whole.len() - 30]] {
                let careful = outcome(|sink| yaml::read(text.as_bytes(), sink));
                for bytes in [1, 60, 1000] {
                    assert_eq!(outcome(|sink| read_by(bytes, text.as_bytes(), sink)), careful, "{bytes}: {text}");
                }
            }
        }
    }
}
