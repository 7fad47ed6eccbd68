//! A fleet's tables: its clusters and bindings at the cursor, and the log of Karmada's decisions.

use super::Kind::{Figure, Name, Prose};
use super::{Cell, RowIndex, Sheet};
use crate::cluster::{BindingId, Id, MemberId};
use crate::objects::Span;
use crate::report::fleet::shares;
use crate::sim::karmada::journal::Readiness;
use crate::study::measures::bindings::Placed;
use crate::tui::fleet::FleetRecording;
use crate::tui::pane::Subject;
use crate::tui::sheets::decisions::names;
use crate::tui::{theme, words};

fn version(fleet: &FleetRecording) -> usize {
    fleet.state.total.elapsed.as_micros() as usize
}

pub fn clusters(fleet: &FleetRecording) -> Sheet<'_> {
    let member = |row: RowIndex| &fleet.picture.members[MemberId::at(row)];
    let state = move |row| fleet.state.clusters.get(&member(row).name).copied().unwrap_or_default();
    Sheet::new(version(fleet), "The fleet has no cluster.", || (0..fleet.picture.members.len()).collect())
        .about(|row| Some(Subject::Member(MemberId::at(row))))
        .column("CLUSTER", Name(12), 0, move |row| Cell::text(member(row).name.as_str()))
        .column("STATE", Name(7), 0, move |row| match member(row).readiness {
            Readiness::Ready => Cell::text("ready"),
            Readiness::Down => Cell::text("down").styled(theme::BAD.bold()),
            Readiness::Outside => Cell::text("outside").styled(theme::MUTED),
        })
        .column("REPLICAS", Figure, 0, move |row| Cell::count(member(row).wanted as i64))
        .column("RUNNING", Figure, 0, move |row| Cell::count(member(row).running as i64))
        .column("PENDING", Figure, 0, move |row| Cell::trouble(state(row).pending_pods))
        .column("NODES", Figure, 0, move |row| {
            member(row).picture.as_ref().map_or_else(Cell::none, |_| Cell::count(state(row).nodes))
        })
        .column("COST/H", Figure, 0, move |row| {
            Cell::cost(state(row).hourly_status, state(row).cost_per_hour.as_f64(), words::price)
        })
        .column("SO FAR", Figure, 1, move |row| {
            Cell::cost(state(row).total_status, state(row).total_cost.as_f64(), words::money)
        })
}

pub fn bindings(fleet: &FleetRecording) -> Sheet<'_> {
    let binding = |row: RowIndex| &fleet.picture.bindings[BindingId::at(row)];
    let now = fleet.picture.start + fleet.state.total.elapsed;
    Sheet::new(version(fleet), "There is no binding at this moment.", || (0..fleet.picture.bindings.len()).collect())
        .about(|row| Some(Subject::Binding(BindingId::at(row))))
        .column("BINDING", Name(18), 0, move |row| Cell::text(binding(row).facts.name.as_str()))
        .column("DESIRED", Figure, 0, move |row| Cell::count(binding(row).facts.desired as i64))
        .column("SHORT", Figure, 0, move |row| Cell::trouble(binding(row).shortfall() as i64))
        .sorted()
        .column("SHORT FOR", Figure, 1, move |row| match binding(row).below(now).0 {
            Span::ZERO => Cell::none(),
            below => Cell::ranked(below.as_seconds_f64(), below.rough().to_string()),
        })
        .column("CLUSTERS", Prose(20), 0, move |row| match Placed::from(&*binding(row).facts) {
            Placed { clusters, error: None, .. } => Cell::text(shares(&clusters)),
            Placed { clusters, error: Some(error), .. } => {
                Cell::text(format!("{} ({error})", shares(&clusters))).styled(theme::BAD)
            }
        })
}

/// What lies after the cursor is muted.
pub fn log(fleet: &FleetRecording, cursor: Span, duration: Span) -> Sheet<'_> {
    let of = |row: RowIndex| &fleet.log[row].1;
    let toned =
        move |row: RowIndex, cell: Cell| if of(row).seconds > cursor { cell.styled(theme::MUTED) } else { cell };
    let sheet = Sheet::new(fleet.log.len(), "Nothing has been decided so far.", || (0..fleet.log.len()).collect())
        .about(|row| fleet.log[row].0.map(Subject::Binding))
        .column("TIME", Name(12), 0, move |row| {
            toned(row, Cell::ranked(row as f64, words::clock(of(row).seconds, duration)))
        })
        .column("ACTION", Name(13), 0, move |row| toned(row, Cell::text(of(row).action).styled(theme::PLAIN.bold())))
        .column("OBJECT", Name(16), 0, move |row| toned(row, Cell::text(Vec::from_iter(names(of(row))).join(" from "))))
        .column("REASON", Prose(30), 0, move |row| toned(row, Cell::text(of(row).reason.clone())));
    Sheet { only_grows: true, ..sheet }
}
