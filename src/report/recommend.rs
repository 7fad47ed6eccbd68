//! The answer of `recommend`.

use serde::Serialize;

use super::edits::diff;
use super::figures::{FigureTable, shown, signed, time};
use super::html::{Markup, Report, Tone, html, number, section, verdict};
use super::plans::NewNode;
use super::text::Page;
use super::{Answer, verdicts, words};
use crate::cluster::{Cost, Price};
use crate::diagnostics::{Warning, counted, some_of};
use crate::objects::{Span, Sym, Time};
use crate::sim::picture::as_seconds;
use crate::sim::pricing::{CostStatus, Pricing};
use crate::study::month::MonthBasis;
use crate::study::recommend::{
    Advice, Estimate, Flaw, Gap, KeptService, Plan, SavingsPlanAdvice, Trial, WAITING_SLACK,
};
use crate::study::summary::Figure;

/// The text shows so many lines of a step's diff.
const SHOWN_LINES: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recommendations<'a> {
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    duration: Span,
    #[serde(flatten)]
    gap: Gap,
    #[serde(flatten)]
    pricing: Pricing,
    /// Without any change.
    monthly_bill: Cost,
    month_basis: MonthBasis,
    plans: &'a [Plan],
    commitment: Option<SavingsPlanAdvice>,
    runs: usize,
    holds: Vec<Holding>,
    missed_merges: Vec<Merge>,
    recommendations: &'a [Trial],
    rejected: &'a [Trial],
    #[serde(skip)]
    advice: &'a Advice,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Holding {
    cause: String,
    nodes: Vec<Sym>,
    cost_per_hour: Price,
    idle_per_hour: Price,
    cost_status: CostStatus,
}

#[derive(Serialize)]
struct Merge {
    nodes: Vec<Sym>,
    launch: Vec<NewNode>,
    saving: Price,
}

impl<'a> From<&'a Advice> for Recommendations<'a> {
    fn from(advice: &'a Advice) -> Self {
        let Advice { simulation, gap, today, survey, recommended, rejected, .. } = advice;
        let (cluster, pricing) = (simulation.cluster(), &today.pricing);
        let names = |nodes: &[_]| nodes.iter().map(|&node| cluster.nodes[node].name).collect();
        let holds = survey.held.iter().map(|held| Holding {
            cause: words::blocker(cluster, held.blocker),
            nodes: names(&held.nodes),
            cost_per_hour: held.nodes.iter().map(|&node| cluster.nodes[node].price()).sum(),
            idle_per_hour: held.idle,
            cost_status: Pricing::of_nodes(
                held.nodes.iter().map(|&node| cluster.nodes[node].purchase),
                pricing.currency,
            )
            .status,
        });
        let merges =
            survey.merges.iter().filter(|merge| words::pricing(cluster, Some(merge)).is_complete()).map(|it| Merge {
                nodes: names(&it.nodes),
                launch: NewNode::all_of(cluster, Some(it)),
                saving: it.saving(cluster),
            });
        Self {
            duration: simulation.now() - simulation.start(),
            gap: *gap,
            pricing: *pricing,
            monthly_bill: today.monthly_bill(),
            month_basis: today.month_basis(),
            plans: &advice.plans,
            commitment: advice.commitment,
            runs: advice.runs,
            advice,
            holds: holds.collect(),
            missed_merges: merges.collect(),
            recommendations: recommended,
            rejected,
        }
    }
}

fn whole(amount: f64) -> String {
    number(amount, 0)
}

fn margin(estimate: Estimate) -> String {
    estimate.margin.map(|margin| format!("± {}", whole(margin))).unwrap_or_default()
}

/// Why a change is not recommended, after its title.
fn objection(trial: &Trial) -> String {
    match &trial.flaw {
        Some(Flaw::CostUnknown) => "its saving is unknown, as nodes are unpriced".into(),
        _ if trial.monthly_saving.as_f64().abs() < 0.5 => "it saves nothing".into(),
        _ if trial.monthly_saving < Cost::ZERO => {
            format!("it costs {} a month more", whole(-trial.monthly_saving.as_f64()))
        }
        flaw => {
            let but = match flaw {
                Some(Flaw::RunsLess(harm)) => format!("it {harm}"),
                Some(Flaw::Misses(metric)) => format!("it misses the expectation of {metric}"),
                Some(Flaw::Waits(seconds)) => format!("pods wait {} more", time(*seconds)),
                Some(Flaw::LosesZone(zone)) => format!("the cluster no longer survives losing {zone}"),
                _ => "that is within the noise".into(),
            };
            format!("it saves {} a month, but {but}", whole(trial.monthly_saving.as_f64()))
        }
    }
}

