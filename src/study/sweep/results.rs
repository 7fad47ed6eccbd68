//! The file of a sweep's finished runs, as JSON Lines: a heading, then a line for each run as it ends.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Done, Plan, SweepOutline};
use crate::diagnostics::{Warning, some_of};
use crate::sim::pricing::CostStatus;
use crate::study::summary::{Figure, Summary};

/// How every heading begins.
const OPENING: &[u8] = b"{\"sweepOf\":";
const LINE_BYTES: u64 = 64 << 20;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Heading {
    /// The fingerprint of the inputs.
    sweep_of: String,
    outline: SweepOutline,
}

#[derive(Serialize, Deserialize)]
struct Line<S> {
    run: usize,
    summary: S,
}

pub struct Results {
    path: PathBuf,
    file: Mutex<File>,
}

impl Heading {
    fn of(plan: &Plan) -> Result<Self> {
        Ok(Self { sweep_of: plan.fingerprint()?, outline: plan.outline.clone() })
    }
}

impl Results {
    /// With the runs that it holds already.
    pub fn open(path: &Path, plan: &Plan) -> Result<(Self, Done)> {
        let (heading, mut done) = (Heading::of(plan)?, Done::new());
        let mut open = || {
            let is_file = path != Path::new("-") && fs::metadata(path).ok().is_none_or(|it| it.is_file());
            ensure!(is_file, "results need a plain file");
            let mut file = File::options().read(true).append(true).create(true).open(path)?;
            // Some shared volumes have no locks; that is no reason to stop.
            ensure!(!matches!(file.try_lock(), Err(TryLockError::WouldBlock)), "another sweep is writing to it");
            let (found, whole) = read(&file, &mut done)?;
            ensure!(
                found.as_ref().is_none_or(|found| *found == heading),
                "it holds the results of other inputs, another grid or another version; remove it, or name another file"
            );
            file.set_len(whole)?;
            if found.is_none() {
                write_line(&mut file, &heading)?;
            }
            Ok(file)
        };
        let file = open().with_context(|| path.display().to_string())?;
        Ok((Self { path: path.into(), file: file.into() }, done))
    }

    pub fn append(&self, run: usize, summary: &Summary) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        write_line(&mut file, &Line { run, summary }).with_context(|| self.path.display().to_string())
    }
}

/// A write that fails halfway is taken back, so that another thread's line does not follow a torn one.
fn write_line(file: &mut File, value: &impl Serialize) -> Result<()> {
    let (line, length) = (serde_json::to_string(value)? + "\n", file.metadata()?.len());
    Ok(file.write_all(line.as_bytes()).inspect_err(|_| _ = file.set_len(length))?)
}

/// The heading, and how many bytes are in whole lines. An interruption may have torn the last one.
fn read(file: &File, done: &mut Done) -> Result<(Option<Heading>, u64)> {
    let (mut reader, mut heading, mut whole) = (BufReader::new(file), None::<Heading>, 0);
    let is_ours = reader.fill_buf()?.iter().zip(OPENING).all(|(found, expected)| found == expected);
    ensure!(is_ours, "this is not a file that sweep --results wrote");
    for number in 1.. {
        let mut line = Vec::new();
        let length = reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        ensure!(length < LINE_BYTES, "line {number} is over the limit of {} MiB", LINE_BYTES >> 20);
        if !line.ends_with(b"\n") {
            break;
        }
        whole += length;
        take_in(&line, &mut heading, done).with_context(|| format!("line {number} is damaged"))?;
    }
    Ok((heading, whole))
}

/// Files that were joined end to end have their heading more than once.
fn take_in(line: &[u8], heading: &mut Option<Heading>, done: &mut Done) -> Result<()> {
    if line.starts_with(OPENING) {
        let found: Heading = serde_json::from_slice(line)?;
        found.outline.grid.check()?;
        ensure!(heading.as_ref().is_none_or(|first| *first == found), "it begins another sweep");
        *heading = Some(found);
    } else if !line.trim_ascii().is_empty() {
        let Line::<Summary> { run, mut summary } = serde_json::from_slice(line)?;
        ensure!(heading.as_ref().is_some_and(|it| run < it.outline.grid.runs()), "the grid has no run {run}");
        let is_there = |figure: &Figure| summary.figures.contains_key(figure) || !figure.is_always_stored();
        ensure!(Figure::ALL.iter().all(is_there), "it lacks some figures");
        // Stored results may tell of unpriced nodes only in a warning, and may lack its code.
        let tells = |warning: &Warning| warning.message.contains("and so missing from every cost");
        if summary.pricing.is_complete() && summary.warnings.iter().any(tells) {
            summary.pricing.status = CostStatus::new(true, summary.figure(Figure::TotalCost) > 0.0);
        }
        done.insert(run, summary);
    }
    Ok(())
}

/// Every run of one sweep, from the files of its shards. With a plan, they must be of that sweep.
pub fn merge(paths: &[PathBuf], plan: Option<&Plan>) -> Result<(SweepOutline, Done)> {
    let (mut first, mut done) = (plan.map(Heading::of).transpose()?, Done::new());
    for path in paths {
        let mut take = || {
            let Some(found) = read(&File::open(path)?, &mut done)?.0 else { return Ok(()) };
            ensure!(
                first.as_ref().is_none_or(|it| *it == found),
                "it holds the results of other inputs or another grid"
            );
            first = Some(found);
            Ok(())
        };
        take().with_context(|| path.display().to_string())?;
    }
    let Some(Heading { outline, .. }) = first else { bail!("--merge: the files hold no results") };
    let runs = outline.grid.runs();
    ensure!(
        done.len() == runs,
        "--merge: the files hold {} of {runs} runs, and lack number {}; give every shard's file, and run an interrupted shard again",
        done.len(),
        some_of((0..runs).filter(|run| !done.contains_key(run)))
    );
    Ok((outline, done))
}
