//! Instance types, where they are sold and at what price, with indexes that filter them as bit sets.

use std::collections::{BTreeMap, BTreeSet};

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use serde::Serialize;
use smallvec::SmallVec;

use super::{Id, Price, Requirement, Requirements, Resources, Table, TypeId, ZonalOfferingsId};
use crate::cloud::Cloud;
use crate::objects::{Expression, Labels, Operator, Sym, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityType {
    /// In the order in which Karpenter prefers them.
    Reserved,
    Spot,
    OnDemand,
}

impl CapacityType {
    pub const ALL: [Self; 3] = [Self::Reserved, Self::Spot, Self::OnDemand];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Spot => "spot",
            Self::OnDemand => "on-demand",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let letters = |text: &str| text.replace(['-', '_', ' '], "").to_lowercase();
        Self::ALL.into_iter().find(|kind| letters(kind.name()) == letters(name))
    }

    pub fn sym(self) -> Sym {
        Sym::new(self.name())
    }
}

#[derive(Clone, Debug, Default)]
pub struct InstanceType {
    pub name: Sym,
    /// A key without values is one that the type is known to lack.
    pub labels: Vec<(Sym, SmallVec<[Sym; 1]>)>,
    pub capacity: Resources,
    pub allocatable: Resources,
    /// What its kubelet reserves by default. `None` if no setting of a pool changes the type's size.
    pub kube_reserved: Option<Resources>,
    /// Metal, or with a GPU or an accelerator.
    pub exotic: bool,
    pub attach_limits: Vec<(Sym, u32)>,
    pub offerings: Vec<Offering>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offering {
    pub zone: Sym,
    pub capacity_type: CapacityType,
    pub price: Price,
}

/// One capacity type in one zone.
#[derive(Clone, Debug)]
pub struct ZonalOfferings {
    pub zone: Sym,
    pub capacity_type: CapacityType,
    pub labels: Labels,
    pub prices: Table<TypeId, Option<Price>>,
    pub available: TypeSet,
    by_price: Thresholds<Price>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeSet(FixedBitSet);

impl TypeSet {
    pub fn iter(&self) -> impl Iterator<Item = TypeId> + '_ {
        self.0.ones().map(TypeId::at)
    }

