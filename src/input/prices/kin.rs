//! Figures that a region's list lacks, worked out from their nearest kin.

use std::collections::BTreeMap;

use super::built_in::{self, ListPrice, ListPrices, Region};
use crate::cloud::{Cloud, Hardware};
use crate::cluster::Price;
use crate::objects::Sym;

/// What GCP asks for a custom type's vCPUs and memory, and for memory past a family's ratio, over the predefined rates.
const CUSTOM_PREMIUM: f64 = 1.05;
const EXTENDED_PREMIUM: f64 = 2.254;

/// `m7i`, `n2` or `Standard_Ds_v5`: a type's name without its size.
pub fn family(name: &str) -> String {
    match name.strip_prefix("Standard_") {
        Some(rest) => {
            let (size, version) = rest.split_once('_').unwrap_or((rest, ""));
            format!("{}_{version}", size.replace(|c: char| c.is_ascii_digit() || c == '-', ""))
        }
        None if name.starts_with("custom-") => "n1".into(),
        None => name.split(if name.contains('.') { '.' } else { '-' }).next().unwrap_or_default().into(),
    }
}

/// From the nearest to the widest: its family, that family in any generation, its first letter, all types.
fn circles(name: &str) -> [String; 4] {
    let family = family(name);
    let line = family.replace(|c: char| c.is_ascii_digit(), "#");
    let category = format!("{}*", family.chars().next().unwrap_or_default());
    [family, line, category, String::new()]
}

pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let (low, high) = (values.get(values.len().checked_sub(1)? / 2)?, values[values.len() / 2]);
    Some((low + high) / 2.0)
}

/// One figure of many types, such as their saving as spot, by the circles of their kin.
pub struct Medians(BTreeMap<String, f64>);

impl Medians {
    pub fn of(figures: impl Iterator<Item = (Sym, f64)>) -> Self {
        let mut all = BTreeMap::<String, Vec<f64>>::new();
        for (name, figure) in figures {
            circles(&name).into_iter().for_each(|circle| all.entry(circle).or_default().push(figure));
        }
        Self(all.into_iter().filter_map(|(circle, mut figures)| Some((circle, median(&mut figures)?))).collect())
    }

    /// The ratios of one list's on-demand prices to another's.
    pub fn of_ratios(list: &ListPrices, over: &ListPrices) -> Self {
        let ratio = |(&name, own): (&Sym, &ListPrice)| {
            Some((name, own.on_demand.as_f64() / over.get(&name)?.on_demand.as_f64()))
        };
        Self::of(list.iter().filter_map(ratio))
    }

    pub fn nearest(&self, name: &str) -> Option<f64> {
        circles(name).iter().find_map(|circle| self.0.get(circle)).copied()
    }

    pub fn of_all(&self) -> Option<f64> {
        self.0.get("").copied()
    }
}

/// A type that its region's list lacks, for a node that has it. It comes with its size if no table has that.
pub fn derive(name: Sym, region: &Region) -> Option<(ListPrice, Option<Hardware>)> {
    let listed = |name: Sym| region.prices().get(&name).copied().or_else(|| by_another_region(name, region));
    let special = match region.cloud {
        Cloud::Gcp => custom(name, listed),
        Cloud::Azure => constrained(name, listed),
        _ => None,
    };
    match special {
        Some((price, hardware)) => Some((price, Some(hardware))),
        None => Some((listed(name)?, None)),
    }
}

fn by_another_region(name: Sym, region: &Region) -> Option<ListPrice> {
    let first = Region::first_of(region.cloud)?;
    if !first.prices().contains_key(&name) && !built_in::hardware(region.cloud).contains_key(&name) {
        return None;
    }
    let others = built_in::regions().iter().filter(|other| other.cloud == region.cloud);
    let other = [first].into_iter().chain(others).find(|other| other.prices().contains_key(&name))?;
    let (there, ratio) = (other.prices()[&name], Medians::of_ratios(region.prices(), other.prices()).nearest(&name)?);
    Some(ListPrice { on_demand: there.on_demand.scaled(ratio), spot_share: None, ..there })
}

