//! Replies to Prometheus range queries, and the trace that their series make.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Deserializer};

use super::owners::Owners;
use super::pods::PodSeries;
use super::series::{PHASE, SeriesTopic, TimeSeries};
use super::{nameless_owners, observed, replicas};
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::limits;
use crate::input::table_times::unix_time;
use crate::input::trace::Trace;
use crate::objects::{Name, Span, Sym, Time, parse_scalar};

/// The step of a reply in which no series has two samples.
const ASSUMED_STEP: Span = Span::minutes(1);

/// A whole reply, its `data`, or one of its series.
#[derive(Deserialize)]
#[serde(expecting = "a Prometheus reply")]
struct Reply {
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    data: Option<Box<Reply>>,
    result: Option<Vec<ReplySeries>>,
    metric: Option<BTreeMap<Name, Name>>,
    values: Option<Vec<(Number, Number)>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a series with metric and values, as /api/v1/query_range gives it")]
struct ReplySeries {
    metric: BTreeMap<Name, Name>,
    values: Option<Vec<(Number, Number)>>,
}

struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, "a number", |text| {
            text.trim().parse().map(Self).map_err(|_| format!("{text:?} is not a number"))
        })
    }
}

impl Reply {
    fn series(self, file: Sym, warnings: &mut Vec<Warning>) -> Result<Vec<ReplySeries>> {
        warnings.extend(Warning::naming(
            Code::PrometheusWarned,
            &format!("Prometheus warned in {file}"),
            &self.warnings,
        ));
        match self {
            Self { error: Some(error), .. } => bail!("Prometheus answered with an error: {error}"),
            Self { data: Some(data), .. } => data.series(file, warnings),
            Self { result: Some(result), .. } => Ok(result),
            Self { metric: Some(metric), values, .. } => Ok(vec![ReplySeries { metric, values }]),
            _ => bail!("this JSON is neither a Prometheus reply, with data.result, nor a dump of Kubernetes objects"),
        }
    }
}

/// Several replies may stand back to back.
pub fn parse(text: &str, file: Sym, warnings: &mut Vec<Warning>) -> Result<Vec<TimeSeries>> {
    let count = memchr::memmem::find_iter(text.as_bytes(), "\"metric\"").count();
    ensure!(count <= limits::SERIES, "it has {count} series, which is over the limit of {}", limits::SERIES);
    let described = |error: serde_json::Error| match error.is_eof() {
        true => anyhow!("the file is cut off at line {}", error.line()),
        false => error.into(),
    };
    let (stream, mut written) = (serde_json::Deserializer::from_str(text), Vec::new());
    if text.trim_start().starts_with('[') {
        for (number, result) in stream.into_iter::<Vec<ReplySeries>>().enumerate() {
            written.extend(result.map_err(described)?.into_iter().map(|series| (number, series)));
        }
    } else {
        for (number, reply) in stream.into_iter::<Reply>().enumerate() {
            let reply = reply.map_err(described)?;
            // Series that stand alone are those of one reply.
            let number = if reply.metric.is_some() { 0 } else { number };
            written.extend(reply.series(file, warnings)?.into_iter().map(|series| (number, series)));
        }
    }
    let mut all = Vec::new();
    for (index, (reply, ReplySeries { metric, values })) in written.into_iter().enumerate() {
        let Some(values) = values else {
            bail!("result[{index}] has no values over time; ask /api/v1/query_range, and not /api/v1/query");
        };
        let mut samples = Vec::with_capacity(values.len());
        for (Number(time), Number(value)) in values.into_iter().filter(|sample| !sample.1.0.is_nan()) {
            let seconds = unix_time(time).map_or(time, |time| (time - Time::default()).as_seconds_f64());
            ensure!((0.0..8e9).contains(&seconds), "result[{index}]: {seconds} is not a Unix time");
            ensure!((0.0..1e18).contains(&value), "result[{index}]: {value} is not an amount");
            samples.push((Time::default() + Span::millis((seconds * 1e3).round() as i64), value));
        }
        if metric.get("__name__").is_some_and(|name| name == PHASE) {
            // It is 0 for each phase that the pod is not in.
            samples.retain(|sample| sample.1 > 0.0);
        }
        samples.sort_by_key(|sample| sample.0);
        samples.dedup_by_key(|sample| sample.0);
        all.extend((!samples.is_empty()).then_some(TimeSeries {
            labels: metric,
            samples,
            step: ASSUMED_STEP,
            file,
            reply,
            index,
        }));
    }
    let gaps = all.iter().flat_map(|series| series.samples.windows(2)).map(|pair| pair[1].0 - pair[0].0);
    match gaps.min() {
        Some(step) => all.iter_mut().for_each(|series| series.step = step),
        None if all.is_empty() => {
            warnings.push(Warning::new(Code::QueryMatchedNothing, format!("The query of {file} matched no series.")))
        }
        None => warnings.push(Warning::new(
            Code::SeriesStepAssumed,
            format!("No series of {file} has two samples, so its step is assumed to be {ASSUMED_STEP}."),
        )),
    }
    Ok(all)
}

pub fn trace(all: &[TimeSeries]) -> Result<Trace> {
    let (mut counts, mut pods, mut owners) = (Vec::new(), PodSeries::default(), Owners::default());
    let (nameless_owners, mut others) = (nameless_owners::find(all), BTreeSet::new());
    for series in all {
        let is_of_owner = nameless_owners.contains(&(series.file, series.index));
        match if is_of_owner { SeriesTopic::Ownership } else { series.topic() } {
            SeriesTopic::Replicas(workload, rank) => counts.push((workload, rank, series)),
            SeriesTopic::Requests => {
                owners.learn(series);
                pods.requests.push(series);
            }
            SeriesTopic::Phase => pods.phases.push(series),
            SeriesTopic::InitContainer => pods.init_containers.push(series),
            SeriesTopic::Ownership => {
                owners.learn_from_owner_metric(series);
                pods.owners.push(series);
            }
            SeriesTopic::Other if observed::is_about_nodes(series) => {}
            SeriesTopic::Other => _ = others.insert(series.title()),
        }
    }
    if counts.is_empty() && pods.is_empty() {
        let (files, titles): (BTreeSet<_>, BTreeSet<_>) = all.iter().map(|it| (it.file, it.title())).unzip();
        bail!(
            "{}: it holds 0 pods and 0 workloads: of its {} series, none has requests with a pod label, or replicas with a deployment, \
             statefulset or replicaset label; there is only {}",
            some_of(files),
            all.len(),
            some_of(titles)
        );
    }
    let mut trace = Trace::merged(vec![replicas::trace(&counts, &owners)?, pods.trace(&owners)])?;
    trace.warnings.extend(Warning::naming(
        Code::SeriesIgnored,
        "These series are neither replicas, phases, requests nor owners, and are not read",
        others,
    ));
    Ok(trace)
}
