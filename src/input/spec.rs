//! What loading gives: the clusters, and all else that a run of them needs or has to tell.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::bill::Tariff;
use super::expect::Expectation;
use super::history::Observation;
use super::inputs::Inputs;
use super::source::Source;
use super::subject::Subject;
use super::usage::ContainerUsage;
use super::variants::Variant;
use super::warnings::Findings;
use crate::cluster::MemberId;
use crate::diagnostics::Warning;
use crate::objects::{Span, Sym};
use crate::sim::fleet::Fleet;
use crate::sim::pricing::Pricing;
use crate::sim::settings::Settings;

/// For the commands that take no fleet.
pub const ONE_CLUSTER_ONLY: &str = "this scenario is a fleet, and this command is for one cluster";

pub struct Loaded {
    pub fleet: Fleet,
    pub spec: RunSpec,
}

#[derive(Clone, Debug)]
pub struct RunSpec {
    pub duration: Span,
    pub step: Span,
    /// At the beginning. In a fleet, those of a member that gives none of its own.
    pub settings: Settings,
    pub description: Option<String>,
    pub subject: Subject,
    /// The scenario's.
    pub variants: IndexMap<String, Variant>,
    pub expect: Vec<Expectation>,
    /// For those that have a snapshot.
    pub members: BTreeMap<MemberId, Arc<MemberInputs>>,
    /// All that was read, so that no output overwrites it.
    pub files: Vec<Source>,
    pub(super) scenario: Option<Source>,
    pub(super) inputs: Inputs,
    pub(super) warnings: LoadWarnings,
}

/// What one cluster's files hold beside the cluster.
#[derive(Debug)]
pub struct MemberInputs {
    pub tariff: Arc<Tariff>,
    pub kinds: BTreeMap<Sym, u64>,
    pub unread_kinds: Vec<Sym>,
    pub findings: Findings,
    pub usage: Vec<ContainerUsage>,
    pub observed: Vec<Observation>,
}

/// They are kept apart by what they rest on, so that further events change only their own part.
#[derive(Clone, Debug, Default)]
pub(super) struct LoadWarnings {
    pub of_events: Vec<Warning>,
    /// Those that bear on where Karmada puts bindings.
    pub of_placement: Vec<Warning>,
    pub of_inputs: Vec<Warning>,
    /// Those that rest on all the events together.
    pub of_scripts: Vec<Warning>,
}

impl RunSpec {
    /// That of all its clusters' prices.
    pub fn currency(&self) -> Sym {
        self.members
            .values()
            .next()
            .map_or(Pricing::default().currency, |member| member.tariff.catalog.listing.currency)
    }

    /// Those that are known before the run.
    pub fn warnings(&self) -> Vec<Warning> {
        let LoadWarnings { of_events, of_placement, of_inputs, of_scripts } = &self.warnings;
        [of_events.as_slice(), of_placement, of_inputs, of_scripts].concat()
    }

    pub fn placement_warnings(&self) -> Vec<Warning> {
        [self.warnings.of_events.as_slice(), &self.warnings.of_placement].concat()
    }

    /// What a message about the scenario calls it.
    pub fn origin(&self) -> String {
        self.scenario.as_ref().map_or("--set".into(), Source::to_string)
    }
}
