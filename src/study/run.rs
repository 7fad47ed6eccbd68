//! One run of a cluster or a fleet, with its series, measures and bill so far. It is a value, and cheap to clone.

use std::sync::Arc;

use anyhow::{Context, Result};
use smallvec::SmallVec;

use super::finished::{Finished, StuckPods};
use super::meters::Meters;
use crate::cluster::SharedTable;
use crate::input::{self, Loaded, ONE_CLUSTER_ONLY, RunSpec, Variant};
use crate::objects::{Span, Time};
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::sim::fleet::picture::{FleetPicture, FleetState};
use crate::sim::observer::{Observer, publish};

/// Of the times at which a peak is looked for.
const MOST_SAMPLES: i64 = 200;

#[derive(Clone)]
pub struct Run {
    spec: Arc<RunSpec>,
    fleet: Fleet,
    picture: FleetPicture,
    meters: Meters,
    /// The snapshots as loaded, once the first step has taken them in.
    as_loaded: Option<FleetState>,
    series: SharedTable<usize, FleetState>,
}

impl Run {
    pub fn new(Loaded { fleet, spec }: Loaded) -> Self {
        let (picture, meters) = (FleetPicture::new(&fleet), Meters::new(&fleet, &spec));
        Self { spec: Arc::new(spec), fleet, picture, meters, as_loaded: None, series: SharedTable::default() }
    }

    /// For a run whose picture is also asked about the past.
    pub fn keeping_gone_pods(mut self) -> Self {
        self.picture.keeps_gone_pods = true;
        self
    }

    pub fn spec(&self) -> &Arc<RunSpec> {
        &self.spec
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn into_fleet(self) -> Fleet {
        self.fleet
    }

    pub fn picture(&self) -> &FleetPicture {
        &self.picture
    }

    /// Adds a variant's patches and events, all of which have to be still ahead. The run then goes on as if they had
    /// been in its scenario. After an error it is unchanged.
    pub fn inject(&mut self, variant: &Variant) -> Result<()> {
        let Loaded { fleet, spec } = input::inject(&self.fleet, &self.spec, variant)?;
        (self.fleet, self.spec) = (fleet, Arc::new(spec));
        Ok(())
    }

    /// Does the next instant or takes the next row of the series. Returns false once neither comes by `limit`.
    pub fn step(&mut self, limit: Time, observers: &mut [&mut dyn Observer]) -> Result<bool> {
        if self.as_loaded.is_none() {
            self.fleet.take_stock();
            self.publish(observers)?;
            self.as_loaded = Some(self.picture.state(self.fleet.start()));
        }
        let Some(row_time) = self.next_row().map(|elapsed| self.fleet.start() + elapsed) else { return Ok(false) };
        if self.fleet.step(row_time.min(limit)) {
            self.publish(observers)?;
        } else if row_time <= limit {
            let state = self.picture.state(row_time);
            observers.iter_mut().try_for_each(|observer| observer.sample(&state))?;
            self.series.push(state);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Goes on to just after all that happens up to and at this time, or to the end.
    pub fn advance(&mut self, to: Time, observers: &mut [&mut dyn Observer]) -> Result<()> {
        while self.step(to, observers)? {}
        Ok(())
    }

    pub fn finish(&mut self, observers: &mut [&mut dyn Observer]) -> Result<Finished> {
        self.advance(Time::NEVER, observers)?;
        let series = self.series.values().cloned().collect();
        let (mut meters, mut stuck, mut missing_nodes) = (self.meters.clone(), StuckPods::default(), Vec::new());
        for (member, simulation) in self.fleet.simulations() {
            let (cluster, own) = (simulation.cluster(), simulation.stuck());
            for pod in own.pods {
                let owner = cluster.pods[pod].workload.map(|id| cluster.workloads[id].full_name());
                let name = owner.unwrap_or_else(|| cluster.pod_name(pod));
                let is_of_dump = simulation.was_unbound_in_snapshot(pod);
                *if is_of_dump { &mut stuck.of_dump } else { &mut stuck.of_run }.entry(name).or_default() += 1;
                if is_of_dump {
                    meters.excuse(member, pod);
                }
            }
            missing_nodes.extend(own.missing_nodes);
        }
        let settling_time = self.fleet.single().and_then(|only| only.script().settling_time(self.spec.duration));
        let finished = meters.read(&self.spec, &self.picture, self.as_loaded.clone().unwrap_or_default(), series);
        Ok(Finished { stuck, missing_nodes, settling_time, ..finished })
    }

    /// The pod seconds that have been pending, and those that workloads have lacked. Pods that wait now, and for
    /// less than `starting`, are left out.
    pub fn waiting_so_far(&self, starting: Span) -> [f64; 2] {
        self.meters.waiting_until(self.fleet.now(), starting)
    }

    /// Also gives a single cluster as it was at the whole hour, or the end, at which its pods requested most CPU.
    pub fn finish_with_peak(&mut self) -> Result<(Finished, Simulation)> {
        let (start, mut peak) = (self.fleet.start(), None);
        let stride = Span::hours(1) * (1 + self.spec.duration.as_micros() / Span::hours(MOST_SAMPLES).as_micros());
        let hours = (1..)
            .map(|samples| stride * samples)
            .skip_while(|&at| start + at < self.fleet.now())
            .take_while(|&at| at < self.spec.duration);
        for at in Vec::from_iter(hours.chain([self.spec.duration])) {
            self.advance(start + at, &mut [])?;
            let requested = self.picture.state(start + at).total.usage.requested.cpu_milli;
            if peak.as_ref().is_none_or(|&(most, _)| requested >= most) {
                peak = self.fleet.single().map(|only| (requested, only.clone()));
            }
        }
        Ok((self.finish(&mut [])?, peak.context(ONE_CLUSTER_ONLY)?.1))
    }

    /// The rows are a step apart, and the last is at the end.
    fn next_row(&self) -> Option<Span> {
        let RunSpec { step, duration, .. } = *self.spec;
        let rows = self.series.len() as i64;
        (rows == 0 || step * (rows - 1) < duration).then(|| (step * rows).min(duration))
    }

    fn publish(&mut self, observers: &mut [&mut dyn Observer]) -> Result<()> {
        if !self.fleet.has_journals() {
            return Ok(());
        }
        let mut all = SmallVec::<[&mut dyn Observer; 8]>::new();
        all.push(&mut self.meters);
        all.extend(observers.iter_mut().map(|observer| &mut **observer as &mut dyn Observer));
        publish(&mut self.fleet, &mut self.picture, &mut all)
    }
}
