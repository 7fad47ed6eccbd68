//! Instance types, where they are sold and at what price, with indexes that filter them as bit sets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use serde::Serialize;
use smallvec::SmallVec;

use super::pool_catalog::Views;
use super::{
    Id, Listing, Price, PriceBasis, PriceTerms, Requirement, Requirements, Resources, Shared, Table, TypeId,
    ZonalOfferingsId,
};
use crate::cloud::{Cloud, SizingFacts};
use crate::objects::{Expression, Labels, Operator, Sym, keys};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityType {
    /// In the order in which Karpenter prefers them.
    Reserved,
    Spot,
    #[default]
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
        static NAMES: LazyLock<[Sym; 3]> = LazyLock::new(|| CapacityType::ALL.map(|kind| Sym::new(kind.name())));
        NAMES[self as usize]
    }
}

#[derive(Clone, Debug, Default)]
pub struct InstanceType {
    pub name: Sym,
    /// A key without values is one that the type is known to lack.
    pub labels: Vec<(Sym, SmallVec<[Sym; 1]>)>,
    pub capacity: Resources,
    pub allocatable: Resources,
    /// `None` if no setting of a pool changes the type's size.
    pub sizing_facts: Option<SizingFacts>,
    /// Metal, or with a GPU or an accelerator.
    pub exotic: bool,
    pub attach_limits: Vec<(Sym, u32)>,
    pub offerings: Vec<Offering>,
    pub terms: PriceTerms,
    /// `None` if only a node or a KWOK catalog tells its size.
    pub advertised_memory_mib: Option<i64>,
    /// The snapshot names it or its family, so it is offered even at a guessed price.
    pub is_asked_for: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offering {
    pub zone: Sym,
    pub capacity_type: CapacityType,
    pub price: Price,
    pub basis: PriceBasis,
}

/// One capacity type in one zone.
#[derive(Clone, Debug)]
pub struct ZonalOfferings {
    pub zone: Sym,
    pub capacity_type: CapacityType,
    pub labels: Labels,
    pub prices: Shared<Table<TypeId, Option<Price>>>,
    pub available: TypeSet,
    /// The types whose price here is not `Listed`, and of those the ones that are `Guessed`.
    derived: TypeSet,
    pub guessed: TypeSet,
    /// The types that are not sold here, or that a pool's class or a surer price rules out.
    barred: TypeSet,
    by_price: Shared<Thresholds<Price>>,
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

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.0.is_disjoint(&other.0)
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

/// A clone shares the large parts, so that each pool can have its own view.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub cloud: Cloud,
    pub listing: Shared<Listing>,
    pub types: Shared<Table<TypeId, InstanceType>>,
    pub zonal_offerings: Table<ZonalOfferingsId, ZonalOfferings>,
    by_name: Shared<FxHashMap<Sym, TypeId>>,
    by_label: FxHashMap<Sym, Shared<LabelIndex>>,
    /// By each allocatable resource.
    by_size: Shared<FxHashMap<Sym, Thresholds<i64>>>,
    pub(super) views: Views,
}

impl Catalog {
    /// `zone_labels` gives what else a node's zone tells about it.
    pub fn new(
        cloud: Cloud,
        listing: Listing,
        mut types: Vec<InstanceType>,
        zone_labels: impl Fn(Sym) -> Labels,
    ) -> Self {
        let count = types.len();
        let mut zonal_offerings = BTreeMap::new();
        for (index, kind) in types.iter_mut().enumerate() {
            for offering in &kind.offerings {
                let zonal = zonal_offerings.entry((offering.zone, offering.capacity_type)).or_insert_with(|| {
                    let Offering { zone, capacity_type, .. } = *offering;
                    let mut labels = zone_labels(zone);
                    labels.extend([(*keys::ZONE, zone), (*keys::CAPACITY_TYPE, capacity_type.sym())]);
                    labels.extend(cloud.rules().offering_labels(zone, capacity_type).iter());
                    let available = TypeSet(FixedBitSet::with_capacity(count));
                    ZonalOfferings {
                        zone,
                        capacity_type,
                        labels,
                        prices: Table::from(vec![None; count]).into(),
                        derived: available.clone(),
                        guessed: available.clone(),
                        barred: available.clone(),
                        available,
                        by_price: Shared::default(),
                    }
                });
                zonal.prices[TypeId::at(index)] = Some(offering.price);
                zonal.derived.0.set(index, offering.basis != PriceBasis::Listed);
                zonal.guessed.0.set(index, offering.basis == PriceBasis::Guessed);
                zonal.barred.0.set(index, offering.basis == PriceBasis::Unsold);
                zonal.available.0.set(index, offering.basis != PriceBasis::Unsold);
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
            listing: listing.into(),
            by_name: FxHashMap::from_iter(types.iter().enumerate().map(|(index, kind)| (kind.name, TypeId::at(index))))
                .into(),
            by_label: FxHashMap::default(),
            by_size: Shared::default(),
            views: Views::default(),
            zonal_offerings: zonal_offerings.into_values().collect(),
            types: Table::from(types).into(),
        };
        catalog.reindex_labels(|_| true);
        catalog.reindex_sizes();
        catalog.reindex_prices();
        catalog
    }

    pub(super) fn reindex_prices(&mut self) {
        for zonal in self.zonal_offerings.values_mut() {
            let prices = zonal.prices.iter().filter_map(|(kind, price)| Some(((*price)?, kind.index())));
            zonal.by_price = Thresholds::new(self.types.len(), prices).into();
        }
    }

    pub(super) fn reindex_sizes(&mut self) {
        self.by_size = index_sizes(&self.types).into();
    }

    pub(super) fn reindex_labels(&mut self, has_changed: impl Fn(Sym) -> bool) {
        self.by_label
            .extend(index_labels(&self.types, has_changed).into_iter().map(|(key, index)| (key, index.into())));
    }

    /// Offers only these types, and only in these zones if any are given. Of its guesses, only those in `admitted` stay.
    pub(super) fn narrow(&mut self, types: &TypeSet, zones: Option<&[Sym]>, admitted: &[(CapacityType, TypeSet)]) {
        let all = self.all();
        for zonal in self.zonal_offerings.values_mut() {
            let mut barred = all.clone();
            if zones.is_none_or(|zones| zones.contains(&zonal.zone)) {
                barred.remove_all(types);
            }
            zonal.barred.add_all(&barred);
            if let Some((_, admitted)) = admitted.iter().find(|(own, _)| *own == zonal.capacity_type) {
                zonal.barred.add_all(&zonal.guessed.filtered(|kind| !admitted.has(kind)));
            }
            zonal.available.remove_all(&zonal.barred);
        }
    }

    /// Takes over what is sold out from the catalog that it is a view of.
    pub(super) fn follow_supply(&mut self, listed: &Self) {
        for (own, listed) in self.zonal_offerings.values_mut().zip(listed.zonal_offerings.values()) {
            own.available = listed.available.clone();
            own.available.remove_all(&own.barred);
        }
    }

    pub(super) fn follow_prices(&mut self, listed: &Self) {
        for (own, listed) in self.zonal_offerings.values_mut().zip(listed.zonal_offerings.values()) {
            (own.prices, own.by_price) = (listed.prices.clone(), listed.by_price.clone());
        }
    }

    /// Sells in a further zone what `model` sells, at the same prices.
    pub(super) fn add_zone(&mut self, zone: Sym, zone_id: Option<Sym>, model: Sym) {
        for mut zonal in Vec::from_iter(self.zonal_offerings.values().filter(|zonal| zonal.zone == model).cloned()) {
            zonal.zone = zone;
            zonal.labels.remove(*keys::ZONE_ID);
            zonal.labels.extend(zone_id.map(|id| (*keys::ZONE_ID, id)).into_iter().chain([(*keys::ZONE, zone)]));
            zonal.restock();
            self.zonal_offerings.push(zonal);
        }
        for (key, values) in self.types.values_mut().flat_map(|kind| &mut kind.labels) {
            if *key == *keys::ZONE && values.contains(&model) {
                values.push(zone);
            }
        }
        self.reindex_labels(|key| key == *keys::ZONE);
    }

    pub fn find(&self, name: Sym) -> Option<TypeId> {
        self.by_name.get(&name).copied()
    }

    /// The lowest, for a node that does not tell its zone. A capacity reservation is billed as on-demand.
    pub fn quote(&self, kind: TypeId, zone: Option<Sym>, capacity_type: CapacityType) -> Option<(Price, PriceBasis)> {
        let suits = |zonal: &&ZonalOfferings| {
            zone.is_none_or(|zone| zonal.zone == zone) && zonal.capacity_type == capacity_type
        };
        let quotes = self.zonal_offerings.values().filter(suits);
        let lowest = quotes.filter_map(|zonal| Some((zonal.prices[kind]?, zonal.basis(kind)))).min();
        let is_reservation = capacity_type == CapacityType::Reserved && self.cloud != Cloud::Kwok;
        lowest.or_else(|| is_reservation.then(|| self.quote(kind, zone, CapacityType::OnDemand)).flatten())
    }

    pub fn price(&self, kind: TypeId, zone: Option<Sym>, capacity_type: CapacityType) -> Option<Price> {
        Some(self.quote(kind, zone, capacity_type)?.0)
    }

    pub fn none(&self) -> TypeSet {
        TypeSet(FixedBitSet::with_capacity(self.types.len()))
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
        let labels =
            labels.iter().map(|(key, value)| (key, self.cloud.rules().requirement(&Expression::equals(key, value))));
        let all = labels
            .chain(terms.into_iter().map(|expression| (expression.key, self.cloud.rules().requirement(expression))));
        all.map(|(key, requirement)| (self.normalize(key), requirement)).collect()
    }

    /// Keys that a planned node may leave open, since its launch will settle them.
    pub fn is_well_known(&self, key: Sym) -> bool {
        [*keys::ZONE, *keys::REGION, *keys::NODE_POOL, *keys::WINDOWS_BUILD].contains(&key)
            || self.by_label.contains_key(&key)
            || (key == *keys::ZONE_ID && self.cloud.rules().has_regions())
            || self.cloud.rules().cluster_labels().contains(&key)
            || self.zonal_offerings.values().any(|zonal| zonal.labels.has(key))
    }

    /// Some come more than once. A zone counts even while it is sold out, but not if a node class rules it out.
    pub fn label_values(&self, key: Sym) -> impl Iterator<Item = Sym> + '_ {
        let of_types = self.by_label.get(&key).filter(|_| key != *keys::ZONE);
        let of_zones = self.zonal_offerings.values().filter(move |zonal| of_types.is_none() && zonal.is_open());
        let of_zones = of_zones.filter_map(move |zonal| zonal.labels.get(key));
        of_types.into_iter().flat_map(|index| index.by_value.keys().copied()).chain(of_zones)
    }

