//! What ranks each node among the candidates, kept up to date as nodes change.

use std::cmp::Reverse;

use super::holds::{self, eligibility};
use crate::cluster::{Cluster, NodeId, PodId, PoolId, Table};
use crate::controllers::karpenter::provisioning::is_movable;
use crate::controllers::karpenter::{KarpenterSettings, Method, Ranking};
use crate::objects::{ConsolidationPolicy, Time, stir};

#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub node: NodeId,
    pub pool: PoolId,
    pub is_empty: bool,
    only_when_empty: bool,
    /// Whether a pod has an annotation or a PDB that could hold the node.
    pub is_guarded: bool,
    pub drifted: bool,
    /// The cost of its pods; in v1.14, its price for each unit of `weight`, negated.
    cost: f64,
    /// v1.14's D: one for the node, and its movable pods' costs.
    pub weight: f64,
    created: Time,
    pub expires: Time,
    settles: Time,
    /// The other moments at which its candidacy changes by itself.
    nominated_until: Time,
    protected_until: Time,
}

/// A candidate's place in line; the greatest goes first.
pub type Place = Reverse<(i64, u32, NodeId)>;

impl Standing {
    /// Whether a method is for nodes like this one. Holds are checked when its turn comes.
    pub fn suits(&self, settings: &KarpenterSettings, method: Method, now: Time) -> bool {
        let has_ttl = self.only_when_empty && !settings.rules().consolidate_after;
        match method {
            Method::Expiration => self.expires <= now,
            Method::Drift => self.drifted && settings.acts_on_drift(),
            Method::EmptinessTtl => self.is_empty && has_ttl && self.settles <= now,
            Method::Emptiness => self.is_empty && !has_ttl && self.settles <= now,
            Method::MultiNodeConsolidation => !self.is_empty && !self.only_when_empty && self.settles <= now,
            Method::SingleNodeConsolidation => !self.only_when_empty && self.settles <= now,
        }
    }

    /// Karpenter leaves equal costs to chance, which `salt` stands for.
    pub fn place(&self, ranking: Ranking, salt: u64, now: Time) -> Place {
        let life_left = match self.expires == Time::NEVER || ranking == Ranking::SavingRatio {
            true => 1.0,
            false => ((self.expires - now).as_seconds_f64() / (self.expires - self.created).as_seconds_f64().max(1e-6))
                .clamp(0.0, 1.0),
        };
        Reverse((
            (self.cost * life_left * 1e12) as i64,
            stir(salt, crate::cluster::Id::index(self.node) as u64) as u32,
            self.node,
        ))
    }

    fn new(cluster: &Cluster, settings: &KarpenterSettings, id: NodeId) -> Option<Self> {
        let (pool_id, node, rules) = (eligibility(cluster, id).ok()?, &cluster.nodes[id], settings.rules());
        let (pool, node_claim, pods) = (&cluster.pools[pool_id], node.node_claim.as_ref()?, &node.allocated.pods);
        let movable = || pods.iter().filter(|&&pod| is_movable(cluster, pod)).map(|&pod| pod_cost(cluster, pod));
        let weight = 1.0 + movable().map(|cost| cost.max(0.0)).sum::<f64>();
        let protections = || pods.iter().filter_map(|&pod| holds::protection(cluster, settings, pod));
        let only_when_empty = pool.policy() == ConsolidationPolicy::WhenEmpty;
        Some(Self {
            node: id,
            pool: pool_id,
            is_empty: if rules.ranking == Ranking::SavingRatio { weight <= 1.0 } else { movable().next().is_none() },
            only_when_empty,
            is_guarded: protections().next().is_some()
                || pods.iter().any(|&pod| cluster.pdbs_of(cluster.pods[pod].shape).next().is_some()),
            drifted: node_claim.drifted_since.is_some(),
            cost: match rules.ranking {
                Ranking::AllPods => {
                    pods.iter().chain(&node.allocated.finished).map(|&pod| pod_cost(cluster, pod)).sum()
                }
                Ranking::MovablePods => movable().sum(),
                Ranking::SavingRatio => -cluster.price_in_decisions(node).as_f64() / weight,
            },
            weight,
            created: node_claim.created,
            expires: node.expires().unwrap_or(Time::NEVER),
            settles: match pool.consolidate_after().filter(|_| settings.consolidation) {
                Some(wait) if rules.consolidate_after || only_when_empty => node_claim.quiet_since + wait,
                Some(_) => Time::EARLIEST,
                None => Time::NEVER,
            },
            nominated_until: node.nominated_until,
            protected_until: protections().max().unwrap_or(Time::EARLIEST),
        })
    }
}

fn pod_cost(cluster: &Cluster, pod: PodId) -> f64 {
    let shape = cluster.shape_of(pod);
    (1.0 + f64::from(shape.priority) / f64::from(1 << 25) + f64::from(shape.deletion_cost) / f64::from(1 << 27))
        .clamp(-10.0, 10.0)
}

/// Of every node that Karpenter may touch, in no particular order.
#[derive(Clone, Debug, Default)]
pub struct Standings {
    pub all: Vec<Standing>,
    index: Table<NodeId, Option<usize>>,
    /// The cluster's version and config version when they were last brought up to date.
    as_of: Option<(u64, u64)>,
}

impl Standings {
    pub fn of(&self, node: NodeId) -> Option<&Standing> {
        Some(&self.all[(*self.index.get(node)?)?])
    }

    pub fn catch_up(&mut self, cluster: &Cluster, settings: &KarpenterSettings) {
        let known = self.as_of.filter(|as_of| as_of.1 == cluster.config_version && !cluster.plain);
        let mut stale: Vec<_> = match known.and_then(|(version, _)| cluster.node_versions.since(version)) {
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
                self.all.swap_remove(at);
                self.all.get(at).into_iter().for_each(|moved| self.index[moved.node] = Some(at));
            }
            if let Some(standing) = Standing::new(cluster, settings, id) {
                self.index[id] = Some(self.all.len());
                self.all.push(standing);
            }
        }
        self.as_of = Some((cluster.version, cluster.config_version));
    }

    /// The next moment at which some node's candidacy changes although nothing else does.
    pub fn next_change(&self, now: Time) -> Time {
        let ahead = |time: Time| if time > now { time } else { Time::NEVER };
        let of = |it: &Standing| {
            ahead(it.settles).min(ahead(it.nominated_until)).min(ahead(it.protected_until)).min(ahead(it.expires))
        };
        self.all.iter().map(of).min().unwrap_or(Time::NEVER)
    }
}
