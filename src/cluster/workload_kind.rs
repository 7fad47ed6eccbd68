//! The kinds of objects that own pods, and the one table of how each behaves.
//!
//! Other code asks the table, and names a kind only to read or write an object of that kind.

use crate::objects::Sym;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkloadKind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    /// With all the Jobs that it starts.
    CronJob,
    /// An owner that we know only through its pods, such as a custom resource.
    Other(Sym),
    /// Rows of a trace, or random arrivals.
    Demand,
}

/// What decides how many pods a workload has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodCount {
    Replicas,
    OnePerNode,
    /// Its pods run to completion.
    WorkLeft,
    /// Each pod stands for a row of a trace.
    Rows,
}

/// What becomes of a workload's pods when its template changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OnNewTemplate {
    KeepPods,
    /// They count as outdated, but we know of no controller that would replace them.
    MarkOutdated,
    RollOut(RolloutStyle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RolloutStyle {
    /// Within `maxSurge` and `maxUnavailable`.
    Surging,
    /// One pod at a time, from the highest ordinal down.
    ByOrdinal,
    /// So many nodes at a time.
    ByNode,
}

#[derive(Clone, Copy, Debug)]
struct Behavior {
    pod_count: PodCount,
    on_new_template: OnNewTemplate,
    has_stable_identity: bool,
    /// The kind of the objects that stand between it and its pods.
    child: Option<WorkloadKind>,
}

impl WorkloadKind {
    const BUILT_IN: [Self; 6] =
        [Self::Deployment, Self::ReplicaSet, Self::StatefulSet, Self::DaemonSet, Self::Job, Self::CronJob];

    #[inline]
    fn behavior(self) -> Behavior {
        use OnNewTemplate::{KeepPods, MarkOutdated, RollOut};
        use PodCount::{OnePerNode, Replicas, Rows, WorkLeft};
        use RolloutStyle::{ByNode, ByOrdinal, Surging};
        let row = |pod_count, on_new_template| Behavior {
            pod_count,
            on_new_template,
            has_stable_identity: false,
            child: None,
        };
        match self {
            Self::Deployment => Behavior { child: Some(Self::ReplicaSet), ..row(Replicas, RollOut(Surging)) },
            Self::ReplicaSet => row(Replicas, KeepPods),
            Self::StatefulSet => Behavior { has_stable_identity: true, ..row(Replicas, RollOut(ByOrdinal)) },
            Self::DaemonSet => row(OnePerNode, RollOut(ByNode)),
            Self::Job => row(WorkLeft, KeepPods),
            Self::CronJob => Behavior { child: Some(Self::Job), ..row(WorkLeft, KeepPods) },
            Self::Other(_) => row(Replicas, MarkOutdated),
            Self::Demand => row(Rows, MarkOutdated),
        }
    }

    pub fn named(kind: Sym) -> Self {
        Self::BUILT_IN.into_iter().find(|known| known.name().eq_ignore_ascii_case(&kind)).unwrap_or(Self::Other(kind))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::ReplicaSet => "ReplicaSet",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Other(kind) => kind.as_str(),
            Self::Demand => "Demand",
        }
    }

    /// Whether Kubernetes itself has this kind, so that a snapshot can hold its objects.
    pub fn is_built_in(self) -> bool {
        Self::BUILT_IN.contains(&self)
    }

    pub fn pod_count(self) -> PodCount {
        self.behavior().pod_count
    }

    pub fn has_replicas(self) -> bool {
        matches!(self.pod_count(), PodCount::Replicas | PodCount::Rows)
    }

    pub fn is_one_per_node(self) -> bool {
        self.pod_count() == PodCount::OnePerNode
    }

    pub fn runs_to_completion(self) -> bool {
        self.pod_count() == PodCount::WorkLeft
    }

    /// Whether a pod that waits makes work late, and no service go down. A custom kind tells that only by its name.
    pub fn is_batch(self) -> bool {
        const OF_OPERATORS: [&str; 4] = ["SparkApplication", "Workflow", "TaskRun", "EphemeralRunner"];
        self.runs_to_completion()
            || matches!(self, Self::Other(kind) if kind.ends_with("Job") || OF_OPERATORS.contains(&kind.as_str()))
    }

    /// Whether a new template makes a new revision.
    pub fn has_revisions(self) -> bool {
        self.behavior().on_new_template != OnNewTemplate::KeepPods
    }

    pub fn rollout_style(self) -> Option<RolloutStyle> {
        match self.behavior().on_new_template {
            OnNewTemplate::RollOut(style) => Some(style),
            OnNewTemplate::KeepPods | OnNewTemplate::MarkOutdated => None,
        }
    }

    /// Its pods have ordinals, and keep their names and claims. So a lost pod is replaced only once it is gone, where
    /// other kinds replace it as soon as it terminates.
    pub fn has_stable_identity(self) -> bool {
        self.behavior().has_stable_identity
    }

    /// The kind that its pods name as their owner.
    pub fn pod_owner(self) -> Self {
        self.behavior().child.unwrap_or(self)
    }

    /// Whether each revision has a ReplicaSet of its own, whose hash its pods carry as a label.
    pub fn owns_replica_sets(self) -> bool {
        self.behavior().child == Some(Self::ReplicaSet)
    }
}
