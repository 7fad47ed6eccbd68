//! What all actors share: the clock, the cluster and the cloud's stock.
//!
//! Pods and nodes change only through the methods in this folder. Each keeps the journal true and sends the notices,
//! so no actor has to know whom its work concerns.

mod capacity;
mod choice;
mod claims;
mod fargate;
mod groups;
mod jobs;
mod new_pods;
mod nodes;
mod outages;
mod pods;
mod resuming;
mod retention;
mod skew;
mod volumes;

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::new_pods::NewPod;
pub use self::nodes::Deletion;
pub use self::outages::{Death, Recovery};

use self::capacity::Shortage;
use self::outages::Outages;
use self::skew::SkewWatch;
use self::volumes::AnnouncedVolumes;
use super::journal::{Change, Entry, Origin, WorkloadFacts};
use super::notice::Notice;
use super::script::{Action, Script};
use super::settings::Settings;
use crate::cluster::{Cluster, Limit, NodeId, Owner, Phase, PodId, Table, Workload, WorkloadId, WorkloadKind};
use crate::controllers::dice::Dice;
use crate::diagnostics::{Code, Warning};
use crate::objects::{Span, Time};

#[derive(Clone, Debug)]
pub struct World {
    pub start: Time,
    pub now: Time,
    pub is_started: bool,
    /// When the last actor of the list has last acted. All the others had had their turn at that instant.
    pub last_turn: Time,
    pub cluster: Cluster,
    pub settings: Settings,
    pub script: Arc<Script>,
    pub dice: Dice,
    /// The entries that nobody has taken yet.
    pub journal: Vec<Entry>,
    /// Those that the actors have yet to hear.
    pub notices: Vec<Notice>,
    pub warnings: BTreeSet<Arc<Warning>>,

    /// The nodes that are being deleted.
    deletions: FxHashMap<NodeId, Deletion>,
    outages: Outages,
    shortages: Vec<Shortage>,
    /// Counts from which new pods and nodes draw their identity.
    pods_created: Table<WorkloadId, u64>,
    nodes_launched: FxHashMap<Owner, u64>,
    /// The pods that have gone at this instant.
    removed: Vec<PodId>,
    /// Those that the journal has told.
    held_back: BTreeSet<(WorkloadId, Limit)>,
    skew: SkewWatch,
    volumes: AnnouncedVolumes,
    /// The replicas of each workload, as last journalled.
    desired: Table<WorkloadId, Option<u32>>,
}

impl World {
    pub fn new(cluster: Cluster, now: Time, settings: Settings, script: Arc<Script>) -> Self {
        Self {
            start: now,
            now,
            is_started: false,
            last_turn: Time::EARLIEST,
            dice: Dice { seed: settings.seed },
            journal: Vec::with_capacity(cluster.nodes.len() + cluster.pods.len()),
            cluster,
            settings,
            script,
            notices: Vec::new(),
            warnings: BTreeSet::new(),
            deletions: FxHashMap::default(),
            outages: Outages::default(),
            shortages: Vec::new(),
            pods_created: Table::default(),
            nodes_launched: FxHashMap::default(),
            removed: Vec::new(),
            held_back: BTreeSet::new(),
            skew: SkewWatch::default(),
            volumes: AnnouncedVolumes::default(),
            desired: Table::default(),
        }
    }

    pub fn announce_snapshot(&mut self) {
        self.cluster.nodes.ids().for_each(|node| self.announce_node(node, Origin::Snapshot));
        self.announce_snapshot_volumes();
        self.cluster.pods.ids().for_each(|pod| self.announce_pod(pod));
        self.report_counts();
    }

    pub fn begin(&mut self) {
        self.is_started = true;
        self.cluster.forget_recorded_pdb_status();
        let starting = self.cluster.pods.iter().filter(|(_, pod)| pod.phase == Phase::Pending && pod.node.is_some());
        self.notices.extend(starting.map(|(id, _)| Notice::PodStartable(id)));
        self.notify(Notice::Started);
        self.notify(Notice::NodesDied(self.dead_nodes().map(|(id, _)| id).collect()));
    }

    pub fn advance(&mut self, to: Time) {
        if to > self.now {
            self.removed.drain(..).for_each(|pod| self.cluster.forget_pod(pod));
            self.now = to;
        }
    }

    /// The earliest tick that a sleeping loop can take up. Awake, it would have run before the last actor changed anything.
    pub fn next_turn(&self) -> Time {
        self.now + Span::micros((self.last_turn == self.now).into())
    }

    pub fn elapsed(&self) -> Span {
        self.now - self.start
    }

    pub fn notify(&mut self, notice: Notice) {
        self.notices.push(notice);
    }

    pub fn record(&mut self, change: Change) {
        self.journal.push(Entry { at: self.now, change });
    }

    /// Each warning is given once.
    pub fn warn(&mut self, code: Code, message: String) {
        let warning = Arc::new(Warning::new(code, message));
        if self.warnings.insert(warning.clone()) {
            self.record(Change::Warning(warning));
        }
    }

    /// Journals the first time that a limit keeps a workload from growing.
    pub fn hold_back(&mut self, id: WorkloadId, limit: Limit) {
        if self.held_back.insert((id, limit)) {
            self.announce_workloads();
            self.record(Change::HeldBack(id, limit));
        }
    }

    /// The objects of one `apply` are sent one by one, so that each meets what the one before has brought about.
    pub fn announce_event(&mut self, action: &Action) {
        let object = action.object(&self.cluster);
        action.in_words().into_iter().for_each(|words| self.record(Change::event(words, object)));
        let parts = match action {
            Action::Apply(objects) => objects.iter().map(|object| Action::Apply([object.clone()].into())).collect(),
            _ => vec![action.clone()],
        };
        self.notices.extend(parts.into_iter().map(|part| Notice::Event(part.into())));
    }

    /// For a change to the pods that a workload wants.
    pub fn change_workload(&mut self, id: WorkloadId, change: impl FnOnce(&mut Workload)) {
        self.cluster.change_workload(id, change);
        self.notify(Notice::WorkloadChanged(id));
    }

    /// Journals the skews and the desired replicas that have changed. Only their values at the end of an instant count.
    pub fn report_counts(&mut self) {
        self.announce_changed_volumes();
        self.skew.report(&self.cluster).into_iter().for_each(|change| self.record(change));
        self.announce_workloads();
        for id in std::mem::take(&mut self.cluster.changed_workloads) {
            let wanted = self.cluster.workloads[id].desired();
            if let Some(replicas) = wanted.filter(|_| std::mem::replace(&mut self.desired[id], wanted) != wanted) {
                self.record(Change::Desired(id, replicas));
            }
        }
    }

    pub fn announce_workloads(&mut self) {
        while let Some(own @ &Workload { namespace, name, .. }) = self.cluster.workloads.get(self.desired.next_id()) {
            let kind = if own.kind.owns_replica_sets() { WorkloadKind::named(own.own_kind()) } else { own.kind };
            let id = self.desired.push(None);
            self.cluster.changed_workloads.push(id);
            self.record(Change::WorkloadAdded(id, Arc::new(WorkloadFacts { kind, namespace, name })));
        }
    }
}
