//! What the AWS CLI prints for `ec2 describe-instance-types` and `ec2 describe-spot-price-history`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::sheet::{PriceFile, PriceSheet, PriceSheets, Specification};
use crate::cloud::aws::label_key;
use crate::cloud::{Cloud, Hardware};
use crate::cluster::{CapacityType, Price, PriceBasis};
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::documents::{entries_of_page, json_entries, typed};
use crate::input::yaml;
use crate::objects::{Sym, Time, keys};

const LISTS: [&str; 2] = ["InstanceTypes", "SpotPriceHistory"];

macro_rules! reply {
    ($(struct $name:ident { $($fields:tt)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase", expecting = "a map")]
        struct $name { $($fields)* }
    )*};
}

reply! {
    struct Described {
        instance_type: Sym,
        hypervisor: Sym,
        supported_usage_classes: Vec<Sym>,
        processor_info: Processor,
        v_cpu_info: Cores,
        memory_info: Memory,
        network_info: Network,
        instance_storage_info: Disks,
        gpu_info: Devices,
        inference_accelerator_info: Devices,
        neuron_info: Devices,
    }
    struct Processor { supported_architectures: Vec<Sym>, manufacturer: Sym }
    struct Cores { default_v_cpus: u16 }
    struct Memory { size_in_mi_b: u32 }
    struct Network {
        maximum_network_interfaces: u16,
        ipv4_addresses_per_interface: u16,
        default_network_card_index: u16,
        network_cards: Vec<Card>,
    }
    struct Card { network_card_index: u16, maximum_network_interfaces: u16 }
    struct Disks { total_size_in_g_b: u32, nvme_support: Sym }
    struct Devices { #[serde(alias = "Gpus", alias = "Accelerators", alias = "NeuronDevices")] all: Vec<Device> }
    struct Device { name: Sym, manufacturer: Sym, count: u16, memory_info: Memory }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Quote {
    availability_zone: Sym,
    instance_type: Sym,
    product_description: Option<Sym>,
    spot_price: Sym,
    timestamp: Time,
}

pub fn is_reply(text: &str) -> bool {
    let is_json = text.trim_start().starts_with(['[', '{']);
    let is_in_yaml =
        |list| text.lines().take(3).any(|line| line.strip_prefix(list).is_some_and(|rest| rest.starts_with(':')));
    (is_json && ["\"InstanceType", "\"SpotPriceHistory\""].iter().any(|key| text.contains(key)))
        || LISTS.into_iter().any(is_in_yaml)
}

fn entries(text: &str) -> Result<Vec<Value>> {
    let entries = if text.trim_start().starts_with(['[', '{']) {
        json_entries(text, &LISTS)?
    } else {
        entries_of_page(yaml::parse(text)?.read()?, &LISTS)?
    };
    ensure!(!entries.is_empty(), "it lists no instance type");
    Ok(entries)
}

/// Spot prices are taken only for `zones`: a history covers a whole region, and a cluster seldom does.
pub fn parse(text: &str, zones: &[Sym]) -> Result<PriceFile> {
    let (mut sheets, mut latest, mut quotes) = (PriceSheets::default(), BTreeMap::new(), 0);
    let entries = entries(text)?;
    let names_products = entries.iter().any(|entry| entry["ProductDescription"].is_string());
    for (index, entry) in entries.into_iter().enumerate() {
        let read = || {
            if entry.get("SpotPrice").is_none() {
                let described: Described = typed(entry)?;
                sheets.insert(described.instance_type, described.sheet()?);
                return Ok(());
            }
            let quote: Quote = typed(entry)?;
            let amount = quote
                .spot_price
                .parse()
                .ok()
                .with_context(|| format!("SpotPrice: {:?} is not a number", quote.spot_price))?;
            let dated = (quote.timestamp, Price::per_hour(amount).map_err(|cause| anyhow!("SpotPrice: {cause}"))?);
            ensure!(quote.product_description.is_some() || !names_products, "it lacks ProductDescription");
            quotes += 1;
            if quote.product_description.is_none_or(|product| product.starts_with("Linux/UNIX")) {
                let known = latest.entry((quote.instance_type, quote.availability_zone)).or_insert(dated);
                *known = dated.max(*known);
            }
            anyhow::Ok(())
        };
        read().with_context(|| format!("entry {}", index + 1))?;
    }
    ensure!(quotes == 0 || !latest.is_empty(), "none of its spot prices is for Linux/UNIX");
    let Some(newest) = latest.values().map(|dated| dated.0).max() else { return Ok(sheets.into()) };
    let mut warnings = Vec::new();
    let unquoted: Vec<_> = zones.iter().filter(|&&zone| latest.keys().all(|key| key.1 != zone)).collect();
    warnings.push(Warning::new(
        Code::SpotPricesFixed,
        format!("Spot prices are the latest of their history, which ends at {newest}, and do not move."),
    ));
    if !unquoted.is_empty() {
        warnings.push(Warning::new(
            Code::SpotZonesMissing,
            format!("The history of spot prices has none for the cluster's zones {}.", some_of(unquoted)),
        ));
    }
    for ((name, zone), (_, price)) in latest.into_iter().filter(|entry| zones.contains(&entry.0.1)) {
        sheets.entry(name).or_default().prices.insert((CapacityType::Spot, Some(zone)), (price, PriceBasis::Listed));
    }
    Ok(PriceFile { warnings, ..sheets.into() })
}

impl Described {
    fn sheet(&self) -> Result<PriceSheet> {
        let (name, network) = (self.instance_type, &self.network_info);
        let (vcpu, memory_mib) = (self.v_cpu_info.default_v_cpus.into(), self.memory_info.size_in_mi_b.into());
        let card =
            network.network_cards.iter().find(|card| card.network_card_index == network.default_network_card_index);
        let interfaces =
            i64::from(card.map_or(network.maximum_network_interfaces, |card| card.maximum_network_interfaces));
        let (addresses, architectures) =
            (i64::from(network.ipv4_addresses_per_interface), &self.processor_info.supported_architectures);
        for (field, is_there) in [
            ("InstanceType", !name.is_empty()),
            ("VCpuInfo.DefaultVCpus", vcpu > 0),
            ("MemoryInfo.SizeInMiB", memory_mib > 0),
            ("ProcessorInfo.SupportedArchitectures", !architectures.is_empty()),
            ("NetworkInfo's interfaces and addresses", interfaces > 0 && addresses > 0),
        ] {
            ensure!(is_there, "it lacks {field}; give the output of describe-instance-types whole");
        }
        let arch = architectures.iter().find(|&&arch| arch != "i386").unwrap_or(&architectures[0]);
        let arch = if *arch == "x86_64" { "amd64".into() } else { *arch };
        let mut kind = Hardware {
            name,
            arch,
            vcpu,
            memory_mib,
            max_pods: interfaces * (addresses - 1) + 2,
            addresses_per_interface: addresses,
            ..Hardware::default()
        };
        self.add_hardware(&mut kind);
        let classes = &self.supported_usage_classes;
        let lacks_spot = !classes.is_empty() && !classes.contains(&CapacityType::Spot.sym());
        Ok(PriceSheet {
            specification: Some(Specification::Described(Cloud::Aws, kind)),
            lacks_spot,
            ..PriceSheet::default()
        })
    }

    fn add_hardware(&self, kind: &mut Hardware) {
        let word = |text: Sym| text.to_lowercase().replace(' ', "-");
        let mut label =
            |name: &str, value: Option<String>| kind.labels.push((label_key(name), value.as_deref().map(Sym::new)));
        let disks = Some(&self.instance_storage_info)
            .filter(|disks| disks.total_size_in_g_b > 0 && disks.nvme_support != "unsupported");
        let gpu = self.gpu_info.all.first();
        let accelerator = self.neuron_info.all.first().or(self.inference_accelerator_info.all.first());
        label("hypervisor", Some(word(self.hypervisor)));
        label("local-nvme", disks.map(|disks| disks.total_size_in_g_b.to_string()));
        label("gpu-memory", gpu.map(|gpu| gpu.memory_info.size_in_mi_b.to_string()));
        for (prefix, device) in [("gpu", gpu), ("accelerator", accelerator)] {
            label(&format!("{prefix}-name"), device.map(|device| word(device.name)));
            label(
                &format!("{prefix}-manufacturer"),
                device.map(|device| word(device.manufacturer.non_empty().unwrap_or("aws".into()))),
            );
            label(&format!("{prefix}-count"), device.map(|device| device.count.to_string()));
        }
        if let Some(maker) = self.processor_info.manufacturer.non_empty() {
            label("cpu-manufacturer", Some(word(maker)));
        }
        for gpu in &self.gpu_info.all {
            let resource = match word(gpu.manufacturer).as_str() {
                "amd" => "amd.com/gpu".into(),
                "habana" => "habana.ai/gaudi".into(),
                _ => *keys::NVIDIA_GPU,
            };
            kind.devices.set(resource, kind.devices.get(resource) + i64::from(gpu.count));
        }
        kind.devices.set("aws.amazon.com/neuron".into(), accelerator.map_or(0, |device| device.count.into()));
    }
}
