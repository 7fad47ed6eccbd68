//! What could be saved, what goes round in circles, and what the figures assume or leave out.

use std::hash::BuildHasher;
use std::rc::Rc;

use ratatui::style::Style;
use rustc_hash::FxBuildHasher;

use super::Kind::{Name, Prose};
use super::{Cell, Sheet};
use crate::objects::Span;
use crate::report::measures::{tell_batch, tell_loop};
use crate::report::{services, verdicts};
use crate::tui::keys::KeyAction;
use crate::tui::pane::Subject;
use crate::tui::theme;
use crate::tui::track::{AdviceState, Track};

struct Finding {
    kind: &'static str,
    style: Style,
    text: String,
    subject: Option<Subject>,
}

fn findings(run: &Track) -> Vec<Finding> {
    let (mut all, open) = (Vec::new(), KeyAction::Open.key());
    let mut add = |kind, style, text: String, subject| all.push(Finding { kind, style, text, subject });
    let mut advise = |text, subject| add("saving", theme::GOOD, text, subject);
    match &run.advice {
        AdviceState::Unasked if run.is_in_fleet() => {}
        AdviceState::Unasked => advise(
            format!("Press {open} to look for savings. Each plan is measured by replaying the whole run."),
            Some(Subject::Search),
        ),
        AdviceState::Sought(progress) => advise(
            match progress.steps() {
                0 => "Looking for savings…".into(),
                runs => format!("Looking for savings: {} of up to {runs} replays…", progress.done()),
            },
            None,
        ),
        AdviceState::Given(trials)
            if trials.is_empty() && run.results().is_some_and(|run| !run.pricing.is_complete()) =>
        {
            advise("None of the changes tried is known to save money, and some nodes are unpriced.".into(), None)
        }
        AdviceState::Given(trials) if trials.is_empty() => {
            advise("None of the changes tried saves money.".into(), None)
        }
        AdviceState::Given(trials) => trials.iter().enumerate().for_each(|(at, it)| {
            advise(format!("{} {open} tries it at the cursor.", it.text), Some(Subject::Recommendation(at)))
        }),
    }
    match run.results() {
        None => add("loop", theme::MUTED, "Loops are known when the simulation has ended.".into(), None),
        Some(results) => results.measures.loops.iter().for_each(|it| {
            add("loop", theme::BAD, tell_loop(it), Some(Subject::Time(Span::from_seconds_f64(it.from_seconds))))
        }),
    }
    for words in run.results().into_iter().flat_map(verdicts::stuck) {
        add("stuck", theme::BAD, words, None);
    }
    for words in run.results().into_iter().flat_map(|results| services::held_back(&results.measures.held_back)) {
        add("held back", theme::BAD, format!("{words}."), None);
    }
    for words in run.results().into_iter().flat_map(|results| tell_batch(&results.measures)) {
        add("batch", theme::BAD, words, None);
    }
    for words in run.results().into_iter().flat_map(|results| results.pricing.caveats()) {
        add("prices", theme::NOTICE, words, None);
    }
    run.warnings().into_iter().for_each(|warning| add("warning", theme::NOTICE, warning.to_string(), None));
    let is_one_cluster = run.member.is_some() || !run.is_in_fleet();
    let timing = run.outline.iter().filter(|_| is_one_cluster).map(|it| &it.settings).map(|it| {
        let (node, pod, seed) = (it.karpenter.node_startup, it.pods.startup, it.seed);
        let pod = pod.map_or("as long as its like did".into(), |span| span.to_string());
        format!("At first a node takes {node} to start, and a pod {pod}. Ties are broken by seed {seed}.")
    });
    let basis = format!(
        "Pods take room by what they request, not by what they use. Costs are for nodes at list prices, in {}.",
        run.currency
    );
    timing.chain([basis]).for_each(|text| add("assumption", theme::MUTED, text, None));
    all
}

pub fn sheet(run: &Track) -> Sheet<'_> {
    let all = Rc::new(findings(run));
    let version = FxBuildHasher.hash_one(Vec::from_iter(all.iter().map(|it| &it.text))) as usize;
    let (count, kinds, texts) = (all.len(), all.clone(), all.clone());
    Sheet::new(version, "", move || (0..count).collect())
        .about(move |row| all.get(row)?.subject)
        .column("KIND", Name(10), 0, move |row| {
            kinds.get(row).map_or_else(Cell::none, |it| Cell::text(it.kind).styled(it.style))
        })
        .column("FINDING", Prose(20), 0, move |row| {
            texts.get(row).map_or_else(Cell::none, |it| Cell::text(it.text.clone()))
        })
}
