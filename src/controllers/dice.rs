//! Chance that repeats. A draw depends on the seed, its purpose and its object, never on earlier draws.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The order is part of every seeded result: add at the end.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    NodeTie,
    PreemptionStart,
    DomainTie,
    OfferingTie,
    CandidateTie,
    NodeIdentity,
    PodIdentity,
    Arrivals,
    VolumeZone,
    EvictionOrder,
    NodeChoice,
    Reclaim,
    VolumeNode,
    AutoscalerOrder,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Dice {
    pub seed: u64,
}

/// A draw with a mean of 1.
pub fn exponential(chance: &mut impl Rng) -> f64 {
    -libm::log(1.0 - (chance.next_u64() >> 11) as f64 / (1u64 << 53) as f64)
}

impl Dice {
    pub fn stream(self, purpose: Purpose, object: u64) -> ChaCha8Rng {
        let mut key = [0; 32];
        for (bytes, word) in key.chunks_mut(8).zip([self.seed, purpose as u64, object]) {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
        ChaCha8Rng::from_seed(key)
    }

    pub fn draw(self, purpose: Purpose, object: u64) -> u64 {
        self.stream(purpose, object).next_u64()
    }

    pub fn pick<T: Copy>(self, purpose: Purpose, object: u64, among: &[T]) -> Option<T> {
        match among {
            [] | [_] => among.first().copied(),
            _ => Some(among[(self.draw(purpose, object) % among.len() as u64) as usize]),
        }
    }
}
