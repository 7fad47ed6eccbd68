//! A scenario's events as they are written.

mod patch;
mod written;

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use written::{Patch, WrittenEvent};

use self::written::{Apply, Multiply, Nodes, PriceChange};
use super::documents::InputObject;
use super::limits::check_replicas;
use super::scenario::Scenario;
use super::source::Source;
use super::variants::settings_patches;
use super::{Variant, limits, snapshot};
use crate::cluster::{CapacityType, OfferingSelector, Price};
use crate::controllers::dice::Dice;
use crate::diagnostics::{Code, Unwatched, Warning, counted};
use crate::objects::{Object, RollingUpdate, Snapshot, Span, Sym, Taint};
use crate::sim::script::{
    Action, Event, Factors, MemberChange, NewPrice, NodeChoice, NodeOperation, Place, Row, Target, WorkloadScope,
};
use crate::sim::settings::Settings;

/// What reading events draws on, and what it finds on the side.
pub struct Reading<'a> {
    pub scenario: &'a Source,
    pub duration: Span,
    pub settings: &'a Settings,
    pub files: &'a mut Vec<Source>,
    pub warnings: &'a mut Vec<Warning>,
}

impl Reading<'_> {
    /// To stop early by a flag is a choice; an event past the scenario's own end is a slip.
    pub fn script(
        mut self,
        scenario: &Scenario,
        variants: &[Variant],
        is_cut_short: bool,
    ) -> Result<(Vec<Event>, Vec<Row>)> {
        let (file, mut events, mut rows) = (Sym::new(&self.scenario.to_string()), Vec::new(), Vec::new());
        for variant in variants {
            events.extend(self.patches(Sym::new(&variant.origin), &variant.patch)?);
        }
        let mut lists = vec![(file, &scenario.events)];
        lists.extend(variants.iter().map(|variant| (Sym::new(&variant.origin), &variant.events)));
        let mut written = Vec::new();
        for (file, list) in lists {
            written
                .extend(list.iter().enumerate().map(|(index, it)| (Place::Item { file, list: "events", index }, it)));
        }
        for &(place, event) in &written {
            let action = self.action(event).with_context(|| place.to_string())?;
            self.repeat(event, action, place, &mut events)?;
        }
        let late = written.iter().filter(|(_, event)| event.at > self.duration && !is_cut_short).count();
        if late > 0 {
            self.warnings.push(Warning::new(
                Code::EventAfterEnd,
                format!("The run ends at {}, before {} of the scenario.", self.duration, counted(late, "event")),
            ));
        }

        let mut names = BTreeSet::new();
        for (index, arrivals) in scenario.arrivals.iter().enumerate() {
            let place = Place::Item { file, list: "arrivals", index };
            ensure!(names.insert(&arrivals.name), "{place}: name: an earlier stream is named {} too", arrivals.name);
            rows.extend(arrivals.rows(Dice { seed: self.settings.seed }, self.duration, place)?);
            ensure!(
                rows.len() <= limits::EVENTS,
                "{place}: there are over {} arrivals, which is the limit",
                limits::EVENTS
            );
        }
        Ok((events, rows))
    }

    /// They happen at the beginning, before any event. `file` is what a message names.
    fn patches(&mut self, file: Sym, written: &[Patch]) -> Result<Vec<Event>> {
        let event = |(index, it)| {
            let place = Place::Item { file, list: "patch", index };
            Ok(Event {
                at: Span::ZERO,
                action: patch::action(it, self.warnings).with_context(|| place.to_string())?,
                place,
            })
        };
        written.iter().enumerate().map(event).collect()
    }

    fn repeat(&self, event: &WrittenEvent, action: Action, place: Place, events: &mut Vec<Event>) -> Result<()> {
        ensure!(event.set.is_none() || event.every.is_none(), "{place}: every: a change of settings cannot repeat");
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
        Ok(())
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
            event.patch.as_ref().map(|it| patch::action(it, self.warnings)),
            event.rollout.as_ref().map(|it| {
                let limits = RollingUpdate { max_surge: it.max_surge, max_unavailable: it.max_unavailable };
                Ok(Action::Rollout(Target::parse(&it.workload, it.kind), limits))
            }),
            event.multiply.as_deref().map(multiply),
            event
                .zone_outage
                .as_ref()
                .map(|it| Ok(Action::Outage { zone: it.zone, lasts: it.lasts, kills_nodes: !it.launches_only })),
            event
                .stock_out
                .as_ref()
                .map(|it| Ok(Action::StockOut(offerings(it.zone, it.instance_type, &it.capacity_type)?, it.lasts))),
            event.price_change.as_deref().map(reprice),
            event.spot_reclaim.as_ref().map(|it| on_nodes(it, NodeOperation::Reclaim(it.lasts))),
            event.cordon.as_ref().map(|it| on_nodes(it, NodeOperation::Cordon)),
            event.uncordon.as_ref().map(|it| on_nodes(it, NodeOperation::Uncordon)),
            event.drain.as_ref().map(|it| on_nodes(it, NodeOperation::Drain)),
            event.set.as_ref().map(|it| Ok(Action::Set(settings_patches(it, self.settings)?.into()))),
        ];
        let mut written = written.into_iter().flatten().chain(of_fleet(event).map(Ok));
        match (written.next(), written.next()) {
            (Some(action), None) => action,
            _ => bail!("an event needs exactly one action, such as scale, apply, delete, patch, rollout or zoneOutage"),
        }
    }

    fn objects(&mut self, apply: &Apply) -> Result<Vec<Object>> {
        ensure!(apply.file.is_some() || !apply.objects.is_empty(), "apply needs a file or objects");
        let files: Vec<_> = apply.file.iter().map(|path| self.scenario.neighbour(path)).collect();
        let mut applied: Snapshot = snapshot::read(&files, &Unwatched)?;
        self.files.extend(files);
        for (index, value) in apply.objects.iter().enumerate() {
            snapshot::add(
                &mut applied,
                InputObject::from_value(value.clone(), None).with_context(|| format!("apply.objects[{index}]"))?,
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
            let warning = Warning::new(
                Code::AppliedKindIgnored,
                format!("An event applies a {kind}, which has no effect on the replay."),
            );
            self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
        }
        let objects = applied.into_objects();
        self.warnings.extend(super::warnings::bounds::warning(objects.iter().map(Object::to_value)));
        Ok(objects)
    }
}

