//! The built-in lists: each cloud's regions and types, and each region's prices, which are unpacked when first asked for.

use std::sync::{LazyLock, OnceLock};

use flate2::read::GzDecoder;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::cloud::aws::label_key;
use crate::cloud::{Attachments, Cloud, Hardware};
use crate::cluster::{Price, PriceTerms};
use crate::objects::{Sym, keys};

const REGIONS: &str = include_str!("../../../assets/prices/regions.csv");
const PRICES: &[u8] = include_bytes!("../../../assets/prices/prices.csv.gz");
const AWS_TYPES: &str = include_str!("../../../assets/prices/aws-types.csv");
const GCP_TYPES: &str = include_str!("../../../assets/prices/gcp-types.csv");
const AZURE_TYPES: &str = include_str!("../../../assets/prices/azure-types.csv");
/// The columns of AWS's table before those of labels and extended resources.
const FIXED_COLUMNS: usize = 10;
const INTACT: &str = "a test reads all of the built-in lists";

#[derive(Deserialize)]
pub struct Region {
    pub cloud: Cloud,
    #[serde(rename = "region")]
    pub name: String,
    zones: String,
    pub date: String,
    pub spot_date: Option<String>,
    offset: usize,
    bytes: usize,
    #[serde(skip)]
    prices: OnceLock<ListPrices>,
}

pub type ListPrices = IndexMap<Sym, ListPrice>;

#[derive(Clone, Copy, Debug)]
pub struct ListPrice {
    pub on_demand: Price,
    /// Of the on-demand price.
    pub spot_share: Option<f64>,
    pub terms: PriceTerms,
}

#[derive(Deserialize)]
struct PriceRow {
    instance_type: String,
    on_demand_price: f64,
    spot_price: Option<f64>,
    sustained_price: Option<f64>,
    commit_1y_price: Option<f64>,
    commit_3y_price: Option<f64>,
    reclaimed_a_month: Option<f64>,
}

#[derive(Deserialize)]
struct TypeRow {
    instance_type: String,
    arch: String,
    vcpu: i64,
    memory_mib: i64,
    gpus: i64,
    gpu_name: Option<String>,
}

pub fn regions() -> &'static [Region] {
    static ALL: LazyLock<Vec<Region>> = LazyLock::new(|| {
        csv::Reader::from_reader(REGIONS.as_bytes()).deserialize().collect::<Result<_, _>>().expect(INTACT)
    });
    &ALL
}

impl Region {
    pub fn named(name: &str) -> Option<&'static Self> {
        regions().iter().find(|region| region.name == name)
    }

    /// A zone is named as its region, with a letter or a number after it.
    pub fn of_zone(zone: &str) -> Option<&'static Self> {
        let (last, _) = zone.char_indices().next_back()?;
        let (name, is_lettered) = (&zone[..last], zone.ends_with(|c: char| c.is_ascii_lowercase()));
        match name.strip_suffix('-') {
            Some(name) => Self::named(name).filter(|region| region.cloud != Cloud::Aws),
            None => Self::named(name).filter(|region| is_lettered && region.cloud == Cloud::Aws),
        }
    }

    /// Where a cloud's list is newest and fullest.
    pub fn first_of(cloud: Cloud) -> Option<&'static Self> {
        Self::named(match cloud {
            Cloud::Aws => "us-east-1",
            Cloud::Gcp => "us-central1",
            Cloud::Azure => "eastus",
            Cloud::Kwok | Cloud::Generic => return None,
        })
    }

    pub fn zones(&self) -> impl Iterator<Item = Sym> {
        self.zones.split(' ').map(Sym::new)
    }

    pub fn prices(&self) -> &ListPrices {
        let price = |row: PriceRow| {
            let share = |price: Option<f64>| Some(price? / row.on_demand_price);
            let terms = PriceTerms {
                sustained: share(row.sustained_price),
                commit_1y: share(row.commit_1y_price),
                commit_3y: share(row.commit_3y_price),
                reclaimed_a_month: row.reclaimed_a_month,
                windows_licence: None,
            };
            let on_demand = Price::per_hour(row.on_demand_price).expect(INTACT);
            (Sym::new(&row.instance_type), ListPrice { on_demand, spot_share: share(row.spot_price), terms })
        };
        self.prices.get_or_init(|| {
            let packed = GzDecoder::new(&PRICES[self.offset..][..self.bytes]);
            csv::Reader::from_reader(packed).deserialize().map(|row| price(row.expect(INTACT))).collect()
        })
    }
}

