//! From a recommendation to the new count: the windows, the rate limits and the bounds.
//!
//! Upstream: kubernetes/kubernetes, `pkg/controller/podautoscaler/horizontal.go`.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::Autoscaler;
use crate::objects::{Behavior, ScalingRules, Span, Time};

const DOWN_WINDOW: Span = Span::minutes(5);
const TOLERANCE: f64 = 0.1;
const USUAL_PERIOD: Span = Span::seconds(15);

#[derive(Clone, Copy, Debug)]
struct Policy {
    is_percent: bool,
    value: u32,
    period: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Select {
    MostChange,
    LeastChange,
    Disabled,
}

#[derive(Clone, Debug)]
struct Direction {
    window: Span,
    select: Select,
    policies: Vec<Policy>,
    tolerance: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Rules {
    /// Without any `behavior`, an older rule holds.
    is_written: bool,
    up: Direction,
    down: Direction,
}

/// What stands between the recommendation and the new count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    MinReplicas,
    MaxReplicas,
    Window(Span),
    Rate,
}

#[derive(Clone, Copy, Debug)]
struct ScaleEvent {
    at: Time,
    change: i64,
}

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The oldest first. Of equal ones in a row, only the last is kept.
    recommendations: VecDeque<(Time, u32)>,
    /// For how long they are kept.
    kept: Span,
    rises: Vec<ScaleEvent>,
    falls: Vec<ScaleEvent>,
}

impl Direction {
    fn of(written: Option<&ScalingRules>, window: Span, usual: &[Policy]) -> Self {
        let none = ScalingRules::default();
        let written = written.unwrap_or(&none);
        let policies = written.policies.iter().flatten().map(|own| Policy {
            is_percent: own.kind == "Percent",
            value: own.value,
            period: Span::seconds(own.period_seconds.into()),
        });
        Self {
            window: written.stabilization_window_seconds.map_or(window, |seconds| Span::seconds(seconds.into())),
            select: match written.select_policy.unwrap_or_default().as_str() {
                "Min" => Select::LeastChange,
                "Disabled" => Select::Disabled,
                _ => Select::MostChange,
            },
            policies: Some(Vec::from_iter(policies)).filter(|all| !all.is_empty()).unwrap_or_else(|| usual.into()),
            tolerance: written.tolerance.map_or(TOLERANCE, |share| share.milli() as f64 / 1000.0),
        }
    }

    fn longest_period(&self) -> Span {
        self.policies.iter().map(|policy| policy.period).max().unwrap_or_default()
    }
}

impl Rules {
    pub fn of(behavior: Option<&Behavior>) -> Self {
        let all = Policy { is_percent: true, value: 100, period: USUAL_PERIOD };
        let four = Policy { is_percent: false, value: 4, period: USUAL_PERIOD };
        Self {
            is_written: behavior.is_some(),
            up: Direction::of(behavior.and_then(|own| own.scale_up.as_ref()), Span::ZERO, &[four, all]),
            down: Direction::of(behavior.and_then(|own| own.scale_down.as_ref()), DOWN_WINDOW, &[all]),
        }
    }

    pub fn tolerated(&self) -> RangeInclusive<f64> {
        1.0 - self.down.tolerance..=1.0 + self.up.tolerance
    }
}

impl Memory {
    pub fn remember(&mut self, at: Time, recommendation: u32) {
        self.recommendations.retain(|&(then, _)| at - then < self.kept);
        self.recommendations.pop_back_if(|last| last.1 == recommendation);
        self.recommendations.push_back((at, recommendation));
    }

    fn within(&self, window: Span, now: Time) -> impl Iterator<Item = u32> {
        self.recommendations.iter().filter(move |(at, _)| now - *at < window).map(|&(_, count)| count)
    }

