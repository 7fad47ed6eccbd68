//! Managed disks and reservations, by AKS's guide to storage and Azure's to the size flexibility of reservations.

use super::{BillingRules, Disk, GIB, SizeUnits, VolumeOrder, file_system, label};
use crate::cloud::Cloud;
use crate::cluster::{Catalog, Cluster, Node};
use crate::objects::{Labels, Sym};

const USUAL_OS_DISK: i64 = 128 * GIB;

pub struct Azure;

/// For `Standard_E8-4ds_v5` these are `Standard_E`, 8, `ds` and `v5`.
struct SizeName<'a> {
    family: &'a str,
    cpus: i64,
    features: &'a str,
    version: &'a str,
}

impl<'a> SizeName<'a> {
    fn of(name: &'a str) -> Option<Self> {
        let (family, rest) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
        let (cpus, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.len()));
        let rest = rest.trim_start_matches(|letter: char| letter == '-' || letter.is_ascii_digit());
        let (features, version) = rest.split_once('_').unwrap_or((rest, ""));
        Some(Self { family, cpus: cpus.parse::<u16>().ok()?.into(), features, version })
    }

    fn takes_premium_disks(&self) -> bool {
        self.features.contains('s') || self.family.ends_with('S')
    }

    /// Roughly what its temporary disk or its cache holds.
    fn local_bytes(&self) -> i64 {
        let has_cache = ["", "v2", "v3"].contains(&self.version) && !self.family.ends_with('B');
        match self.features.contains('d') {
            true => self.cpus * 75 * GIB / 2,
            false if self.family.ends_with("DS") => self.cpus * 43 * GIB,
            false if has_cache && self.takes_premium_disks() => self.cpus * 25 * GIB,
            false => 0,
        }
    }
}

impl BillingRules for Azure {
    /// AKS makes the OS disk ephemeral, and so free, wherever the machine has room for it.
    fn node_disks(&self, _: &Cluster, node: &Node, labels: &Labels) -> Vec<Disk> {
        let stated = |name: &str| label(labels, &format!("kubernetes.azure.com/{name}")).or(label(labels, name));
        let size = SizeName::of(node.purchase.instance_type.unwrap_or_default().as_str());
        let bytes = file_system(node).unwrap_or(USUAL_OS_DISK);
        let is_ephemeral = match stated("storageprofile") {
            Some(profile) => profile.eq_ignore_ascii_case("ephemeral"),
            None => size.as_ref().is_some_and(|size| size.local_bytes() >= bytes),
        };
        if is_ephemeral {
            return Vec::new();
        }
        let usual = if size.is_none_or(|size| size.takes_premium_disks()) { "premium_lrs" } else { "standardssd_lrs" };
        vec![Disk::new(Cloud::Azure, stated("storagetier").unwrap_or(usual), bytes)]
    }

    /// Older names do not count their cores, so the catalog does where it can.
    fn size_units(&self, instance_type: Sym, catalog: &Catalog) -> Option<SizeUnits> {
        let SizeName { family, cpus, features, version } = SizeName::of(&instance_type)?;
        let listed = catalog.find(instance_type).filter(|_| !instance_type.contains('-'));
        let units = listed.map_or(cpus, |kind| catalog.types[kind].capacity.cpu / 1000);
        (units > 0).then(|| SizeUnits { family: Sym::new(&format!("{family}{features}_{version}")), units })
    }

    fn reserves_by_platform(&self) -> bool {
        false
    }
}

pub(super) fn volume(VolumeOrder { parameters, usual_class, bytes }: &VolumeOrder) -> Disk {
    let usual =
        if usual_class.is_some_and(|name| name.contains("premium")) { "premium_lrs" } else { "standardssd_lrs" };
    let kind = parameters.sku_name.non_empty().or(parameters.account_type.non_empty()).map_or(usual, Sym::as_str);
    let disk = Disk::new(Cloud::Azure, kind, *bytes);
    Disk { has_paid_performance: ["ultrassd_lrs", "premiumv2_lrs"].contains(&disk.kind.as_str()), ..disk }
}
