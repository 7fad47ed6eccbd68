//! The changes that a fork can make, as choices that end in a scenario's events.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::dialog::{Choice, Step};
use super::pane::Subject;
use super::sheets::workloads::name;
use super::track::Track;
use super::words;
use super::{fleet_forks, sizing_forks};
use crate::cluster::{CapacityType, NodeId, PodCount, Stage, WorkloadId};
use crate::diagnostics::counted;
use crate::input::MOST_REPLICAS;
use crate::input::events::{Nodes, Patch, Scale, WrittenEvent, ZoneOutage};
use crate::objects::{Portion, Span, SpanOrNever, Sym};
use crate::sim::picture::{NO_ZONE, Picture};

#[derive(Clone, Copy)]
pub enum Choosing {
    /// With what is selected.
    Change(Option<Subject>),
    Workload,
    Zone,
    Outage(Sym),
    Node,
    Spot,
    Setting,
    Pool,
    Policy(Sym),
    Group,
    GroupChange(Sym),
    Variant,
    Binding,
    Cluster,
    ClusterOutage(Sym),
}

/// A change that still lacks a value.
#[derive(Clone)]
pub enum Blank {
    Replicas {
        name: String,
        kind: Sym,
        now: u32,
    },
    /// A setting that is a duration.
    Setting(&'static str),
    ConsolidateAfter(Sym),
    Budget(Sym),
    Family(Sym),
    Bounds(Sym, [u32; 2]),
    Growth,
    Demand,
    Event,
}

const SWITCHES: [(&str, &str); 4] = [
    ("karpenter.consolidation", "consolidation"),
    ("karpenter.spotToSpotConsolidation", "spot-to-spot consolidation"),
    ("karpenter.drift", "drift"),
    ("autoscaler.enabled", "Cluster Autoscaler"),
];
const POLICIES: [(&str, [&str; 2]); 2] =
    [("karpenter.preferencePolicy", ["Ignore", "Respect"]), ("karpenter.minValuesPolicy", ["BestEffort", "Strict"])];
const DURATIONS: [(&str, &str); 4] = [
    ("karpenter.nodeStartup", "how long a node takes to start"),
    ("pods.startup", "how long a pod takes to start"),
    ("descheduler.interval", "how often the descheduler runs"),
    ("autoscaler.scaleDownUnneededTime", "how long a group's node is unneeded before it goes"),
];

pub fn fork(title: String, event: WrittenEvent) -> Step {
    Step::Fork(title, vec![event])
}

/// The choices of how long something is lost.
pub fn lengths(lost: Sym, event: impl Fn(Option<Span>) -> WrittenEvent) -> Vec<Choice> {
    let choice = |lasts: Option<Span>| {
        let label = lasts.map_or("for good".into(), |lasts| format!("for {lasts}"));
        Choice::new(&label, "", fork(format!("lose {lost} {label}"), event(lasts)))
    };
    [Some(Span::minutes(30)), Some(Span::hours(2)), Some(Span::hours(6)), None].map(choice).into()
}

fn set(key: &str, value: Value) -> Step {
    let shown = value.as_str().map_or_else(|| value.to_string(), String::from);
    let set = Some(Box::new([(key.into(), value)].into()));
    fork(format!("set {key} to {shown}"), WrittenEvent { set, ..WrittenEvent::default() })
}

fn disruption(pool: Sym, what: String, change: Value) -> Step {
    let merge = json!({"spec": {"disruption": change}});
    let patch = Some(Patch { kind: "NodePool".into(), name: pool.to_string(), merge }.into());
    fork(format!("give pool {pool} {what}"), WrittenEvent { patch, ..WrittenEvent::default() })
}

fn scaling(picture: &Picture, id: WorkloadId) -> Option<Choice> {
    let workload = picture.workloads.get(id)?;
    let kind = Some(workload.facts.kind).filter(|kind| kind.pod_count() == PodCount::Replicas)?;
    let blank = Blank::Replicas { name: name(workload), kind: kind.name().into(), now: workload.desired? };
    Some(Choice::new(name(workload), counted(workload.desired? as usize, "replica"), Step::Fill(blank)))
}

fn draining(picture: &Picture, id: NodeId) -> Option<Choice> {
    let node = picture.nodes.get(id).filter(|node| node.until.is_none() && node.status.stage == Stage::Initialized)?;
    let (name, kind) = (words::host(&node.facts.name), node.facts.purchase.instance_type.unwrap_or_default());
    let drain = Some(Nodes { node: Some(node.facts.name), ..Nodes::default() }.into());
    let step = fork(format!("drain {name}"), WrittenEvent { drain, ..WrittenEvent::default() });
    Some(Choice::new(name, format!("{kind}, {}, {}", node.zone(), counted(node.requested.pods as usize, "pod")), step))
}

/// What is selected comes first.
fn changes(run: &Track, selected: Option<Subject>) -> Vec<Choice> {
    if let Some(fleet) = &run.fleet {
        return fleet_forks::changes(fleet, selected);
    }
    let picture = &run.moment.picture;
    let owner =
        if let Some(Subject::Node(id)) = selected { picture.nodes.get(id).and_then(|it| it.facts.owner) } else { None };
    let pool = owner.filter(|owner| run.outline.as_ref().is_some_and(|it| it.pools.contains(owner)));
    let pool = pool.map(|it| {
        Choice::new(format!("Change pool {it}"), "its disruption or its types", Step::Choose(Choosing::Policy(it)))
    });
    let pod = |id| picture.pods.get(id);
    let (verb, at_hand) = match selected {
        Some(Subject::Node(node)) => ("Drain", draining(picture, node)),
        Some(Subject::Workload(workload)) => ("Scale", scaling(picture, workload)),
        Some(Subject::Pod(id)) => ("Scale", pod(id).and_then(|it| scaling(picture, it.facts.workload?))),
        _ => ("", None),
    };
    let kinds = [
        ("Scale a workload", "", Step::Choose(Choosing::Workload)),
        ("Grow everything", "multiply all replicas", Step::Fill(Blank::Growth)),
        ("Change the demand", "which the HPAs follow", Step::Fill(Blank::Demand)),
        ("Lose a zone", "its nodes die, and launches there fail", Step::Choose(Choosing::Zone)),
        ("Drain a node", "as kubectl does: it stays, cordoned", Step::Choose(Choosing::Node)),
        ("Reclaim spot", "at two minutes' notice", Step::Choose(Choosing::Spot)),
        ("Change a setting", "of Karpenter, pods or the descheduler", Step::Choose(Choosing::Setting)),
        ("Change a NodePool", "its disruption; arm64, spot or a family", Step::Choose(Choosing::Pool)),
        ("Change a node group", "its bounds, or hand it to Karpenter", Step::Choose(Choosing::Group)),
        ("Apply a plan", "look for savings, and pick one", Step::Advise),
        ("Apply a variant", "of the scenario", Step::Choose(Choosing::Variant)),
        ("Type any event", "as a scenario has it", Step::Fill(Blank::Event)),
    ];
    let kinds = kinds.into_iter().filter(|(.., step)| !(run.is_in_fleet() && matches!(step, Step::Advise)));
    let at_hand = at_hand.map(|it| Choice { label: format!("{verb} {}", it.label), ..it });
    at_hand.into_iter().chain(pool).chain(kinds.map(|(label, note, step)| Choice::new(label, note, step))).collect()
}

fn reclaims(picture: &Picture) -> Vec<Choice> {
    let mut zones = BTreeMap::<Sym, usize>::new();
    let spot = picture.live_nodes().filter(|it| it.1.facts.purchase.capacity_type == CapacityType::Spot);
    spot.for_each(|(_, node)| *zones.entry(node.zone()).or_default() += 1);
    let choice = |which: String, note: String, nodes: Nodes| {
        let event = WrittenEvent { spot_reclaim: Some(nodes.into()), ..WrittenEvent::default() };
        Choice::new(&which, note, fork(format!("reclaim {which}"), event))
    };
    let all: usize = zones.values().sum();
    let shares = [("all", None), ("50% of", Some(Portion::Percent(50))), ("10% of", Some(Portion::Percent(10)))];
    let shares = shares.map(|(share, count)| {
        choice(format!("{share} spot nodes"), format!("of {all}"), Nodes { count, ..Nodes::default() })
    });
    let in_zone = |(&zone, &nodes)| {
        choice(format!("spot in {zone}"), counted(nodes, "node"), Nodes { zone: Some(zone), ..Nodes::default() })
    };
    let in_zones = zones.iter().filter(|it| *it.0 != NO_ZONE).map(in_zone);
    shares.into_iter().filter(|_| all > 0).chain(in_zones).collect()
}

fn settings() -> Vec<Choice> {
    let switches = SWITCHES.iter().flat_map(|&(key, what)| {
        [("off", false), ("on", true)]
            .map(|(word, is_on)| Choice::new(format!("{what} {word}"), key, set(key, is_on.into())))
    });
    let policies = POLICIES.iter().flat_map(|&(key, values)| {
        let short = key.trim_start_matches("karpenter.");
        values.map(|value| Choice::new(format!("{short} {value}"), key, set(key, value.into())))
    });
    let durations = DURATIONS.map(|(key, what)| Choice::new(format!("{what}…"), key, Step::Fill(Blank::Setting(key))));
    switches.chain(durations).chain(policies).collect()
}

fn policies(pool: Sym) -> Vec<Choice> {
    let policy = |name: &str, note| {
        Choice::new(name, note, disruption(pool, format!("policy {name}"), json!({"consolidationPolicy": name})))
    };
    vec![
        policy("WhenEmpty", "consolidate only empty nodes"),
        policy("WhenEmptyOrUnderutilized", "also move pods to save money"),
        Choice::new("consolidateAfter…", "how long a node must be quiet", Step::Fill(Blank::ConsolidateAfter(pool))),
        Choice::new("budget…", "how many nodes may go at once", Step::Fill(Blank::Budget(pool))),
    ]
}

impl Choosing {
    /// A title, and the choices.
    pub fn menu(self, run: &Track) -> (String, Vec<Choice>) {
        let picture = &run.moment.picture;
        match self {
            Self::Change(selected) => ("what if…".into(), changes(run, selected)),
            Self::Workload => {
                let mut all = Vec::from_iter(picture.workloads.ids());
                all.sort_by_key(|&id| Reverse(picture.workloads[id].desired));
                ("scale which workload?".into(), all.into_iter().filter_map(|id| scaling(picture, id)).collect())
            }
            Self::Zone => {
                let zones = picture.counts().zones.iter().filter(|it| *it.0 != NO_ZONE);
                let choice = |zone, nodes| Choice::new(zone, counted(nodes, "node"), Step::Choose(Self::Outage(zone)));
                ("lose which zone?".into(), zones.map(|(&zone, it)| choice(zone, it.nodes as usize)).collect())
            }
            Self::Outage(zone) => {
                let outage = |lasts| Some(ZoneOutage { zone, lasts, launches_only: false, api_down: false }.into());
                let event = |lasts| WrittenEvent { zone_outage: outage(lasts), ..WrittenEvent::default() };
                (format!("lose {zone}"), lengths(zone, event))
            }
            Self::Binding => {
                let all = run.fleet.iter().flat_map(|fleet| fleet.picture.bindings.ids().map(move |id| (fleet, id)));
                (
                    "scale which workload?".into(),
                    all.filter_map(|(fleet, id)| fleet_forks::scaling(fleet, id)).collect(),
                )
            }
            Self::Cluster => {
                let all = run.fleet.iter().flat_map(|fleet| fleet.picture.members.ids().map(move |id| (fleet, id)));
                ("lose which cluster?".into(), all.filter_map(|(fleet, id)| fleet_forks::losing(fleet, id)).collect())
            }
            Self::ClusterOutage(cluster) => (format!("lose {cluster}"), fleet_forks::outages(cluster)),
            Self::Node => {
                ("drain which node?".into(), picture.nodes.ids().filter_map(|id| draining(picture, id)).collect())
            }
            Self::Spot => ("reclaim which spot nodes?".into(), reclaims(picture)),
            Self::Setting => ("change which setting?".into(), settings()),
            Self::Pool => {
                let nodes = |pool| picture.live_nodes().filter(|it| it.1.facts.owner == Some(pool)).count();
                let choice = |&pool| Choice::new(pool, counted(nodes(pool), "node"), Step::Choose(Self::Policy(pool)));
                ("change which NodePool?".into(), run.outline.iter().flat_map(|it| &it.pools).map(choice).collect())
            }
            Self::Policy(pool) => (
                format!("change pool {pool}"),
                policies(pool).into_iter().chain(sizing_forks::allowances(pool)).collect(),
            ),
            Self::Group => ("change which node group?".into(), sizing_forks::groups(run)),
            Self::GroupChange(group) => (format!("change group {group}"), sizing_forks::group_changes(run, group)),
            Self::Variant => ("apply which variant?".into(), sizing_forks::variants(run)),
        }
    }
}

impl Blank {
    /// A title, a value to begin with, and what to type.
    pub fn prompt(&self) -> (String, String, &'static str) {
        match self {
            Self::Replicas { name, now, .. } => {
                (format!("scale {name}"), now.to_string(), "Replicas. They hold until the scenario next scales it.")
            }
            Self::Family(pool) => {
                (format!("allow a family in {pool}"), String::new(), "A family of instance types, such as m7g.")
            }
            Self::Bounds(group, [min, max]) => {
                (format!("the bounds of {group}"), format!("{min}-{max}"), "Its least and its most nodes.")
            }
            Self::Growth => (
                "multiply all replicas".into(),
                "+30%".into(),
                "A factor, or a share to add. Autoscaled workloads get that much demand.",
            ),
            Self::Demand => (
                "multiply all demand".into(),
                "2".into(),
                "A factor, or a share to add. Only autoscaled workloads follow it.",
            ),
            Self::Event => {
                ("an event".into(), String::new(), "One line of YAML, such as stockOut: {instanceType: m5.*, for: 2h}.")
            }
            Self::Setting(key) => (format!("set {key}"), String::new(), "A duration, such as 90s or 5m."),
            Self::ConsolidateAfter(pool) => {
                (format!("consolidateAfter of {pool}"), String::new(), "A duration such as 30s or 1h, or Never.")
            }
            Self::Budget(pool) => (
                format!("the budget of {pool}"),
                "10%".into(),
                "Nodes, or a share. It replaces all the pool's budgets.",
            ),
        }
    }

