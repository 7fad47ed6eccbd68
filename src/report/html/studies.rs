//! The pages of `compare`, `sweep` and `resilience`.

use super::{Chart, Dot, Markup, Report, Series, Tone, bars, columns, cost_chart, html, scatter, section, verdict};
use crate::objects::Time;
use crate::report::figures::{qualified, time};
use crate::study::compare::{Compared, Comparison};
use crate::study::resilience::{Case, Resilience, Verdict};
use crate::study::summary::Figure;
use crate::study::sweep::{Sweep, SweepPoint};

fn series(name: &str, points: &[(f64, f64)]) -> Series {
    Series { name: name.into(), points: points.into() }
}

impl Report for Comparison {
    fn title(&self) -> String {
        "Options compared".into()
    }

    fn html(&self, began: Option<Time>) -> Markup {
        let findings: Vec<_> = self.others().iter().map(|variant| self.finding(variant)).collect();
        let bars_of = |title: &str, figure| {
            let bar = |it: &Compared| {
                (it.name.clone(), it.figures[&figure].mean, qualified(figure, it.figures[&figure].mean, &it.pricing))
            };
            bars(title, &Vec::from_iter(self.variants.iter().map(bar)))
        };
        let series = self.variants.iter().map(|it| series(&it.name, &it.cost_series)).collect();
        html! {
            (verdict(Tone::Plain, &self.headline(), &[findings.clone(), self.pricing.caveats()].concat()))
            (section("Side by side", html! {
                (columns([bars_of(&format!("Cost, in {}", self.pricing.currency), self.cost()), bars_of("Evictions", Figure::Evictions)]))
                (cost_chart(&self.pricing, "Cost an hour", Chart { series, began, ..Chart::default() }))
                (if self.others().is_empty() { self.spread() } else { self.overview() }.html())
                p.note { (self.method()) }
            }))
            @for (variant, finding) in self.others().iter().zip(&findings) {
                (section(&variant.name, html! { p { (finding) } (self.details(variant).html()) (self.drift(variant).html()) }))
            }
        }
    }
}

impl Report for Sweep {
    fn title(&self) -> String {
        "Cost against churn".into()
    }

    fn html(&self, _: Option<Time>) -> Markup {
        let findings = self.findings();
        let dot = |(rank, point): (usize, &SweepPoint)| Dot {
            x: point.mean(Figure::Evictions),
            y: point.mean(self.cost),
            name: point.name.clone(),
            label: point.best.then(|| (rank + 1).to_string()),
        };
        let mut dots: Vec<_> = self.ranked().into_iter().enumerate().map(dot).collect();
        dots.dedup_by(|a, b| (a.x, a.y) == (b.x, b.y));
        let title = format!(
            "Cost of {} in {}; the numbers are those of the table",
            time(self.outline.seconds),
            self.pricing.currency
        );
        html! {
            @if let Some((headline, details)) = findings.split_first() { (verdict(Tone::Plain, headline, details)) }
            @if self.costs_compare { (section("The trade-off", scatter(&title, "evictions", &dots))) }
            (section("All points", html! { (self.sheet().html()) p.note { (self.method()) } }))
        }
    }
}

impl Report for Resilience {
    fn title(&self) -> String {
        if self.is_fleet { "Losing a cluster" } else { "Losing a zone, or all spot" }.into()
    }

    fn html(&self, began: Option<Time>) -> Markup {
        let is_bad = self.verdict >= Verdict::Waits || self.has_downtime();
        let (at, end) = (self.timing.at, self.timing.at + self.timing.lasts);
        let marks = &[(at.as_seconds_f64(), "the failure begins".into()), (end.as_seconds_f64(), "it ends".into())];
        let of_cases =
            |points: fn(&Case) -> &[(f64, f64)]| self.cases.iter().map(move |it| series(&it.lost, points(it)));
        let missing = of_cases(|case| &case.missing_series).collect();
        let costs = of_cases(|case| &case.cost_series).chain([series("calm", &self.calm_cost_series)]).collect();
        html! {
            (verdict(if is_bad { Tone::Bad } else { Tone::Good }, &self.headline(), &[self.method()]))
            (section("Each failure", html! {
                (self.overview().html())
                (Chart { title: "Pods missing", series: missing, marks, began, ..Chart::default() }.html())
                (cost_chart(&self.pricing, "Cost an hour", Chart { series: costs, marks, began, ..Chart::default() }))
            }))
            @for case in &self.cases {
                (section(&case.title(), html! { ul { @for it in case.findings() { li { (it) } } } (case.sheet().html()) }))
            }
        }
    }
}
