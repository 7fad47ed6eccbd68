//! A history in one of the two forms that the trace CSV has.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::owners::follows_nodes;
use super::recorded::History;
use super::timeline::{controller, requests};
use crate::diagnostics::{Code, Progress, Warning};
use crate::input::limits::check_trace_rows;
use crate::input::snapshot;
use crate::input::source::Source;
use crate::input::trace::{Trace, no_workload};
use crate::objects::{PodSpec, ResourceList, Snapshot, Span, Sym, Time, keys};
use crate::sim::script::{Action, Event, Row, Target};

pub struct Flat {
    /// Either these or `scalings` is empty.
    pub pods: Vec<Row>,
    pub scalings: Vec<Scaling>,
    /// If the times are best written as dates.
    pub beginning: Option<Time>,
    /// What was assumed, and what the CSV cannot carry.
    pub warnings: Vec<Warning>,
    pub files: Vec<Source>,
}

#[derive(Clone, Copy)]
pub struct Scaling {
    pub at: Span,
    pub workload: Target,
    pub replicas: u32,
}

/// With a snapshot, the CSV is fitted to it as a replay would fit the history.
pub fn import(sources: &[Source], snapshots: &[Source], progress: &dyn Progress) -> Result<Flat> {
    let mut history = History::read(sources, progress)?;
    let mut sizes = IndexMap::new();
    if !snapshots.is_empty() {
        let mut snapshot = snapshot::read(snapshots, progress)?;
        sizes = sizes_in(&snapshot);
        history.fit(&mut snapshot, history.trace.beginning.unwrap_or_default())?;
        for source in snapshots {
            history.files.extend(source.files()?);
        }
    }
    flatten(history, sizes)
}

fn sizes_in(snapshot: &Snapshot) -> IndexMap<(Sym, Sym), ResourceList> {
    let owners = super::owners::Owners::of_snapshot(snapshot);
    let objects = snapshot.deployments.iter().chain(&snapshot.stateful_sets).chain(&snapshot.replica_sets);
    let written = objects.map(|it| ((it.metadata.namespace(), it.metadata.sym()), &it.spec.template.spec));
    let running = snapshot.pods.iter().filter_map(|pod| Some((key(owners.of_object(&pod.metadata)?), &pod.spec)));
    written.chain(running).map(|(key, spec)| (key, requests(spec))).collect()
}

fn key(workload: Target) -> (Sym, Sym) {
    (workload.namespace(), workload.name)
}

fn has_constraints(spec: &PodSpec) -> bool {
    let tolerates = spec.tolerations.iter().any(|it| !it.key.starts_with("node.kubernetes.io/"));
    tolerates
        || spec.affinity.is_some()
        || !spec.node_selector.is_empty()
        || !spec.topology_spread_constraints.is_empty()
}

pub(super) fn flatten(history: History, sizes: IndexMap<(Sym, Sym), ResourceList>) -> Result<Flat> {
    let length = history.trace.length();
    let Trace { rows, mut events, beginning, warnings, .. } = history.trace;
    events.sort_by_key(|event| event.at);
    let mut flat = Flat { pods: rows, scalings: Vec::new(), beginning, warnings, files: history.files };
    let scaling = |event: &Event| {
        let Action::Scale(workload, replicas) = event.action else { return None };
        Some(Scaling { at: event.at, workload, replicas })
    };
    match events.iter().map(scaling).collect::<Option<Vec<_>>>().filter(|_| flat.pods.is_empty()) {
        Some(scalings) => {
            // A last row that changes nothing carries the length.
            let closing = scalings.last().filter(|last| last.at < length).map(|&last| Scaling { at: length, ..last });
            flat.scalings = scalings.into_iter().chain(closing).collect();
        }
        None => flat.unfold(&events, sizes)?,
    }
    let starts = flat.pods.iter().map(|row| row.start).chain(flat.scalings.iter().map(|scaling| scaling.at));
    ensure!(starts.clone().next().is_some(), "the history holds no pod and no replicas that a CSV can carry");
    flat.beginning = beginning.filter(|_| starts.min() == Some(Span::ZERO));
    if flat.pods.iter().map(|row| row.end.unwrap_or(row.start)).max().is_some_and(|last| last < length) {
        flat.warnings.push(Warning::new(
            Code::CsvEndsEarly,
            format!("The history goes on after its last change; replay the CSV with --duration {length}."),
        ));
    }
    Ok(flat)
}

