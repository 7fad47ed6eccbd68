//! AWS's price list for EC2: the reply of `aws pricing get-products`, or an offer file as JSON or CSV.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::sheet::{Listed, PriceFile, Specification, price_of};
use crate::cluster::CapacityType;
use crate::input::documents::{from_json, json_entries};
use crate::input::table::{ColumnNames, CsvTable};
use crate::objects::Sym;

/// As the JSON names them, and then as the CSV does where that is more than another spelling.
const INSTANCE_TYPE: ColumnNames = &["instanceType"];
const REGION: ColumnNames = &["regionCode"];
const OS: ColumnNames = &["operatingSystem"];
const VCPU: ColumnNames = &["vcpu"];
const MEMORY: ColumnNames = &["memory"];
const PROCESSOR: ColumnNames = &["physicalProcessor"];
/// The list has a type many times over. These tell the plain instance from the others.
const PLAIN: [(ColumnNames, &str); 5] = [
    (&["tenancy"], "Shared"),
    (&["capacitystatus"], "Used"),
    (&["preInstalledSw", "Pre Installed S/W"], "NA"),
    (&["licenseModel"], "No License required"),
    (&["marketoption"], "OnDemand"),
];

fn add<'a>(
    file: &mut PriceFile,
    attribute: impl Fn(ColumnNames) -> Option<&'a str>,
    amount: f64,
    currency: &str,
) -> Result<()> {
    let is_plain =
        PLAIN.iter().all(|&(names, plain)| attribute(names).is_none_or(|own| own.eq_ignore_ascii_case(plain)));
    let (Some(name), os) = (attribute(INSTANCE_TYPE), attribute(OS).unwrap_or("Linux")) else { return Ok(()) };
    if !is_plain || amount == 0.0 || !["Linux", "Windows"].contains(&os) {
        return Ok(());
    }
    file.note_currency(currency)?;
    let (sheet, price) = (file.sheet(attribute(REGION), Sym::new(name)), price_of(amount)?);
    if os == "Windows" {
        sheet.windows_price = Some(price);
        return Ok(());
    }
    sheet.list(CapacityType::OnDemand, price);
    let gib = attribute(MEMORY).and_then(|text| text.trim_end_matches(" GiB").replace(',', "").parse().ok());
    sheet.specification = Some(Specification::Listed(Listed {
        vcpu: attribute(VCPU).and_then(|text| text.parse().ok()),
        memory_mib: gib.map(Listed::mib_of),
        arch: attribute(PROCESSOR).filter(|processor| processor.contains("Graviton")).map(|_| "arm64".into()),
        ..Listed::default()
    }));
    Ok(())
}

fn finish(file: PriceFile) -> Result<PriceFile> {
    let has_price = file.by_region.values().flat_map(|sheets| sheets.values()).any(|sheet| !sheet.prices.is_empty());
    ensure!(has_price, "it has no on-demand price of a shared Linux instance");
    Ok(file)
}

fn values(map: &Value) -> impl Iterator<Item = &Value> {
    map.as_object().into_iter().flat_map(|map| map.values())
}

/// `terms` are its on-demand ones.
fn add_product(file: &mut PriceFile, product: &Value, terms: &Value) -> Result<()> {
    let rates = values(terms).flat_map(|term| values(&term["priceDimensions"])).filter(|rate| rate["unit"] == "Hrs");
    for (currency, amount) in rates.filter_map(|rate| rate["pricePerUnit"].as_object()).flatten() {
        let number = amount.as_str().and_then(|text| text.parse().ok());
        let number = number.with_context(|| format!("pricePerUnit: {amount} is not a number in quotes"))?;
        add(file, |names| product["attributes"][names[0]].as_str(), number, currency)?;
    }
    Ok(())
}

pub fn parse_json(text: &str) -> Result<PriceFile> {
    let mut file = PriceFile::default();
    if !text.contains("\"PriceList\"") {
        let offer: Value = from_json(text)?;
        for (sku, product) in offer["products"].as_object().into_iter().flatten() {
            add_product(&mut file, product, &offer["terms"]["OnDemand"][sku])
                .with_context(|| format!("products.{sku}"))?;
        }
        return finish(file);
    }
    for (index, entry) in json_entries(text, &["PriceList"])?.into_iter().enumerate() {
        // The command line gives each product as a text that holds JSON.
        let entry = if let Some(text) = entry.as_str() { from_json(text) } else { Ok(entry) };
        let added = entry.and_then(|entry| add_product(&mut file, &entry["product"], &entry["terms"]["OnDemand"]));
        added.with_context(|| format!("entry {}", index + 1))?;
    }
    finish(file)
}

/// `None` for a table of another kind.
pub fn parse_csv(text: &str) -> Result<Option<PriceFile>> {
    const TERM: ColumnNames = &["TermType"];
    const PRICE: ColumnNames = &["PricePerUnit"];
    let Ok((table, _)) = CsvTable::find(text, &[&[TERM, PRICE, INSTANCE_TYPE]]) else { return Ok(None) };
    let [term, price, unit, currency] = [TERM, PRICE, &["Unit"], &["Currency"]].map(|column| table.field(column));
    let attributes =
        [INSTANCE_TYPE, REGION, OS, VCPU, MEMORY, PROCESSOR].into_iter().chain(PLAIN.map(|(names, _)| names));
    let attributes = Vec::from_iter(attributes.map(|names| (names, table.field(names))));
    let mut file = PriceFile::default();
    table.for_each(|line| {
        if line.text(term) != Some("OnDemand") || line.text(unit).is_some_and(|unit| unit != "Hrs") {
            return Ok(());
        }
        let attribute = |names| line.text(attributes.iter().find(|(own, _)| *own == names)?.1);
        add(&mut file, attribute, line.required(price, line.number(price)?)?, line.text(currency).unwrap_or("USD"))
    })?;
    finish(file).map(Some)
}
