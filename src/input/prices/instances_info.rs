//! The `instances.json` of ec2instances.info. Its export as CSV is a price list like any other.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::sheet::{Listed, PriceFile, Specification, price_of};
use crate::cluster::{CapacityType, Price};
use crate::input::documents::json_entries;
use crate::objects::Sym;

/// It has numbers and numbers in quotes, and "N/A" or 0 for what is not sold.
fn price(value: &Value) -> Result<Option<Price>> {
    let amount = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    amount.filter(|&amount| amount != 0.0).map(price_of).transpose()
}

fn add(file: &mut PriceFile, entry: &Value) -> Result<()> {
    let name = Sym::new(entry["instance_type"].as_str().context("it lacks instance_type")?);
    let architectures = entry["arch"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let arch = architectures.filter(|&arch| arch != "i386").map(Listed::arch_named).next();
    let count = |field: &str| entry[field].as_u64().and_then(|count| u32::try_from(count).ok());
    for (region, prices) in entry["pricing"].as_object().into_iter().flatten() {
        let Some(on_demand) = price(&prices["linux"]["ondemand"])? else { continue };
        let sheet = file.sheet(Some(region), name);
        sheet.list(CapacityType::OnDemand, on_demand);
        if let Some(spot) = price(&prices["linux"]["spot_avg"])?.or(price(&prices["linux"]["spot_min"])?) {
            sheet.list(CapacityType::Spot, spot);
        }
        sheet.windows_price = price(&prices["mswin"]["ondemand"])?;
        let memory_mib = entry["memory"].as_f64().map(Listed::mib_of);
        let listed = Listed { vcpu: count("vCPU"), memory_mib, arch, gpus: count("GPU"), max_pods: None };
        sheet.specification = Some(Specification::Listed(listed));
    }
    Ok(())
}

pub fn parse(text: &str) -> Result<PriceFile> {
    let mut file = PriceFile::default();
    for (index, entry) in json_entries(text, &["instances"])?.iter().enumerate() {
        add(&mut file, entry).with_context(|| format!("entry {}", index + 1))?;
    }
    ensure!(!file.by_region.is_empty(), "no entry has pricing.REGION.linux.ondemand");
    Ok(file)
}
