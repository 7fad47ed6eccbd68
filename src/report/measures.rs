//! A replay's measures, loops, bill and expectations in words, for the terminal and the page alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::text::Page;
use super::{services, usage};
use crate::cluster::Cost;
use crate::diagnostics::{counted, some_of};
use crate::objects::{Span, Sym};
use crate::sim::pricing::{CostStatus, Pricing};
use crate::study::bill::{Bill, Commitment, DiskCost};
use crate::study::expect::Checked;
use crate::study::measures::{BatchMeasures, Loop, Looping, Measures, Waiting, WorkloadMeasures};

const SHOWN_WORKLOADS: usize = 5;
pub const EXPECT_HEADINGS: [&str; 4] = ["expected of", "to be", ">found", "result"];
pub const BILL_HEADINGS: [&str; 3] = ["bill", ">for the run", "note"];
pub const WORKLOAD_HEADINGS: [&str; 6] = ["workload", ">cost", ">evictions", ">short for", ">short by", ">skewed for"];

/// To the second, and from an hour on to the minute.
pub fn lasting(seconds: f64) -> String {
    let unit = if seconds < 3600.0 { 1.0 } else { 60.0 };
    Span::from_seconds_f64((seconds / unit).round() * unit).to_string()
}

pub fn share(part: Cost, whole: Cost) -> String {
    if whole > Cost::ZERO { format!("{:.0}%", 100.0 * part.as_f64() / whole.as_f64()) } else { "0%".into() }
}

fn largest<K: std::fmt::Display, T: Copy + Ord + Default + std::fmt::Display>(parts: &BTreeMap<K, T>) -> String {
    let mut parts = Vec::from_iter(parts.iter().filter(|part| *part.1 > T::default()));
    parts.sort_by_key(|part| Reverse(*part.1));
    some_of(parts.into_iter().map(|(name, amount)| format!("{name} {amount}")))
}

