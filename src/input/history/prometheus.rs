//! Replies to Prometheus range queries, and what each series of kube-state-metrics is about.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Deserializer};

use super::owners::Owners;
use super::{merged, observed, pods, replicas};
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::limits;
use crate::input::trace::Trace;
use crate::objects::{Name, Span, Sym, Time, parse_scalar};
use crate::sim::script::{Place, Target};

/// Where no series has two samples.
const ASSUMED_STEP: Span = Span::minutes(1);
const WORKLOAD_LABELS: [(&str, &str); 3] =
    [("deployment", "Deployment"), ("statefulset", "StatefulSet"), ("replicaset", "ReplicaSet")];

pub struct Series {
    pub labels: BTreeMap<Name, Name>,
    /// By time, and never empty.
    pub samples: Vec<(Time, f64)>,
    /// That of its reply.
    pub step: Span,
    pub file: Sym,
    index: usize,
}

/// A whole reply, its `data`, or one of its series.
#[derive(Deserialize)]
#[serde(expecting = "a Prometheus reply")]
struct Reply {
    error: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    data: Option<Box<Reply>>,
    result: Option<Vec<Written>>,
    metric: Option<BTreeMap<Name, Name>>,
    values: Option<Vec<(Number, Number)>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a series with metric and values, as /api/v1/query_range gives it")]
struct Written {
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
    fn series(self, file: Sym, warnings: &mut Vec<Warning>) -> Result<Vec<Written>> {
        warnings.extend(Warning::naming(
            Code::PrometheusWarned,
            &format!("Prometheus warned in {file}"),
            &self.warnings,
        ));
        match self {
            Self { error: Some(error), .. } => bail!("Prometheus answered with an error: {error}"),
            Self { data: Some(data), .. } => data.series(file, warnings),
            Self { result: Some(result), .. } => Ok(result),
            Self { metric: Some(metric), values, .. } => Ok(vec![Written { metric, values }]),
            _ => bail!("this JSON is neither a Prometheus reply, with data.result, nor a dump of Kubernetes objects"),
        }
    }
}

/// Several replies may stand back to back.
pub fn parse(text: &str, file: Sym, warnings: &mut Vec<Warning>) -> Result<Vec<Series>> {
    let count = memchr::memmem::find_iter(text.as_bytes(), "\"metric\"").count();
    ensure!(count <= limits::SERIES, "it has {count} series, which is over the limit of {}", limits::SERIES);
    let described = |error: serde_json::Error| match error.is_eof() {
        true => anyhow!("the file is cut off at line {}", error.line()),
        false => error.into(),
    };
    let (stream, mut written) = (serde_json::Deserializer::from_str(text), Vec::new());
    if text.trim_start().starts_with('[') {
        for result in stream.into_iter::<Vec<Written>>() {
            written.extend(result.map_err(described)?);
        }
    } else {
        for reply in stream.into_iter::<Reply>() {
            written.extend(reply.map_err(described)?.series(file, warnings)?);
        }
    }
    let mut all = Vec::new();
    for (index, Written { metric, values }) in written.into_iter().enumerate() {
        let Some(values) = values else {
            bail!("result[{index}] has no values over time; ask /api/v1/query_range, and not /api/v1/query");
        };
        let mut samples = Vec::with_capacity(values.len());
        for (Number(seconds), Number(value)) in values.into_iter().filter(|sample| !sample.1.0.is_nan()) {
            ensure!((0.0..8e9).contains(&seconds), "result[{index}]: {seconds} is not a Unix time in seconds");
            ensure!((0.0..1e18).contains(&value), "result[{index}]: {value} is not an amount");
            samples.push((Time::default() + Span::millis((seconds * 1e3).round() as i64), value));
        }
        samples.sort_by_key(|sample| sample.0);
        samples.dedup_by_key(|sample| sample.0);
        all.extend((!samples.is_empty()).then_some(Series {
            labels: metric,
            samples,
            step: ASSUMED_STEP,
            file,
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

enum Topic {
    /// Of several metrics about one workload, that of the lowest rank counts.
    Replicas(Target, u8),
    Requests,
    Ownership,
    Other,
}

impl Series {
    /// A scrape job that sets a label itself moves the metric's own to `exported_`.
    pub fn label(&self, name: &str) -> Option<&str> {
        let value = self.labels.get(format!("exported_{name}").as_str()).or(self.labels.get(name));
        value.map(Name::as_str).filter(|value| !value.is_empty() && *value != "<none>")
    }

    /// Empty after an aggregation.
    pub fn metric(&self) -> &str {
        self.labels.get("__name__").map_or("", Name::as_str)
    }

    pub fn namespace(&self) -> Sym {
        Sym::new(self.label("namespace").unwrap_or("default"))
    }

    pub fn pod(&self) -> Option<&str> {
        self.label("pod").or(self.label("pod_name"))
    }

    pub fn place(&self) -> Place {
        Place::Item { file: self.file, list: "result", index: self.index }
    }

    pub fn span(&self) -> (Time, Time) {
        (self.samples[0].0, self.samples[self.samples.len() - 1].0)
    }

    pub fn workload(&self) -> Option<Target> {
        let of_kind = WORKLOAD_LABELS.iter().find_map(|&(label, kind)| Some((self.label(label)?, Some(kind))));
        let (name, kind) = of_kind.or_else(|| Some((self.label("workload")?, self.label("workload_type"))))?;
        let kind = kind.map(|kind| crate::cluster::WorkloadKind::named(Sym::new(kind)).name().into());
        Some(Target { kind, namespace: Some(self.namespace()), name: Sym::new(name) })
    }

    /// `is_flag` if all values of its file are 1, as those of an owner metric are.
    fn topic(&self, is_flag: bool) -> Topic {
        let metric = self.metric();
        let ranks = [
            "spec_replicas",
            "statefulset_replicas",
            "status_replicas",
            "replicas",
            "_current",
            "_available",
            "_ready",
        ];
        let rank = ranks.iter().position(|ending| metric.ends_with(ending)).filter(|_| metric.contains("replicas"));
        let is_of_pod = self.pod().is_some_and(|pod| !pod.contains("kube-state-metrics"));
        let names_owner = self.label("owner_kind").is_some() || self.label("created_by_kind").is_some();
        match (self.workload(), rank) {
            (Some(workload), Some(rank)) => Topic::Replicas(workload, rank as u8),
            _ if metric.contains("_owner") || metric == "kube_pod_info" => Topic::Ownership,
            _ if metric.contains("request") && !metric.contains("init_container") && self.pod().is_some() => {
                let is_resource = ["resource", "cpu", "memory"].iter().any(|word| metric.contains(word));
                if is_resource && !metric.ends_with("_total") { Topic::Requests } else { Topic::Other }
            }
            _ if !metric.is_empty() => Topic::Other,
            _ if self.label("resource").is_some() && self.pod().is_some() => Topic::Requests,
            _ if names_owner && is_flag => Topic::Ownership,
            (Some(workload), _) if !is_of_pod && self.label("resource").is_none() => Topic::Replicas(workload, 0),
            _ if self.pod().is_some() => Topic::Requests,
            _ => Topic::Other,
        }
    }

    pub fn title(&self) -> String {
        let labels = self.labels.keys().filter(|&label| label != "__name__");
        match (self.metric(), some_of(labels)) {
            ("", labels) if labels.is_empty() => "a series without labels".into(),
            ("", labels) => format!("a series with the labels {labels}"),
            (metric, _) => metric.into(),
        }
    }
}

pub fn trace(all: &[Series]) -> Result<Trace> {
    let (mut counts, mut requests, mut owners, mut others) =
        (Vec::new(), Vec::new(), Owners::default(), BTreeSet::new());
    for reply in all.chunk_by(|one, other| one.file == other.file) {
        let is_flag = reply.iter().flat_map(|series| &series.samples).all(|sample| sample.1 == 1.0);
        for series in reply {
            match series.topic(is_flag) {
                Topic::Replicas(workload, rank) => counts.push((workload, rank, series)),
                Topic::Requests => {
                    owners.learn(series);
                    requests.push(series);
                }
                Topic::Ownership => owners.learn(series),
                Topic::Other if observed::is_about_nodes(series) => {}
                Topic::Other => _ = others.insert(series.title()),
            }
        }
    }
    if counts.is_empty() && requests.is_empty() {
        let (files, titles): (BTreeSet<_>, BTreeSet<_>) = all.iter().map(|it| (it.file, it.title())).unzip();
        bail!(
            "{}: it holds 0 pods and 0 workloads: of its {} series, none has requests with a pod label, or replicas with a deployment, \
             statefulset or replicaset label; there is only {}",
            some_of(files),
            all.len(),
            some_of(titles)
        );
    }
    let mut trace = merged(vec![replicas::trace(&counts, &owners)?, pods::trace(&requests, &owners)])?;
    trace.warnings.extend(Warning::naming(
        Code::SeriesIgnored,
        "These series are neither replicas, requests nor owners, and are not read",
        others,
    ));
    Ok(trace)
}
