//! The indexes of one pass. They are kept for the next, as most passes are over too soon to be worth an allocation.

use super::existing_node::{Reserved, RoomyNodes};
use super::volumes::ExhaustedDrivers;

const END: u32 = u32::MAX;

/// Lists of numbers under small keys. It is emptied in no more time than it took to fill.
#[derive(Debug, Default)]
pub struct SparseLists {
    first: Vec<u32>,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    key: u32,
    value: u32,
    next: u32,
}

impl SparseLists {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// In the order in which they were pushed.
    #[inline]
    pub fn get(&self, key: usize) -> impl Iterator<Item = usize> + '_ {
        let entry = |at: u32| self.entries.get(at as usize);
        let first = self.first.get(key).and_then(|&at| entry(at));
        std::iter::successors(first, move |own| entry(own.next)).map(|own| own.value as usize)
    }

    #[inline]
    pub fn first(&self, key: usize) -> Option<usize> {
        self.get(key).next()
    }

    pub fn push(&mut self, key: usize, value: usize) {
        if key >= self.first.len() {
            self.first.resize(key + 1, END);
        }
        let at = self.entries.len() as u32;
        let mut link = &mut self.first[key];
        while *link != END {
            let next = *link as usize;
            link = &mut self.entries[next].next;
        }
        *link = at;
        self.entries.push(Entry { key: key as u32, value: value as u32, next: END });
    }

    fn clear(&mut self) {
        self.entries.drain(..).for_each(|entry| self.first[entry.key as usize] = END);
    }
}

/// Each leads to places in the list of topology groups.
#[derive(Debug, Default)]
pub struct GroupIndex {
    pub by_spec: SparseLists,
    pub by_selection: SparseLists,
    /// The groups without a selector. They begin with every pod of their namespaces, and add none that the pass places.
    pub by_listing: SparseLists,
    pub inverse_by_term: SparseLists,
    pub inverse_by_selection: SparseLists,
}

#[derive(Debug, Default)]
pub struct NodeIndex {
    /// The candidates for disruption.
    pub removed: SparseLists,
    /// Leads to a place in `reserved`.
    pub receiving: SparseLists,
    pub reserved: Vec<Reserved>,
    pub roomy: RoomyNodes,
    /// This one holds from pass to pass.
    pub exhausted: ExhaustedDrivers,
}

#[derive(Debug, Default)]
pub struct Scratch {
    groups: GroupIndex,
    nodes: NodeIndex,
}

impl Scratch {
    pub fn emptied(&mut self) -> (&mut GroupIndex, &mut NodeIndex) {
        let GroupIndex { by_spec, by_selection, by_listing, inverse_by_term, inverse_by_selection } = &mut self.groups;
        let NodeIndex { removed, receiving, reserved, roomy, exhausted: _ } = &mut self.nodes;
        for lists in [by_spec, by_selection, by_listing, inverse_by_term, inverse_by_selection, removed, receiving] {
            lists.clear();
        }
        reserved.clear();
        roomy.begin(0);
        (&mut self.groups, &mut self.nodes)
    }
}
