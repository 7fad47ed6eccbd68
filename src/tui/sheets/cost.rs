//! The cost an hour, divided in several ways. Each way adds up to the whole.

use std::cmp::Reverse;
use std::rc::Rc;

use indexmap::IndexMap;

use super::Kind::{Bar, Figure, Name};
use super::{Cell, RowIndex, Sheet};
use crate::cluster::Price;
use crate::objects::{Sym, fingerprint};
use crate::tui::pane::Subject;
use crate::tui::recording::Moment;
use crate::tui::{theme, words};

#[derive(Clone, Copy)]
struct Part {
    by: &'static str,
    name: Sym,
    price: Price,
    subject: Option<Subject>,
}

fn parts(moment: &Moment) -> IndexMap<RowIndex, Part> {
    let costs = moment.costs();
    let in_use: Price = costs.by_namespace.values().copied().sum();
    let uses = [("workloads", in_use), ("DaemonSets", costs.daemon_sets), ("idle", costs.idle)];
    let nodes = Some(Subject::Nodes(Sym::default()));
    let mut parts = Vec::from(uses.map(|(name, price)| Part { by: "use", name: name.into(), price, subject: nodes }));
    let ways = [
        ("capacity", &costs.by_capacity_type, Subject::Nodes as fn(Sym) -> Subject),
        ("pool", &costs.by_pool, Subject::Nodes),
        ("namespace", &costs.by_namespace, Subject::Namespace),
        ("type", &costs.by_type, Subject::Nodes),
        ("zone", &costs.by_zone, Subject::Nodes),
    ];
    for (by, prices, subject) in ways {
        let first = parts.len();
        parts.extend(prices.iter().map(|(&name, &price)| Part { by, name, price, subject: Some(subject(name)) }));
        parts[first..].sort_by_key(|part| Reverse(part.price));
    }
    parts.into_iter().map(|part| (fingerprint(&[part.by, &part.name].join(" ")) as RowIndex, part)).collect()
}

pub fn sheet(moment: &Moment) -> Sheet<'_> {
    let (parts, all) = (Rc::new(parts(moment)), moment.picture.counts().cost_per_hour.as_f64());
    let of = |cell: fn(Part, f64) -> Cell| {
        let parts = parts.clone();
        move |row: RowIndex| cell(parts[&row], all.max(f64::MIN_POSITIVE))
    };
    let (rows, subjects) = (parts.clone(), parts.clone());
    Sheet::new(moment.entries, "", move || rows.keys().copied().collect())
        .about(move |row| subjects[&row].subject)
        .column("BY", Name(9), 0, of(|part, _| Cell::text(part.by).styled(theme::MUTED)))
        .column("NAME", Name(16), 0, of(|part, _| Cell::name(Some(part.name))))
        .column("COST/H", Figure, 0, of(|part, _| Cell::figure(part.price.as_f64(), words::price)))
        .column("A MONTH", Figure, 0, of(|part, _| Cell::figure(part.price.monthly().as_f64(), words::whole)))
        .column(
            "OF ALL COST",
            Bar,
            1,
            of(|part, all| {
                let is_idle = part.by == "use" && part.name == "idle";
                Cell::bar(part.price.as_f64() / all, if is_idle { theme::BAD } else { theme::COST })
            }),
        )
}