pub fn breakdowns(measures: &Measures) -> [(&'static str, &BTreeMap<Sym, Cost>); 4] {
    let cost = &measures.cost;
    [
        ("pool", &cost.by_pool),
        ("capacity type", &cost.by_capacity_type),
        ("instance type", &cost.by_type),
        ("zone", &cost.by_zone),
    ]
}

pub fn tell_loop(it: &Loop) -> String {
    let (from, to, causes) = (lasting(it.from_seconds), lasting(it.to_seconds), largest(&it.evictions_by_cause));
    let what = match it.kind {
        Looping::Pods => format!("Pods of {} are evicted again and again", it.name),
        Looping::Nodes => format!("Nodes of pool {} are replaced back and forth", it.name),
    };
    let harm = [
        (it.evictions > 0).then(|| format!("{} ({causes})", counted(it.evictions as usize, "eviction"))),
        (it.pending_pod_seconds >= 1.0).then(|| format!("{} of waiting", lasting(it.pending_pod_seconds))),
        Some(match it.nodes {
            0 => "no extra node".into(),
            nodes => format!("{} launched and removed again, which cost {}", counted(nodes, "node"), it.cost),
        }),
    ];
    let harm = Vec::from_iter(harm.into_iter().flatten()).join(", ");
    format!("{what}, from {from} to {to}: {harm}. Controllers: {}.", it.controllers.join(", "))
}

pub fn tell_waiting(waiting: &Waiting) -> Option<String> {
    let [median, p90, p99, most] =
        [waiting.p50_seconds, waiting.p90_seconds, waiting.p99_seconds, waiting.max_seconds].map(lasting);
    let never =
        if waiting.never_started > 0 { format!("; {} never started", waiting.never_started) } else { String::new() };
    (waiting.pods > 0).then(|| {
        let pods = counted(waiting.pods, "pod");
        format!("Of {pods} to place, half waited up to {median}, 90% up to {p90}, 99% up to {p99}, and the longest {most}{never}.")
    })
}

/// Nothing while all went well.
pub fn tell_batch(measures: &Measures) -> Vec<String> {
    let names = |harm: fn(&BatchMeasures) -> f64| {
        let mut harmed = Vec::from_iter(measures.workloads.iter().filter(|workload| harm(&workload.batch) > 0.0));
        harmed.sort_by(|a, b| harm(&b.batch).total_cmp(&harm(&a.batch)));
        some_of(harmed.into_iter().map(|workload| &workload.name))
    };
    let (all, mut sentences) = (measures.batch, Vec::new());
    if all.failed_jobs > 0 {
        sentences.push(format!(
            "{} failed ({}), and {} completed. The failures are of {}.",
            counted(all.failed_jobs as usize, "Job"),
            largest(&measures.failed_jobs_by_reason),
            all.completed_jobs,
            names(|own| own.failed_jobs as f64)
        ));
    }
    if all.lost_pod_seconds > 0.0 {
        let [pods, cpus] = [all.lost_pod_seconds, all.lost_cpu_seconds].map(lasting);
        let names = names(|own| own.lost_cpu_seconds + own.lost_pod_seconds);
        sentences.push(format!("Interrupted batch pods lost {pods} of work, or {cpus} of CPU time: {names}."));
    }
    sentences
}

pub fn tell_floor(bill: &Bill, pricing: &Pricing) -> String {
    format!(
        "The on-demand floor, by which to size a commitment, is {} an hour at list prices.",
        pricing.amount(bill.on_demand_floor)
    )
}

/// Those that the run evicted, left short of replicas or skewed, the worst first.
pub fn troubled(measures: &Measures) -> Vec<&WorkloadMeasures> {
    let harm = |own: &WorkloadMeasures| {
        ((own.seconds_below_desired.min(own.missing_by_the_run) + own.seconds_over_skew_limit) as u64, own.evictions)
    };
    let mut all = Vec::from_iter(measures.workloads.iter().filter(|it| harm(it) > (0, 0)));
    all.sort_by_key(|it| Reverse(harm(it)));
    all
}

pub fn workload_row(it: &WorkloadMeasures, status: CostStatus) -> [String; 6] {
    let (short, skewed) = (lasting(it.seconds_below_desired), lasting(it.seconds_over_skew_limit));
    [it.name.clone(), status.cell(it.cost), it.evictions.to_string(), short, it.largest_shortfall.to_string(), skewed]
}

pub fn expect_row(it: &Checked) -> [String; 4] {
    [it.expectation.metric.clone(), it.wanted(), it.found(), if it.met { "met" } else { "MISSED" }.into()]
}

/// The amounts add up to the last.
pub fn bill_rows(bill: &Bill, pricing: &Pricing) -> Vec<[String; 3]> {
    let row = |label: &str, amount: Cost, note: String| [label.into(), amount.to_string(), note];
    let commitment = |kind: &str, own: &Commitment| {
        let unused = share(own.unused, own.paid);
        let note = format!("{} paid for {} at list; {} unused ({unused})", own.paid, own.covered, own.unused);
        row(&format!("{kind}, {}", own.name), own.paid - own.covered, note)
    };
    let or_unpriced = |cost: Option<Cost>| cost.map_or("unpriced".into(), |cost| cost.to_string());
    let disks = |what: &str, own: &DiskCost| {
        let mut note = format!("{:.0} GiB", own.mean_gib);
        if own.cost.is_some() && own.unpriced_gib > 0.0 {
            note += &format!(", {:.0} of them unpriced", own.unpriced_gib);
        }
        [
            format!("{what}, {}", own.name),
            or_unpriced(own.cost),
            note + if own.is_derived { ", at a derived price" } else { "" },
        ]
    };
    let mut rows = vec![["nodes at list prices".into(), pricing.status.cell(bill.list_cost), String::new()]];
    rows.extend(bill.reservations.iter().map(|own| commitment("reserved", own)));
    rows.extend(bill.committed_use.iter().map(|own| commitment("committed use", own)));
    rows.extend(bill.savings_plans.iter().map(|own| commitment("savings plan", own)));
    let credits = [
        ("discounts", bill.discounts, ""),
        ("sustained use", bill.sustained_use, "as in a month that goes on like the run"),
        ("spot waived", bill.spot_waived, "nodes that were reclaimed in their first hour"),
    ];
    let credits = credits.into_iter().filter(|&(_, amount, _)| amount > Cost::ZERO);
    rows.extend(credits.map(|(label, amount, note)| row(label, -amount, note.into())));
    rows.extend(bill.volumes.iter().map(|own| disks("volumes", own)));
    rows.extend(bill.node_disks.iter().map(|own| disks("nodes' disks", own)));
    rows.extend(
        bill.control_plane
            .iter()
            .map(|fee| [format!("control plane, {}", fee.name), or_unpriced(fee.cost), String::new()]),
    );
    let billed = bill.pricing(pricing);
    let monthly = format!("{} a month at the mean", billed.amount(format_args!("{:.0}", bill.monthly)));
    rows.push([
        "billed".into(),
        billed.status.cell(bill.total),
        if billed.is_unknown() { String::new() } else { monthly },
    ]);
    rows
}

/// `whole` is what the measures are of.
pub fn render(measures: &Measures, pricing: &Pricing, whole: &str, page: &mut Page) {
    let (cost, usage) = (&measures.cost, usage::tell_mean(measures));
    let total = cost.by_zone.values().copied().sum();
    if pricing.is_unknown() {
        page.say(format_args!("The cost of the {whole} is unknown. {usage}"));
    } else {
        page.say(format_args!(
            "At its mean the {whole} costs {} a month: {} of that is idle, and {} DaemonSets. {usage}",
            pricing.amount(format_args!("{:.0}", measures.monthly_cost)),
            share(cost.idle, total),
            share(cost.daemon_sets, total),
        ));
    }
    let parts = breakdowns(measures).into_iter().take(3).chain([("namespace", &cost.by_namespace)]);
    let rows = parts.map(|(by, parts)| [by.into(), largest(parts)]).filter(|row: &[String; 2]| !row[1].is_empty());
    page.table(["cost by", if pricing.is_complete() { "largest" } else { "largest, of priced nodes" }], rows);
    tell_waiting(&measures.waiting).into_iter().for_each(|words| page.say(words));
    if !measures.evictions_by_cause.is_empty() {
        page.say(format_args!("Evictions by cause: {}.", largest(&measures.evictions_by_cause)));
    }
    tell_batch(measures).into_iter().for_each(|words| page.say(words));
    page.table(
        WORKLOAD_HEADINGS,
        troubled(measures).into_iter().take(SHOWN_WORKLOADS).map(|workload| workload_row(workload, pricing.status)),
    );
    services::tell_scalings(measures).into_iter().for_each(|words| page.say(words));
    services::strained(measures, SHOWN_WORKLOADS).render(page);
    let more = measures.loops.len().checked_sub(SHOWN_WORKLOADS).filter(|&more| more > 0);
    let shown = measures.loops.iter().take(SHOWN_WORKLOADS).map(tell_loop);
    page.list("Loops", shown.chain(more.map(|more| format!("{more} more; --json lists all"))));
}

pub fn render_bill(bill: &Bill, pricing: &Pricing, page: &mut Page) {
    page.table(BILL_HEADINGS, bill_rows(bill, pricing));
    if !pricing.is_unknown() {
        page.say(tell_floor(bill, pricing));
    }
}
