//! The answer of `inspect`: the snapshot as understood.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::groups::{self, GroupFacts};
use super::text::Page;
use super::traps::{self, Trap, TrapKind};
use super::{Answer, controllers, usage};
use crate::cloud::Cloud;
use crate::cluster::{CapacityType, Phase, Price};
use crate::diagnostics::{Code, Warning, counted};
use crate::input::{Findings, MemberInputs};
use crate::objects::{Sym, Time};
use crate::sim::Simulation;
use crate::sim::picture::{Picture, State};
use crate::sim::pricing::{CostStatus, Pricing};
use crate::sim::usage::Compute;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    now: Time,
    kinds: BTreeMap<Sym, u64>,
    unread_kinds: Vec<Sym>,
    state: State,
    #[serde(flatten)]
    pricing: Pricing,
    finished_pods: usize,
    capacity_types: BTreeMap<CapacityType, usize>,
    /// NodePools and node groups.
    pools: BTreeMap<Sym, Share>,
    groups: Vec<GroupFacts>,
    allocatable: Amounts,
    requested: Amounts,
    /// The constraints that are over their limit, the worst first.
    skewed: Vec<Skewed>,
    catalog: Offer,
    #[serde(skip)]
    cloud: Cloud,
    #[serde(flatten)]
    findings: Findings,
    traps: Vec<Trap>,
}

