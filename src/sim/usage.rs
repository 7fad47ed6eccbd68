//! The resources by which a node's price is shared among its pods, and the rule that shares it.

use serde::Serialize;

use super::journal::{LoadFacts, Size};
use crate::cluster::{Gpus, Price};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compute {
    pub cpu_milli: i64,
    pub memory_bytes: i64,
    pub gpus: Gpus,
}

/// Of one node, or of many together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub requested: Compute,
    pub allocatable: Compute,
}

/// What pods really use, where that is known, and what those same pods request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Used {
    pub cpu_milli: i64,
    pub memory_bytes: i64,
    pub requested_cpu_milli: i64,
    pub requested_memory_bytes: i64,
}

impl Used {
    pub fn of(load: &LoadFacts) -> Self {
        let [(cpu_milli, requested_cpu_milli), (memory_bytes, requested_memory_bytes)] =
            load.resources.map(|own| own.map_or((0, 0), |own| (own.used, own.requested)));
        Self { cpu_milli, memory_bytes, requested_cpu_milli, requested_memory_bytes }
    }

    /// The use of CPU and its requests, and then those of memory.
    pub fn amounts(self) -> [i64; 4] {
        [self.cpu_milli, self.requested_cpu_milli, self.memory_bytes, self.requested_memory_bytes]
    }

    pub fn add(&mut self, other: Self, sign: i64) {
        let Self { cpu_milli, memory_bytes, requested_cpu_milli, requested_memory_bytes } = self;
        for (sum, more) in
            [cpu_milli, requested_cpu_milli, memory_bytes, requested_memory_bytes].into_iter().zip(other.amounts())
        {
            *sum = sum.saturating_add(more.saturating_mul(sign));
        }
    }

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

impl Compute {
    /// What requests take of a node.
    pub fn taken(requests: &Size, allocatable: &Size) -> Self {
        let gpus = Gpus::taken(&requests.extended, &allocatable.extended);
        Self { cpu_milli: requests.cpu, memory_bytes: requests.memory, gpus }
    }

    /// CPU, memory and GPUs, each in its smallest unit.
    pub fn amounts(self) -> [i64; 3] {
        [self.cpu_milli, self.memory_bytes, self.gpus.parts()]
    }

    fn add(&mut self, other: Self, sign: i64) {
        self.cpu_milli = self.cpu_milli.saturating_add(other.cpu_milli.saturating_mul(sign));
        self.memory_bytes = self.memory_bytes.saturating_add(other.memory_bytes.saturating_mul(sign));
        self.gpus = self.gpus + other.gpus * sign;
    }
}

impl Usage {
    pub fn of_node(requested: &Size, allocatable: &Size) -> Self {
        let (cpu_milli, memory_bytes, gpus) = (allocatable.cpu, allocatable.memory, Gpus::among(&allocatable.extended));
        Self {
            requested: Compute::taken(requested, allocatable),
            allocatable: Compute { cpu_milli, memory_bytes, gpus },
        }
    }

    pub fn add(&mut self, other: Self, sign: i64) {
        self.requested.add(other.requested, sign);
        self.allocatable.add(other.allocatable, sign);
    }

    pub fn has_gpus(self) -> bool {
        self.allocatable.gpus.max(self.requested.gpus) > Gpus::ZERO
    }

    pub fn is_overfull(self) -> bool {
        self.requested.amounts().into_iter().zip(self.allocatable.amounts()).any(|(taken, room)| taken > room)
    }

    /// Half of a node's price goes by CPU and half by memory, each by the part of what is allocatable. If it has GPUs,
    /// nine tenths go by them, and only the rest in that way.
    pub fn share(self, price: Price, part: Compute) -> Price {
        let (taken, room) = (self.requested.amounts(), self.allocatable.amounts());
        let [cpu, memory, gpus] = [0, 1, 2].map(|at| room[at].max(taken[at]));
        let (of_gpus, divisor) = if gpus > 0 { (price.part(9, 10), 20) } else { (Price::ZERO, 2) };
        price.part(part.cpu_milli, cpu.saturating_mul(divisor))
            + price.part(part.memory_bytes, memory.saturating_mul(divisor))
            + of_gpus.part(part.gpus.parts(), gpus)
    }

    /// The part of a node's price that no pod requests.
    pub fn idle(self, price: Price) -> Price {
        price - self.share(price, self.requested)
    }
}
