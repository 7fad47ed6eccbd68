//! How the journals reach those who watch a run.

use anyhow::Result;

use super::Simulation;
use super::fleet::Fleet;
use super::fleet::picture::{FleetPicture, FleetState};
use super::journal::Entry;
use super::karmada::journal::Entry as KarmadaEntry;
use super::picture::Picture;
use crate::cluster::MemberId;

/// At each instant the methods are called in this order. An error from any of them ends the run.
pub trait Observer {
    /// `picture` has just taken the entry in.
    fn karmada_entry(&mut self, _entry: &KarmadaEntry, _picture: &FleetPicture) -> Result<()> {
        Ok(())
    }

    /// `picture` is the member's, and has just taken the entry in.
    fn entry(&mut self, _member: MemberId, _entry: &Entry, _picture: &Picture) -> Result<()> {
        Ok(())
    }

    /// All that happens to a member at this instant has happened, and its journal tells what.
    fn member_instant(&mut self, _member: MemberId, _simulation: &Simulation, _picture: &Picture) -> Result<()> {
        Ok(())
    }

    fn instant(&mut self, _fleet: &Fleet, _picture: &FleetPicture) -> Result<()> {
        Ok(())
    }

    /// A row of the series.
    fn sample(&mut self, _state: &FleetState) -> Result<()> {
        Ok(())
    }
}

/// Empties the journals into the picture, and shows them to the observers on the way.
pub fn publish(fleet: &mut Fleet, picture: &mut FleetPicture, observers: &mut [&mut dyn Observer]) -> Result<()> {
    for entry in fleet.karmada.iter().flat_map(|karmada| &karmada.plane.journal) {
        picture.apply(entry);
        observers.iter_mut().try_for_each(|observer| observer.karmada_entry(entry, picture))?;
    }
    let keeps_gone_pods = picture.keeps_gone_pods;
    for (id, simulation) in fleet.simulations().filter(|(_, simulation)| !simulation.journal().is_empty()) {
        let Some(picture) = &mut picture.members[id].picture else { continue };
        for entry in simulation.journal() {
            picture.apply(entry);
            observers.iter_mut().try_for_each(|observer| observer.entry(id, entry, picture))?;
        }
        observers.iter_mut().try_for_each(|observer| observer.member_instant(id, simulation, picture))?;
        if !keeps_gone_pods && !simulation.cluster().plain {
            picture.forget_gone_pods(simulation.journal());
        }
    }
    fleet.clear_journals();
    observers.iter_mut().try_for_each(|observer| observer.instant(fleet, picture))
}