    pub fn filled(&self, text: &str) -> Result<Step, String> {
        Ok(match *self {
            Self::Replicas { ref name, kind, .. } => {
                let replicas = text.parse::<u32>().ok().filter(|&it| it <= MOST_REPLICAS);
                let replicas = replicas.ok_or(format!("That is not a number from 0 to {MOST_REPLICAS}."))?;
                let scale = Some(Scale { workload: name.clone(), kind: Some(kind), replicas });
                fork(format!("scale {name} to {replicas}"), WrittenEvent { scale, ..WrittenEvent::default() })
            }
            Self::Family(pool) => sizing_forks::allow_family(pool, text),
            Self::Bounds(group, _) => sizing_forks::bound_group(group, text)?,
            Self::Growth => sizing_forks::multiply(text, false)?,
            Self::Demand => sizing_forks::multiply(text, true)?,
            Self::Event => fork(text.into(), WrittenEvent::parse_untimed(text).map_err(|cause| format!("{cause:#}"))?),
            Self::Setting(key) => set(key, json!(text.parse::<Span>()?)),
            Self::ConsolidateAfter(pool) => {
                let wait = text.parse::<SpanOrNever>()?;
                disruption(pool, format!("consolidateAfter {wait}"), json!({"consolidateAfter": wait}))
            }
            Self::Budget(pool) => {
                text.trim_end_matches('%').parse::<u16>().map_err(|_| "That is not a number such as 3 or 10%.")?;
                disruption(pool, format!("a budget of {text}"), json!({"budgets": [{"nodes": text}]}))
            }
        })
    }
}
