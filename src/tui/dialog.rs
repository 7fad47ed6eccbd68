//! What is laid over the screen to ask or to tell, and what each answer leads to.

use super::forks::{Blank, Choosing};
use super::list::List;
use super::scroll::Scroll;
use super::sheets::{Cell, Kind, Sheet};
use super::theme;
use super::track::RunId;
use super::work::files::Order;
use crate::input::events::WrittenEvent;

pub enum Dialog {
    Help(Scroll),
    Menu(Box<Menu>),
    Prompt(Prompt),
    /// A question, and what a yes does.
    Confirm(String, Step),
    /// A title, and what went wrong.
    Failure(&'static str, String),
}

#[derive(Clone)]
pub enum Step {
    Choose(Choosing),
    Fill(Blank),
    /// What it is called, and its events.
    Fork(String, Vec<WrittenEvent>),
    Advise,
    Name(Export),
    Write(RunId, Box<Order>),
    Drop,
    Quit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Export {
    Csv,
    Page,
    Snapshot,
    Scenario,
}

pub struct Choice {
    pub label: String,
    pub note: String,
    pub step: Step,
}

pub struct Menu {
    pub title: String,
    pub choices: Vec<Choice>,
    pub list: List,
}

pub struct Prompt {
    pub title: String,
    pub purpose: PromptPurpose,
    pub text: String,
    /// The text is only a suggestion, which typing replaces.
    pub is_suggested: bool,
    /// What to type, or what was wrong with it.
    pub advice: Result<String, String>,
}

pub enum PromptPurpose {
    Time,
    Fork(Blank),
    File(Export),
}

impl Choice {
    pub fn new(label: impl ToString, note: impl ToString, step: Step) -> Self {
        Self { label: label.to_string(), note: note.to_string(), step }
    }
}

pub fn sheet(choices: &[Choice]) -> Sheet<'_> {
    Sheet::new(0, "There is none at this moment.", || (0..choices.len()).collect())
        .column("", Kind::Name(28), 0, |row| Cell::text(choices[row].label.clone()))
        .column("", Kind::Prose(10), 1, |row| Cell::text(choices[row].note.clone()).styled(theme::MUTED))
}

impl Dialog {
    pub fn menu(title: String, choices: Vec<Choice>) -> Self {
        let mut list = List::default();
        list.refresh(&sheet(&choices));
        Self::Menu(Box::new(Menu { title, choices, list }))
    }

    pub fn prompt(title: String, purpose: PromptPurpose, text: String, advice: &str) -> Self {
        Self::Prompt(Prompt { title, purpose, is_suggested: !text.is_empty(), text, advice: Ok(advice.into()) })
    }
}
