//! Answers for people and for scripts: tables, JSON, CSV and the decision log.

pub mod autoscale;
pub mod backtest;
pub mod bill_csv;
pub mod compare;
mod controllers;
mod csv;
pub mod edits;
mod explain_group_node;
pub mod explain_node;
pub mod explain_pod;
pub mod explain_workload;
mod fargate;
mod figures;
pub mod fit;
pub mod fleet;
pub mod forecast;
mod groups;
pub mod html;
pub mod inspect;
pub mod log;
pub mod log_file;
pub mod measures;
mod migration;
pub mod output;
pub mod outputs;
pub mod plans;
pub mod prices;
mod pricing;
pub mod prose;
pub mod recommend;
mod resilience;
mod run;
pub mod services;
pub mod sweep;
pub mod text;
pub mod trace;
mod traps;
mod usage;
pub mod verdicts;
pub mod words;

use serde::Serialize;

use crate::diagnostics::Warning;

/// Its fields are the JSON answer.
pub trait Answer: Serialize {
    /// For a person.
    fn render(&self, page: &mut text::Page);

    /// Whether the page has said this already.
    fn tells(&self, _warning: &Warning) -> bool {
        false
    }
}

/// Every answer comes with all that was missing, guessed or not modelled.
#[derive(Serialize)]
pub struct WithWarnings<'a, A> {
    #[serde(flatten)]
    pub answer: A,
    #[serde(flatten, with = "crate::diagnostics::sentences_and_codes")]
    pub warnings: &'a [Warning],
}

impl<A: Answer> WithWarnings<'_, A> {
    pub fn to_text(&self) -> String {
        let mut page = text::Page::default();
        self.answer.render(&mut page);
        page.list(
            "Warnings and assumptions",
            self.warnings.iter().filter(|warning| !self.answer.tells(warning)).map(Warning::to_string),
        );
        page.finish()
    }
}
