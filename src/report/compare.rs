//! The answer of `compare`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;

use super::figures::{FigureTable, PRICING_COLUMNS, column, pricing_cells, qualified, range, shown, signed};
use super::text::{Page, printable};
use super::{Answer, groups, services};
use crate::diagnostics::{counted, some_of};
use crate::input::as_text;
use crate::study::compare::{Compared, Comparison};
use crate::study::harm::Harm;
use crate::study::spread::Difference;
use crate::study::summary::{Figure, Unit};

impl Comparison {
    pub(super) fn baseline(&self) -> &Compared {
        &self.variants[0]
    }

    pub(super) fn others(&self) -> &[Compared] {
        &self.variants[1..]
    }

    fn is_billed(&self) -> bool {
        self.variants.iter().any(|it| it.figures[&Figure::BilledCost] != it.figures[&Figure::TotalCost])
    }

    /// The bill, where that is not the list price.
    pub(super) fn cost(&self) -> Figure {
        if self.is_billed() { Figure::BilledCost } else { Figure::TotalCost }
    }

    fn shown_figures(&self) -> impl Iterator<Item = Figure> {
        let is_billed = self.is_billed();
        let runs_less = self.variants.iter().any(|own| matches!(own.harm, Some(Harm::PodTime(_))));
        Figure::ALL.iter().copied().filter(move |&figure| match figure {
            Figure::BilledCost => is_billed,
            Figure::FixedPodSeconds => runs_less,
            _ => true,
        })
    }

    pub(super) fn method(&self) -> String {
        let (seeds, currency) = (counted(self.seeds, "seed"), self.pricing.currency);
        let runs = self
            .pricing
            .qualify(format_args!("Means over {seeds} of {} each, with costs in {currency}.", self.duration));
        match (self.others(), self.seeds) {
            ([], _) => format!("{runs} The scenario has no variants; add some under `variants:` to compare them."),
            (_, 1) => format!("{runs} With one seed the noise is unknown: any difference may be chance."),
            _ => format!("{runs} A difference is within the noise if its 95% interval, paired by seed, includes zero."),
        }
    }

    pub(super) fn headline(&self) -> String {
        let (cost, base) = (self.cost(), self.baseline());
        let saves =
            |own: &&Compared| own.differences[&cost].mean < 0.0 && own.differences[&cost].within_noise != Some(true);
        let (harmful, sound): (Vec<_>, Vec<_>) = self.others().iter().filter(saves).partition(|own| own.harm.is_some());
        let cheapest = sound.into_iter().min_by(|a, b| a.figures[&cost].mean.total_cmp(&b.figures[&cost].mean));
        let whole = if harmful.is_empty() { "" } else { " that runs the whole workload" };
        match cheapest {
            _ if self.others().iter().any(|variant| !variant.costs_compare) => "Which costs least is unknown.".into(),
            Some(cheapest) if self.seeds == 1 => {
                format!("By one seed, {} is the cheapest option{whole}.", cheapest.name)
            }
            Some(cheapest) => format!("{} is the cheapest option{whole}.", cheapest.name),
            None if self.others().is_empty() => {
                format!("{} costs {}.", self.duration, base.pricing.amount(shown(cost, base.figures[&cost].mean)))
            }
            None => format!("No variant{whole} is clearly cheaper than the baseline."),
        }
    }

    /// One variant against the baseline.
    pub(super) fn finding(&self, variant: &Compared) -> String {
        if variant.costs_compare && variant.differences.values().all(Difference::is_none) {
            return format!("{} differs in nothing.", variant.name);
        }
        let clause = |figure: Figure, same: &str, words: &dyn Fn(String, bool) -> String| {
            let (difference, base) = (variant.differences[&figure], self.baseline().figures[&figure].mean);
            let share = match figure.unit() {
                Unit::Money if !variant.pricing.is_complete() => "with the same unpriced nodes".into(),
                _ if base > 0.0 => format!("{:+.1}%", 100.0 * difference.mean / base),
                _ => "from none".into(),
            };
            let noise = if difference.within_noise == Some(true) { ", within the noise" } else { "" };
            match difference.mean {
                0.0 => same.to_owned(),
                mean => format!("{} ({share}{noise})", words(shown(figure, mean.abs()), mean < 0.0)),
            }
        };
        let cost = clause(self.cost(), "costs the same", &|amount, is_less| {
            format!("costs {amount} {} {}", variant.pricing.currency, if is_less { "less" } else { "more" })
        });
        let lacks_nodes = !variant.missing_nodes.is_empty() && variant.missing_nodes != self.baseline().missing_nodes;
        let cost = match variant.pricing.currency {
            _ if lacks_nodes => format!(
                "needs {}, beyond what its groups may have. Without them it {cost}",
                groups::missing(&variant.missing_nodes, &variant.pricing)
            ),
            _ if variant.costs_compare => cost,
            own if own != self.baseline().pricing.currency => format!("has its costs in {own}, which do not compare,"),
            _ => "differs in cost by an unknown amount, as nodes are unpriced,".into(),
        };
        let churn = clause(Figure::Evictions, "evicts as many pods", &|amount, is_less| {
            format!("evicts {amount} {} pods", if is_less { "fewer" } else { "more" })
        });
        let (mut finding, replaced) = (format!("{} {cost} and {churn}.", variant.name), variant.replaced_nodes.len());
        if let Some(harm) = variant.harm {
            finding += &format!(" It {harm}.");
        }
        let strain = variant.differences[&Figure::SecondsOverRequests];
        if strain.mean > 0.0 && strain.within_noise != Some(true) {
            let longer = shown(Figure::SecondsOverRequests, strain.mean);
            finding += &format!(" Demand exceeds what running pods request for {longer} more.");
        }
        let held = indexmap::IndexSet::<_>::from_iter(variant.held_back.iter().map(|held| held.workload));
        if !held.is_empty() {
            finding += &format!(" Limits hold back {}.", some_of(held));
        }
        if replaced > 0 {
            finding += &format!(" It replaces {} through drift.", counted(replaced, "node"));
        }
        finding
    }