    pub fn distinct_values(&self, types: &TypeSet, key: Sym) -> u32 {
        let sets = self.by_label.get(&key).into_iter().flat_map(|index| index.by_value.values());
        sets.filter(|set| !set.is_disjoint(&types.0)).count() as u32
    }

    pub fn meeting(&self, requirements: &Requirements) -> TypeSet {
        let mut types = self.all();
        requirements.iter().for_each(|(key, requirement)| self.keep_meeting(&mut types, key, requirement));
        types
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

    /// Whether `keep_holding` would leave any.
    pub fn any_holds(&self, types: &TypeSet, requests: &Resources) -> bool {
        let each = requests.iter().filter(|entry| entry.1 > 0);
        let each = each.map(|(name, amount)| Some(self.by_size.get(&name)?.at_least(amount)?.as_slice()));
        each.collect::<Option<SmallVec<[_; 6]>>>().is_some_and(|large_enough| {
            let mut words = types.0.as_slice().iter().enumerate();
            words.any(|(at, &word)| large_enough.iter().fold(word, |word, set| word & set[at]) != 0)
        })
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
    /// Ends every shortage.
    pub(super) fn restock(&mut self) {
        self.prices
            .iter()
            .for_each(|(kind, price)| self.available.set(kind, price.is_some() && !self.barred.has(kind)));
    }

    /// Of the cluster's catalog, in which nothing else is barred.
    pub fn basis(&self, kind: TypeId) -> PriceBasis {
        match self.derived.has(kind) {
            _ if self.barred.has(kind) => PriceBasis::Unsold,
            _ if self.guessed.has(kind) => PriceBasis::Guessed,
            true => PriceBasis::Derived,
            false => PriceBasis::Listed,
        }
    }

    fn is_open(&self) -> bool {
        !self.barred.0.is_full()
    }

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

    /// Adds the available types that cost less.
    pub fn add_below(&self, price: Price, types: &mut TypeSet) {
        let Some(dear) = self.by_price.at_least(price) else { return types.add_all(&self.available) };
        let cheap = self.available.0.as_slice().iter().zip(dear.as_slice()).map(|(available, dear)| available & !dear);
        types.0.as_mut_slice().iter_mut().zip(cheap).for_each(|(block, more)| *block |= more);
    }
}

/// For each amount that occurs, in rising order, the types with at least that much.
#[derive(Clone, Debug, Default)]
struct Thresholds<T> {
    amounts: Vec<T>,
    types: Vec<FixedBitSet>,
}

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
        let (amounts, types) = amounts.chunk_by(|a, b| a.0 == b.0).map(step).unzip();
        Self { amounts, types }
    }

    fn at_least(&self, amount: T) -> Option<&FixedBitSet> {
        self.types.get(self.amounts.partition_point(|&step| step < amount))
    }
}

fn full(count: usize) -> FixedBitSet {
    let mut all = FixedBitSet::with_capacity(count);
    all.insert_range(..);
    all
}

fn index_labels(types: &Table<TypeId, InstanceType>, wanted: impl Fn(Sym) -> bool) -> FxHashMap<Sym, LabelIndex> {
    let none = || FixedBitSet::with_capacity(types.len());
    let mut indexes = FxHashMap::<Sym, LabelIndex>::default();
    for (at, kind) in types.values().enumerate() {
        for (key, values) in kind.labels.iter().filter(|(key, _)| wanted(*key)) {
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
