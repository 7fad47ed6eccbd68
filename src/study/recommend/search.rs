//! A local search among sets of ideas, by the first seed.

use super::replays::{Choice, Replays};

/// A step has to save this share of the bill to be worth its trouble.
const LEAST_GAIN: f64 = 0.002;

/// Fewer flaws come first, and then the lower bill.
fn score(replays: &Replays, choice: &Choice) -> (usize, i64) {
    let Ok(own) = replays.get(choice, 0) else { return (usize::MAX, 0) };
    let trouble = LEAST_GAIN * replays.baselines[0].today.monthly.as_f64() * choice.len() as f64;
    (own.flaws.len(), ((own.monthly.as_f64() + trouble) * 1e6) as i64)
}

/// Takes the idea out, or puts it in the place of its alternatives.
fn toggled(replays: &Replays, mut choice: Choice, idea: usize) -> Choice {
    if !choice.remove(&idea) {
        choice.retain(|&other| !replays.ideas[idea].excludes(&replays.ideas[other]));
        choice.insert(idea);
    }
    choice
}

/// The best that it finds among the `offered` ideas, each of which has been replayed alone, in at most `budget` more runs.
pub fn descend(replays: &mut Replays, start: Choice, offered: &[usize], budget: usize) -> Choice {
    let limit = replays.count() + budget;
    let attempt = |replays: &mut Replays, choices: &[Choice]| {
        let new = choices.iter().filter(|choice| !replays.has(choice, 0)).take(limit - replays.count());
        replays.run(&Vec::from_iter(new.cloned()), 0..1);
    };
    let mut offered = offered.to_vec();
    offered.sort_by_key(|&idea| score(replays, &[idea].into()));

    // Some ideas gain only together, which trying one at a time would never show.
    let is_sound = |&&idea: &&usize| {
        replays.get(&[idea].into(), 0).is_ok_and(|own| own.flaws.len() <= replays.baselines[0].today.flaws.len())
    };
    let all = offered.iter().rev().filter(is_sound).fold(Choice::new(), |all, &idea| toggled(replays, all, idea));
    let starts = Vec::from_iter([start, all].into_iter().chain(offered.iter().map(|&idea| [idea].into())));
    attempt(replays, &starts);
    let mut best = starts.into_iter().min_by_key(|choice| score(replays, choice)).unwrap_or_default();
    loop {
        let mut near = Vec::from_iter(offered.iter().map(|&idea| toggled(replays, best.clone(), idea)));
        attempt(replays, &near);
        let now = score(replays, &best);
        let mut gains = Vec::from_iter(offered.iter().zip(&near).map(|(&idea, own)| (score(replays, own), idea)));
        gains.retain(|&(own, _)| own < now);
        gains.sort();
        // Several moves at once save rounds. The best is made last, so that it wins over its alternatives.
        let jointly = |moves: &[(_, usize)]| {
            moves.iter().rev().fold(best.clone(), |choice, &(_, idea)| match best.contains(&idea) {
                true => &choice - &[idea].into(),
                false => toggled(replays, choice, idea),
            })
        };
        let leaps = [jointly(&gains), jointly(&gains[..gains.len().div_ceil(2)])];
        attempt(replays, &leaps);
        near.extend(leaps);
        match near.into_iter().min_by_key(|choice| score(replays, choice)).filter(|own| score(replays, own) < now) {
            Some(better) => best = better,
            None => return best,
        }
    }
}
