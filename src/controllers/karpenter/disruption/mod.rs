//! Karpenter's disruption: finds nodes to delete or replace, because they are empty, underused or drifted.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/disruption/controller.go`,
//! `pkg/controllers/disruption/validation.go` and `pkg/controllers/disruption/balanced.go`.

mod assessment;
mod blocks;
mod candidates;
mod consolidation;
mod methods;

use rustc_hash::FxHashSet;

pub use assessment::{Assessment, Detail};
pub use blocks::{DisruptionBlock, protection, tightest_budget};
pub use consolidation::{SPOT_TYPES_NEEDED, Unconsolidatable};
pub use methods::{Search, SearchStep, Timeout};

use self::candidates::{Candidate, Candidates};
use super::provisioning::{Launch, Packing, PackingRequest, Provisioner, next_release};
use super::{KarpenterSettings, Method};
use crate::cluster::{Cluster, Id, NodeId, PoolId, Price, Table, TypeSet};
use crate::controllers::dice::Dice;
use crate::objects::{ConsolidationPolicy, Time, stir};

/// The least score that the Balanced policy accepts.
pub const BALANCED_THRESHOLD: f64 = 0.5;
const REMEMBERED_TRIALS: usize = 50_000;

#[derive(Clone, Debug)]
pub struct Command {
    pub method: Method,
    pub nodes: Vec<NodeId>,
    pub launches: Vec<Launch>,
    /// The existing nodes that are to take their pods.
    pub destinations: Vec<NodeId>,
    /// The types among which the first replacement was chosen.
    options: Option<TypeSet>,
}

impl Command {
    fn removing(method: Method, nodes: Vec<NodeId>) -> Self {
        Self { method, nodes, launches: Vec::new(), destinations: Vec::new(), options: None }
    }

    pub fn saving(&self, cluster: &Cluster) -> Price {
        let removed: Price = self.nodes.iter().map(|&node| cluster.nodes[node].price()).sum();
        removed - self.launches.iter().map(|launch| launch.price).sum()
    }
}

/// While the cluster stays at `version`, no candidate and no budget changes before `until`.
#[derive(Clone, Debug)]
struct Unchanged {
    version: u64,
    until: Time,
    /// The nodes that a method has tried on their own meanwhile.
    tried: FxHashSet<(NodeId, Method)>,
}

/// What the current pass has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassEffort {
    pub ran_trial: bool,
    /// Whether it tried, on its own, a node that no pass had tried since the cluster last changed.
    pub tried_new_node: bool,
}

#[derive(Clone, Debug)]
pub struct Disruptor {
    settings: KarpenterSettings,
    dice: Dice,
    candidates: Candidates,
    /// How many passes have run a trial. Ties among candidates are drawn anew after each.
    shuffles: u64,
    effort: PassEffort,
    /// Pools that the last search for single nodes did not get to.
    unseen_pools: Vec<PoolId>,
    unchanged: Option<Unchanged>,
    /// A cache: a hash of each trial that failed, with all that it depended on.
    failed: FxHashSet<u64>,
}

impl Disruptor {
    pub fn new(settings: KarpenterSettings, dice: Dice) -> Self {
        let (candidates, unseen_pools, failed) = Default::default();
        Self {
            settings,
            dice,
            candidates,
            shuffles: 0,
            effort: PassEffort::default(),
            unseen_pools,
            unchanged: None,
            failed,
        }
    }

    /// The first command of a pass that takes no time.
    pub fn next_command(&mut self, cluster: &Cluster, provisioner: &mut Provisioner, now: Time) -> Option<Command> {
        self.settings.rules().methods.iter().find_map(|&method| {
            let mut search = self.begin(cluster, method, now, Timeout::None)?;
            loop {
                match self.step(cluster, provisioner, &mut search, now) {
                    SearchStep::Tried => {}
                    SearchStep::Found(command) => return Some(command),
                    SearchStep::Exhausted { .. } => return None,
                }
            }
        })
    }

