//! Azure's retail prices: the pages of its API, or their items as CSV.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::sheet::{PriceFile, price_of};
use crate::cluster::CapacityType;
use crate::input::documents::{json_entries, typed};
use crate::input::table::{ColumnNames, CsvTable};
use crate::objects::Sym;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an item of Azure's retail prices")]
struct Item {
    arm_sku_name: String,
    arm_region_name: String,
    retail_price: Option<f64>,
    currency_code: String,
    #[serde(rename = "type")]
    kind: String,
    meter_name: String,
    sku_name: String,
    product_name: String,
    unit_of_measure: String,
    effective_start_date: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meter {
    Linux,
    Spot,
    Windows,
}

impl Item {
    /// `None` for reservations, the prices of Dev/Test, Batch's low priority and other services on the same sizes.
    fn meter(&self) -> Option<Meter> {
        let says = |word: &str| self.meter_name.contains(word) || self.sku_name.contains(word);
        let is_by_hour = ["", "1 Hour"].contains(&self.unit_of_measure.as_str());
        let is_consumption = self.kind.is_empty() || self.kind.eq_ignore_ascii_case("Consumption");
        let is_other_service =
            ["CloudServices", "DedicatedHost"].iter().any(|own| self.product_name.replace(' ', "").contains(own));
        if !is_by_hour || !is_consumption || is_other_service || says("Low Priority") || self.arm_sku_name.is_empty() {
            return None;
        }
        match (self.product_name.ends_with("Windows") || self.product_name.ends_with(" Win"), says("Spot")) {
            (false, false) => Some(Meter::Linux),
            (false, true) => Some(Meter::Spot),
            (true, false) => Some(Meter::Windows),
            (true, true) => None,
        }
    }
}

/// Of several prices of one meter, the latest counts.
fn file_of(items: Vec<Item>) -> Result<PriceFile> {
    let (mut file, mut latest) = (PriceFile::default(), BTreeMap::new());
    for item in &items {
        let Some((meter, amount)) = item.meter().zip(item.retail_price.filter(|&amount| amount != 0.0)) else {
            continue;
        };
        let dated = (&item.effective_start_date, price_of(amount).with_context(|| item.arm_sku_name.clone())?);
        let known = latest.entry((&item.arm_region_name, &item.arm_sku_name, meter)).or_insert(dated);
        *known = dated.max(*known);
        if !item.currency_code.is_empty() {
            file.note_currency(&item.currency_code)?;
        }
    }
    ensure!(
        latest.keys().any(|&(.., meter)| meter != Meter::Windows),
        "it has no Consumption price of a Linux virtual machine"
    );
    for ((region, name, meter), (_, price)) in latest {
        let sheet = file.sheet(Some(region), Sym::new(name));
        match meter {
            Meter::Linux => sheet.list(CapacityType::OnDemand, price),
            Meter::Spot => sheet.list(CapacityType::Spot, price),
            Meter::Windows => sheet.windows_price = Some(price),
        }
    }
    Ok(file)
}

pub fn parse_json(text: &str) -> Result<PriceFile> {
    let entries = json_entries(text, &["Items"])?.into_iter().enumerate();
    file_of(
        entries
            .map(|(index, entry)| typed(entry).with_context(|| format!("item {}", index + 1)))
            .collect::<Result<_>>()?,
    )
}

/// `None` for a table of another kind.
pub fn parse_csv(text: &str) -> Result<Option<PriceFile>> {
    const SIZE: ColumnNames = &["armSkuName"];
    const PRICE: ColumnNames = &["retailPrice", "unitPrice"];
    let Ok((table, _)) = CsvTable::find(text, &[&[SIZE, PRICE]]) else { return Ok(None) };
    let columns: [ColumnNames; 9] = [
        SIZE,
        &["armRegionName"],
        &["currencyCode"],
        &["type", "priceType"],
        &["meterName"],
        &["skuName"],
        &["productName"],
        &["unitOfMeasure"],
        &["effectiveStartDate"],
    ];
    let (columns, price, mut items) = (columns.map(|column| table.field(column)), table.field(PRICE), Vec::new());
    table.for_each(|line| {
        let [
            arm_sku_name,
            arm_region_name,
            currency_code,
            kind,
            meter_name,
            sku_name,
            product_name,
            unit_of_measure,
            effective_start_date,
        ] = columns.map(|column| line.text(column).unwrap_or_default().to_owned());
        items.push(Item {
            arm_sku_name,
            arm_region_name,
            retail_price: line.number(price)?,
            currency_code,
            kind,
            meter_name,
            sku_name,
            product_name,
            unit_of_measure,
            effective_start_date,
        });
        Ok(())
    })?;
    file_of(items).map(Some)
}
