//! What a node costs beyond its instance type: a Windows licence, attached GPUs and the fee of EKS Auto Mode.

use super::Cloud;
use crate::cluster::{CapacityType, Catalog, EquivalenceClass, InstanceType, Price, Resources};
use crate::objects::{Sym, keys};

/// Dollars an hour for each vCPU. The three clouds ask the same, in every region.
const WINDOWS_LICENCE: f64 = 0.046;
/// Of the on-demand price, however the instance is bought. AWS's examples for the common families all come to this.
const AUTO_MODE_FEE: f64 = 0.12;
/// Dollars an hour in us-central1, on demand and as spot, as kubernetes/autoscaler has them in `gce_price_info.go`.
const ATTACHED_GPUS: [(&str, f64, f64); 5] = [
    ("nvidia-tesla-t4", 0.35, 0.11),
    ("nvidia-tesla-p4", 0.60, 0.216),
    ("nvidia-tesla-v100", 2.48, 0.74),
    ("nvidia-tesla-p100", 1.46, 0.43),
    ("nvidia-tesla-k80", 0.45, 0.0375),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extras {
    pub is_windows: bool,
    pub is_auto_mode: bool,
    /// GKE's name of the model, and how many.
    pub accelerators: Option<(Sym, i64)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Surcharge {
    pub listed: Price,
    pub derived: Price,
}

impl Extras {
    pub fn of(class: &EquivalenceClass, capacity: &Resources) -> Self {
        let label = |key: &str| class.labels.get(key.into());
        let number = |key: &str| label(key)?.parse::<i64>().ok().filter(|&number| number > 0);
        // A shared GPU is offered once for each of its clients, and none is offered before its driver runs.
        let count = || {
            let clients = number("cloud.google.com/gke-max-shared-clients-per-gpu").unwrap_or(1);
            number("cloud.google.com/gke-accelerator-count")
                .unwrap_or((capacity.get(*keys::NVIDIA_GPU) / clients).max(1))
        };
        Self {
            is_windows: class.label_or_beta(*keys::OS).is_some_and(|os| os == "windows"),
            is_auto_mode: label("eks.amazonaws.com/compute-type").is_some_and(|kind| kind == "auto"),
            accelerators: label("cloud.google.com/gke-accelerator").map(|model| (model, count())),
        }
    }

    /// `None` if a part of it has no price.
    pub fn surcharge(
        self,
        catalog: &Catalog,
        kind: &InstanceType,
        capacity_type: CapacityType,
        price: Price,
        on_demand: Price,
    ) -> Option<Surcharge> {
        let (cloud, listing, mut surcharge) = (catalog.cloud, &catalog.listing, Surcharge::default());
        let dollars = |amount: f64| Price::per_hour(amount * listing.dollar?).ok();
        if self.is_windows {
            // Azure alone takes its spot discount off the licence too.
            let share =
                if cloud == Cloud::Azure && on_demand > price { price.as_f64() / on_demand.as_f64() } else { 1.0 };
            match (kind.terms.windows_licence, windows_licence(cloud, kind)) {
                (Some(listed), _) => surcharge.listed = listed.scaled(share),
                (None, Some(usual)) => surcharge.derived = dollars(usual * share)?,
                (None, None) => {}
            }
        }
        if self.is_auto_mode && cloud == Cloud::Aws {
            surcharge.derived += on_demand.scaled(AUTO_MODE_FEE);
        }
        // Only N1 takes GPUs that are no part of the type.
        let takes_gpus = cloud == Cloud::Gcp && (kind.name.starts_with("n1-") || kind.name.starts_with("custom-"));
        if let Some((model, count)) = self.accelerators.filter(|_| takes_gpus) {
            let &(_, on_demand, spot) = ATTACHED_GPUS.iter().find(|(known, ..)| model.starts_with(known))?;
            let each = if capacity_type == CapacityType::Spot { spot } else { on_demand };
            surcharge.derived += dollars(each * count as f64 * listing.regional_ratio)?;
        }
        Some(surcharge)
    }
}

/// In dollars an hour. Burstable types pay less. `None` where the list's price is taken to be all.
fn windows_licence(cloud: Cloud, kind: &InstanceType) -> Option<f64> {
    let (name, vcpu) = (kind.name.as_str(), kind.capacity.cpu as f64 / 1e3);
    let is_ec2_burstable = name.starts_with("t2.") || name.starts_with("t3");
    let for_each_vcpu = match cloud {
        Cloud::Aws if is_ec2_burstable && vcpu > 2.0 => 0.0184,
        Cloud::Aws if is_ec2_burstable && name.ends_with(".large") => 0.0138,
        Cloud::Aws if is_ec2_burstable => 0.0092,
        Cloud::Azure if name.starts_with("Standard_B") => 0.0046,
        Cloud::Aws | Cloud::Gcp | Cloud::Azure => WINDOWS_LICENCE,
        Cloud::Kwok | Cloud::Generic => return None,
    };
    Some(for_each_vcpu * vcpu)
}
