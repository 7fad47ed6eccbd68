//! Turns written events into a script's, and reads the files that they apply.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::documents::InputObject;
use super::events::{Apply, ChangeGroup, Multiply, Nodes, PriceChange, WrittenEvent, patch};
use super::group_change::GroupChange;
use super::limits::{self, check_replicas};
use super::snapshot;
use super::source::Source;
use super::spec::RunSpec;
use super::variants::{Variant, settings_patches};
use crate::cluster::{BoundsSource, CapacityType, OfferingSelector, Price};
use crate::diagnostics::{Code, Unwatched, Warning};
use crate::objects::{Object, RollingUpdate, Snapshot, Span, Sym, Taint, keys};
use crate::sim::script::{
    Action, Event, Factors, MemberChange, NewPrice, NodeChoice, NodeOperation, Place, Target, WorkloadScope,
};

pub struct Addressed {
    /// The member of a fleet that it names.
    pub member: Option<Sym>,
    pub event: Event,
}

/// It adds the files that it reads and its warnings to the spec.
pub struct EventReader<'a> {
    spec: &'a mut RunSpec,
    events: Vec<Addressed>,
}

impl<'a> EventReader<'a> {
    pub fn new(spec: &'a mut RunSpec) -> Self {
        Self { spec, events: Vec::new() }
    }

    pub fn finish(self) -> Vec<Addressed> {
        self.events
    }

    /// They happen at the beginning.
    pub fn patches(&mut self, variant: &Variant) -> Result<()> {
        for (index, written) in variant.patch.iter().enumerate() {
            let place = Place::Patch { file: Sym::new(&variant.origin), index };
            let action =
                patch::action(written, &mut self.spec.warnings.of_events).with_context(|| place.to_string())?;
            self.events.push(Addressed { member: None, event: Event { at: Span::ZERO, action, place } });
        }
        Ok(())
    }

    /// `file` is what a message names.
    pub fn events(&mut self, file: Sym, written: &[WrittenEvent]) -> Result<()> {
        for (index, event) in written.iter().enumerate() {
            let place = Place::Event { file, index };
            self.repeat(event, place).with_context(|| place.to_string())?;
        }
        Ok(())
    }

