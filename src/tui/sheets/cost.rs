//! The cost an hour, divided in several ways. Each way adds up to the whole. Then comes the mean of the run's bill.

use std::cmp::Reverse;
use std::rc::Rc;

use indexmap::IndexMap;

use super::Kind::{Bar, Figure, Name};
use super::{Cell, RowIndex, Sheet};
use crate::cluster::{Cost, Price};
use crate::objects::{Sym, fingerprint};
use crate::sim::pricing::CostStatus;
use crate::study::bill::DiskCost;
use crate::study::finished::Finished;
use crate::tui::pane::Subject;
use crate::tui::recording::Moment;
use crate::tui::track::Outline;
use crate::tui::{theme, words};

#[derive(Clone, Copy)]
struct Part {
    by: &'static str,
    name: Sym,
    price: Price,
    /// What its bar is a share of.
    whole: Price,
    status: CostStatus,
    subject: Option<Subject>,
}

fn parts_of_bill(Finished { outcome, bill, pricing, .. }: &Finished) -> Vec<Part> {
    let sum = |lines: &[DiskCost]| Vec::from_iter(lines.iter().map(|line| line.cost));
    let fees = bill.control_plane.iter().map(|fee| fee.cost).collect();
    let (mut amounts, mut nodes) = (Vec::new(), bill.total);
    for (name, costs) in
        [("volumes", sum(&bill.volumes)), ("nodes' disks", sum(&bill.node_disks)), ("control plane", fees)]
    {
        let cost: Cost = costs.iter().flatten().copied().sum();
        nodes -= cost;
        amounts.extend(
            (!costs.is_empty()).then(|| (name, cost, CostStatus::new(costs.contains(&None), cost > Cost::ZERO))),
        );
    }
    amounts.splice(..0, [("all", bill.total, bill.cost_status), ("nodes", nodes, pricing.status)]);
    let mean = |cost: Cost| cost.over(outcome.end.elapsed).unwrap_or_default();
    let part = |(name, cost, status): (&str, _, _)| Part {
        by: "mean bill",
        name: name.into(),
        price: mean(cost),
        whole: mean(bill.total),
        status,
        subject: None,
    };
    amounts.into_iter().map(part).collect()
}

fn parts(moment: &Moment, run: Option<&Finished>) -> IndexMap<RowIndex, Part> {
    let (costs, state) = (moment.costs(), moment.picture.counts());
    let (whole, status) = (state.cost_per_hour, state.hourly_status());
    let in_use: Price = costs.by_namespace.values().copied().sum();
    let uses = [("workloads", in_use), ("DaemonSets", costs.daemon_sets), ("idle", costs.idle)];
    let nodes = Some(Subject::Nodes(Sym::default()));
    let mut parts = Vec::from(uses.map(|(name, price)| Part {
        by: "use",
        name: name.into(),
        price,
        whole,
        status,
        subject: nodes,
    }));
    let ways = [
        ("capacity", &costs.by_capacity_type, Subject::Nodes as fn(Sym) -> Subject),
        ("pool", &costs.by_pool, Subject::Nodes),
        ("namespace", &costs.by_namespace, Subject::Namespace),
        ("type", &costs.by_type, Subject::Nodes),
        ("zone", &costs.by_zone, Subject::Nodes),
    ];
    for (by, prices, subject) in ways {
        let first = parts.len();
        parts.extend(prices.iter().map(|(&name, &price)| Part {
            by,
            name,
            price,
            whole,
            status: CostStatus::new(status != CostStatus::Complete, price > Price::ZERO),
            subject: Some(subject(name)),
        }));
        parts[first..].sort_by_key(|part| Reverse(part.price));
    }
    parts.extend(run.into_iter().flat_map(parts_of_bill));
    parts.into_iter().map(|part| (fingerprint(&[part.by, &part.name].join(" ")) as RowIndex, part)).collect()
}

/// The bill is known once the whole run is.
pub fn sheet<'a>(moment: &'a Moment, run: Option<&Finished>, outline: Option<&'a Outline>) -> Sheet<'a> {
    let parts = Rc::new(parts(moment, run));
    let of = |cell: fn(Part) -> Cell| {
        let parts = parts.clone();
        move |row: RowIndex| cell(parts[&row])
    };
    let (rows, subjects, pools) = (parts.clone(), parts.clone(), parts.clone());
    let size = move |row: RowIndex| {
        let Part { by: "pool", name, .. } = pools[&row] else { return Cell::text("") };
        let nodes =
            moment.picture.live_nodes().filter(|(_, node)| node.facts.owner.unwrap_or("none".into()) == name).count();
        match outline.and_then(|outline| outline.bounds_at(name, moment.at)) {
            Some([min, max]) if nodes >= max as usize => {
                Cell::ranked(nodes as f64, format!("{nodes} of {min}-{max}")).styled(theme::BAD)
            }
            Some([min, max]) => Cell::ranked(nodes as f64, format!("{nodes} of {min}-{max}")),
            None => Cell::count(nodes as i64),
        }
    };
    Sheet::new(2 * moment.entries + usize::from(run.is_some()), "", move || rows.keys().copied().collect())
        .about(move |row| subjects[&row].subject)
        .column("BY", Name(9), 0, of(|part| Cell::text(part.by).styled(theme::MUTED)))
        .column("NAME", Name(16), 0, of(|part| Cell::name(Some(part.name))))
        .column("NODES", Figure, 0, size)
        .column("COST/H", Figure, 0, of(|part| Cell::cost(part.status, part.price.as_f64(), words::price)))
        .column("A MONTH", Figure, 0, of(|part| Cell::cost(part.status, part.price.monthly().as_f64(), words::whole)))
        .column(
            "OF ALL COST",
            Bar,
            1,
            of(|part| {
                let is_idle = part.by == "use" && part.name == "idle";
                Cell::bar(
                    part.price.as_f64() / part.whole.as_f64().max(f64::MIN_POSITIVE),
                    if is_idle { theme::BAD } else { theme::COST },
                )
            }),
        )
}