/// `n2-custom-8-49152`. Two predefined types of the family give its rates for a vCPU and for memory.
fn custom(name: Sym, listed: impl Fn(Sym) -> Option<ListPrice>) -> Option<(ListPrice, Hardware)> {
    let (_, shape) = name.split_once("custom-")?;
    let (cores, memory) = shape.trim_end_matches("-ext").split_once('-')?;
    let (vcpu, billed_vcpu) = match cores {
        "micro" => (2, 0.25),
        "small" => (2, 0.5),
        "medium" => (2, 1.0),
        count => count.parse::<u16>().ok().map(|count| (count.into(), count.into()))?,
    };
    let (family, memory_mib) = (family(&name), memory.parse::<u32>().ok()?);
    let predefined = |shape: &str| {
        let name = Sym::new(&format!("{family}-{shape}-4"));
        Some((listed(name)?, built_in::hardware(Cloud::Gcp).get(&name)?))
    };
    let ((standard, usual), (highmem, roomy)) = (predefined("standard")?, predefined("highmem")?);
    let for_mib = (highmem.on_demand - standard.on_demand).as_f64() / (roomy.memory_mib - usual.memory_mib) as f64;
    let for_vcpu = (standard.on_demand.as_f64() - for_mib * usual.memory_mib as f64) / 4.0;
    let within_ratio = f64::from(memory_mib).min(roomy.memory_mib as f64 / 4.0 * vcpu as f64);
    let amount = (for_vcpu * billed_vcpu + for_mib * within_ratio) * CUSTOM_PREMIUM
        + for_mib * (f64::from(memory_mib) - within_ratio) * EXTENDED_PREMIUM;
    let price = ListPrice { on_demand: Price::per_hour(amount).ok()?, ..standard };
    Some((price, Hardware { name, vcpu, memory_mib: memory_mib.into(), ..usual.clone() }))
}

/// `Standard_E8-4s_v5` is a `Standard_E8s_v5` with four of its vCPUs, at the same price.
fn constrained(name: Sym, listed: impl Fn(Sym) -> Option<ListPrice>) -> Option<(ListPrice, Hardware)> {
    let (start, rest) = name.split_once('-')?;
    let end = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let (vcpu, whole) = (rest[..rest.len() - end.len()].parse::<u16>().ok()?, Sym::new(&format!("{start}{end}")));
    let hardware = built_in::hardware(Cloud::Azure).get(&whole)?;
    Some((listed(whole)?, Hardware { name, vcpu: vcpu.into(), ..hardware.clone() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn derived(name: &str, region: &str) -> f64 {
        derive(name.into(), Region::named(region).unwrap()).unwrap().0.on_demand.as_f64()
    }

    #[test]
    fn a_custom_type_costs_what_googles_rates_for_custom_types_come_to() {
        for (name, by_rates) in [
            ("n2-custom-8-49152", 8.0 * 0.033174 + 48.0 * 0.004446),
            ("custom-2-4096", 2.0 * 0.033174 + 4.0 * 0.004446),
            ("n2d-custom-4-8192", 4.0 * 0.028877 + 8.0 * 0.003870),
            ("n2-custom-2-32768-ext", 2.0 * 0.033174 + 16.0 * 0.004446 + 16.0 * 0.009550),
        ] {
            assert!((derived(name, "us-central1") / by_rates - 1.0).abs() < 0.002, "{name}");
        }
    }

    #[test]
    fn a_constrained_size_costs_as_the_whole_and_a_new_family_as_its_forerunners() {
        assert_eq!(derived("Standard_E8-4s_v5", "eastus"), 0.504);
        let ratio = |name| derived(name, "eu-central-1") / derived(name, "us-east-1");
        assert!((ratio("m8i.large") - ratio("m7i.large")).abs() < 0.001 && ratio("m8i.large") > 1.15);
    }
}
