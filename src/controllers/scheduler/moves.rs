//! The pods that an overlay has put on nodes or taken off them, filed by what counts them. A rule then reads only its own.
//! Upstream has no such index.

use rustc_hash::FxHashMap;

use super::overlay::{Resident, restore};
use crate::cluster::{CarriedId, Cluster, NodeId, SelectionId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Counter {
    Selection(SelectionId),
    Carriers(CarriedId),
}

#[derive(Clone, Copy)]
pub struct Move {
    pub node: NodeId,
    /// 1 for a pod that came, and -1 for one that went.
    pub sign: i32,
    pub is_terminating: bool,
    counter: Counter,
    /// The last one before it with the same counter.
    previous: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Moves {
    all: Vec<Move>,
    latest: FxHashMap<Counter, u32>,
}

impl Moves {
    pub fn note(&mut self, cluster: &Cluster, pod: Resident, node: NodeId, sign: i32) {
        let topology = &cluster.topology;
        let selections = topology.selecting(pod.shape).iter().copied().map(Counter::Selection);
        let carried = if topology.carries_terms(pod.shape) { &cluster.shapes[pod.shape].carried[..] } else { &[] };
        for counter in selections.chain(carried.iter().copied().map(Counter::Carriers)) {
            let previous = self.latest.insert(counter, self.all.len() as u32);
            self.all.push(Move { node, sign, is_terminating: pod.is_terminating, counter, previous });
        }
    }

    pub fn of(&self, counter: Counter) -> impl Iterator<Item = &Move> {
        let at = |place: u32| &self.all[place as usize];
        std::iter::successors(self.latest.get(&counter).copied().map(at), move |own| own.previous.map(at))
    }

    /// A point to which `take_back` can return.
    pub fn mark(&self) -> usize {
        self.all.len()
    }

    pub fn take_back(&mut self, mark: usize) {
        restore(&mut self.latest, self.all.drain(mark..).map(|own| (own.counter, own.previous)));
    }
}
