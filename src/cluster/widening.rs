//! One more architecture, capacity type or family for a NodePool, whose other requirements stay.

use std::fmt;

use super::{Catalog, InstanceType, Pool};
use crate::objects::{Expression, Operator, Sym, keys};

#[derive(Clone, Copy, Debug, Default)]
pub struct Widening {
    pub arch: Option<Sym>,
    pub capacity_type: Option<Sym>,
    pub family: Option<Sym>,
}

fn is_of_family(key: Sym) -> bool {
    ["/instance-family", "/sku-family", "/machine-family"].iter().any(|ending| key.ends_with(ending))
}

impl Widening {
    fn has_family(self, kind: &InstanceType) -> bool {
        self.family
            .is_none_or(|family| kind.labels.iter().any(|(key, values)| is_of_family(*key) && values.contains(&family)))
    }

    /// The types of its architecture and family.
    pub fn types(self, catalog: &Catalog) -> impl Iterator<Item = &InstanceType> {
        let has_arch = move |kind: &InstanceType| {
            self.arch.is_none_or(|arch| {
                kind.labels.iter().any(|(key, values)| *key == *keys::ARCH && values.contains(&arch))
            })
        };
        catalog.types.values().filter(move |kind| has_arch(kind) && self.has_family(kind))
    }

    /// A pool that says nothing of a key allows every value already.
    pub fn widen(self, requirements: &[Expression], catalog: &Catalog) -> Vec<Expression> {
        let widened = |need: &Expression| {
            let more = match catalog.normalize(need.key) {
                key if key == *keys::ARCH => Vec::from_iter(self.arch),
                key if key == *keys::CAPACITY_TYPE => Vec::from_iter(self.capacity_type),
                key if is_of_family(key) => Vec::from_iter(self.family),
                key if key == *keys::INSTANCE_TYPE && self.family.is_some() && need.operator == Operator::In => {
                    self.types(catalog).map(|kind| kind.name).collect()
                }
                _ => Vec::new(),
            };
            let values = match need.operator {
                Operator::In => {
                    need.values.iter().chain(more.iter().filter(|new| !need.values.contains(new))).copied().collect()
                }
                Operator::NotIn => need.values.iter().copied().filter(|old| !more.contains(old)).collect(),
                _ => return Some(need.clone()),
            };
            Some(Expression { values, ..need.clone() })
                .filter(|own| own.operator == Operator::In || !own.values.is_empty())
        };
        requirements.iter().filter_map(widened).collect()
    }

    /// The requirement that keeps every type of this widening out of the pool, if any does.
    pub fn ruled_out_by(self, pool: &Pool, catalog: &Catalog) -> Option<Sym> {
        let obstacles = |kind: &InstanceType| {
            let refused = kind.labels.iter().filter(|(key, values)| {
                !values.is_empty() && !values.iter().any(|&value| pool.requirements.allows(*key, value))
            });
            Vec::from_iter(refused.map(|(key, _)| *key))
        };
        self.types(catalog).map(obstacles).min_by_key(Vec::len)?.first().copied()
    }
}

impl fmt::Display for Widening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = [self.arch, self.capacity_type, self.family].into_iter().flatten();
        f.write_str(&Vec::from_iter(named.map(Sym::as_str)).join(" and "))
    }
}
