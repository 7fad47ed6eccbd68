//! The totals of each zone, and the heat map of workloads by zone.

use super::Kind::{Bar, Figure, Name};
use super::{Cell, RowIndex, Sheet};
use crate::objects::Sym;
use crate::sim::journal::SkewFacts;
use crate::sim::picture::{NO_ZONE, State};
use crate::tui::pane::Subject;
use crate::tui::recording::Moment;
use crate::tui::{theme, words};

/// How far it is over its limit; of equals, the greater skew is the worse.
pub fn excess(facts: &SkewFacts) -> (i64, u32) {
    (i64::from(facts.skew()) - i64::from(facts.limit), facts.skew())
}

/// `3 > 1 soft`, `1 ≤ 2 hard`.
pub fn verdict(facts: &SkewFacts) -> Cell {
    let (over, skew) = excess(facts);
    let (sign, style) = if over > 0 { ('>', theme::BAD.bold()) } else { ('≤', theme::PLAIN) };
    let words = format!("{skew} {sign} {} {}", facts.limit, if facts.hard { "hard" } else { "soft" });
    Cell::ranked(over as f64 + f64::from(skew) / 1e7, words).styled(style)
}

pub fn totals(state: &State) -> Sheet<'_> {
    let zone = move |row: RowIndex| state.zones.values().nth(row).copied().unwrap_or_default();
    let all = state.cost_per_hour.as_f64().max(f64::MIN_POSITIVE);
    Sheet::new(0, "There are no nodes, and so no zones.", || (0..state.zones.len()).collect())
        .column("ZONE", Name(12), 0, |row| Cell::name(state.zones.keys().nth(row).copied()))
        .column("NODES", Figure, 0, move |row| Cell::count(zone(row).nodes))
        .column("PODS", Figure, 0, move |row| Cell::count(zone(row).pods))
        .column("COST/H", Figure, 0, move |row| {
            Cell::cost(zone(row).status(), zone(row).cost_per_hour.as_f64(), words::money)
        })
        .column("OF ALL COST", Bar, 1, move |row| Cell::bar(zone(row).cost_per_hour.as_f64() / all, theme::COST))
}

/// The more pods a zone holds beyond the emptiest, the darker: up to the limit, over it, over twice it.
fn heat(facts: &SkewFacts, zone: Sym) -> Cell {
    let Some(&(_, pods)) = facts.pods.iter().find(|it| it.0 == zone) else { return Cell::none() };
    let (shade, style) = match (pods - facts.pods.iter().map(|it| it.1).min().unwrap_or(0)) as u32 {
        0 => ("···", theme::MUTED),
        more if more <= facts.limit => ("░░░", theme::GOOD),
        more if more <= facts.limit.saturating_mul(2) => ("▒▒▒", theme::NOTICE),
        _ => ("███", theme::BAD),
    };
    Cell::ranked(pods, format!("{pods} {shade}")).styled(style)
}

pub fn sheet(moment: &Moment) -> Sheet<'_> {
    let picture = &moment.picture;
    let facts = move |row: RowIndex| &*picture.skews[&row];
    let if_empty = "No pod has a topology spread constraint over zones at this moment.";
    let sheet = Sheet::new(moment.entries, if_empty, || picture.skews.keys().copied().collect())
        .about(move |row| {
            let (namespace, name) = facts(row).declared_by.split_once('/')?;
            let mut all = picture.workloads.iter();
            all.find(|(_, it)| it.facts.name == name && it.facts.namespace == namespace)
                .map(|it| Subject::Workload(it.0))
        })
        .column("WORKLOAD", Name(18), 0, move |row| Cell::text(facts(row).declared_by.to_string()))
        .column("SKEW, LIMIT", Figure, 0, move |row| verdict(facts(row)))
        .sorted();
    let zones = picture.counts().zones.keys().filter(|&&zone| zone != NO_ZONE);
    zones.fold(sheet, |sheet, &zone| sheet.column(&words::fit(&zone, 14), Figure, 1, move |row| heat(facts(row), zone)))
}
