//! Journals written by hand, so that the screens do not depend on what the controllers decide.

use std::sync::Arc;

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use crate::cluster::{CapacityType, ClassId, Departure, Id, NodeId, Phase, PodId, Price, Purchase, Role, Stage};
use crate::objects::{Span, Sym, Time};
use crate::sim::journal::*;
use crate::sim::picture::Picture;
use crate::tui::app::App;
use crate::tui::recorder::{Recorder, slice_of};
use crate::tui::recording::Recording;
use crate::tui::view;

pub const DAY: Span = Span::hours(24);
const ZONES: [&str; 3] = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];

#[derive(Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    pub now: Span,
    nodes: usize,
    pods: usize,
}

fn status(stage: Stage, departure: Departure) -> NodeStatus {
    NodeStatus { stage, departure, ready: stage == Stage::Initialized, class: ClassId::at(0) }
}

impl Journal {
    pub fn push(&mut self, change: Change) {
        self.entries.push(Entry { at: Time::Y2K + self.now, change });
    }

    /// Its zone and its capacity type follow from its number; with 2 CPUs it has no price.
    pub fn node(&mut self, cpus: i64) -> NodeId {
        let (number, is_new) = (self.nodes, self.now > Span::ZERO);
        let is_spot = number % 4 == 1;
        let facts = NodeFacts {
            name: Sym::new(&format!("ip-10-0-{}-{}.eu-west-1.compute.internal", number % 3, 100 + number)),
            owner: (cpus > 2).then(|| Sym::new("general")),
            purchase: Purchase {
                instance_type: Some(Sym::new(&format!("m6i.{}xlarge", (cpus / 4).max(1)))),
                zone: Some(Sym::new(ZONES[number % 3])),
                capacity_type: if is_spot { CapacityType::Spot } else { CapacityType::OnDemand },
                price: (cpus > 2).then(|| Price::per_hour(cpus as f64 * if is_spot { 0.02 } else { 0.05 }).unwrap()),
            },
            allocatable: Size { cpu: cpus * 1000, memory: cpus << 32, pods: 58 },
            status: status(if is_new { Stage::Launched } else { Stage::Initialized }, Departure::Staying),
        };
        self.nodes += 1;
        let origin = if is_new { Origin::Provisioned(1) } else { Origin::Snapshot };
        self.push(Change::NodeAdded(NodeId::at(number), facts.into(), origin));
        NodeId::at(number)
    }

    pub fn pod(&mut self, node: Option<NodeId>) -> PodId {
        let facts = PodFacts {
            namespace: Sym::new("shop"),
            name: format!("web-{}", self.pods).into(),
            workload: None,
            role: Role::Ordinary,
            requests: Size { cpu: 1000, memory: 3 << 30, pods: 1 },
            node,
            phase: if node.is_some() { Phase::Running } else { Phase::Pending },
            ready: node.is_some(),
        };
        let id = PodId::at(self.pods);
        self.pods += 1;
        self.push(Change::PodAdded(id, facts.into()));
        id
    }

    fn skew(&mut self, id: usize, name: &str, limit: u32, pods: [i32; 3]) {
        let pods = ZONES.map(Sym::new).into_iter().zip(pods).collect();
        let facts = SkewFacts { declared_by: name.into(), limit, hard: limit > 1, pods };
        self.push(Change::Skew(id, Some(Arc::new(facts))));
    }

