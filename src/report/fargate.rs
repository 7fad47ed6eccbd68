//! The node that Fargate would make for a pod, in plans and explanations.

use std::fmt;

use serde::Serialize;

use crate::cluster::{FargateRefusal, PodId, Price};
use crate::objects::Sym;
use crate::sim::Simulation;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FargateNode {
    instance_type: Sym,
    zone: Sym,
    price: Option<Price>,
}

impl FargateNode {
    pub fn of(simulation: &Simulation, pod: PodId) -> Result<Self, FargateRefusal> {
        let bought = simulation.fargate_purchase(pod)?;
        let (instance_type, zone) = (bought.instance_type.unwrap_or_default(), bought.zone.unwrap_or_default());
        Ok(Self { instance_type, zone, price: bought.price })
    }
}

impl fmt::Display for FargateNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let price = self.price.map_or("unpriced".into(), |price| format!("at {price} an hour"));
        write!(f, "a new {} in {}, {price}", self.instance_type, self.zone)
    }
}
