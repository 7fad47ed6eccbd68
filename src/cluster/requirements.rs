//! Karpenter's algebra: every selector operator becomes a set of values, or the complement of one.

use std::fmt;

use smallvec::SmallVec;

use crate::objects::{Expression, Operator, Sym, fingerprint};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    complement: bool,
    /// Sorted.
    values: SmallVec<[Sym; 3]>,
    /// Inclusive, and only on a complement.
    bounds: (i64, i64),
    pub min_values: u32,
}

/// Quicker than the derived one, as that of `Resources` is.
impl Clone for Requirement {
    #[inline]
    fn clone(&self) -> Self {
        Self { values: SmallVec::from_slice(&self.values), ..*self }
    }
}

const UNBOUNDED: (i64, i64) = (i64::MIN, i64::MAX);

impl Requirement {
    pub const ANY: Self = Self { complement: true, values: SmallVec::new_const(), bounds: UNBOUNDED, min_values: 0 };

    pub fn one_of(values: impl IntoIterator<Item = Sym>) -> Self {
        let mut values: SmallVec<_> = values.into_iter().collect();
        values.sort_unstable();
        values.dedup();
        Self { complement: false, values, bounds: UNBOUNDED, min_values: 0 }
    }

    pub fn has(&self, value: Sym) -> bool {
        self.values.contains(&value) != self.complement && within(self.bounds, value)
    }

    /// The values, if they are a finite set.
    pub fn listed(&self) -> Option<&[Sym]> {
        (!self.complement).then_some(&self.values)
    }

    /// `NotIn` and `DoesNotExist`, which a missing label meets.
    pub fn allows_absence(&self) -> bool {
        self.complement != self.values.is_empty()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let min_values = self.min_values.max(other.min_values);
        let bounds = (self.bounds.0.max(other.bounds.0), self.bounds.1.min(other.bounds.1));
        let kept = |set: &Self, by: &Self| set.values.iter().copied().filter(|&value| by.has(value)).collect();
        let finite = |values| Self { complement: false, values, bounds: UNBOUNDED, min_values };
        match (self.complement, other.complement) {
            (false, _) => finite(kept(self, other)),
            (true, false) => finite(kept(other, self)),
            (true, true) if bounds.0 > bounds.1 => finite(SmallVec::new()),
            (true, true) => {
                let excluded = self.values.iter().chain(&other.values).copied().filter(|&value| within(bounds, value));
                Self { complement: true, bounds, min_values, ..Self::one_of(excluded) }
            }
        }
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let overlap = match (self.complement, other.complement) {
            (false, _) => self.values.iter().any(|&value| other.has(value)),
            (true, false) => other.values.iter().any(|&value| self.has(value)),
            (true, true) => self.bounds.0.max(other.bounds.0) <= self.bounds.1.min(other.bounds.1),
        };
        overlap || (self.allows_absence() && other.allows_absence())
    }

    /// A value for the label of a node that is launched under this requirement.
    pub fn pick(&self, chance: u64) -> Option<Sym> {
        if !self.complement {
            return self.values.get(chance as usize % self.values.len().max(1)).copied();
        }
        let first = if self.bounds.0 == i64::MIN { self.bounds.1.min(0) } else { self.bounds.0 };
        (first..=self.bounds.1).map(|number| Sym::new(&number.to_string())).find(|&value| self.has(value))
    }
}

fn within(bounds: (i64, i64), value: Sym) -> bool {
    bounds == UNBOUNDED || value.parse::<i64>().is_ok_and(|number| (bounds.0..=bounds.1).contains(&number))
}

