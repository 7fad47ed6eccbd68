//! The forks that change the load, what pools may launch, or node groups.

use super::dialog::{Choice, Step};
use super::forks::{Blank, Choosing, fork};
use super::track::Track;
use crate::diagnostics::counted;
use crate::input::Variant;
use crate::input::events::{Allow, ChangeGroup, HandOver, Multiply, WrittenEvent};
use crate::objects::Sym;

fn allow(pool: Sym, what: &str, allow: Allow) -> Step {
    let allow = Some(Allow { node_pool: Some(pool), ..allow }.into());
    fork(format!("allow {what} in pool {pool}"), WrittenEvent { allow, ..WrittenEvent::default() })
}

pub fn allow_family(pool: Sym, family: &str) -> Step {
    allow(pool, family, Allow { family: Some(family.into()), ..Allow::default() })
}

pub fn allowances(pool: Sym) -> [Choice; 3] {
    let note = "its other requirements stay";
    [
        Choice::new(
            "allow arm64",
            note,
            allow(pool, "arm64", Allow { arch: Some("arm64".into()), ..Allow::default() }),
        ),
        Choice::new(
            "allow spot",
            note,
            allow(pool, "spot", Allow { capacity_type: Some("spot".into()), ..Allow::default() }),
        ),
        Choice::new("allow a family…", note, Step::Fill(Blank::Family(pool))),
    ]
}

/// `text` is a factor, or a share to add.
pub fn multiply(text: &str, is_of_demand: bool) -> Result<Step, String> {
    let factor = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().map(|percent| (100.0 + percent) / 100.0),
        None => text.parse(),
    };
    let factor = factor
        .ok()
        .filter(|own| *own > 0.0 && *own <= 1000.0)
        .ok_or("That is not a factor such as 2, or a share such as +30%.")?;
    let (what, by) = match is_of_demand {
        true => ("demand", Multiply { demand: Some(factor), ..Multiply::default() }),
        false => ("replicas", Multiply { replicas: Some(factor), ..Multiply::default() }),
    };
    Ok(fork(
        format!("multiply {what} by {factor}"),
        WrittenEvent { multiply: Some(by.into()), ..WrittenEvent::default() },
    ))
}

pub fn bound_group(group: Sym, text: &str) -> Result<Step, String> {
    let bounds =
        text.split_once(['-', ' ']).and_then(|(min, max)| Some((min.trim().parse().ok()?, max.trim().parse().ok()?)));
    let (min, max) = bounds.filter(|(min, max): &(u32, u32)| min <= max).ok_or("That is not a range such as 2-20.")?;
    let change = ChangeGroup { group, min: Some(min), max: Some(max), instance_type: None, capacity_type: None };
    Ok(fork(
        format!("bound group {group} to {min}-{max}"),
        WrittenEvent { change_group: Some(change.into()), ..WrittenEvent::default() },
    ))
}

pub fn groups(run: &Track) -> Vec<Choice> {
    let nodes = |group| run.moment.picture.live_nodes().filter(|(_, node)| node.facts.owner == Some(group)).count();
    let choice = |&group| Choice::new(group, counted(nodes(group), "node"), Step::Choose(Choosing::GroupChange(group)));
    run.outline.iter().flat_map(|outline| outline.groups.keys()).map(choice).collect()
}

pub fn group_changes(run: &Track, group: Sym) -> Vec<Choice> {
    let hand_over =
        WrittenEvent { hand_over: Some(HandOver { group, node_pool: None }.into()), ..WrittenEvent::default() };
    let hand_over = Choice::new(
        "hand it over",
        "to Karpenter, with a NodePool like it",
        fork(format!("hand group {group} over"), hand_over),
    );
    let bounds = run.outline.as_ref().and_then(|outline| outline.bounds_at(group, run.moment.at));
    let bounds =
        bounds.map(|now| Choice::new("bounds…", "its least and its most nodes", Step::Fill(Blank::Bounds(group, now))));
    bounds.into_iter().chain([hand_over]).collect()
}

pub fn variants(run: &Track) -> Vec<Choice> {
    let all = run.outline.iter().flat_map(|outline| &outline.spec.variants);
    let choice = |(name, variant): (&String, &Variant)| {
        let events = variant.as_events();
        Choice::new(name, counted(events.len(), "change"), Step::Fork(format!("the variant {name}"), events))
    };
    all.map(choice).collect()
}
