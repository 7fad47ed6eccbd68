//! The terms on which a cluster is billed, as a scenario gives them. They change no decision.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::cluster::{CapacityType, OfferingSelector, Price};
use crate::input::discount::Discount;
use crate::objects::{Quantity, Sym, parse_scalar, scalar_schema};

const CONTROL_PLANE: &str = "a price an hour, or free, standard, premium or extended";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "terms such as {discount: 10%}")]
pub struct Terms {
    /// Off every node that no commitment and none of `discounts` covers.
    pub discount: Option<Discount>,
    /// The first that matches a node counts.
    pub discounts: Vec<Rebate>,
    pub savings_plans: Vec<SavingsPlan>,
    pub reservations: Vec<Reservation>,
    /// GCP's commitments to vCPUs and memory.
    pub committed_use: Vec<CommittedUse>,
    /// Whether GCP's sustained-use discounts apply. They do by default.
    pub sustained_use: Option<bool>,
    /// The price of a GiB for a month, by storage class.
    pub volumes: BTreeMap<Sym, Amount>,
    /// The same by kind of disk, such as `gp3`, for volumes and for the nodes' own disks.
    pub disks: BTreeMap<Sym, Amount>,
    /// A price an hour, or a tier: free, standard, premium or extended.
    pub control_plane: Option<ControlPlaneTerms>,
}

impl Terms {
    pub fn prices_disks_of(&self, kind: Sym) -> bool {
        self.disks.keys().any(|own| own.eq_ignore_ascii_case(&kind))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "a commitment such as {series: n2, cpus: 32, memory: 128Gi, years: 1}")]
pub struct CommittedUse {
    /// A machine series, such as `n2`.
    pub series: Sym,
    pub cpus: u32,
    #[schemars(with = "Option<String>")]
    pub memory: Option<Quantity>,
    /// 1 or 3.
    pub years: u8,
    /// Off the list price; by default that of the price list.
    pub discount: Option<Discount>,
}

#[derive(Clone, Copy, Debug)]
pub enum ControlPlaneTerms {
    Price(Price),
    Tier(Tier),
}

/// The three clouds charge the same for these.
#[derive(Clone, Copy, Debug)]
pub enum Tier {
    Free,
    Standard,
    /// Support for an old version, which AKS calls premium.
    Extended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[default]
    Linux,
    Windows,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a discount such as {capacityType: spot, discount: 5%}"
)]
pub struct Rebate {
    pub discount: Discount,
    capacity_type: Option<Capacity>,
    /// A name, or a pattern such as `m5.*`.
    instance_type: Option<Sym>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a plan such as {commitment: 2.5, discount: 28%}")]
pub struct SavingsPlan {
    /// Paid each hour, used or not.
    pub commitment: Amount,
    /// Off the list price of what it covers.
    pub discount: Discount,
    /// A name, or a pattern such as `m5.*`.
    pub instance_type: Option<Sym>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "a reservation such as {instanceType: m5.large, count: 3, price: 0.06}")]
pub struct Reservation {
    pub instance_type: Sym,
    pub count: u16,
    /// Without one, it also covers the other sizes of its family, where the cloud allows that.
    pub zone: Option<Sym>,
    #[serde(default)]
    pub os: Platform,
    /// Of one instance for an hour, with any upfront payment spread in.
    pub price: Amount,
}

impl Rebate {
    pub fn offerings(&self) -> OfferingSelector {
        OfferingSelector {
            zone: None,
            instance_type: self.instance_type,
            capacity_type: self.capacity_type.map(|it| it.0),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Amount(pub Price);

#[derive(Clone, Copy, Debug)]
struct Capacity(CapacityType);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, "a price such as 0.08", |text| {
            let amount = text.trim().trim_start_matches('$').parse();
            Price::per_hour(amount.map_err(|_| format!("{text:?} is not a price such as 0.08"))?).map(Self)
        })
    }
}

impl<'de> Deserialize<'de> for Capacity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, "on-demand, spot or reserved", |text| {
            CapacityType::named(text).map(Self).ok_or(format!("{text:?} is not on-demand, spot or reserved"))
        })
    }
}

impl<'de> Deserialize<'de> for ControlPlaneTerms {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, CONTROL_PLANE, |text| match text.to_lowercase().as_str() {
            "free" => Ok(Self::Tier(Tier::Free)),
            "standard" => Ok(Self::Tier(Tier::Standard)),
            "premium" | "extended" => Ok(Self::Tier(Tier::Extended)),
            _ => {
                let amount = text.trim().trim_start_matches('$').parse();
                Price::per_hour(amount.map_err(|_| format!("{text:?} is not {CONTROL_PLANE}"))?).map(Self::Price)
            }
        })
    }
}

scalar_schema!(ControlPlaneTerms, "a price an hour, or free, standard, premium or extended");
scalar_schema!(Amount, "a price such as 0.08");
scalar_schema!(Capacity, "on-demand, spot or reserved");
