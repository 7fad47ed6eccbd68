//! A file that appears whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

use crate::input::Source;

pub struct Output {
    pub path: PathBuf,
    writer: BufWriter<Sink>,
}

enum Sink {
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
            Ok(existing) if !existing.is_file() => OpenOptions::new().write(true).open(path).map(Sink::Direct),
            _ => AtomicWriteFile::open(real).map(Sink::Replaced),
        };
        Ok(Self { path: path.into(), writer: BufWriter::new(target.with_context(|| path.display().to_string())?) })
    }

    /// One for each path that is given.
    pub fn each<const N: usize>(paths: [&Option<PathBuf>; N], inputs: &[Source]) -> Result<[Option<Self>; N]> {
        let (mut outputs, mut seen) = ([const { None }; N], std::collections::BTreeSet::new());
        for (output, path) in outputs.iter_mut().zip(paths).filter_map(|(output, path)| Some((output, path.as_ref()?)))
        {
            let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            ensure!(seen.insert(real), "{}: two outputs name the same file", path.display());
            *output = Some(Self::create(path, inputs)?);
        }
        Ok(outputs)
    }

    /// Lets its owner alone read it. This has to come before anything is written.
    pub fn keep_private(&self) -> Result<()> {
        let Sink::Replaced(file) = self.writer.get_ref() else { return Ok(()) };
        file.as_file().set_permissions(Permissions::from_mode(0o600)).with_context(|| self.path.display().to_string())
    }

    /// All are written out before any takes its place, so that a full disk replaces none.
    pub fn commit_all(outputs: impl IntoIterator<Item = Option<Self>>) -> Result<()> {
        let mut outputs: Vec<_> = outputs.into_iter().flatten().collect();
        outputs.iter_mut().try_for_each(|it| it.writer.flush().with_context(|| it.path.display().to_string()))?;
        outputs.into_iter().try_for_each(Self::commit)
    }

    pub fn commit(self) -> Result<()> {
        let done = self.writer.into_inner().map_err(io::IntoInnerError::into_error).and_then(|target| match target {
            Sink::Replaced(file) => file.commit(),
            Sink::Direct(_) => Ok(()),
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

impl Write for Sink {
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
