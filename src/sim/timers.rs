//! The timers of one actor.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::world::World;
use crate::objects::Time;

/// Those of one instant ring in the order of `T`. None can be cancelled, so an actor checks whether one still applies.
#[derive(Clone, Debug)]
pub struct Timers<T>(BinaryHeap<Reverse<(Time, T)>>);

impl<T: Ord> Default for Timers<T> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}

impl<T: Ord> Timers<T> {
    /// A time in the past means now.
    pub fn set(&mut self, world: &World, at: Time, timer: T) {
        if at != Time::NEVER {
            self.0.push(Reverse((at.max(world.now), timer)));
        }
    }

    pub fn next(&self) -> Time {
        self.0.peek().map_or(Time::NEVER, |Reverse((at, _))| *at)
    }

    pub fn pop(&mut self) -> Option<T> {
        self.0.pop().map(|Reverse((_, timer))| timer)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.0.retain(|Reverse((_, timer))| keep(timer));
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Time, &T)> {
        self.0.iter().map(|Reverse((at, timer))| (*at, timer))
    }
}