    fn repeat(&mut self, written: &WrittenEvent, place: Place) -> Result<()> {
        let (action, every, limit) = (self.action(written)?, written.every.unwrap_or(Span::LONGEST), limits::EVENTS);
        ensure!(written.set.is_none() || written.every.is_none(), "every: a change of settings cannot repeat");
        ensure!(every > Span::ZERO, "every: it must be more than 0s");
        let repeats = (self.spec.duration.as_micros() - written.at.as_micros()).max(0) / every.as_micros();
        ensure!(self.events.len() + repeats as usize <= limit, "there are over {limit} events, which is the limit");
        let event = |repeat| Event { at: written.at + every * repeat, action: action.clone(), place };
        self.events.extend((0..=repeats).map(|repeat| Addressed { member: written.member, event: event(repeat) }));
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
            event.change_group.as_deref().map(|&ChangeGroup { group, min, max, instance_type, ref capacity_type }| {
                let change = GroupChange { min, max, instance_type, capacity_type: capacity_type.clone() };
                let is_empty = min.or(max).is_none() && instance_type.is_none() && capacity_type.is_none();
                ensure!(!is_empty, "give min, max, instanceType or capacityType");
                Ok(Action::ChangeGroup(change.of_group(group, BoundsSource::Scenario)?.into()))
            }),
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
            event.patch.as_ref().map(|it| patch::action(it, &mut self.spec.warnings.of_events)),
            event.rollout.as_ref().map(|it| {
                let limits =
                    RollingUpdate { max_surge: it.max_surge, max_unavailable: it.max_unavailable, partition: None };
                Ok(Action::Rollout(Target::parse(&it.workload, it.kind), limits))
            }),
            event.multiply.as_deref().map(multiply),
            event.allow.as_ref().map(|own| Ok(Action::Allow(own.node_pool, own.widening()?))),
            event.set_requests.as_ref().map(|own| {
                ensure!(own.cpu.or(own.memory).is_some(), "setRequests needs cpu or memory");
                let amounts = own
                    .cpu
                    .map(|cpu| (*keys::CPU, cpu))
                    .into_iter()
                    .chain(own.memory.map(|memory| (*keys::MEMORY, memory)));
                Ok(Action::SetRequests(Target::parse(&own.workload, own.kind), own.container, amounts.collect()))
            }),
            event.zone_outage.as_ref().map(|it| {
                Ok(Action::Outage {
                    zone: it.zone,
                    lasts: it.lasts,
                    kills_nodes: !it.launches_only,
                    api_down: it.api_down,
                })
            }),
            event
                .stock_out
                .as_ref()
                .map(|it| Ok(Action::StockOut(offerings(it.zone, it.instance_type, &it.capacity_type)?, it.lasts))),
            event.price_change.as_deref().map(reprice),
            event.spot_reclaim.as_ref().map(|it| on_nodes(it, NodeOperation::Reclaim(it.lasts))),
            event.cordon.as_ref().map(|it| on_nodes(it, NodeOperation::Cordon)),
            event.uncordon.as_ref().map(|it| on_nodes(it, NodeOperation::Uncordon)),
            event.drain.as_ref().map(|it| on_nodes(it, NodeOperation::Drain)),
            event.set.as_ref().map(|it| Ok(Action::Set(settings_patches(it, &self.spec.settings)?.into()))),
        ];
        let mut written = written.into_iter().flatten().chain(of_fleet(event).map(Ok));
        match (written.next(), written.next()) {
            (Some(action), None) => action,
            _ => bail!("an event needs exactly one action, such as scale, apply, delete, patch, rollout or zoneOutage"),
        }
    }

    fn objects(&mut self, apply: &Apply) -> Result<Vec<Object>> {
        ensure!(apply.file.is_some() || !apply.objects.is_empty(), "apply needs a file or objects");
        let files: Vec<_> = apply
            .file
            .iter()
            .map(|path| self.spec.scenario.as_ref().unwrap_or(&Source::Stdin).neighbour(path))
            .collect();
        let read = self.spec.inputs.read_once(&files, String::new(), || snapshot::read(&files, &Unwatched))?;
        let mut applied: Snapshot = Arc::unwrap_or_clone(read);
        self.spec.files.extend(files);
        for (index, value) in apply.objects.iter().enumerate() {
            snapshot::add(
                &mut applied,
                InputObject::from_value(value.clone(), None).with_context(|| format!("apply.objects[{index}]"))?,
            )?;
        }
        applied.adopt_operators_workloads();
        let workloads = [&applied.deployments, &applied.replica_sets, &applied.stateful_sets, &applied.daemon_sets];
        if let Some(partial) = workloads.into_iter().flatten().find(|it| it.spec.template.spec.containers.is_empty()) {
            bail!("apply: {} has no spec.template.spec.containers; apply takes whole objects", partial.metadata.name);
        }
        let inert = ["NodeClaim", "CSINode", "VolumeAttachment", "PodMetrics", "VerticalPodAutoscaler"]
            .into_iter()
            .filter(|kind| applied.count(kind) > 0)
            .map(Sym::new);
        for kind in snapshot::unread_kinds(&applied).map(|unread| unread.0).chain(inert) {
            let warning = Warning::new(
                Code::AppliedKindIgnored,
                format!("An event applies a {kind}, which has no effect on the replay."),
            );
            self.spec.warnings.of_events.extend((!self.spec.warnings.of_events.contains(&warning)).then_some(warning));
        }
        let objects = applied.into_objects();
        self.spec.warnings.of_events.extend(super::warnings::bounds::warning(objects.iter().map(Object::to_value)));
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
        by.replicas.or(by.demand).or(by.requests).or(by.cpu).or(by.memory).is_some(),
        "multiply needs replicas, demand, requests, cpu or memory"
    );
    let scope = match (by.workload.as_ref().map(|name| Target::parse(name, None)), by.namespace) {
        (Some(target), namespace) => {
            WorkloadScope::Workload(Target { namespace: target.namespace.or(namespace), ..target })
        }
        (None, namespace) => namespace.map_or(WorkloadScope::All, WorkloadScope::Namespace),
    };
    let (cpu, memory) = (factor("cpu", by.cpu.or(by.requests))?, factor("memory", by.memory.or(by.requests))?);
    let (replicas, demand) = (factor("replicas", by.replicas)?, factor("demand", by.demand)?);
    Ok(Action::Multiply(scope, Factors { replicas, demand, cpu, memory }))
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
