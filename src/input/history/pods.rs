//! Series of requests as pods, each living from its first sample to one step past its last.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::Owners;
use super::series::TimeSeries;
use crate::cluster::Resources;
use crate::diagnostics::{Code, Warning, counted};
use crate::input::trace::{Trace, no_workload};
use crate::objects::{Quantity, ResourceList, Span, Sym, Time, keys};
use crate::sim::script::Row;

/// Where a series names no resource, values above this are bytes.
const MOST_CORES: f64 = 10_000.0;

fn peak(series: &TimeSeries) -> f64 {
    series.samples.iter().map(|sample| sample.1).fold(0.0, f64::max)
}

/// kube-state-metrics writes `_` for every mark in a resource's name.
fn named_resource(series: &TimeSeries) -> Option<Sym> {
    let in_metric = ["cpu", "memory", "nvidia_gpu"].into_iter().find(|word| series.metric().contains(word));
    let in_unit = series.label("unit").and_then(|unit| (unit.starts_with("core")).then_some("cpu"));
    let name = series.label("resource").or(in_metric).or(in_unit)?.replace("nvidia_gpu", "nvidia_com_gpu");
    let vendor = ["com", "io", "ai", "org"].iter().find_map(|end| Some((name.split_once(&format!("_{end}_"))?, end)));
    Some(Sym::new(&match vendor {
        Some(((domain, rest), end)) => format!("{}.{end}/{}", domain.replace('_', "."), rest.replace('_', "-")),
        None => name.replace('_', "-"),
    }))
}

/// Containers add up. Series of one container, as two scrapers or a change of node leave them, do not.
fn requests(all: &[&TimeSeries]) -> ResourceList {
    let mut amounts = BTreeMap::<Sym, BTreeMap<Option<&str>, i64>>::new();
    for series in all {
        let peak = peak(series);
        let resource = named_resource(series).unwrap_or(if peak > MOST_CORES { *keys::MEMORY } else { *keys::CPU });
        let amount = Resources::amount_of(resource, Quantity::from_milli((peak * 1e3).round() as i64));
        let known = amounts.entry(resource).or_default().entry(series.label("container")).or_default();
        *known = amount.max(*known);
    }
    let total = |mut containers: BTreeMap<Option<&str>, i64>| {
        containers.remove(&None).unwrap_or(0).max(containers.into_values().fold(0, i64::saturating_add))
    };
    amounts.into_iter().map(|(name, containers)| (name, Resources::quantity_of(name, total(containers)))).collect()
}

fn life(all: &[&TimeSeries]) -> (Time, Time) {
    let spans = all.iter().map(|series| (series.span().0, series.span().1 + series.step));
    spans.fold((Time::NEVER, Time::EARLIEST), |all, one| (all.0.min(one.0), all.1.max(one.1)))
}

pub fn trace(all: &[&TimeSeries], owners: &Owners) -> Trace {
    let Some(beginning) = all.iter().map(|series| series.span().0).min() else { return Trace::default() };
    let mut pods = BTreeMap::<(Sym, &str), BTreeMap<Option<&str>, Vec<&TimeSeries>>>::new();
    for &series in all {
        let namesakes = pods.entry((series.namespace(), series.pod().unwrap_or_default())).or_default();
        namesakes.entry(series.label("uid")).or_default().push(series);
    }
    let mut trace = Trace { beginning: Some(beginning), ..Trace::default() };
    let (mut unowned, mut resized, mut broken) = (0, BTreeSet::new(), BTreeSet::new());
    for ((namespace, name), mut namesakes) in pods {
        let shared = if namesakes.len() > 1 { namesakes.remove(&None).unwrap_or_default() } else { Vec::new() };
        let mut lives: Vec<_> = namesakes.into_values().map(|own| (life(&own), own)).collect();
        lives.sort_by_key(|life| life.0);
        let owner = owners.of_pod(namespace, name);
        unowned += usize::from(owner.is_none());
        let workload = owner.or_else(|| Owners::guess(namespace, name)).unwrap_or(no_workload(namespace));
        for (index, ((start, end), own)) in lives.iter().enumerate() {
            let pairs = || own.iter().flat_map(|series| series.samples.windows(2).map(|pair| (pair, series.step)));
            let is_gap = |gap: Span, step: Span| gap > step * 2 && gap > Span::minutes(10);
            resized.extend(pairs().any(|(pair, _)| pair[0].1 != pair[1].1).then(|| format!("{namespace}/{name}")));
            broken.extend(
                pairs().any(|(pair, step)| is_gap(pair[1].0 - pair[0].0, step)).then(|| format!("{namespace}/{name}")),
            );
            // Two pods never hold one name at once.
            let end = lives.get(index + 1).map_or(*end, |next| next.0.0.min(*end));
            trace.rows.push(Row {
                name: name.into(),
                workload,
                like: None,
                model: None,
                start: *start - beginning,
                end: Some(end - beginning),
                requests: requests(&[&own[..], &shared].concat()),
                max_per_node: None,
                place: own[0].place(),
            });
        }
    }
    trace.rows.sort_by_key(|row| row.start);
    for resource in [*keys::CPU, *keys::MEMORY] {
        if trace.rows.iter().any(|row| row.requests.has(resource)) {
            trace.rows.iter_mut().for_each(|row| row.requests.insert_if_absent(resource, Quantity::default()));
        } else {
            trace.warnings.push(Warning::new(
                Code::SeriesRequestsMissing,
                format!("No series gives {resource} requests, so pods ask for their template's, or for none."),
            ));
        }
    }
    let nameless: BTreeSet<_> = all.iter().filter(|it| named_resource(it).is_none()).map(|it| it.file).collect();
    let guessed = Warning::new(
        Code::SeriesOwnersAssumed,
        format!(
            "No series names the owner of {}, so workloads are told from pods' names, and a DaemonSet that the snapshot lacks passes for an ordinary workload.",
            counted(unowned, "pod")
        ),
    );
    let warnings = [
        Warning::naming(
            Code::SeriesMeaningAssumed,
            "Series name no resource, so values above 10,000 are read as bytes of memory and others as cores",
            nameless,
        ),
        (unowned > 0).then_some(guessed),
        Warning::naming(
            Code::SeriesRequestsChange,
            "The requests of these pods change, and the largest count throughout",
            resized,
        ),
        Warning::naming(
            Code::SeriesHasGaps,
            "These pods have gaps, and live through them; keep the uid label to tell namesakes apart",
            broken,
        ),
        Some(Warning::new(
            Code::HistoryIncludesChurn,
            "A history of pods includes the churn of the autoscaler that ran then; one of replicas does not.",
        )),
    ];
    trace.warnings.extend(warnings.into_iter().flatten());
    trace
}
