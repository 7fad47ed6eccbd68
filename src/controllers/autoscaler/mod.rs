//! Cluster Autoscaler 1.34: one loop, from the cluster and what earlier loops left, to the groups that grow and the nodes
//! that go. It judges by kube-scheduler's filters.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/static_autoscaler.go`.

mod assessment;
mod balancing;
mod census;
mod drainability;
mod estimator;
mod expander;
mod memory;
mod pending;
mod scale_down;
mod scale_up;
mod search;
mod settings;
mod templates;

use std::cell::Cell;

pub use assessment::{Assessment, assess};
pub use census::GroupPart;
pub use drainability::{Hold, pods_to_move};
pub use memory::{Backoff, Memory};
pub use scale_down::{Kept, Removal, Verdict};
pub use scale_up::{GroupRefusal, Increase, PodFate};
pub use settings::{AutoscalerSettings, NamePattern, Priority};
pub use templates::Template;

use self::census::Census;
use self::search::Search;
use super::dice::{Dice, Purpose};
use super::scheduler::{Overlay, Scheduler};
use crate::cluster::{Cluster, NodeId, PodId};
use crate::objects::{Time, stir};

/// What one loop works from.
pub struct Context<'a> {
    pub cluster: &'a Cluster,
    pub scheduler: &'a Scheduler,
    pub settings: &'a AutoscalerSettings,
    pub now: Time,
    dice: Dice,
    /// The first moment at which the clock alone would give some test of this loop another answer.
    next_threshold: Cell<Time>,
}

/// What one loop finds and does.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    /// So many nodes are unready that it does nothing.
    pub is_unhealthy: bool,
    pub increases: Vec<Increase>,
    /// Of every pending pod that it looks at.
    pub fates: Vec<(PodId, PodFate)>,
    /// Of every node that it looks at.
    pub verdicts: Vec<(NodeId, Verdict)>,
    /// No node goes before then, after a scale-up, a deletion or a failure.
    pub cooldown_until: Option<Time>,
    pub removals: Vec<Removal>,
    /// The nodes that get the soft taint, or lose it.
    pub soft_taints: Vec<(NodeId, bool)>,
    /// Until then, a loop on the same cluster finds the same and does nothing. `None` if the next may differ.
    pub rests_until: Option<Time>,
}

impl<'a> Context<'a> {
    pub fn new(
        cluster: &'a Cluster,
        scheduler: &'a Scheduler,
        settings: &'a AutoscalerSettings,
        dice: Dice,
        now: Time,
    ) -> Self {
        Self { cluster, scheduler, settings, now, dice, next_threshold: Cell::new(Time::NEVER) }
    }

    /// Every look at the clock goes through here, so that a loop which found nothing knows how long it may sleep.
    fn has_come(&self, moment: Time) -> bool {
        if moment > self.now {
            self.next_threshold.set(self.next_threshold.get().min(moment));
        }
        moment <= self.now
    }

    /// Upstream's order is that of Go's maps, which is another in each loop.
    fn draw(&self, object: u64) -> u64 {
        self.dice.draw(Purpose::AutoscalerOrder, stir((self.now - Time::Y2K).as_micros() as u64, object))
    }
}

pub fn run_once(context: &Context, memory: &mut Memory) -> Pass {
    let (mut pass, mut census) = (Pass::default(), Census::take(context));
    memory.forget_what_is_gone(context.cluster);
    if !census.is_healthy(context.settings) {
        memory.unneeded.clear();
        return Pass { is_unhealthy: true, rests_until: Some(context.next_threshold.get()), ..pass };
    }
    let templates = templates::of_groups(context, &census, memory);
    let (mut overlay, mut search) = (Overlay::new(context.cluster), Search::new(context, &census));
    let upcoming = pending::prepare(context, &census, &templates, &mut overlay);
    let waiting = pending::find_homeless(context, memory, &mut overlay, &mut search, &upcoming, &mut pass.fates);

    let are_new = pending::are_all_new(context, &waiting);
    let is_full =
        context.settings.max_nodes_total > 0 && census.schedulable >= context.settings.max_nodes_total as usize;
    let mut may_differ = !upcoming.is_empty();
    if is_full {
        pass.fates.extend(waiting.iter().map(|&pod| (pod, PodFate::ClusterFull)));
    } else if are_new {
        pass.fates.extend(waiting.iter().map(|&pod| (pod, PodFate::TooNew)));
    } else if !waiting.is_empty() {
        may_differ |= scale_up::plan(context, &mut census, memory, &templates, &overlay, &waiting, &mut pass);
    }
    if !pass.increases.is_empty() {
        memory.last_scale_up = Some(context.now);
    }
    if context.settings.scale_down_enabled {
        let is_held = are_new && !is_full;
        may_differ |= scale_down::plan(context, &census, memory, overlay, &mut search, is_held, &mut pass);
    }
    if context.settings.enforce_node_group_min_size {
        pass.increases.extend(scale_up::to_min_size(context, &mut census, memory, &templates));
    }
    let has_acted = !(pass.increases.is_empty() && pass.removals.is_empty() && pass.soft_taints.is_empty());
    pass.rests_until = (!may_differ && !has_acted && !search.has_used_chance).then(|| context.next_threshold.get());
    memory.has_looped = true;
    pass
}
