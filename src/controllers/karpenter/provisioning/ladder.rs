//! What a shape asks of Karpenter, from its full wishes down to its last relaxation.

use std::cmp::Reverse;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::groups::{GroupKind, GroupSpec, NodeFilter};
use crate::cluster::{Cluster, Requirements, Shape, Spread, Term, TopologyKeyId};
use crate::controllers::karpenter::KarpenterSettings;
use crate::objects::{Effect, NodeSelectorTerm, Sym, Toleration, keys};

pub type GroupSpecs = IndexSet<GroupSpec, FxBuildHasher>;

#[derive(Clone, Debug)]
pub struct Rung {
    /// The node selector and the first required term.
    pub strict: Requirements,
    /// With the heaviest preferred term too.
    pub requirements: Requirements,
    pub tolerations: Vec<Toleration>,
    /// Indexes of the topology groups that it owns.
    pub groups: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Ladder {
    pub rungs: Vec<Rung>,
    /// Why Karpenter will not consider such a pod while it is pending.
    pub unsupported: Option<Unsupported>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    NamesNode,
    ShunsKarpenter,
}

/// The wishes that are left.
struct Wishes<'a> {
    required: &'a [NodeSelectorTerm],
    /// These three have the heaviest last.
    node_preferences: Vec<&'a NodeSelectorTerm>,
    attractions: Vec<Term>,
    aversions: Vec<Term>,
    spreads: Vec<Spread>,
    tolerations: Vec<Toleration>,
}

impl Wishes<'_> {
    fn relax(&mut self, pools_have_soft_taints: bool) -> bool {
        let soft_taints = Toleration::exists(Sym::default(), Effect::PreferNoSchedule);
        if self.required.len() > 1 {
            self.required = &self.required[1..];
        } else if self.attractions.pop().or_else(|| self.aversions.pop()).is_some()
            || self.node_preferences.pop().is_some()
        {
        } else if let Some(at) = self.spreads.iter().position(|spread| !spread.hard) {
            self.spreads.swap_remove(at);
        } else if pools_have_soft_taints && !self.tolerations.contains(&soft_taints) {
            self.tolerations.push(soft_taints);
        } else {
            return false;
        }
        true
    }
}

impl Ladder {
    pub fn new(
        cluster: &Cluster,
        shape: &Shape,
        settings: &KarpenterSettings,
        soft_taints: bool,
        specs: &mut GroupSpecs,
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
        let mut wishes = Wishes {
            required: placement.required().map_or(&[], |required| &required.node_selector_terms),
            node_preferences: node_preferences.into_iter().rev().map(|term| &term.preference).collect(),
            attractions: pod_terms(1),
            aversions: pod_terms(-1),
            spreads: shape.spreads.iter().filter(|spread| spread.hard || soft).copied().collect(),
            tolerations: placement.tolerations.clone(),
        };
        let names_node = placement.node_selector.has(*keys::HOSTNAME)
            || wishes.required.iter().any(|term| {
                !term.match_fields.is_empty() || term.match_expressions.iter().any(|need| need.key == *keys::HOSTNAME)
            });
        let mut rungs = vec![rung(cluster, shape, settings, &wishes, specs)];
        while wishes.relax(soft_taints) {
            rungs.push(rung(cluster, shape, settings, &wishes, specs));
        }
        let shuns = rungs[0].requirements.get(*keys::NODE_POOL).is_some_and(|pool| pool.listed() == Some(&[]));
        Self {
            rungs,
            unsupported: names_node.then_some(Unsupported::NamesNode).or(shuns.then_some(Unsupported::ShunsKarpenter)),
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

fn rung(
    cluster: &Cluster,
    shape: &Shape,
    settings: &KarpenterSettings,
    wishes: &Wishes,
    specs: &mut GroupSpecs,
) -> Rung {
    let alternatives = alternatives(cluster, shape, wishes.required);
    let strict = alternatives[0].clone();
    let mut requirements = strict.clone();
    if let Some(preferred) = wishes.node_preferences.last() {
        requirements.narrow_all(&cluster.catalog.requirements(&Default::default(), &preferred.match_expressions));
    }

    let newer = settings.rules().newer_spread_fields;
    let spreads = wishes.spreads.iter().map(|spread| GroupSpec {
        kind: GroupKind::Spread { max_skew: spread.max_skew as i32, min_domains: spread.min_domains },
        term: if newer { spread.term } else { Term { selection: spread.bare_selection, ..spread.term } },
        filter: Some(NodeFilter {
            any_of: alternatives.clone(),
            tolerations: wishes.tolerations.clone(),
            honor_affinity: spread.inclusion.honor_affinity || !newer,
            honor_taints: spread.inclusion.honor_taints && newer,
        }),
    });
    let unfiltered = |kind, term| GroupSpec { kind, term, filter: None };
    let cap = shape.per_node_cap.map(|(cap, selection)| {
        unfiltered(GroupKind::Cap(cap.min(1 << 30) as i32), Term { selection, topology_key: TopologyKeyId::HOSTNAME })
    });
    let all = spreads
        .chain(shape.affinity.iter().chain(&wishes.attractions).map(|&term| unfiltered(GroupKind::Affinity, term)))
        .chain(
            shape.anti_affinity.iter().chain(&wishes.aversions).map(|&term| unfiltered(GroupKind::AntiAffinity, term)),
        )
        .chain(cap);
    let groups = all.map(|spec| specs.insert_full(spec).0).collect();
    Rung { strict, requirements, tolerations: wishes.tolerations.clone(), groups }
}
