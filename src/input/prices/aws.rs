//! The built-in catalog, and the rules by which Karpenter's AWS provider sizes and labels a type.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use smallvec::SmallVec;

use super::site::Site;
use super::{Sheet, Sheets, Specification, kwok};
use crate::cluster::{CapacityType, InstanceType, Price, Resources};
use crate::objects::{Sym, keys};

const TABLE: &str = include_str!("../../../assets/aws-us-east-1.csv");
const REGION: &str = "us-east-1";
const PRICE_DATE: &str = "2026-07-20";
/// The table's columns before those of labels and extended resources.
const FIXED_COLUMNS: usize = 8;

const MIB: i64 = 1 << 20;
const ROOT_VOLUME: i64 = 20 << 30;
/// The root volume less 1Gi reserved and 10% for eviction.
const EPHEMERAL_STORAGE: i64 = 17 << 30;

pub fn label_key(name: &str) -> Sym {
    Sym::new(&format!("{}{name}", keys::AWS_INSTANCE))
}

#[derive(Default)]
pub struct AwsType {
    pub name: Sym,
    pub arch: Sym,
    pub vcpu: i64,
    /// As advertised.
    pub memory_mib: i64,
    pub max_pods: i64,
    pub devices: Resources,
    /// Those of its specification; `None` where the hardware is lacking.
    pub labels: Vec<(Sym, Option<Sym>)>,
}

pub fn assumption(region: Option<Sym>) -> String {
    let elsewhere =
        region.filter(|&region| region != REGION).map(|region| format!(", though the cluster is in {region}"));
    format!(
        "Prices are AWS's on-demand list prices for {REGION} of {PRICE_DATE}{}; --prices gives your own.",
        elsewhere.unwrap_or_default()
    )
}

pub fn built_in() -> Result<Sheets> {
    let mut reader = csv::Reader::from_reader(TABLE.as_bytes());
    let key = |name: &str| if name.contains('/') { (true, Sym::new(name)) } else { (false, label_key(name)) };
    let columns: Vec<_> = reader.headers()?.iter().skip(FIXED_COLUMNS).map(key).collect();
    let mut sheets = Sheets::default();
    for row in reader.records() {
        let row = row?;
        let (name, arch) = (Sym::new(&row[0]), Sym::new(&row[1]));
        let mut kind = AwsType {
            name,
            arch,
            vcpu: row[2].parse()?,
            memory_mib: row[3].parse()?,
            max_pods: row[4].parse()?,
            ..AwsType::default()
        };
        for (&(is_resource, key), cell) in columns.iter().zip(row.iter().skip(FIXED_COLUMNS)) {
            match is_resource {
                true => kind.devices.set(key, cell.parse().unwrap_or(0)),
                false => {
                    kind.labels.push((key, (!cell.is_empty() || key.ends_with("hypervisor")).then(|| Sym::new(cell))))
                }
            }
        }
        let price = Price::per_hour(row[7].parse()?).map_err(|cause| anyhow!(cause))?;
        sheets.insert(
            name,
            Sheet {
                specification: Some(Specification::Aws(kind)),
                prices: [((CapacityType::OnDemand, None), price)].into(),
                ..Sheet::default()
            },
        );
    }
    Ok(sheets)
}

impl AwsType {
    pub fn instance_type(self, site: &Site) -> InstanceType {
        static KEYS: LazyLock<[Sym; 7]> = LazyLock::new(|| {
            ["family", "size", "category", "generation", "capability-flex", "cpu", "memory"].map(label_key)
        });
        let mut advertised = self.devices.clone();
        (advertised.cpu, advertised.memory, advertised.pods) = (self.vcpu * 1000, self.memory_mib * MIB, self.max_pods);
        let mut capacity = advertised.clone();
        capacity.memory = site.memory_of(self.name).unwrap_or_else(|| self.guessed_memory());
        capacity.set(*keys::EPHEMERAL_STORAGE, ROOT_VOLUME);
        let mut reserved = Resources::default();
        (reserved.cpu, reserved.memory) = (self.reserved_cpu(), InstanceType::memory_reserve(self.max_pods));
        reserved.set(*keys::EPHEMERAL_STORAGE, 1 << 30);
        let mut allocatable = capacity.minus(&reserved);
        allocatable.memory -= 100 * MIB;
        allocatable.set(*keys::EPHEMERAL_STORAGE, EPHEMERAL_STORAGE);

        let (family, size, category, generation) = self.name_parts();
        let flex = if family.ends_with("-flex") { "true" } else { "false" };
        let own = [family, size, category, generation, flex, &self.vcpu.to_string(), &self.memory_mib.to_string()]
            .map(Sym::new);
        let mut labels = kwok::labels(self.name, &advertised);
        labels.extend(
            KEYS.iter()
                .copied()
                .zip(own)
                .chain([(*keys::ARCH, self.arch), (*keys::OS, "linux".into())])
                .map(|(key, value)| (key, [value].into())),
        );
        labels.extend(self.labels.iter().map(|&(key, value)| (key, SmallVec::from_iter(value))));
        InstanceType {
            name: self.name,
            exotic: size.starts_with("metal")
                || self.devices.others().iter().any(|device| !device.0.starts_with("vpc.")),
            attach_limits: self.ebs_limit().map(|limit| (*keys::EBS_DRIVER, limit)).into_iter().collect(),
            labels,
            capacity,
            allocatable,
            kube_reserved: Some(reserved),
            offerings: Vec::new(),
        }
    }

