//! The measures, which are kept change by change, against a recount at every instant.

use std::collections::BTreeMap;

use super::properties::worlds;
use crate::cluster::{Cost, Price};
use crate::objects::{Sym, Time};
use crate::sim::Simulation;
use crate::sim::journal::Entry;
use crate::sim::picture::Picture;
use crate::sim::replay::Observer;
use crate::study::measures::costs::{Breakdown, Costs};
use crate::study::run::finish;

#[derive(Default)]
struct Recount(Vec<(Time, Breakdown<Price>)>);

impl Observer for Recount {
    fn instant(&mut self, simulation: &Simulation, _: &[Entry], picture: &Picture) -> anyhow::Result<()> {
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
    for (seed, mut loaded) in worlds(60) {
        let mut recount = Recount::default();
        let finished = finish(&mut loaded, &mut [&mut recount]).unwrap();
        let ends = recount.0.iter().skip(1).map(|it| it.0).chain([loaded.simulation.now()]);
        let mut summed = BTreeMap::<_, Cost>::new();
        for ((from, moment), to) in recount.0.iter().zip(ends) {
            assert!(moment.idle >= Price::ZERO, "scenario {seed}");
            flat(moment).for_each(|(key, price)| *summed.entry(key).or_default() += price * (to - *from));
        }
        let kept = || flat(&finished.measures.cost);
        kept().for_each(|(key, cost)| assert_eq!(cost, summed.remove(&key).unwrap_or_default(), "scenario {seed}"));
        for by in 0..5 {
            let sum: Cost = kept().filter(|it| it.0.0 == by).map(|it| it.1).sum();
            assert_eq!((sum, finished.bill.total), (finished.outcome.end.total_cost, sum), "scenario {seed}");
        }
    }
}