impl Recommendations<'_> {
    fn headline(&self) -> String {
        let (pricing, tried) = (self.pricing, self.recommendations.len() + self.rejected.len());
        let bill = self.advice.today.bill.pricing(&pricing).amount(whole(self.monthly_bill.as_f64()));
        let saves = |plan: &Plan| {
            let (saving, name) = (plan.monthly_saving.mean, plan.name.name());
            format!("The {name} plan saves {} ({:.0}%).", whole(saving), 100.0 * saving / self.monthly_bill.as_f64())
        };
        let outcome = match self.plans {
            [] if tried == 0 => {
                "There is no change to try. An event resizeGroup shows how a node group does with fewer nodes.".into()
            }
            [] if self.rejected.iter().any(|trial| !trial.costs_compare) => {
                format!("Of the {} tried, none is known to save money.", counted(tried, "change"))
            }
            [] => format!("Of the {} tried, no set saves money within the bounds.", counted(tried, "change")),
            plans => Vec::from_iter(plans.iter().map(saves)).join(" "),
        };
        pricing.qualify(format_args!("The cluster is billed {bill} a month. {outcome}"))
    }

    fn overview(&self) -> FigureTable {
        let row = |plan: &Plan| {
            [
                plan.name.name().into(),
                plan.steps.len().to_string(),
                whole(plan.monthly_saving.mean),
                margin(plan.monthly_saving),
                shown(Figure::TotalCost, plan.saving.mean),
                signed(Figure::Evictions, plan.more_evictions.round()),
                signed(Figure::MissingPodSeconds, plan.more_missing_pod_seconds),
            ]
        };
        let headings = ["plan", ">steps", ">saves a month", ">noise", ">in the run", ">evictions", ">missing pod time"];
        FigureTable::new(headings, self.plans.iter().map(row))
    }

    fn method(&self) -> String {
        let bounds = match &self.advice.kept {
            None => "meets the scenario's expectations".into(),
            Some(KeptService { transition, zones }) => {
                let zones = if zones.is_empty() {
                    String::new()
                } else {
                    format!(", and still survives losing {}", some_of(zones))
                };
                let slack = 100.0 * WAITING_SLACK;
                format!(
                    "after the first {transition} lets pods wait no more than today (within {slack}% of their time){zones}"
                )
            }
        };
        let (basis, seeds) = (self.month_basis, counted(self.advice.seeds, "seed"));
        format!(
            "A month goes by {basis}. A plan runs the whole workload, and {bounds}. Its figures are from {seeds} that the search did not use."
        )
    }

    fn commitment(&self, advice: SavingsPlanAdvice) -> String {
        let SavingsPlanAdvice { commitment, discount, is_assumed, monthly_saving } = advice;
        let (currency, assumed) = (self.pricing.currency, if is_assumed { "an assumed " } else { "" });
        format!(
            "savings plan of {commitment:.2} {currency} an hour, at {assumed}{:.0}% off, saves {} a month if the load stays as replayed.",
            100.0 * discount,
            whole(monthly_saving.as_f64())
        )
    }

    /// Each step as a sentence and a diff. One that a safer plan has too is not shown again.
    fn steps(&self, index: usize) -> impl Iterator<Item = (String, Vec<String>)> {
        (1..).zip(&self.plans[index].steps).map(move |(number, step): (u32, _)| {
            let mut earlier = self.plans[..index].iter().flat_map(|plan| &plan.steps);
            let (title, saving) = (&step.idea.title, saves_or_costs(step.monthly_saving));
            match earlier.any(|other| other.idea.title == *title) {
                true => (format!("{number}. {title}, as above: {saving}."), Vec::new()),
                false => {
                    let condition =
                        step.idea.condition.as_ref().map(|words| format!(" Only if {words}.")).unwrap_or_default();
                    (format!("{number}. {title}: {saving}.{condition}"), diff(&step.edits))
                }
            }
        })
    }

    fn afterwards(&self, plan: &Plan) -> Vec<String> {
        let commitment = plan.commitment.map(|advice| format!("Then a {}", self.commitment(advice)));
        commitment.into_iter().chain(plan.warnings.iter().map(Warning::to_string)).collect()
    }

    fn singles(&self) -> FigureTable {
        let row = |(place, trial): (u32, &Trial)| {
            let alike = trial.same_as.iter().map(|title| format!("; or: {title}"));
            let (month, evictions) = (whole(trial.monthly_saving.as_f64()), format!("{:+}", trial.more_evictions));
            [
                place.to_string(),
                month,
                trial.saving.to_string(),
                evictions,
                trial.idea.title.clone() + &String::from_iter(alike),
            ]
        };
        FigureTable::new(
            [">#", ">saves a month", ">in the run", ">evictions", "one change alone"],
            (1..).zip(self.recommendations).map(row),
        )
    }

    fn objections(&self) -> impl Iterator<Item = String> {
        self.rejected.iter().map(|trial| format!("{}: {}.", trial.idea.title, objection(trial)))
    }

    fn gap(&self) -> String {
        let Gap { settled, fresh_packing, lower_bound, is_repackable } = self.gap;
        // Karpenter packs greedily, so a fresh packing that is dearer tells nothing.
        let fresh = fresh_packing.filter(|&price| price < settled).map(|price| self.pricing.status.cell(price));
        let fresh =
            fresh.map(|price| format!(" Packed afresh by Karpenter it would cost {price}.")).unwrap_or_default();
        let gap = match is_repackable {
            true => format!("With today's pools no packing can cost less than {lower_bound}.{fresh}"),
            false => "No priced node belongs to a NodePool of the snapshot, so there is nothing to pack afresh.".into(),
        };
        format!("After {} the fleet costs {} an hour. {gap}", self.duration, self.pricing.amount(settled))
    }

    fn holds(&self) -> FigureTable {
        let rows = self.holds.iter().map(|own| {
            let [idle, all] = [own.idle_per_hour, own.cost_per_hour]
                .map(|price| own.cost_status.cell(whole(price.monthly().as_f64())));
            [idle, all, own.nodes.len().to_string(), own.cause.clone()]
        });
        FigureTable::new([">idle a month", ">of", ">nodes", "held as"], rows)
    }

    fn notes(&self) -> Vec<String> {
        let commitment = self.commitment.filter(|_| self.plans.is_empty());
        [
            verdicts::stuck(&self.advice.today),
            Vec::from_iter(commitment.map(|advice| format!("A {}", self.commitment(advice)))),
        ]
        .concat()
    }
}

