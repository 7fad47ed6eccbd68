//! One change that might save money. Only a replay tells whether it does.

use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::Pool;
use crate::input::Variant;
use crate::input::events::Patch;

/// What a change asks of the workloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// Only that pods move, within the rules that they have.
    Safe,
    /// Other sizes of nodes or pods, or fewer protections.
    Balanced,
    /// Spot, another architecture or another autoscaler.
    Bold,
}

impl Risk {
    pub const ALL: [Self; 3] = [Self::Safe, Self::Balanced, Self::Bold];

    pub fn name(self) -> &'static str {
        ["safe", "balanced", "bold"][self as usize]
    }
}

#[derive(Clone, Serialize)]
pub struct Idea {
    pub title: String,
    /// What has to be true of the workloads, which no dump shows.
    pub condition: Option<String>,
    #[serde(flatten)]
    pub variant: Variant,
    pub risk: Risk,
    /// What it decides. Two ideas that decide the same thing are alternatives.
    #[serde(skip)]
    decides: Vec<String>,
}

impl Idea {
    pub(super) fn new(title: String, variant: Variant) -> Self {
        Self { variant: variant.named(&title), title, condition: None, risk: Risk::Safe, decides: Vec::new() }
    }

    pub(super) fn patch(title: String, kind: &str, name: &str, merge: Value) -> Self {
        Self::new(title, Variant::patching(Patch { kind: kind.into(), name: name.into(), merge }))
    }

    pub(super) fn of_pool(pool: &Pool, what: &str, spec: Value) -> Self {
        Self::patch(format!("Let pool {} {what}", pool.name), "NodePool", &pool.name, json!({"spec": spec}))
    }

    pub(super) fn risking(self, risk: Risk) -> Self {
        Self { risk, ..self }
    }

    pub(super) fn deciding(mut self, what: impl Into<String>) -> Self {
        self.decides.push(what.into());
        self
    }

    pub(super) fn excludes(&self, other: &Self) -> bool {
        self.decides.iter().any(|what| other.decides.contains(what))
    }

    pub(super) fn provided(self, condition: impl Into<String>) -> Self {
        Self { condition: Some(condition.into()), ..self }
    }
}
