//! The catalog of Karpenter's KWOK provider.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use smallvec::SmallVec;

use super::sheet::{PriceSheet, PriceSheets, Specification};
use crate::cloud::kwok;
use crate::cluster::{CapacityType, Price, PriceBasis, Resources};
use crate::input::documents::from_json;
use crate::objects::{Expression, ResourceList, Sym, keys};

#[derive(Deserialize)]
#[serde(expecting = "an instance type with a name, resources and offerings")]
struct WrittenType {
    #[serde(alias = "Name")]
    name: Sym,
    #[serde(alias = "Architecture")]
    architecture: Option<Sym>,
    #[serde(rename = "operatingSystems", alias = "OperatingSystems", alias = "operatingsystems")]
    operating_systems: Option<SmallVec<[Sym; 1]>>,
    #[serde(alias = "Resources")]
    resources: ResourceList,
    #[serde(alias = "Offerings")]
    offerings: Vec<WrittenOffering>,
}

/// KWOK takes every offering as available, whatever the file says.
#[derive(Deserialize)]
struct WrittenOffering {
    #[serde(alias = "Price")]
    price: f64,
    #[serde(alias = "Requirements")]
    requirements: Vec<Expression>,
}

pub fn parse(text: &str) -> Result<PriceSheets> {
    let written: Vec<WrittenType> = from_json(text)?;
    ensure!(!written.is_empty(), "it lists no instance type");
    written.into_iter().map(|kind| Ok((kind.name, sheet(&kind).with_context(|| kind.name)?))).collect()
}

fn sheet(written: &WrittenType) -> Result<PriceSheet> {
    let mut capacity = Resources::from(&written.resources);
    ensure!(capacity.cpu > 0 && capacity.memory > 0, "resources: cpu and memory are needed");
    capacity.pods = written.resources.get(*keys::PODS).map_or(110, |pods| pods.units());
    let arch = written.architecture.unwrap_or("amd64".into());
    let operating_systems = written.operating_systems.clone().unwrap_or(["linux".into()].into());

    let mut sheet = PriceSheet::default();
    for (index, offering) in written.offerings.iter().enumerate() {
        let values = |key| {
            offering
                .requirements
                .iter()
                .filter(move |need| need.key == key)
                .flat_map(|need| need.values.iter().copied())
        };
        let price = Price::per_hour(offering.price).map_err(|cause| anyhow!("offerings[{index}]: {cause}"))?;
        let capacity_type =
            values(*keys::CAPACITY_TYPE).next().map_or(Some(CapacityType::OnDemand), |name| CapacityType::named(&name));
        let capacity_type = capacity_type
            .with_context(|| format!("offerings[{index}]: the capacity type is not spot, on-demand or reserved"))?;
        let everywhere = values(*keys::ZONE).next().is_none().then_some(None);
        sheet.prices.extend(
            values(*keys::ZONE)
                .map(Some)
                .chain(everywhere)
                .map(|zone| ((capacity_type, zone), (price, PriceBasis::Listed))),
        );
    }
    let kind = kwok::instance_type(written.name, capacity, arch, operating_systems);
    Ok(PriceSheet { specification: Some(Specification::Kwok(kind.into())), ..sheet })
}
