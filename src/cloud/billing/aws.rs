//! EBS volumes, and EC2's rules for reservations and spot.
//!
//! Upstream: the EC2 user guide on how Reserved Instances are applied and on billing for interrupted Spot Instances;
//! aws/karpenter-provider-aws, `pkg/providers/amifamily/`, for the volumes that each family of images boots with.

use super::{BillingRules, Disk, GIB, SizeUnits, VolumeOrder, file_system, label};
use crate::cloud::Cloud;
use crate::cluster::{Catalog, Cluster, Node};
use crate::objects::{EbsDevice, Ec2NodeClassSpec, Labels, Quantity, Sym};

const KINDS: [&str; 6] = ["gp2", "gp3", "io1", "io2", "st1", "sc1"];
const USUAL_KIND: &str = "gp3";
const USUAL_ROOT: i64 = 20 * GIB;
const BOTTLEROCKET_ROOT: i64 = 4 * GIB;
const WINDOWS_ROOT: i64 = 50 * GIB;
const AUTO_MODE_DATA: i64 = 80 * GIB;
/// What the price of a gp3 volume includes, in operations and in MiB a second.
const FREE_IOPS: u32 = 3000;
const FREE_THROUGHPUT: u32 = 125;

/// A reservation of these families covers only its own size.
const RIGID_FAMILIES: [&str; 15] = [
    "g4ad", "g4dn", "g5", "g5g", "g6", "g6e", "g6f", "gr6", "gr6f", "hpc7a", "p5", "inf1", "inf2", "u7i-6tb", "u7i-8tb",
];

pub struct Aws;

impl BillingRules for Aws {
    fn node_disks(&self, cluster: &Cluster, node: &Node, labels: &Labels) -> Vec<Disk> {
        let compute_type = label(labels, "eks.amazonaws.com/compute-type");
        if compute_type == Some("fargate") {
            return Vec::new();
        }
        if let Some(class) = node.pool().and_then(|pool| cluster.node_config.class_of(&cluster.pools[pool])) {
            return disks_of_class(class, node);
        }
        let on_ebs = file_system(node).filter(|&bytes| !is_instance_store(bytes, node, &cluster.catalog));
        let sizes = match (compute_type, file_system(node)) {
            (Some("auto"), None) => vec![BOTTLEROCKET_ROOT, AUTO_MODE_DATA],
            (Some("auto"), Some(_)) => vec![BOTTLEROCKET_ROOT, on_ebs.unwrap_or(USUAL_ROOT)],
            _ => vec![on_ebs.unwrap_or(USUAL_ROOT)],
        };
        sizes.into_iter().map(|bytes| ebs(USUAL_KIND, bytes, None, None)).collect()
    }

    /// A unit is a nano.
    fn size_units(&self, instance_type: Sym, catalog: &Catalog) -> Option<SizeUnits> {
        let (family, size) = instance_type.split_once('.').filter(|(family, _)| !RIGID_FAMILIES.contains(family))?;
        let units = match size {
            "nano" => 1,
            "micro" => 2,
            "small" => 4,
            "medium" => 8,
            "large" => 16,
            "xlarge" => 32,
            // It counts as the virtual size with the same cores, and an xlarge has four. Only i3's has more.
            "metal" if family == "i3" => 16 * 32,
            "metal" => catalog.types[catalog.find(instance_type)?].capacity.cpu / 1000 * 8,
            _ => {
                let multiple =
                    size.strip_suffix("xlarge").or_else(|| size.strip_prefix("metal-")?.strip_suffix("xl"))?;
                32 * i64::from(multiple.parse::<u16>().ok()?)
            }
        };
        (units > 0).then(|| SizeUnits { family: family.into(), units })
    }

    fn waives_first_spot_hour(&self) -> bool {
        true
    }
}

fn ebs(kind: &str, bytes: i64, iops: Option<u32>, throughput: Option<u32>) -> Disk {
    let disk = Disk::new(Cloud::Aws, kind, bytes);
    let has_paid_performance = match disk.kind.as_str() {
        "gp3" => iops > Some(FREE_IOPS) || throughput > Some(FREE_THROUGHPUT),
        kind => kind.starts_with("io"),
    };
    Disk { has_paid_performance, ..disk }
}

pub(super) fn volume(VolumeOrder { parameters, usual_class, bytes }: &VolumeOrder, default_kind: &str) -> Disk {
    let named = usual_class.and_then(|name| KINDS.into_iter().find(|kind| name.contains(kind)));
    let kind = parameters.disk_type.non_empty().map(Sym::as_str).or(named).unwrap_or(default_kind);
    ebs(kind, *bytes, parameters.iops.parse().ok(), parameters.throughput.parse().ok())
}

/// The image brings each of its own volumes that the class does not map.
fn disks_of_class(class: &Ec2NodeClassSpec, node: &Node) -> Vec<Disk> {
    let family = class.family();
    let of_image: &[(&str, i64)] = match family.as_str() {
        "bottlerocket" => &[("/dev/xvda", BOTTLEROCKET_ROOT), ("/dev/xvdb", USUAL_ROOT)],
        _ if family.starts_with("windows") => &[("/dev/sda1", WINDOWS_ROOT)],
        "ubuntu" => &[("/dev/sda1", USUAL_ROOT)],
        "custom" if !class.block_device_mappings.is_empty() => &[],
        "custom" if class.instance_store_policy.is_empty() => &[("", file_system(node).unwrap_or(USUAL_ROOT))],
        _ => &[("/dev/xvda", USUAL_ROOT)],
    };
    let mut disks = Vec::new();
    for device in &class.block_device_mappings {
        let EbsDevice { volume_size, volume_type, iops, throughput, .. } = device.ebs;
        let usual =
            of_image.iter().find(|(name, _)| device.device_name == *name).map_or(USUAL_ROOT, |&(_, bytes)| bytes);
        let kind = volume_type.non_empty().map_or(USUAL_KIND, Sym::as_str);
        disks.push(ebs(kind, volume_size.map_or(usual, Quantity::units), iops, throughput));
    }
    for &(name, bytes) in of_image {
        let is_mapped = class.block_device_mappings.iter().any(|device| {
            device.device_name == name
                || (of_image.len() == 1 && (device.root_volume || device.device_name == "/dev/sda1"))
        });
        if !is_mapped {
            disks.push(ebs(USUAL_KIND, bytes, None, None));
        }
    }
    disks
}

/// A file system that is about as large as the type's local disks is taken to lie on them.
fn is_instance_store(bytes: i64, node: &Node, catalog: &Catalog) -> bool {
    let local = node
        .purchase
        .instance_type
        .and_then(|name| catalog.types[catalog.find(name)?].sizing_facts.as_ref()?.local_disk_bytes);
    local.is_some_and(|local| (local / 100 * 95..=local / 100 * 101).contains(&bytes))
}
