//! Whatever affects an answer and is missing, guessed or not modelled.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Scripts rely on these names, so a variant is never renamed or given another meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    // Of the run.
    EventMatchedNothing,
    PatchNotApplied,
    PatchDropsContainers,
    RolloutImpossible,
    RolloutLimitsIgnored,
    RolloutOnDelete,
    NodeGroupSoldOut,
    StorageClassAssumed,
    PriceLimitReached,
    LaunchFailed,
    PodNotCreated,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Warning {
    pub code: Code,
    /// One or more whole sentences.
    pub message: String,
}

impl Warning {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
