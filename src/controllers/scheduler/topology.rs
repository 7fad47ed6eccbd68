//! Spread, affinity and anti-affinity as kube-scheduler counts them: once for a pod, then a look-up for each node.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/framework/plugins/podtopologyspread/filtering.go` and
//! `pkg/scheduler/framework/plugins/interpodaffinity/filtering.go`.

use rustc_hash::FxHashMap;

use super::filter::{Filter, Rejection};
use super::moves::{Counter, Move};
use super::overlay::{NodeInfo, Overlay, Resident};
use super::profile::{Plugin, Profile};
use crate::cluster::{
    CarriedId, Cluster, Count, DomainId, EquivalenceClass, Id, Inclusion, NodeId, PodId, Pull, SelectionId, Shape,
    Spread, Table, Tally, Term, TopologyKey, TopologyKeyId, Verdicts,
};
use crate::objects::keys;

pub type DomainCounts = Table<DomainId, i32>;

/// Whose pods a rule counts.
#[derive(Clone, Copy)]
enum CountedPods {
    Live(SelectionId),
    All(SelectionId),
    Carriers(CarriedId),
}

/// What a rule asks of the count in a node's domain.
enum Condition {
    Spread {
        max_skew: i32,
        min_domains: usize,
        inclusion: Inclusion,
        selects_itself: bool,
        /// The domains among which the least count is sought, sorted.
        domains: Vec<DomainId>,
        counts_every_node: bool,
    },
    Affinity {
        selects_itself: bool,
    },
    AntiAffinity,
    MaxPerNode(i32),
}

/// One hard constraint of a pod, or one term of another pod's anti-affinity, with the counts that it is held against.
pub struct TopologyRule<'a> {
    key_id: TopologyKeyId,
    topology_key: &'a TopologyKey,
    counted: CountedPods,
    condition: Condition,
    counts: DomainCounts,
    /// For a spread, the least count of any domain. For an affinity, the sum over all the pod's terms and domains.
    baseline: i32,
}

/// How an overlay changes the figures of one rule.
pub struct Adjustment {
    surplus: FxHashMap<DomainId, i32>,
    baseline: i32,
}

pub fn spreads_of(cluster: &Cluster, profile: &Profile, shape: &Shape) -> Vec<Spread> {
    let Some(selection) = shape.default_selection else { return shape.spreads.clone() };
    let default = |constraint: &crate::objects::SpreadConstraint| {
        let topology_key =
            cluster.topology.keys.iter().find(|(_, topology_key)| topology_key.key == constraint.topology_key)?.0;
        Some(Spread::new(Term { selection, topology_key }, constraint))
    };
    profile.default_constraints.iter().filter_map(default).collect()
}

pub fn rules_for<'a>(cluster: &'a Cluster, pod: PodId, spreads: &[Spread]) -> Vec<TopologyRule<'a>> {
    let (shape_id, shape, topology) = (cluster.pods[pod].shape, cluster.shape_of(pod), &cluster.topology);
    let mut rules = Vec::new();
    let rule = |key_id, counted, condition, counts, baseline| TopologyRule {
        key_id,
        topology_key: &topology.keys[key_id],
        counted,
        condition,
        counts,
        baseline,
    };
    let hard = || spreads.iter().filter(|spread| spread.hard);
    let needed: Vec<_> = hard().map(|spread| spread.term.topology_key).collect();
    for spread in hard() {
        let verdicts = cluster.verdicts(shape.placement);
        let counts = spread_counts(cluster, verdicts, spread, &needed);
        let domains = counted_domains(cluster, verdicts, spread, &needed);
        let min_domains = spread.min_domains as usize;
        let least = least_count(&domains, min_domains, |domain| counts[domain]);
        let condition = Condition::Spread {
            max_skew: spread.max_skew as i32,
            min_domains,
            inclusion: spread.inclusion,
            selects_itself: topology.selects(spread.term.selection, shape_id),
            domains,
            counts_every_node: counts_every_node(cluster, verdicts, spread, &needed),
        };
        rules.push(rule(spread.term.topology_key, CountedPods::Live(spread.term.selection), condition, counts, least));
    }

    let all_of = |tally: &Tally, topology_key| {
        sum_by_domain(cluster, tally, topology_key, Count::all, None::<fn(NodeId) -> bool>)
    };
    if let Some(selection) = shape.affinity_selection {
        let counts: Vec<_> =
            shape.affinity.iter().map(|term| all_of(&topology.selections[selection].pods, term.topology_key)).collect();
        let anywhere = counts.iter().flat_map(|counts| counts.values().skip(1)).sum();
        for (term, counts) in shape.affinity.iter().zip(counts) {
            let condition = Condition::Affinity { selects_itself: topology.selects(selection, shape_id) };
            rules.push(rule(term.topology_key, CountedPods::All(selection), condition, counts, anywhere));
        }
    }
    for term in &shape.anti_affinity {
        let counts = all_of(&topology.selections[term.selection].pods, term.topology_key);
        rules.push(rule(term.topology_key, CountedPods::All(term.selection), Condition::AntiAffinity, counts, 0));
    }
    for (id, carried) in topology.carried_towards(shape_id).filter(|(_, carried)| carried.pull == Pull::Repelled) {
        let counts = all_of(&carried.carriers, carried.term.topology_key);
        rules.push(rule(carried.term.topology_key, CountedPods::Carriers(id), Condition::AntiAffinity, counts, 0));
    }
    if let Some((cap, selection)) = shape.per_node_cap {
        let (pods, topology_key) = (&topology.selections[selection].pods, TopologyKeyId::HOSTNAME);
        let counts = sum_by_domain(cluster, pods, topology_key, |count| count.live, None::<fn(NodeId) -> bool>);
        let condition = Condition::MaxPerNode(cap.min(1 << 30) as i32);
        rules.push(rule(topology_key, CountedPods::Live(selection), condition, counts, 0));
    }
    rules
}

