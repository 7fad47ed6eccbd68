//! Curves of the real workload controllers on fixed nodes. A step may come a little early or late, but none may be
//! missing or of another height.

use super::replay::{has_all_of, number};
use super::*;

/// A departure of up to so many seconds in a row is let pass.
const BRIEF: usize = 5;

#[test]
fn run_agrees_with_the_real_workload_controllers() {
    suite("upsets", 33, judge);
}

/// A value for each second. A recording leaves out the states in which nothing changed.
fn curve(run: &Value, field: &str) -> Vec<f64> {
    let mut values = Vec::new();
    for state in list(&run["series"]).iter().chain([&run["end"]]) {
        values.resize(number(&state["seconds"]) as usize, values.last().copied().unwrap_or(0.0));
        values.push(number(&state[field]));
    }
    values
}

fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The first second from which all of `these` stay above or below all that `those` had at about that time.
fn first_departure(these: &[Vec<f64>], those: &[Vec<f64>]) -> Option<usize> {
    let departs = |second: usize| {
        let slack = 3 + second * 3 / 100;
        let near =
            those.iter().flat_map(|other| &other[second.saturating_sub(slack)..other.len().min(second + slack + 1)]);
        let ((low, high), (least, most)) = (bounds(near.copied()), bounds(these.iter().map(|own| own[second])));
        least > high || most < low
    };
    Vec::from_iter((0..these[0].len()).map(departs)).windows(BRIEF + 1).position(|stretch| !stretch.contains(&false))
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    folder.write("scenario.yaml", case["scenario"].to_string());
    let run = |seed| folder.json(&format!("run scenario.yaml --now {} --step 1s --seed {seed}", text(&case["now"])));
    let (ours, real): (Vec<_>, _) = ((1..=9).map(run).collect(), list(&case["expected"]["runs"]));
    one_of(has_all_of(&ours[0]["start"], &real[0]["start"]), [true])?;
    for field in ["nodes", "runningPods", "pendingPods"] {
        let [ours, real] = [&ours[..], real].map(|runs| Vec::from_iter(runs.iter().map(|run| curve(run, field))));
        let middle = (0..ours[0].len()).map(|second| median(ours.iter().map(|own| own[second]))).collect();
        if let Some(second) = first_departure(&[middle], &real).or(first_departure(&real, &ours)) {
            return Err(format!("{field} departs at {second} s"));
        }
    }
    type Total = (&'static str, fn(&Value) -> f64, f64, f64);
    let totals: [Total; 3] = [
        ("evictions", |run| number(&run["evictions"]), 0.0, 0.0),
        ("last skew", |run| number(&run["end"]["maxSkew"]), 0.0, 0.0),
        ("pending pod-seconds", |run| curve(run, "pendingPods").iter().sum(), 0.15, 20.0),
    ];
    for (name, read, share, amount) in totals {
        let (ours, (low, high)) = (median(ours.iter().map(read)), bounds(real.iter().map(read)));
        let margin = (high - low).max(share * high).max(amount);
        if !(low - margin..=high + margin).contains(&ours) {
            return Err(format!("{name} {ours}, and really {low} to {high}"));
        }
    }
    Ok(())
}
