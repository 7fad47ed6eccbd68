//! The bill of a whole run, as the answer has it.

use serde::Serialize;

use crate::cluster::{Cost, Price};
use crate::diagnostics::{Code, Warning};
use crate::objects::Sym;
use crate::sim::picture::State;
use crate::sim::pricing::{CostStatus, Pricing};

/// `total` is the list cost, less all discounts and what commitments cover, plus what they, the disks and the control
/// plane cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    pub total: Cost,
    pub monthly: Cost,
    pub cost_status: CostStatus,
    pub list_cost: Cost,
    pub discounts: Cost,
    pub sustained_use: Cost,
    /// For spot nodes that the cloud ended in their first hour.
    pub spot_waived: Cost,
    pub reservations: Vec<Commitment>,
    pub committed_use: Vec<Commitment>,
    pub savings_plans: Vec<Commitment>,
    /// Of all commitments.
    pub unused: Cost,
    /// By storage class.
    pub volumes: Vec<DiskCost>,
    /// By kind of disk.
    pub node_disks: Vec<DiskCost>,
    /// One for each managed cluster.
    pub control_plane: Vec<ControlPlaneCost>,
    /// The list cost of on-demand nodes in the hour that had least.
    pub on_demand_floor: Price,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Commitment {
    pub name: String,
    pub paid: Cost,
    /// The part of `paid` that bought nothing.
    pub unused: Cost,
    /// At list prices.
    pub covered: Cost,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DiskCost {
    pub name: Sym,
    #[serde(rename = "meanGiB")]
    pub mean_gib: f64,
    /// `None` without a price.
    pub cost: Option<Cost>,
    #[serde(skip)]
    pub unpriced_gib: f64,
    #[serde(rename = "derived", skip_serializing_if = "std::ops::Not::not")]
    pub is_derived: bool,
    #[serde(skip)]
    pub has_paid_performance: bool,
}

impl DiskCost {
    fn lacks_price(&self) -> bool {
        self.cost.is_none() || self.unpriced_gib > 0.0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ControlPlaneCost {
    pub name: Sym,
    /// `None` without a price.
    pub cost: Option<Cost>,
}

impl Bill {
    /// A fleet's. Each commitment covers only its own member, and a member without a snapshot pays its list price.
    pub fn sum<'a>(end: &State, members: impl Iterator<Item = (Sym, &'a Self)>) -> Self {
        let mut all = Self { total: end.total_cost, list_cost: end.total_cost, ..Self::default() };
        for (member, own) in members {
            all.total += own.total - own.list_cost;
            all.discounts += own.discounts;
            all.sustained_use += own.sustained_use;
            all.spot_waived += own.spot_waived;
            all.unused += own.unused;
            all.on_demand_floor += own.on_demand_floor;
            let renamed = |line: &Commitment| Commitment { name: format!("{member}/{}", line.name), ..line.clone() };
            all.reservations.extend(own.reservations.iter().map(renamed));
            all.committed_use.extend(own.committed_use.iter().map(renamed));
            all.savings_plans.extend(own.savings_plans.iter().map(renamed));
            let within = |name: Sym| Sym::new(&format!("{member}/{name}"));
            let renamed = |line: &DiskCost| DiskCost { name: within(line.name), ..*line };
            all.volumes.extend(own.volumes.iter().map(renamed));
            all.node_disks.extend(own.node_disks.iter().map(renamed));
            all.control_plane
                .extend(own.control_plane.iter().map(|fee| ControlPlaneCost { name: within(fee.name), ..*fee }));
        }
        Self { monthly: all.total.over(end.elapsed).unwrap_or(end.cost_per_hour).monthly(), ..all }
            .with_status(end.total_status())
    }

    /// That of its total, given that of the nodes.
    pub fn pricing(&self, of_nodes: &Pricing) -> Pricing {
        Pricing { status: self.cost_status, ..*of_nodes }
    }

    /// Disks and fees without a price make it partial too.
    pub(super) fn with_status(self, of_nodes: CostStatus) -> Self {
        let lacks_price = self.volumes.iter().chain(&self.node_disks).any(DiskCost::lacks_price)
            || self.control_plane.iter().any(|fee| fee.cost.is_none());
        Self { cost_status: of_nodes.max(CostStatus::new(lacks_price, true)), ..self }
    }

    /// The messages hold no amount, so that the runs of a study share them.
    pub(super) fn warnings(&self, currency: Sym) -> Vec<Warning> {
        let unpriced = |lines: &[DiskCost]| {
            let lacking = lines.iter().filter(|line| line.lacks_price());
            Vec::from_iter(lacking.map(|line| line.name))
        };
        let those = |holds: fn(&DiskCost) -> bool| {
            let mut names = Vec::from_iter(
                self.volumes.iter().chain(&self.node_disks).filter(|line| holds(line)).map(|line| line.name),
            );
            names.sort();
            names.dedup();
            names
        };
        let warnings = [
            Warning::naming(
                Code::VolumeUnpriced,
                &format!(
                    "The bill leaves out volumes that have no price in {currency}; bill.volumes takes one for each class"
                ),
                unpriced(&self.volumes),
            ),
            Warning::naming(
                Code::NodeDiskUnpriced,
                &format!(
                    "The bill leaves out nodes' disks that have no price in {currency}; bill.disks takes one for each kind"
                ),
                unpriced(&self.node_disks),
            ),
            Warning::naming(
                Code::DiskPriceDerived,
                "These disks are billed by the price of another region, kind or size; bill.disks and bill.volumes take your own",
                those(|line| line.is_derived),
            ),
            Warning::naming(
                Code::DiskPerformanceUnpriced,
                "The bill has these disks by their size alone, without what their IOPS and throughput may cost",
                those(|line| line.has_paid_performance && line.cost.is_some()),
            ),
        ];
        warnings.into_iter().flatten().collect()
    }
}