    /// Six nodes; twelve more at 6h, for pods that wait 10m; those drain at 14h and are gone at 15h.
    pub fn wave() -> Self {
        let mut journal = Self::default();
        for (cpus, pods) in [(16, 15), (8, 4), (32, 6), (8, 8), (2, 1), (16, 0)] {
            let node = journal.node(cpus);
            (0..pods).for_each(|_| _ = journal.pod(Some(node)));
        }
        journal.pod(None);
        journal.skew(0, "shop/web", 1, [9, 3, 4]);
        journal.skew(1, "shop/cart", 2, [1, 1, 3]);

        journal.now = Span::hours(6);
        journal.push(Change::Event("scale shop/web to 107".into()));
        let added: Vec<_> = (0..12).map(|_| (journal.node(8), [(); 6].map(|_| journal.pod(None)))).collect();
        journal.now = Span::minutes(370);
        for &(node, pods) in &added {
            journal.push(Change::NodeChanged(node, status(Stage::Initialized, Departure::Staying)));
            pods.iter().for_each(|&pod| journal.push(Change::PodBound(pod, node)));
            pods.iter().for_each(|&pod| journal.push(Change::PodStarted(pod)));
        }
        journal.skew(0, "shop/web", 1, [31, 27, 28]);

        journal.now = Span::hours(14);
        journal.push(Change::Event("scale shop/web to 35".into()));
        for &(node, pods) in &added {
            pods.iter().for_each(|&pod| journal.push(Change::PodGone(pod)));
            journal.push(Change::NodeChanged(node, status(Stage::Initialized, Departure::Draining)));
        }
        journal.skew(0, "shop/web", 1, [12, 2, 2]);
        journal.now = Span::hours(15);
        added.iter().for_each(|added| journal.push(Change::NodeGone(added.0, NodeCause::Deleted)));
        journal
    }

    /// A day in which pods are replaced at an even pace.
    pub fn churn(nodes: usize, pods: usize, replaced: usize) -> Self {
        let mut journal = Self::default();
        (0..nodes).for_each(|_| _ = journal.node(32));
        (0..pods).for_each(|pod| _ = journal.pod(Some(NodeId::at(pod % nodes))));
        for old in 0..replaced {
            journal.now = Span::micros(DAY.as_micros() / replaced as i64 * (old as i64 + 1));
            journal.push(Change::PodStopping(PodId::at(old), PodCause::Preempted));
            journal.push(Change::PodGone(PodId::at(old)));
            let new = journal.pod(None);
            journal.push(Change::PodBound(new, NodeId::at(old * 7 % nodes)));
            journal.push(Change::PodStarted(new));
        }
        journal
    }

    /// A run of `duration`, as the recorder has it when the simulation is at `reached`.
    pub fn record(&self, duration: Span, reached: Span) -> Recorder {
        let (mut recorder, mut picture, mut at) = (Recorder::default(), Picture::new(Time::Y2K), Span::ZERO);
        let mut instants = self.entries.chunk_by(|a, b| a.at == b.at).peekable();
        loop {
            while let Some(entries) = instants.next_if(|entries| entries[0].at <= Time::Y2K + at) {
                entries.iter().for_each(|entry| picture.apply(entry));
                recorder.note(entries, &picture);
            }
            recorder.end_slice(&picture.state(Time::Y2K + at));
            if at >= reached {
                return recorder;
            }
            at = (at + slice_of(duration)).min(reached);
        }
    }

    pub fn open(&self, duration: Span, reached: Span) -> App {
        let warnings = [
            "1 node has no price, and is left out of the cost: ip-10-0-1-104.eu-west-1.compute.internal (m6i.1xlarge).",
            "Spot is assumed to cost 60% less than on-demand.",
        ];
        let (recording, description) = (Recording::new(Time::Y2K, duration), Some("One wave in a day.".into()));
        let mut app = App::new(recording, Span::minutes(1), description, warnings.map(String::from).into());
        app.recording.extend(self.record(duration, reached).stretch);
        app.settle();
        app
    }
}

pub fn press(app: &mut App, keys: impl IntoIterator<Item = KeyCode>) {
    for key in keys {
        app.press(key.into());
        app.settle();
    }
}

pub fn type_in(app: &mut App, keys: &str) {
    press(app, keys.chars().map(KeyCode::Char));
}

pub fn screen(app: &App, width: u16, height: u16) -> TestBackend {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(app, frame.buffer_mut())).unwrap();
    terminal.backend().clone()
}
