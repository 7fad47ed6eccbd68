//! Spread, affinity and anti-affinity as kube-scheduler counts them: once for a pod, then a look-up for each node.

use super::filter::{Change, Rejection};
use super::profile::{Plugin, Profile};
use crate::cluster::{
    CarriedId, Cluster, Count, DomainId, EquivalenceClass, Id, NodeId, Phase, PodId, Pull, SelectionId, Shape, Spread,
    Table, Tally, Term, TopologyKey, TopologyKeyId, Verdicts,
};
use crate::objects::keys;

pub type Counts = Table<DomainId, i32>;

/// Whose pods a rule counts.
#[derive(Clone, Copy)]
enum Subject {
    Live(SelectionId),
    All(SelectionId),
    Carriers(CarriedId),
}

#[derive(Clone, Copy)]
enum Test {
    /// `lowest` is the least count and its domain, `runner_up` the least among the others.
    Skew {
        limit: i32,
        own: i32,
        lowest: (i32, DomainId),
        runner_up: i32,
        too_few_domains: bool,
    },
    /// `anywhere` counts over all of the pod's affinity terms.
    Near {
        anywhere: i32,
        selects_itself: bool,
    },
    Apart,
    Below(i32),
}

pub struct Rule<'a> {
    key_id: TopologyKeyId,
    topology_key: &'a TopologyKey,
    subject: Subject,
    test: Test,
    counts: Counts,
    /// The counts that pass while nothing is changed.
    passing: (i32, i32),
    passes_without_key: bool,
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

pub fn rules_for<'a>(cluster: &'a Cluster, pod: PodId, spreads: &[Spread]) -> Vec<Rule<'a>> {
    let (shape_id, shape, topology) = (cluster.pods[pod].shape, cluster.shape_of(pod), &cluster.topology);
    let mut rules = Vec::new();
    let hard = || spreads.iter().filter(|spread| spread.hard);
    let needed: Vec<_> = hard().map(|spread| spread.term.topology_key).collect();
    for spread in hard() {
        let verdicts = cluster.verdicts(shape.placement);
        let counts = spread_counts(cluster, verdicts, spread, &needed);
        let domains = counted_domains(cluster, verdicts, spread, &needed);
        let lowest = domains.iter().map(|&domain| (counts[domain], domain)).min().unwrap_or((0, DomainId::NONE));
        let test = Test::Skew {
            limit: spread.max_skew as i32,
            own: topology.selects(spread.term.selection, shape_id).into(),
            lowest,
            runner_up: domains
                .iter()
                .filter(|&&other| other != lowest.1)
                .map(|&other| counts[other])
                .min()
                .unwrap_or(i32::MAX),
            too_few_domains: domains.len() < spread.min_domains as usize,
        };
        rules.push(Rule::new(cluster, spread.term.topology_key, Subject::Live(spread.term.selection), test, counts));
    }

    let all_of = |tally: &Tally, topology_key| {
        sum_by_domain(cluster, tally, topology_key, Count::all, None::<fn(NodeId) -> bool>)
    };
    if let Some(selection) = shape.affinity_selection {
        let counts: Vec<_> =
            shape.affinity.iter().map(|term| all_of(&topology.selections[selection].pods, term.topology_key)).collect();
        let anywhere = counts.iter().flat_map(|counts| counts.values().skip(1)).sum();
        let test = Test::Near { anywhere, selects_itself: topology.selects(selection, shape_id) };
        let terms = shape.affinity.iter().zip(counts);
        rules.extend(
            terms.map(|(term, counts)| Rule::new(cluster, term.topology_key, Subject::All(selection), test, counts)),
        );
    }
    for term in &shape.anti_affinity {
        let counts = all_of(&topology.selections[term.selection].pods, term.topology_key);
        rules.push(Rule::new(cluster, term.topology_key, Subject::All(term.selection), Test::Apart, counts));
    }
    for (id, carried) in topology.carried_towards(shape_id).filter(|(_, carried)| carried.pull == Pull::Repelled) {
        let counts = all_of(&carried.carriers, carried.term.topology_key);
        rules.push(Rule::new(cluster, carried.term.topology_key, Subject::Carriers(id), Test::Apart, counts));
    }
    if let Some((cap, selection)) = shape.per_node_cap {
        let (pods, topology_key) = (&topology.selections[selection].pods, TopologyKeyId::HOSTNAME);
        let counts = sum_by_domain(cluster, pods, topology_key, |count| count.live, None::<fn(NodeId) -> bool>);
        rules.push(Rule::new(
            cluster,
            topology_key,
            Subject::Live(selection),
            Test::Below(cap.min(1 << 30) as i32),
            counts,
        ));
    }
    rules
}

