//! A file that appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

use crate::input::Source;

pub struct Output {
    pub path: PathBuf,
    writer: BufWriter<Target>,
}

enum Target {
    Replaced(AtomicWriteFile),
    /// A device or a pipe cannot be replaced.
    Direct(File),
}

impl Output {
    /// Fails early, before the work whose result it is to hold.
    pub fn create(path: &Path, inputs: &[Source]) -> Result<Self> {
        ensure!(path != Path::new("-"), "-: standard output holds the answer, so give the name of a file");
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let is_input = inputs
            .iter()
            .filter_map(Source::path)
            .any(|input| fs::canonicalize(input).is_ok_and(|input| input == real));
        ensure!(!is_input, "{}: this is an input, and inputs are never written to", path.display());
        let target = match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => OpenOptions::new().write(true).open(path).map(Target::Direct),
            _ => AtomicWriteFile::open(real).map(Target::Replaced),
        };
        Ok(Self { path: path.into(), writer: BufWriter::new(target.with_context(|| path.display().to_string())?) })
    }

    pub fn commit(self) -> Result<()> {
        let done = self.writer.into_inner().map_err(io::IntoInnerError::into_error).and_then(|target| match target {
            Target::Replaced(file) => file.commit(),
            Target::Direct(_) => Ok(()),
        });
        done.with_context(|| self.path.display().to_string())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer
            .write(bytes)
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Replaced(file) => file.write(bytes),
            Self::Direct(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
