//! One series of a Prometheus reply, and what its labels say that it is about.

use std::collections::BTreeMap;

use crate::diagnostics::some_of;
use crate::objects::{Name, Span, Sym, Time};
use crate::sim::script::{Place, Target};

const WORKLOAD_LABELS: [(&str, &str); 3] =
    [("deployment", "Deployment"), ("statefulset", "StatefulSet"), ("replicaset", "ReplicaSet")];

pub const PHASE: &str = "kube_pod_status_phase";
/// What the names of both metrics of a runtime class's overhead begin with.
pub const OVERHEAD: &str = "kube_pod_overhead_";

pub struct TimeSeries {
    pub labels: BTreeMap<Name, Name>,
    /// By time, and never empty.
    pub samples: Vec<(Time, f64)>,
    /// That of its reply.
    pub step: Span,
    pub file: Sym,
    /// Which of the replies that stand back to back in the file.
    pub reply: usize,
    /// In its file.
    pub index: usize,
}

pub enum SeriesTopic {
    /// Of several metrics about one workload, that of the lowest rank counts.
    Replicas(Target, u8),
    Requests,
    Phase,
    /// Whether an init container is a sidecar.
    InitContainer,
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

    pub fn has_owner_labels(&self) -> bool {
        ["owner_kind", "exported_owner_kind", "created_by_kind"].iter().any(|&name| self.labels.contains_key(name))
    }

    /// Of the metrics that tell of a pod without an owner too.
    pub fn is_owner_metric(&self) -> bool {
        self.metric().contains("_owner") || self.metric() == "kube_pod_info"
    }

    pub fn topic(&self) -> SeriesTopic {
        let metric = self.metric();
        let ranks = [
            ("spec_replicas", 0),
            ("statefulset_replicas", 0),
            ("status_replicas", 1),
            ("replicas", 2),
            ("_current", 3),
            ("_available", 4),
            ("_ready", 5),
        ];
        let rank = ranks.into_iter().find(|(ending, _)| metric.contains("replicas") && metric.ends_with(ending));
        let is_of_pod = self.pod().is_some_and(|pod| !pod.contains("kube-state-metrics"));
        match (self.workload(), rank) {
            (Some(workload), Some((_, rank))) => SeriesTopic::Replicas(workload, rank),
            _ if self.is_owner_metric() => SeriesTopic::Ownership,
            _ if metric == PHASE && self.pod().is_some() => SeriesTopic::Phase,
            _ if metric == "kube_pod_init_container_info" && self.pod().is_some() => SeriesTopic::InitContainer,
            _ if metric.starts_with(OVERHEAD) && self.pod().is_some() => SeriesTopic::Requests,
            _ if metric.contains("request") && self.pod().is_some() => {
                let is_resource = ["resource", "cpu", "memory"].iter().any(|word| metric.contains(word));
                if is_resource && !metric.ends_with("_total") { SeriesTopic::Requests } else { SeriesTopic::Other }
            }
            _ if !metric.is_empty() => SeriesTopic::Other,
            _ if self.label("resource").is_some() && self.pod().is_some() => SeriesTopic::Requests,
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