    /// How far the count may go from `current`: up if `sign` is 1, and down if it is -1.
    fn furthest(&self, direction: &Direction, sign: i64, current: u32, now: Time) -> u32 {
        let change = |policy: &Policy| {
            let recent = self.rises.iter().chain(&self.falls).filter(|event| now - event.at < policy.period);
            let start = i64::from(current) - recent.map(|event| event.change).sum::<i64>();
            let scaled = start as f64 * (1.0 + sign as f64 * f64::from(policy.value) / 100.0);
            let end = match policy.is_percent {
                true => (if sign > 0 { scaled.ceil() } else { scaled }) as i64,
                false => start + sign * i64::from(policy.value),
            };
            sign * (end - i64::from(current))
        };
        let changes = direction.policies.iter().map(change);
        let allowed = match direction.select {
            Select::MostChange => changes.max(),
            Select::LeastChange => changes.min(),
            Select::Disabled => None,
        };
        (i64::from(current) + sign * allowed.unwrap_or(0).max(0)).clamp(0, u32::MAX.into()) as u32
    }

    /// It takes the place of the last one that is too old for its own direction, though the other might still count that.
    fn note_change(&mut self, rules: &Rules, at: Time, change: i64) {
        let (events, direction) =
            if change > 0 { (&mut self.rises, &rules.up) } else { (&mut self.falls, &rules.down) };
        match events.iter_mut().rfind(|event| at - event.at >= direction.longest_period()) {
            Some(outdated) => *outdated = ScaleEvent { at, change },
            None => events.push(ScaleEvent { at, change }),
        }
    }
}

impl Autoscaler {
    pub fn is_asleep(&self, current: u32) -> bool {
        current == 0 && self.min > 0
    }

    /// Whether a sync would remember a recommendation.
    pub fn asks_metrics(&self, current: u32) -> bool {
        (self.min..=self.max).contains(&current)
    }

    /// One sync. Returns the new count, and why it is not the recommended one.
    pub fn sync(
        &self,
        memory: &mut Memory,
        current: u32,
        recommended: Option<u32>,
        now: Time,
    ) -> (u32, Option<Limiter>) {
        memory.kept = self.rules.up.window.max(self.rules.down.window);
        if memory.recommendations.is_empty() {
            memory.remember(now, current);
        }
        let (count, limiter) = match recommended {
            _ if self.is_asleep(current) => (0, None),
            _ if current > self.max => (self.max, Some(Limiter::MaxReplicas)),
            _ if current < self.min => (self.min, Some(Limiter::MinReplicas)),
            None => (current, None),
            Some(recommended) => {
                memory.remember(now, recommended);
                self.limited(memory, current, recommended, now)
            }
        };
        if count != current && self.rules.is_written {
            memory.note_change(&self.rules, now, i64::from(count) - i64::from(current));
        }
        (count, limiter)
    }

    fn limited(&self, memory: &Memory, current: u32, recommended: u32, now: Time) -> (u32, Option<Limiter>) {
        let Rules { is_written, up, down } = &self.rules;
        let highest = memory.within(down.window, now).fold(recommended, u32::max);
        let (steady, allowed) = match is_written {
            false => (highest, 0..=current.saturating_mul(2).max(4)),
            true => (
                current.max(memory.within(up.window, now).fold(recommended, u32::min)).min(highest),
                memory.furthest(down, -1, current, now)..=memory.furthest(up, 1, current, now),
            ),
        };
        let count = steady.clamp(*allowed.start(), *allowed.end()).clamp(self.min, self.max);
        let limiter = match count {
            _ if count == recommended => None,
            _ if count == self.max && recommended > count => Some(Limiter::MaxReplicas),
            _ if count == self.min && recommended < count => Some(Limiter::MinReplicas),
            _ if count == steady => Some(Limiter::Window(if recommended > count { up.window } else { down.window })),
            _ => Some(Limiter::Rate),
        };
        (count, limiter)
    }

    /// After a sync that changed nothing: whether none will, for as long as the recommendation stays.
    pub fn is_settled(&self, memory: &Memory, current: u32, recommended: Option<u32>, now: Time) -> bool {
        let Some(recommended) = recommended.filter(|_| self.asks_metrics(current)) else { return true };
        let period = self.rules.up.longest_period().max(self.rules.down.longest_period());
        let is_forgotten = |event: &ScaleEvent| now - event.at >= period;
        recommended.clamp(self.min, self.max) == current
            || (memory.recommendations.len() == 1 && memory.rises.iter().chain(&memory.falls).all(is_forgotten))
    }
}
