//! The one topology index: which shapes each selector matches, and where their pods are.
//!
//! Counts are kept by node and by zone. Each controller sums them by its own rules.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{
    Blueprint, CarriedId, DomainId, Id, NodeId, PdbId, SelectionId, ShapeId, Shared, SharedTable, Table, Term,
    TopologyKeyId,
};
use crate::objects::{Expression, LabelSelector, Labels, Operator, Sym, keys};

/// A key and its value.
type Label = (Sym, Sym);

impl TopologyKeyId {
    pub const ZONE: Self = Self(0);
    pub const HOSTNAME: Self = Self(1);
}

impl DomainId {
    /// The domain of the nodes that lack the key.
    pub const NONE: Self = Self(0);
}

/// A topology key, and every node's value of it.
#[derive(Clone, Debug)]
pub struct TopologyKey {
    pub key: Sym,
    pub of_node: Table<NodeId, DomainId>,
    /// Registered nodes in each domain.
    pub nodes: Table<DomainId, u32>,
    values: IndexSet<Option<Sym>, FxBuildHasher>,
}

impl TopologyKey {
    pub fn new(key: Sym) -> Self {
        Self { key, of_node: Table::default(), nodes: vec![0].into(), values: [None].into_iter().collect() }
    }

    pub(super) fn domain(&mut self, value: Option<Sym>) -> DomainId {
        let id = DomainId::at(self.values.insert_full(value).0);
        self.nodes.entry(id);
        id
    }

    pub fn find(&self, value: Sym) -> Option<DomainId> {
        self.values.get_index_of(&Some(value)).map(DomainId::at)
    }

    pub fn value(&self, domain: DomainId) -> Option<Sym> {
        self.values[domain.index()]
    }

    pub fn value_at(&self, node: NodeId) -> Option<Sym> {
        self.value(self.of_node[node])
    }

    /// The domains that have a registered node.
    pub fn occupied(&self) -> impl Iterator<Item = DomainId> + '_ {
        self.nodes.iter().skip(1).filter(|entry| *entry.1 > 0).map(|entry| entry.0)
    }
}

/// Namespaces by name, and by their labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    pub names: Vec<Sym>,
    pub selector: Option<LabelSelector>,
}

/// Pods that are in every one of some scopes and meet every expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub scopes: Vec<Scope>,
    pub expressions: Vec<Expression>,
    /// It then matches no pod.
    pub lacks_selector: bool,
}

impl Query {
    /// A missing selector matches nothing, an empty one everything.
    pub fn new(scope: Scope, selector: Option<&LabelSelector>) -> Self {
        let expressions = selector.into_iter().flat_map(LabelSelector::expressions).collect();
        Self { scopes: vec![scope], expressions, lacks_selector: selector.is_none() }.tidy()
    }

    pub fn within(namespace: Sym, selector: Option<&LabelSelector>) -> Self {
        Self::new(Scope { names: vec![namespace], selector: None }, selector)
    }

    pub fn and(mut self, other: Self) -> Self {
        self.scopes.extend(other.scopes);
        self.expressions.extend(other.expressions);
        self.lacks_selector |= other.lacks_selector;
        self.tidy()
    }

    /// For a query without a selector, the one for every pod in its scopes.
    pub fn widened(&self) -> Option<Self> {
        self.lacks_selector.then(|| Self { lacks_selector: false, ..self.clone() })
    }

    fn tidy(mut self) -> Self {
        self.scopes.dedup();
        self.expressions.sort();
        self.expressions.dedup();
        self
    }

    fn exact_labels(&self) -> impl Iterator<Item = (Sym, Sym)> + '_ {
        let exact = self.expressions.iter().filter(|need| need.operator == Operator::In && need.values.len() == 1);
        // No label has an empty key, so that stands for the namespace.
        let scopes = self.scopes.iter().filter(|scope| scope.selector.is_none() && scope.names.len() == 1);
        exact.map(|need| (need.key, need.values[0])).chain(scopes.map(|scope| (Sym::default(), scope.names[0])))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub live: i32,
    pub terminating: i32,
}

impl Count {
    pub fn all(self) -> i32 {
        self.live + self.terminating
    }

