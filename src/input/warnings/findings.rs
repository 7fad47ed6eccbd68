//! What the audit hands to `inspect` as facts.

use serde::Serialize;

use crate::input::deployed::Controllers;
use crate::objects::Sym;

/// The warnings that `inspect` lists apart.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub missing_kinds: Vec<MissingKinds>,
    /// For a shell: it fetches what the snapshot lacks.
    pub dump_command: Option<String>,
    pub unpriced: Vec<Unpriced>,
    pub controllers: Controllers,
    #[serde(skip)]
    pub budget_holes: Vec<BudgetHole>,
}

#[derive(Debug, Clone)]
pub struct BudgetHole {
    pub pool: Sym,
    pub message: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct MissingKinds {
    pub(super) kinds: &'static str,
    pub(super) effect: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unpriced {
    /// A type, or one offering of it.
    pub what: String,
    pub nodes: usize,
}

impl MissingKinds {
    pub fn sentence(&self) -> String {
        format!("The snapshot has no {}: {}.", self.kinds, self.effect)
    }
}