fn offerings(
    zone: Option<Sym>,
    instance_type: Option<Sym>,
    capacity_type: &Option<String>,
) -> Result<OfferingSelector> {
    let named = |name| {
        CapacityType::named(name).with_context(|| format!("capacityType: {name:?} is not on-demand, spot or reserved"))
    };
    Ok(OfferingSelector { zone, instance_type, capacity_type: capacity_type.as_deref().map(named).transpose()? })
}

fn factor(name: &str, written: Option<f64>) -> Result<f64> {
    let factor = written.unwrap_or(1.0);
    ensure!(factor > 0.0 && factor <= 1000.0, "{name}: {factor} is not a factor above 0 and up to 1000");
    Ok(factor)
}

fn reprice(change: &PriceChange) -> Result<Action> {
    let new = match (change.price, change.factor) {
        (Some(price), None) => NewPrice::Fixed(Price::per_hour(price).map_err(|cause| anyhow!("price: {cause}"))?),
        (None, Some(_)) => NewPrice::Times(factor("factor", change.factor)?),
        _ => bail!("priceChange needs either price or factor"),
    };
    Ok(Action::Reprice(offerings(change.zone, change.instance_type, &change.capacity_type)?, new))
}

fn multiply(by: &Multiply) -> Result<Action> {
    ensure!(
        by.replicas.or(by.requests).or(by.cpu).or(by.memory).is_some(),
        "multiply needs replicas, requests, cpu or memory"
    );
    let scope = match (by.workload.as_ref().map(|name| Target::parse(name, None)), by.namespace) {
        (Some(target), namespace) => {
            WorkloadScope::Workload(Target { namespace: target.namespace.or(namespace), ..target })
        }
        (None, namespace) => namespace.map_or(WorkloadScope::All, WorkloadScope::Namespace),
    };
    let (cpu, memory) = (factor("cpu", by.cpu.or(by.requests))?, factor("memory", by.memory.or(by.requests))?);
    Ok(Action::Multiply(scope, Factors { replicas: factor("replicas", by.replicas)?, cpu, memory }))
}

fn on_nodes(nodes: &Nodes, operation: NodeOperation) -> Result<Action> {
    let Nodes { node, node_pool: owner, zone, instance_type, count, lasts } = *nodes;
    let is_reclaim = matches!(operation, NodeOperation::Reclaim(_));
    ensure!(is_reclaim || lasts.is_none(), "for: a {operation} has no end; add an uncordon event");
    let offerings = OfferingSelector { zone, instance_type, capacity_type: is_reclaim.then_some(CapacityType::Spot) };
    Ok(Action::OnNodes(NodeChoice { node, owner, offerings, count }.into(), operation))
}

fn of_fleet(event: &WrittenEvent) -> impl Iterator<Item = Action> {
    let relabel = event.relabel.as_ref().map(|it| {
        let target = Target { kind: Some("Cluster".into()), namespace: None, name: it.cluster };
        Action::Patch(target, serde_json::json!({"metadata": {"labels": it.labels}}).into())
    });
    let changes = [
        event.cluster_joins.as_ref().map(|it| (it.cluster, MemberChange::Joins)),
        event
            .cluster_leaves
            .as_ref()
            .map(|it| (it.cluster, if it.abruptly { MemberChange::Vanishes } else { MemberChange::Unjoins })),
        event.cluster_fails.as_ref().map(|it| (it.cluster, MemberChange::Fails(it.lasts))),
        event.cluster_recovers.as_ref().map(|it| (it.cluster, MemberChange::Recovers)),
        event.taint.as_ref().map(|it| {
            (
                it.cluster,
                MemberChange::Tainted(Taint { key: it.key, value: it.value.unwrap_or_default(), effect: it.effect }),
            )
        }),
        event.untaint.as_ref().map(|it| (it.cluster, MemberChange::Untainted(it.key))),
    ];
    let rebalance = event
        .rebalance
        .as_ref()
        .map(|it| Action::Rebalance(it.workload.as_ref().map(|name| Target::parse(name, it.kind))));
    changes.into_iter().flatten().map(|(name, change)| Action::ToMember(name, change)).chain(relabel).chain(rebalance)
}