/// With fewer domains than `minDomains`, the missing ones count as empty.
fn least_count(domains: &[DomainId], min_domains: usize, count: impl Fn(DomainId) -> i32) -> i32 {
    if domains.len() < min_domains { 0 } else { domains.iter().map(|&domain| count(domain)).min().unwrap_or(0) }
}

/// One for each of the filter's rules.
pub fn adjustments(filter: &Filter, overlay: &Overlay) -> Vec<Adjustment> {
    let mut adjustments: Vec<_> = filter.rules.iter().map(|rule| rule.adjustment(filter, overlay)).collect();
    // A pod that selects itself may be the first of its kind only if none of its affinity terms finds a pod.
    let is_affinity = |at: &usize| matches!(filter.rules[*at].condition, Condition::Affinity { .. });
    let affinities = || (0..filter.rules.len()).filter(is_affinity);
    let surplus: i32 = affinities().flat_map(|at| adjustments[at].surplus.values()).sum();
    for at in affinities() {
        adjustments[at].baseline += surplus;
    }
    adjustments
}

fn sum_by_domain(
    cluster: &Cluster,
    tally: &Tally,
    topology_key: TopologyKeyId,
    of: impl Fn(Count) -> i32,
    only: Option<impl Fn(NodeId) -> bool>,
) -> DomainCounts {
    let by_zone = topology_key == TopologyKeyId::ZONE && only.is_none() && !cluster.plain;
    let topology_key = &cluster.topology.keys[topology_key];
    let mut counts = DomainCounts::from(vec![0; topology_key.nodes.len()]);
    if by_zone {
        tally.zones().for_each(|(zone, count)| counts[zone] = of(count));
    } else {
        let counted = tally.nodes().filter(|&(node, _)| only.as_ref().is_none_or(|only| only(node)));
        counted.for_each(|(node, count)| counts[topology_key.of_node[node]] += of(count));
    }
    counts
}

pub fn has_keys(cluster: &Cluster, node: NodeId, keys: &[TopologyKeyId]) -> bool {
    keys.iter().all(|&topology_key| cluster.topology.keys[topology_key].of_node[node] != DomainId::NONE)
}

/// Whether every node with the constraint's own key is counted.
fn counts_every_node(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[TopologyKeyId]) -> bool {
    let everywhere = |&topology_key: &TopologyKeyId| {
        topology_key == spread.term.topology_key || cluster.topology.keys[topology_key].nodes[DomainId::NONE] == 0
    };
    !cluster.plain && verdicts.placement.counts_all(spread.inclusion) && needed.iter().all(everywhere)
}

/// Over the nodes that meet the constraint's policies and have all the `needed` keys.
pub fn spread_counts(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[TopologyKeyId]) -> DomainCounts {
    let selection = &cluster.topology.selections[spread.term.selection];
    let is_counted = |node| has_keys(cluster, node, needed) && verdicts.on(node).is_counted(spread.inclusion);
    let only = (!counts_every_node(cluster, verdicts, spread, needed)).then_some(is_counted);
    let counts_any = !selection.query.expressions.is_empty();
    sum_by_domain(
        cluster,
        &selection.pods,
        spread.term.topology_key,
        |count| if counts_any { count.live } else { 0 },
        only,
    )
}

