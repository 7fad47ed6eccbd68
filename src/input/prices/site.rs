//! What a snapshot tells about where its nodes are bought, and what they turn out to be.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::cloud::generic;
use crate::cluster::{EquivalenceClass, InstanceType, Resources};
use crate::objects::{Labels, Node, Operator, Snapshot, Sym, keys};

const DEFAULT_ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];

#[derive(Default)]
pub struct Site<'a> {
    /// Those of its nodes and its classes' subnets, and those that its NodePools name.
    pub zones: Vec<Sym>,
    zone_labels: BTreeMap<Sym, Labels>,
    /// Of each type, the node with the least memory.
    examples: FxHashMap<Sym, &'a Node>,
}

fn label(labels: &Labels, key: Sym) -> Option<Sym> {
    EquivalenceClass::label_in(labels, key)
}

fn memory_capacity(node: &Node) -> Option<i64> {
    let (capacity, allocatable) = (Resources::from(&node.status.capacity), Resources::from(&node.status.allocatable));
    // KWOK's nodes report their claim's requests instead.
    (capacity.memory > 0 && capacity.memory >= allocatable.memory && capacity.cpu >= allocatable.cpu)
        .then_some(capacity.memory)
}

impl<'a> Site<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut site = Self::default();
        let claims = snapshot.node_claims.iter().map(|claim| &claim.metadata.labels);
        for labels in snapshot.nodes.iter().map(|node| &node.metadata.labels).chain(claims) {
            let Some(zone) = label(labels, *keys::ZONE) else { continue };
            let implied =
                [*keys::REGION, *keys::ZONE_ID].into_iter().filter_map(|key| Some((key, label(labels, key)?)));
            site.zone_labels.entry(zone).or_default().extend(implied);
        }
        let classes = snapshot.earlier_classes.iter().chain(&snapshot.node_classes);
        for subnet in classes.flat_map(|class| &class.status.subnets).filter(|subnet| !subnet.zone.is_empty()) {
            let zone_id = subnet.zone_id.non_empty().map(|id| (*keys::ZONE_ID, id));
            site.zone_labels.entry(subnet.zone).or_default().extend(zone_id);
        }
        for node in &snapshot.nodes {
            let Some(kind) = label(&node.metadata.labels, *keys::INSTANCE_TYPE) else { continue };
            let known = site.examples.entry(kind).or_insert(node);
            if memory_capacity(node).unwrap_or(i64::MAX) < memory_capacity(known).unwrap_or(i64::MAX) {
                *known = node;
            }
        }
        let requirements = snapshot.pools.iter().flat_map(|pool| &pool.spec.template.spec.requirements);
        let named =
            requirements.filter(|need| keys::successor(need.key) == *keys::ZONE && need.operator == Operator::In);
        let zones: BTreeSet<_> = named.flat_map(|need| &need.values).chain(site.zone_labels.keys()).copied().collect();
        site.zones = if zones.is_empty() { DEFAULT_ZONES.map(Sym::new).into() } else { zones.into_iter().collect() };
        site
    }

    pub fn region(&self) -> Option<Sym> {
        self.labels_of(*self.zones.first()?).get(*keys::REGION)
    }

    pub fn labels_of(&self, zone: Sym) -> Labels {
        let mut labels = self.zone_labels.get(&zone).cloned().unwrap_or_default();
        let by_name = zone.trim_end_matches(|c: char| c.is_ascii_lowercase()).trim_end_matches('-');
        let region = self.zone_labels.values().find_map(|other| other.get(*keys::REGION));
        labels.insert_if_absent(*keys::REGION, region.unwrap_or(Sym::new(by_name)));
        labels
    }

    /// A type's name as its nodes spell it: Azure's come in any letter case.
    pub fn spelling_of(&self, name: Sym) -> Sym {
        let namesakes = self.examples.keys().filter(|known| known.eq_ignore_ascii_case(&name));
        namesakes.copied().min_by_key(|&known| (known != name, known)).unwrap_or(name)
    }

    /// The least that a node of the type reports, whoever launched it.
    pub fn memory_of(&self, kind: Sym) -> Option<i64> {
        memory_capacity(self.examples.get(&kind)?)
    }

    pub fn has_node_of(&self, instance_type: Sym) -> bool {
        self.examples.contains_key(&instance_type)
    }

    /// A type known only from a node of it.
    pub fn instance_type(&self, name: Sym) -> Option<InstanceType> {
        Some(generic::instance_type_like(name, self.examples.get(&name)?))
    }
}