    pub fn has(&self, id: TypeId) -> bool {
        self.0.contains(id.index())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn is_subset(&self, of: &Self) -> bool {
        self.0.is_subset(&of.0)
    }

    pub fn set(&mut self, id: TypeId, present: bool) {
        self.0.set(id.index(), present);
    }

    /// The empty set over the same catalog.
    pub fn none(&self) -> Self {
        Self(FixedBitSet::with_capacity(self.0.len()))
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn filtered(&self, keep: impl Fn(TypeId) -> bool) -> Self {
        let mut kept = self.none();
        self.iter().filter(|&id| keep(id)).for_each(|id| kept.set(id, true));
        kept
    }
}

/// The types by their value of one label.
#[derive(Clone, Debug)]
struct LabelIndex {
    by_value: FxHashMap<Sym, FixedBitSet>,
    lacking: FixedBitSet,
    /// Types that say nothing about the key meet any requirement on it.
    silent: FixedBitSet,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub cloud: Cloud,
    pub types: Table<TypeId, InstanceType>,
    pub zonal_offerings: Table<ZonalOfferingsId, ZonalOfferings>,
    by_name: FxHashMap<Sym, TypeId>,
    by_label: FxHashMap<Sym, LabelIndex>,
    /// By each allocatable resource.
    by_size: FxHashMap<Sym, Thresholds<i64>>,
}

impl Catalog {
    /// `zone_labels` gives what else a node's zone tells about it.
    pub fn new(cloud: Cloud, mut types: Vec<InstanceType>, zone_labels: impl Fn(Sym) -> Labels) -> Self {
        let count = types.len();
        let mut zonal_offerings = BTreeMap::new();
        for (index, kind) in types.iter_mut().enumerate() {
            for offering in &kind.offerings {
                let zonal = zonal_offerings.entry((offering.zone, offering.capacity_type)).or_insert_with(|| {
                    let Offering { zone, capacity_type, .. } = *offering;
                    let mut labels = zone_labels(zone);
                    labels.extend([(*keys::ZONE, zone), (*keys::CAPACITY_TYPE, capacity_type.sym())]);
                    let available = TypeSet(FixedBitSet::with_capacity(count));
                    ZonalOfferings {
                        zone,
                        capacity_type,
                        labels,
                        prices: vec![None; count].into(),
                        available,
                        by_price: Thresholds::default(),
                    }
                });
                zonal.prices[TypeId::at(index)] = Some(offering.price);
                zonal.available.0.insert(index);
            }
            let values = |of: fn(&Offering) -> Sym| {
                Requirement::one_of(kind.offerings.iter().map(of)).listed().unwrap_or_default().into()
            };
            let (zones, capacity_types) = (values(|offer| offer.zone), values(|offer| offer.capacity_type.sym()));
            let name = SmallVec::from_buf([kind.name]);
            kind.labels.extend([
                (*keys::INSTANCE_TYPE, name),
                (*keys::ZONE, zones),
                (*keys::CAPACITY_TYPE, capacity_types),
            ]);
        }
        let mut catalog = Self {
            cloud,
            by_name: types.iter().enumerate().map(|(index, kind)| (kind.name, TypeId::at(index))).collect(),
            by_label: index_labels(&types),
            by_size: FxHashMap::default(),
            zonal_offerings: zonal_offerings.into_values().collect(),
            types: types.into(),
        };
        catalog.reindex();
        catalog
    }

    /// Has to follow any change of sizes or prices.
    pub(super) fn reindex(&mut self) {
        for zonal in self.zonal_offerings.values_mut() {
            let prices = zonal.prices.iter().filter_map(|(kind, price)| Some(((*price)?, kind.index())));
            zonal.by_price = Thresholds::new(self.types.len(), prices);
        }
        self.by_size = index_sizes(&self.types);
    }

    pub fn find(&self, name: Sym) -> Option<TypeId> {
        self.by_name.get(&name).copied()
    }

    /// The lowest, for a node that does not tell its zone.
    pub fn price(&self, kind: TypeId, zone: Option<Sym>, capacity_type: CapacityType) -> Option<Price> {
        let suits = |zonal: &&ZonalOfferings| {
            zone.is_none_or(|zone| zonal.zone == zone) && zonal.capacity_type == capacity_type
        };
        self.zonal_offerings.values().filter(suits).filter_map(|zonal| zonal.prices[kind]).min()
    }

    pub fn all(&self) -> TypeSet {
        TypeSet(full(self.types.len()))
    }

    /// The key under which Karpenter knows a label.
    pub fn normalize(&self, key: Sym) -> Sym {
        self.cloud.rules().normalize(key)
    }

    /// Asks for the cloud's general-purpose categories of types, or those in use. `None` if the types have no category.
    /// `in_use` is given the label that holds a category.
    pub fn general_purpose<Values: IntoIterator<Item = Sym>>(
        &self,
        in_use: impl FnOnce(Sym) -> Values,
    ) -> Option<Expression> {
        let (key, general) = self.cloud.rules().general_purpose().filter(|&(key, _)| self.is_well_known(key))?;
        let categories: BTreeSet<_> = general.iter().copied().map(Sym::new).chain(in_use(key)).collect();
        Some(Expression::new(key, Operator::In, categories))
    }

    pub fn requirements<'a>(&self, labels: &Labels, terms: impl IntoIterator<Item = &'a Expression>) -> Requirements {
        let labels = labels.iter().map(|(key, value)| (key, Requirement::one_of([value])));
        let all = labels.chain(terms.into_iter().map(|expression| (expression.key, expression.into())));
        all.map(|(key, requirement)| (self.normalize(key), requirement)).collect()
    }

    /// Keys that a planned node may leave open, since its launch will settle them.
    pub fn is_well_known(&self, key: Sym) -> bool {
        [*keys::ZONE, *keys::REGION, *keys::NODE_POOL, *keys::WINDOWS_BUILD].contains(&key)
            || self.by_label.contains_key(&key)
            || self.zonal_offerings.values().any(|zonal| zonal.labels.has(key))
    }

    pub fn label_values(&self, key: Sym) -> impl Iterator<Item = Sym> + '_ {
        self.by_label.get(&key).into_iter().flat_map(|index| index.by_value.keys().copied())
    }

    pub fn distinct_values(&self, types: &TypeSet, key: Sym) -> u32 {
        let sets = self.by_label.get(&key).into_iter().flat_map(|index| index.by_value.values());
        sets.filter(|set| !set.is_disjoint(&types.0)).count() as u32
    }

