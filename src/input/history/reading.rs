//! Reads the files of a history, each by its format, and joins them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::format::{Format, HEAD_BYTES, wrapped_json};
use super::observed_table::ObservedTable;
use super::recorded::History;
use super::series::TimeSeries;
use super::{dumps, observed, prometheus, simkube};
use crate::diagnostics::{Progress, Unwatched, Warning, some_of};
use crate::input::limits;
use crate::input::source::Source;
use crate::input::trace::Trace;
use crate::objects::Sym;

const ENDINGS: [&str; 10] = ["json", "jsonl", "yaml", "yml", "txt", "csv", "tsv", "sktrace", "msgpack", "out"];

/// The files of a history, each read as far as it can be without the others.
#[derive(Default)]
pub(super) struct HistoryFiles {
    pub traces: Vec<Trace>,
    pub series: Vec<TimeSeries>,
    /// Each with the folder in which it was found.
    pub dumps: Vec<(Source, Option<Source>)>,
    /// If the files tell what was observed, their CSVs go here.
    pub observed_table: Option<ObservedTable>,
    pub has_simkube: bool,
    pub warnings: Vec<Warning>,
    pub files: Vec<Source>,
}

impl HistoryFiles {
    fn read(sources: &[Source], observed_table: Option<ObservedTable>) -> Result<Self> {
        let mut parts = Self { observed_table, ..Self::default() };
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
        let (mut reader, mut bytes) = (file.open_output(&Unwatched)?, Vec::new());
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

    pub(super) fn parse(&mut self, format: Format, bytes: &[u8], file: Sym) -> Result<()> {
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
            Format::Csv if let Some(table) = &mut self.observed_table => table.read(&text())?,
            Format::Csv | Format::Dump => self.traces.push(Trace::parse(&text(), file)?),
        }
        Ok(())
    }

    pub(super) fn into_history(mut self, progress: &dyn Progress) -> Result<History> {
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
        history.trace = Trace::merged(self.traces)?;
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

impl History {
    pub fn read(sources: &[Source], progress: &dyn Progress) -> Result<Self> {
        HistoryFiles::read(sources, None)?.into_history(progress)
    }

    /// Takes what to compare with from other files than the trace's. `is_idle` if nothing else drives the replay.
    pub fn observe(&mut self, sources: &[Source], is_idle: bool, progress: &dyn Progress) -> Result<()> {
        if !sources.is_empty() {
            let mut parts = HistoryFiles::read(sources, Some(ObservedTable::default()))?;
            self.observed_table = parts.observed_table.unwrap_or_default();
            let given = [!parts.dumps.is_empty(), !parts.series.is_empty()];
            ensure!(
                parts.traces.is_empty()
                    && given != [true; 2]
                    && (given != [false; 2] || !self.observed_table.is_empty()),
                "{}: --observed takes a CSV of time, nodes and cost, and either dumps or Prometheus replies with at least one series",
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
            !self.observed.is_empty() || !self.observed_table.is_empty(),
            "there is nothing to compare with: give a folder of dumps that hold nodes, or --observed FILE"
        );
        Ok(())
    }
}
