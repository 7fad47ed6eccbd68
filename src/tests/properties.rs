//! What must hold in any scenario. `SCENARIOS=2000` runs more of them; `SCENARIOS=17..18` runs one and prints its files.

use std::collections::BTreeSet;

use super::random::World;
use super::random_fleet;
use crate::cluster::MemberId;
use crate::diagnostics::Unwatched;
use crate::input::{self, Loaded};
use crate::objects::Span;
use crate::sim::Simulation;
use crate::sim::check::Checkers;
use crate::sim::journal::{Change, Entry, NodeCause, Origin, PodCause};
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;
use crate::study::run::Run;

pub fn worlds(usual: u64) -> impl Iterator<Item = (u64, Loaded)> {
    let seeds = super::seeds(usual);
    let is_single = seeds.end == seeds.start + 1;
    seeds.map(move |seed| {
        let files = World::files(seed);
        println!("scenario {seed}");
        files.iter().filter(|_| is_single).for_each(|(name, text)| println!("{name}: {text}"));
        (seed, load_world(&files))
    })
}

fn load_world(files: &[(&str, String); 6]) -> Loaded {
    super::load(&files.each_ref().map(|(name, text)| (*name, text.as_str())))
}

/// Each with the duration of its run.
pub fn simulations(usual: u64) -> impl Iterator<Item = (u64, Simulation, Span)> {
    worlds(usual).map(|(seed, Loaded { fleet, spec })| (seed, fleet.into_single().unwrap(), spec.duration))
}

fn journal(mut simulation: Simulation, until: Span) -> Vec<Entry> {
    while simulation.step(simulation.start() + until) {}
    simulation.journal().to_vec()
}

#[track_caller]
fn assert_same(seed: u64, one: &[Entry], other: &[Entry]) {
    let agreed = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    assert_eq!(one.get(agreed), other.get(agreed), "scenario {seed}, entry {agreed}");
}

/// The kinds of decision that the scenarios have come to.
#[derive(Default)]
struct Reached(BTreeSet<String>);

impl Observer for Reached {
    fn entry(&mut self, _: MemberId, entry: &Entry, _: &Picture) -> anyhow::Result<()> {
        self.0.extend(match entry.change {
            Change::PodStopping(_, PodCause::Drained(_) | PodCause::Forced(NodeCause::Deleted)) => None,
            Change::PodStopping(_, PodCause::Forced(_)) => Some("Forced".into()),
            Change::PodStopping(_, cause) => Some(format!("{cause:?}")),
            Change::NodeAdded(.., Origin::Replacement(reason)) => Some(format!("Replaced{reason:?}")),
            Change::NodeAdded(.., Origin::ScaledUp(_)) => Some("ScaledUp".into()),
            Change::Scaled(_, ref facts) => Some(format!("{:?}", facts.cause).chars().take(9).collect()),
            Change::HeldBack(_, limit) => format!("{limit:?}").split('(').next().map(String::from),
            Change::NodeGone(_, NodeCause::ScaledDown) => Some("Unneeded".into()),
            Change::NodeGone(_, cause) => Some(format!("{cause:?}")),
            _ => None,
        });
        Ok(())
    }
}

/// The properties are worth only as much as the scenarios contain.
#[test]
fn every_step_passes_the_checker_and_every_kind_of_decision_is_reached() {
    let fleet = |seed| {
        let files = random_fleet::files(seed);
        println!("fleet {seed}");
        files.iter().filter(|_| super::seeds(8).count() == 1).for_each(|(name, text)| println!("{name}: {text}"));
        (seed, input::load(&super::request(files), &Unwatched).unwrap())
    };
    let mut reached = Reached::default();
    for (seed, loaded) in worlds(150).chain(super::seeds(8).map(fleet)) {
        if let Err(breach) = Run::new(loaded).finish(&mut [&mut Checkers::default(), &mut reached]) {
            panic!("scenario {seed}: {breach}");
        }
    }
    let seen = Vec::from_iter(reached.0).join(" ");
    let wanted = "Metric Bounds Activated Inactive MaxReplicas ResourceQuota NodePool NodeGroup \
        ScaledUp Unneeded ScaledDown RolledOut DemandEnded Finished Evacuated Expelled Reclaimed LaunchFailed Preempted Forced NodeEnded (Empty) (Underutilized) (Drifted) (Expired) \
        ReplacedUnderutilized ReplacedDrifted TopologySpread LowNodeUtilization HighNodeUtilization RemoveDuplicates \
        ViolatingNodeAffinity NodeTaints InterPodAntiAffinity PodLifeTime";
    for kind in wanted.split(' ').filter(|_| super::seeds(150).count() >= 150) {
        assert!(seen.contains(kind), "no {kind} among {seen}");
    }
}

/// In these an autoscaler scales a workload at the instant of an eviction, and of a rollout's step.
#[test]
fn the_checker_judges_by_the_replicas_from_before_a_later_scaling() {
    for seed in [853, 265] {
        let loaded = load_world(&World::files(seed));
        assert_eq!(Run::new(loaded).finish(&mut [&mut Checkers::default()]).err().map(|it| it.to_string()), None);
    }
}

#[test]
fn the_fast_path_and_a_clone_of_it_write_the_journal_of_the_plain_path() {
    for (seed, mut fast, duration) in simulations(60) {
        let mut plain = fast.clone();
        plain.take_plain_path();
        while fast.step(fast.start() + Span::micros(duration.as_micros() / 3)) {}
        let resumed = if seed % 3 == 0 { fast.clone() } else { fast };
        assert_same(seed, &journal(resumed, duration), &journal(plain, duration));
    }
}

/// In this scenario a pod autoscaler changes the cluster at the very tick of a Cluster Autoscaler that rests.
#[test]
fn a_resting_loop_does_not_get_a_second_turn_after_the_pod_autoscalers() {
    let Loaded { fleet, spec } = load_world(&World::files_with(10, true));
    let fast = fleet.into_single().unwrap();
    let mut plain = fast.clone();
    plain.take_plain_path();
    assert_same(10, &journal(fast, spec.duration), &journal(plain, spec.duration));
}

#[test]
fn the_lower_bound_is_never_above_a_real_packing() {
    let mut tight = 0;
    for (seed, mut simulation, _) in simulations(60) {
        for minutes in [4, 12, 25] {
            while simulation.step(simulation.start() + Span::minutes(minutes)) {}
            let mut asked = simulation.clone();
            let nodes = asked.repackable_nodes();
            let (bound, actual) =
                (asked.lower_bound(&nodes), nodes.iter().map(|&it| asked.cluster().nodes[it].price()).sum());
            let fresh = asked.pack_afresh(&nodes).map(|launches| launches.iter().map(|it| it.price).sum());
            assert!(
                bound <= actual && fresh.is_none_or(|fresh| bound <= fresh),
                "scenario {seed}: {bound}, {actual}, {fresh:?}"
            );
            tight += u32::from(bound > actual.scaled(0.5));
        }
    }
    assert!(tight > 10 || std::env::var("SCENARIOS").is_ok(), "the bound is near a packing only {tight} times");
}