    pub(super) fn overview(&self) -> FigureTable {
        let cost = self.cost();
        let row = |it: &Compared| {
            let (mean, ends) = (
                |figure| qualified(figure, it.figures[&figure].mean, &it.pricing),
                |figure| range(figure, it.figures[&figure]),
            );
            let [month, launches, missing] =
                [Figure::MonthlyCost, Figure::Launches, Figure::MissingPodSeconds].map(mean);
            [
                it.name.clone(),
                mean(cost),
                ends(cost),
                month,
                mean(Figure::Evictions),
                ends(Figure::Evictions),
                launches,
                missing,
            ]
        };
        let heading = format!(">{}", cost.label());
        let headings = [
            "variant",
            &heading,
            ">range",
            ">mean list a month",
            ">evictions",
            ">range",
            ">launches",
            ">missing pod time",
        ];
        let mut table = FigureTable::new(headings, self.variants.iter().map(row));
        for figure in Figure::OF_SERVICE
            .into_iter()
            .filter(|figure| self.variants.iter().any(|own| own.figures[figure].high > 0.0))
        {
            table.headings.push(format!(">{}", figure.label().trim_start_matches("time ")));
            table
                .rows
                .iter_mut()
                .zip(&self.variants)
                .for_each(|(row, own)| row.push(shown(figure, own.figures[&figure].mean)));
        }
        table
    }

    /// For a scenario without variants.
    pub(super) fn spread(&self) -> FigureTable {
        let row = |figure: Figure| {
            let spread = self.baseline().figures[&figure];
            [figure.label().into(), qualified(figure, spread.mean, &self.pricing), range(figure, spread)]
        };
        FigureTable::new(["baseline", ">mean", ">range"], self.shown_figures().map(row))
    }

    /// The figures in which a variant differs.
    pub(super) fn details(&self, variant: &Compared) -> FigureTable {
        let row = |figure: Figure| {
            let (own, difference) = (variant.figures[&figure], variant.differences[&figure]);
            let margin = difference.margin.map(|it| format!("± {}", shown(figure, it))).unwrap_or_default();
            let noise = difference.within_noise.map_or("unknown", |is| if is { "within" } else { "beyond" });
            let base = qualified(figure, self.baseline().figures[&figure].mean, &self.baseline().pricing);
            let (label, own) = (figure.label().into(), qualified(figure, own.mean, &variant.pricing));
            if figure.unit() == Unit::Money && !variant.costs_compare {
                return [label, base, own, "unknown".into(), String::new(), String::new()];
            }
            [label, base, own, signed(figure, difference.mean), margin, noise.into()]
        };
        let differing = self.shown_figures().filter(|figure| !variant.differences[figure].is_none());
        let heading = format!(">{}", variant.name);
        FigureTable::new(["figure", ">baseline", &heading, ">difference", ">margin", "noise"], differing.map(row))
    }

    pub(super) fn drift(&self, variant: &Compared) -> FigureTable {
        let rows = |nodes: &BTreeMap<String, usize>, fate: &str| -> Vec<_> {
            let row = |(node, seeds): (&String, _)| [node.clone(), fate.into(), format!("{seeds} of {}", self.seeds)];
            nodes.iter().map(row).collect()
        };
        let all =
            [rows(&variant.replaced_nodes, "replaced"), rows(&variant.drifted_nodes_left, "still there at the end")];
        FigureTable::new(["drifted node", "fate", ">seeds"], all.concat())
    }
}

impl Answer for Comparison {
    fn render(&self, page: &mut Page) {
        page.say(self.headline());
        page.list("Against the baseline", self.others().iter().map(|variant| self.finding(variant)));
        page.say(self.method());
        if self.others().is_empty() { self.spread() } else { self.overview() }.render(page);
        for variant in self.others() {
            self.details(variant).render(page);
            page.list(&format!("Held back in {}", variant.name), services::held_back(&variant.held_back));
            self.drift(variant).render(page);
            if let Some(name) = variant.drifted_nodes_left.keys().next() {
                page.say(format_args!(
                    "`explain node {name} --variant {} --at {}` says what holds it.",
                    variant.name, self.duration
                ));
            }
        }
    }
}

pub fn write_csv(comparison: &Comparison, to: impl Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    writer.write_record(
        ["variant", "figure", "mean", "low", "high", "difference", "margin", "within_noise"]
            .into_iter()
            .chain(PRICING_COLUMNS),
    )?;
    for variant in &comparison.variants {
        for (&figure, spread) in &variant.figures {
            let (name, it) = (as_text(&printable(&variant.name)), variant.differences[&figure]);
            let it = Some(it).filter(|_| variant.costs_compare || figure.unit() != Unit::Money);
            writer.serialize((
                name,
                column(figure),
                spread.mean,
                spread.low,
                spread.high,
                it.map(|difference| difference.mean),
                it.and_then(|difference| difference.margin),
                it.and_then(|difference| difference.within_noise),
                pricing_cells(&variant.pricing),
            ))?;
        }
    }
    Ok(writer.flush()?)
}
