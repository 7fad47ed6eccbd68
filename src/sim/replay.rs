//! Runs a simulation to its end and samples it.

use super::Simulation;
use super::journal::Entry;
use super::picture::{Churn, Picture, State};
use crate::diagnostics::Warning;
use crate::objects::{Span, Time};

/// Watches a replay. An error from any method ends it.
pub trait Observer {
    /// `picture` has just taken the entry in.
    fn entry(&mut self, _entry: &Entry, _picture: &Picture) -> anyhow::Result<()> {
        Ok(())
    }

    /// All that happens at an instant has happened; `entries` tell what.
    fn instant(&mut self, _simulation: &Simulation, _entries: &[Entry], _picture: &Picture) -> anyhow::Result<()> {
        Ok(())
    }

    fn sample(&mut self, _state: &State) -> anyhow::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub began: Time,
    /// The snapshot as loaded.
    pub start: State,
    pub end: State,
    /// Every row has every zone.
    pub series: Vec<State>,
    pub churn: Churn,
    /// Warnings that only the run could give.
    pub warnings: Vec<Warning>,
}

/// The shortest of the usual steps that gives a run at most some three thousand rows.
pub fn default_step(duration: Span) -> Span {
    let usual = [1, 5, 15, 60, 360, 1440, 10_080].map(Span::minutes);
    usual.into_iter().find(|&step| step * 3000 >= duration).unwrap_or(Span::hours(8760))
}

pub fn replay(
    simulation: &mut Simulation,
    duration: Span,
    step: Span,
    observers: &mut [&mut dyn Observer],
) -> anyhow::Result<Outcome> {
    let (began, mut picture) = (simulation.start(), Picture::new(simulation.start()));
    show(simulation, &mut picture, observers)?;
    let (start, mut series, mut at) = (picture.state(began), Vec::new(), began);
    loop {
        while simulation.step(at) {
            show(simulation, &mut picture, observers)?;
        }
        let state = picture.state(at);
        observers.iter_mut().try_for_each(|observer| observer.sample(&state))?;
        series.push(state);
        if at >= began + duration {
            break;
        }
        at = (at + step).min(began + duration);
    }
    let end = picture.state(at);
    for row in series.iter_mut().filter(|row| row.zones.len() < end.zones.len()) {
        end.zones.keys().for_each(|&zone| _ = row.zones.entry(zone).or_default());
    }
    Ok(Outcome { began, start, end, series, churn: picture.churn, warnings: picture.warnings })
}

pub(super) fn show(
    simulation: &mut Simulation,
    picture: &mut Picture,
    observers: &mut [&mut dyn Observer],
) -> anyhow::Result<()> {
    if simulation.journal().is_empty() {
        return Ok(());
    }
    for entry in simulation.journal() {
        picture.apply(entry);
        observers.iter_mut().try_for_each(|observer| observer.entry(entry, picture))?;
    }
    observers.iter_mut().try_for_each(|observer| observer.instant(simulation, simulation.journal(), picture))?;
    simulation.clear_journal();
    Ok(())
}
