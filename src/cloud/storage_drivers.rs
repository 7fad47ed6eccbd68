//! What the common storage drivers make, by each one's own documentation. A driver may run on any cloud.

use crate::cluster::VolumeReach;
use crate::objects::{StorageParameters, Sym};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverKind {
    /// Attaches to one node at a time, within its zone.
    ZonalDisk,
    /// Attaches to one node at a time, anywhere in the cluster.
    NetworkDisk,
    /// Is mounted anywhere, without being attached.
    Share,
    /// Lies on one node.
    Local,
}

/// By how its name ends, as some installers put a namespace or release before it.
const DRIVERS: [(DriverKind, &[&str]); 4] = [
    (
        DriverKind::ZonalDisk,
        &[
            "ebs.csi.aws.com",
            "ebs.csi.eks.amazonaws.com",
            "pd.csi.storage.gke.io",
            "disk.csi.azure.com",
            "cinder.csi.openstack.org",
            "diskplugin.csi.alibabacloud.com",
            "blockvolume.csi.oraclecloud.com",
            "vpc.block.csi.ibm.io",
            "csi.scaleway.com",
        ],
    ),
    (
        DriverKind::NetworkDisk,
        &[
            "rbd.csi.ceph.com",
            "driver.longhorn.io",
            "csi.vsphere.vmware.com",
            "csi.hetzner.cloud",
            "dobs.csi.digitalocean.com",
            "linodebs.csi.linode.com",
        ],
    ),
    (
        DriverKind::Share,
        &[
            "efs.csi.aws.com",
            "fsx.csi.aws.com",
            "fsx.openzfs.csi.aws.com",
            "s3.csi.aws.com",
            "filestore.csi.storage.gke.io",
            "gcsfuse.csi.storage.gke.io",
            "file.csi.azure.com",
            "blob.csi.azure.com",
            "cephfs.csi.ceph.com",
            "nfs.csi.k8s.io",
            "smb.csi.k8s.io",
            "nfs-subdir-external-provisioner",
        ],
    ),
    (
        DriverKind::Local,
        &[
            "rancher.io/local-path",
            "topolvm.io",
            "openebs.io/local",
            "local.csi.openebs.io",
            "zfs.csi.openebs.io",
            "hostpath.csi.k8s.io",
            "microk8s.io/hostpath",
        ],
    ),
];

impl DriverKind {
    pub fn of(driver: Sym) -> Option<Self> {
        DRIVERS.iter().find(|(_, names)| names.iter().any(|name| driver.ends_with(name))).map(|(kind, _)| *kind)
    }
}

/// The known driver in which a name ends.
pub fn known_ending(name: &str) -> Option<&'static str> {
    DRIVERS.iter().flat_map(|(_, drivers)| *drivers).copied().find(|driver| name.ends_with(driver))
}

/// `None` for a driver that we do not know.
pub fn reach(driver: Sym, parameters: &StorageParameters) -> Option<VolumeReach> {
    let StorageParameters { sku_name, account_type, replication_type, disk_type, .. } = parameters;
    let is_zone_redundant = [sku_name, account_type].iter().any(|sku| sku.to_ascii_uppercase().ends_with("_ZRS"));
    let is_regional = *replication_type == "regional-pd" || disk_type.ends_with("-high-availability");
    Some(match (driver.as_str(), DriverKind::of(driver)?) {
        ("disk.csi.azure.com", _) if is_zone_redundant => VolumeReach::Anywhere,
        ("pd.csi.storage.gke.io", _) if is_regional => VolumeReach::Zones(2),
        (_, DriverKind::ZonalDisk) => VolumeReach::Zones(1),
        (_, DriverKind::NetworkDisk | DriverKind::Share) => VolumeReach::Anywhere,
        // Provisioners that are no CSI drivers have a slash in their names, and make local or hostPath volumes.
        (name, DriverKind::Local) => VolumeReach::Node { is_local: name.contains('/') },
    })
}
