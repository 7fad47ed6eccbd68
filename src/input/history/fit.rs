//! Fits a history to a snapshot, so that no pod counts twice and every workload that it names exists.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::{Owners, cron_job_of, follows_nodes, target};
use super::pools;
use super::recorded::History;
use super::requests::without_marks;
use super::timeline::controller;
use crate::cluster::WorkloadKind;
use crate::diagnostics::{Code, Warning};
use crate::input::trace::no_workload;
use crate::objects::{Object, OwnerReference, Snapshot, Span, Sym, Time};
use crate::sim::script::{Action, Event, Place, Row, Target};

/// The snapshot's workloads, by name.
struct KnownWorkloads(FxHashMap<Sym, Vec<Target>>);

impl KnownWorkloads {
    fn of(snapshot: &Snapshot, owners: &Owners) -> Self {
        let Snapshot { daemon_sets, deployments, stateful_sets, replica_sets, .. } = snapshot;
        let kinds = [
            ("Deployment", deployments),
            ("StatefulSet", stateful_sets),
            ("DaemonSet", daemon_sets),
            ("ReplicaSet", replica_sets),
        ];
        let listed = kinds.into_iter().flat_map(|(kind, all)| {
            all.iter().map(move |it| owners.top(target(kind, it.metadata.namespace(), &it.metadata.name)))
        });
        let of_jobs =
            snapshot.jobs.iter().map(|it| owners.top(target("Job", it.metadata.namespace(), &it.metadata.name)));
        let of_crons =
            snapshot.cron_jobs.iter().map(|it| target("CronJob", it.metadata.namespace(), &it.metadata.name));
        // A pod whose node is missing is no part of the cluster, and brings no workload into it.
        let nodes: FxHashSet<_> =
            snapshot.nodes.iter().map(|node| node.metadata.sym()).chain([Sym::default()]).collect();
        let pods = snapshot.pods.iter().filter(|pod| nodes.contains(&pod.spec.node_name));
        let of_pods = pods.filter_map(|pod| owners.of_object(&pod.metadata));
        let mut known = Self(FxHashMap::default());
        listed.chain(of_jobs).chain(of_crons).chain(of_pods).for_each(|it| known.add(it));
        known
    }

    fn add(&mut self, workload: Target) {
        let namesakes = self.0.entry(workload.name).or_default();
        namesakes.extend((!namesakes.contains(&workload)).then_some(workload));
    }

    fn find(&self, wanted: Target) -> Option<Target> {
        // A Rollout or a DeploymentConfig is a Deployment here.
        let is_of_operator = wanted.kind.is_some_and(|kind| ["Rollout", "DeploymentConfig"].contains(&kind.as_str()));
        let wanted = if is_of_operator { Target { kind: Some("Deployment".into()), ..wanted } } else { wanted };
        let suits = |it: &Target| {
            wanted.namespace.is_none_or(|own| own == it.namespace())
                && wanted.kind.is_none_or(|own| Some(own) == it.kind)
        };
        self.0.get(&wanted.name)?.iter().copied().find(suits)
    }

    /// Each firing of a CronJob has a Job of its own name.
    fn find_owner(&self, owner: Target) -> Option<Target> {
        let cron_job = || self.find(target("CronJob", owner.namespace(), cron_job_of(&owner.name)?));
        self.find(owner).or_else(cron_job)
    }

    /// Pods are named after their workload, with one suffix or two.
    fn by_prefix(&self, row: &Row) -> Option<Target> {
        let mut prefixes = row.name.rmatch_indices('-').take(2).map(|(at, _)| &row.name[..at]);
        prefixes.find_map(|name| self.find(target("", row.workload.namespace(), name)))
    }
}

