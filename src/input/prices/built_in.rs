//! The built-in catalog: AWS's types, with their list prices in one region.

use anyhow::{Result, anyhow};

use super::sheet::{PriceSheet, PriceSheets, Specification};
use crate::cloud::aws::label_key;
use crate::cloud::{Attachments, Cloud, Hardware};
use crate::cluster::{CapacityType, Price};
use crate::objects::Sym;

const TABLE: &str = include_str!("../../../assets/aws-us-east-1.csv");
const REGION: &str = "us-east-1";
const PRICE_DATE: &str = "2026-07-20";
/// The table's columns before those of labels and extended resources.
const FIXED_COLUMNS: usize = 11;

pub fn assumption(region: Option<Sym>) -> String {
    let elsewhere =
        region.filter(|&region| region != REGION).map(|region| format!(", though the cluster is in {region}"));
    format!(
        "Prices are AWS's on-demand list prices for {REGION} of {PRICE_DATE}{}; --prices gives your own.",
        elsewhere.unwrap_or_default()
    )
}

pub fn sheets() -> Result<PriceSheets> {
    let mut reader = csv::Reader::from_reader(TABLE.as_bytes());
    let key = |name: &str| if name.contains('/') { (true, Sym::new(name)) } else { (false, label_key(name)) };
    let columns: Vec<_> = reader.headers()?.iter().skip(FIXED_COLUMNS).map(key).collect();
    let mut sheets = PriceSheets::default();
    for row in reader.records() {
        let row = row?;
        let (name, arch) = (Sym::new(&row[0]), Sym::new(&row[1]));
        let mut kind = Hardware {
            name,
            arch,
            vcpu: row[2].parse()?,
            memory_mib: row[3].parse()?,
            max_pods: row[4].parse()?,
            addresses_per_interface: row[8].parse()?,
            attachments: Some(Attachments { most: row[9].parse()?, are_shared: row[10].parse()? }),
            ..Hardware::default()
        };
        for (&(is_resource, key), cell) in columns.iter().zip(row.iter().skip(FIXED_COLUMNS)) {
            if is_resource {
                kind.devices.set(key, cell.parse().unwrap_or(0));
            } else {
                kind.labels.push((key, (!cell.is_empty() || key.ends_with("hypervisor")).then(|| Sym::new(cell))));
            }
        }
        let price = Price::per_hour(row[7].parse()?).map_err(|cause| anyhow!(cause))?;
        sheets.insert(
            name,
            PriceSheet {
                specification: Some(Specification::BuiltIn(Cloud::Aws, kind)),
                prices: [((CapacityType::OnDemand, None), price)].into(),
                ..PriceSheet::default()
            },
        );
    }
    Ok(sheets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::InstanceType;

    fn types() -> Vec<InstanceType> {
        let of_sheet = |sheet: PriceSheet| match sheet.specification {
            Some(Specification::BuiltIn(cloud, hardware)) => cloud.rules().instance_type(hardware, None),
            _ => unreachable!(),
        };
        sheets().unwrap().into_values().map(of_sheet).collect()
    }

    #[test]
    fn allocatable_equals_the_sources_figures_for_every_type() {
        let (types, mut table) = (types(), csv::Reader::from_reader(TABLE.as_bytes()));
        assert_eq!(types.len(), 1345);
        for (kind, row) in types.iter().zip(table.records().map(Result::unwrap)) {
            let computed = [kind.allocatable.cpu, kind.allocatable.memory >> 20].map(|amount| amount.to_string());
            assert_eq!(computed, [&row[5], &row[6]], "{}", kind.name);
        }
    }

    #[test]
    fn labels_and_attach_limits_follow_the_name_and_the_table() {
        let types = types();
        let find = |name: &str| types.iter().find(|kind| kind.name == name).unwrap();
        let label = |name, key| {
            find(name)
                .labels
                .iter()
                .find(|label| label.0 == label_key(key))
                .unwrap()
                .1
                .first()
                .map(|value| value.as_str())
        };
        assert_eq!(
            ["category", "generation", "capability-flex"].map(|key| label("m7i-flex.large", key)),
            [Some("m"), Some("7"), Some("true")]
        );
        assert_eq!(["category", "generation"].map(|key| label("u-6tb1.56xlarge", key)), [Some("u"), Some("1")]);
        assert_eq!([label("g5.xlarge", "gpu-name"), label("m5.large", "gpu-name")], [Some("a10g"), None]);
        assert_eq!(
            ["m5.large", "m7i.large", "m4.large", "d3.8xlarge", "p5.48xlarge"]
                .map(|name| find(name).attach_limits[0].1),
            [26, 31, 38, 2, 63]
        );
    }
}
