//! The methods, as searches that can pause after each trial, since trials take time.

use std::collections::{BinaryHeap, VecDeque};

use super::holds::allowance;
use super::standings::Place;
use super::{Command, Disruptor};
use crate::cluster::{Cluster, Id, NodeId, PoolId, Table};
use crate::controllers::dice::Purpose;
use crate::controllers::karpenter::Method;
use crate::controllers::karpenter::provisioning::Planner;
use crate::objects::{Span, Time, stir};

#[derive(Clone, Debug)]
pub struct Search {
    pub method: Method,
    deadline: Time,
    /// A search that a budget cut short does not show that the cluster is consolidated.
    held_by_budget: bool,
    state: State,
}

#[derive(Clone, Debug)]
enum State {
    /// Needs no trial.
    Decided(Vec<NodeId>),
    InTurn(VecDeque<NodeId>),
    /// Over prefixes; `low` and `high` index the last node of one.
    Bisecting {
        nodes: Vec<NodeId>,
        low: usize,
        high: usize,
        best: Option<Command>,
    },
    TakingTurns {
        lines: VecDeque<Line>,
        unreached: Vec<PoolId>,
    },
}

/// One pool's candidates, sorted only as far as they are taken.
#[derive(Clone, Debug)]
struct Line {
    pool: PoolId,
    waiting: BinaryHeap<Place>,
}

pub enum SearchStep {
    /// A trial ran, and more is to come.
    Tried,
    Found(Command),
    /// `rests` if all was tried, so that there is no need to look again before something changes.
    Exhausted {
        rests: bool,
    },
}

impl Disruptor {
    /// `None` if the method has no candidates. With `timed`, it has upstream's time-out.
    pub fn begin(&mut self, cluster: &Cluster, method: Method, now: Time, timed: bool) -> Option<Search> {
        self.standings.catch_up(cluster, &self.settings);
        let rules = self.settings.rules();
        let mut lines = self.line_up(cluster, method, now);
        lines.retain(|line| line.waiting.iter().any(|place| self.is_free(cluster, place.0.2, method, now)));
        if lines.is_empty() {
            return None;
        }
        let mut allowed: Table<PoolId, u32> =
            cluster.pools.ids().map(|pool| allowance(cluster, &self.settings, pool, method.reason(), now)).collect();
        let held_by_budget = lines.iter().any(|line| {
            let free = line.waiting.iter().filter(|place| self.is_free(cluster, place.0.2, method, now));
            let wanted = if method == Method::SingleNodeConsolidation { 1 } else { line.waiting.len() };
            (allowed[line.pool] as usize) < wanted && free.clone().nth(allowed[line.pool] as usize).is_some()
        });
        lines.retain(|line| allowed[line.pool] > 0);

        let (state, limit) = match method {
            Method::Emptiness | Method::EmptinessTtl => {
                (State::Decided(self.foremost(cluster, lines, &mut allowed, method, usize::MAX, now)), None)
            }
            Method::Expiration | Method::Drift => (self.rotation_order(cluster, lines, method, now), None),
            Method::MultiNodeConsolidation => {
                let nodes = self.foremost(cluster, lines, &mut allowed, method, rules.most_nodes_at_once, now);
                (
                    State::Bisecting { low: 1, high: nodes.len().saturating_sub(1), nodes, best: None },
                    Some(Span::minutes(1)),
                )
            }
            Method::SingleNodeConsolidation => (self.turns(lines), Some(Span::minutes(3))),
        };
        let deadline = limit.filter(|_| timed && rules.time_outs).map_or(Time::NEVER, |limit| now + limit);
        Some(Search { method, deadline, held_by_budget, state })
    }

    fn salt(&self) -> u64 {
        self.dice.draw(Purpose::CandidateTie, self.shuffles)
    }

    fn line_up(&self, cluster: &Cluster, method: Method, now: Time) -> Vec<Line> {
        let mut suited =
            self.standings.all.iter().filter(|standing| standing.suits(&self.settings, method, now)).peekable();
        if suited.peek().is_none() {
            return Vec::new();
        }
        let (ranking, salt) = (self.settings.rules().ranking, self.salt());
        let mut places = vec![Vec::new(); cluster.pools.len()];
        suited.for_each(|standing| places[standing.pool.index()].push(standing.place(ranking, salt, now)));
        cluster.pools.ids().zip(places).map(|(pool, places)| Line { pool, waiting: places.into() }).collect()
    }