impl From<&Expression> for Requirement {
    fn from(expression: &Expression) -> Self {
        let listed = || Self::one_of(expression.values.iter().copied());
        // Karpenter too reads 0 for what is no integer. Loading warns of it.
        let bound = expression.values.first().and_then(|value| value.parse::<i64>().ok()).unwrap_or(0);
        let between = |low, high| Self { bounds: (low, high), ..Self::ANY };
        let requirement = match expression.operator {
            Operator::In => listed(),
            Operator::NotIn => Self { complement: true, ..listed() },
            Operator::Exists => Self::ANY,
            Operator::DoesNotExist => Self::one_of([]),
            Operator::Gt => between(bound.saturating_add(1), i64::MAX),
            Operator::Gte => between(bound, i64::MAX),
            Operator::Lt => between(i64::MIN, bound.saturating_sub(1)),
            Operator::Lte => between(i64::MIN, bound),
        };
        Self { min_values: expression.min_values.unwrap_or(0), ..requirement }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut values: Vec<_> = self.values.iter().take(6).map(|value| value.to_string()).collect();
        if self.values.len() > values.len() {
            values.push(format!("{} more", self.values.len() - values.len()));
        }
        let mut parts = Vec::new();
        match (self.complement, values.is_empty()) {
            (false, true) => parts.push("no value".into()),
            (false, false) => parts.push(values.join(" or ")),
            (true, false) => parts.push(format!("anything but {}", values.join(" or "))),
            (true, true) if self.bounds == UNBOUNDED => parts.push("any value".into()),
            (true, true) => {}
        }
        parts.extend((self.bounds.0 > i64::MIN).then(|| format!("at least {}", self.bounds.0)));
        parts.extend((self.bounds.1 < i64::MAX).then(|| format!("at most {}", self.bounds.1)));
        f.write_str(&parts.join(" and "))
    }
}

/// A requirement for each of some label keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirements(Vec<(Sym, Requirement)>);

impl Requirements {
    pub fn get(&self, key: Sym) -> Option<&Requirement> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    pub fn allows(&self, key: Sym, value: Sym) -> bool {
        self.get(key).is_none_or(|requirement| requirement.has(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Sym, &Requirement)> {
        self.0.iter().map(|(key, requirement)| (*key, requirement))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn narrow(&mut self, key: Sym, by: &Requirement) {
        match self.0.iter_mut().find(|entry| entry.0 == key) {
            Some((_, requirement)) => *requirement = requirement.intersection(by),
            None => self.0.push((key, by.clone())),
        }
    }

    pub fn narrow_all(&mut self, by: &Self) {
        by.iter().for_each(|(key, requirement)| self.narrow(key, requirement));
    }

    pub fn lower_min_values(&mut self, key: Sym, to: u32) {
        self.0.iter_mut().filter(|entry| entry.0 == key).for_each(|entry| entry.1.min_values = to);
    }

    /// Whether a node with these requirements can meet `wanted` on `key`, which `open` says it may yet get.
    pub fn can_meet(&self, key: Sym, wanted: &Requirement, open: impl Fn(Sym) -> bool) -> bool {
        match self.get(key) {
            Some(own) => own.agrees_with(wanted),
            None => wanted.allows_absence() || open(key),
        }
    }

    /// The first key on which a node with these requirements cannot meet `wanted`.
    pub fn conflict(&self, wanted: &Self, open: impl Fn(Sym) -> bool) -> Option<Sym> {
        wanted.iter().find(|&(key, requirement)| !self.can_meet(key, requirement, &open)).map(|(key, _)| key)
    }

    /// The same, for a node whose labels are settled.
    pub fn unmet_by(&self, label: impl Fn(Sym) -> Option<Sym>) -> Option<Sym> {
        let met = |key, wanted: &Requirement| label(key).map_or(wanted.allows_absence(), |value| wanted.has(value));
        self.iter().find(|&(key, wanted)| !met(key, wanted)).map(|(key, _)| key)
    }

    /// A label for each key that must have one.
    pub fn pick(&self, chance: u64) -> impl Iterator<Item = (Sym, Sym)> {
        self.iter().filter_map(move |(key, requirement)| Some((key, requirement.pick(chance ^ fingerprint(&key))?)))
    }
}

impl FromIterator<(Sym, Requirement)> for Requirements {
    fn from_iter<I: IntoIterator<Item = (Sym, Requirement)>>(entries: I) -> Self {
        let mut requirements = Self::default();
        entries.into_iter().for_each(|(key, requirement)| requirements.narrow(key, &requirement));
        requirements
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intersection_has_what_both_sides_have() {
        let values = ["1", "4", "8", "x"].map(Sym::new);
        let mut all = Vec::new();
        for operator in [Operator::In, Operator::NotIn, Operator::Gt, Operator::Lt, Operator::Gte, Operator::Lte] {
            for listed in [&values[..1], &values[1..2], &values[1..]] {
                all.push(Expression::new(Sym::new("k"), operator, listed.iter().copied()));
            }
        }
        for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            let both = Requirement::from(a).intersection(&b.into());
            for value in values {
                assert_eq!(both.has(value), a.admits(Some(value)) && b.admits(Some(value)), "{a} and {b} on {value}");
            }
            assert!(both.pick(7).is_none_or(|value| both.has(value)));
        }
    }
}
