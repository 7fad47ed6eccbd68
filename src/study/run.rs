//! One run of a cluster or a fleet, with its series, measures and bill so far. It is a value, and cheap to clone.

use std::sync::Arc;

use anyhow::Result;
use smallvec::SmallVec;

use super::finished::Finished;
use super::meters::Meters;
use crate::cluster::SharedTable;
use crate::input::{self, Loaded, RunSpec, Variant};
use crate::objects::{Span, Time};
use crate::sim::fleet::Fleet;
use crate::sim::fleet::picture::{FleetPicture, FleetState};
use crate::sim::observer::{Observer, publish};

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
        let mut finished =
            self.meters.read(&self.spec, &self.picture, self.as_loaded.clone().unwrap_or_default(), series);
        for stuck in self.fleet.simulations().map(|(_, simulation)| simulation.stuck()) {
            finished.stuck_pods += stuck.pods.len();
            finished.missing_nodes.extend(stuck.missing_nodes);
        }
        Ok(finished)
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
