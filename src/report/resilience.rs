//! The answer of `resilience`.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::Answer;
use super::figures::{FigureTable, signed, time};
use super::text::{Page, printable, sentence};
use crate::cluster::WorkloadKind;
use crate::diagnostics::{counted, some_of};
use crate::study::resilience::{Case, Cause, Reason, Resilience, Shortfall, Verdict};
use crate::study::summary::Figure;

const MOST_NAMES: usize = 40;

/// In a table, and before a list of names.
fn words(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::ZonalVolume => ("zonal volume", "Waiting for a volume in the lost zone"),
        Cause::HardSpread => ("hard spread", "Held by a hard spread constraint"),
        Cause::Affinity => ("affinity", "Held by pod affinity or anti-affinity"),
        Cause::PoolLimit => ("pool limit", "Held by a NodePool's limit"),
        Cause::GroupMaximum => ("group maximum", "Held by a node group's maximum"),
        Cause::NoCapacity => ("no capacity", "No node can be launched"),
        Cause::Unconfirmed => ("StatefulSet on a dead node", "Not replaced until their dead node confirms their end"),
        Cause::NoOwner => ("no owner", "Gone for good, as nothing owns them"),
        Cause::Unplaced => ("no other cluster", "Karmada cannot place them anew"),
        Cause::DeadCluster => ("dead cluster", "Waiting to be moved off the lost cluster"),
        Cause::DeadNode => ("dead node", "Waiting to be evicted from a dead node"),
        Cause::Launch => ("launch", "Waiting for a new node"),
        Cause::Restart => ("restart", "Evicted, and starting again"),
    }
}

fn back(after: Option<f64>) -> String {
    after.map_or("not by the end".into(), time)
}

impl Resilience {
    pub(super) fn has_downtime(&self) -> bool {
        self.cases.iter().any(|case| case.down().next().is_some())
    }

    pub(super) fn headline(&self) -> String {
        let worst = some_of(self.cases.iter().filter(|case| case.verdict == self.verdict).map(|case| &case.lost));
        let last = self.cases.iter().filter_map(|case| case.recovered_after_seconds).fold(0.0, f64::max);
        let verdict = match self.verdict {
            Verdict::Unharmed => "No workload falls short in any of these failures.".into(),
            Verdict::Heals => format!(
                "The {} heals by itself: every pod is back within {}, before the failure ends.",
                if self.is_fleet { "fleet" } else { "cluster" },
                time(last)
            ),
            Verdict::Waits => format!("Some pods stay down until the failure ends ({worst}); then all recover."),
            Verdict::Stuck => format!("Some workloads have not recovered by the end of the run ({worst})."),
        };
        let failing =
            some_of(self.cases.iter().filter(|case| case.extra[&Figure::FailedJobs] > 0.0).map(|case| &case.lost));
        let verdict =
            if failing.is_empty() { verdict } else { format!("{verdict} Some Jobs fail for good ({failing}).") };
        let down: std::collections::BTreeSet<_> = self.cases.iter().flat_map(Case::down).collect();
        match down.len() {
            0 => verdict,
            count => format!(
                "{verdict} For a time, {} no pod running.",
                counted(count, "workload") + if count == 1 { " has" } else { " have" }
            ),
        }
    }

    pub(super) fn method(&self) -> String {
        let (at, lasts, duration) = (self.timing.at, self.timing.lasts, self.timing.duration);
        let currency = self.pricing.currency;
        self.pricing.qualify(format_args!(
            "Each failure begins at {at} and lasts {lasts}, in a run of {duration} with one seed. Figures are beyond those of a calm run, and times count from the failure's beginning. Costs are in {currency}."
        ))
    }

    pub(super) fn overview(&self) -> FigureTable {
        let row = |case: &Case| {
            let [cost, launches, evictions] =
                [Figure::TotalCost, Figure::Launches, Figure::Evictions].map(|it| signed(it, case.extra[&it]));
            let cost = if case.costs_compare { cost } else { "unknown".into() };
            let counts = [case.nodes, case.workloads.len() as i64, case.most_missing_pods];
            let [nodes, short, missing] = counts.map(|count| count.to_string());
            [case.lost.clone(), nodes, short, missing, back(case.recovered_after_seconds), cost, launches, evictions]
        };
        let headings =
            ["lost", ">nodes", ">workloads short", ">pods missing", ">all back", ">cost", ">launches", ">evictions"];
        FigureTable::new(headings, self.cases.iter().map(row))
    }
}

