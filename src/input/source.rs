//! Where bytes come from: a file, a `.gz`, standard input, or the binary itself.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::{limits, remarks};
use crate::diagnostics::{Progress, Unwatched};

/// Files by name, which refer to each other by those names.
pub type Bundle = &'static [(&'static str, &'static [u8])];

#[derive(Clone, Debug)]
pub enum Source {
    Path(PathBuf),
    Stdin,
    Embedded(Bundle, String),
}

impl From<&Path> for Source {
    fn from(path: &Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::Path(path.into()) }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Embedded(_, name) => f.write_str(name),
        }
    }
}

impl Source {
    /// A path that this file names.
    pub fn neighbour(&self, path: &Path) -> Self {
        match self {
            Self::Embedded(bundle, _) => Self::Embedded(bundle, path.display().to_string()),
            Self::Path(own) if path != Path::new("-") => Self::Path(own.parent().unwrap_or(own).join(path)),
            _ => path.into(),
        }
    }

    /// Itself, or for a folder the YAML and JSON files in it and below it, by name.
    pub fn files(&self) -> Result<Vec<Self>> {
        let Some(folder) = self.path().filter(|path| path.is_dir()) else { return Ok(vec![self.clone()]) };
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let mut files = Vec::new();
        for entry in
            walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
        {
            let entry = entry.with_context(|| self.to_string())?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let is_manifest =
                [".yaml", ".yml", ".json"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending));
            files.extend((is_manifest && entry.file_type().is_file()).then(|| Self::Path(entry.into_path())));
        }
        ensure!(!files.is_empty(), "{self}: the folder holds no .yaml, .yml or .json file");
        Ok(files)
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// Its bytes on disk. If it cannot be read, opening it tells why.
    pub fn size(&self) -> u64 {
        self.path().and_then(|path| path.metadata().ok()).map_or(0, |metadata| metadata.len())
    }

    /// As UTF-8, unpacked. `progress` advances by the bytes that are read from disk.
    pub fn open<'a>(&self, progress: &'a dyn Progress) -> Result<Box<dyn Read + 'a>> {
        let raw: Box<dyn Read + 'a> = match self {
            Self::Path(path) if path.is_dir() => bail!("this is a folder, and a file is needed"),
            Self::Path(path) => Box::new(Reported { file: File::open(path)?, progress }),
            Self::Stdin => Box::new(io::stdin()),
            Self::Embedded(bundle, name) => {
                Box::new(bundle.iter().find(|file| file.0 == name).context("no such built-in file")?.1)
            }
        };
        let packed = Rc::new(Cell::new(0));
        let mut raw = BufReader::new(Counted(raw, packed.clone()));
        match raw.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            true => decoded(BufReader::new(Unpacked { inner: MultiGzDecoder::new(raw), packed, unpacked: 0 })),
            false => decoded(raw),
        }
    }

    /// The same, without the warnings that a tool printed before its output.
    pub fn open_output<'a>(&self, progress: &'a dyn Progress) -> Result<impl Read + use<'a>> {
        Ok(remarks::without_leading(BufReader::new(self.open(progress)?))?)
    }

    /// The whole of a small file.
    pub fn text(&self) -> Result<String> {
        let mut bytes = Vec::new();
        self.open_output(&Unwatched)?.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= limits::FILE_BYTES,
            "the file is over the limit of {} MiB",
            limits::FILE_BYTES >> 20
        );
        let text = String::from_utf8_lossy(&bytes).into_owned();
        ensure!(!text.trim().is_empty(), "the file is empty");
        Ok(text)
    }

    /// Parses the whole of a small file, and names it in any error.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.text().and_then(|text| parse(&text)).with_context(|| self.to_string())
    }
}

/// Without a byte-order mark, UTF-16 shows by the zeros beside its first letters.
fn decoded<'a>(mut bytes: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
    let unmarked = match bytes.fill_buf()? {
        [1..=127, 0, 1..=127, 0, ..] => Some(UTF_16LE),
        [0, 1..=127, 0, 1..=127, ..] => Some(UTF_16BE),
        _ => None,
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().encoding(unmarked).build(bytes)))
}

struct Reported<'a> {
    file: File,
    progress: &'a dyn Progress,
}

impl Read for Reported<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&read| self.progress.advance(read as u64))
    }
}

struct Counted<R>(R, Rc<Cell<u64>>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.set(self.1.get() + read as u64))
    }
}

struct Unpacked<R> {
    inner: R,
    packed: Rc<Cell<u64>>,
    unpacked: u64,
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |error: io::Error| io::Error::other(format!("the gzip data is cut off or damaged ({error})"));
        let read = self.inner.read(buffer).map_err(damaged)?;
        self.unpacked += read as u64;
        match self.unpacked > (64 << 20) + self.packed.get() * limits::UNPACK_RATIO {
            true => Err(io::Error::other(format!(
                "it unpacks to over the limit of {} times its size",
                limits::UNPACK_RATIO
            ))),
            false => Ok(read),
        }
    }
}
