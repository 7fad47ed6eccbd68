//! What each table holds, as a function of a recording and a moment in it. Cells are made only when asked for.

pub mod cost;
pub mod decisions;
pub mod findings;
pub mod fleet;
pub mod nodes;
pub mod pods;
pub mod workloads;
pub mod zones;

use std::borrow::Cow;
use std::cmp::Ordering;

use ratatui::style::Style;

use super::list::Sort;
use super::pane::Subject;
use super::{theme, words};
use crate::sim::pricing::CostStatus;

/// It stands for the same object at any time.
pub type RowIndex = usize;

pub struct Cell {
    pub content: Content,
    pub style: Style,
}

pub enum Content {
    Text(Cow<'static, str>),
    Figure(f64, fn(f64) -> String),
    /// Words that sort by a number.
    Ranked(f64, String),
    /// A share, as a bar and a percentage.
    Bar(f64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It may lose its middle, down to this width.
    Name(usize),
    /// It may lose its end, down to this width.
    Prose(usize),
    Figure,
    Bar,
}

pub struct Column<'a> {
    pub title: String,
    pub kind: Kind,
    /// Of those that may drop out, the highest goes first.
    pub spare: u8,
    /// What a planner looks for comes first: the dearest, the emptiest.
    pub begins_high: bool,
    cell: Box<dyn Fn(RowIndex) -> Cell + 'a>,
}

pub struct Sheet<'a> {
    pub columns: Vec<Column<'a>>,
    pub rows: Box<dyn Fn() -> Vec<RowIndex> + 'a>,
    pub subject: Box<dyn Fn(RowIndex) -> Option<Subject> + 'a>,
    pub sort: Option<Sort>,
    /// The rows and their order hold while this does.
    pub version: usize,
    /// A later version only has more rows at the end.
    pub only_grows: bool,
    /// Why there would be no rows.
    pub if_empty: &'static str,
}

pub fn share(part: i64, whole: i64) -> f64 {
    if whole > 0 { part as f64 / whole as f64 } else { 0.0 }
}

impl<'a> Sheet<'a> {
    pub fn new(version: usize, if_empty: &'static str, rows: impl Fn() -> Vec<RowIndex> + 'a) -> Self {
        let (rows, subject) = (Box::new(rows), Box::new(|_| None));
        Self { columns: Vec::new(), rows, subject, sort: None, version, only_grows: false, if_empty }
    }

    pub fn about(self, subject: impl Fn(RowIndex) -> Option<Subject> + 'a) -> Self {
        Self { subject: Box::new(subject), ..self }
    }

    pub fn column(mut self, title: &str, kind: Kind, spare: u8, cell: impl Fn(RowIndex) -> Cell + 'a) -> Self {
        let (title, cell) = (title.into(), Box::new(cell));
        self.columns.push(Column { title, kind, spare, begins_high: kind == Kind::Figure, cell });
        self
    }

    /// By the column that was added last.
    pub fn sorted(self) -> Self {
        let sort = self.columns.iter().enumerate().next_back();
        Self { sort: sort.map(|(column, it)| Sort { column, descends: it.begins_high }), ..self }
    }

    pub fn cell(&self, row: RowIndex, column: usize) -> Cell {
        (self.columns[column].cell)(row)
    }
}

impl From<Content> for Cell {
    fn from(content: Content) -> Self {
        Self { content, style: theme::PLAIN }
    }
}

impl Cell {
    pub fn text(text: impl Into<Cow<'static, str>>) -> Self {
        Content::Text(text.into()).into()
    }

    pub fn name(name: Option<crate::objects::Sym>) -> Self {
        name.map_or_else(Self::none, |name| Self::text(name.as_str()))
    }

    pub fn none() -> Self {
        Self::text("-").styled(theme::MUTED)
    }

    pub fn figure(value: f64, words: fn(f64) -> String) -> Self {
        Content::Figure(value, words).into()
    }

    /// A cost that may lack some prices.
    pub fn cost(status: CostStatus, value: f64, words: fn(f64) -> String) -> Self {
        match status {
            CostStatus::Complete => Self::figure(value, words),
            _ => Self::ranked(value, status.cell(words(value))).styled(theme::BAD),
        }
    }

    pub fn count(count: i64) -> Self {
        Self::figure(count as f64, words::whole)
    }

    /// Of something that had better be none.
    pub fn trouble(count: i64) -> Self {
        Self::count(count).styled(if count > 0 { theme::NOTICE.bold() } else { theme::MUTED })
    }

    pub fn ranked(rank: impl Into<f64>, words: impl Into<String>) -> Self {
        Content::Ranked(rank.into(), words.into()).into()
    }

    pub fn bar(share: f64, style: Style) -> Self {
        Self { content: Content::Bar(share), style }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// What a filter looks at.
    pub fn words(&self) -> &str {
        match &self.content {
            Content::Text(text) => text,
            Content::Ranked(_, text) => text,
            Content::Figure(..) | Content::Bar(_) => "",
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let rank = |cell: &Self| match cell.content {
            Content::Figure(rank, _) | Content::Ranked(rank, _) | Content::Bar(rank) => rank,
            Content::Text(_) => f64::NEG_INFINITY,
        };
        rank(self).total_cmp(&rank(other)).then_with(|| self.words().cmp(other.words()))
    }
}