    fn add(&mut self, other: Self) {
        self.live += other.live;
        self.terminating += other.terminating;
    }
}

/// How many of some bound pods are on each node and in each zone.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    by_node: FxHashMap<NodeId, Count>,
    by_zone: Table<DomainId, Count>,
}

impl Tally {
    pub fn on(&self, node: NodeId) -> Count {
        self.by_node.get(&node).copied().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.by_node.is_empty()
    }

    /// In no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, Count)> + '_ {
        self.by_node.iter().map(|(&node, &count)| (node, count))
    }

    pub fn zones(&self) -> impl Iterator<Item = (DomainId, Count)> + '_ {
        self.by_zone.iter().skip(1).map(|(zone, &count)| (zone, count))
    }

    pub(super) fn add(&mut self, node: NodeId, zone: DomainId, change: Count) {
        self.by_zone.entry(zone).add(change);
        let count = self.by_node.entry(node).or_default();
        count.add(change);
        debug_assert!(count.live >= 0 && count.terminating >= 0, "{node:?} has {count:?}");
        if *count == Count::default() {
            self.by_node.remove(&node);
        }
    }
}

/// The pods that one query matches.
#[derive(Clone, Debug)]
pub struct Selection {
    pub query: Arc<Query>,
    pub pods: Tally,
    /// The affinity terms, of any pod, that select these pods.
    pub carried: Vec<CarriedId>,
    pub pdbs: Vec<PdbId>,
}

/// Required affinity, required anti-affinity, or a preference, whose weight is negative for anti-affinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pull {
    Required,
    Repelled,
    Preferred(i32),
}

/// An affinity term, and where the pods are that have it. It also constrains the pods that it selects.
#[derive(Clone, Debug)]
pub struct Carried {
    pub term: Term,
    pub pull: Pull,
    pub carriers: Tally,
}

/// A bit for each of some selections. Two sets whose signatures do not meet have none in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signature(u128);

impl Signature {
    pub fn add(&mut self, selection: SelectionId) {
        self.0 |= 1 << (selection.index() % 128);
    }
}

#[derive(Clone, Debug)]
pub(super) struct IndexedShape {
    blueprint: Arc<Blueprint>,
    pub selections: SmallVec<[SelectionId; 4]>,
    signature: Signature,
    /// Pods of the shape that have not finished.
    pub pods: u32,
    carries_terms: bool,
}

#[derive(Clone, Debug)]
pub struct Topology {
    pub keys: Table<TopologyKeyId, TopologyKey>,
    pub selections: SharedTable<SelectionId, Selection>,
    pub carried: SharedTable<CarriedId, Carried>,
    pub namespaces: Shared<FxHashMap<Sym, Labels>>,
    pub(super) shapes: Table<ShapeId, IndexedShape>,
    selection_ids: Shared<FxHashMap<Arc<Query>, SelectionId>>,
    /// Each selection is filed under one label that all its pods must have, or under `None` if there is no such label.
    selections_by_label: Shared<FxHashMap<Option<Label>, Vec<SelectionId>>>,
    shapes_by_label: Shared<FxHashMap<Label, Vec<ShapeId>>>,
    has_selectorless: bool,
}

impl Default for Topology {
    fn default() -> Self {
        Self {
            keys: [*keys::ZONE, *keys::HOSTNAME].into_iter().map(TopologyKey::new).collect(),
            selections: SharedTable::default(),
            carried: SharedTable::default(),
            namespaces: Shared::default(),
            shapes: Table::default(),
            selection_ids: Shared::default(),
            selections_by_label: Shared::default(),
            shapes_by_label: Shared::default(),
            has_selectorless: false,
        }
    }
}

impl Topology {
    pub fn selecting(&self, shape: ShapeId) -> &[SelectionId] {
        &self.shapes[shape].selections
    }

    /// Whether its `carried` has any, without a look at the shape.
    pub fn carries_terms(&self, shape: ShapeId) -> bool {
        self.shapes[shape].carries_terms
    }

    /// False only if none of the selections has pods of this shape.
    #[inline]
    pub fn may_select(&self, selections: Signature, shape: ShapeId) -> bool {
        self.shapes[shape].signature.0 & selections.0 != 0
    }

