//! A saved snapshot, against the run that it was saved from.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::random::World;
use super::{load, seeds};
use crate::cluster::{OfferingSelector, Price, Stage};
use crate::objects::{Name, Span, Sym};
use crate::sim::Simulation;
use crate::sim::check::Checkers;
use crate::sim::picture::State;
use crate::study::run::Run;

type Files<const N: usize> = [(&'static str, String); N];

fn run_of<const N: usize>(files: &Files<N>) -> Run {
    Run::new(load(&files.each_ref().map(|(name, text)| (*name, text.as_str()))))
}

fn saved(run: &Run) -> String {
    Value::from_iter(run.fleet().single().unwrap().objects().iter().map(|object| object.to_value())).to_string()
}

#[test]
fn a_saved_snapshot_loads_to_the_state_that_was_saved() {
    for seed in seeds(80) {
        let mut files = World::files(seed);
        let mut run = run_of(&files);
        let moment = run.fleet().start() + Span::seconds(seed as i64 * 37 % 1700);
        run.advance(moment, &mut []).unwrap();
        let end = run.picture().state(moment).total;
        (files[0].1, files[1].1) = ("{snapshot: cluster, prices: prices, duration: 5m}".into(), saved(&run));
        let mut again = run_of(&files);
        assert_eq!(again.fleet().start(), moment);
        let finished = again.finish(&mut [&mut Checkers::default()]);
        let start = finished.unwrap_or_else(|breach| panic!("scenario {seed}: {breach}")).outcome.start;
        let zones = end.zones.clone().into_iter().filter(|zone| zone.1.nodes > 0).collect();
        assert_eq!(
            start,
            State {
                elapsed: Span::ZERO,
                total_cost: start.total_cost,
                tally: start.tally,
                used: start.used,
                zones,
                ..end
            },
            "scenario {seed}"
        );
    }
}

/// Stage, readiness and price.
type NodeState = (Stage, bool, Option<Price>);

/// What does not hang on the random names of later pods and nodes.
#[derive(Debug, PartialEq)]
struct Outlook {
    /// The price of each offering, and whether it is on sale.
    offerings: Vec<(Option<Price>, bool)>,
    /// Those at the moment of saving.
    nodes: Vec<(Sym, Option<NodeState>)>,
}

fn outlook(simulation: &Simulation, names: &[Sym]) -> Outlook {
    let (cluster, all) = (simulation.cluster(), OfferingSelector::default());
    let offerings = all.within(&cluster.catalog).map(|(zonal, kind)| {
        let zonal = &cluster.catalog.zonal_offerings[zonal];
        (zonal.prices[kind], zonal.available.iter().any(|available| available == kind))
    });
    let state = |name| {
        let node = Some(&cluster.nodes[cluster.find_node(name)?]).filter(|node| node.stage != Stage::Gone)?;
        Some((node.stage, node.ready, node.purchase.price))
    };
    Outlook { offerings: offerings.collect(), nodes: names.iter().map(|&name| (name, state(name))).collect() }
}

fn caps(simulation: &Simulation) -> BTreeMap<Name, u32> {
    let cluster = simulation.cluster();
    let active = cluster.pods.iter().filter(|(_, pod)| pod.is_active());
    active.filter_map(|(id, pod)| Some((pod.name.clone(), cluster.shape_of(id).per_node_cap?.0))).collect()
}

/// Karpenter's voluntary disruption is off, as chance decides which nodes it takes, and a PDB holds every drain to its
/// deadline.
#[test]
fn it_goes_on_with_the_same_outages_reclaims_prices_and_caps() {
    let mut changed = 0;
    for seed in seeds(24) {
        let [(_, scenario), (_, cluster), prices, ..] = World::files(seed);
        let [mut scenario, mut cluster] = [scenario, cluster].map(|text| serde_json::from_str::<Value>(&text).unwrap());
        let items = if cluster.is_array() { &mut cluster } else { &mut cluster["items"] }.as_array_mut().unwrap();
        items.push(json!({"kind": "PodDisruptionBudget", "metadata": {"name": "all"}, "spec": {"minAvailable": 1000, "selector": {}}}));
        for pool in items.iter_mut().filter(|item| item["kind"] == "NodePool") {
            pool["spec"]["template"]["spec"]["expireAfter"] = "Never".into();
        }
        let zone = load(&[
            ("scenario", "{snapshot: cluster, prices: prices}"),
            ("cluster", &cluster.to_string()),
            (prices.0, &prices.1),
        ])
        .fleet
        .into_single()
        .unwrap()
        .cluster()
        .zones()
        .into_iter()
        .nth(seed as usize % 2);
        let mut karpenter = scenario["karpenter"].take();
        (karpenter["consolidation"], karpenter["drift"], karpenter["version"]) =
            (false.into(), false.into(), "v1.13".into());
        let settings = json!({"snapshot": "cluster", "prices": "prices", "duration": "15m", "karpenter": karpenter, "pods": scenario["pods"].take()});
        let mut first = settings.clone();
        first["trace"] = "trace".into();
        first["events"] = json!([
            {"at": "100s", "priceChange": {"instanceType": "m*", "factor": 1.5}},
            {"at": "110s", "stockOut": {"instanceType": "c*", "for": "4m"}},
            {"at": "120s", "zoneOutage": {"zone": zone, "for": "6m", "apiDown": seed % 3 == 0}},
            {"at": "130s", "spotReclaim": {"count": "50%"}},
        ]);
        let trace =
            "name,start,end,cpu,memory,workload,max_per_node\none,,,100m,1Mi,capped,1\ntwo,,,100m,1Mi,capped,1\n";
        let mut files =
            [("scenario", first.to_string()), ("cluster", cluster.to_string()), prices, ("trace", trace.into())];
        let mut run = run_of(&files);
        let moment = run.fleet().start() + Span::seconds(131 + seed as i64 * 17 % 130);
        run.advance(moment, &mut []).unwrap();
        (files[0].1, files[1].1) = (settings.to_string(), saved(&run));
        let mut again = run_of(&files);

        let original = run.fleet().single().unwrap();
        let names = Vec::from_iter(original.cluster().live_nodes().map(|(_, node)| node.name));
        let at_first = outlook(original, &names);
        assert_eq!(
            (caps(again.fleet().single().unwrap()), caps(original).len()),
            (caps(original), 2),
            "scenario {seed}"
        );
        for seconds in (0..400).step_by(10) {
            let [one, other] = [&mut run, &mut again].map(|run| {
                run.advance(moment + Span::seconds(seconds), &mut []).unwrap();
                outlook(run.fleet().single().unwrap(), &names)
            });
            assert_eq!(one.nodes, other.nodes, "scenario {seed}, {seconds} s on");
            assert!(one.offerings == other.offerings, "scenario {seed}, {seconds} s on");
        }
        changed += u64::from(outlook(run.fleet().single().unwrap(), &names).nodes != at_first.nodes);
    }
    assert!(changed >= seeds(24).count() as u64 / 2, "only {changed} scenarios had something under way");
}
