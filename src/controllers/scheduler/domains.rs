//! Spread, affinity and anti-affinity as kube-scheduler counts them: once for a pod, then a look-up for each node.

use super::filter::{Change, Rejection};
use super::profile::{Plugin, Profile};
use crate::cluster::{
    Axis, AxisId, CarriedId, Cluster, Count, DomainId, Id, NodeClass, NodeId, Phase, PodId, Pull, SelectionId, Shape,
    Spread, Table, Tally, Term, Verdicts,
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
    axis_id: AxisId,
    axis: &'a Axis,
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
        let axis = cluster.topology.axes.iter().find(|(_, axis)| axis.key == constraint.topology_key)?.0;
        Some(Spread::new(Term { selection, axis }, constraint))
    };
    profile.default_constraints.iter().filter_map(default).collect()
}

pub fn rules_for<'a>(cluster: &'a Cluster, pod: PodId, spreads: &[Spread]) -> Vec<Rule<'a>> {
    let (shape_id, shape, topology) = (cluster.pods[pod].shape, cluster.shape_of(pod), &cluster.topology);
    let mut rules = Vec::new();
    let hard = || spreads.iter().filter(|spread| spread.hard);
    let needed: Vec<_> = hard().map(|spread| spread.term.axis).collect();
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
        rules.push(Rule::new(cluster, spread.term.axis, Subject::Live(spread.term.selection), test, counts));
    }

    let all_of = |tally: &Tally, axis| sum_by_domain(cluster, tally, axis, Count::all, None::<fn(NodeId) -> bool>);
    if let Some(selection) = shape.affinity_selection {
        let counts: Vec<_> =
            shape.affinity.iter().map(|term| all_of(&topology.selections[selection].pods, term.axis)).collect();
        let anywhere = counts.iter().flat_map(|counts| counts.values().skip(1)).sum();
        let test = Test::Near { anywhere, selects_itself: topology.selects(selection, shape_id) };
        let terms = shape.affinity.iter().zip(counts);
        rules.extend(terms.map(|(term, counts)| Rule::new(cluster, term.axis, Subject::All(selection), test, counts)));
    }
    for term in &shape.anti_affinity {
        let counts = all_of(&topology.selections[term.selection].pods, term.axis);
        rules.push(Rule::new(cluster, term.axis, Subject::All(term.selection), Test::Apart, counts));
    }
    for (id, carried) in topology.carried_towards(shape_id).filter(|(_, carried)| carried.pull == Pull::Repelled) {
        let counts = all_of(&carried.carriers, carried.term.axis);
        rules.push(Rule::new(cluster, carried.term.axis, Subject::Carriers(id), Test::Apart, counts));
    }
    if let Some((cap, selection)) = shape.per_node_cap {
        let (pods, axis) = (&topology.selections[selection].pods, AxisId::HOSTNAME);
        let counts = sum_by_domain(cluster, pods, axis, |count| count.live, None::<fn(NodeId) -> bool>);
        rules.push(Rule::new(cluster, axis, Subject::Live(selection), Test::Below(cap.min(1 << 30) as i32), counts));
    }
    rules
}

fn sum_by_domain(
    cluster: &Cluster,
    tally: &Tally,
    axis: AxisId,
    of: impl Fn(Count) -> i32,
    only: Option<impl Fn(NodeId) -> bool>,
) -> Counts {
    let by_zone = axis == AxisId::ZONE && only.is_none() && !cluster.plain;
    let axis = &cluster.topology.axes[axis];
    let mut counts = Counts::from(vec![0; axis.nodes.len()]);
    if by_zone {
        tally.zones().for_each(|(zone, count)| counts[zone] = of(count));
    } else {
        let counted = tally.nodes().filter(|&(node, _)| only.as_ref().is_none_or(|only| only(node)));
        counted.for_each(|(node, count)| counts[axis.of_node[node]] += of(count));
    }
    counts
}

pub fn has_keys(cluster: &Cluster, node: NodeId, axes: &[AxisId]) -> bool {
    axes.iter().all(|&axis| cluster.topology.axes[axis].of_node[node] != DomainId::NONE)
}

