//! Shares an increase among similar groups.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/processors/nodegroupset/`.

use super::Context;
use super::census::Tally;
use super::templates::Template;
use crate::cloud::node_labels::GROUP_LABELS;
use crate::cluster::Resources;
use crate::objects::{Sym, keys};

const MEMORY_TOLERANCE: f64 = 0.015;
const ROOM_TOLERANCE: f64 = 0.05;
/// The clouds' own labels that differ between groups of one kind.
const IGNORED_LABELS: [&str; 9] = [
    "alpha.eksctl.io/instance-id",
    "k8s.amazonaws.com/eniConfig",
    "lifecycle",
    "poolName",
    "resourceNameSuffix",
    "kubernetes.azure.com/node-image-version",
    "kubernetes.azure.com/consolidated-additional-properties",
    "aksEngineVersion",
    "orchestrator",
];

fn is_within(one: i64, other: i64, tolerance: f64) -> bool {
    one.abs_diff(other) as f64 <= one.max(other) as f64 * tolerance
}

fn agree(one: &Resources, other: &Resources, tolerance: impl Fn(Sym) -> f64) -> bool {
    one.iter().chain(other.iter()).all(|(name, _)| is_within(one.get(name), other.get(name), tolerance(name)))
}

pub(super) fn are_similar(context: &Context, one: &Template, other: &Template) -> bool {
    let (settings, [own, theirs]) = (context.settings, [one, other].map(|template| &template.node.class.labels));
    if !settings.balancing_label.is_empty() {
        return settings
            .balancing_label
            .iter()
            .map(|key| Sym::new(key))
            .all(|key| own.has(key) && own.get(key) == theirs.get(key));
    }
    let is_ignored = |key: Sym| {
        [*keys::ZONE, *keys::REGION, *keys::ZONE_ID].contains(&keys::successor(key))
            || keys::csi_zone_labels().contains(&key)
            || GROUP_LABELS.iter().chain(&IGNORED_LABELS).any(|&known| key == known)
            || settings.balancing_ignore_label.iter().any(|known| key == known.as_str())
    };
    agree(&one.capacity, &other.capacity, |name| if name == *keys::MEMORY { MEMORY_TOLERANCE } else { 0.0 })
        && agree(&one.node.allocatable, &other.node.allocatable, |_| ROOM_TOLERANCE)
        && agree(&without_slots(one.free(context.cluster)), &without_slots(other.free(context.cluster)), |_| {
            ROOM_TOLERANCE
        })
        && own.iter().chain(theirs.iter()).all(|(key, _)| own.get(key) == theirs.get(key) || is_ignored(key))
}

fn without_slots(mut resources: Resources) -> Resources {
    resources.pods = 0;
    resources
}

/// How many of `nodes` go to each of these parts, the winner first. Each node goes to the first of the smallest.
pub(super) fn share(parts: &[Tally], places: &[usize], nodes: usize) -> Vec<(usize, usize)> {
    let mut line = Vec::from_iter(
        places.iter().map(|&place| (place, parts[place].size)).filter(|&(place, _)| parts[place].room() > 0),
    );
    let mut left = nodes.min(places.iter().fold(0, |room: usize, &place| room.saturating_add(parts[place].room())));
    line.sort_by_key(|&(_, size)| size);
    let (mut head, mut turn) = (0, 0);
    while left > 0 {
        if line[turn].1 < parts[line[turn].0].max {
            line[turn].1 += 1;
            left -= 1;
        } else {
            line.swap(head, turn);
            head += 1;
        }
        turn = if line.get(turn + 1).is_some_and(|next| line[turn].1 > next.1) { turn + 1 } else { head };
    }
    line.into_iter().map(|(place, size)| (place, size - parts[place].size)).filter(|&(_, added)| added > 0).collect()
}