/// The text names this many traps of one kind.
const MOST_TRAPS: usize = 8;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Offer {
    types: usize,
    priced_types: usize,
    zones: BTreeSet<Sym>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Share {
    nodes: usize,
    cost_per_hour: Price,
    #[serde(skip_serializing_if = "crate::objects::goes_without_saying")]
    unpriced_nodes: usize,
    /// Whether Karpenter adds and removes its nodes.
    karpenter: bool,
}

#[derive(Serialize)]
struct Amounts {
    #[serde(flatten)]
    compute: Compute,
    pods: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Skewed {
    workload: String,
    skew: u32,
    max_skew: u32,
    hard: bool,
    pods: BTreeMap<Sym, i32>,
}

impl Inspection {
    pub fn of(simulation: &mut Simulation, inputs: &MemberInputs) -> Self {
        let mut traps = traps::find(simulation);
        let mut picture = Picture::new(simulation.start());
        simulation.journal().iter().for_each(|entry| picture.apply(entry));
        let mut pools: BTreeMap<_, _> = simulation
            .cluster()
            .pools
            .values()
            .map(|pool| (pool.name, Share { karpenter: true, ..Share::default() }))
            .collect();
        let (mut capacity_types, mut slots, mut bound) = (BTreeMap::new(), 0_i64, 0);
        for (_, node) in picture.live_nodes() {
            *capacity_types.entry(node.facts.purchase.capacity_type).or_default() += 1;
            let share = pools.entry(node.facts.owner.unwrap_or("(none)".into())).or_default();
            (share.nodes, share.cost_per_hour) =
                (share.nodes + 1, share.cost_per_hour + node.facts.purchase.price.unwrap_or_default());
            share.unpriced_nodes += usize::from(node.facts.purchase.price.is_none());
            (slots, bound) = (slots.saturating_add(node.facts.allocatable.pods), bound + node.requested.pods);
        }
        let broken = picture.skews.values().filter(|facts| facts.skew() > facts.limit);
        let mut skewed: Vec<_> = broken
            .map(|it| Skewed {
                workload: it.declared_by.to_string(),
                skew: it.skew(),
                max_skew: it.limit,
                hard: it.hard,
                pods: it.pods.iter().copied().collect(),
            })
            .collect();
        skewed.sort_by_key(|entry| std::cmp::Reverse(entry.skew));
        let holes = inputs.findings.budget_holes.iter().map(|hole| (&hole.pool, &hole.message));
        traps.extend(holes.map(|(pool, message)| Trap::new(TrapKind::BudgetHole, pool, message.clone())));
        traps.extend(skewed.iter().filter(|it| it.hard).map(|Skewed { workload, skew, max_skew, .. }| {
            let message =
                format!("The hard spread of {workload} is broken: its skew is {skew}, and its limit {max_skew}.");
            Trap::new(TrapKind::BrokenConstraint, workload, message)
        }));
        traps.sort_by_key(|trap| trap.kind);
        let catalog = &simulation.cluster().catalog;
        Self {
            cloud: catalog.cloud,
            catalog: Offer {
                types: catalog.types.len(),
                priced_types: catalog.types.values().filter(|kind| !kind.offerings.is_empty()).count(),
                zones: catalog.zonal_offerings.values().map(|zonal| zonal.zone).collect(),
            },
            findings: inputs.findings.clone(),
            traps,
            now: simulation.start(),
            kinds: inputs.kinds.clone(),
            unread_kinds: inputs.unread_kinds.clone(),
            state: picture.state(simulation.start()),
            pricing: Pricing::of_moment(picture.counts(), catalog.listing.currency),
            finished_pods: picture.pods.values().filter(|pod| pod.phase == Phase::Finished).count(),
            capacity_types,
            pools,
            groups: groups::of(simulation),
            allocatable: Amounts { compute: picture.counts().usage.allocatable, pods: slots },
            requested: Amounts { compute: picture.counts().usage.requested, pods: bound },
            skewed,
        }
    }
}

/// How a headline goes on after its nodes.
pub(super) fn at_price(pricing: &Pricing, price: Price) -> String {
    match pricing.status {
        CostStatus::Complete => format!(" at {} an hour, {:.0} a month", pricing.amount(price), price.monthly()),
        CostStatus::Partial => format!(" for {} an hour, {:.0}+ a month", pricing.amount(price), price.monthly()),
        CostStatus::Unknown => String::new(),
    }
}

impl Answer for Inspection {
    fn render(&self, page: &mut Page) {
        let (state, price) = (&self.state, self.state.cost_per_hour);
        let bought: Vec<_> =
            self.capacity_types.iter().map(|(kind, count)| format!("{count} {}", kind.name())).collect();
        let bought = if bought.is_empty() { String::new() } else { format!(" ({})", bought.join(", ")) };
        let nodes = counted(state.nodes as usize, "node");
        page.say(self.pricing.qualify(format_args!(
            "At {}: {nodes}{bought}{}.",
            self.now,
            at_price(&self.pricing, price)
        )));
        page.say(format_args!(
            "Pods: {} running, {} pending, {} finished. {}",
            state.running_pods,
            state.pending_pods,
            self.finished_pods,
            usage::tell_requested(state),
        ));
        let zones = state.zones.iter().map(|(name, it)| {
            [name.to_string(), it.nodes.to_string(), it.pods.to_string(), it.status().cell(it.cost_per_hour)]
        });
        page.table(["zone", ">nodes", ">running pods", ">cost/h"], zones);
        let run_by =
            |name: Sym, share: &Share| match self.groups.iter().any(|group| group.name == name && group.autoscaled) {
                _ if share.karpenter => "Karpenter",
                true => "Cluster Autoscaler",
                false => "stay as they are",
            };
        let mut pools = Vec::from_iter(&self.pools);
        pools.sort_by_key(|(_, pool)| std::cmp::Reverse(pool.cost_per_hour));
        let pools = pools.into_iter().map(|(name, it)| {
            [
                name.to_string(),
                it.nodes.to_string(),
                CostStatus::new(it.unpriced_nodes > 0, it.cost_per_hour > Price::ZERO).cell(it.cost_per_hour),
                run_by(*name, it).into(),
            ]
        });
        page.table(["pool or group", ">nodes", ">cost/h", "managed"], pools);
        groups::render(&self.groups, page);
        let skewed = self.skewed.iter().map(|it| {
            let pods: Vec<_> = it.pods.values().map(i32::to_string).collect();
            [
                it.workload.clone(),
                pods.join("/"),
                it.skew.to_string(),
                format!("{} ({})", it.max_skew, if it.hard { "hard" } else { "soft" }),
            ]
        });
        page.table(["spread over its limit", ">pods by zone", ">skew", "limit"], skewed);
        for (title, is_read) in [("Read", true), ("Counted and ignored", false)] {
            let kinds = self.kinds.iter().filter(|(kind, _)| self.unread_kinds.contains(kind) != is_read);
            let kinds: Vec<_> = kinds.map(|(kind, count)| format!("{count} {kind}")).collect();
            if !kinds.is_empty() {
                page.say(format_args!("{title}: {}.", kinds.join(", ")));
            }
        }
        let Offer { types, priced_types, zones } = &self.catalog;
        page.say(format_args!(
            "Prices: {priced_types} of {}, in {}.",
            counted(*types, "instance type"),
            counted(zones.len(), "zone")
        ));
        controllers::render(
            &self.findings.controllers,
            self.pools.values().any(|share| share.karpenter),
            self.cloud,
            page,
        );
        let unpriced = self.findings.unpriced.iter().map(|it| [it.what.clone(), it.nodes.to_string()]);
        page.table(["unpriced", ">nodes"], unpriced);
        page.list("Missing kinds", self.findings.missing_kinds.iter().map(|it| it.sentence()));
        if let Some(command) = &self.findings.dump_command {
            page.command("To fetch what the snapshot lacks, run this and add --snapshot more.json", command);
        }
        let traps = self.traps.chunk_by(|a, b| a.kind == b.kind).flat_map(|alike| {
            let more = alike.len().saturating_sub(MOST_TRAPS);
            let more = (more > 0).then(|| format!("... and {more} more of this kind; --json lists all"));
            alike.iter().take(MOST_TRAPS).map(|trap| trap.message.clone()).chain(more)
        });
        page.list("Traps in the cluster", traps);
    }

    fn tells(&self, warning: &Warning) -> bool {
        matches!(warning.code, Code::KindMissing | Code::BudgetHole)
    }
}