    pub fn begin_pass(&mut self, cluster: &Cluster, now: Time) {
        self.shuffles += u64::from(std::mem::take(&mut self.effort).ran_trial);
        if self.unchanged_until(cluster, now).is_none() {
            self.candidates.catch_up(cluster, &self.settings);
            let until = self.candidates.next_change(now).min(blocks::next_budget_change(cluster, now));
            self.unchanged = Some(Unchanged { version: cluster.version(), until, tried: FxHashSet::default() });
        }
    }

    /// Until when time alone will change nothing, if nothing has changed since a pass began.
    pub fn unchanged_until(&self, cluster: &Cluster, now: Time) -> Option<Time> {
        self.unchanged
            .as_ref()
            .filter(|unchanged| unchanged.version == cluster.version() && now < unchanged.until)
            .map(|unchanged| unchanged.until)
    }

    pub fn effort(&self) -> PassEffort {
        self.effort
    }

    /// What is left of a command after its wait. Only consolidation that moves pods runs a trial for it.
    pub fn validate(
        &mut self,
        cluster: &Cluster,
        provisioner: &mut Provisioner,
        mut command: Command,
        now: Time,
    ) -> Option<Command> {
        self.candidates.catch_up(cluster, &self.settings);
        let (method, proposed) = (command.method, command.nodes.len());
        let mut allowed: Table<PoolId, u32> = cluster
            .pools
            .ids()
            .map(|pool| blocks::allowed_disruptions(cluster, &self.settings, pool, method.reason(), now))
            .collect();
        // A node that has become empty meanwhile is still a candidate for a multi-node command.
        let as_method = if method == Method::MultiNodeConsolidation { Method::SingleNodeConsolidation } else { method };
        command.nodes.retain(|&node| {
            let Some(candidate) = self.candidates.of(node) else { return false };
            let is_valid = allowed[candidate.pool] > 0
                && candidate.suits(&self.settings, as_method, now)
                && self.is_unblocked(cluster, node, method, now);
            allowed[candidate.pool] -= u32::from(is_valid);
            is_valid
        });
        if method == Method::Emptiness || command.nodes.len() < proposed {
            return (method == Method::Emptiness && !command.nodes.is_empty()).then_some(command);
        }
        let packing = provisioner.pack(cluster, &consolidation::request(&self.settings, method, &command.nodes, now));
        consolidation::check_placements(cluster, method, &command.nodes, &packing).ok()?;
        let still_holds = match (&command.options, packing.planned.first()) {
            (Some(chosen), Some(fresh)) => chosen.is_subset(&fresh.types),
            (chosen, fresh) => chosen.is_none() && fresh.is_none(),
        };
        still_holds.then_some(command)
    }

    /// Drift is not validated, and its nodes or its budget may have gone while its trial ran.
    pub fn may_execute(&self, cluster: &Cluster, command: &Command, now: Time) -> bool {
        let allowed =
            |pool| blocks::allowed_disruptions(cluster, &self.settings, pool, command.method.reason(), now) > 0;
        command.nodes.iter().all(|&node| blocks::disruptable_pool(cluster, node).is_ok_and(allowed))
    }

    fn is_unblocked(&self, cluster: &Cluster, node: NodeId, method: Method, now: Time) -> bool {
        if let Some(candidate) = self.candidates.of(node).filter(|own| !own.may_be_held && !cluster.plain) {
            return candidate.is_ripe(method, now);
        }
        blocks::of_node(cluster, &self.settings, node, method, now).is_none()
            && !blocks::is_held_by_pods(cluster, &self.settings, node, method, now)
    }

