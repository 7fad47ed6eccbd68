//! What each part of the audit looks at, and where it puts what it finds.

use std::fmt::Display;

use super::findings::Findings;
use crate::cluster::{BuildNotes, Cluster};
use crate::controllers::scheduler::Profiles;
use crate::diagnostics::{Code, Warning};
use crate::objects::{Snapshot, Time};
use crate::sim::settings::Settings;

pub struct Audit<'a> {
    pub snapshot: &'a Snapshot,
    pub cluster: &'a Cluster,
    pub notes: &'a BuildNotes,
    pub settings: &'a Settings,
    pub profiles: &'a Profiles,
    pub now: Time,
    /// The descheduler has no policy, and nothing says that it should have none.
    pub lacks_policy: bool,
    pub warnings: &'a mut Vec<Warning>,
    pub findings: &'a mut Findings,
}

impl Audit<'_> {
    pub(super) fn about<T: Display>(&mut self, code: Code, noun: &str, items: impl IntoIterator<Item = T>, what: &str) {
        self.warnings.extend(Warning::about(code, noun, items, what));
    }
}
