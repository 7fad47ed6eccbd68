//! What a cluster was asked to run, and which nodes it had: from CSV, Prometheus, periodic dumps or SimKube.

mod dumps;
mod fit;
mod flatten;
mod msgpack;
mod observed;
mod owners;
mod pods;
mod prometheus;
mod replicas;
mod simkube;
#[cfg(test)]
mod tests;
mod timeline;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use self::flatten::{Flat, import};
pub use self::observed::Observation;
use super::limits;
use super::source::Source;
use super::trace::Trace;
use crate::diagnostics::{Code, Progress, Unwatched, Warning, some_of};
use crate::objects::{Span, Sym, Time};

/// How much of a file is looked at to tell its format.
const HEAD_BYTES: u64 = 16 << 10;
const ENDINGS: [&str; 10] = ["json", "jsonl", "yaml", "yml", "txt", "csv", "tsv", "sktrace", "msgpack", "out"];

#[derive(Default)]
pub struct History {
    pub trace: Trace,
    /// Machines wrote it, so a name that the snapshot lacks is no slip of the pen.
    is_recorded: bool,
    /// The files of the earliest dump, and when it was taken.
    pub first_dump: Option<(Vec<Source>, Time)>,
    /// By time.
    pub observed: Vec<Observation>,
    pub files: Vec<Source>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Csv,
    Prometheus,
    SimKube,
    Dump,
}

impl Format {
    fn of(head: &[u8]) -> Self {
        let text = String::from_utf8_lossy(head);
        let mut marks = text.chars().filter(|c| !c.is_whitespace());
        let is_json = matches!((marks.next(), marks.next()), (Some('[' | '{'), Some('{' | '"' | '}' | ']') | None));
        let is_manifest = |line: &str| {
            let line = line.trim_start_matches(['-', ' ', '{']);
            ["apiVersion:", "kind:", "items:"].iter().any(|key| line.starts_with(key))
        };
        match head.first() {
            Some(0x80..=0x9f | 0xdc..=0xdf) => Self::SimKube,
            _ if is_json && text.contains("\"applied_objs\"") => Self::SimKube,
            _ if is_json && (text.contains("\"metadata\"") || text.contains("\"apiVersion\"")) => Self::Dump,
            _ if is_json => Self::Prometheus,
            _ if text.lines().any(is_manifest) => Self::Dump,
            _ => Self::Csv,
        }
    }
}

/// The line at which JSON begins, behind what a chat or a wiki puts before it.
fn wrapped_json(bytes: &[u8]) -> Option<usize> {
    let is_wrapping =
        |line: &[u8]| line.is_empty() || ["#", "//", "```"].iter().any(|it| line.starts_with(it.as_bytes()));
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let (line, number) = lines.zip(1..).find(|it| !is_wrapping(it.0))?;
    matches!(line, [b'{' | b'['] | [b'{' | b'[', b'{' | b'"', ..]).then_some(number)
}

/// The files of a history, each read as far as it can be without the others.
#[derive(Default)]
struct Parts {
    traces: Vec<Trace>,
    series: Vec<prometheus::Series>,
    /// Each with the folder in which it was found.
    dumps: Vec<(Source, Option<Source>)>,
    has_simkube: bool,
    warnings: Vec<Warning>,
    files: Vec<Source>,
}

impl Parts {
    fn read(sources: &[Source]) -> Result<Self> {
        let mut parts = Self::default();
        for source in sources {
            let folder = source.path().filter(|path| path.is_dir());
            for file in folder.map_or_else(|| Ok(vec![source.clone()]), files_in)? {
                parts.add(&file, folder.map(|_| source)).with_context(|| file.to_string())?;
                parts.files.push(file);
            }
        }
        Ok(parts)
    }

    fn add(&mut self, file: &Source, folder: Option<&Source>) -> Result<()> {
        let (mut reader, mut bytes) = (file.open(&Unwatched)?, Vec::new());
        reader.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
        let format = Format::of(&bytes);
        if format == Format::Dump {
            ensure!(file.path().is_some(), "this is one dump, and a history needs a folder of them");
            self.dumps.push((file.clone(), folder.cloned()));
            return Ok(());
        }
        reader.take(limits::FILE_BYTES).read_to_end(&mut bytes)?;
        let most = limits::FILE_BYTES;
        ensure!(bytes.len() as u64 <= most, "the file is over the limit of {} MiB", most >> 20);
        self.parse(format, &bytes, Sym::new(&file.to_string()))
    }

    fn parse(&mut self, format: Format, bytes: &[u8], file: Sym) -> Result<()> {
        ensure!(!bytes.trim_ascii().is_empty(), "the file is empty");
        let text = || String::from_utf8_lossy(bytes);
        match format {
            Format::Prometheus => self.series.extend(prometheus::parse(&text(), file, &mut self.warnings)?),
            Format::SimKube => {
                self.traces.push(simkube::parse(bytes, file)?);
                self.has_simkube = true;
            }
            Format::Csv if let Some(line) = wrapped_json(bytes) => {
                bail!("line {line}: JSON begins here; remove the comments or Markdown fences around it")
            }
            Format::Csv | Format::Dump => self.traces.push(Trace::parse(&text(), file)?),
        }
        Ok(())
    }

