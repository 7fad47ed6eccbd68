//! OpenCost's prices: the CSV of its CSV provider, its custom rates, and the nodes in a reply of `/assets`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::sheet::{PriceFile, price_of};
use crate::cluster::{CapacityType, NodeMatch, NodeRates, Price, Rates};
use crate::diagnostics::{Code, Warning};
use crate::input::documents::from_json;
use crate::input::table::{ColumnNames, CsvTable};
use crate::objects::Sym;

/// No CPU costs more for an hour. OpenCost's Helm values may be for a month.
const DEAREST_CPU: f64 = 2.0;

/// The prices of single nodes, by their type. As in OpenCost, their mean is the price of another node of it.
#[derive(Default)]
struct Samples(BTreeMap<(Option<String>, Sym, CapacityType), Vec<f64>>);

impl Samples {
    fn list_in(self, file: &mut PriceFile) -> Result<()> {
        for ((region, name, capacity_type), amounts) in self.0 {
            let mean = amounts.iter().sum::<f64>() / amounts.len() as f64;
            file.sheet(region.as_deref(), name).list(capacity_type, price_of(mean)?);
        }
        Ok(())
    }
}

fn flat(node: Price) -> NodeRates {
    NodeRates { on_demand: Rates { node, ..Rates::default() }, spot: None }
}

/// `None` for a table of another kind.
pub fn parse_csv(text: &str) -> Result<Option<PriceFile>> {
    const PRICE: ColumnNames = &["MarketPriceHourly"];
    let Ok((table, _)) = CsvTable::find(text, &[&[PRICE]]) else { return Ok(None) };
    let columns: [ColumnNames; 6] =
        [PRICE, &["InstanceID"], &["InstanceIDField"], &["InstanceType"], &["Region"], &["AssetClass"]];
    let [price, id, field, kind, region, class] = columns.map(|column| table.field(column));
    let (mut file, mut samples, mut unread) = (PriceFile::default(), Samples::default(), BTreeSet::new());
    table.for_each(|line| {
        let class = line.text(class).unwrap_or("node").to_lowercase();
        if class != "node" {
            unread.insert(class);
            return Ok(());
        }
        let amount = line.required(price, line.number(price)?)?;
        let rates = flat(price_of(amount)?);
        match (line.text(id), line.text(field).unwrap_or("spec.providerID")) {
            (Some(id), "metadata.name" | "spec.providerID") => {
                _ = file.of_named_nodes.insert(Sym::new(&id.to_lowercase()), rates)
            }
            (Some(id), field) => {
                let key = Sym::new(field.trim_start_matches("metadata.labels."));
                file.of_chosen_nodes.push((NodeMatch::Label(key, Some(id.into())), rates));
            }
            (None, _) => ensure!(line.text(kind).is_some(), "InstanceID and InstanceType are both empty"),
        }
        if let Some(name) = line.text(kind) {
            let key = (line.text(region).map(str::to_owned), Sym::new(name), CapacityType::OnDemand);
            samples.0.entry(key).or_default().push(amount);
        }
        Ok(())
    })?;
    samples.list_in(&mut file)?;
    file.warnings.extend(Warning::naming(
        Code::PriceRowsIgnored,
        "OpenCost's prices of these asset classes are not read",
        unread,
    ));
    Ok(Some(file))
}

/// They hold for each node that nothing else prices.
pub fn parse_rates(text: &str) -> Result<PriceFile> {
    let written: Value = from_json(text)?;
    let rate = |field: &str| match &written[field] {
        Value::Null => Ok(None),
        Value::String(text) if text.is_empty() => Ok(None),
        value => match value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()) {
            Some(amount) => price_of(amount).map(Some).with_context(|| field.to_owned()),
            None => bail!("{field}: {value} is not a number"),
        },
    };
    let (cpu, gib) = rate("CPU")?.zip(rate("RAM")?).context("OpenCost's rates need CPU and RAM")?;
    ensure!(
        cpu.as_f64() <= DEAREST_CPU,
        "CPU: {} looks like a price for a month; give the rates for an hour",
        cpu.as_f64()
    );
    let on_demand = Rates { node: Price::ZERO, cpu, gib, gpu: rate("GPU")?.unwrap_or_default() };
    let gpu = rate("spotGPU")?.unwrap_or(on_demand.gpu);
    let spot = rate("spotCPU")?.zip(rate("spotRAM")?).map(|(cpu, gib)| Rates { cpu, gib, gpu, ..on_demand });
    let mut file = PriceFile {
        of_chosen_nodes: vec![(NodeMatch::Unpriced, NodeRates { on_demand, spot })],
        ..PriceFile::default()
    };
    if let Some(code) = written["currencyCode"].as_str().filter(|code| !code.is_empty()) {
        file.note_currency(code)?;
    }
    Ok(file)
}

/// A type costs what its nodes cost for each hour that they ran.
pub fn parse_assets(text: &str) -> Result<PriceFile> {
    let reply: Value = from_json(text)?;
    let data = reply.get("data").unwrap_or(&reply);
    let sets = data.as_array().map_or(std::slice::from_ref(data), Vec::as_slice);
    let (mut file, mut samples) = (PriceFile::default(), Samples::default());
    for (key, node) in sets.iter().filter_map(Value::as_object).flatten().filter(|(_, asset)| asset["type"] == "Node") {
        let figures = node["totalCost"].as_f64().zip(node["minutes"].as_f64());
        let (cost, minutes) = figures.with_context(|| format!("{key}: it lacks totalCost or minutes"))?;
        if minutes <= 0.0 || cost == 0.0 {
            continue;
        }
        let amount = cost / minutes * 60.0;
        let price = price_of(amount).with_context(|| key.clone())?;
        match node["nodeType"].as_str().filter(|name| !name.is_empty()) {
            Some(name) => {
                let is_spot = node["preemptible"].as_f64().is_some_and(|share| share > 0.5);
                let capacity_type = if is_spot { CapacityType::Spot } else { CapacityType::OnDemand };
                samples.0.entry((None, Sym::new(name), capacity_type)).or_default().push(amount);
            }
            None => {
                let name = node["properties"]["name"]
                    .as_str()
                    .with_context(|| format!("{key}: it has neither a type nor a name"))?;
                file.of_named_nodes.insert(Sym::new(&name.to_lowercase()), flat(price));
            }
        }
    }
    samples.list_in(&mut file)?;
    ensure!(!file.by_region.is_empty() || !file.of_named_nodes.is_empty(), "it has no node with a cost");
    Ok(file)
}