    pub fn selects(&self, selection: SelectionId, shape: ShapeId) -> bool {
        self.selecting(shape).contains(&selection)
    }

    /// The pods that Karpenter lists for a term's selection. Without a selector, those are all in its namespaces.
    pub fn listed_for(&self, selection: SelectionId) -> SelectionId {
        if !self.has_selectorless {
            return selection;
        }
        let widened = self.selections[selection].query.widened();
        widened.and_then(|query| self.selection_ids.get(&query).copied()).unwrap_or(selection)
    }

    /// The terms, of pods anywhere, that select pods of this shape.
    pub fn carried_towards(&self, shape: ShapeId) -> impl Iterator<Item = (CarriedId, &Carried)> {
        let ids = self.selecting(shape).iter().flat_map(|&selection| &self.selections[selection].carried);
        ids.map(|&id| (id, &self.carried[id]))
    }

    pub fn namespace_matches(&self, namespace: Sym, selector: &LabelSelector) -> bool {
        let mut labels = self.namespaces.get(&namespace).cloned().unwrap_or_default();
        labels.insert(*keys::NAMESPACE_NAME, namespace);
        selector.matches(&labels)
    }

    fn matches(&self, query: &Query, pod: &Blueprint) -> bool {
        let holds = |scope: &Scope| {
            scope.names.contains(&pod.namespace)
                || scope.selector.as_ref().is_some_and(|selector| self.namespace_matches(pod.namespace, selector))
        };
        !query.lacks_selector
            && query.expressions.iter().all(|need| need.admits(pod.labels.get(need.key)))
            && query.scopes.iter().all(holds)
    }

    pub(super) fn add_shape(&mut self, id: ShapeId, blueprint: Arc<Blueprint>, carries_terms: bool) {
        let own = || blueprint.labels.iter().chain([(Sym::default(), blueprint.namespace)]);
        let labels = own().map(Some).chain([None]);
        let nearby = labels.filter_map(|label| self.selections_by_label.get(&label)).flatten().copied();
        let selections: SmallVec<_> =
            nearby.filter(|&selection| self.matches(&self.selections[selection].query, &blueprint)).collect();
        let mut signature = Signature::default();
        selections.iter().for_each(|&selection| signature.add(selection));
        own().for_each(|label| self.shapes_by_label.entry(label).or_default().push(id));
        self.shapes.push(IndexedShape { blueprint, selections, signature, pods: 0, carries_terms });
    }

    /// The flag is set if the selection is new and matches pods that exist, which the caller has to count.
    pub(super) fn intern(&mut self, query: Query) -> (SelectionId, bool) {
        if let Some(&known) = self.selection_ids.get(&query) {
            return (known, false);
        }
        let shapes_with = |label: &(Sym, Sym)| self.shapes_by_label.get(label).map_or(&[][..], Vec::as_slice);
        let rarest = query.exact_labels().min_by_key(|label| shapes_with(label).len());
        let mut shapes = rarest.map_or_else(|| self.shapes.ids().collect(), |label| shapes_with(&label).to_vec());
        shapes.retain(|&shape| self.matches(&query, &self.shapes[shape].blueprint));
        self.has_selectorless |= query.lacks_selector;
        let query = Arc::new(query);
        let selection =
            Selection { query: query.clone(), pods: Tally::default(), carried: Vec::new(), pdbs: Vec::new() };
        let id = self.selections.push(selection);
        self.selection_ids.insert(query, id);
        self.selections_by_label.entry(rarest).or_default().push(id);
        for &shape in &shapes {
            self.shapes[shape].selections.push(id);
            self.shapes[shape].signature.add(id);
        }
        (id, shapes.iter().any(|&shape| self.shapes[shape].pods > 0))
    }

    pub(super) fn carry(&mut self, term: Term, pull: Pull) -> CarriedId {
        let is_same = |&id: &CarriedId| (self.carried[id].term, self.carried[id].pull) == (term, pull);
        if let Some(known) = self.selections[term.selection].carried.iter().copied().find(is_same) {
            return known;
        }
        let id = self.carried.push(Carried { term, pull, carriers: Tally::default() });
        self.selections[term.selection].carried.push(id);
        id
    }
}
