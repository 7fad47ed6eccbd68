//! A fork that is taken up from a checkpoint, against its saved scenario run from the beginning.

use std::sync::Arc;

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use super::random::World;
use super::{random_fleet, request, seeds};
use crate::cluster::MemberId;
use crate::diagnostics::Unwatched;
use crate::input::{self, Request, Variant};
use crate::objects::Span;
use crate::report::outputs::{self, Outputs};
use crate::sim::fleet::picture::FleetPicture;
use crate::sim::journal::Entry;
use crate::sim::karmada::journal as karmada;
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;
use crate::study::checkpoints::Checkpoints;
use crate::study::run::Run;

#[derive(Clone, Debug, PartialEq)]
enum Line {
    OfKarmada(karmada::Entry),
    OfMember(MemberId, Entry),
}

#[derive(Default)]
struct Journal(Vec<Line>);

impl Observer for Journal {
    fn karmada_entry(&mut self, entry: &karmada::Entry, _: &FleetPicture) -> Result<()> {
        self.0.push(Line::OfKarmada(entry.clone()));
        Ok(())
    }

    fn entry(&mut self, member: MemberId, entry: &Entry, _: &Picture) -> Result<()> {
        self.0.push(Line::OfMember(member, entry.clone()));
        Ok(())
    }
}

/// A run to its end, with a checkpoint every few minutes.
struct Played {
    request: Request,
    checkpoints: Arc<Checkpoints>,
    /// How many lines of the journal it took over from its parent.
    inherited: usize,
    journal: Vec<Line>,
    /// The JSON, the CSV, and each cluster as it is saved at the end.
    outputs: Vec<String>,
}

impl Played {
    fn new(request: Request, checkpoints: Arc<Checkpoints>, earlier: &[Line]) -> Result<Self> {
        let mut run = checkpoints.begin()?;
        let members = run.picture().members.values().filter_map(|member| member.picture.as_ref());
        let inherited = run.picture().entries + members.map(|picture| picture.entries).sum::<usize>();
        let (mut journal, first_step) = (Journal(earlier[..inherited].to_vec()), run.fleet().now());
        for stretch in 1..10 {
            run.advance(first_step + Span::seconds(233 * stretch), &mut [&mut journal])?;
            checkpoints.keep(&run);
        }
        let (finished, mut csv) = (run.finish(&mut [&mut journal])?, Vec::new());
        Outputs::new(&finished, run.spec())?.write_csv(&mut csv)?;
        let mut outputs = vec![outputs::document(&finished, &[])?.to_string(), String::from_utf8(csv)?];
        for (_, simulation) in run.fleet().simulations() {
            outputs.push(Value::from_iter(simulation.objects().iter().map(|object| object.to_value())).to_string());
        }
        Ok(Self { request, checkpoints, inherited, journal: journal.0, outputs })
    }

    fn from_the_beginning(request: Request) -> Result<Self> {
        let run = Run::new(input::load(&request, &Unwatched)?);
        Self::new(request, Checkpoints::new(run), &[])
    }

    fn fork(&self, variant: &Variant) -> Result<Self> {
        let checkpoints = Checkpoints::of_fork(self.checkpoints.clone(), variant.clone());
        Self::new(self.request.with(variant.clone()), checkpoints, &self.journal)
    }
}

fn saved_and_run(request: &Request) -> Result<Played> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("fork.yaml");
    for (path, bytes) in input::standalone(request, None, &path)? {
        std::fs::write(path, bytes)?;
    }
    Played::from_the_beginning(Request { scenario: Some(path.as_path().into()), ..Request::default() })
}

/// Events of any kind, borrowed from another scenario. Some name what this one lacks.
fn random_change(chance: &mut ChaCha8Rng, is_fleet: bool) -> Variant {
    let lender: Value = serde_json::from_str(&World::files(chance.random_range(1000..9000))[0].1).unwrap();
    let mut events = lender["events"].as_array().unwrap()[..2].to_vec();
    for event in &mut events {
        match (is_fleet, chance.random::<bool>()) {
            (true, true) => *event = random_fleet::event(chance),
            (true, false) => event["member"] = "east".into(),
            (false, _) => {}
        }
        // Whole minutes, so that they often meet the scenario's own events.
        event["at"] = format!("{}m", chance.random_range(0..35)).into();
    }
    Variant::of_events(events.into_iter().map(|event| serde_json::from_value(event).unwrap())).named("the fork")
}

/// Each scenario is forked, and the fork is forked again, as often before its own change as after it.
fn check(scenarios: u64, is_fleet: bool, files: fn(u64) -> Vec<(String, String)>) {
    let (mut taken_up_late, mut changed) = (0, 0);
    for seed in seeds(scenarios) {
        let mut chance = ChaCha8Rng::seed_from_u64(seed);
        let mut parent = Played::from_the_beginning(request(files(seed)).sharing_inputs()).unwrap();
        for _ in 0..2 {
            let variant = random_change(&mut chance, is_fleet);
            let (fork, saved) = match (parent.fork(&variant), saved_and_run(&parent.request.with(variant))) {
                (Ok(fork), Ok(saved)) => (fork, saved),
                (Err(_), Err(_)) => continue,
                (fork, saved) => panic!("scenario {seed}: only one is refused: {:?}, {:?}", fork.err(), saved.err()),
            };
            let agreed = fork.journal.iter().zip(&saved.journal).take_while(|(one, other)| one == other).count();
            assert_eq!(fork.journal.get(agreed), saved.journal.get(agreed), "scenario {seed}, entry {agreed}");
            assert!(fork.outputs == saved.outputs, "scenario {seed}: the outputs differ");
            taken_up_late += u64::from(fork.inherited > 0);
            changed += u64::from(fork.outputs != parent.outputs);
            parent = fork;
        }
    }
    let is_usual = seeds(scenarios) == (0..scenarios);
    assert!(!is_usual || taken_up_late.min(changed) >= scenarios, "{taken_up_late} taken up late, {changed} changed");
}

#[test]
fn a_fork_of_a_cluster_equals_its_saved_scenario() {
    check(12, false, |seed| World::files(seed).map(|(name, text)| (name.into(), text)).into());
}

#[test]
fn a_fork_of_a_fleet_equals_its_saved_scenario() {
    check(5, true, random_fleet::files);
}

#[test]
fn a_change_to_the_past_is_refused_and_leaves_the_run_as_it_was() {
    let mut run = Run::new(input::load(&request(random_fleet::files(1)), &Unwatched).unwrap());
    run.advance(run.fleet().start() + Span::minutes(10), &mut []).unwrap();
    let untouched = run.clone().finish(&mut []).unwrap().outcome;
    let valid = "{at: 20m, member: east, scale: {workload: app-1, replicas: 30}}";
    for (event, cause) in [
        ("{at: 10m, rebalance: {}}", "already happened"),
        ("{at: 20m, clusterJoins: {cluster: edge}}", "already happened"),
        ("{at: 2h, rebalance: {}}", "after the end"),
        ("{at: 20m, member: west, scale: {workload: nothing, replicas: 1}}", "there is no workload nothing"),
        ("{at: 20m, member: edge, drain: {}}", "member: give one of"),
    ] {
        let events = [valid, event].map(|text| serde_saphyr::from_str(text).unwrap());
        let refusal = format!("{:#}", run.inject(&Variant::of_events(events)).unwrap_err());
        assert!(refusal.contains(cause), "{event}: {refusal}");
    }
    assert_eq!(run.finish(&mut []).unwrap().outcome, untouched);
}
