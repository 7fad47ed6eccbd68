//! The disruption methods, as searches that can pause after each trial, since trials take time.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/disruption/emptiness.go`,
//! `pkg/controllers/disruption/drift.go`, `pkg/controllers/disruption/multinodeconsolidation.go` and
//! `pkg/controllers/disruption/singlenodeconsolidation.go`.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::blocks::allowed_disruptions;
use super::candidates::Rank;
use super::{Command, Disruptor};
use crate::cluster::{Cluster, Id, NodeId, Pool, PoolId, Table};
use crate::controllers::dice::Purpose;
use crate::controllers::karpenter::Method;
use crate::controllers::karpenter::provisioning::Provisioner;
use crate::objects::{Span, Time, stir};

#[derive(Clone, Debug)]
pub struct Search {
    pub method: Method,
    deadline: Time,
    /// A search that a budget cut short does not show that the cluster is consolidated.
    constrained_by_budget: bool,
    state: SearchState,
}

#[derive(Clone, Debug)]
enum SearchState {
    /// The next step reports this command.
    Found(Command),
    NothingFound,
    /// Drift and expiry try one node after another.
    InTurn(VecDeque<NodeId>),
    /// Multi-node consolidation looks for the longest prefix that can go. `low` and `high` index a prefix's last node.
    Bisecting {
        nodes: Vec<NodeId>,
        low: usize,
        high: usize,
        best: Option<Command>,
    },
    /// Single-node consolidation takes one candidate from each pool in turn.
    TakingTurns {
        queues: VecDeque<PoolQueue>,
        unseen_pools: Vec<PoolId>,
    },
}

/// One pool's candidates, sorted only as far as they are taken.
#[derive(Clone, Debug)]
struct PoolQueue {
    pool: PoolId,
    waiting: BinaryHeap<Reverse<Rank>>,
}

/// Whether a search for consolidation gives up after a while.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timeout {
    AsUpstream,
    None,
}

pub enum SearchStep {
    /// A trial ran, and more is to come.
    Tried,
    Found(Command),
    Exhausted {
        /// Whether all was tried, so that there is no need to look again before something changes.
        is_complete: bool,
    },
}

impl Disruptor {
    /// `None` if the method has no candidates.
    pub fn begin(&mut self, cluster: &Cluster, method: Method, now: Time, timeout: Timeout) -> Option<Search> {
        self.candidates.catch_up(cluster, &self.settings);
        let rules = self.settings.rules();
        let mut queues = self.queue_candidates(cluster, method, now);
        queues.retain(|queue| {
            queue.waiting.iter().any(|Reverse(rank)| self.is_unblocked(cluster, rank.node(), method, now))
        });
        if queues.is_empty() {
            return None;
        }
        let mut allowed: Table<PoolId, u32> = cluster
            .pools
            .ids()
            .map(|pool| allowed_disruptions(cluster, &self.settings, pool, method.reason(), now))
            .collect();
        let constrained_by_budget = queues.iter().any(|queue| {
            let free =
                queue.waiting.iter().filter(|Reverse(rank)| self.is_unblocked(cluster, rank.node(), method, now));
            let wanted = if method == Method::SingleNodeConsolidation { 1 } else { queue.waiting.len() };
            (allowed[queue.pool] as usize) < wanted && free.clone().nth(allowed[queue.pool] as usize).is_some()
        });
        queues.retain(|queue| allowed[queue.pool] > 0);

        let (state, limit) = match method {
            Method::Emptiness | Method::EmptinessTtl => {
                let nodes = self.first_within_budgets(cluster, queues, &mut allowed, method, usize::MAX, now);
                let state = if nodes.is_empty() {
                    SearchState::NothingFound
                } else {
                    SearchState::Found(Command::removing(method, nodes))
                };
                (state, None)
            }
            Method::Expiration | Method::Drift => (self.rotation_order(cluster, queues, method, now), None),
            Method::MultiNodeConsolidation => {
                let nodes =
                    self.first_within_budgets(cluster, queues, &mut allowed, method, rules.most_nodes_at_once, now);
                (
                    SearchState::Bisecting { low: 1, high: nodes.len().saturating_sub(1), nodes, best: None },
                    Some(Span::minutes(1)),
                )
            }
            Method::SingleNodeConsolidation => (self.turns(queues), Some(Span::minutes(3))),
        };
        let deadline = limit
            .filter(|_| timeout == Timeout::AsUpstream && rules.time_outs)
            .map_or(Time::NEVER, |limit| now + limit);
        Some(Search { method, deadline, constrained_by_budget, state })
    }

    fn tie_break(&self) -> u64 {
        self.dice.draw(Purpose::CandidateTie, self.shuffles)
    }

    fn queue_candidates(&self, cluster: &Cluster, method: Method, now: Time) -> Vec<PoolQueue> {
        let mut suited = self.candidates.suiting(&self.settings, method, now).peekable();
        if suited.peek().is_none() {
            return Vec::new();
        }
        let (ranking, tie_break) = (self.settings.rules().ranking, self.tie_break());
        let room = |pool: &Pool| Vec::with_capacity(pool.totals.initialized as usize);
        let mut ranks = Vec::from_iter(cluster.pools.values().map(room));
        for candidate in suited {
            ranks[candidate.pool.index()].push(Reverse(candidate.rank(ranking, tie_break, now)));
        }
        cluster.pools.ids().zip(ranks).map(|(pool, ranks)| PoolQueue { pool, waiting: ranks.into() }).collect()
    }

