//! The measures, which are kept change by change, against a recount at every instant.

use std::collections::BTreeMap;

use super::properties::worlds;
use super::{random_fleet, request, seeds};
use crate::cluster::{Cost, MemberId, Price};
use crate::diagnostics::Unwatched;
use crate::input;
use crate::objects::Span;
use crate::objects::{Sym, Time};
use crate::sim::Simulation;
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;
use crate::study::measures::Measures;
use crate::study::measures::costs::{Breakdown, Costs};
use crate::study::run::Run;

#[derive(Default)]
struct Recount(Vec<(Time, Breakdown<Price>)>);

impl Observer for Recount {
    fn member_instant(&mut self, _: MemberId, simulation: &Simulation, picture: &Picture) -> anyhow::Result<()> {
        let (recounted, taken_up) = (Breakdown::recount(picture), Costs::of(picture, simulation.now()).rates());
        let charged = |it| Vec::from_iter(flat(it).filter(|part| part.1 != Price::ZERO));
        assert_eq!(charged(&taken_up), charged(&recounted));
        self.0.push((simulation.now(), recounted));
        Ok(())
    }
}

fn flat<T: Copy>(it: &Breakdown<T>) -> impl Iterator<Item = ((usize, Sym), T)> + '_ {
    let maps = [&it.by_pool, &it.by_type, &it.by_capacity_type, &it.by_zone, &it.by_namespace].into_iter().enumerate();
    let named = maps.flat_map(|(by, map)| map.iter().map(move |(&name, &amount)| ((by, name), amount)));
    named.chain([((4, "(idle)".into()), it.idle), ((4, "(daemons)".into()), it.daemon_sets)])
}

#[test]
fn each_breakdown_is_the_sum_of_its_moments_and_adds_up_to_the_total() {
    for (seed, loaded) in worlds(60) {
        let mut recount = Recount::default();
        let finished = Run::new(loaded).finish(&mut [&mut recount]).unwrap();
        let ends =
            recount.0.iter().skip(1).map(|it| it.0).chain([finished.outcome.began + finished.outcome.end.elapsed]);
        let mut summed = BTreeMap::<_, Cost>::new();
        for ((from, moment), to) in recount.0.iter().zip(ends) {
            assert!(moment.idle >= Price::ZERO, "scenario {seed}");
            flat(moment).for_each(|(key, price)| *summed.entry(key).or_default() += price * (to - *from));
        }
        let bill = &finished.bill;
        let commitments: Cost = bill.savings_plans.iter().map(|plan| plan.paid - plan.covered).sum();
        let disks = bill.volumes.iter().chain(&bill.node_disks).map(|line| line.cost);
        let others: Cost = disks.chain(bill.control_plane.iter().map(|fee| fee.cost)).flatten().sum();
        let credits = bill.discounts + bill.sustained_use + bill.spot_waived;
        assert_eq!(bill.total, bill.list_cost + commitments - credits + others, "scenario {seed}");
        let kept = || flat(&finished.measures.cost);
        kept().for_each(|(key, cost)| assert_eq!(cost, summed.remove(&key).unwrap_or_default(), "scenario {seed}"));
        for by in 0..5 {
            let sum: Cost = kept().filter(|it| it.0.0 == by).map(|it| it.1).sum();
            assert_eq!((sum, finished.bill.list_cost), (finished.outcome.end.total_cost, sum), "scenario {seed}");
        }
    }
}

#[test]
fn a_fleets_measures_add_up_and_agree_with_its_series() {
    for seed in seeds(8) {
        let request = input::Request { step: Some(Span::seconds(1)), ..request(random_fleet::files(seed)) };
        let finished = Run::new(input::load(&request, &Unwatched).unwrap()).finish(&mut []).unwrap();
        let (measures, series, members) =
            (&finished.measures, &finished.outcome.series, finished.fleet.unwrap().members);
        for by in 0..5 {
            let sum: Cost = flat(&measures.cost).filter(|part| part.0.0 == by).map(|part| part.1).sum();
            assert_eq!((sum, finished.bill.list_cost), (finished.outcome.end.total_cost, sum), "scenario {seed}");
        }
        let of_members = |of: fn(&Measures) -> i64| members.values().map(|member| of(&member.measures)).sum::<i64>();
        let sampled_peak = series.iter().map(|row| row.nodes).max().unwrap();
        assert!((sampled_peak..=of_members(|own| own.peak_nodes)).contains(&measures.peak_nodes), "scenario {seed}");
        let sampled_pending = series.iter().map(|row| row.pending_pods as f64).sum::<f64>() / series.len() as f64;
        assert!((measures.mean_pending_pods - sampled_pending).abs() < 0.1, "scenario {seed}");
        assert_eq!(measures.waiting.pods as i64, of_members(|own| own.waiting.pods as i64));
        assert_eq!(measures.evictions_by_cause.values().sum::<u64>(), finished.outcome.churn.evictions);
        assert_eq!(measures.workloads.len() as i64, of_members(|own| own.workloads.len() as i64));
    }
}
