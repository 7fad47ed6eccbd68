//! Loses each cluster of a fleet in turn. What falls short is a binding, over all its clusters.

use anyhow::{Result, ensure};
use serde_json::json;

use super::causes::{Cause, Subject};
use super::watch::{Lack, Watch};
use super::{Case, Resilience, Timing};
use crate::diagnostics::{Progress, Task, Unwatched};
use crate::input::{self, Request, Variant};
use crate::objects::Sym;
use crate::sim::karmada::journal::{Change, Entry, Readiness};
use crate::sim::karmada::picture::FleetPicture;
use crate::sim::karmada::replay::FleetObserver;
use crate::study::fleet::{FinishedFleet, finish};
use crate::study::runs;
use crate::study::summary::Summary;

impl FleetObserver for Watch {
    fn entry(&mut self, Entry { at, change }: &Entry, picture: &FleetPicture) -> Result<()> {
        let (Change::Binding(id, _) | Change::Work(id, ..)) = change else { return Ok(()) };
        let (binding, elapsed) = (&picture.bindings[*id], *at - picture.start);
        let (namespace, name) = binding.facts.name.split_once('/').unwrap_or(("", &binding.facts.name));
        let subject = Subject { namespace: namespace.into(), name: name.into(), kind: "ResourceBinding" };
        let lack = Lack { missing: binding.shortfall() as i64, running: binding.running as i64 };
        // Of all that happens at one instant, only the outcome lasts.
        self.lacks.entry(subject.clone()).and_modify(|steps| _ = steps.pop_if(|step| step.0 == elapsed));
        self.note(subject.clone(), elapsed, lack);
        let cause = match change {
            _ if elapsed < self.at => return Ok(()),
            Change::Binding(_, facts) if facts.failure.is_some() => Cause::Unplaced,
            Change::Work(_, site, _) if picture.sites[*site].readiness == Readiness::Down => Cause::DeadCluster,
            Change::Work(_, _, work) if work.running < work.wanted => Cause::Launch,
            _ => return Ok(()),
        };
        let evidence = self.found.entry(subject).or_default().entry(cause).or_default();
        evidence.pods.entry(binding.facts.name.to_string()).or_insert(elapsed);
        evidence.detail = evidence.detail.take().or(binding
            .facts
            .failure
            .map(|it| it.to_string())
            .filter(|_| cause == Cause::Unplaced));
        Ok(())
    }
}

fn run(request: &Request, timing: Timing) -> Result<(Watch, FinishedFleet)> {
    let mut watch = Watch::new(timing.at, None);
    let finished = finish(&mut input::load_fleet(request, &Unwatched)?, &mut [&mut watch])?;
    Ok((watch, finished))
}

impl Resilience {
    pub fn of_fleet(request: &Request, timing: Timing, progress: &dyn Progress) -> Result<Self> {
        progress.begin(Task::Studying, 1);
        let (calm, finished) = run(request, timing)?;
        let then = finished.series.iter().rfind(|row| row.total.elapsed <= timing.at).unwrap_or(&finished.start);
        let ready = then.clusters.iter().filter(|(_, member)| member.status == Readiness::Ready);
        let losses: Vec<(Sym, i64)> = ready.map(|(&name, member)| (name, member.nodes)).collect();
        ensure!(!losses.is_empty(), "there is nothing to lose at {}: no cluster is ready", timing.at);
        let calm_run = Summary::from(finished.total);
        let cases = runs::each(Task::Studying, progress, &losses, |&(name, nodes)| {
            let mut request = request.clone();
            let event = json!({"at": timing.at, "clusterFails": {"cluster": name, "for": timing.lasts}});
            request.changes.push(Variant::new("resilience", json!({"events": [event]}))?);
            let (watch, finished) = run(&request, timing)?;
            let own = Summary::from(finished.total);
            Ok((Case::new((Some(name), nodes), timing, (&watch, &own), (&calm, &calm_run)), own))
        })?;
        Ok(Self { is_fleet: true, ..Self::new(timing, calm_run, cases) })
    }
}
