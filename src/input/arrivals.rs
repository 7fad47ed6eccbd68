//! Random arrivals: a Poisson stream of pods, each with a lifetime.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::controllers::dice::{self, Dice, Purpose};
use crate::diagnostics::{Code, Warning};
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
    /// Its pods are then those of a workload `NAME-arrivals`.
    #[serde(skip)]
    has_namesake: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Distribution {
    #[default]
    Exponential,
    Fixed,
}

impl Arrivals {
    /// A stream with the name of a workload copies its template, and leaves its pods alone.
    pub fn beside_workloads_of(&self, cluster: &Cluster, warnings: &mut Vec<Warning>) -> Self {
        let own = Target::parse(&self.name, None);
        let namesake = cluster.workloads.values().find(|workload| {
            workload.name == own.name && own.namespace.is_none_or(|namespace| namespace == workload.namespace)
        });
        let Some(namesake) = namesake.filter(|_| self.like.is_none()) else { return self.clone() };
        let message = format!(
            "The arrivals {} are named like a workload of the snapshot, and come on top of its pods. To replace \
             those, scale it to 0.",
            self.name
        );
        warnings.push(Warning::new(Code::ArrivalsNamedLikeWorkload, message));
        let can_be_copied = namesake.template.is_some() && !namesake.kind.is_one_per_node();
        Self { like: can_be_copied.then(|| self.name.clone()), has_namesake: true, ..self.clone() }
    }

    fn end(&self, duration: Span) -> f64 {
        self.until.unwrap_or(duration).min(duration).as_seconds_f64()
    }

    pub fn expected(&self, duration: Span) -> f64 {
        ((self.end(duration) - self.from.as_seconds_f64()) / 3600.0 * self.per_hour).max(0.0)
    }

    /// The draws depend on the seed and the stream's name alone, so that a longer run begins with the same arrivals.
    pub fn rows(self, dice: Dice, duration: Span, place: Place) -> Result<impl Iterator<Item = Row> + use<>> {
        ensure!(self.per_hour > 0.0 && self.per_hour.is_finite(), "{place}: perHour: it must be more than 0");
        ensure!(
            self.like.is_some() || (self.cpu.is_some() && self.memory.is_some()),
            "{place}: give cpu and memory, or a workload in like"
        );
        ensure!(self.until.is_none_or(|until| until > self.from), "{place}: until: it must be later than from");

        let suffix = if self.has_namesake { "-arrivals" } else { "" };
        let workload = Target::parse(&format!("{}{suffix}", self.name), None);
        let asked = [(*keys::CPU, self.cpu), (*keys::MEMORY, self.memory), (*keys::NVIDIA_GPU, self.gpu)];
        let mut chance = dice.stream(Purpose::Arrivals, fingerprint(&self.name));
        let mut exponential = move || dice::exponential(&mut chance);
        let like = self.like.as_ref().map(|like| Target::parse(like, None));
        let (mut at, end) = (self.from.as_seconds_f64(), self.end(duration));
        Ok((0_u64..).map_while(move |serial| {
            at += exponential() * 3600.0 / self.per_hour;
            let stretch = match (exponential(), self.distribution) {
                (drawn, Distribution::Exponential) => drawn,
                (_, Distribution::Fixed) => 1.0,
            };
            (at < end).then(|| Row {
                name: compact_str::format_compact!("{}-{serial}", workload.name),
                workload,
                like,
                model: None,
                start: Span::from_seconds_f64(at),
                end: self.lifetime.map(|mean| Span::from_seconds_f64(at + mean.as_seconds_f64() * stretch)),
                requests: asked.iter().filter_map(|&(name, amount)| Some((name, amount?))).collect(),
                max_per_node: None,
                place,
            })
        }))
    }
}
