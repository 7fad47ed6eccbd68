//! What differs from one cloud to the next, in one module for each.
//!
//! A cloud implements `CloudRules` and has a line in `Cloud`. Other code asks `catalog.cloud.rules()`, and names no cloud.

pub mod aws;
pub mod azure;
pub mod billing;
pub mod fargate;
pub mod gcp;
pub mod generic;
pub mod kwok;
pub mod node_labels;
mod options;
mod rules;
pub mod storage_drivers;
pub mod surcharges;

pub use options::*;
pub use rules::*;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::objects::{NodeClassRef, Sym};

macro_rules! clouds {
    ($($(#[$attribute:meta])* $name:ident => $rules:path,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum Cloud {
            $($(#[$attribute])* $name,)*
        }

        impl Cloud {
            const ALL: &[Self] = &[$(Self::$name),*];

            pub fn rules(self) -> &'static dyn CloudRules {
                match self {
                    $(Self::$name => &$rules,)*
                }
            }
        }
    };
}

clouds! {
    #[serde(alias = "AWS", alias = "eks")]
    Aws => aws::Aws,
    #[serde(alias = "GCP", alias = "gke")]
    Gcp => gcp::Gcp,
    #[serde(alias = "Azure", alias = "aks")]
    Azure => azure::Azure,
    #[serde(skip_deserializing)]
    Kwok => kwok::Kwok,
    #[default]
    #[serde(rename = "other")]
    Generic => generic::Generic,
}

impl Cloud {
    /// The cloud that gives its instance types such names.
    pub fn of_type_name(name: Sym) -> Self {
        Self::ALL.iter().copied().find(|cloud| cloud.rules().is_own_type_name(&name)).unwrap_or_default()
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "AWS",
            Self::Gcp => "GCP",
            Self::Azure => "Azure",
            Self::Kwok => "KWOK",
            Self::Generic => "an unknown cloud",
        })
    }
}

/// The labels that a NodePool's nodes get from its node class. The class tells its own cloud, whatever the prices do.
pub fn labels_of_node_class(class: &NodeClassRef) -> impl Iterator<Item = (Sym, Sym)> {
    Cloud::ALL.iter().filter_map(|cloud| cloud.rules().label_of_node_class(class))
}

/// A CSINode's annotation lists the migrated plugins of every cloud, so that of the cluster's own goes first.
pub fn migrated_plugin(listed: &str, own: Cloud) -> Option<InTreePlugin> {
    let mut plugins =
        [own].into_iter().chain(Cloud::ALL.iter().copied()).filter_map(|cloud| cloud.rules().in_tree_plugin());
    plugins.find(|plugin| listed.split(',').any(|name| name == plugin.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_name_tells_its_cloud() {
        for name in ["m5.large", "t3.nano", "c7i-flex.12xlarge", "u-6tb1.metal", "r7iz.metal-16xl"] {
            assert_eq!(Cloud::of_type_name(name.into()), Cloud::Aws, "{name}");
        }
        for name in ["n2-standard-4", "e2-small", "custom-4-8192", "c3d-highmem-16-lssd"] {
            assert_eq!(Cloud::of_type_name(name.into()), Cloud::Gcp, "{name}");
        }
        for name in ["Standard_D4s_v5", "standard_ds2_v2", "Standard_E8-4s_v5"] {
            assert_eq!(Cloud::of_type_name(name.into()), Cloud::Azure, "{name}");
        }
        for name in ["s-2vcpu-4gb", "g6-standard-2", "g1.2", "ecs.g7.large", "large"] {
            assert_eq!(Cloud::of_type_name(name.into()), Cloud::Generic, "{name}");
        }
    }
}
