//! The real stack does not repeat itself, so the median over nine seeds must lie near the range of its runs.

use super::*;

/// How to read it from a run, and the share or else the amount by which it may lie outside the real range.
type Measure = (&'static str, fn(&Value) -> f64, f64, f64);

const MEASURES: [Measure; 7] = [
    ("total cost", |run| number(&run["totalCost"]), 0.03, 0.0),
    ("last cost an hour", |run| number(&run["end"]["costPerHour"]), 0.1, 0.0),
    ("last nodes", |run| number(&run["end"]["nodes"]), 0.1, 2.0),
    ("last pods", |run| number(&run["end"]["runningPods"]) + number(&run["end"]["pendingPods"]), 0.05, 0.0),
    ("last skew", |run| number(&run["end"]["maxSkew"]), 0.25, 2.0),
    ("most nodes", |run| list(&run["series"]).iter().map(|it| number(&it["nodes"])).fold(0.0, f64::max), 0.1, 2.0),
    ("evictions", |run| number(&run["evictions"]), 0.3, 5.0),
];

#[test]
fn run_agrees_with_the_real_stack() {
    suite("replay", 6, |case, folder| judge(case, folder, &MEASURES));
}

#[test]
fn run_agrees_with_cluster_autoscaler() {
    suite("autoscale-replay", 4, |case, folder| {
        let counts: [Measure; 2] = [
            ("launches", |run| number(&run["launches"]), 0.0, 1.0),
            ("terminations", |run| number(&run["terminations"]), 0.0, 1.0),
        ];
        judge(case, folder, &[&MEASURES[..], &counts].concat())
    });
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub fn has_all_of(ours: &Value, real: &Value) -> bool {
    match real.as_f64() {
        Some(real) => ours.as_f64().is_some_and(|ours| (ours - real).abs() < 1e-4),
        None => entries(real).all(|(key, real)| has_all_of(&ours[key], real)),
    }
}

fn judge(case: &Value, folder: &Folder, measures: &[Measure]) -> Verdict {
    folder.write("scenario.yaml", case["scenario"].to_string());
    entries(&case["files"]).for_each(|(name, content)| _ = folder.write(name, text(content)));
    let run = |seed| folder.json(&format!("run scenario.yaml --now {} --step 5s --seed {seed}", text(&case["now"])));
    let (ours, real): (Vec<_>, _) = ((1..=9).map(run).collect(), list(&case["expected"]["runs"]));
    let times = |run: &Value| list(&run["series"]).iter().map(|state| number(&state["seconds"])).collect::<Vec<_>>();
    one_of((has_all_of(&ours[0]["start"], &real[0]["start"]), times(&ours[0])), [(true, times(&real[0]))])?;
    for &(name, read, share, amount) in measures {
        let [ours, real] = [&ours[..], real].map(|runs| {
            let mut values: Vec<_> = runs.iter().map(read).collect();
            values.sort_by(f64::total_cmp);
            values
        });
        let (median, low, high) = (ours[4], real[0], real[real.len() - 1]);
        if median < low - (share * low).max(amount) || median > high + (share * high).max(amount) {
            return Err(format!("{name} {median}, and really {low} to {high}"));
        }
    }
    Ok(())
}