    /// The first `most` unblocked candidates over all pools, as far as each pool's budget goes.
    fn first_within_budgets(
        &self,
        cluster: &Cluster,
        mut queues: Vec<PoolQueue>,
        allowed: &mut Table<PoolId, u32>,
        method: Method,
        most: usize,
        now: Time,
    ) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        while nodes.len() < most
            && let Some(queue) = queues
                .iter_mut()
                .filter(|queue| allowed[queue.pool] > 0)
                .max_by_key(|queue| queue.waiting.peek().copied())
            && let Some(Reverse(rank)) = queue.waiting.pop()
        {
            if self.is_unblocked(cluster, rank.node(), method, now) {
                allowed[queue.pool] -= 1;
                nodes.push(rank.node());
            }
        }
        nodes
    }

    /// Empty nodes first, then those that have waited longest.
    fn rotation_order(&self, cluster: &Cluster, queues: Vec<PoolQueue>, method: Method, now: Time) -> SearchState {
        let is_empty = |node| self.candidates.of(node).is_some_and(|candidate| candidate.is_empty);
        let mut ranks: Vec<_> = queues.into_iter().flat_map(|queue| queue.waiting).map(|Reverse(rank)| rank).collect();
        ranks.sort_by_cached_key(|rank| {
            let (id, node) = (rank.node(), &cluster.nodes[rank.node()]);
            let since = if method == Method::Expiration {
                node.expires()
            } else {
                node.node_claim.as_ref().and_then(|node_claim| node_claim.drifted_since)
            };
            (!is_empty(id), since, rank.tie_break(), id)
        });
        let nodes = ranks.into_iter().map(|rank| rank.node());
        let at_once = |&node: &NodeId| {
            self.settings.rules().forced_rotation && is_empty(node) && self.is_unblocked(cluster, node, method, now)
        };
        let empty: Vec<_> = nodes.clone().filter(at_once).collect();
        if empty.is_empty() {
            SearchState::InTurn(nodes.collect())
        } else {
            SearchState::Found(Command::removing(method, empty))
        }
    }

    fn turns(&self, mut queues: Vec<PoolQueue>) -> SearchState {
        let tie_break = self.tie_break();
        queues.sort_by_key(|queue| {
            (!self.unseen_pools.contains(&queue.pool), stir(tie_break, queue.pool.index() as u64))
        });
        while !self.settings.rules().pools_take_turns
            && let [first, .., last] = &mut queues[..]
        {
            first.waiting.append(&mut last.waiting);
            queues.pop();
        }
        SearchState::TakingTurns {
            unseen_pools: queues.iter().map(|queue| queue.pool).collect(),
            queues: queues.into(),
        }
    }

    /// Runs at most one trial. A command that a trial finds is reported by the next step.
    pub fn step(
        &mut self,
        cluster: &Cluster,
        provisioner: &mut Provisioner,
        search: &mut Search,
        now: Time,
    ) -> SearchStep {
        self.candidates.catch_up(cluster, &self.settings);
        let (method, timed_out, is_complete) = (search.method, now >= search.deadline, !search.constrained_by_budget);
        let found = match &mut search.state {
            SearchState::NothingFound => return SearchStep::Exhausted { is_complete },
            SearchState::Found(command) => return SearchStep::Found(command.clone()),
            SearchState::Bisecting { low, high, best, .. } if *low > *high || timed_out => {
                return best.take().map_or(SearchStep::Exhausted { is_complete }, SearchStep::Found);
            }
            SearchState::Bisecting { nodes, low, high, best } => {
                let middle = (*low + *high) / 2;
                match self.attempt(cluster, provisioner, method, &nodes[..=middle], now) {
                    Some(command) => (*best, *low) = (Some(command), middle + 1),
                    None => *high = middle - 1,
                }
                None
            }
            SearchState::InTurn(nodes) => {
                let mut ahead = std::iter::from_fn(|| nodes.pop_front());
                let Some(node) = ahead.find(|&node| self.is_unblocked(cluster, node, method, now)) else {
                    return SearchStep::Exhausted { is_complete };
                };
                self.attempt(cluster, provisioner, method, &[node], now)
            }
            SearchState::TakingTurns { queues, unseen_pools } => {
                let node = if timed_out { None } else { self.next_in_turn(cluster, queues, unseen_pools, now) };
                let Some(node) = node else {
                    self.unseen_pools = std::mem::take(unseen_pools);
                    return SearchStep::Exhausted { is_complete: is_complete && !timed_out };
                };
                self.attempt(cluster, provisioner, method, &[node], now)
            }
        };
        if let Some(command) = found {
            search.state = SearchState::Found(command);
        }
        self.effort.ran_trial = true;
        SearchStep::Tried
    }

    /// Empty nodes keep their place in the queue, and are skipped.
    fn next_in_turn(
        &self,
        cluster: &Cluster,
        queues: &mut VecDeque<PoolQueue>,
        unseen_pools: &mut Vec<PoolId>,
        now: Time,
    ) -> Option<NodeId> {
        loop {
            let mut queue = queues.pop_front()?;
            unseen_pools.retain(|&pool| pool != queue.pool);
            let mut ahead = std::iter::from_fn(|| queue.waiting.pop()).map(|Reverse(rank)| rank.node());
            let Some(node) = ahead.find(|&node| self.is_unblocked(cluster, node, Method::SingleNodeConsolidation, now))
            else {
                continue;
            };
            queues.push_back(queue);
            if self.candidates.of(node).is_some_and(|candidate| !candidate.is_empty) {
                return Some(node);
            }
        }
    }
}
