//! One self-contained page: no script, and nothing to fetch. `maud` escapes all text.

mod axis;
mod chart;
pub mod run;
mod studies;

use std::io::{self, Write};

use maud::{DOCTYPE, PreEscaped};
pub use maud::{Markup, html};

pub use self::chart::{Chart, Dot, Series, scatter};
use crate::diagnostics::{Warning, some_of};
use crate::input::Subject;
use crate::objects::Time;
use crate::sim::pricing::Pricing;

/// A table shows this many rows, and the rest when it is opened.
const SHOWN_ROWS: usize = 15;
const MOST_ROWS: usize = 500;
const MOST_BARS: usize = 8;

pub trait Report {
    fn title(&self) -> String;

    /// What comes between the title and the warnings.
    fn html(&self, began: Option<Time>) -> Markup;
}

pub fn write(
    report: &impl Report,
    subject: Option<&Subject>,
    description: Option<&str>,
    warnings: &[Warning],
    mut to: impl Write,
) -> io::Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { (report.title()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                h1 { (report.title()) }
                @if let Some(subject) = subject { (facts(subject)) }
                @if let Some(description) = description { p.lead { (description) } }
                (report.html(subject.map(|subject| subject.began)))
                (section("Assumptions and warnings", html! { ul.notes {
                    @for warning in warnings { li { (warning) } }
                    li {
                        "This is a simulation of the cluster's controllers, and not a measurement. "
                        "Pods take room by what they request, not by what they use. "
                        "Costs are for nodes at list prices, unless they are called billed. "
                        "A month is 730 hours."
                    }
                } }))
                footer { "Made by sandtable " (env!("CARGO_PKG_VERSION")) }
            } }
        }
    };
    writeln!(to, "{}", page.into_string())
}

fn facts(subject: &Subject) -> Markup {
    let date = |time: Time| time.timestamp().strftime("%-d %b %Y %H:%M").to_string();
    let prices = subject.price_date.map(|date| format!(", list of {date}")).unwrap_or_default();
    let facts = [
        (if subject.clusters.len() > 1 { "Clusters" } else { "Cluster" }, some_of(&subject.clusters)),
        ("Region", some_of(&subject.regions)),
        ("Prices", format!("{}{prices}", subject.currency)),
        ("Replayed", format!("{} to {} UTC", date(subject.began), date(subject.began + subject.duration))),
    ];
    html! { p.facts { @for (label, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
        span { (label) " " b { (value) } }
    } } }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Plain,
    Bad,
}

/// The answer in a sentence, and what else must be known.
pub fn verdict(tone: Tone, headline: &str, details: &[String]) -> Markup {
    html! { div.verdict.good[tone == Tone::Good].bad[tone == Tone::Bad] {
        strong { (headline) }
        @for detail in details { p { (detail) } }
    } }
}

/// Each has a label, a value and a note, which may be empty.
pub fn figures(figures: &[(&str, String, String)]) -> Markup {
    html! { div.figures { @for (label, value, note) in figures {
        div { span { (label) } b { (value) } span { (note) } }
    } } }
}

pub fn section(title: &str, body: Markup) -> Markup {
    html! { section { h2 { (title) } (body) } }
}

/// An unknown cost has no curve.
pub fn cost_chart(pricing: &Pricing, title: &str, chart: Chart) -> Markup {
    let lack = if pricing.is_complete() { "" } else { ", without what is unpriced" };
    let title = &format!("{title}, in {}{lack}", pricing.currency);
    html! { @if !pricing.is_unknown() { (Chart { title, ..chart }.html()) } }
}

/// Side by side where there is room.
pub fn columns(parts: impl IntoIterator<Item = Markup>) -> Markup {
    html! { div.columns { @for part in parts { (part) } } }
}

/// A heading that begins with `>` is that of a column of figures. Without rows there is no table.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) -> Markup {
    let rows = Vec::from_iter(rows);
    let part = |from: usize, to: usize| {
        html! { div.scroll { table {
            thead { tr { @for heading in headings { th.n[heading.starts_with('>')] { (heading.trim_start_matches('>')) } } } }
            tbody { @for row in rows.iter().take(to).skip(from) { tr {
                @for (cell, heading) in row.as_ref().iter().zip(headings) {
                    td.n[heading.starts_with('>')].word[cell.len() <= 15 && !cell.contains(' ')] { (cell) }
                }
            } } }
        } } }
    };
    html! {
        @if !rows.is_empty() { (part(0, SHOWN_ROWS)) }
        @if rows.len() > SHOWN_ROWS { details {
            summary { (rows.len() - SHOWN_ROWS) " more" }
            (part(SHOWN_ROWS, MOST_ROWS))
            @if rows.len() > MOST_ROWS { p.note { "The last " (rows.len() - MOST_ROWS) " are left out; --json lists all." } }
        } }
    }
}

/// Each has a label, a length and the text at its end. They keep their order.
pub fn bars(title: &str, bars: &[(String, f64, String)]) -> Markup {
    let longest = bars.iter().fold(f64::MIN_POSITIVE, |longest, bar| longest.max(bar.1));
    html! { figure { figcaption { (title) } div.bars { @for (label, length, text) in bars {
        span { (label) }
        div { i style=(format!("width:{:.1}%", 100.0 * length.max(0.0) / longest)) {} }
        span.n { (text) }
    } } } }
}

/// Bars for the parts of a whole, largest first, with the smallest taken together.
pub fn parts(title: &str, parts: impl IntoIterator<Item = (String, f64)>, show: fn(f64) -> String) -> Markup {
    let mut parts: Vec<_> = parts.into_iter().filter(|part| part.1 > 0.0).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    if parts.len() > MOST_BARS {
        let rest = parts.split_off(MOST_BARS - 1);
        parts.push((format!("{} others", rest.len()), rest.iter().map(|part| part.1).sum()));
    }
    let whole: f64 = parts.iter().map(|part| part.1).sum();
    let bar = |(label, part): (String, f64)| (label, part, format!("{} · {:.0}%", show(part), 100.0 * part / whole));
    html! { @if !parts.is_empty() { (bars(title, &Vec::from_iter(parts.into_iter().map(bar)))) } }
}

/// `1,234,567.9`
pub fn number(value: f64, decimals: usize) -> String {
    let mut text = format!("{:.decimals$}", value.abs());
    let whole = text.find('.').unwrap_or(text.len());
    (1..whole).rev().filter(|at| (whole - at).is_multiple_of(3)).for_each(|at| text.insert(at, ','));
    if value < 0.0 && text.contains(|digit| ('1'..='9').contains(&digit)) { format!("-{text}") } else { text }
}

pub fn money(amount: f64) -> String {
    number(amount, if amount.abs() < 1000.0 { 2 } else { 0 })
}