impl Flat {
    /// Each replica becomes a row. `sizes` are the requests of the workloads' pods, as far as they are known.
    fn unfold(&mut self, events: &[Event], mut sizes: IndexMap<(Sym, Sym), ResourceList>) -> Result<()> {
        let (mut constrained, mut dropped, mut sizeless) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for row in &mut self.pods {
            if let Some(model) = &row.model {
                row.requests = requests(&model.spec);
                let is_bare = row.workload == no_workload(row.workload.namespace());
                constrained.extend(
                    has_constraints(&model.spec)
                        .then(|| if is_bare { row.name.to_string() } else { row.workload.to_string() }),
                );
            }
        }
        let of_pods: IndexMap<_, _> = self.pods.iter().map(|row| (key(row.workload), row.requests.clone())).collect();
        of_pods.into_iter().for_each(|(key, size)| _ = sizes.entry(key).or_insert(size));
        let scaled: BTreeSet<_> = events
            .iter()
            .filter_map(|it| if let Action::Scale(workload, _) = it.action { Some(key(workload)) } else { None })
            .collect();
        self.pods.retain(|row| {
            let is_per_node = follows_nodes(row.workload);
            dropped.extend(is_per_node.then(|| format!("{} {}", row.workload.kind.unwrap_or_default(), row.workload)));
            !is_per_node && !scaled.contains(&key(row.workload))
        });
        let mut open = IndexMap::<Target, Vec<usize>>::new();
        for &Event { at, ref action, place } in events {
            let (workload, count) = match action {
                Action::Scale(workload, count) => (*workload, *count),
                Action::Delete(workload) => (*workload, 0),
                Action::Apply(objects) => match objects.first().and_then(controller) {
                    Some((workload, object)) if !workload.workload_kind().is_one_per_node() => {
                        let spec = &object.spec.template.spec;
                        constrained.extend(has_constraints(spec).then(|| workload.to_string()));
                        sizes.insert(key(workload), requests(spec));
                        // A rollout replaces every pod.
                        open.entry(workload).or_default().drain(..).for_each(|row| self.pods[row].end = Some(at));
                        (workload, object.spec.replicas.unwrap_or(1))
                    }
                    _ => {
                        dropped.extend(objects.iter().map(|it| format!("{} {}", it.kind(), it.metadata().name)));
                        continue;
                    }
                },
                _ => continue,
            };
            let Some(size) = sizes.get(&key(workload)) else {
                sizeless.extend((count > 0).then(|| workload.to_string()));
                continue;
            };
            let (open, count) = (open.entry(workload).or_default(), count as usize);
            open.drain(count.min(open.len())..).for_each(|row| self.pods[row].end = Some(at));
            check_trace_rows(self.pods.len() + count - open.len())?;
            for ordinal in open.len()..count {
                open.push(self.pods.len());
                let (name, requests) = (compact_str::format_compact!("{}-{ordinal}", workload.name), size.clone());
                self.pods.push(Row {
                    name,
                    workload,
                    like: None,
                    model: None,
                    start: at,
                    end: None,
                    requests,
                    max_per_node: None,
                    place,
                });
            }
        }
        self.pods.retain(|row| row.end != Some(row.start));
        self.pods.sort_by_key(|row| row.start);
        let carried = [*keys::CPU, *keys::MEMORY, *keys::NVIDIA_GPU];
        let asked = self.pods.iter().flat_map(|row| row.requests.iter()).map(|request| request.0);
        let resources: BTreeSet<_> = asked.filter(|name| !carried.contains(name)).collect();
        let unknown = carried[..2].iter().filter(|&&name| !self.pods.iter().any(|row| row.requests.has(name)));
        let warnings = [
            Warning::naming(
                Code::CsvDropsConstraints,
                "The CSV cannot carry the selectors, tolerations, affinity and spread of these; a snapshot with their workloads supplies them",
                constrained,
            ),
            Warning::naming(Code::CsvDropsObjects, "The CSV cannot carry these objects", dropped),
            Warning::naming(Code::CsvDropsResources, "The CSV has no column for these resources", resources),
            Warning::naming(Code::CsvRequestsUnknown, "The CSV has 0 for what no pod is known to ask for", unknown),
            Warning::naming(
                Code::CsvDropsWorkloads,
                "A CSV of pods cannot carry these workloads, whose requests are unknown; give --snapshot",
                sizeless,
            ),
            (!open.is_empty()).then(|| {
                Warning::new(
                    Code::CsvReplicasAsRows,
                    "Each replica is a row, so in the CSV the newest pods go first and a rollout takes no time.",
                )
            }),
        ];
        self.warnings.extend(warnings.into_iter().flatten());
        Ok(())
    }
}
