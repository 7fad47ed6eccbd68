//! What a snapshot tells about where its nodes are bought, and what they turn out to be.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::built_in::Region;
use super::{kin, place};
use crate::cloud::{Cloud, azure, generic};
use crate::cluster::{EquivalenceClass, InstanceType, Resources};
use crate::objects::{Expression, Labels, Node, Operator, Snapshot, Sym, keys};

#[derive(Default)]
pub struct Site<'a> {
    /// These two are `None` while nothing tells.
    pub cloud: Option<Cloud>,
    /// That whose prices hold. A setting can make it another than that of the zones.
    pub region: Option<Sym>,
    region_of_snapshot: Option<Sym>,
    /// Those of its nodes and its classes' subnets, and those that its NodePools name.
    named_zones: BTreeSet<Sym>,
    zone_labels: BTreeMap<Sym, Labels>,
    /// Of each type, the node with the least memory.
    examples: FxHashMap<Sym, &'a Node>,
    /// The types of its nodes and NodeClaims.
    pub types_in_use: BTreeSet<Sym>,
    /// The types and families that its pods select, and the types that its NodePools name.
    pub asked_for: BTreeSet<Sym>,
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

fn named<'a>(terms: impl Iterator<Item = &'a Expression>, is_key: impl Fn(Sym) -> bool) -> impl Iterator<Item = Sym> {
    terms
        .filter(move |need| need.operator == Operator::In && is_key(need.key))
        .flat_map(|need| need.values.iter().copied())
}

fn selected_by_pods(snapshot: &Snapshot) -> FxHashSet<Sym> {
    let controllers = snapshot.deployments.iter().chain(&snapshot.stateful_sets);
    let specs = snapshot.pods.iter().map(|pod| &pod.spec).chain(controllers.map(|owner| &owner.spec.template.spec));
    let mut selected = FxHashSet::default();
    for spec in specs {
        selected.extend(spec.node_selector.iter().filter(|&(key, _)| keys::names_types(key)).map(|(_, value)| value));
        let required = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref()?.required.as_ref());
        let terms = required.into_iter().flat_map(|required| &required.node_selector_terms);
        selected.extend(named(terms.flat_map(|term| &term.match_expressions), keys::names_types));
    }
    selected
}

impl<'a> Site<'a> {
    /// `cloud` and `region` are the settings.
    pub fn of(snapshot: &'a Snapshot, cloud: Option<Cloud>, region: Option<Sym>) -> Self {
        let mut site = Self::default();
        for labels in place::labels_of_nodes(snapshot) {
            site.types_in_use.extend(label(labels, *keys::INSTANCE_TYPE));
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
        let requirements = || snapshot.pools.iter().flat_map(|pool| &pool.spec.template.spec.requirements);
        site.named_zones.extend(named(requirements(), |key| keys::successor(key) == *keys::ZONE));
        site.named_zones.extend(site.zone_labels.keys());
        site.asked_for.extend(selected_by_pods(snapshot));
        site.asked_for.extend(named(requirements(), |key| keys::successor(key) == *keys::INSTANCE_TYPE));

        site.region_of_snapshot = place::region(snapshot, site.named_zones.iter().copied());
        site.region = region.or(site.region_of_snapshot);
        let of_setting = region.and_then(|name| Region::named(&name)).map(|region| region.cloud);
        site.cloud = cloud.or_else(|| place::cloud(snapshot, site.region_of_snapshot)).or(of_setting);
        // Azure's subnets span their region, so its Karpenter launches in every zone.
        let has_zones = site.named_zones.iter().any(|zone| Region::of_zone(zone).is_some());
        if site.cloud == Some(Cloud::Azure) && has_zones && !snapshot.pools.is_empty() {
            let region = site.region_of_snapshot.and_then(|name| Region::named(&name));
            site.named_zones.extend(region.into_iter().flat_map(Region::zones));
        }
        if named(requirements(), |key| key == azure::PLACEMENT_SCOPE).any(|scope| scope == "regional") {
            site.named_zones.insert(azure::REGIONAL.into());
        }
        site
    }

    /// Without any sign, it is that on which Karpenter began.
    pub fn cloud_or_default(&self) -> Cloud {
        self.cloud.unwrap_or(Cloud::Aws)
    }

    pub fn is_of_other_region(&self, zone: Sym) -> bool {
        let own = self.region_of_snapshot.or(self.region);
        own.zip(Region::of_zone(&zone)).is_some_and(|(own, other)| own != other.name.as_str())
    }

    /// Where a price without a zone holds. A snapshot that names no zone gets its region's.
    pub fn zones(&self) -> Vec<Sym> {
        let named = Vec::from_iter(self.named_zones.iter().copied().filter(|&zone| !self.is_of_other_region(zone)));
        if !named.is_empty() {
            return named;
        }
        let region = self.region.and_then(|name| Region::named(&name));
        match (region, self.region) {
            (None, Some(name)) => ["a", "b", "c"].map(|letter| Sym::new(&format!("{name}{letter}"))).into(),
            _ => {
                let first = || Region::first_of(self.cloud_or_default()).or(Region::first_of(Cloud::Aws));
                region.or_else(first).into_iter().flat_map(Region::zones).collect()
            }
        }
    }

    pub fn labels_of(&self, zone: Sym) -> Labels {
        let mut labels = self.zone_labels.get(&zone).cloned().unwrap_or_default();
        let by_name = || match Region::of_zone(&zone) {
            Some(region) => Sym::new(&region.name),
            None => Sym::new(zone.trim_end_matches(|c: char| c.is_ascii_lowercase()).trim_end_matches('-')),
        };
        let of_others = self.zone_labels.values().find_map(|other| other.get(*keys::REGION));
        let region = of_others.or(self.region_of_snapshot).or(self.region);
        labels.insert_if_absent(*keys::REGION, region.unwrap_or_else(by_name));
        labels
    }

    /// A type's name as its nodes spell it: Azure's come in any letter case.
    pub fn spelling_of(&self, name: Sym) -> Sym {
        let namesakes = self.types_in_use.iter().filter(|known| known.eq_ignore_ascii_case(&name));
        namesakes.copied().min_by_key(|&known| (known != name, known)).unwrap_or(name)
    }

    pub fn families_in_use(&self) -> BTreeSet<String> {
        self.types_in_use.iter().map(|name| kin::family(name)).collect()
    }

    /// The least that a node of the type reports, whoever launched it.
    pub fn memory_of(&self, kind: Sym) -> Option<i64> {
        memory_capacity(self.examples.get(&kind)?)
    }

    /// A type known only from a node of it.
    pub fn instance_type(&self, name: Sym) -> Option<InstanceType> {
        Some(generic::instance_type_like(name, self.examples.get(&name)?))
    }
}
