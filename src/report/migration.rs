//! The answer of `migrate`, as text and as a page.

use super::figures::{FigureTable, qualified, shown};
use super::html::{Chart, Markup, Report, Series, Tone, cost_chart, html, section, verdict};
use super::text::{Page, sentence};
use super::{Answer, groups};
use crate::diagnostics::{counted, some_of};
use crate::objects::Time;
use crate::study::compare::Compared;
use crate::study::migration::{Migration, TUNING};
use crate::study::summary::Figure;

impl Migration {
    fn option(&self, name: &str) -> &Compared {
        self.comparison.variants.iter().find(|variant| variant.name == name).unwrap_or(self.comparison.baseline())
    }

    /// Against the groups as they are.
    fn finding(&self, option: &Compared, subject: &str) -> String {
        let (difference, base) = (option.month.difference, self.comparison.baseline());
        let share = 100.0 * difference.mean.abs() / base.month.bill.mean.max(f64::MIN_POSITIVE);
        let amount =
            format!("{} {} a month", shown(Figure::MonthlyCost, difference.mean.abs()), option.pricing.currency);
        let cost = match difference.mean {
            _ if !option.costs_compare => "cost an unknown amount more or less, as nodes are unpriced".into(),
            0.0 => "cost the same".into(),
            _ if difference.within_noise == Some(true) => "cost the same, within the noise".into(),
            mean => format!("cost {amount} {} ({share:.0}%)", if mean < 0.0 { "less" } else { "more" }),
        };
        match option.harm {
            Some(harm) => format!("{subject} would {cost}, but is no real option, as it {harm}"),
            None => format!("{subject} would {cost}"),
        }
    }

    fn headline(&self) -> String {
        let (karpenter, tuned) = (
            self.finding(self.option("karpenter"), self.steps.product),
            self.finding(self.option("tuned"), "the node groups, tuned,"),
        );
        format!("{} {}", sentence(&karpenter), sentence(&tuned))
    }

    /// Those of the move itself, which replaces every node once.
    fn one_off_evictions(&self, option: &Compared) -> f64 {
        let of_drift = |own: &Compared| own.evictions_by_cause.get("Drifted").copied().unwrap_or(0.0);
        if option.name == "karpenter" {
            (of_drift(option) - of_drift(self.comparison.baseline())).max(0.0)
        } else {
            0.0
        }
    }

    fn overview(&self) -> FigureTable {
        let row = |option: &Compared| {
            let mean = |figure| qualified(figure, option.figures[&figure].mean, &option.pricing);
            let evictions = shown(
                Figure::Evictions,
                (option.figures[&Figure::Evictions].mean - self.one_off_evictions(option)).round(),
            );
            let month = qualified(Figure::MonthlyCost, option.month.bill.mean, &option.pricing);
            let [cost, wait, missing, skew] =
                [self.comparison.cost(), Figure::WaitingP95Seconds, Figure::MissingPodSeconds, Figure::PeakSkew]
                    .map(mean);
            [option.name.clone(), month, cost, evictions, wait, missing, skew]
        };
        let headings =
            ["option", ">billed a month", ">in the run", ">evictions", ">p95 wait", ">missing pod time", ">peak skew"];
        FigureTable::new(headings, self.comparison.variants.iter().map(row))
    }

    fn method(&self) -> String {
        format!("A month goes by {}. {}", self.comparison.baseline().month.basis, self.comparison.method())
    }

    fn notes(&self) -> Vec<String> {
        let (steps, karpenter) = (&self.steps, self.option("karpenter"));
        let names = some_of(steps.node_pools.iter().filter_map(|pool| pool["metadata"]["name"].as_str()));
        let class = steps.node_pools.first().map(|pool| &pool["spec"]["template"]["spec"]["nodeClassRef"]);
        let [kind, class] = ["kind", "name"].map(|key| class.and_then(|class| class[key].as_str()).unwrap_or_default());
        let tuning = Vec::from_iter(TUNING.iter().skip(1).map(|(key, value)| format!("{key} {value}"))).join(", ");
        let mut notes = vec![
            format!("tuned is Cluster Autoscaler with {tuning}."),
            format!(
                "karpenter has a NodePool for each group ({names}), which needs the {kind} {class}. --node-pools FILE writes them."
            ),
            format!(
                "The move replaces every node once. The table counts its cost and its waiting, but not its {:.0} evictions.",
                self.one_off_evictions(karpenter)
            ),
        ];
        let listed = |names: String, words: &dyn Fn(String) -> String| (!names.is_empty()).then(|| words(names));
        notes.extend(listed(some_of(&steps.kept_groups), &|names| {
            format!("These groups stay, at today's size: {names}.")
        }));
        notes.extend(listed(some_of(&steps.do_not_disrupt), &|names| {
            format!("Karpenter ignores safe-to-evict: \"false\", so these get karpenter.sh/do-not-disrupt, as they must in the real move: {names}.")
        }));
        let left = karpenter.drifted_nodes_left.len();
        notes.extend(
            (left > 0)
                .then(|| format!("At the end {} of the groups could not be replaced yet.", counted(left, "node"))),
        );
        let short = self.comparison.variants.iter().filter(|option| !option.missing_nodes.is_empty());
        notes.extend(short.map(|option| {
            format!(
                "{} leaves pods stuck. They need {}.",
                option.name,
                groups::missing(&option.missing_nodes, &option.pricing)
            )
        }));
        notes
    }
}

impl Answer for Migration {
    fn render(&self, page: &mut Page) {
        page.say(self.headline());
        self.overview().render(page);
        page.say(self.method());
        page.list("What was compared", self.notes());
    }
}

impl Report for Migration {
    fn title(&self) -> String {
        format!("Node groups against {}", self.steps.product)
    }

    fn html(&self, began: Option<Time>) -> Markup {
        let series = self
            .comparison
            .variants
            .iter()
            .map(|option| Series { name: option.name.clone(), points: option.cost_series.clone() });
        html! {
            (verdict(Tone::Plain, &self.headline(), &self.comparison.pricing.caveats()))
            (section("Side by side", html! {
                (self.overview().html())
                (cost_chart(&self.comparison.pricing, "Cost an hour", Chart { series: series.collect(), began, ..Chart::default() }))
                p.note { (self.method()) }
            }))
            (section("What was compared", html! { ul { @for note in self.notes() { li { (note) } } } }))
        }
    }
}
