//! Exports and saved forks. The files are those that `run` writes.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::past::Past;
use crate::input::{self, Request, RunSpec};
use crate::objects::Time;
use crate::report::output::Output;
use crate::report::outputs::Outputs;
use crate::study::finished::Finished;

#[derive(Clone)]
pub enum FileContent {
    Csv(Arc<Finished>),
    Page(Arc<Finished>),
    Snapshot(Past, Time),
    Scenario(Box<Request>),
}

#[derive(Clone)]
pub struct Order {
    pub content: FileContent,
    pub description: Option<String>,
    pub path: PathBuf,
    pub spec: Arc<RunSpec>,
    pub may_overwrite: bool,
}

pub enum WriteOutcome {
    Done(Vec<PathBuf>),
    /// Nothing was written, as these exist.
    InTheWay(Vec<PathBuf>),
}

impl Order {
    pub fn carry_out(&self) -> Result<WriteOutcome> {
        let description = self.description.as_deref();
        let parts = match &self.content {
            FileContent::Scenario(request) => input::standalone(request, description, &self.path)?,
            _ => vec![(self.path.clone(), Vec::new())],
        };
        let mut outputs = parts.iter().map(|it| Output::create(&it.0, &self.spec.files)).collect::<Result<Vec<_>>>()?;
        let paths = Vec::from_iter(parts.iter().map(|it| it.0.clone()));
        let existing = Vec::from_iter(paths.iter().filter(|path| path.symlink_metadata().is_ok()).cloned());
        if !existing.is_empty() && !self.may_overwrite {
            return Ok(WriteOutcome::InTheWay(existing));
        }
        for (file, (_, bytes)) in outputs.iter_mut().zip(&parts) {
            match &self.content {
                FileContent::Scenario(_) => file.write_all(bytes)?,
                FileContent::Csv(finished) => Outputs::new(finished, &self.spec)?.write_csv(file)?,
                FileContent::Page(finished) => Outputs::new(finished, &self.spec)?.write_page(description, file)?,
                FileContent::Snapshot(past, time) => {
                    let simulation = past.cluster(*time).context("the simulation has not begun")?;
                    input::export::snapshot(&simulation, &self.path, file)?;
                }
            }
        }
        Output::commit_all(outputs.into_iter().map(Some))?;
        Ok(WriteOutcome::Done(paths))
    }
}
