//! Commands that write files for others: a scrubbed dump, the scenario's schema, shell completions.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::progress::Bar;
use crate::input::scrub::Names;
use crate::input::{self, Source, export};
use crate::report::output::Output;

#[derive(Args)]
pub struct ScrubOptions {
    /// Kubernetes objects in YAML or JSON: a file (also .gz), a folder or -
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same, as other commands take it; repeatable
    #[arg(long, value_name = "PATH")]
    snapshot: Vec<PathBuf>,
    /// JSON, or YAML if named so; packed if it ends in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write what each stand-in replaces, as JSON, to keep for yourself
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
}

pub fn scrub(options: ScrubOptions) -> Result<()> {
    let sources: Vec<Source> =
        options.paths.iter().chain(&options.snapshot).map(|path| path.as_path().into()).collect();
    ensure!(!sources.is_empty(), "there is nothing to scrub: give --snapshot FILE");
    let files = sources.iter().map(Source::files).collect::<Result<Vec<_>>>()?.concat();
    let [mut dump, mut key] = Output::each([&options.output, &options.names], &files)?;
    key.iter().try_for_each(Output::keep_private)?;
    let objects = input::objects(&sources, &Bar::default())?;
    let (mut names, mut stdout) = (Names::of(&objects)?, BufWriter::new(io::stdout().lock()));
    let to: &mut dyn Write = if let Some(file) = &mut dump { file } else { &mut stdout };
    export::write(
        objects.iter().map(|object| names.scrub(object)),
        options.output.as_deref().unwrap_or(Path::new("")),
        to,
    )?;
    let pairs: std::collections::BTreeMap<_, _> = names.pairs().collect();
    key.iter_mut().try_for_each(|file| serde_json::to_writer_pretty(file, &pairs))?;
    stdout.flush()?;
    Output::commit_all([dump, key])
}

pub fn schema() -> Result<()> {
    Ok(writeln!(io::stdout(), "{:#}", input::schema().as_value())?)
}

pub fn completions(shell: clap_complete::Shell, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "sandtable", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
