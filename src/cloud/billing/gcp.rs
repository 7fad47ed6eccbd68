//! Persistent disks, by GKE's guides to boot disks and to its CSI driver.

use super::{BillingRules, Disk, GIB, VolumeOrder, file_system, label};
use crate::cloud::Cloud;
use crate::cluster::{Cluster, Node};
use crate::objects::{Labels, Sym};

const USUAL_BOOT_DISK: i64 = 100 * GIB;
const LOCAL_SSD_LABELS: [&str; 2] =
    ["cloud.google.com/gke-ephemeral-storage-local-ssd", "cloud.google.com/gke-ephemeral-storage"];
/// These machine series cannot boot from a persistent disk.
const HYPERDISK_SERIES: [&str; 11] = ["c4", "c4a", "c4d", "n4", "n4a", "n4d", "m4", "x4", "a4", "g4", "h4d"];

pub struct Gcp;

impl BillingRules for Gcp {
    fn node_disks(&self, _: &Cluster, node: &Node, labels: &Labels) -> Vec<Disk> {
        let series = node.purchase.instance_type.unwrap_or_default().as_str().split('-').next().unwrap_or_default();
        let usual = if HYPERDISK_SERIES.contains(&series) { "hyperdisk-balanced" } else { "pd-balanced" };
        let kind = label(labels, "cloud.google.com/gke-boot-disk").unwrap_or(usual);
        let is_on_local_ssd = LOCAL_SSD_LABELS.iter().any(|key| label(labels, key) == Some("true"));
        vec![Disk::new(Cloud::Gcp, kind, file_system(node).filter(|_| !is_on_local_ssd).unwrap_or(USUAL_BOOT_DISK))]
    }

    fn reserves_by_platform(&self) -> bool {
        false
    }
}

pub(super) fn volume(VolumeOrder { parameters, usual_class, bytes }: &VolumeOrder) -> Disk {
    let usual = match usual_class.map(Sym::as_str) {
        Some("standard-rwo") => "pd-balanced",
        Some("premium-rwo") => "pd-ssd",
        _ => "pd-standard",
    };
    let kind = parameters.disk_type.non_empty().map_or(usual, Sym::as_str);
    let zonal_kind = kind.strip_suffix("-high-availability");
    let is_regional = zonal_kind.is_some() || parameters.replication_type == "regional-pd";
    Disk {
        replicas: if is_regional { 2 } else { 1 },
        has_paid_performance: kind == "pd-extreme" || kind.starts_with("hyperdisk"),
        ..Disk::new(Cloud::Gcp, zonal_kind.unwrap_or(kind), *bytes)
    }
}
