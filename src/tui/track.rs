//! What the screen can show: one cluster or fleet in one run, which is the baseline or a fork.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::counter::Counter;
use super::fleet::FleetRecording;
use super::recording::{Moment, Recording};
use super::suggestion::Suggestion;
use super::work::Delivery;
use super::work::past::Past;
use crate::cluster::MemberId;
use crate::diagnostics::Warning;
use crate::input::{Request, RunSpec};
use crate::objects::{Span, Sym};
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::sim::script::Action;
use crate::sim::settings::Settings;
use crate::study::checkpoints::Checkpoints;
use crate::study::finished::Finished;
use crate::study::run::Run;

/// The baseline is 0, and forks count on from there.
pub type RunId = usize;

/// What is known once the run has been taken up.
pub struct Outline {
    pub spec: Arc<RunSpec>,
    pub warnings: Vec<Warning>,
    /// At the beginning.
    pub settings: Settings,
    pub pools: Vec<Sym>,
    /// For each node group its least and its most nodes, from these times on. A fixed group has none.
    pub groups: BTreeMap<Sym, Vec<(Span, [u32; 2])>>,
}

fn group_bounds(simulation: &Simulation) -> BTreeMap<Sym, Vec<(Span, [u32; 2])>> {
    let (script, cluster) = (simulation.script(), simulation.script().origin());
    let mut all = BTreeMap::new();
    for (id, group) in cluster.groups.iter() {
        let first = (Span::ZERO, [group.bounds.start(), group.bounds.end()].map(|&nodes| nodes as u32));
        let is_autoscaled = simulation.settings().autoscaler.is_on() && cluster.autoscaled_groups.contains(&id);
        all.insert(group.name, Vec::from_iter(is_autoscaled.then_some(first)));
    }
    for event in &script.events {
        if let Action::ChangeGroup(change) = &event.action
            && let Some(bounds) = all.get_mut(&change.name)
            && let Some(&(_, [min, max])) = bounds.last()
        {
            bounds.push((event.at, [change.min.unwrap_or(min), change.max.unwrap_or(max)]));
        }
    }
    all
}

impl Outline {
    pub fn bounds_at(&self, group: Sym, at: Span) -> Option<[u32; 2]> {
        self.groups.get(&group)?.iter().rfind(|&&(since, _)| since <= at).map(|&(_, bounds)| bounds)
    }
}

pub enum AdviceState {
    Unasked,
    Sought(Arc<Counter>),
    Given(Vec<Suggestion>),
}

/// A run of one cluster has one track. A run of a fleet has one for the whole, and then one for each member.
pub struct Track {
    pub id: RunId,
    /// How it differs from the baseline: when, and in words.
    pub changes: Vec<(Span, String)>,
    pub request: Request,
    pub recording: Recording,
    pub moment: Moment,
    pub past: Past,
    /// Its name, if it is a member of a fleet.
    pub member: Option<Sym>,
    /// If it is a fleet as a whole.
    pub fleet: Option<FleetRecording>,
    pub outline: Option<Outline>,
    /// Of the whole run.
    pub finished: Option<Arc<Finished>>,
    pub advice: AdviceState,
    pub is_saved: bool,
    pub currency: Sym,
    /// The simulation stops when the last track of its run is dropped.
    pub wanted: Arc<()>,
    first_settings: Settings,
}

impl Track {
    /// Those of the baseline.
    pub fn all(request: &Request, fleet: &Fleet, spec: &RunSpec, checkpoints: &Arc<Checkpoints>) -> Vec<Self> {
        let (is_fleet, wanted) = (fleet.karmada.is_some(), Arc::new(()));
        let track = |member: Option<MemberId>, settings: &Settings| Self {
            id: 0,
            changes: Vec::new(),
            request: request.clone(),
            recording: Recording::new(fleet.start()),
            moment: Moment::new(fleet.start()),
            past: Past { checkpoints: checkpoints.clone(), member },
            member: member.filter(|_| is_fleet).map(|id| fleet.members[id].name),
            fleet: member.is_none().then(|| FleetRecording::new(fleet)),
            outline: None,
            finished: None,
            advice: AdviceState::Unasked,
            is_saved: true,
            currency: spec.currency(),
            wanted: wanted.clone(),
            first_settings: settings.clone(),
        };
        let whole = is_fleet.then(|| track(None, &spec.settings));
        whole.into_iter().chain(fleet.simulations().map(|(id, own)| track(Some(id), own.settings()))).collect()
    }

