//! The nodes that Karpenter may disrupt, with what ranks them, kept up to date as nodes change.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/disruption/types.go` and `pkg/utils/disruption/disruption.go`.

use super::blocks::{self, disruptable_pool};
use crate::cluster::{Cluster, Id, NodeId, PoolId, Table};
use crate::controllers::karpenter::{KarpenterSettings, Method, Ranking};
use crate::objects::{ConsolidationPolicy, DisruptionReason, Time, stir};

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub node: NodeId,
    pub pool: PoolId,
    pub is_empty: bool,
    only_when_empty: bool,
    pub drifted: bool,
    /// The lowest goes first. It is the disruption cost of its pods, or in v1.14 minus its price per unit of `weight`.
    cost: f64,
    /// The disruption cost in v1.14: one for the node, plus the costs of its movable pods.
    pub weight: f64,
    created: Time,
    pub expires: Time,
    consolidatable_at: Time,
    /// Whether an annotation or a PDB may keep the node.
    pub may_be_held: bool,
    nominated_until: Time,
    protected_until: Time,
}

/// A candidate's place in the order of disruption; the least goes first.
/// It holds the cost, the tie-break and the node in one number, which compares without a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(i128);

impl Rank {
    fn new(cost: i64, tie_break: u32, node: NodeId) -> Self {
        Self(i128::from(cost) << 64 | i128::from(tie_break) << 32 | node.index() as i128)
    }

    pub fn tie_break(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn node(self) -> NodeId {
        NodeId::at(self.0 as u32 as usize)
    }
}

impl Candidate {
    /// Whether a method is for nodes like this one. What blocks the node is checked when its turn comes.
    #[inline]
    pub fn suits(&self, settings: &KarpenterSettings, method: Method, now: Time) -> bool {
        let has_ttl = || self.only_when_empty && !settings.rules().consolidate_after;
        match method {
            Method::Expiration => self.expires <= now,
            Method::Drift => self.drifted && settings.acts_on_drift(),
            Method::EmptinessTtl => self.is_empty && has_ttl() && self.consolidatable_at <= now,
            Method::Emptiness => self.is_empty && !has_ttl() && self.consolidatable_at <= now,
            Method::MultiNodeConsolidation => !self.is_empty && !self.only_when_empty && self.consolidatable_at <= now,
            Method::SingleNodeConsolidation => !self.only_when_empty && self.consolidatable_at <= now,
        }
    }

    /// Whether neither its pool's policy nor a recent event on it keeps a method away.
    #[inline]
    pub fn is_ripe(&self, method: Method, now: Time) -> bool {
        let is_barred = self.only_when_empty && method.reason() == DisruptionReason::Underutilized;
        self.nominated_until <= now && (method.rotates() || (self.consolidatable_at <= now && !is_barred))
    }

    /// Karpenter leaves equal costs to chance, which `tie_break` stands for.
    pub fn rank(&self, ranking: Ranking, tie_break: u64, now: Time) -> Rank {
        let life_left = if self.expires == Time::NEVER || ranking == Ranking::SavingRatio {
            1.0
        } else {
            let lifetime = (self.expires - self.created).as_seconds_f64().max(1e-6);
            ((self.expires - now).as_seconds_f64() / lifetime).clamp(0.0, 1.0)
        };
        Rank::new((self.cost * life_left * 1e12) as i64, stir(tie_break, self.node.index() as u64) as u32, self.node)
    }

