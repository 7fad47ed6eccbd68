//! What the autoscaler carries from one loop to the next.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/scaledown/{unneeded,unremovable}/nodes.go` and
//! `cluster-autoscaler/utils/backoff/exponential_backoff.go`.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::census::GroupPart;
use super::scale_down::Kept;
use super::settings::AutoscalerSettings;
use super::templates::Template;
use crate::cluster::{Cluster, NodeId, PodId, Stage};
use crate::objects::{Span, Time};

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Since when, in the order in which they were last tried.
    pub unneeded: IndexMap<NodeId, Time>,
    /// Until when each is left alone, and why it failed.
    pub unremovable: BTreeMap<NodeId, (Time, Kept)>,
    /// The nodes on their way out, and whether each had pods to move.
    pub leaving: BTreeMap<NodeId, bool>,
    pub backoffs: BTreeMap<GroupPart, Backoff>,
    pub last_scale_up: Option<Time>,
    pub last_deletion: Option<Time>,
    pub last_failure: Option<Time>,
    pub has_looped: bool,
    /// From when each terminating pod is passed over.
    pub overdue: FxHashMap<PodId, Time>,
    /// The node that each pod got in the loop before: as a pending pod, and as one that would have to move.
    pub(super) pending_hints: FxHashMap<PodId, NodeId>,
    pub(super) moving_hints: FxHashMap<PodId, NodeId>,
    /// The last that was made from a node of each group.
    pub(super) templates: BTreeMap<GroupPart, Arc<Template>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Backoff {
    pub since: Time,
    pub lasts: Span,
}

impl Memory {
    pub(super) fn forget_what_is_gone(&mut self, cluster: &Cluster) {
        self.unremovable.retain(|&node, _| cluster.nodes[node].stage != Stage::Gone);
        self.leaving.retain(|&node, _| cluster.nodes[node].stage != Stage::Gone);
    }

    /// After a launch has failed. Each further failure doubles the wait, until one is long enough ago to be forgotten.
    pub fn back_off(&mut self, part: GroupPart, settings: &AutoscalerSettings, now: Time) {
        let recent =
            self.backoffs.get(&part).filter(|last| now < last.since + settings.node_group_backoff_reset_timeout);
        let lasts = match recent {
            Some(last) if now < last.since + last.lasts => last.lasts,
            Some(last) => (last.lasts * 2).min(settings.max_node_group_backoff_duration),
            None => settings.initial_node_group_backoff_duration,
        };
        self.backoffs.insert(part, Backoff { since: now, lasts });
    }

    /// For a group whose nodes will be of another kind.
    pub fn forget_templates(&mut self) {
        self.templates.clear();
    }
}
