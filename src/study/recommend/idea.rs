//! One change that might save money. Only a replay tells whether it does.

use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::Pool;
use crate::input::Variant;
use crate::input::events::Patch;

#[derive(Clone, Serialize)]
pub struct Idea {
    pub title: String,
    /// What has to be true of the workloads, which no dump shows.
    pub condition: Option<String>,
    #[serde(flatten)]
    pub variant: Variant,
}

impl Idea {
    pub(super) fn new(title: String, variant: Variant) -> Self {
        Self { variant: variant.named(&title), title, condition: None }
    }

    pub(super) fn patch(title: String, kind: &str, name: &str, merge: Value) -> Self {
        Self::new(title, Variant::patching(Patch { kind: kind.into(), name: name.into(), merge }))
    }

    pub(super) fn of_pool(pool: &Pool, what: &str, spec: Value) -> Self {
        Self::patch(format!("Let pool {} {what}", pool.name), "NodePool", &pool.name, json!({"spec": spec}))
    }

    pub(super) fn provided(self, condition: impl Into<String>) -> Self {
        Self { condition: Some(condition.into()), ..self }
    }
}
