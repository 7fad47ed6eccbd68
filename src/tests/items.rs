//! The bill in long form, against the bill and the measures of the same run.

use std::collections::BTreeMap;

use super::properties::worlds;
use super::{random_fleet, request, seeds};
use crate::cluster::Cost;
use crate::diagnostics::Unwatched;
use crate::input::{self, Loaded};
use crate::objects::{Span, Sym, Time};
use crate::report::bill_csv::BillCsv;
use crate::report::outputs::Outputs;
use crate::study::itemized::{Amounts, Detail, Dimension, Item, ItemKind, ItemSink, Itemizer, Items};
use crate::study::run::Run;

impl ItemSink for Vec<(Item, Amounts)> {
    fn period(&mut self, _: Time, _: Time, items: Items) -> anyhow::Result<()> {
        self.extend(items.into_iter().map(|((_, item), amounts)| (item, amounts)));
        Ok(())
    }
}

fn column(csv: &[u8], name: &str) -> Vec<f64> {
    let rows = csv::Reader::from_reader(csv).into_deserialize::<BTreeMap<String, String>>();
    rows.filter_map(|row| row.unwrap()[name].parse().ok()).collect()
}

/// Periods are shorter than users can ask for, so that many end within a run.
fn check(seed: u64, loaded: Loaded) {
    use Dimension::*;
    let (mut run, mut long, mut wide) = (Run::new(loaded), Vec::new(), Vec::new());
    let (spec, is_fleet) = (run.spec().clone(), run.fleet().karmada.is_some());
    let dimensions = vec![Pool, Type, CapacityType, Zone, Namespace];
    let fine = Detail { period: Span::minutes(7), dimensions, labels: vec!["app".into()] };
    let coarse = Detail { dimensions: fine.dimensions[..seed as usize % 6].to_vec(), ..fine.clone() };
    let file = BillCsv::new(&mut long, &coarse, spec.currency(), is_fleet).unwrap();
    let mut written = Itemizer::new(run.fleet(), &spec, coarse, file);
    let mut kept = Itemizer::new(run.fleet(), &spec, fine, Vec::new());
    let finished = run.finish(&mut [&mut written, &mut kept]).unwrap();
    let (items, bill, cost) = (kept.finish().unwrap().0, &finished.bill, &finished.measures.cost);
    drop(written.finish().unwrap());
    Outputs::new(&finished, &spec).unwrap().write_csv(&mut wide).unwrap();

    for name in ["BilledCost", "EffectiveCost"] {
        let sum: f64 = column(&long, name).iter().sum();
        assert!((sum - bill.total.as_f64()).abs() < 2e-9, "scenario {seed}: {name} {sum} and {:.9}", bill.total);
    }
    assert_eq!(column(&wide, "billed_cost").pop(), Some(bill.total.as_f64()), "scenario {seed}");

    let sum = |is_chosen: &dyn Fn(&Item) -> bool| {
        let mut sum = Amounts::default();
        items.iter().filter(|(item, _)| is_chosen(item)).for_each(|&(_, amounts)| sum += amounts);
        sum
    };
    let (all, of_kind) = (sum(&|_| true), |kind| sum(&|item| item.kind == kind));
    assert_eq!([all.billed, all.effective], [bill.total; 2], "scenario {seed}");
    assert_eq!(of_kind(ItemKind::UnusedCommitments).effective, bill.unused, "scenario {seed}");
    let apart = [ItemKind::Idle, ItemKind::DaemonSets].map(|kind| of_kind(kind).list);
    assert_eq!(apart, [cost.idle, cost.daemon_sets], "scenario {seed}");
    assert!(items.iter().all(|(_, amounts)| amounts.list.min(amounts.node_hours) >= Cost::ZERO), "scenario {seed}");

    type Key = fn(&Item) -> Option<Sym>;
    let breakdowns: [(_, Key); 5] = [
        (&cost.by_pool, |item| item.pool),
        (&cost.by_type, |item| item.instance_type),
        (&cost.by_capacity_type, |item| item.capacity_type.map(|capacity_type| capacity_type.sym())),
        (&cost.by_zone, |item| item.zone),
        (&cost.by_namespace, |item| item.namespace.filter(|_| item.kind == ItemKind::Pods)),
    ];
    for (parts, name_of) in breakdowns {
        for (&name, &part) in parts.iter().filter(|(name, _)| !["none", "unknown"].contains(&name.as_str())) {
            let own = sum(&|item| item.kind <= ItemKind::Idle && name_of(item) == Some(name));
            assert_eq!(own.list, part, "scenario {seed}: {name}");
        }
    }
}

#[test]
fn the_items_add_up_to_the_bill_and_to_each_breakdown() {
    worlds(30).for_each(|(seed, loaded)| check(seed, loaded));
}

#[test]
fn a_fleets_items_add_up() {
    seeds(4).for_each(|seed| check(seed, input::load(&request(random_fleet::files(seed)), &Unwatched).unwrap()));
}
