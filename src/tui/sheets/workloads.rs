//! A row for each workload that has pods, wants some or has lost some.

use std::cell::LazyCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Kind::{Figure, Name};
use super::{Cell, RowIndex, Sheet, share, zones};
use crate::cluster::{Id, WorkloadId};
use crate::sim::journal::{LoadFacts, SkewFacts};
use crate::sim::picture::WorkloadView;
use crate::tui::pane::Subject;
use crate::tui::recording::Moment;
use crate::tui::{theme, words};

pub fn name(workload: &WorkloadView) -> String {
    [workload.facts.namespace.as_str(), workload.facts.name.as_str()].join("/")
}

pub fn sheet(moment: &Moment) -> Sheet<'_> {
    let picture = &moment.picture;
    let workload = move |row: RowIndex| &picture.workloads[WorkloadId::at(row)];
    let is_in_use = |it: &WorkloadView| it.running + it.pending > 0 || it.desired > Some(0) || it.evictions > 0;
    let rows = move || picture.workloads.iter().filter(|it| is_in_use(it.1)).map(|it| it.0.index()).collect();
    let worst = Rc::new(LazyCell::new(|| {
        let mut worst = FxHashMap::<&str, &SkewFacts>::default();
        for facts in picture.skews.values() {
            let known = worst.entry(&facts.declared_by).or_insert(facts);
            *known = std::cmp::max_by_key(*known, facts, |it| zones::excess(it));
        }
        worst
    }));
    let spread = move |row| worst.get(name(workload(row)).as_str()).copied();
    let pods = spread.clone();
    let mut sheet = Sheet::new(moment.entries, "No workload has pods at this moment.", rows)
        .about(|row| Some(Subject::Workload(WorkloadId::at(row))))
        .column("WORKLOAD", Name(18), 0, move |row| Cell::text(name(workload(row))))
        .column("KIND", Name(11), 4, move |row| Cell::text(workload(row).facts.kind.name()))
        .column("DESIRED", Figure, 0, move |row| {
            workload(row).desired.map_or_else(Cell::none, |replicas| Cell::count(replicas.into()))
        })
        .column("RUNNING", Figure, 0, move |row| Cell::count(workload(row).running))
        .column("PENDING", Figure, 0, move |row| Cell::trouble(workload(row).pending));
    let load = move |row| workload(row).load.as_deref().copied().unwrap_or_default();
    let any = |has: fn(&LoadFacts) -> bool| picture.workloads.values().any(|own| own.load.as_deref().is_some_and(has));
    if any(|own| own.bounds.is_some()) {
        sheet = sheet.column("HPA", Figure, 1, move |row| match load(row) {
            LoadFacts { bounds: Some([min, max]), is_at_max, .. } => Cell::ranked(max, format!("{min}-{max}"))
                .styled(if is_at_max { theme::NOTICE.bold() } else { theme::PLAIN }),
            _ => Cell::none(),
        });
    }
    for (index, (title, spare)) in [("CPU USED", 1), ("MEM USED", 3)].into_iter().enumerate() {
        if picture.counts().used.amounts()[2 * index] > 0 {
            sheet = sheet.column(title, Figure, spare, move |row| {
                let Some(own) = load(row).resources[index].filter(|own| own.requested > 0) else { return Cell::none() };
                let part = share(own.used, own.requested);
                Cell::ranked(part, format!("{:.0}%", 100.0 * part)).styled(if own.is_over_requests {
                    theme::BAD
                } else {
                    theme::PLAIN
                })
            });
        }
    }
    sheet
        .column("BY ZONE", Figure, 2, move |row| {
            let counts = |it: &SkewFacts| Vec::from_iter(it.pods.iter().map(|zone| zone.1.to_string())).join("/");
            pods(row).map_or_else(Cell::none, |facts| Cell::ranked(facts.skew(), counts(facts)))
        })
        .column("SKEW", Figure, 0, move |row| spread(row).map_or_else(Cell::none, zones::verdict))
        .column("EVICTED", Figure, 0, move |row| Cell::trouble(workload(row).evictions as i64))
        .column("COST/H", Figure, 0, move |row| {
            let cost = moment.costs().by_workload.get(&WorkloadId::at(row));
            Cell::cost(moment.picture.counts().hourly_status(), cost.map_or(0.0, |it| it.as_f64()), words::price)
        })
        .sorted()
}
