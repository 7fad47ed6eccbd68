//! What a pod asks of Karpenter: at first with all its preferences, and then with one fewer after each failure.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/preferences.go`.

use std::cmp::Reverse;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::templates::NodeClaimTemplates;
use super::topology::{TopologyGroupSpec, TopologyNodeFilter, TopologyType};
use crate::cluster::{Cluster, Requirements, Shape, Spread, Term, TopologyKeyId};
use crate::controllers::karpenter::KarpenterSettings;
use crate::objects::{Effect, NodeSelectorTerm, Sym, Toleration, keys};

pub type TopologyGroupSpecs = IndexSet<TopologyGroupSpec, FxBuildHasher>;

/// A pod's constraints at one step of their relaxation.
#[derive(Clone, Debug)]
pub struct PodConstraints {
    /// The node selector and the first required term.
    pub strict: Requirements,
    /// With the heaviest preferred term too.
    pub requirements: Requirements,
    pub tolerations: Vec<Toleration>,
    pub groups: SmallVec<[OwnedGroup; 3]>,
}

/// A topology group that a pod owns. Most are set up from this alone.
#[derive(Clone, Copy, Debug)]
pub struct OwnedGroup {
    /// An index into the specs.
    pub spec: usize,
    pub kind: TopologyType,
    pub term: Term,
    /// Whether its filter can turn a node down.
    pub is_filtered: bool,
}

#[derive(Clone, Debug)]
pub struct Relaxations {
    /// From the strictest to the most relaxed; never empty.
    pub steps: SmallVec<[PodConstraints; 1]>,
    /// Why Karpenter will not consider such a pod while it is pending.
    pub unsupported: Option<Unsupported>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    NamesNode,
    ExcludesNodePools,
}

/// The terms that have not been relaxed yet.
struct Preferences<'a> {
    required: &'a [NodeSelectorTerm],
    /// This list and the next two have their heaviest term last.
    node_preferences: Vec<&'a NodeSelectorTerm>,
    pod_affinities: Vec<Term>,
    pod_anti_affinities: Vec<Term>,
    spreads: Vec<Spread>,
    tolerations: Vec<Toleration>,
}

impl Preferences<'_> {
    /// Drops one term, in upstream's order. Returns whether there was one to drop.
    fn relax(&mut self, templates: &NodeClaimTemplates) -> bool {
        if self.required.len() > 1 {
            self.required = &self.required[1..];
            return true;
        }
        if self.pod_affinities.pop().is_some()
            || self.pod_anti_affinities.pop().is_some()
            || self.node_preferences.pop().is_some()
        {
            return true;
        }
        if let Some(at) = self.spreads.iter().position(|spread| !spread.hard) {
            self.spreads.swap_remove(at);
            return true;
        }
        let soft_taints = Toleration::exists(Sym::default(), Effect::PreferNoSchedule);
        if templates.have_soft_taints && !self.tolerations.contains(&soft_taints) {
            self.tolerations.push(soft_taints);
            return true;
        }
        false
    }
}