    /// Its recording is a copy of this one's, which is cut back once it is known where the fork is taken up.
    pub fn fork(&self, id: RunId, request: &Request, checkpoints: &Arc<Checkpoints>, wanted: &Arc<()>) -> Self {
        let mut recording = self.recording.clone();
        recording.reached = None;
        Self {
            id,
            changes: self.changes.clone(),
            request: request.clone(),
            moment: Moment::new(recording.start),
            recording,
            past: Past { checkpoints: checkpoints.clone(), member: self.past.member },
            member: self.member,
            fleet: self.fleet.clone(),
            outline: None,
            finished: None,
            advice: AdviceState::Unasked,
            is_saved: false,
            currency: self.currency,
            wanted: wanted.clone(),
            first_settings: self.first_settings.clone(),
        }
    }

    pub fn begin(&mut self, run: &Run) {
        let member = self.past.member.and_then(|id| run.fleet().members[id].simulation.as_ref());
        let pools = member.iter().flat_map(|own| own.script().origin().pools.values()).map(|pool| pool.name).collect();
        let (spec, settings) = (run.spec().clone(), self.first_settings.clone());
        self.outline = Some(Outline {
            warnings: spec.warnings(),
            spec,
            settings,
            pools,
            groups: member.map(group_bounds).unwrap_or_default(),
        });
        let (start, now) = (run.fleet().start(), run.fleet().now());
        let reached = Some(now - start).filter(|_| !run.fleet().is_before(start));
        match self.past.member.and_then(|id| run.picture().members[id].picture.as_ref()) {
            Some(picture) => self.recording.cut_back(reached, picture.clone()),
            None => self.recording.cut_back_events(reached),
        }
        self.fleet.iter_mut().for_each(|fleet| fleet.cut_back(run.picture(), reached));
    }

    pub fn extend(&mut self, batch: &mut Delivery) {
        self.recording.extend(batch.stretches.remove(&self.past.member).unwrap_or_default(), batch.reached);
        self.fleet.iter_mut().for_each(|fleet| fleet.extend(&batch.of_karmada));
    }

    /// For a member, its own part of the run.
    pub fn results(&self) -> Option<&Finished> {
        let finished = self.finished.as_deref()?;
        self.member.map_or(Some(finished), |name| finished.fleet.as_ref()?.members.get(&name))
    }

    pub fn is_fork(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn is_in_fleet(&self) -> bool {
        self.fleet.is_some() || self.member.is_some()
    }

    /// Of the run that it belongs to.
    pub fn run_name(&self) -> String {
        match self.id {
            0 if self.is_in_fleet() => "fleet".into(),
            0 => "baseline".into(),
            id => format!("fork {id}"),
        }
    }

    pub fn name(&self) -> String {
        match self.member {
            Some(name) if self.is_fork() => format!("{name} in {}", self.run_name()),
            Some(name) => name.to_string(),
            None => self.run_name(),
        }
    }

    pub fn changes_in_words(&self) -> String {
        Vec::from_iter(self.changes.iter().map(|(at, what)| format!("{what} at {}", at.rough()))).join("; ")
    }

    /// All so far.
    pub fn warnings(&self) -> Vec<&Warning> {
        let of_inputs = self.outline.iter().flat_map(|outline| &outline.warnings);
        match &self.finished {
            Some(finished) => finished.warnings.iter().collect(),
            None => of_inputs.chain(&self.recording.latest.warnings).collect(),
        }
    }
}