fn saves_or_costs(saving: f64) -> String {
    match whole(saving.abs()) {
        nothing if nothing == "0" => "gains only with later steps".into(),
        amount => format!("{} {amount} a month", if saving < 0.0 { "costs" } else { "saves" }),
    }
}

impl Answer for Recommendations<'_> {
    fn render(&self, page: &mut Page) {
        page.say(self.headline());
        self.notes().into_iter().for_each(|words| page.say(words));
        self.overview().render(page);
        for (index, plan) in self.plans.iter().enumerate() {
            let mut lines = Vec::new();
            for (words, diff) in self.steps(index) {
                let more =
                    (diff.len() > SHOWN_LINES).then(|| format!("... and {} more lines", diff.len() - SHOWN_LINES));
                lines.push(words);
                lines.extend(diff.into_iter().take(SHOWN_LINES).chain(more).map(|line| format!("     {line}")));
            }
            page.lines(&format!("The {} plan", plan.name.name()), lines.into_iter().chain(self.afterwards(plan)));
        }
        let files =
            if self.plans.is_empty() { "" } else { " --patches DIR writes each for kubectl, and as a variant." };
        page.say(format_args!("{}{files}", self.method()));
        self.singles().render(page);
        page.list("Tried, and not recommended", self.objections());
        page.say(self.gap());
        self.holds().render(page);
        let merges = self.missed_merges.iter().map(|own| {
            let nodes = Vec::from_iter(own.nodes.iter().map(|node| node.as_str())).join(" and ");
            let new = own.launch.first().map_or("nothing".into(), NewNode::to_string);
            format!("{nodes} could give way to {new}, which saves {} {} an hour", own.saving, self.pricing.currency)
        });
        page.list("Merges that Karpenter misses, as it tries only the first nodes of one order together", merges);
    }
}

impl Report for Recommendations<'_> {
    fn title(&self) -> String {
        "How to spend less".into()
    }

    fn html(&self, _: Option<Time>) -> Markup {
        html! {
            (verdict(if self.plans.is_empty() { Tone::Plain } else { Tone::Good }, &self.headline(), &self.notes()))
            (self.overview().html())
            p.note { (self.method()) }
            @for (index, plan) in self.plans.iter().enumerate() {
                (section(&format!("The {} plan", plan.name.name()), html! {
                    @for (words, diff) in self.steps(index) {
                        p { (words) }
                        @if !diff.is_empty() { details { summary { "The change" } pre { (diff.join("\n")) } } }
                    }
                    @for words in self.afterwards(plan) { p { (words) } }
                }))
            }
            (section("Each change alone", html! { (self.singles().html()) ul.notes { @for words in self.objections() { li { (words) } } } }))
            (section("What is idle", html! { p { (self.gap()) } (self.holds().html()) }))
        }
    }
}
