//! One series of a Prometheus reply, and what its labels say that it is about.

use std::collections::BTreeMap;

use crate::diagnostics::some_of;
use crate::objects::{Name, Span, Sym, Time};
use crate::sim::script::{Place, Target};

const WORKLOAD_LABELS: [(&str, &str); 3] =
    [("deployment", "Deployment"), ("statefulset", "StatefulSet"), ("replicaset", "ReplicaSet")];

pub struct TimeSeries {
    pub labels: BTreeMap<Name, Name>,
    /// By time, and never empty.
    pub samples: Vec<(Time, f64)>,
    /// That of its reply.
    pub step: Span,
    pub file: Sym,
    /// In its reply.
    pub index: usize,
}

pub enum SeriesTopic {
    /// Of several metrics about one workload, that of the lowest rank counts.
    Replicas(Target, u8),
    Requests,
    Ownership,
    Other,
}

impl TimeSeries {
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
    pub fn topic(&self, is_flag: bool) -> SeriesTopic {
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
            (Some(workload), Some(rank)) => SeriesTopic::Replicas(workload, rank as u8),
            _ if metric.contains("_owner") || metric == "kube_pod_info" => SeriesTopic::Ownership,
            _ if metric.contains("request") && !metric.contains("init_container") && self.pod().is_some() => {
                let is_resource = ["resource", "cpu", "memory"].iter().any(|word| metric.contains(word));
                if is_resource && !metric.ends_with("_total") { SeriesTopic::Requests } else { SeriesTopic::Other }
            }
            _ if !metric.is_empty() => SeriesTopic::Other,
            _ if self.label("resource").is_some() && self.pod().is_some() => SeriesTopic::Requests,
            _ if names_owner && is_flag => SeriesTopic::Ownership,
            (Some(workload), _) if !is_of_pod && self.label("resource").is_none() => SeriesTopic::Replicas(workload, 0),
            _ if self.pod().is_some() => SeriesTopic::Requests,
            _ => SeriesTopic::Other,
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
