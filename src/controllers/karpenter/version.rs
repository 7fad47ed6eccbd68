//! A release of Karpenter.

use std::fmt;
use std::str::FromStr;

use crate::objects::scalar_serde;

/// Patch releases are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    major: u8,
    minor: u16,
}

impl Version {
    pub const V0_29: Self = Self::new(0, 29);
    pub const V1_13: Self = Self::new(1, 13);
    pub const V1_14: Self = Self::new(1, 14);

    pub const fn new(major: u8, minor: u16) -> Self {
        Self { major, minor }
    }

    /// From `1.5.2`, `v0.37.0` or `1.8.0-rc.1`.
    pub fn of_tag(tag: &str) -> Option<Self> {
        let mut numbers = tag.strip_prefix('v').unwrap_or(tag).split(['.', '-']);
        let major = numbers.next()?.parse().ok().filter(|&major| major <= 1)?;
        Some(Self::new(major, numbers.next()?.parse().ok()?))
    }

    /// The release whose rules stand in for its own. NodePools took the place of Provisioners in v0.32.
    pub fn modelled(self) -> Self {
        if self < Self::new(0, 32) {
            Self::V0_29
        } else if self < Self::V1_14 {
            Self::V1_13
        } else {
            Self::V1_14
        }
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Self::of_tag(text) {
            Some(version) if text.starts_with('v') => Ok(version),
            // YAML reads a bare 1.10 as the number 1.1.
            Some(version) => Err(format!("a version begins with a v; did you mean `{version}`?")),
            None => Err(format!("{text:?} is not a version of Karpenter, such as v1.13")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}", self.major, self.minor)
    }
}

scalar_serde!(Version, "a version such as v1.13");
