//! Blanks out what tools print between objects: the logs of `kubectl cluster-info dump`, and Helm's notes.

use std::io::{self, BufRead, Read};

use memchr::memmem;

use crate::input::limits;

const PIECE: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Objects,
    Logs,
    /// What Helm says of a release before its first document.
    Preamble,
    Notes,
}

pub struct Quiet<R> {
    inner: R,
    part: Part,
    is_helms: bool,
    /// JSON may be all on one line.
    longest_line: usize,
    column: usize,
    piece: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Quiet<R> {
    pub fn new(mut inner: R, is_json: bool) -> io::Result<Self> {
        let start = inner.fill_buf()?;
        let is_helms = ["NAME: ", "Release \"", "Pulled: "].iter().any(|word| start.starts_with(word.as_bytes()));
        let part = if is_helms { Part::Preamble } else { Part::Objects };
        let longest_line = if is_json { usize::MAX } else { limits::OBJECT_BYTES };
        Ok(Self { inner, part, is_helms, longest_line, column: 0, piece: io::Cursor::default() })
    }

    /// Lines stay, so that their numbers hold.
    fn next_piece(&mut self) -> io::Result<()> {
        self.piece.set_position(0);
        let piece = self.piece.get_mut();
        piece.clear();
        if (&mut self.inner).take(PIECE).read_until(b'\n', piece)? == 0 {
            return match self.part {
                Part::Logs => Err(io::Error::other("the file is cut off inside a container's logs")),
                _ => Ok(()),
            };
        }
        let begins = |word: &str| self.column == 0 && piece.starts_with(word.as_bytes());
        let (is_kept, next) = match self.part {
            // A log need not end its last line.
            Part::Logs if memmem::find(piece, b"==== END logs for ").is_some() => (false, Part::Objects),
            Part::Preamble if begins("---") => (true, Part::Objects),
            Part::Objects if begins("==== START logs for ") => (false, Part::Logs),
            Part::Objects if self.is_helms && begins("NOTES:") => (false, Part::Notes),
            Part::Objects => (!begins("Cluster info dumped to ") && !begins("MANIFEST:"), Part::Objects),
            other => (false, other),
        };
        let ends_line = piece.ends_with(b"\n");
        (self.part, self.column) = (next, if ends_line { 0 } else { self.column + piece.len() });
        if !is_kept {
            piece.clear();
            piece.push(if ends_line { b'\n' } else { b' ' });
        }
        match is_kept && self.column > self.longest_line {
            true => Err(io::Error::other(limits::too_large("a line"))),
            false => Ok(()),
        }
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
