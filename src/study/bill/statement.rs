//! The bill so far, by what it is for. The difference of two statements is the bill of the period between them.

use std::collections::BTreeMap;

use crate::cluster::{Cost, Purchase};
use crate::objects::Sym;

/// Its parts add up to its total exactly. A part can fall, as when a cloud waives what it has already counted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub nodes: BTreeMap<Purchase, Charge>,
    pub unused_commitments: Cost,
    /// By storage class and by the namespace of the claim, if there is one. Unpriced ones are left out.
    pub volumes: BTreeMap<(Sym, Option<Sym>), Cost>,
    /// By the pool or group of their nodes, and what those were bought as at their launch.
    pub node_disks: BTreeMap<(Option<Sym>, Purchase), Cost>,
    pub control_plane: Cost,
}

/// For the nodes that were bought alike.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Charge {
    pub list: Cost,
    /// After all discounts, and with the part of each commitment that they used.
    pub billed: Cost,
    /// That part.
    pub committed: Cost,
}

impl Statement {
    pub fn total(&self) -> Cost {
        let nodes = self.nodes.values().map(|charge| &charge.billed);
        let parts: Cost = nodes.chain(self.volumes.values()).chain(self.node_disks.values()).copied().sum();
        parts + self.unused_commitments + self.control_plane
    }
}
