//! Runs a fleet to its end and samples it.

use anyhow::Result;

use super::FleetSimulation;
use super::journal::Entry;
use super::picture::{FleetPicture, FleetState};
use crate::cluster::MemberId;
use crate::objects::Span;
use crate::sim::replay::{Observer, show};

/// Watches a fleet's replay. An error from any method ends it.
pub trait FleetObserver {
    /// Those that watch one member as they would a single cluster.
    fn of_member(&mut self, _site: MemberId) -> Vec<&mut dyn Observer> {
        Vec::new()
    }

    /// `picture` has just taken the entry in. At one instant these come before the members'.
    fn entry(&mut self, _entry: &Entry, _picture: &FleetPicture) -> Result<()> {
        Ok(())
    }

    /// After all entries of an instant, the members' too.
    fn instant(&mut self, _fleet: &FleetSimulation, _picture: &FleetPicture) -> Result<()> {
        Ok(())
    }

    fn sample(&mut self, _state: &FleetState) -> Result<()> {
        Ok(())
    }
}

pub struct FleetOutcome {
    /// As loaded.
    pub start: FleetState,
    pub end: FleetState,
    pub series: Vec<FleetState>,
    /// At the end.
    pub picture: FleetPicture,
}

pub fn replay(
    fleet: &mut FleetSimulation,
    duration: Span,
    step: Span,
    observers: &mut [&mut dyn FleetObserver],
) -> Result<FleetOutcome> {
    let (began, mut picture) = (fleet.start, FleetPicture::new(fleet));
    fleet.take_stock();
    take_in(fleet, &mut picture, observers)?;
    let (start, mut series, mut at) = (picture.state(began), Vec::new(), began);
    loop {
        while fleet.step(at) {
            take_in(fleet, &mut picture, observers)?;
        }
        let state = picture.state(at);
        observers.iter_mut().try_for_each(|observer| observer.sample(&state))?;
        series.push(state);
        if at >= began + duration {
            return Ok(FleetOutcome { start, end: picture.state(at), series, picture });
        }
        at = (at + step).min(began + duration);
    }
}

/// Empties the journals into the picture.
fn take_in(
    fleet: &mut FleetSimulation,
    picture: &mut FleetPicture,
    observers: &mut [&mut dyn FleetObserver],
) -> Result<()> {
    for entry in fleet.plane.journal.drain(..) {
        picture.apply(&entry);
        observers.iter_mut().try_for_each(|observer| observer.entry(&entry, picture))?;
    }
    for at in fleet.sites.ids() {
        let simulation = fleet.sites[at].simulation.as_mut().filter(|simulation| !simulation.journal().is_empty());
        if let Some((simulation, picture)) = simulation.zip(picture.sites[at].picture.as_mut()) {
            let mut own: Vec<_> = observers.iter_mut().flat_map(|observer| observer.of_member(at)).collect();
            show(simulation, picture, &mut own)?;
        }
    }
    observers.iter_mut().try_for_each(|observer| observer.instant(fleet, picture))
}