/// Whether every node with the constraint's own key is counted.
fn counts_every_node(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[AxisId]) -> bool {
    let everywhere =
        |&axis: &AxisId| axis == spread.term.axis || cluster.topology.axes[axis].nodes[DomainId::NONE] == 0;
    !cluster.plain && verdicts.placement.counts_all(spread.inclusion) && needed.iter().all(everywhere)
}

/// Over the nodes that meet the constraint's policies and have the keys of all `needed` axes.
pub fn spread_counts(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[AxisId]) -> Counts {
    let selection = &cluster.topology.selections[spread.term.selection];
    let is_counted = |node| has_keys(cluster, node, needed) && verdicts.on(node).is_counted(spread.inclusion);
    let only = (!counts_every_node(cluster, verdicts, spread, needed)).then_some(is_counted);
    let counts_any = !selection.query.expressions.is_empty();
    sum_by_domain(cluster, &selection.pods, spread.term.axis, |count| if counts_any { count.live } else { 0 }, only)
}

fn counted_domains(cluster: &Cluster, verdicts: Verdicts, spread: &Spread, needed: &[AxisId]) -> Vec<DomainId> {
    let axes = &cluster.topology.axes;
    let axis = &axes[spread.term.axis];
    if counts_every_node(cluster, verdicts, spread, needed) {
        return axis.occupied().collect();
    }
    let mut domains: Vec<_> = if axes[AxisId::HOSTNAME].nodes[DomainId::NONE] == 0 {
        let has_key = |class: &NodeClass, key| key == *keys::HOSTNAME || class.labels.has(key);
        let keep = |class: &NodeClass| needed.iter().all(|&other| has_key(class, axes[other].key));
        verdicts
            .counted_values(spread.term.axis, spread.inclusion, keep)
            .into_iter()
            .filter_map(|value| axis.find(value))
            .collect()
    } else {
        let is_counted =
            |&node: &NodeId| has_keys(cluster, node, needed) && verdicts.on(node).is_counted(spread.inclusion);
        cluster.registered_nodes().filter(is_counted).map(|node| axis.of_node[node]).collect()
    };
    domains.sort_unstable();
    domains.dedup();
    domains
}

impl<'a> Rule<'a> {
    fn new(cluster: &'a Cluster, axis_id: AxisId, subject: Subject, test: Test, counts: Counts) -> Self {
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
        Self { axis_id, axis: &cluster.topology.axes[axis_id], subject, test, counts, passing, passes_without_key }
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
        let (domains, counts) = (self.axis.of_node.values().as_slice(), self.counts.values().as_slice());
        move |node| {
            let domain = domains[node.index()];
            let count = counts[domain.index()];
            if domain == DomainId::NONE { without_key } else { (least <= count) & (count <= most) }
        }
    }

    pub fn check(&self, cluster: &Cluster, node: NodeId, change: Change) -> Result<(), Rejection> {
        let (axis, domain) = (self.axis_id, self.axis.of_node[node]);
        let counted = |pods: &[PodId]| pods.iter().filter(|&&pod| self.counts_pod(cluster, pod)).count() as i32;
        let shift = counted(change.with) - counted(change.without);
        let count = self.counts[domain] + shift;
        let (holds, rejection) = match self.test {
            _ if domain == DomainId::NONE && self.passes_without_key => return Ok(()),
            Test::Skew { .. } if domain == DomainId::NONE => (false, Rejection::MissingKey(axis)),
            Test::Skew { limit, own, lowest, runner_up, too_few_domains } => {
                let elsewhere = if domain == lowest.1 { runner_up } else { lowest.0 };
                let skew = count + own - if too_few_domains { 0 } else { elsewhere.min(count) };
                (skew <= limit, Rejection::Skew { axis, skew, limit })
            }
            Test::Near { anywhere, selects_itself } => {
                let is_first = selects_itself && anywhere + shift <= 0;
                (domain != DomainId::NONE && (count > 0 || is_first), Rejection::PodAffinity(axis))
            }
            Test::Apart if matches!(self.subject, Subject::Carriers(_)) => (count <= 0, Rejection::Repelled(axis)),
            Test::Apart => (count <= 0, Rejection::AntiAffinity(axis)),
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
