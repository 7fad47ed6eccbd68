//! The answer of `forecast`, as text, as a page and as CSV.

use std::io::Write;

use anyhow::Result;

use super::Answer;
use super::figures::{FigureTable, PRICING_COLUMNS, pricing_cells};
use super::html::{Chart, Markup, Report, Series, Tone, columns, cost_chart, html, number, section, verdict};
use super::text::{Page, printable, sentence};
use crate::cluster::Limit;
use crate::diagnostics::{counted, some_of};
use crate::input::{MONTH, as_text};
use crate::objects::Time;
use crate::sim::pricing::{CostStatus, Pricing};
use crate::study::forecast::{Break, Forecast, Month, Obstacle};
use crate::study::spread::Distribution;

fn what(Break { obstacle, workloads, .. }: &Break) -> String {
    let names = some_of(workloads);
    match *obstacle {
        Obstacle::Limit(Limit::MaxReplicas(most)) => format!("maxReplicas {most} holds back {names}"),
        Obstacle::Limit(limit @ Limit::NodePool(_)) => format!("{limit} hold back {names}"),
        Obstacle::Limit(limit) => format!("{limit} holds back {names}"),
        Obstacle::FixedGroup(group) => format!("node group {group} is full, and has no room for {names}"),
        Obstacle::AttachLimit => format!("the nodes' limit of attached volumes holds back {names}"),
        Obstacle::NoNode => format!("no node takes some pods of {names}"),
        Obstacle::ZoneLoss(zone) => format!("the cluster does not survive losing {zone}"),
    }
}

fn range(spread: Distribution) -> String {
    let [low, high] = [spread.low, spread.high].map(|value| number(value, 0));
    if low == high { String::new() } else { format!("{low} to {high}") }
}

impl Forecast {
    /// A bill that lacks part of the load is a least one.
    fn status(&self, month: &Month) -> CostStatus {
        self.pricing.status.max(CostStatus::new(month.held_back, true))
    }

    fn headline(&self) -> String {
        let (first, last, growth) = (&self.months[0], &self.months[self.months.len() - 1], self.outlook.growth);
        let amount =
            |month: &Month, bill| Pricing { status: self.status(month), ..self.pricing }.amount(number(bill, 0));
        let total = self.months[1..].iter().map(|month| month.bill.mean).sum();
        self.pricing.qualify(format_args!(
            "At {growth}, the bill goes from {} a month to {} in {}. The {} come to {}.",
            amount(first, first.bill.mean),
            amount(last, last.bill.mean),
            last.date,
            counted(last.month, "month"),
            amount(last, total)
        ))
    }

    fn when(&self, own: &Break) -> String {
        let seeds = self.outlook.seeds;
        let share = if own.seeds < seeds { format!(", by {} of {seeds} seeds", own.seeds) } else { String::new() };
        format!("month {} ({}{share})", own.month, self.months[own.month].date)
    }

    fn coming(&self) -> impl Iterator<Item = &Break> {
        self.breaks.iter().filter(|own| own.month > 0)
    }

    fn first_break(&self) -> String {
        match self.coming().next() {
            Some(first) => format!("The first thing breaks in {}: {}.", self.when(first), what(first)),
            None => "Nothing that holds today breaks in that time.".into(),
        }
    }

    fn later(&self) -> impl Iterator<Item = String> {
        self.coming().skip(1).map(|own| format!("In {}, {}.", self.when(own), what(own)))
    }

    fn today(&self) -> impl Iterator<Item = String> {
        self.breaks.iter().filter(|own| own.month == 0).map(|own| sentence(&what(own)))
    }

    fn table(&self) -> FigureTable {
        let row = |month: &Month| {
            [
                if month.month == 0 { "today".into() } else { month.month.to_string() },
                month.date.clone(),
                format!("{:.2}", month.factor),
                self.status(month).cell(number(month.bill.mean, 0)),
                if self.pricing.is_unknown() { String::new() } else { range(month.bill) },
                number(month.nodes.mean, 0),
                number(month.peak_nodes.mean, 0),
                range(month.peak_nodes),
                number(month.stuck_pods.mean, 0),
            ]
        };
        let headings = [">month", "date", ">load", ">bill", ">range", ">nodes", ">peak", ">range", ">stuck pods"];
        FigureTable::new(headings, self.months.iter().map(row))
    }

    fn method(&self) -> String {
        let held = if self.months.iter().any(|month| month.held_back) {
            " A bill with + lacks the load that is held back."
        } else {
            ""
        };
        format!(
            "Each month is the scenario with its replicas and demand multiplied, by {}, at today's prices in {}. It goes by {}.{held}",
            counted(self.outlook.seeds, "seed"),
            self.pricing.currency,
            self.month_basis
        )
    }
}

impl Answer for Forecast {
    fn render(&self, page: &mut Page) {
        page.say(self.headline());
        page.say(self.first_break());
        self.table().render(page);
        page.list("Then", self.later());
        page.list("Already today", self.today());
        page.say(self.method());
    }
}

impl Report for Forecast {
    fn title(&self) -> String {
        format!("The next {}", counted(self.months.len() - 1, "month"))
    }

    fn html(&self, began: Option<Time>) -> Markup {
        let seconds = |month: usize| (MONTH * month as i64).as_seconds_f64();
        let line = |name: &str, value: fn(&Month) -> f64| Series {
            name: name.into(),
            points: self.months.iter().map(|month| (seconds(month.month), value(month))).collect(),
        };
        let marks = &Vec::from_iter(self.coming().map(|own| (seconds(own.month), what(own))));
        let chart = |series| Chart { title: "Nodes", series, marks, sloped: true, began, is_stacked: false };
        let bills = vec![
            line("mean", |own| own.bill.mean),
            line("lowest seed", |own| own.bill.low),
            line("highest seed", |own| own.bill.high),
        ];
        let nodes = vec![line("mean", |own| own.nodes.mean), line("peak", |own| own.peak_nodes.high)];
        let list = |title: &str, items: Vec<String>| {
            html! { @if !items.is_empty() { (section(title, html! { ul.notes { @for item in items { li { (item) } } } })) } }
        };
        html! {
            (verdict(if self.coming().next().is_some() { Tone::Bad } else { Tone::Good }, &self.headline(), &[self.first_break()]))
            (columns([cost_chart(&self.pricing, "The bill of a month", chart(bills)), chart(nodes).html()]))
            (section("Month by month", html! { (self.table().html()) p.note { (self.method()) } }))
            (list("What breaks later", self.later().collect()))
            (list("Already today", self.today().collect()))
        }
    }
}

pub fn write_csv(forecast: &Forecast, to: impl Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    let spreads = ["bill", "nodes", "peak_nodes", "stuck_pods"]
        .map(|name| ["", "_low", "_high"].map(|ending| format!("{name}{ending}")));
    let columns = ["month", "date", "factor"].into_iter().chain(spreads.iter().flatten().map(String::as_str));
    writer.write_record(columns.chain(["held_back", "breaks"]).chain(PRICING_COLUMNS))?;
    for own in &forecast.months {
        let spreads =
            [own.bill, own.nodes, own.peak_nodes, own.stuck_pods].map(|spread| [spread.mean, spread.low, spread.high]);
        let breaks =
            Vec::from_iter(forecast.breaks.iter().filter(|other| other.month == own.month).map(what)).join("; ");
        let breaks = as_text(&printable(&breaks));
        writer.serialize((
            own.month,
            &own.date,
            own.factor,
            spreads,
            own.held_back,
            breaks,
            pricing_cells(&forecast.pricing),
        ))?;
    }
    Ok(writer.flush()?)
}
