//! Wall time and peak memory of a process. Each runs by itself, so that none inherits another's memory.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;
use serde_saphyr::{Budget, Options};

pub const BINARY: &str = env!("CARGO_BIN_EXE_sandtable");
/// A command is run up to five times, but not begun again after this many seconds.
const PATIENCE: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Measure {
    pub seconds: f64,
    pub megabytes: f64,
    /// The seconds and megabytes of the other build, if there is one.
    pub baseline: Option<(f64, f64)>,
}

/// Another build of sandtable, which does every piece of work right after this one.
pub static BASELINE: OnceLock<PathBuf> = OnceLock::new();

pub fn median(mut once: impl FnMut() -> Result<Measure>) -> Result<Measure> {
    let mut runs = Vec::<Measure>::new();
    while runs.len() < 5 && runs.iter().map(|run| run.seconds).sum::<f64>() < PATIENCE {
        runs.push(once()?);
    }
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(runs[(runs.len() - 1) / 2])
}

fn run(command: &mut Command) -> Result<Measure> {
    let began = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers outlive the call.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    let seconds = began.elapsed().as_secs_f64();
    ensure!(status == 0, "{command:?}: {}", child.stderr.map(std::io::read_to_string).transpose()?.unwrap_or_default());
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Ok(Measure { seconds, megabytes: usage.ru_maxrss as f64 * unit / 1e6, baseline: None })
}

fn timed(binary: &Path, folder: &Path, arguments: &str) -> Result<Measure> {
    median(|| run(Command::new(binary).current_dir(folder).args(arguments.split(' ')).arg("--json")))
}

/// For work that the other build may be unable to do.
pub fn alone(folder: &Path, arguments: &str) -> Result<Measure> {
    timed(Path::new(BINARY), folder, arguments)
}

pub fn sandtable(folder: &Path, arguments: &str) -> Result<Measure> {
    let of = |binary: &Path| timed(binary, folder, arguments);
    let (own, baseline) = (of(Path::new(BINARY))?, BASELINE.get().map(|binary| of(binary)).transpose()?);
    Ok(Measure { baseline: baseline.map(|other| (other.seconds, other.megabytes)), ..own })
}

pub fn bare(file: &Path) -> Result<Measure> {
    median(|| run(Command::new(std::env::current_exe()?).arg("--bare").arg(file)))
}

/// The least that any reader with these parsers has to do.
pub fn parse(file: &Path) -> Result<()> {
    if file.extension().is_some_and(|it| it == "json") {
        return Ok(serde_json::from_slice::<IgnoredAny>(&fs::read(file)?).map(drop)?);
    }
    let (mut options, mut budget) = (Options::default(), Budget::default());
    (budget.max_nodes, budget.max_events) = (usize::MAX, usize::MAX);
    (budget.max_total_scalar_bytes, budget.max_reader_input_bytes) = (usize::MAX, None);
    (options.budget, options.with_snippet) = (Some(budget), false);
    let mut reader = BufReader::new(File::open(file)?);
    Ok(serde_saphyr::read_with_options::<_, IgnoredAny>(&mut reader, options).try_for_each(|it| it.map(drop))?)
}