    fn new(cluster: &Cluster, settings: &KarpenterSettings, id: NodeId) -> Option<Self> {
        let (pool_id, node, rules) = (disruptable_pool(cluster, id).ok()?, &cluster.nodes[id], settings.rules());
        let (pool, node_claim, costs) =
            (&cluster.pools[pool_id], node.node_claim.as_ref()?, cluster.eviction_costs(id));
        let protected_until =
            cluster.marked_pods(id).iter().filter_map(|&pod| blocks::protection(cluster, settings, pod)).max();
        let weight = 1.0 + costs.of_movable_above_zero();
        let only_when_empty = pool.policy() == ConsolidationPolicy::WhenEmpty;
        Some(Self {
            node: id,
            pool: pool_id,
            is_empty: if rules.ranking == Ranking::SavingRatio { weight <= 1.0 } else { costs.movable_pods == 0 },
            only_when_empty,
            drifted: node_claim.drifted_since.is_some(),
            cost: match rules.ranking {
                Ranking::AllPods => costs.of_all(),
                Ranking::MovablePods => costs.of_movable(),
                Ranking::SavingRatio => -cluster.price_in_decisions(node).as_f64() / weight,
            },
            weight,
            created: node_claim.created,
            expires: node.expires().unwrap_or(Time::NEVER),
            consolidatable_at: match pool.consolidate_after().filter(|_| settings.consolidation) {
                Some(wait) if rules.consolidate_after || only_when_empty => node_claim.quiet_since + wait,
                Some(_) => Time::EARLIEST,
                None => Time::NEVER,
            },
            may_be_held: node.do_not_disrupt
                || node.do_not_consolidate
                || !(cluster.marked_pods(id).is_empty() && node.allocated.budgeted.is_empty()),
            nominated_until: node.nominated_until,
            protected_until: protected_until.unwrap_or(Time::EARLIEST),
        })
    }
}

/// Every node that Karpenter may disrupt, in no particular order.
#[derive(Clone, Debug, Default)]
pub struct Candidates {
    pub all: Vec<Candidate>,
    index: Table<NodeId, Option<usize>>,
    empty: usize,
    drifted: usize,
    /// The cluster's versions when the list was last brought up to date.
    version: u64,
    config_version: Option<u64>,
}

impl Candidates {
    pub fn of(&self, node: NodeId) -> Option<&Candidate> {
        Some(&self.all[(*self.index.get(node)?)?])
    }

    /// Those that a method is for.
    pub fn suiting(&self, settings: &KarpenterSettings, method: Method, now: Time) -> impl Iterator<Item = &Candidate> {
        let at_most = match method {
            Method::Drift => self.drifted,
            Method::Emptiness | Method::EmptinessTtl => self.empty,
            _ => self.all.len(),
        };
        let among = if at_most == 0 { &[] } else { &self.all[..] };
        among.iter().filter(move |candidate| candidate.suits(settings, method, now))
    }

    pub fn catch_up(&mut self, cluster: &Cluster, settings: &KarpenterSettings) {
        let is_comparable = self.config_version == Some(cluster.config_version()) && !cluster.plain;
        let mut stale: Vec<_> = match cluster.nodes_changed_since(self.version).filter(|_| is_comparable) {
            Some(changed) => changed.collect(),
            None => {
                *self = Self::default();
                cluster.live_nodes().map(|(id, _)| id).collect()
            }
        };
        stale.sort_unstable();
        stale.dedup();
        for id in stale {
            if let Some(at) = self.index.entry(id).take() {
                let stale = self.all.swap_remove(at);
                self.empty -= usize::from(stale.is_empty);
                self.drifted -= usize::from(stale.drifted);
                if let Some(moved) = self.all.get(at) {
                    self.index[moved.node] = Some(at);
                }
            }
            if let Some(candidate) = Candidate::new(cluster, settings, id) {
                self.index[id] = Some(self.all.len());
                self.empty += usize::from(candidate.is_empty);
                self.drifted += usize::from(candidate.drifted);
                self.all.push(candidate);
            }
        }
        (self.version, self.config_version) = (cluster.version(), Some(cluster.config_version()));
    }

    /// The next moment at which some node's candidacy changes although nothing else does.
    pub fn next_change(&self, now: Time) -> Time {
        let ahead = |time: Time| if time > now { time } else { Time::NEVER };
        let of = |candidate: &Candidate| {
            ahead(candidate.consolidatable_at)
                .min(ahead(candidate.nominated_until))
                .min(ahead(candidate.protected_until))
                .min(ahead(candidate.expires))
        };
        self.all.iter().map(of).min().unwrap_or(Time::NEVER)
    }
}
