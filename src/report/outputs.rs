//! The answer of a finished run in each of its forms. The command line, the terminal UI and the library share it.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::fleet::run::FleetAnswer;
use super::html::run::RunPage;
use super::run::ClusterAnswer;
use super::text::Page;
use super::{Answer, WithWarnings, csv, html};
use crate::input::RunSpec;
use crate::study::expect::{self, Checked};
use crate::study::finished::{Finished, FleetResults};

#[derive(Serialize)]
#[serde(untagged)]
pub enum RunAnswer<'a> {
    Cluster(ClusterAnswer<'a>),
    Fleet(FleetAnswer<'a>),
}

impl<'a> RunAnswer<'a> {
    fn new(finished: &'a Finished, expect: &'a [Checked]) -> Self {
        match &finished.fleet {
            Some(fleet) => Self::Fleet(FleetAnswer::new(finished, fleet, expect)),
            None => Self::Cluster(ClusterAnswer::new(finished, expect)),
        }
    }
}

impl Answer for RunAnswer<'_> {
    fn render(&self, page: &mut Page) {
        match self {
            Self::Cluster(answer) => answer.render(page),
            Self::Fleet(answer) => answer.render(page),
        }
    }
}

/// What `run --json` prints.
pub fn document(finished: &Finished, expect: &[Checked]) -> serde_json::Result<Value> {
    serde_json::to_value(WithWarnings { answer: RunAnswer::new(finished, expect), warnings: &finished.warnings })
}

/// Finds the expectations that name no figure, before the run and its wait.
pub fn rehearse(spec: &RunSpec, is_fleet: bool) -> Result<()> {
    let blank = Finished { fleet: is_fleet.then(FleetResults::default), ..Finished::default() };
    expect::rehearse(&spec.expect, &document(&blank, &[])?).with_context(|| spec.origin())
}

/// Holds a run against the scenario's expectations.
pub fn judge(finished: &Finished, spec: &RunSpec) -> Result<Vec<Checked>> {
    let answer = if spec.expect.is_empty() { Value::Null } else { document(finished, &[])? };
    expect::check(&spec.expect, &answer).with_context(|| spec.origin())
}

pub struct Outputs<'a> {
    finished: &'a Finished,
    spec: &'a RunSpec,
    pub checked: Vec<Checked>,
}

impl<'a> Outputs<'a> {
    pub fn new(finished: &'a Finished, spec: &'a RunSpec) -> Result<Self> {
        Ok(Self { finished, spec, checked: judge(finished, spec)? })
    }

    pub fn answer(&self) -> RunAnswer<'_> {
        RunAnswer::new(self.finished, &self.checked)
    }

    pub fn write_csv(&self, to: impl Write) -> Result<()> {
        csv::write(self.finished, to)
    }

    /// Without a description of its own, the page has the scenario's.
    pub fn write_page(&self, description: Option<&str>, to: impl Write) -> Result<()> {
        let (description, warnings) = (description.or(self.spec.description.as_deref()), &self.finished.warnings);
        let subject = Some(&self.spec.subject);
        Ok(match self.answer() {
            RunAnswer::Fleet(answer) => html::write(&answer, subject, description, warnings, to),
            RunAnswer::Cluster(_) => html::write(
                &RunPage { finished: self.finished, expect: &self.checked },
                subject,
                description,
                warnings,
                to,
            ),
        }?)
    }
}
