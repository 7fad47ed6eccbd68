//! Amounts of CPU, memory, pod slots and whatever else a node offers.

use std::ops::{AddAssign, SubAssign};

use smallvec::SmallVec;

use super::is_gpu;
use crate::objects::{Container, PodSpec, Quantity, ResourceList, Sym, keys};

/// CPU is in millicores and all else in whole units.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
    /// Sorted by name, and never zero.
    others: SmallVec<[(Sym, i64); 2]>,
}

/// The derived one would copy the list item by item, and this is in every inner loop.
impl Clone for Resources {
    #[inline]
    fn clone(&self) -> Self {
        Self { others: SmallVec::from_slice(&self.others), ..*self }
    }
}

impl Resources {
    pub fn get(&self, name: Sym) -> i64 {
        match name {
            name if name == *keys::CPU => self.cpu,
            name if name == *keys::MEMORY => self.memory,
            name if name == *keys::PODS => self.pods,
            name => self.other(name),
        }
    }

    pub fn other(&self, name: Sym) -> i64 {
        self.others.iter().find(|entry| entry.0 == name).map_or(0, |entry| entry.1)
    }

    pub fn set(&mut self, name: Sym, amount: i64) {
        match name {
            name if name == *keys::CPU => self.cpu = amount,
            name if name == *keys::MEMORY => self.memory = amount,
            name if name == *keys::PODS => self.pods = amount,
            name => self.set_other(name, amount),
        }
    }

    fn set_other(&mut self, name: Sym, amount: i64) {
        match self.others.iter().position(|entry| entry.0 == name) {
            Some(at) if amount == 0 => drop(self.others.remove(at)),
            Some(at) => self.others[at].1 = amount,
            None if amount == 0 => {}
            None => self.others.insert(self.others.partition_point(|entry| entry.0 < name), (name, amount)),
        }
    }

    pub fn others(&self) -> &[(Sym, i64)] {
        &self.others
    }

    /// The resources with a domain in their name, as device plugins offer them.
    pub fn extended(&self) -> impl Iterator<Item = (Sym, i64)> + '_ {
        self.others.iter().copied().filter(|(name, _)| name.contains('/'))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Sym, i64)> + '_ {
        let usual = [(*keys::CPU, self.cpu), (*keys::MEMORY, self.memory), (*keys::PODS, self.pods)];
        usual.into_iter().chain(self.others.iter().copied())
    }

    #[inline]
    fn combine(&mut self, other: &Self, with: impl Fn(i64, i64) -> i64) {
        self.cpu = with(self.cpu, other.cpu);
        self.memory = with(self.memory, other.memory);
        self.pods = with(self.pods, other.pods);
        for &(name, amount) in &other.others {
            self.set_other(name, with(self.other(name), amount));
        }
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    pub fn add_signed(&mut self, other: &Self, sign: i32) {
        if sign > 0 { *self += other } else { *self -= other }
    }

    #[inline]
    pub fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone();
        sum += other;
        sum
    }

    #[inline]
    pub fn minus(&self, other: &Self) -> Self {
        let mut difference = self.clone();
        difference -= other;
        difference
    }

    pub fn times(&self, count: i64) -> Self {
        let mut product = Self::default();
        product.combine(self, |_, amount| amount.saturating_mul(count));
        product
    }

    /// How many times `request` fits in.
    pub fn holds(&self, request: &Self) -> i64 {
        let asked = request.iter().filter(|entry| entry.1 > 0);
        asked.map(|(name, amount)| self.get(name).max(0) / amount).min().unwrap_or(i64::MAX)
    }

    pub fn at_least_zero(mut self) -> Self {
        self.others.retain(|entry| entry.1 > 0);
        self.raise_to(&Self::default());
        self
    }

    /// GPUs first, as they are the hardest to come by.
    pub fn scarcest_first(&self) -> impl Iterator<Item = (Sym, i64)> + '_ {
        self.gpus().chain(self.iter().filter(|entry| !is_gpu(entry.0)))
    }

    pub fn gpus(&self) -> impl Iterator<Item = (Sym, i64)> + '_ {
        self.others.iter().copied().filter(|entry| is_gpu(entry.0))
    }

    /// The first resource, of those asked for, that `room` has too little of. GPUs come before all others.
    #[inline]
    pub fn lacking_in(&self, room: &Self) -> Option<Sym> {
        let others = || self.others.iter().filter(|&&(name, amount)| amount > room.other(name)).map(|entry| entry.0);
        if let Some(gpu) = others().find(|&name| is_gpu(name)) {
            Some(gpu)
        } else if self.pods > room.pods {
            Some(*keys::PODS)
        } else if self.cpu > 0 && self.cpu > room.cpu {
            Some(*keys::CPU)
        } else if self.memory > 0 && self.memory > room.memory {
            Some(*keys::MEMORY)
        } else {
            others().next()
        }
    }

    pub fn overdrawn(&self) -> Option<Sym> {
        if self.cpu | self.memory | self.pods >= 0 && self.others.is_empty() {
            return None;
        }
        self.iter().find(|entry| entry.1 < 0).map(|entry| entry.0)
    }

    pub fn amount_of(name: Sym, quantity: Quantity) -> i64 {
        if name == *keys::CPU { quantity.milli() } else { quantity.units() }
    }

    pub fn quantity_of(name: Sym, amount: i64) -> Quantity {
        if name == *keys::CPU { Quantity::from_milli(amount) } else { Quantity::from_units(amount) }
    }

    /// What a pod asks for, its slot included, if each container asks for `of` it.
    pub fn of_containers(spec: &PodSpec, of: impl Fn(&Container) -> Self) -> Self {
        let (mut steady, mut peak) = (Self::default(), Self::default());
        for container in &spec.init_containers {
            if container.is_sidecar() {
                steady += &of(container);
            } else {
                peak.raise_to(&steady.plus(&of(container)));
            }
        }
        spec.containers.iter().for_each(|container| steady += &of(container));
        steady.raise_to(&peak);
        steady.pods = 1;
        steady
    }
}

impl From<&ResourceList> for Resources {
    fn from(list: &ResourceList) -> Self {
        let mut resources = Self::default();
        list.iter().for_each(|(name, quantity)| resources.set(name, Self::amount_of(name, quantity)));
        resources
    }
}

impl AddAssign<&Self> for Resources {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }
}

impl SubAssign<&Self> for Resources {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.combine(other, i64::saturating_sub);
    }
}