    fn attempt(
        &mut self,
        cluster: &Cluster,
        provisioner: &mut Provisioner,
        method: Method,
        nodes: &[NodeId],
        now: Time,
    ) -> Option<Command> {
        if let ([node], Some(unchanged)) = (nodes, &mut self.unchanged) {
            self.effort.tried_new_node |= unchanged.tried.insert((*node, method));
        }
        if !nodes.iter().all(|&node| cluster.nodes[node].is_staying()) {
            return None;
        }
        let ceiling =
            (!method.rotates() && !cluster.plain).then(|| consolidation::ceiling(cluster, &self.settings, nodes));
        let request = PackingRequest { ceiling, ..consolidation::request(&self.settings, method, nodes, now) };
        if provisioner.is_hopeless(cluster, &request) {
            return None;
        }
        let key = self.cache_key(cluster, method, &request);
        if !cluster.plain && self.failed.contains(&key) {
            return None;
        }
        let packing = provisioner.pack_trial(cluster, &request);
        let command = packing.and_then(|packing| self.judge(cluster, provisioner, method, nodes, &packing).ok());
        if command.is_none() && self.failed.insert(key) && self.failed.len() > REMEMBERED_TRIALS {
            self.failed.clear();
        }
        command
    }

    fn cache_key(&self, cluster: &Cluster, method: Method, request: &PackingRequest) -> u64 {
        // Where the time matters, so does when each node last saw a pod event, which the digest leaves out.
        let moment = request.settled_by.map_or(0, |now| {
            stir(cluster.version(), (self.unchanged_until(cluster, now).unwrap_or(now) - Time::Y2K).as_micros() as u64)
        });
        let candidates = request.without.iter().map(|node| stir(method.rotates().into(), node.index() as u64));
        let release = next_release(cluster, if request.leaves_stuck_pods { request.without } else { &[] }, request.now);
        let moment =
            if release == Time::NEVER { moment } else { stir(moment, (release - Time::Y2K).as_micros() as u64) };
        stir(stir(cluster.digest(), moment), candidates.fold(0, u64::wrapping_add))
    }

    fn judge(
        &self,
        cluster: &Cluster,
        provisioner: &Provisioner,
        method: Method,
        nodes: &[NodeId],
        packing: &Packing,
    ) -> Result<Command, Unconsolidatable> {
        let command = consolidation::judge(cluster, provisioner, method, nodes, packing)?;
        let is_balanced = |&pool: &PoolId| cluster.pools[pool].policy() == ConsolidationPolicy::Balanced;
        let pools = cluster
            .pools
            .ids()
            .filter(|_| self.settings.rules().balanced_policy && !method.rotates())
            .filter(is_balanced);
        let lowest = pools.filter_map(|pool| self.balanced_score(cluster, &command, pool)).min_by(f64::total_cmp);
        lowest
            .filter(|&score| score < BALANCED_THRESHOLD)
            .map_or(Ok(command), |score| Err(Unconsolidatable::NotWorthIt(score)))
    }

    /// The share of the pool's cost that is saved, over the share of its pods that is disrupted.
    fn balanced_score(&self, cluster: &Cluster, command: &Command, pool: PoolId) -> Option<f64> {
        let price = |node: &NodeId| cluster.nodes[*node].price().as_f64();
        let own: Vec<_> =
            command.nodes.iter().filter(|&&node| cluster.nodes[node].pool() == Some(pool)).copied().collect();
        // In millionths, so that the sums do not depend on the order of the candidates.
        let weight = |candidate: &Candidate| (candidate.weight * 1e6) as i64;
        let removed: i64 = own.iter().filter_map(|&node| self.candidates.of(node)).map(weight).sum();
        let all: i64 = self.candidates.all.iter().filter(|candidate| candidate.pool == pool).map(weight).sum();
        let saving = command.saving(cluster).as_f64() * own.iter().map(price).sum::<f64>()
            / command.nodes.iter().map(price).sum::<f64>();
        let score = (saving / cluster.pools[pool].totals.price.as_f64()) / (removed as f64 / all as f64);
        (!own.is_empty()).then_some(if score.is_nan() { 0.0 } else { score })
    }
}
