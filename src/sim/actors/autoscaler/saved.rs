//! The autoscaler's timers in a saved snapshot. Its nodes on their way out show by their taint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ClusterAutoscaler;
use crate::controllers::autoscaler::{Backoff, GroupPart, NamePattern, Priority};
use crate::objects::{Sym, Time};
use crate::sim::world::World;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SavedAutoscaler {
    pub priorities: BTreeMap<Priority, Vec<NamePattern>>,
    next_loop: Option<Time>,
    unneeded: Vec<(Sym, Time)>,
    /// By group and zone.
    backoffs: Vec<(Sym, Option<Sym>, Backoff)>,
    last_scale_up: Option<Time>,
    last_deletion: Option<Time>,
    last_failure: Option<Time>,
}

impl ClusterAutoscaler {
    pub(super) fn saved(&self, world: &World) -> SavedAutoscaler {
        let (cluster, memory) = (&world.cluster, &self.memory);
        let awake = Self { rest: None, ..self.clone() };
        SavedAutoscaler {
            priorities: world.settings.autoscaler.priorities.clone(),
            next_loop: Some(awake.next_loop_that_matters(world)),
            unneeded: memory.unneeded.iter().map(|(&node, &since)| (cluster.nodes[node].name, since)).collect(),
            backoffs: memory
                .backoffs
                .iter()
                .map(|(part, &backoff)| (cluster.groups[part.group].name, part.zone, backoff))
                .collect(),
            last_scale_up: memory.last_scale_up,
            last_deletion: memory.last_deletion,
            last_failure: memory.last_failure,
        }
    }

    pub(super) fn resume(&mut self, saved: &SavedAutoscaler, world: &World) {
        let (cluster, memory) = (&world.cluster, &mut self.memory);
        self.next_loop =
            saved.next_loop.unwrap_or(world.now).clamp(world.now, world.now + world.settings.autoscaler.scan_interval);
        memory
            .unneeded
            .extend(saved.unneeded.iter().filter_map(|&(name, since)| Some((cluster.find_node(name)?, since))));
        let of_group =
            |&(name, zone, backoff): &_| Some((GroupPart { group: cluster.find_group(name)?, zone }, backoff));
        memory.backoffs.extend(saved.backoffs.iter().filter_map(of_group));
        (memory.last_scale_up, memory.last_deletion, memory.last_failure) =
            (saved.last_scale_up, saved.last_deletion, saved.last_failure);
        memory.has_looped = true;
    }
}
