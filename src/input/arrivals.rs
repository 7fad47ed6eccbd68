//! Random arrivals: a Poisson stream of pods, each with a lifetime.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::limits;
use crate::controllers::dice::{self, Dice, Purpose};
use crate::objects::{Quantity, Span, fingerprint, keys};
use crate::sim::script::{Place, Row, Target};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Arrivals {
    pub name: String,
    per_hour: f64,
    /// The mean; without it, pods stay.
    lifetime: Option<Span>,
    #[serde(default)]
    distribution: Distribution,
    /// A workload whose template the pods take.
    like: Option<String>,
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
    gpu: Option<Quantity>,
    #[serde(default)]
    from: Span,
    until: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Distribution {
    #[default]
    Exponential,
    Fixed,
}

impl Arrivals {
    /// The draws depend on the seed and the stream's name alone, so that a longer run begins with the same arrivals.
    pub fn rows(&self, dice: Dice, duration: Span, place: Place) -> Result<Vec<Row>> {
        ensure!(self.per_hour > 0.0 && self.per_hour.is_finite(), "{place}: perHour: it must be more than 0");
        ensure!(
            self.like.is_some() || (self.cpu.is_some() && self.memory.is_some()),
            "{place}: give cpu and memory, or a workload in like"
        );
        ensure!(self.until.is_none_or(|until| until > self.from), "{place}: until: it must be later than from");
        let until = self.until.unwrap_or(duration).min(duration).as_seconds_f64();
        let expected = (until - self.from.as_seconds_f64()) / 3600.0 * self.per_hour;
        ensure!(
            expected <= limits::EVENTS as f64,
            "{place}: some {expected:.0} arrivals are over the limit of {}",
            limits::EVENTS
        );

        let workload = Target::parse(&self.name, None);
        let asked = [(*keys::CPU, self.cpu), (*keys::MEMORY, self.memory), (*keys::NVIDIA_GPU, self.gpu)];
        let mut chance = dice.stream(Purpose::Arrivals, fingerprint(&self.name));
        let mut exponential = || dice::exponential(&mut chance);
        let (mut rows, mut at) = (Vec::new(), self.from.as_seconds_f64());
        loop {
            at += exponential() * 3600.0 / self.per_hour;
            if at >= until {
                return Ok(rows);
            }
            let stretch = match (exponential(), self.distribution) {
                (drawn, Distribution::Exponential) => drawn,
                (_, Distribution::Fixed) => 1.0,
            };
            rows.push(Row {
                name: compact_str::format_compact!("{}-{}", workload.name, rows.len()),
                workload,
                like: self.like.as_ref().map(|like| Target::parse(like, None)),
                model: None,
                start: Span::from_seconds_f64(at),
                end: self.lifetime.map(|mean| Span::from_seconds_f64(at + mean.as_seconds_f64() * stretch)),
                requests: asked.iter().filter_map(|&(name, amount)| Some((name, amount?))).collect(),
                max_per_node: None,
                place,
            });
        }
    }
}
