//! One item of a period's bill, and its amounts.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use crate::cluster::{CapacityType, Cost, PriceSource, Purchase};
use crate::objects::Sym;

/// Each with the name of its cluster.
pub type Items = BTreeMap<(Sym, Item), Amounts>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Pool,
    Type,
    CapacityType,
    Zone,
    Namespace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ItemKind {
    Pods,
    DaemonSets,
    Idle,
    /// The cloud has revised its charge for nodes of an earlier period.
    Adjustment,
    NodeDisks,
    Volumes,
    ControlPlane,
    /// What is paid for them, used or not.
    Commitments,
    UnusedCommitments,
    /// A member of a fleet that is known only by its summary.
    Cluster,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    #[default]
    Known,
    Derived,
    Unpriced,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub kind: ItemKind,
    pub pool: Option<Sym>,
    pub instance_type: Option<Sym>,
    pub capacity_type: Option<CapacityType>,
    pub zone: Option<Sym>,
    pub namespace: Option<Sym>,
    /// A value for each key that was asked for; empty if it has no namespace.
    pub labels: Vec<Option<Sym>>,
    pub storage_class: Option<Sym>,
    pub certainty: Certainty,
}

/// The three costs are those of FinOps' FOCUS.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts {
    /// A commitment counts where it is paid for, and what it covers is free.
    pub billed: Cost,
    /// A commitment counts where it is used.
    pub effective: Cost,
    pub list: Cost,
    /// What it would cost if every node cost 1 an hour.
    pub node_hours: Cost,
}

impl Item {
    pub fn new(kind: ItemKind) -> Self {
        let (pool, instance_type, capacity_type, zone, namespace, labels, storage_class, certainty) =
            Default::default();
        Self { kind, pool, instance_type, capacity_type, zone, namespace, labels, storage_class, certainty }
    }

    pub fn of_nodes(kind: ItemKind, pool: Option<Sym>, bought: Purchase) -> Self {
        let Purchase { instance_type, zone, capacity_type, .. } = bought;
        let certainty = match (bought.price, bought.source) {
            (None, _) => Certainty::Unpriced,
            (_, PriceSource::Derived) => Certainty::Derived,
            _ => Certainty::Known,
        };
        Self { pool, instance_type, capacity_type: Some(capacity_type), zone, certainty, ..Self::new(kind) }
    }

    /// Without all other dimensions, so that items that differ only in those become one.
    pub fn told_apart_by(self, dimensions: &[Dimension]) -> Self {
        let has = |dimension| dimensions.contains(&dimension);
        Self {
            pool: self.pool.filter(|_| has(Dimension::Pool)),
            instance_type: self.instance_type.filter(|_| has(Dimension::Type)),
            capacity_type: self.capacity_type.filter(|_| has(Dimension::CapacityType)),
            zone: self.zone.filter(|_| has(Dimension::Zone)),
            namespace: self.namespace.filter(|_| has(Dimension::Namespace)),
            ..self
        }
    }
}

impl Amounts {
    pub fn undiscounted(cost: Cost) -> Self {
        Self { billed: cost, effective: cost, list: cost, node_hours: Cost::ZERO }
    }
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        self.billed += other.billed;
        self.effective += other.effective;
        self.list += other.list;
        self.node_hours += other.node_hours;
    }
}
