//! The small sorted map behind labels and resource lists.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Quantity, Sym};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SymMap<V>(Vec<(Sym, V)>);

pub type Labels = SymMap<Sym>;
pub type ResourceList = SymMap<Quantity>;

impl<V> Default for SymMap<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V: Copy> SymMap<V> {
    pub fn get(&self, key: Sym) -> Option<V> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    pub fn has(&self, key: Sym) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: Sym, value: V) {
        match self.0.binary_search_by(|entry| entry.0.cmp(&key)) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
    }

    pub fn insert_if_absent(&mut self, key: Sym, value: V) {
        if !self.has(key) {
            self.insert(key, value);
        }
    }

    pub fn remove(&mut self, key: Sym) -> Option<V> {
        self.0.iter().position(|entry| entry.0 == key).map(|at| self.0.remove(at).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Sym, V)> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<V: Copy> Extend<(Sym, V)> for SymMap<V> {
    fn extend<I: IntoIterator<Item = (Sym, V)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| self.insert(key, value));
    }
}

impl<V: Copy> FromIterator<(Sym, V)> for SymMap<V> {
    fn from_iter<I: IntoIterator<Item = (Sym, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        map.extend(entries);
        map
    }
}

impl<V: Serialize + Copy> Serialize for SymMap<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de> + Copy> Deserialize<'de> for SymMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<V>(PhantomData<V>);

        impl<'de, V: Deserialize<'de> + Copy> Visitor<'de> for Entries<V> {
            type Value = SymMap<V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<SymMap<V>, A::Error> {
                let mut map = SymMap(Vec::with_capacity(2));
                while let Some((key, value)) = entries.next_entry()? {
                    map.insert(key, value);
                }
                Ok(map)
            }
        }

        deserializer.deserialize_map(Entries(PhantomData))
    }
}
