//! The node class of AKS's node auto-provisioning.

use serde::{Deserialize, Deserializer};

use super::{Condition, List, Meta, Sym, SymMap, TextDigest, record};

record! {
    pub struct AksNodeClass {
        pub metadata: Meta,
        pub spec: AksNodeClassSpec,
        pub status: AksNodeClassStatus,
    }

    /// Most fields are read only because a change to them drifts nodes. One to `tags` does not.
    pub struct AksNodeClassSpec {
        #[serde(rename = "vnetSubnetID")]
        pub vnet_subnet_id: Option<TextDigest>,
        #[serde(rename = "osDiskSizeGB")]
        pub os_disk_size_gb: Option<u16>,
        pub image_family: Sym,
        pub fips_mode: Sym,
        pub max_pods: Option<u16>,
        pub kubelet: Option<Box<AksKubelet>>,
        pub security: AksSecurity,
        #[serde(rename = "localDNS")]
        pub local_dns: Option<Mode>,
        pub gpu: Mode,
        pub artifact_streaming: Switch,
        #[serde(rename = "linuxOSConfig")]
        pub linux_os_config: Option<Box<LinuxOsConfig>>,
    }

    /// None of these changes a node's size.
    pub struct AksKubelet {
        pub cpu_manager_policy: Sym,
        #[serde(rename = "cpuCFSQuota")]
        pub cpu_cfs_quota: Option<bool>,
        #[serde(rename = "cpuCFSQuotaPeriod")]
        pub cpu_cfs_quota_period: Sym,
        #[serde(rename = "imageGCHighThresholdPercent")]
        pub image_gc_high_threshold_percent: Option<u32>,
        #[serde(rename = "imageGCLowThresholdPercent")]
        pub image_gc_low_threshold_percent: Option<u32>,
        pub topology_manager_policy: Sym,
        pub allowed_unsafe_sysctls: List<TextDigest>,
        pub container_log_max_size: Sym,
        pub container_log_max_files: Option<u32>,
        pub pod_pids_limit: Option<i64>,
        pub fail_swap_on: Option<bool>,
    }

    pub struct AksSecurity {
        pub encryption_at_host: bool,
        pub trusted_launch: TrustedLaunch,
    }

    pub struct TrustedLaunch {
        pub vtpm: bool,
        pub secure_boot: bool,
    }

    pub struct Mode {
        pub mode: Sym,
    }

    pub struct Switch {
        pub enabled: bool,
    }

    pub struct LinuxOsConfig {
        pub swap_file_size: Sym,
        pub sysctls: SymMap<Sym>,
        pub transparent_huge_page_defrag: Sym,
        pub transparent_huge_page_enabled: Sym,
    }

    pub struct AksNodeClassStatus {
        pub images: List<AksImage>,
        pub kubernetes_version: Sym,
        #[serde(rename = "localDNSState")]
        pub local_dns_state: Sym,
        pub conditions: List<Condition>,
    }

    pub struct AksImage {
        #[serde(deserialize_with = "image_version")]
        pub id: Sym,
    }
}

impl AksNodeClassSpec {
    pub const DISK_GB: u16 = 128;

    /// With what the API server fills in.
    pub fn defaulted(&self) -> Self {
        let or = |own: &mut Sym, default: &str| *own = own.non_empty().unwrap_or(default.into());
        let mut spec = self.clone();
        spec.os_disk_size_gb.get_or_insert(Self::DISK_GB);
        or(&mut spec.image_family, "Ubuntu");
        or(&mut spec.gpu.mode, "Driver");
        if let Some(kubelet) = &mut spec.kubelet {
            or(&mut kubelet.cpu_manager_policy, "none");
            or(&mut kubelet.cpu_cfs_quota_period, "100ms");
            or(&mut kubelet.topology_manager_policy, "none");
            or(&mut kubelet.container_log_max_size, "50Mi");
            kubelet.cpu_cfs_quota.get_or_insert(true);
            kubelet.container_log_max_files.get_or_insert(5);
            kubelet.allowed_unsafe_sysctls.sort();
        }
        spec
    }
}

/// A class names an image by its path in a gallery, and a NodeClaim by that or by `GALLERY-IMAGE-VERSION`. Both are read
/// as the latter. Any other id stays as it is.
pub(super) fn image_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Sym, D::Error> {
    let id = Sym::deserialize(deserializer)?;
    Ok(match Vec::from_iter(id.split('/'))[..] {
        [.., "galleries", gallery, "images", image, "versions", version] => {
            Sym::new(&format!("{gallery}-{image}-{version}"))
        }
        _ => id,
    })
}
