//! What the body of the screen shows, and where the user is in it.

use std::cell::RefCell;

use super::list::List;
use super::work::answers::Answer;
use crate::cluster::{BindingId, MemberId, NodeId, PodId, WorkloadId};
use crate::objects::{Span, Sym};

/// What a row or a name in a text stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Node(NodeId),
    Pod(PodId),
    Workload(WorkloadId),
    /// By its place in the log.
    Decision(usize),
    /// Those of a pool, a type or a zone.
    Nodes(Sym),
    Namespace(Sym),
    Time(Span),
    Recommendation(usize),
    /// For recommendations.
    Search,
    Member(MemberId),
    Binding(BindingId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Overview,
    Zones,
    Nodes,
    Workloads,
    Cost,
    Decisions,
    Findings,
    Clusters,
    Bindings,
    Karmada,
    Pods(Among),
    Why(Subject),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Among {
    Node(NodeId),
    Workload(WorkloadId),
    Pending,
}

pub struct Pane {
    pub page: Page,
    pub list: List,
    /// The latest, which may be for another time than the cursor's.
    pub answer: Option<Answer>,
    /// On which line of an explanation each of its names was first drawn.
    pub link_lines: RefCell<Vec<usize>>,
}

impl Page {
    pub const VIEWS: &[Self] =
        &[Self::Overview, Self::Zones, Self::Nodes, Self::Workloads, Self::Cost, Self::Decisions, Self::Findings];
    pub const FLEET_VIEWS: &[Self] = &[Self::Overview, Self::Clusters, Self::Bindings, Self::Karmada, Self::Findings];

    pub fn is_table(self) -> bool {
        !matches!(self, Self::Overview | Self::Why(_))
    }
}

impl From<Page> for Pane {
    fn from(page: Page) -> Self {
        Self { page, list: List::default(), answer: None, link_lines: RefCell::default() }
    }
}

impl Pane {
    /// The reasons for a decision are the same wherever the cursor is.
    pub fn is_answered(&self, cursor: Span) -> bool {
        self.answer
            .as_ref()
            .is_some_and(|it| it.asker.1 == cursor || matches!(self.page, Page::Why(Subject::Decision(_))))
    }
}
