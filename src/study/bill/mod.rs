//! What is paid, as opposed to the list price of the nodes. It is worked out from the journal alone.

mod commitments;
mod disks;
mod history;
mod nodes;
mod statement;
mod summary;
mod sustained;

use std::sync::Arc;

pub use self::history::BillHistory;
pub use self::statement::Statement;
pub use self::summary::{Bill, Commitment, DiskCost};

use self::disks::DiskLedger;
use self::nodes::NodeLedger;
use self::summary::ControlPlaneCost;
use super::measures::level::Meter;
use crate::cluster::{NodeId, Purchase, SharedTable};
use crate::diagnostics::Warning;
use crate::input::bill::Tariff;
use crate::objects::{Span, Time};
use crate::sim::journal::{Change, Entry, NodeCause, NodeFacts, Origin};
use crate::sim::pricing::CostStatus;

const HOUR: Span = Span::hours(1);

#[derive(Clone)]
pub struct Billing {
    tariff: Arc<Tariff>,
    start: Time,
    nodes: SharedTable<NodeId, Option<BilledNode>>,
    ledger: NodeLedger,
    disks: DiskLedger,
}

#[derive(Clone)]
struct BilledNode {
    /// As it was launched: its disks stay as they are, whatever becomes of its class.
    launched: Arc<NodeFacts>,
    bought: Purchase,
    /// `None` if it was launched before the run, at a time that the dump does not tell.
    since: Option<Time>,
    /// The list cost of the machine so far.
    spent: Meter,
}

impl Billing {
    pub fn new(tariff: Arc<Tariff>, start: Time) -> Self {
        let (ledger, disks) = (NodeLedger::new(tariff.clone(), start), DiskLedger::default());
        Self { tariff, start, nodes: SharedTable::default(), ledger, disks }
    }

    pub fn note(&mut self, &Entry { at, ref change }: &Entry) {
        match change {
            Change::NodeAdded(id, facts, origin) => {
                let since =
                    if *origin == Origin::Snapshot { facts.claimed.filter(|&then| then < at) } else { Some(at) };
                let mut node =
                    BilledNode { launched: facts.clone(), bought: facts.purchase, since, spent: Meter::default() };
                node.spent.set(at, nodes::instance_price(node.bought));
                self.ledger.count(node.bought, 1, at);
                self.disks.count_node(&self.tariff, facts, 1, at);
                *self.nodes.entry(*id) = Some(node);
            }
            Change::NodeRevised(id, facts) => {
                let Some(node) = self.nodes.entry(*id) else { return };
                self.ledger.count(std::mem::replace(&mut node.bought, facts.purchase), -1, at);
                self.ledger.count(node.bought, 1, at);
                node.spent.set(at, nodes::instance_price(node.bought));
            }
            Change::NodeGone(id, cause) => {
                let Some(node) = self.nodes.entry(*id).take() else { return };
                self.ledger.count(node.bought, -1, at);
                self.disks.count_node(&self.tariff, &node.launched, -1, at);
                if *cause == NodeCause::Reclaimed && node.since.is_some_and(|since| at - since < HOUR) {
                    self.ledger.reclaim_in_first_hour(node.bought, node.spent.total(at));
                }
            }
            Change::VolumeAdded(volume) => self.disks.count_volume(&self.tariff, volume, 1, at),
            Change::VolumeGone(volume) => self.disks.count_volume(&self.tariff, volume, -1, at),
            _ => {}
        }
    }

    /// Spares later statements the hours up to this moment, before which no entry may come any more.
    pub fn catch_up(&mut self, at: Time) {
        self.ledger.settle_whole_hours(at);
    }

    /// What a run would be billed that ended at this moment, which is any from the last entry on.
    pub fn statement(&self, at: Time) -> Statement {
        let settled = self.ledger.settled(at);
        let fee = self.tariff.control_plane.as_ref().and_then(|fee| fee.price);
        Statement {
            nodes: settled.charges,
            unused_commitments: settled.commitments.unused(),
            volumes: self.disks.volumes_by_namespace(at),
            node_disks: self.disks.node_disks_by_purchase(at),
            control_plane: fee.unwrap_or_default() * (at - self.start),
        }
    }

    pub fn bill(&self, end: Time, of_nodes: CostStatus) -> Bill {
        let (settled, duration) = (self.ledger.settled(end), end - self.start);
        let statement = self.statement(end);
        let control_plane = self.tariff.control_plane.iter().map(|fee| ControlPlaneCost {
            name: fee.service.map_or("managed", |service| service.name()).into(),
            cost: fee.price.map(|price| price * duration),
        });
        let total = statement.total();
        // A run that takes no time has no mean, so its month goes by its first hour.
        let hourly = total.over(duration).or_else(|| self.statement(end + HOUR).total().over(HOUR));
        Bill {
            total,
            monthly: hourly.unwrap_or_default().monthly(),
            list_cost: statement.nodes.values().map(|charge| charge.list).sum(),
            discounts: settled.discounts,
            sustained_use: settled.sustained_use,
            spot_waived: settled.spot_waived,
            unused: statement.unused_commitments,
            reservations: settled.commitments.reservations,
            committed_use: settled.commitments.committed_use,
            savings_plans: settled.commitments.savings_plans,
            volumes: self.disks.volumes_by_class(end, duration),
            node_disks: self.disks.node_disks_by_kind(end, duration),
            control_plane: control_plane.collect(),
            on_demand_floor: settled.floor,
            ..Bill::default()
        }
        .with_status(of_nodes)
    }

    /// What the bill leaves out or guesses.
    pub fn warnings(&self, bill: &Bill) -> Vec<Warning> {
        bill.warnings(self.tariff.catalog.listing.currency).into_iter().chain(self.tariff.warning()).collect()
    }
}