fn counted_domains(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[TopologyKeyId]) -> Vec<DomainId> {
    let keys = &cluster.topology.keys;
    let topology_key = &keys[spread.term.topology_key];
    if counts_every_node(cluster, verdicts, spread, needed) {
        return topology_key.occupied().collect();
    }
    let mut domains: Vec<_> = if keys[TopologyKeyId::HOSTNAME].nodes[DomainId::NONE] == 0 {
        let has_key = |class: &EquivalenceClass, key| key == *keys::HOSTNAME || class.labels.has(key);
        let keep = |class: &EquivalenceClass| needed.iter().all(|&other| has_key(class, keys[other].key));
        verdicts
            .counted_values(spread.term.topology_key, spread.inclusion, keep)
            .into_iter()
            .filter_map(|value| topology_key.find(value))
            .collect()
    } else {
        let is_counted =
            |&node: &NodeId| has_keys(cluster, node, needed) && verdicts.on(node).is_counted(spread.inclusion);
        cluster.registered_nodes().filter(is_counted).map(|node| topology_key.of_node[node]).collect()
    };
    domains.sort_unstable();
    domains.dedup();
    domains
}

impl TopologyRule<'_> {
    pub fn plugin(&self) -> Plugin {
        match self.condition {
            Condition::Spread { .. } => Plugin::PodTopologySpread,
            Condition::Affinity { .. } | Condition::AntiAffinity => Plugin::InterPodAffinity,
            Condition::MaxPerNode(_) => Plugin::MaxPerNode,
        }
    }

    /// The least and the greatest count with which a domain takes the pod.
    #[inline]
    fn allowed_counts(&self, baseline: i32) -> (i32, i32) {
        match self.condition {
            Condition::Spread { max_skew, selects_itself, .. } => {
                (0, baseline.saturating_add(max_skew - i32::from(selects_itself)))
            }
            Condition::Affinity { selects_itself: true } if baseline == 0 => (0, i32::MAX),
            Condition::Affinity { .. } => (1, i32::MAX),
            Condition::AntiAffinity => (0, 0),
            Condition::MaxPerNode(cap) => (0, cap - 1),
        }
    }

    fn passes_without_key(&self) -> bool {
        matches!(self.condition, Condition::AntiAffinity | Condition::MaxPerNode(_))
    }

    /// Whether a node of the cluster passes, for a loop over many that needs no reason.
    #[inline]
    pub fn test(&self) -> impl Fn(NodeId) -> bool + '_ {
        let ((least, most), without_key) = (self.allowed_counts(self.baseline), self.passes_without_key());
        let (domains, counts) = (self.topology_key.of_node.values().as_slice(), self.counts.values().as_slice());
        move |node| {
            let domain = domains[node.index()];
            let count = counts[domain.index()];
            if domain == DomainId::NONE { without_key } else { (least <= count) & (count <= most) }
        }
    }

    #[inline]
    pub fn check(&self, node: NodeId) -> Result<(), Rejection> {
        let domain = self.topology_key.of_node[node];
        self.judge(domain, self.counts[domain], self.baseline)
    }

    pub fn check_adjusted(&self, node: NodeInfo, adjustment: &Adjustment) -> Result<(), Rejection> {
        let domain = node.domain(self.key_id);
        self.judge(domain, self.adjusted_count(domain, adjustment), adjustment.baseline)
    }

    #[inline]
    fn judge(&self, domain: DomainId, count: i32, baseline: i32) -> Result<(), Rejection> {
        let (topology_key, (least, most)) = (self.key_id, self.allowed_counts(baseline));
        let passes = if domain == DomainId::NONE { self.passes_without_key() } else { (least..=most).contains(&count) };
        if passes {
            return Ok(());
        }
        Err(match self.condition {
            Condition::Spread { .. } if domain == DomainId::NONE => Rejection::MissingKey(topology_key),
            Condition::Spread { max_skew, selects_itself, .. } => {
                Rejection::Skew { topology_key, skew: count + i32::from(selects_itself) - baseline, limit: max_skew }
            }
            Condition::Affinity { .. } => Rejection::PodAffinity(topology_key),
            Condition::AntiAffinity if matches!(self.counted, CountedPods::Carriers(_)) => {
                Rejection::ExistingAntiAffinity(topology_key)
            }
            Condition::AntiAffinity => Rejection::AntiAffinity(topology_key),
            Condition::MaxPerNode(cap) => Rejection::MaxPerNode(cap),
        })
    }

    /// The counts end before the domains that only an overlay has.
    fn adjusted_count(&self, domain: DomainId, adjustment: &Adjustment) -> i32 {
        self.counts.get(domain).unwrap_or(&0) + adjustment.surplus.get(&domain).unwrap_or(&0)
    }

    fn adjustment(&self, filter: &Filter, overlay: &Overlay) -> Adjustment {
        let mut adjustment = Adjustment { surplus: FxHashMap::default(), baseline: self.baseline };
        let mut add = |node: NodeInfo, surplus| {
            if surplus != 0 && self.counts_node(filter, node) {
                *adjustment.surplus.entry(node.domain(self.key_id)).or_default() += surplus;
            }
        };
        if filter.cluster.plain {
            overlay
                .changed_nodes()
                .for_each(|node| add(node, node.surplus(|pod| self.counts_pod(filter.cluster, pod))));
        } else {
            self.moves(overlay).for_each(|own| add(overlay.bare_node(own.node), own.sign));
        }
        let Condition::Spread { min_domains, ref domains, .. } = self.condition else { return adjustment };
        let count = |domain| self.adjusted_count(domain, &adjustment);
        adjustment.baseline = if overlay.has_other_nodes() {
            least_count(&self.domains_in(filter, overlay), min_domains, count)
        } else if filter.cluster.plain || adjustment.surplus.values().any(|&surplus| surplus > 0) {
            least_count(domains, min_domains, count)
        } else {
            // Where counts only fall, as in preemption, no unchanged domain can have a new least count.
            let fallen = adjustment.surplus.keys().filter(|domain| domains.binary_search(domain).is_ok());
            fallen.map(|&domain| count(domain)).fold(self.baseline, i32::min)
        };
        adjustment
    }

    /// The moves of the pods that it counts.
    fn moves<'a>(&self, overlay: &'a Overlay) -> impl Iterator<Item = &'a Move> {
        let (counter, counts_terminating) = match self.counted {
            CountedPods::Live(selection) => (Counter::Selection(selection), false),
            CountedPods::All(selection) => (Counter::Selection(selection), true),
            CountedPods::Carriers(carried) => (Counter::Carriers(carried), true),
        };
        let counts_any = !self.counts_none(overlay.cluster());
        overlay.moves.of(counter).filter(move |own| counts_any && (counts_terminating || !own.is_terminating))
    }

    /// Those of the overlay's nodes that a spread counts.
    fn domains_in(&self, filter: &Filter, overlay: &Overlay) -> Vec<DomainId> {
        let Condition::Spread { ref domains, counts_every_node, .. } = self.condition else { return Vec::new() };
        let counted = |id| Some(overlay.bare_node(id)).filter(|&node| self.counts_node(filter, node));
        let domain_of = |id| Some(counted(id)?.domain(self.key_id));
        let outlasts = |&domain: &DomainId| self.topology_key.nodes[domain] as usize > overlay.removed_count();
        let mut found = match counts_every_node && domains.iter().all(outlasts) {
            true => domains.clone(),
            false => {
                let mut is_seen = vec![false; self.topology_key.nodes.len()];
                let is_new = |domain: &DomainId| !std::mem::replace(&mut is_seen[domain.index()], true);
                let most = if filter.cluster.plain { usize::MAX } else { domains.len() };
                overlay.real_nodes().filter_map(domain_of).filter(is_new).take(most).collect()
            }
        };
        found.extend(overlay.new_nodes().filter_map(domain_of));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// A spread with an empty selector counts no pod.
    fn counts_none(&self, cluster: &Cluster) -> bool {
        let (Condition::Spread { .. }, CountedPods::Live(selection)) = (&self.condition, self.counted) else {
            return false;
        };
        cluster.topology.selections[selection].query.expressions.is_empty()
    }

    fn counts_node(&self, filter: &Filter, node: NodeInfo) -> bool {
        let has_key = |key| node.domain(key) != DomainId::NONE;
        let Condition::Spread { inclusion, .. } = self.condition else { return has_key(self.key_id) };
        filter.spreads.iter().all(|spread| !spread.hard || has_key(spread.term.topology_key))
            && node.verdict(&filter.verdicts).is_counted(inclusion)
    }

    fn counts_pod(&self, cluster: &Cluster, pod: Resident) -> bool {
        let topology = &cluster.topology;
        match self.counted {
            CountedPods::Live(selection) => {
                !self.counts_none(cluster) && !pod.is_terminating && topology.selects(selection, pod.shape)
            }
            CountedPods::All(selection) => topology.selects(selection, pod.shape),
            CountedPods::Carriers(carried) => cluster.shapes[pod.shape].carried.contains(&carried),
        }
    }
}