    fn into_history(mut self, progress: &dyn Progress) -> Result<History> {
        let is_recorded = self.has_simkube || !self.series.is_empty() || !self.dumps.is_empty();
        let mut history = History { is_recorded, files: self.files, ..History::default() };
        if let ([], [], [], [file, ..]) = (&self.series[..], &self.traces[..], &self.dumps[..], &history.files[..]) {
            bail!("{file}: the query matched no series, so the history is empty");
        }
        if !self.series.is_empty() {
            self.traces.push(prometheus::trace(&self.series)?);
            let of_nodes: Vec<_> = self.series.iter().filter(|series| observed::is_about_nodes(series)).collect();
            history.observed = observed::of_series(&of_nodes, &mut self.warnings)?;
        }
        if !self.dumps.is_empty() {
            let dumps = dumps::read(&self.dumps, progress, &mut self.warnings)?;
            if let [only] = &dumps[..] {
                bail!("{}: this is one dump, and a history needs two or more, taken at different times", only.files[0]);
            }
            self.traces.push(dumps::trace(&dumps)?);
            history.first_dump = dumps.first().map(|dump| (dump.files.clone(), dump.at));
            history.observed = dumps.into_iter().filter_map(|dump| dump.observation).collect();
        }
        history.trace = merged(self.traces)?;
        history.trace.warnings.extend(self.warnings);
        Ok(history)
    }
}

fn files_in(folder: &Path) -> Result<Vec<Source>> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut files = Vec::new();
    for entry in
        walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        let entry = entry.with_context(|| folder.display().to_string())?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let suits = name.trim_end_matches(".gz").rsplit_once('.').is_none_or(|(_, ending)| ENDINGS.contains(&ending));
        files.extend((suits && entry.file_type().is_file()).then(|| Source::Path(entry.into_path())));
    }
    ensure!(!files.is_empty(), "{}: the folder holds no file that ends in {}", folder.display(), ENDINGS.join(", "));
    Ok(files)
}

/// Traces with dates keep their distance; the others begin with the earliest.
fn merged(traces: Vec<Trace>) -> Result<Trace> {
    let mut all = Trace { beginning: traces.iter().filter_map(|trace| trace.beginning).min(), ..Trace::default() };
    for mut trace in traces {
        let delay = trace.beginning.zip(all.beginning).map_or(Span::ZERO, |(own, first)| own - first);
        trace.move_times(|at| at + delay);
        all.rows.append(&mut trace.rows);
        all.events.append(&mut trace.events);
        all.warnings.append(&mut trace.warnings);
        all.until = all.until.max(trace.until);
    }
    check_size(all.rows.len() + all.events.len())?;
    Ok(all)
}

fn check_size(rows: usize) -> Result<()> {
    ensure!(rows <= limits::EVENTS, "the trace has over {} rows, which is the limit", limits::EVENTS);
    Ok(())
}

impl History {
    pub fn read(sources: &[Source], progress: &dyn Progress) -> Result<Self> {
        Parts::read(sources)?.into_history(progress)
    }

    /// Takes what to compare with from other files than the trace's. `is_idle` if nothing else drives the replay.
    pub fn observe(&mut self, sources: &[Source], is_idle: bool, progress: &dyn Progress) -> Result<()> {
        if !sources.is_empty() {
            let mut parts = Parts::read(sources)?;
            ensure!(
                parts.traces.is_empty() && parts.dumps.is_empty() != parts.series.is_empty(),
                "{}: --observed takes either dumps, or Prometheus replies with at least one series",
                some_of(sources)
            );
            let warnings = &mut self.trace.warnings;
            self.observed = observed::of_series(&Vec::from_iter(&parts.series), warnings)?;
            warnings.append(&mut parts.warnings);
            let dumps = dumps::read(&parts.dumps, progress, warnings)?;
            if is_idle && self.files.is_empty() && dumps.len() > 1 {
                let mut trace = dumps::trace(&dumps)?;
                trace.warnings.append(warnings);
                (self.trace, self.is_recorded) = (trace, true);
            }
            self.first_dump = self.first_dump.take().or(dumps.first().map(|dump| (dump.files.clone(), dump.at)));
            self.observed.extend(dumps.into_iter().filter_map(|dump| dump.observation));
            self.files.extend(parts.files);
        }
        ensure!(
            !self.observed.is_empty(),
            "there is nothing to compare with: give a folder of dumps that hold nodes, or --observed FILE"
        );
        Ok(())
    }

    /// Keeps to the clock: what came before `now` has happened by then, and the rest happens when it did.
    pub fn begin_at(&mut self, now: Time) {
        let trace = &mut self.trace;
        let Some(beginning) = trace.beginning.replace(now) else { return };
        trace.rows.retain(|row| row.end.is_none_or(|end| beginning + end > now));
        trace.events.sort_by_key(|event| event.at);
        trace.move_times(|at| if at == Span::ZERO { at } else { (beginning + at).max(now) - now });
        if beginning > now + Span::minutes(5) {
            trace.warnings.push(Warning::new(
                Code::HistoryBeginsLate,
                format!(
                    "The history begins at {beginning}, after the first dump; its first load is assumed from {now} on."
                ),
            ));
        }
    }
}
