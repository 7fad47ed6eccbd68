//! Series of replicas as the moments at which workloads were scaled.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;

use super::owners::Owners;
use super::series::TimeSeries;
use crate::input::limits::{check_replicas, check_trace_rows};
use crate::input::trace::Trace;
use crate::objects::{Span, Sym, Time};
use crate::sim::script::{Action, Event, Target};

/// Where a series is absent while others of its kind go on, its workload does not exist.
fn changes(own: &[&TimeSeries], instants: &BTreeSet<Time>, beginning: Time) -> Result<Vec<(Time, i64)>> {
    let mut samples = BTreeMap::new();
    for series in own {
        for &(at, value) in &series.samples {
            ensure!(value.fract() == 0.0, "{}: {value} is not a count of replicas", series.place());
            check_replicas(value as u32).map_err(|cause| anyhow!("{}: replicas: {cause}", series.place()))?;
            samples.insert(at, (value as i64, series.step));
        }
    }
    let others_go_on = |from: Time, to: Time| from <= to && instants.range(from..=to).next().is_some();
    let (mut changes, mut samples) = (Vec::new(), samples.into_iter().peekable());
    if samples.peek().is_some_and(|&(first, (_, step))| others_go_on(beginning, first - step)) {
        changes.push((beginning, 0));
    }
    while let Some((at, (count, step))) = samples.next() {
        changes.push((at, count));
        let next = samples.peek().map_or(Time::NEVER, |next| next.0);
        changes.extend(others_go_on(at + step, next - step).then_some((at + step, 0)));
    }
    changes.dedup_by_key(|change| change.1);
    Ok(changes)
}

pub fn trace(all: &[(Target, u8, &TimeSeries)], owners: &Owners) -> Result<Trace> {
    let Some(beginning) = all.iter().map(|it| it.2.span().0).min() else { return Ok(Trace::default()) };
    let mut instants = BTreeMap::<Option<Sym>, BTreeSet<Time>>::new();
    let mut workloads = IndexMap::<Target, BTreeMap<u8, Vec<&TimeSeries>>>::new();
    for &(workload, rank, series) in all {
        instants.entry(workload.kind).or_default().extend(series.samples.iter().map(|sample| sample.0));
        workloads.entry(workload).or_default().entry(rank).or_default().push(series);
    }
    // A Deployment without a series of its own has the sum of its ReplicaSets'.
    let mut sums = IndexMap::<Target, (BTreeMap<Time, i64>, &TimeSeries)>::new();
    for (&workload, ranks) in &workloads {
        let top = owners.top(workload);
        let Some(own) = ranks.values().next().filter(|_| top == workload || !workloads.contains_key(&top)) else {
            continue;
        };
        let (steps, mut before) = (&mut sums.entry(top).or_insert((BTreeMap::new(), own[0])).0, 0);
        for (at, count) in changes(own, &instants[&workload.kind], beginning)? {
            *steps.entry(at).or_default() += count - std::mem::replace(&mut before, count);
        }
    }
    let until = all.iter().map(|it| it.2.span().1 - beginning).max().unwrap_or(Span::ZERO);
    let mut trace = Trace { beginning: Some(beginning), until, ..Trace::default() };
    for (workload, (steps, series)) in sums {
        let (mut count, place) = (0, series.place());
        for (at, step) in steps {
            count += step;
            let replicas =
                check_replicas(count.try_into().unwrap_or(u32::MAX)).map_err(|cause| anyhow!("{place}: {cause}"))?;
            trace.events.push(Event { at: at - beginning, action: Action::Scale(workload, replicas), place });
        }
        check_trace_rows(trace.events.len())?;
    }
    trace.events.sort_by_key(|event| event.at);
    Ok(trace)
}