impl History {
    pub fn fit(&mut self, snapshot: &mut Snapshot, now: Time) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let owners = Owners::of_snapshot(snapshot);
        let mut known = KnownWorkloads::of(snapshot, &owners);
        self.fit_pods(snapshot, &owners, &known);
        if !self.is_recorded {
            return Ok(());
        }
        self.fit_resources(snapshot);
        let is_bare = known.0.is_empty();
        self.fit_events(snapshot, &mut known)?;
        if let Some(beginning) =
            self.trace.beginning.filter(|&it| !is_bare && it.max(now) - it.min(now) > Span::minutes(5))
        {
            self.trace.warnings.push(Warning::new(
                Code::HistoryShifted,
                format!(
                    "The history begins at {beginning}, and is replayed as if it began with the snapshot, at {now}."
                ),
            ));
        }
        Ok(())
    }

    fn fit_pods(&mut self, snapshot: &mut Snapshot, owners: &Owners, known: &KnownWorkloads) {
        if self.trace.rows.is_empty() {
            return;
        }
        let pods: FxHashMap<_, _> = snapshot
            .pods
            .iter()
            .enumerate()
            .map(|(at, pod)| ((pod.metadata.namespace(), pod.metadata.name.as_str()), at))
            .collect();
        let (mut adopted, mut daemons, is_recorded) = (Vec::new(), BTreeSet::new(), self.is_recorded);
        self.trace.rows.retain_mut(|row| {
            let namespace = row.workload.namespace();
            let mut found = known.find_owner(row.workload);
            row.workload =
                found.filter(|&owner| owner.workload_kind() == WorkloadKind::CronJob).unwrap_or(row.workload);
            if is_recorded || found.is_none() {
                let namesake = pods.get(&(namespace, row.name.as_str())).map(|&at| {
                    owners.of_object(&snapshot.pods[at].metadata).unwrap_or_else(|| {
                        adopted.push(at);
                        target("Pod", namespace, &row.name)
                    })
                });
                let may_guess = is_recorded
                    && row.model.is_none()
                    && row.workload.kind.is_none()
                    && !self.trace.ownerless.contains(&(namespace, row.name.clone()));
                found = namesake.or(found).or_else(|| may_guess.then(|| known.by_prefix(row)).flatten());
                row.workload = found.unwrap_or(row.workload);
            }
            let is_per_node = follows_nodes(found.unwrap_or(row.workload));
            daemons.extend(is_per_node.then(|| row.workload.to_string()));
            // Dumps miss the short runs, which the schedule does not.
            let is_scheduled = matches!(row.place, Place::File(_))
                && row.workload.workload_kind() == WorkloadKind::CronJob
                && found.is_some();
            !is_per_node && !is_scheduled
        });
        // Only a workload's pods can stand for rows, so a bare pod becomes a workload of its own.
        for at in adopted {
            let meta = &mut snapshot.pods[at].metadata;
            meta.owner_references = [OwnerReference { kind: "Pod".into(), name: meta.sym(), controller: true }].into();
        }
        let what = "DaemonSets and static pods follow the nodes as the snapshot has them, so the trace's pods of these are left out";
        self.trace.warnings.extend(Warning::naming(Code::HistoryDaemonPodsIgnored, what, daemons));
    }

    /// A metric's label does not keep the marks of a resource's name, and the snapshot does.
    fn fit_resources(&mut self, snapshot: &Snapshot) {
        let offered = snapshot.nodes.iter().map(|node| &node.status.allocatable);
        let offered = offered.chain(snapshot.overlays.iter().map(|overlay| &overlay.spec.capacity));
        let known: BTreeSet<_> = offered.flat_map(|list| list.iter().map(|(name, _)| name)).collect();
        let mut spellings = FxHashMap::from_iter(known.iter().map(|&name| (name, name)));
        let mut spelling = |name: Sym| {
            let alike = || known.iter().copied().find(|own| without_marks(own) == without_marks(&name));
            *spellings.entry(name).or_insert_with(|| alike().unwrap_or(name))
        };
        for row in &mut self.trace.rows {
            row.requests = row.requests.iter().map(|(name, amount)| (spelling(name), amount)).collect();
        }
    }

    fn fit_events(&mut self, snapshot: &Snapshot, known: &mut KnownWorkloads) -> Result<()> {
        let (trace, mut lacking, mut scaled) = (&mut self.trace, BTreeSet::new(), FxHashSet::default());
        let (mut met, mut unclaimed, mut unborn) = (FxHashSet::default(), BTreeSet::new(), Vec::new());
        let claims: FxHashSet<_> =
            snapshot.claims.iter().map(|it| (it.metadata.namespace(), it.metadata.sym())).collect();
        trace.events.sort_by_key(|event| event.at);
        pools::fit(trace, snapshot);
        trace.events.retain_mut(|event| {
            if let Action::Apply(objects) = &event.action
                && let Some((workload, object)) = objects.first().and_then(controller)
            {
                scaled.insert(workload);
                // The snapshot's template holds until the history changes it.
                if met.insert(workload) && known.find(workload).is_some() {
                    event.action = Action::Scale(workload, object.spec.replicas.unwrap_or(1));
                    let is_unborn = event.at > Span::ZERO && !workload.workload_kind().is_one_per_node();
                    unborn.extend(is_unborn.then_some(Event {
                        at: Span::ZERO,
                        action: Action::Scale(workload, 0),
                        ..*event
                    }));
                    return !workload.workload_kind().is_one_per_node();
                }
                known.add(workload);
                let mut object = objects[0].clone();
                if drop_missing_volumes(&mut object, &claims, !snapshot.storage_classes.is_empty()) {
                    unclaimed.insert(workload.to_string());
                    event.action = Action::Apply([object].into());
                }
            } else if let Action::Scale(workload, replicas) = &mut event.action {
                let Some(found) = known.find(*workload).filter(|&known| !known.workload_kind().is_one_per_node())
                else {
                    lacking.extend((*replicas > 0).then(|| workload.to_string()));
                    return false;
                };
                scaled.insert(found);
            }
            true
        });
        trace.events.append(&mut unborn);
        let mut doubled = BTreeSet::new();
        trace.rows.retain(|row| {
            let is_scaled = row.workload != no_workload(row.workload.namespace())
                && known.find(row.workload).is_some_and(|it| scaled.contains(&it));
            doubled.extend(is_scaled.then(|| row.workload.to_string()));
            !is_scaled
        });
        let with_pods: FxHashSet<_> = trace.rows.iter().map(|row| row.workload.to_string()).collect();
        lacking.retain(|name| !with_pods.contains(name));
        let lacking = Warning::naming(
            Code::HistoryWorkloadMissing,
            "The snapshot lacks these workloads, and replicas do not tell what their pods ask for, so they are left out",
            lacking,
        );
        ensure!(
            lacking.is_none() || !trace.rows.is_empty() || !trace.events.is_empty(),
            "nothing of the history is left to replay; give a --snapshot of its cluster. {}",
            lacking.map(|warning| warning.message).unwrap_or_default()
        );
        trace.warnings.extend(lacking);
        trace.warnings.extend(Warning::naming(
            Code::HistoryPodsIgnored,
            "The history has both replicas and pods of these, and the replicas count",
            doubled,
        ));
        trace.warnings.extend(Warning::naming(
            Code::HistoryVolumesMissing,
            "The snapshot lacks the volumes of these workloads, so their pods run without",
            unclaimed,
        ));
        Ok(())
    }
}

/// Drops the volumes that the snapshot lacks, which would keep the pods pending for ever. Returns whether there were any.
fn drop_missing_volumes(object: &mut Object, claims: &FxHashSet<(Sym, Sym)>, has_classes: bool) -> bool {
    let (Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it)) = object else { return false };
    let (namespace, before) = (it.metadata.namespace(), it.spec.clone());
    let volumes = &mut it.spec.template.spec.volumes;
    let is_there = |volume: &&crate::objects::Volume| match &volume.persistent_volume_claim {
        Some(source) => claims.contains(&(namespace, source.claim_name)),
        None => has_classes || volume.ephemeral.is_none(),
    };
    *volumes = volumes.iter().filter(is_there).cloned().collect();
    if !has_classes {
        it.spec.volume_claim_templates = [].into();
    }
    it.spec != before
}