pub fn hardware(cloud: Cloud) -> &'static IndexMap<Sym, Hardware> {
    type Types = LazyLock<IndexMap<Sym, Hardware>>;
    static AWS: Types = LazyLock::new(|| aws_types().expect(INTACT));
    static GCP: Types = LazyLock::new(|| plain_types(GCP_TYPES));
    static AZURE: Types = LazyLock::new(|| plain_types(AZURE_TYPES));
    static NONE: Types = LazyLock::new(IndexMap::new);
    match cloud {
        Cloud::Aws => &AWS,
        Cloud::Gcp => &GCP,
        Cloud::Azure => &AZURE,
        Cloud::Kwok | Cloud::Generic => &NONE,
    }
}

fn plain_types(table: &str) -> IndexMap<Sym, Hardware> {
    let of_row = |row: TypeRow| {
        let (name, gpu_name) = (Sym::new(&row.instance_type), row.gpu_name.as_deref().map(Sym::new));
        let (arch, vcpu, memory_mib) = (Sym::new(&row.arch), row.vcpu, row.memory_mib);
        let mut hardware = Hardware { name, arch, vcpu, memory_mib, gpu_name, ..Hardware::default() };
        hardware.devices.set(*keys::NVIDIA_GPU, row.gpus);
        (name, hardware)
    };
    csv::Reader::from_reader(table.as_bytes()).deserialize().map(|row| of_row(row.expect(INTACT))).collect()
}

fn aws_types() -> anyhow::Result<IndexMap<Sym, Hardware>> {
    let mut reader = csv::Reader::from_reader(AWS_TYPES.as_bytes());
    let key = |name: &str| if name.contains('/') { (true, Sym::new(name)) } else { (false, label_key(name)) };
    let columns: Vec<_> = reader.headers()?.iter().skip(FIXED_COLUMNS).map(key).collect();
    let mut types = IndexMap::new();
    for row in reader.records() {
        let row = row?;
        let mut kind = Hardware {
            name: Sym::new(&row[0]),
            arch: Sym::new(&row[1]),
            vcpu: row[2].parse()?,
            memory_mib: row[3].parse()?,
            max_pods: row[4].parse()?,
            addresses_per_interface: row[7].parse()?,
            attachments: Some(Attachments { most: row[8].parse()?, are_shared: row[9].parse()? }),
            ..Hardware::default()
        };
        for (&(is_resource, key), cell) in columns.iter().zip(row.iter().skip(FIXED_COLUMNS)) {
            if is_resource {
                kind.devices.set(key, cell.parse().unwrap_or(0));
            } else {
                kind.labels.push((key, (!cell.is_empty() || key.ends_with("hypervisor")).then(|| Sym::new(cell))));
            }
        }
        types.insert(kind.name, kind);
    }
    Ok(types)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::InstanceType;

    fn types() -> Vec<InstanceType> {
        hardware(Cloud::Aws).values().map(|kind| Cloud::Aws.rules().instance_type(kind.clone(), None)).collect()
    }

    #[test]
    fn every_region_unpacks_to_types_of_its_cloud_and_owns_its_zones() {
        assert_eq!(regions().len(), 134);
        for region in regions() {
            let sized = region.prices().keys().filter(|&name| hardware(region.cloud).contains_key(name));
            assert!(sized.count() > 90, "{}", region.name);
            assert!(region.prices().keys().all(|&name| Cloud::of_type_name(name) == region.cloud), "{}", region.name);
            let is_own = |zone: Sym| Region::of_zone(&zone).is_some_and(|own| own.name == region.name);
            assert!(region.zones().all(|zone| zone == "0" || is_own(zone)), "{}", region.name);
        }
    }

    #[test]
    fn the_lists_take_less_than_one_and_a_half_megabytes() {
        let tables = [REGIONS, AWS_TYPES, GCP_TYPES, AZURE_TYPES].map(str::len);
        assert!(PRICES.len() + tables.iter().sum::<usize>() < 1_400_000);
    }

    #[test]
    fn allocatable_equals_the_sources_figures_for_every_type() {
        let (types, mut table) = (types(), csv::Reader::from_reader(AWS_TYPES.as_bytes()));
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
