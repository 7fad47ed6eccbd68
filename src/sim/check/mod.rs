//! A slow, plain checker. It follows the journal in books of its own and recounts everything from the objects,
//! so that a fault in one of the engine's indexes or shortcuts cannot hide itself.

mod accounts;
mod autoscaler;
mod binding;
mod books;
mod disruption;
mod fargate;
mod jobs;
mod launch;
mod nodes;
mod rollouts;
#[cfg(test)]
mod tests;

use std::fmt;

use self::books::Books;
use self::jobs::JobBooks;
use super::Simulation;
use super::journal::{Change, NodeCause, Origin, PodCause};
use super::observer::Observer;
use super::picture::Picture;
use crate::cluster::{MemberId, Table};
use crate::diagnostics::Warning;
use crate::objects::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    Capacity,
    Taints,
    NodeAffinity,
    HostPorts,
    VolumeReach,
    AttachLimit,
    Spread,
    PodAffinity,
    PodAntiAffinity,
    MaxPerNode,
    Pdb,
    DoNotDisrupt,
    Budget,
    NodeClass,
    GroupBounds,
    SafeToEvict,
    Fargate,
    NoExecute,
    DeadNode,
    MultiAttach,
    /// Each pod and node goes through its stages in order, and nothing is left on a node that is gone.
    Lifecycle,
    Replicas,
    /// A rollout keeps to its strategy.
    Rollout,
    Job,
    /// What the engine keeps, and what is reported, equals a recount.
    Counts,
    Ledger,
}

/// A rule that the simulation has broken, which is a fault in sandtable.
#[derive(Debug)]
pub struct Breach {
    pub invariant: Invariant,
    pub elapsed: Span,
    detail: String,
}

type CheckResult = Result<(), (Invariant, String)>;

fn require(holds: bool, invariant: Invariant, detail: impl FnOnce() -> String) -> CheckResult {
    if holds { Ok(()) } else { Err((invariant, detail())) }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the check of {:?} failed after {}: {}", self.invariant, self.elapsed, self.detail)
    }
}

impl std::error::Error for Breach {}

#[derive(Default)]
struct Checker {
    books: Books,
    sizes: rollouts::Sizes,
    jobs: JobBooks,
    /// Rules that the snapshot arrived breaking. They are nobody's fault here, so they are only reported.
    inherited: Vec<Warning>,
}

impl Checker {
    fn follow(&mut self, simulation: &Simulation, picture: &Picture) -> CheckResult {
        self.books.begin_instant(simulation.journal());
        for entry in simulation.journal() {
            match &entry.change {
                Change::PodBound(pod, node) if fargate::is_its_pod(&self.books, *pod) => {
                    fargate::check_binding(&self.books, simulation.cluster(), *pod, *node)?
                }
                Change::PodBound(pod, node) => binding::check(&self.books, simulation, *pod, *node)?,
                Change::PodStopping(pod, PodCause::RolledOut) => {
                    rollouts::check_retirement(&self.books, simulation, *pod)?
                }
                Change::PodStopping(pod, cause) => disruption::check_eviction(&self.books, simulation, *pod, *cause)?,
                Change::PodStarted(pod) => nodes::check_start(&self.books, simulation, *pod)?,
                Change::Command(command) => disruption::check_command(&self.books, simulation, command)?,
                Change::NodeAdded(node, _, Origin::ScaledUp(_)) => {
                    autoscaler::check_launch(&self.books, simulation, *node)?
                }
                Change::DrainBegun(node, NodeCause::ScaledDown) => {
                    autoscaler::check_removal(&self.books, simulation, *node)?
                }
                Change::NodeAdded(node, _, origin) => launch::check(simulation, *node, *origin)?,
                _ => {}
            }
            self.jobs.enter(simulation, entry)?;
            self.books.enter(simulation.cluster(), entry)?;
        }
        if !simulation.is_started() {
            self.inherited = binding::already_broken(&self.books, simulation.cluster());
        }
        self.sizes.check(&self.books, simulation)?;
        accounts::check(&self.books, simulation, picture)?;
        if !simulation.is_started() {
            return Ok(());
        }
        nodes::check(&self.books, simulation)?;
        fargate::check(&self.books, simulation.cluster())?;
        jobs::check(&self.books, simulation)
    }
}

/// One checker for each member.
#[derive(Default)]
pub struct Checkers(Table<MemberId, Checker>);

impl Checkers {
    /// The rules that the snapshots arrived breaking.
    pub fn inherited(&self) -> impl Iterator<Item = (MemberId, Warning)> {
        self.0.iter().flat_map(|(id, checker)| checker.inherited.iter().map(move |warning| (id, warning.clone())))
    }
}

impl Observer for Checkers {
    fn member_instant(&mut self, member: MemberId, simulation: &Simulation, picture: &Picture) -> anyhow::Result<()> {
        let elapsed = simulation.now() - simulation.start();
        let finding = self.0.entry(member).follow(simulation, picture);
        Ok(finding.map_err(|(invariant, detail)| Breach { invariant, elapsed, detail })?)
    }
}
