//! A scenario's events as they are written.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use schemars::JsonSchema;
use serde::Deserialize;

use super::documents::Item;
use super::source::Source;
use super::{check_replicas, limits, snapshot};
use crate::objects::{Object, Snapshot, Span, Sym};
use crate::sim::script::{Action, Event, Place, Target};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "an event such as {at: 1h, scale: {workload: default/web, replicas: 3}}"
)]
pub struct WrittenEvent {
    pub at: Span,
    /// Repeats it to the end of the run.
    every: Option<Span>,
    scale: Option<Scale>,
    apply: Option<Apply>,
    delete: Option<Delete>,
    resize_group: Option<ResizeGroup>,
    hand_over: Option<HandOver>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Scale {
    workload: String,
    kind: Option<Sym>,
    replicas: u32,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Apply {
    file: Option<PathBuf>,
    #[serde(default)]
    objects: Vec<serde_json::Value>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delete {
    kind: Option<Sym>,
    name: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResizeGroup {
    group: Sym,
    nodes: u32,
}

/// Gives a node group to Karpenter.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct HandOver {
    group: Sym,
    /// By default one is made after the group.
    node_pool: Option<Sym>,
}

/// What reading events draws on, and what it finds on the side.
pub struct Reading<'a> {
    pub scenario: &'a Source,
    pub duration: Span,
    pub files: &'a mut Vec<Source>,
    pub warnings: &'a mut Vec<String>,
}

impl Reading<'_> {
    pub fn events(&mut self, written: &[WrittenEvent]) -> Result<Vec<Event>> {
        let (file, mut events) = (Sym::new(&self.scenario.to_string()), Vec::new());
        for (index, event) in written.iter().enumerate() {
            let place = Place::Item { file, list: "events", index };
            let action = self.action(event).with_context(|| place.to_string())?;
            let every = event.every.unwrap_or(Span::LONGEST);
            ensure!(every > Span::ZERO, "{place}: every: it must be more than 0s");
            let repeats = (self.duration.as_micros() - event.at.as_micros()).max(0) / every.as_micros();
            ensure!(
                events.len() + repeats as usize <= limits::EVENTS,
                "{place}: there are over {} events, which is the limit",
                limits::EVENTS
            );
            events.extend((0..=repeats).map(|repeat| Event {
                at: event.at + every * repeat,
                action: action.clone(),
                place,
            }));
        }
        Ok(events)
    }

    fn action(&mut self, event: &WrittenEvent) -> Result<Action> {
        let written = [
            event.scale.as_ref().map(|it| {
                let replicas = check_replicas(it.replicas).map_err(|cause| anyhow!("scale.replicas: {cause}"))?;
                Ok(Action::Scale(Target::parse(&it.workload, it.kind), replicas))
            }),
            event.apply.as_ref().map(|it| Ok(Action::Apply(self.objects(it)?.into()))),
            event.delete.as_ref().map(|it| Ok(Action::Delete(Target::parse(&it.name, it.kind)))),
            event.resize_group.as_ref().map(|it| {
                ensure!(
                    it.nodes <= limits::GROUP_NODES,
                    "nodes: {} is over the limit of {}",
                    it.nodes,
                    limits::GROUP_NODES
                );
                Ok(Action::ResizeGroup(it.group, it.nodes))
            }),
            event.hand_over.as_ref().map(|it| Ok(Action::HandOver(it.group, it.node_pool))),
        ];
        let mut written = written.into_iter().flatten();
        match (written.next(), written.next()) {
            (Some(action), None) => action,
            _ => bail!("an event needs exactly one of scale, apply, delete, resizeGroup and handOver"),
        }
    }

    fn objects(&mut self, apply: &Apply) -> Result<Vec<Object>> {
        ensure!(apply.file.is_some() || !apply.objects.is_empty(), "apply needs a file or objects");
        let files: Vec<_> = apply.file.iter().map(|path| self.scenario.neighbour(path)).collect();
        let mut applied: Snapshot = snapshot::read(&files, &ProgressBar::hidden())?;
        self.files.extend(files);
        for (index, value) in apply.objects.iter().enumerate() {
            snapshot::add(
                &mut applied,
                Item::from_value(value.clone(), None).with_context(|| format!("apply.objects[{index}]"))?,
            )?;
        }
        let workloads = [&applied.deployments, &applied.replica_sets, &applied.stateful_sets, &applied.daemon_sets];
        if let Some(partial) = workloads.into_iter().flatten().find(|it| it.spec.template.spec.containers.is_empty()) {
            bail!("apply: {} has no spec.template.spec.containers; apply takes whole objects", partial.metadata.name);
        }
        let inert = ["NodeClaim", "CSINode", "VolumeAttachment"]
            .into_iter()
            .filter(|kind| applied.count(kind) > 0)
            .map(Sym::new);
        for kind in snapshot::unread_kinds(&applied).map(|unread| unread.0).chain(inert) {
            let warning = format!("An event applies a {kind}, which has no effect on the replay.");
            self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
        }
        Ok(applied.into_objects())
    }
}
