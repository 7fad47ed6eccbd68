//! Whatever affects an answer and is missing, guessed or not modelled, in words.

mod audit;
mod billed_by_pod;
pub mod bounds;
mod findings;
pub mod fleet;
mod gaps;
mod neighbours;
mod node_classes;
mod operators;
mod pods;
mod pools;

pub use self::audit::Audit;
pub use self::findings::Findings;
use std::collections::BTreeSet;

use crate::cluster::Stage;
use crate::diagnostics::{Code, Warning};
use crate::objects::{Object, Sym};

/// Kinds that would act on the cluster, and what follows from our not modelling them.
const UNMODELLED: &[(&str, &str)] = &[
    ("CSIStorageCapacity", "storage never runs out"),
    ("NodeClass", "its storage and network settings change no node"),
    ("ScaledJob", "it starts no Job"),
    ("MachineAutoscaler", "its bounds do not reach the node groups; give them with --node-groups"),
    ("CapacityBuffer", "no spare room is kept"),
];

impl Audit<'_> {
    fn unready_nodes(&mut self) {
        let (cluster, unreachable) =
            (self.cluster, BTreeSet::from_iter(self.notes.unreachable.iter().map(|(id, _)| *id)));
        let unready = cluster
            .live_nodes()
            .filter(|(id, node)| node.stage == Stage::Initialized && !node.ready && !unreachable.contains(id));
        self.about(Code::NodeNotReady, "node", unready.map(|(_, node)| node.name), "Not ready, and taken to stay so");
        self.about(
            Code::NodeUnreachable,
            "node",
            unreachable.iter().map(|&id| cluster.nodes[id].name),
            "Unreachable, and taken to be dead, so that their pods count as pending",
        );
    }

    pub fn run(mut self) {
        self.prices();
        self.derived_prices();
        self.missing_kinds();
        self.billed_by_pod();
        self.pods();
        self.operators();
        self.pdbs();
        self.unready_nodes();
        self.pools();
        self.node_config();
        self.node_classes();
        self.neighbours();
        self.bounds();
        self.dump_command();
        for (kind, effect) in UNMODELLED.iter().filter(|entry| self.snapshot.count(entry.0) > 0) {
            self.warnings.push(Warning::new(
                Code::KindNotModelled,
                format!("{kind} is not modelled ({} in the snapshot): {effect}.", self.snapshot.count(kind)),
            ));
        }
        let is_namesake = |kind: &&Sym| kind.split_once('.').is_some_and(|(name, _)| Object::is_read(name));
        let namesakes = self.snapshot.kinds.keys().filter(is_namesake);
        self.about(
            Code::KindOfOtherGroup,
            "kind",
            namesakes,
            "Left out, as their apiVersion is not that of the kind that sandtable reads",
        );
        let is_idle = |name: &Sym| self.cluster.shapes.values().all(|shape| shape.spec().scheduler_name != *name);
        let idle: Vec<_> = self.profiles.all[1..].iter().map(|profile| profile.name).filter(is_idle).collect();
        self.about(
            Code::SchedulerProfileUnused,
            "profile",
            idle,
            "A second scheduler places only pods that name it in schedulerName, and none does",
        );
        if !self.profiles.unmodelled.is_empty() {
            self.warnings.push(Warning::new(
                Code::SchedulerConfigIgnored,
                format!(
                    "These parts of the scheduler's configuration have no effect: {}.",
                    self.profiles.unmodelled.join(", ")
                ),
            ));
        }
    }
}
