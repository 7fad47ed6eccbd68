//! The options of Karpenter's that change what it takes an instance type to be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ProviderOptions {
    pub memory_overhead: MemoryOverhead,
    /// Network interfaces that give no addresses to pods.
    pub reserved_enis: u8,
    pub ignores_overlays: bool,
}

/// The share of a type's memory that is taken to go to the hypervisor and the kernel, such as 0.075.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct MemoryOverhead(f64);

impl MemoryOverhead {
    /// In bytes. The overhead is rounded up to a mebibyte.
    pub fn taken_from(self, mib: i64) -> i64 {
        (mib - (mib as f64 * self.0).ceil() as i64) << 20
    }
}

impl Default for MemoryOverhead {
    fn default() -> Self {
        Self(0.075)
    }
}

impl TryFrom<f64> for MemoryOverhead {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        if (0.0..1.0).contains(&share) { Ok(Self(share)) } else { Err(format!("{share} is not a share such as 0.075")) }
    }
}