impl Case {
    /// A Job that waits is late, and not down.
    fn down(&self) -> impl Iterator<Item = &String> {
        let down = self.workloads.iter().filter(|short| short.seconds_down > 0.0);
        down.filter(|short| !WorkloadKind::named(short.kind.into()).is_batch()).map(|short| &short.workload)
    }

    pub(super) fn title(&self) -> String {
        format!("Losing {}", self.lost)
    }

    /// Who is down, and what holds pods for longer than an eviction and a launch take.
    pub(super) fn findings(&self) -> Vec<String> {
        let mut held = BTreeMap::<(Cause, Option<&str>), Vec<&str>>::new();
        for workload in &self.workloads {
            for Reason { cause, pods, detail } in workload.reasons.iter().filter(|it| it.cause < Cause::DeadNode) {
                let detail = detail.as_deref().filter(|_| {
                    matches!(cause, Cause::PoolLimit | Cause::GroupMaximum | Cause::NoCapacity | Cause::Unplaced)
                });
                let names = if *cause == Cause::ZonalVolume { pods } else { std::slice::from_ref(&workload.workload) };
                held.entry((*cause, detail)).or_default().extend(names.iter().map(String::as_str));
            }
        }
        let told = held.into_iter().map(|((cause, detail), names)| {
            let detail = detail.map(|it| format!(" {}", sentence(it))).unwrap_or_default();
            let names = if names.len() <= MOST_NAMES { names.join(", ") } else { some_of(names) };
            format!("{}: {names}.{detail}", words(cause).1)
        });
        let down = self.down().next().map(|_| format!("With no pod running for a time: {}.", some_of(self.down())));
        let first = match (self.verdict, self.recovered_after_seconds) {
            (Verdict::Unharmed, _) => "No workload falls short.".into(),
            (_, Some(after)) => format!("All recover, the last after {}.", time(after)),
            (_, None) => {
                let stuck = self.workloads.iter().filter(|it| it.recovered_after_seconds.is_none());
                format!("Still short at the end: {}.", some_of(stuck.map(|it| &it.workload)))
            }
        };
        let (failed, lost) = (self.extra[&Figure::FailedJobs], self.extra[&Figure::LostPodSeconds]);
        let of_batch = [
            (failed > 0.0).then(|| format!("It fails {}, whose work stays undone.", counted(failed as usize, "Job"))),
            (lost > 0.0).then(|| format!("Batch pods lose {} of work.", time(lost))),
        ];
        let launches =
            Vec::from_iter(self.launches_by_zone.iter().map(|(zone, nodes)| format!("{nodes} in {zone}"))).join(", ");
        let launches = (!launches.is_empty()).then(|| format!("Nodes launched for it: {launches}."));
        [first].into_iter().chain(launches).chain(down).chain(of_batch.into_iter().flatten()).chain(told).collect()
    }

    pub(super) fn sheet(&self) -> FigureTable {
        let row = |it: &Shortfall| {
            let why = Vec::from_iter(it.reasons.iter().map(|reason| words(reason.cause).0)).join(", ");
            let missing = format!("{} of {}", it.most_missing, it.most_missing + it.still_running);
            let down = if it.seconds_down > 0.0 { time(it.seconds_down) } else { String::new() };
            [it.workload.clone(), missing, time(it.seconds_short), down, back(it.recovered_after_seconds), why]
        };
        FigureTable::new(
            ["workload", ">missing", ">short for", ">down for", ">back after", "why"],
            self.workloads.iter().map(row),
        )
    }
}

impl Answer for Resilience {
    fn render(&self, page: &mut Page) {
        page.say(self.headline());
        self.overview().render(page);
        page.say(self.method());
        if !self.is_detailed {
            let mut held = BTreeMap::<Cause, IndexSet<&str>>::new();
            for workload in self.cases.iter().flat_map(|case| &case.workloads) {
                for reason in workload.reasons.iter().filter(|reason| reason.cause < Cause::DeadNode) {
                    held.entry(reason.cause).or_default().insert(&workload.workload);
                }
            }
            let down = IndexSet::<_>::from_iter(self.cases.iter().flat_map(Case::down));
            let down = (!down.is_empty()).then(|| format!("With no pod running for a time: {}.", some_of(down)));
            let held = held.into_iter().map(|(cause, names)| format!("{}: {}.", words(cause).1, some_of(names)));
            page.list("What falls short", down.into_iter().chain(held));
            return page.say("--details lists each failure's workloads.");
        }
        for case in &self.cases {
            page.list(&printable(&case.title()), case.findings());
            case.sheet().render(page);
        }
    }
}