    /// With the labels and devices that only `known` tells of.
    pub fn completed_by(mut self, known: Self) -> Self {
        for label in known.labels {
            if self.labels.iter().all(|own| own.0 != label.0) {
                self.labels.push(label);
            }
        }
        self.devices.raise_to(&known.devices);
        self
    }

    /// Karpenter's guess: 7.5% goes to the hypervisor and the kernel, and 64 MiB more on Graviton.
    fn guessed_memory(&self) -> i64 {
        let mib = self.memory_mib - if self.arch == "arm64" { 64 } else { 0 };
        (mib - (mib as f64 * 0.075).ceil() as i64) * MIB
    }

    /// 60m for the first core, 10m for the second, 5m each for the next two and 2.5m each for the rest.
    fn reserved_cpu(&self) -> i64 {
        let cores = |from: i64, to: i64| self.vcpu.clamp(from, to) - from;
        60 * cores(0, 1) + 10 * cores(1, 2) + 5 * cores(2, 4) + 5 * cores(4, i64::MAX) / 2
    }

    /// Family, size, category and generation: `m7i-flex`, `large`, `m` and `7`.
    fn name_parts(&self) -> (&'static str, &'static str, &'static str, &'static str) {
        let (family, size) = self.name.as_str().split_once('.').unwrap_or((self.name.as_str(), ""));
        let (category, rest) = family.split_at(family.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(family.len()));
        let rest = rest.split_once("tb").filter(|_| rest.starts_with('-')).map_or(rest, |parts| parts.1);
        (family, size, category, &rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())])
    }

    fn label(&self, name: &str) -> Option<Sym> {
        self.labels.iter().find(|label| label.0.ends_with(name))?.1
    }

    /// The EBS driver's figure for the type, less the root volume.
    fn ebs_limit(&self) -> Option<u32> {
        let (_, size, _, generation) = self.name_parts();
        let shares_slots = generation.parse::<u32>().ok()? < if self.arch == "arm64" { 8 } else { 7 };
        let slots = match self.vcpu {
            _ if self.label("hypervisor")? == "xen" => 39,
            _ if shares_slots && size.starts_with("metal") => 31,
            _ if shares_slots => 27 - u32::from(self.label("local-nvme").is_some()),
            ..=48 => 32,
            49..=64 => 48,
            65..=96 => 64,
            97..=128 => 88,
            _ => 128,
        };
        Some(slots - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn types() -> Vec<InstanceType> {
        let of_sheet = |sheet: Sheet| match sheet.specification {
            Some(Specification::Aws(kind)) => kind.instance_type(&Site::default()),
            _ => unreachable!(),
        };
        built_in().unwrap().into_values().map(of_sheet).collect()
    }

    #[test]
    fn allocatable_equals_the_sources_figures_for_every_type() {
        let (types, mut table) = (types(), csv::Reader::from_reader(TABLE.as_bytes()));
        assert_eq!(types.len(), 1345);
        for (kind, row) in types.iter().zip(table.records().map(Result::unwrap)) {
            let computed = [kind.allocatable.cpu, kind.allocatable.memory / MIB].map(|amount| amount.to_string());
            assert_eq!(computed, [&row[5], &row[6]], "{}", kind.name);
        }
    }

    #[test]
    fn labels_and_attach_limits_follow_the_name() {
        let types = types();
        let find = |name: &str| types.iter().find(|kind| kind.name == name).unwrap();
        let label = |name, key| {
            find(name).labels.iter().find(|label| label.0 == label_key(key)).unwrap().1.first().map(|it| it.as_str())
        };
        assert_eq!(
            ["category", "generation", "capability-flex"].map(|key| label("m7i-flex.large", key)),
            [Some("m"), Some("7"), Some("true")]
        );
        assert_eq!(["category", "generation"].map(|key| label("u-6tb1.56xlarge", key)), [Some("u"), Some("1")]);
        assert_eq!([label("g5.xlarge", "gpu-name"), label("m5.large", "gpu-name")], [Some("a10g"), None]);
        assert_eq!(["m5.large", "m7i.large", "m4.large"].map(|name| find(name).attach_limits[0].1), [26, 31, 38]);
    }
}
