//! Every change on the fleet's control plane. Each member has a journal of its own.

use std::sync::Arc;

use serde::Serialize;

use crate::cluster::karmada::{BindingFailure, Key};
use crate::cluster::{BindingId, MemberId};
use crate::diagnostics::Warning;
use crate::objects::karmada::Share;
use crate::objects::{Sym, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: Time,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A scenario's event, in words.
    Event(Arc<str>),
    Warning(Arc<Warning>),
    Queued(BindingId, QueueCause),
    /// The first for a binding comes before any other entry about it.
    Binding(BindingId, Arc<BindingFacts>),
    /// The scheduler has given it another result.
    Scheduled(BindingId),
    Evicted(BindingId, Sym),
    /// The cluster that it was evicted from is cleared.
    Purged(BindingId, Sym, Purge),
    Work(BindingId, MemberId, Work),
    Readiness(MemberId, Readiness),
}

impl Change {
    pub fn binding(&self) -> Option<BindingId> {
        match *self {
            Self::Queued(id, _) | Self::Binding(id, _) | Self::Scheduled(id) => Some(id),
            Self::Evicted(id, _) | Self::Purged(id, ..) | Self::Work(id, ..) => Some(id),
            Self::Event(_) | Self::Warning(_) | Self::Readiness(..) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purge {
    /// The binding is healthy in its other clusters.
    Moved,
    TimedOut,
    /// Its task says `suppressDeletion: false`.
    Confirmed,
}

/// What queued a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueCause {
    StartUp,
    Created,
    Replicas,
    Spec,
    Rebalance,
    Evicted(Sym),
    EvictionOver(Sym),
    /// Writing `spec.clusters` raises its generation.
    OwnResult,
    Retry,
    ClusterLabels(Sym),
    ClusterSpec(Sym),
    ClusterDeletion(Sym),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BindingFacts {
    pub name: Sym,
    pub workload: Key,
    /// As its spec has them.
    pub replicas: u32,
    /// Over all clusters.
    pub desired: u64,
    pub clusters: Vec<Share>,
    pub affinity: Option<Sym>,
    pub failure: Option<BindingFailure>,
}

/// One binding's replicas in one cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub wanted: u32,
    pub running: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Readiness {
    #[default]
    Ready,
    Down,
    /// Not joined yet, or left.
    Outside,
}

impl Readiness {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Down => "down",
            Self::Outside => "outside",
        }
    }
}