    pub fn keep_meeting(&self, types: &mut TypeSet, key: Sym, requirement: &Requirement) {
        let Some(index) = self.by_label.get(&key) else { return };
        let mut meeting = index.silent.clone();
        if requirement.allows_absence() {
            meeting |= &index.lacking;
        }
        match requirement.listed() {
            Some(values) => values.iter().filter_map(|value| index.by_value.get(value)).for_each(|set| meeting |= set),
            None => {
                index.by_value.iter().filter(|entry| requirement.has(*entry.0)).for_each(|entry| meeting |= entry.1)
            }
        }
        types.0 &= meeting;
    }

    pub fn keep_holding(&self, types: &mut TypeSet, requests: &Resources) {
        for (name, amount) in requests.iter().filter(|entry| entry.1 > 0) {
            match self.by_size.get(&name).and_then(|steps| steps.at_least(amount)) {
                Some(large_enough) => types.0 &= large_enough,
                None => types.0.clear(),
            }
        }
    }

    pub fn keep_offered(&self, types: &mut TypeSet, requirements: &Requirements) {
        let mut offered = FixedBitSet::with_capacity(self.types.len());
        self.offerings_for(requirements).for_each(|zonal| offered |= &zonal.available.0);
        types.0 &= offered;
    }

    pub fn offerings_for<'a>(&'a self, requirements: &Requirements) -> impl Iterator<Item = &'a ZonalOfferings> {
        self.zonal_offerings.values().filter(|zonal| zonal.suits(requirements))
    }
}

impl ZonalOfferings {
    pub fn suits(&self, requirements: &Requirements) -> bool {
        self.labels.iter().all(|(key, value)| requirements.allows(key, value))
    }

    pub fn offer(&self, kind: TypeId) -> Option<Price> {
        self.prices[kind].filter(|_| self.available.has(kind))
    }

    /// The available types that cost `price` or more.
    pub fn at_or_above(&self, price: Price) -> TypeSet {
        self.by_price.at_least(price).map_or_else(|| self.available.none(), |dear| TypeSet(dear & &self.available.0))
    }
}

/// For each amount that occurs, in rising order, the types with at least that much.
#[derive(Clone, Debug, Default)]
struct Thresholds<T>(Vec<(T, FixedBitSet)>);

impl<T: Ord + Copy> Thresholds<T> {
    fn new(count: usize, amounts: impl IntoIterator<Item = (T, usize)>) -> Self {
        let mut amounts: Vec<_> = amounts.into_iter().collect();
        amounts.sort_unstable();
        let mut remaining = FixedBitSet::with_capacity(count);
        remaining.extend(amounts.iter().map(|entry| entry.1));
        let step = |equal: &[(T, usize)]| {
            let at_least = remaining.clone();
            equal.iter().for_each(|entry| remaining.remove(entry.1));
            (equal[0].0, at_least)
        };
        Self(amounts.chunk_by(|a, b| a.0 == b.0).map(step).collect())
    }

    fn at_least(&self, amount: T) -> Option<&FixedBitSet> {
        self.0.get(self.0.partition_point(|step| step.0 < amount)).map(|step| &step.1)
    }
}

fn full(count: usize) -> FixedBitSet {
    let mut all = FixedBitSet::with_capacity(count);
    all.insert_range(..);
    all
}

fn index_labels(types: &[InstanceType]) -> FxHashMap<Sym, LabelIndex> {
    let none = || FixedBitSet::with_capacity(types.len());
    let mut indexes = FxHashMap::<Sym, LabelIndex>::default();
    for (at, kind) in types.iter().enumerate() {
        for (key, values) in &kind.labels {
            let empty = || LabelIndex { by_value: FxHashMap::default(), lacking: none(), silent: full(types.len()) };
            let index = indexes.entry(*key).or_insert_with(empty);
            index.silent.remove(at);
            index.lacking.set(at, values.is_empty());
            values.iter().for_each(|&value| index.by_value.entry(value).or_insert_with(none).insert(at));
        }
    }
    indexes
}

fn index_sizes(types: &Table<TypeId, InstanceType>) -> FxHashMap<Sym, Thresholds<i64>> {
    let mut amounts = FxHashMap::<Sym, Vec<(i64, usize)>>::default();
    for (at, kind) in types.values().enumerate() {
        kind.allocatable.iter().for_each(|(name, amount)| amounts.entry(name).or_default().push((amount, at)));
    }
    amounts.into_iter().map(|(name, amounts)| (name, Thresholds::new(types.len(), amounts))).collect()
}
