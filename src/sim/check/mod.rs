//! A slow, plain checker. It follows the journal in books of its own and recounts everything from the objects,
//! so that a fault in one of the engine's indexes or shortcuts cannot hide itself.

mod accounts;
mod binding;
mod books;
mod disruption;
#[cfg(test)]
mod tests;

use std::fmt;

use self::books::Books;
use super::Simulation;
use super::journal::{Change, Entry};
use super::picture::Picture;
use super::replay::Observer;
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
    /// Each pod and node goes through its stages in order, and nothing is left on a node that is gone.
    Lifecycle,
    Replicas,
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

type Finding = Result<(), (Invariant, String)>;

fn require(holds: bool, invariant: Invariant, detail: impl FnOnce() -> String) -> Finding {
    if holds { Ok(()) } else { Err((invariant, detail())) }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the check of {:?} failed after {}: {}", self.invariant, self.elapsed, self.detail)
    }
}

impl std::error::Error for Breach {}

#[derive(Default)]
pub struct Checker {
    books: Books,
    /// Rules that the snapshot arrived breaking. They are nobody's fault here, so they are only reported.
    pub inherited: Vec<Warning>,
}

impl Checker {
    fn follow(&mut self, simulation: &Simulation, entries: &[Entry], picture: &Picture) -> Finding {
        for entry in entries {
            match &entry.change {
                Change::PodBound(pod, node) => binding::check(&self.books, simulation, *pod, *node)?,
                Change::PodStopping(pod, cause) => disruption::check_eviction(&self.books, simulation, *pod, *cause)?,
                Change::Command(command) => disruption::check_command(&self.books, simulation, command)?,
                _ => {}
            }
            self.books.enter(simulation.cluster(), entry)?;
        }
        if !simulation.is_started() {
            self.inherited = binding::already_broken(&self.books, simulation.cluster());
        }
        accounts::check(&self.books, simulation, picture)
    }
}

impl Observer for Checker {
    fn instant(&mut self, simulation: &Simulation, entries: &[Entry], picture: &Picture) -> anyhow::Result<()> {
        let elapsed = simulation.now() - simulation.start();
        Ok(self.follow(simulation, entries, picture).map_err(|(invariant, detail)| Breach {
            invariant,
            elapsed,
            detail,
        })?)
    }
}
