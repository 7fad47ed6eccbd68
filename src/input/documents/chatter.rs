//! Blanks out what tools print between objects: warnings, the logs of `kubectl cluster-info dump`, and Helm's notes.

use std::io::{self, BufRead, Read};

use memchr::memmem;

use super::digits;
use crate::input::limits;
use crate::input::remarks::is_remark;

const PIECE: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Objects,
    Logs,
    /// What Helm says of a release before its first document.
    Preamble,
    Notes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Yaml,
}

/// Passes on what it reads, with blanks in place of the chatter.
pub struct Quiet<R> {
    inner: R,
    part: Section,
    is_helms: bool,
    syntax: Syntax,
    column: usize,
    piece: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Quiet<R> {
    pub fn new(mut inner: R, syntax: Syntax) -> io::Result<Self> {
        let start = inner.fill_buf()?.trim_ascii_start();
        let is_helms = ["NAME: ", "Release \"", "Pulled: "].iter().any(|word| start.starts_with(word.as_bytes()));
        let part = if is_helms { Section::Preamble } else { Section::Objects };
        Ok(Self { inner, part, is_helms, syntax, column: 0, piece: io::Cursor::default() })
    }

    /// Lines stay, so that their numbers hold.
    fn next_piece(&mut self) -> io::Result<()> {
        self.piece.set_position(0);
        let piece = self.piece.get_mut();
        piece.clear();
        if (&mut self.inner).take(PIECE).read_until(b'\n', piece)? == 0 {
            return match self.part {
                Section::Logs => Err(io::Error::other("the file is cut off inside a container's logs")),
                _ => Ok(()),
            };
        }
        let begins = |word: &str| self.column == 0 && piece.starts_with(word.as_bytes());
        let (is_kept, next) = match self.part {
            // A log need not end its last line.
            Section::Logs if memmem::find(piece, b"==== END logs for ").is_some() => (false, Section::Objects),
            Section::Preamble if begins("---") => (true, Section::Objects),
            Section::Objects if begins("==== START logs for ") => (false, Section::Logs),
            Section::Objects if self.is_helms && begins("NOTES:") => (false, Section::Notes),
            Section::Objects if self.column == 0 && is_remark(piece)? => (false, Section::Objects),
            Section::Objects => (!begins("Cluster info dumped to ") && !begins("MANIFEST:"), Section::Objects),
            other => (false, other),
        };
        let ends_line = piece.ends_with(b"\n");
        (self.part, self.column) = (next, if ends_line { 0 } else { self.column + piece.len() });
        if !is_kept {
            piece.clear();
            piece.push(if ends_line { b'\n' } else { b' ' });
        } else if self.syntax == Syntax::Yaml {
            // Only JSON may be all on one line.
            if self.column > limits::OBJECT_BYTES {
                return Err(io::Error::other(limits::too_large("a line")));
            }
            digits::tag_as_text(piece);
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Quiet<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() {
            self.next_piece()?;
        }
        self.piece.read(buffer)
    }
}