    /// The first `most` free candidates over all pools, as far as each pool's budget goes.
    fn foremost(
        &self,
        cluster: &Cluster,
        mut lines: Vec<Line>,
        allowed: &mut Table<PoolId, u32>,
        method: Method,
        most: usize,
        now: Time,
    ) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        while nodes.len() < most
            && let Some(line) =
                lines.iter_mut().filter(|line| allowed[line.pool] > 0).max_by_key(|line| line.waiting.peek().copied())
            && let Some(place) = line.waiting.pop()
        {
            if self.is_free(cluster, place.0.2, method, now) {
                allowed[line.pool] -= 1;
                nodes.push(place.0.2);
            }
        }
        nodes
    }

    /// Empty nodes first, then those that have waited longest.
    fn rotation_order(&self, cluster: &Cluster, lines: Vec<Line>, method: Method, now: Time) -> State {
        let is_empty = |node| self.standings.of(node).is_some_and(|standing| standing.is_empty);
        let mut places: Vec<_> = lines.into_iter().flat_map(|line| line.waiting).map(|place| place.0).collect();
        places.sort_by_cached_key(|&(_, chance, id)| {
            let node = &cluster.nodes[id];
            let since = if method == Method::Expiration {
                node.expires()
            } else {
                node.node_claim.as_ref().and_then(|node_claim| node_claim.drifted_since)
            };
            (!is_empty(id), since, chance, id)
        });
        let nodes = places.into_iter().map(|place| place.2);
        let at_once = |&node: &NodeId| {
            self.settings.rules().forced_rotation && is_empty(node) && self.is_free(cluster, node, method, now)
        };
        let empty: Vec<_> = nodes.clone().filter(at_once).collect();
        if empty.is_empty() { State::InTurn(nodes.collect()) } else { State::Decided(empty) }
    }

    fn turns(&self, mut lines: Vec<Line>) -> State {
        let salt = self.salt();
        lines.sort_by_key(|line| (!self.unreached.contains(&line.pool), stir(salt, line.pool.index() as u64)));
        while !self.settings.rules().pools_take_turns
            && let [first, .., last] = &mut lines[..]
        {
            first.waiting.append(&mut last.waiting);
            lines.pop();
        }
        State::TakingTurns { unreached: lines.iter().map(|line| line.pool).collect(), lines: lines.into() }
    }

    /// Runs at most one trial. A command that a trial finds is reported by the next step.
    pub fn step(&mut self, cluster: &Cluster, planner: &mut Planner, search: &mut Search, now: Time) -> SearchStep {
        self.standings.catch_up(cluster, &self.settings);
        let (method, timed_out, rests) = (search.method, now >= search.deadline, !search.held_by_budget);
        let found = match &mut search.state {
            State::Decided(nodes) if nodes.is_empty() => return SearchStep::Exhausted { rests },
            State::Decided(nodes) => return SearchStep::Found(Command::removing(method, std::mem::take(nodes))),
            State::Bisecting { low, high, best, .. } if *low > *high || timed_out => {
                return best.take().map_or(SearchStep::Exhausted { rests }, SearchStep::Found);
            }
            State::Bisecting { nodes, low, high, best } => {
                let middle = (*low + *high) / 2;
                match self.attempt(cluster, planner, method, &nodes[..=middle], now) {
                    Some(command) => (*best, *low) = (Some(command), middle + 1),
                    None => *high = middle - 1,
                }
                None
            }
            State::InTurn(nodes) => {
                let mut ahead = std::iter::from_fn(|| nodes.pop_front());
                let Some(node) = ahead.find(|&node| self.is_free(cluster, node, method, now)) else {
                    return SearchStep::Exhausted { rests };
                };
                self.attempt(cluster, planner, method, &[node], now)
            }
            State::TakingTurns { lines, unreached } => {
                let node = if timed_out { None } else { self.next_in_turn(cluster, lines, unreached, now) };
                let Some(node) = node else {
                    self.unreached = std::mem::take(unreached);
                    return SearchStep::Exhausted { rests: rests && !timed_out };
                };
                self.attempt(cluster, planner, method, &[node], now)
            }
        };
        if found.is_some() {
            search.state = State::Bisecting { nodes: Vec::new(), low: 1, high: 0, best: found };
        }
        self.searched = true;
        SearchStep::Tried
    }

    /// Empty nodes keep their place in line, and are skipped.
    fn next_in_turn(
        &self,
        cluster: &Cluster,
        lines: &mut VecDeque<Line>,
        unreached: &mut Vec<PoolId>,
        now: Time,
    ) -> Option<NodeId> {
        loop {
            let mut line = lines.pop_front()?;
            unreached.retain(|&pool| pool != line.pool);
            let mut ahead = std::iter::from_fn(|| line.waiting.pop()).map(|place| place.0.2);
            let Some(node) = ahead.find(|&node| self.is_free(cluster, node, Method::SingleNodeConsolidation, now))
            else {
                continue;
            };
            lines.push_back(line);
            if self.standings.of(node).is_some_and(|standing| !standing.is_empty) {
                return Some(node);
            }
        }
    }
}