fn sum_by_domain(
    cluster: &Cluster,
    tally: &Tally,
    topology_key: TopologyKeyId,
    of: impl Fn(Count) -> i32,
    only: Option<impl Fn(NodeId) -> bool>,
) -> Counts {
    let by_zone = topology_key == TopologyKeyId::ZONE && only.is_none() && !cluster.plain;
    let topology_key = &cluster.topology.keys[topology_key];
    let mut counts = Counts::from(vec![0; topology_key.nodes.len()]);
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

/// Over the nodes that meet the constraint's policies and have the keys of all `needed` axes.
pub fn spread_counts(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[TopologyKeyId]) -> Counts {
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

impl<'a> Rule<'a> {
    fn new(cluster: &'a Cluster, key_id: TopologyKeyId, subject: Subject, test: Test, counts: Counts) -> Self {
        let passing = match test {
            Test::Skew { limit, own, lowest, too_few_domains, .. } => {
                (0, limit - own + if too_few_domains { 0 } else { lowest.0 })
            }
            Test::Near { anywhere: 0, selects_itself: true } => (0, i32::MAX),
            Test::Near { .. } => (1, i32::MAX),
            Test::Apart => (0, 0),
            Test::Below(cap) => (0, cap - 1),
        };
        let passes_without_key = matches!(test, Test::Apart | Test::Below(_));
        Self {
            key_id,
            topology_key: &cluster.topology.keys[key_id],
            subject,
            test,
            counts,
            passing,
            passes_without_key,
        }
    }

    pub fn plugin(&self) -> Plugin {
        match self.test {
            Test::Skew { .. } => Plugin::PodTopologySpread,
            Test::Near { .. } | Test::Apart => Plugin::InterPodAffinity,
            Test::Below(_) => Plugin::MaxPerNode,
        }
    }

    /// Whether a node passes as things stand.
    #[inline]
    pub fn test(&self) -> impl Fn(NodeId) -> bool + '_ {
        let ((least, most), without_key) = (self.passing, self.passes_without_key);
        let (domains, counts) = (self.topology_key.of_node.values().as_slice(), self.counts.values().as_slice());
        move |node| {
            let domain = domains[node.index()];
            let count = counts[domain.index()];
            if domain == DomainId::NONE { without_key } else { (least <= count) & (count <= most) }
        }
    }

    pub fn check(&self, cluster: &Cluster, node: NodeId, change: Change) -> Result<(), Rejection> {
        let (topology_key, domain) = (self.key_id, self.topology_key.of_node[node]);
        let counted = |pods: &[PodId]| pods.iter().filter(|&&pod| self.counts_pod(cluster, pod)).count() as i32;
        let shift = counted(change.with) - counted(change.without);
        let count = self.counts[domain] + shift;
        let (holds, rejection) = match self.test {
            _ if domain == DomainId::NONE && self.passes_without_key => return Ok(()),
            Test::Skew { .. } if domain == DomainId::NONE => (false, Rejection::MissingKey(topology_key)),
            Test::Skew { limit, own, lowest, runner_up, too_few_domains } => {
                let elsewhere = if domain == lowest.1 { runner_up } else { lowest.0 };
                let skew = count + own - if too_few_domains { 0 } else { elsewhere.min(count) };
                (skew <= limit, Rejection::Skew { topology_key, skew, limit })
            }
            Test::Near { anywhere, selects_itself } => {
                let is_first = selects_itself && anywhere + shift <= 0;
                (domain != DomainId::NONE && (count > 0 || is_first), Rejection::PodAffinity(topology_key))
            }
            Test::Apart if matches!(self.subject, Subject::Carriers(_)) => {
                (count <= 0, Rejection::Repelled(topology_key))
            }
            Test::Apart => (count <= 0, Rejection::AntiAffinity(topology_key)),
            Test::Below(cap) => (count < cap, Rejection::Cap(cap)),
        };
        if holds { Ok(()) } else { Err(rejection) }
    }

    fn counts_pod(&self, cluster: &Cluster, id: PodId) -> bool {
        let (pod, topology) = (&cluster.pods[id], &cluster.topology);
        match self.subject {
            Subject::Live(selection) => {
                let counts_any = !topology.selections[selection].query.expressions.is_empty();
                counts_any && pod.phase != Phase::Terminating && topology.selects(selection, pod.shape)
            }
            Subject::All(selection) => topology.selects(selection, pod.shape),
            Subject::Carriers(carried) => cluster.shapes[pod.shape].carried.contains(&carried),
        }
    }
}
