//! Which workload a pod belongs to: by its references, by owner metrics, or failing those by its name.

use rustc_hash::{FxHashMap, FxHashSet};

use super::series::TimeSeries;
use crate::cluster::Role;
use crate::input::trace::no_workload;
use crate::objects::{Meta, Name, Snapshot, Sym};
use crate::sim::script::Target;

/// By the namespace, kind and name of what is owned.
#[derive(Default)]
pub struct Owners(FxHashMap<(Sym, Sym, Name), Target>);

pub fn target(kind: &str, namespace: Sym, name: &str) -> Target {
    Target { kind: Sym::new(kind).non_empty(), namespace: Some(namespace), name: Sym::new(name) }
}

/// Whether an owner's pods come and go with nodes, so that no history has to tell of them.
pub fn follows_nodes(owner: Target) -> bool {
    Role::of_owner(owner.workload_kind()) != Role::Ordinary
}

/// Kubernetes makes suffixes without vowels, so that they spell no word.
fn without_suffix(name: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<&str> {
    let is_made = |ending: &str| ending.bytes().all(|byte| b"bcdfghjklmnpqrstvwxz2456789".contains(&byte));
    name.rsplit_once('-').filter(|(_, ending)| lengths.contains(&ending.len()) && is_made(ending)).map(|parts| parts.0)
}

fn without_number(name: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<&str> {
    let is_number = |ending: &str| lengths.contains(&ending.len()) && ending.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once('-').filter(|parts| is_number(parts.1)).map(|parts| parts.0)
}

/// The CronJob that a Job's name tells of.
pub fn cron_job_of(job: &str) -> Option<&str> {
    without_number(job, 8..=10)
}

/// The object that a series is about. A scrape job may have given it the `pod` label of the scraped pod.
fn subject(series: &TimeSeries) -> Option<(Sym, Sym, Name)> {
    let is_of_pod = series.metric().contains("pod") || series.label("resource").is_some();
    let labels = [("ReplicaSet", "replicaset"), ("Job", "job_name")];
    let parent = labels.into_iter().find_map(|(kind, label)| Some((kind, series.label(label)?)));
    let is_of_parent = !is_of_pod && (series.has_owner_labels() || series.is_owner_metric() || series.pod().is_none());
    let (kind, name) = parent.filter(|_| is_of_parent).or(series.pod().map(|pod| ("Pod", pod)))?;
    Some((series.namespace(), kind.into(), name.into()))
}

impl Owners {
    /// From a series that may have been joined with its owner's labels. Of several owners, the controller counts.
    pub fn learn(&mut self, series: &TimeSeries) {
        let pair = |kind, name| Some(target(series.label(kind)?, series.namespace(), series.label(name)?));
        let owner = pair("owner_kind", "owner_name").or(pair("created_by_kind", "created_by_name"));
        let owned = subject(series).filter(|owned| owned.1 == "Pod" || owner.is_some());
        if let (Some(owned), Some(owner)) = (owned, owner.or(series.workload())) {
            let known = self.0.entry(owned).or_insert(owner);
            if series.label("owner_is_controller") != Some("false") {
                *known = owner;
            }
        }
    }

    /// Such a metric has a series for an object without an owner too.
    pub fn learn_from_owner_metric(&mut self, series: &TimeSeries) {
        self.learn(series);
        // An aggregation may have dropped the owner from `kube_pod_info`.
        if let Some((namespace, kind, name)) = subject(series).filter(|_| series.metric() != "kube_pod_info") {
            let own = if kind == "Pod" { no_workload(namespace) } else { target(&kind, namespace, &name) };
            self.0.entry((namespace, kind, name)).or_insert(own);
        }
    }

    /// A ReplicaSet's Deployment, or a Job's CronJob; anything else is its own workload.
    pub fn top(&self, owner: Target) -> Target {
        let kind = owner.kind.unwrap_or_default();
        let known = self.0.get(&(owner.namespace(), kind, owner.name.as_str().into())).copied();
        let deployment = without_suffix(&owner.name, 6..=10).filter(|_| kind == "ReplicaSet");
        known.or(deployment.map(|name| target("Deployment", owner.namespace(), name))).unwrap_or(owner)
    }

    /// `no_workload` for a pod that is known to have no owner.
    pub fn of_pod(&self, namespace: Sym, pod: &str) -> Option<Target> {
        self.0.get(&(namespace, "Pod".into(), pod.into())).map(|&owner| self.top(owner))
    }

    pub fn guess(namespace: Sym, pod: &str) -> Option<Target> {
        let name = match without_suffix(pod, 5..=5) {
            Some(owner) if cron_job_of(owner).is_some_and(|_| without_suffix(owner, 9..=10).is_none()) => owner,
            Some(owner) => without_suffix(owner, 6..=10).unwrap_or(owner),
            None => without_number(pod, 1..=4)?,
        };
        Some(target("", namespace, name))
    }

    pub fn of_snapshot(snapshot: &Snapshot) -> Self {
        let parents = (snapshot.deployments.iter().map(|it| ("Deployment", &it.metadata)))
            .chain(snapshot.cron_jobs.iter().map(|it| ("CronJob", &it.metadata)));
        let parents: FxHashSet<_> = parents.map(|(kind, meta)| target(kind, meta.namespace(), &meta.name)).collect();
        let children = (snapshot.replica_sets.iter().map(|it| ("ReplicaSet", &it.metadata)))
            .chain(snapshot.jobs.iter().map(|it| ("Job", &it.metadata)));
        let entries = children.map(|(kind, meta)| {
            let namespace = meta.namespace();
            let parent = meta.owner().map(|it| target(&it.kind, namespace, &it.name)).filter(|it| parents.contains(it));
            ((namespace, kind.into(), meta.name.clone()), parent.unwrap_or(target(kind, namespace, &meta.name)))
        });
        Self(entries.collect())
    }

    /// The workload that a cluster built from the snapshot gives a pod.
    pub fn of_object(&self, pod: &Meta) -> Option<Target> {
        let (namespace, owner) = (pod.namespace(), pod.owner()?);
        let known = self.0.get(&(namespace, owner.kind, owner.name.as_str().into())).copied();
        let named = pod.deployment_name().map(|name| target("Deployment", namespace, name));
        Some(known.or(named).unwrap_or(target(&owner.kind, namespace, &owner.name)))
    }
}
