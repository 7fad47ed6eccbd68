//! The live nodes in the order that the user chose, and the one that is selected.

use std::cmp::Ordering;

use super::recording::Checkpoint;
use super::scroll::{Move, Scroll};
use crate::cluster::{Departure, NodeId, Stage};
use crate::sim::picture::NodeView;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Field {
    #[default]
    Name,
    Pool,
    Type,
    Zone,
    Capacity,
    Price,
    State,
    Cpu,
    Memory,
    Pods,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Draining,
    /// It waits for its replacement.
    Marked,
    Starting,
    NotReady,
    Ready,
}

#[derive(Default)]
pub struct NodeList {
    pub rows: Vec<NodeId>,
    pub sort: Field,
    pub is_reversed: bool,
    pub row: usize,
    pub scroll: Scroll,
    /// Kept while the node is absent, so that the selection finds it again at another time.
    chosen: Option<NodeId>,
    /// The count of entries and the order for which `rows` was made.
    made_for: Option<(usize, Field, bool)>,
}

pub fn share(part: i64, whole: i64) -> f64 {
    if whole > 0 { part as f64 / whole as f64 } else { 0.0 }
}

impl Condition {
    pub fn of(node: &NodeView) -> Self {
        match node.status.departure {
            Departure::Draining => Self::Draining,
            Departure::Marked => Self::Marked,
            Departure::Staying if node.status.stage < Stage::Initialized => Self::Starting,
            Departure::Staying if node.status.ready => Self::Ready,
            Departure::Staying => Self::NotReady,
        }
    }
}

impl Field {
    pub const ALL: [Self; 10] = {
        use Field::*;
        [Name, Pool, Type, Zone, Capacity, Price, State, Cpu, Memory, Pods]
    };

    /// What a planner looks for comes first: the dearest, the emptiest, those not ready.
    pub fn begins_high(self) -> bool {
        self == Self::Price
    }

    fn compare(self, a: &NodeView, b: &NodeView) -> Ordering {
        let by_share = |of: fn(&NodeView) -> f64| of(a).total_cmp(&of(b));
        let (one, other) = (&a.facts.purchase, &b.facts.purchase);
        match self {
            Self::Name => a.facts.name.cmp(&b.facts.name),
            Self::Pool => a.facts.owner.cmp(&b.facts.owner),
            Self::Type => one.instance_type.cmp(&other.instance_type),
            Self::Zone => one.zone.cmp(&other.zone),
            Self::Capacity => one.capacity_type.cmp(&other.capacity_type),
            Self::Price => one.price.cmp(&other.price),
            Self::State => Condition::of(a).cmp(&Condition::of(b)),
            Self::Cpu => by_share(|node| share(node.requested.cpu, node.facts.allocatable.cpu)),
            Self::Memory => by_share(|node| share(node.requested.memory, node.facts.allocatable.memory)),
            Self::Pods => a.requested.pods.cmp(&b.requested.pods),
        }
    }
}

impl NodeList {
    pub fn selected(&self) -> Option<NodeId> {
        self.rows.get(self.row).copied()
    }

    pub fn go(&mut self, by: Move) {
        self.row = self.scroll.row_after(self.row, by).min(self.rows.len().saturating_sub(1));
        self.chosen = self.selected();
    }

    /// Until the user has chosen a node, the selection rests on the first row.
    pub fn refresh(&mut self, Checkpoint { entries, picture }: &Checkpoint) {
        let wanted = Some((*entries, self.sort, self.is_reversed));
        if std::mem::replace(&mut self.made_for, wanted) == wanted {
            return;
        }
        self.rows = picture.live_nodes().map(|node| node.0).collect();
        self.rows.sort_by(|&a, &b| {
            let order = self.sort.compare(&picture.nodes[a], &picture.nodes[b]);
            if self.is_reversed { order.reverse() } else { order }
        });
        let found = self.rows.iter().position(|&node| Some(node) == self.chosen);
        self.row = found.unwrap_or(self.row.min(self.rows.len().saturating_sub(1)));
    }
}
