//! Which pods of operators run once, and for how long.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::JobSettings;
use crate::cluster::{Blueprint, Role, WorkloadKind};
use crate::objects::{Span, SpanOrNever, Sym};

/// Spark, Airflow, Argo Workflows, Tekton and the runners of GitHub, GitLab and Jenkins put these labels on their pods.
pub const MARKS: [&str; 7] = [
    "spark-role",
    "airflow-worker",
    "workflows.argoproj.io/workflow",
    "tekton.dev/taskRun",
    "actions-ephemeral-runner",
    "job.runner.gitlab.com/pod",
    "jenkins/label",
];

/// It is for the pods that meet all that it gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunOnceRule {
    /// KIND, or KIND/NAME.
    pub owner: Option<Sym>,
    /// KEY, or KEY=VALUE.
    pub label: Option<Sym>,
    /// Alone, it is for the pods that are known to run once, and those without an owner.
    pub namespace: Option<Sym>,
    pub run_time: SpanOrNever,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunTime {
    Set(Span),
    /// `jobs.runTime`, from the beginning of the run at the earliest.
    Assumed,
}

impl RunOnceRule {
    pub fn is_for(&self, pod: &Blueprint) -> bool {
        let has_owner = |written: Sym| {
            let (kind, name) =
                written.as_str().split_once('/').map_or((written.as_str(), None), |(kind, name)| (kind, Some(name)));
            let owner = pod.owner.as_ref().filter(|owner| owner.kind.eq_ignore_ascii_case(kind));
            owner.is_some_and(|owner| name.is_none_or(|name| owner.name == name))
        };
        let has_label = |written: Sym| match written.split_once('=') {
            Some((key, value)) => pod.labels.get(key.into()).is_some_and(|own| own == value),
            None => pod.labels.has(written),
        };
        may_run_once(pod)
            && self.namespace.is_none_or(|own| own == pod.namespace)
            && self.owner.is_none_or(has_owner)
            && self.label.is_none_or(has_label)
            && (self.owner.or(self.label).is_some() || pod.owner.is_none() || is_marked(pod))
    }
}

fn may_run_once(pod: &Blueprint) -> bool {
    matches!(pod.owner_kind(), None | Some(WorkloadKind::Other(_))) && pod.role() == Role::Ordinary
}

fn is_marked(pod: &Blueprint) -> bool {
    pod.owner_kind().is_some_and(WorkloadKind::is_batch)
        || pod.labels.iter().any(|(key, _)| MARKS.contains(&key.as_str()))
}

impl JobSettings {
    /// `None` for a pod that is a Job's, or runs until something stops it. The first rule that is for it counts.
    pub fn run_once_time(&self, pod: &Blueprint) -> Option<RunTime> {
        if pod.owner.as_ref().is_some_and(|owner| owner.kind == "ReplicaSet") || !may_run_once(pod) {
            return None;
        }
        match self.run_once.iter().find(|rule| rule.is_for(pod)) {
            Some(rule) => rule.run_time.0.map(|span| RunTime::Set(span.max(Span::seconds(1)))),
            None => is_marked(pod).then_some(RunTime::Assumed),
        }
    }
}