impl Relaxations {
    pub fn new(
        cluster: &Cluster,
        shape: &Shape,
        settings: &KarpenterSettings,
        templates: &NodeClaimTemplates,
        specs: &mut TopologyGroupSpecs,
    ) -> Self {
        let placement = &cluster.placements[shape.placement];
        let soft = settings.respects_preferences();
        let mut node_preferences: Vec<_> = placement.affinity.preferred.iter().filter(|_| soft).collect();
        node_preferences.sort_by_key(|term| Reverse(term.weight));
        let pod_terms = |sign: i32| {
            let mut terms: Vec<_> = shape.preferred.iter().filter(|term| soft && term.0.signum() == sign).collect();
            terms.sort_by_key(|term| Reverse(term.0.abs()));
            terms.into_iter().rev().map(|term| term.1).collect()
        };
        let mut preferences = Preferences {
            required: placement.required().map_or(&[], |required| &required.node_selector_terms),
            node_preferences: node_preferences.into_iter().rev().map(|term| &term.preference).collect(),
            pod_affinities: pod_terms(1),
            pod_anti_affinities: pod_terms(-1),
            spreads: shape.spreads.iter().filter(|spread| spread.hard || soft).copied().collect(),
            tolerations: placement.tolerations.clone(),
        };
        let names_node = placement.node_selector.has(*keys::HOSTNAME)
            || preferences.required.iter().any(|term| {
                !term.match_fields.is_empty() || term.match_expressions.iter().any(|need| need.key == *keys::HOSTNAME)
            });
        let mut steps = SmallVec::from_buf([constraints(cluster, shape, settings, &preferences, specs)]);
        while preferences.relax(templates) {
            steps.push(constraints(cluster, shape, settings, &preferences, specs));
        }
        let excludes_pools = steps[0].requirements.get(*keys::NODE_POOL).is_some_and(|pool| pool.listed() == Some(&[]));
        Self {
            steps,
            unsupported: names_node
                .then_some(Unsupported::NamesNode)
                .or(excludes_pools.then_some(Unsupported::ExcludesNodePools)),
        }
    }
}

/// The node selector with each required term in turn.
pub fn alternatives(cluster: &Cluster, shape: &Shape, required: &[NodeSelectorTerm]) -> Vec<Requirements> {
    let with = |expressions: &[_]| cluster.catalog.requirements(&shape.spec().node_selector, expressions);
    if required.is_empty() {
        vec![with(&[])]
    } else {
        required.iter().map(|term| with(&term.match_expressions)).collect()
    }
}

fn constraints(
    cluster: &Cluster,
    shape: &Shape,
    settings: &KarpenterSettings,
    preferences: &Preferences,
    specs: &mut TopologyGroupSpecs,
) -> PodConstraints {
    let alternatives = alternatives(cluster, shape, preferences.required);
    let strict = alternatives[0].clone();
    let mut requirements = strict.clone();
    if let Some(preferred) = preferences.node_preferences.last() {
        requirements.narrow_all(&cluster.catalog.requirements(&Default::default(), &preferred.match_expressions));
    }

    let newer = settings.rules().newer_spread_fields;
    let spreads = preferences.spreads.iter().map(|spread| TopologyGroupSpec {
        kind: TopologyType::Spread { max_skew: spread.max_skew as i32, min_domains: spread.min_domains },
        term: if newer { spread.term } else { Term { selection: spread.bare_selection, ..spread.term } },
        filter: Some(TopologyNodeFilter {
            any_of: alternatives.clone(),
            tolerations: preferences.tolerations.clone(),
            honor_affinity: spread.inclusion.honor_affinity || !newer,
            honor_taints: spread.inclusion.honor_taints && newer,
        }),
    });
    let unfiltered = |kind, term| TopologyGroupSpec { kind, term, filter: None };
    let cap = shape.per_node_cap.map(|(cap, selection)| {
        unfiltered(
            TopologyType::MaxPerNode(cap.min(1 << 30) as i32),
            Term { selection, topology_key: TopologyKeyId::HOSTNAME },
        )
    });
    let all = spreads
        .chain(
            shape
                .affinity
                .iter()
                .chain(&preferences.pod_affinities)
                .map(|&term| unfiltered(TopologyType::Affinity, term)),
        )
        .chain(
            shape
                .anti_affinity
                .iter()
                .chain(&preferences.pod_anti_affinities)
                .map(|&term| unfiltered(TopologyType::AntiAffinity, term)),
        )
        .chain(cap);
    let owned = |spec: TopologyGroupSpec| OwnedGroup {
        kind: spec.kind,
        term: spec.term,
        is_filtered: spec.filter.as_ref().is_some_and(|filter| cluster.plain || !filter.passes_all()),
        spec: specs.insert_full(spec).0,
    };
    let groups = all.map(owned).collect();
    PodConstraints { strict, requirements, tolerations: preferences.tolerations.clone(), groups }
}
