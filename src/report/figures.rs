//! The figures of a study, for people and for CSV.

use super::html::{Markup, money, number, table};
use super::text::{Page, printable};
use crate::input::as_text;
use crate::objects::Span;
use crate::sim::pricing::Pricing;
use crate::study::spread::Distribution;
use crate::study::summary::{Figure, Unit};

/// Headings, of which those that begin with `>` are over figures, and rows. Text and pages show the same ones.
pub struct FigureTable {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl FigureTable {
    pub fn new<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self { headings: headings.map(String::from).into(), rows: rows.into_iter().map(Vec::from).collect() }
    }

    /// Without the columns that are empty.
    fn filled(&self) -> (Vec<&str>, Vec<Vec<String>>) {
        let kept = (0..self.headings.len()).filter(|&at| self.rows.iter().any(|row| !row[at].is_empty()));
        let kept = Vec::from_iter(kept);
        let rows = self.rows.iter().map(|row| kept.iter().map(|&at| row[at].clone()).collect());
        (kept.iter().map(|&at| self.headings[at].as_str()).collect(), rows.collect())
    }

    pub fn html(&self) -> Markup {
        let (headings, rows) = self.filled();
        table(&headings, rows)
    }

    pub fn render(&self, page: &mut Page) {
        let (headings, rows) = self.filled();
        page.rows(&headings, rows);
    }
}

/// Whole seconds, but for the first few.
pub fn time(seconds: f64) -> String {
    Span::from_seconds_f64(if seconds < 10.0 { (seconds * 10.0).round() / 10.0 } else { seconds.round() }).to_string()
}

pub fn shown(figure: Figure, value: f64) -> String {
    match figure.unit() {
        Unit::Money => money(value),
        Unit::Count => number(value, usize::from(value.fract() != 0.0)),
        Unit::Seconds => time(value),
        Unit::Share => format!("{:.1}%", 100.0 * value),
    }
}

/// A cost says if it lacks some prices.
pub fn qualified(figure: Figure, value: f64, pricing: &Pricing) -> String {
    if figure.unit() == Unit::Money { pricing.status.cell(shown(figure, value)) } else { shown(figure, value) }
}

pub const PRICING_COLUMNS: [&str; 3] = ["currency", "cost_status", "unpriced_nodes"];

pub fn currency_cell(pricing: &Pricing) -> String {
    as_text(&printable(&pricing.currency))
}

pub fn pricing_cells(pricing: &Pricing) -> [String; 3] {
    [currency_cell(pricing), format!("{:?}", pricing.status).to_lowercase(), pricing.unpriced_nodes.to_string()]
}

pub fn signed(figure: Figure, value: f64) -> String {
    format!("{}{}", if value < 0.0 { '-' } else { '+' }, shown(figure, value.abs()))
}

/// Empty where all seeds agree.
pub fn range(figure: Figure, spread: Distribution) -> String {
    let (low, high) = (shown(figure, spread.low), shown(figure, spread.high));
    if low == high { String::new() } else { format!("{low} to {high}") }
}

/// `totalCost` as `total_cost`.
pub fn column(figure: Figure) -> String {
    let apart = |letter: char| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_lowercase());
    format!("{figure:?}").chars().flat_map(apart).skip(1).collect()
}
