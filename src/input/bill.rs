//! The terms on which a cluster is billed, as a scenario gives them. They change no decision.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::discount::Discount;
use crate::cluster::{CapacityType, OfferingSelector, Price};
use crate::objects::{Sym, parse_scalar, scalar_schema};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "terms such as {discount: 10%}")]
pub struct Terms {
    /// Off every node that no commitment and none of `discounts` covers.
    pub discount: Option<Discount>,
    /// The first that matches a node counts.
    pub discounts: Vec<Rebate>,
    pub savings_plans: Vec<SavingsPlan>,
    pub reservations: Vec<Reservation>,
    /// The price of a GiB for a month, by storage class.
    pub volumes: BTreeMap<Sym, Amount>,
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
    pub zone: Option<Sym>,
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

scalar_schema!(Amount, "a price such as 0.08");
scalar_schema!(Capacity, "on-demand, spot or reserved");
