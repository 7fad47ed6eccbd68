//! Exports and saved forks. The files are those that `run` writes.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::bookmarks::Past;
use crate::input::{self, Request, Source};
use crate::objects::{Object, Time};
use crate::report;
use crate::report::fleet::run::{FleetAnswer, write_csv};
use crate::report::html::run::RunPage;
use crate::report::output::Output;
use crate::study::expect;
use crate::tui::run::Report;

#[derive(Clone)]
pub enum Content {
    Csv(Arc<Report>),
    Page(Arc<Report>),
    Snapshot(Past, Time),
    Scenario(Box<Request>),
}

#[derive(Clone)]
pub struct Order {
    pub content: Content,
    pub description: Option<String>,
    pub path: PathBuf,
    pub inputs: Vec<Source>,
    pub may_overwrite: bool,
}

pub enum Written {
    Done(Vec<PathBuf>),
    /// Nothing was written, as these exist.
    InTheWay(Vec<PathBuf>),
}

impl Order {
    pub fn carry_out(&self) -> Result<Written> {
        let description = self.description.as_deref();
        let parts = match &self.content {
            Content::Scenario(request) => input::standalone(request, description, &self.path)?,
            _ => vec![(self.path.clone(), Vec::new())],
        };
        let mut outputs = parts.iter().map(|it| Output::create(&it.0, &self.inputs)).collect::<Result<Vec<_>>>()?;
        let paths = Vec::from_iter(parts.iter().map(|it| it.0.clone()));
        let existing = Vec::from_iter(paths.iter().filter(|path| path.symlink_metadata().is_ok()).cloned());
        if !existing.is_empty() && !self.may_overwrite {
            return Ok(Written::InTheWay(existing));
        }
        for (file, (_, bytes)) in outputs.iter_mut().zip(&parts) {
            match &self.content {
                Content::Scenario(_) => file.write_all(bytes)?,
                Content::Csv(report) if let Some(fleet) = &report.fleet => write_csv(fleet, file)?,
                Content::Page(report) if let Some(fleet) = &report.fleet => {
                    let expect = &expect::check(&report.expect, &report::fleet::run::document(fleet)?)?;
                    report::html::write(&FleetAnswer::new(fleet, expect), description, &fleet.total.warnings, file)?;
                }
                Content::Csv(report) => report::csv::write(&report.finished.outcome, file)?,
                Content::Page(report) => {
                    let Report { finished, events, expect, .. } = &**report;
                    let expect = &expect::check(expect, &report::run::document(finished)?)?;
                    report::html::write(&RunPage { finished, expect, events }, description, &finished.warnings, file)?;
                }
                Content::Snapshot(past, time) => {
                    let objects = past.cluster(*time).context("the simulation has not begun")?.objects();
                    input::export::write(objects.iter().map(Object::to_value), &self.path, file)?;
                }
            }
        }
        Output::commit_all(outputs.into_iter().map(Some))?;
        Ok(Written::Done(paths))
    }
}
