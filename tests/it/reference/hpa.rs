//! What the real HPA controller did under the same demand. Each scaling has to have the same counts, in the same sync.

use super::replay::number;
use super::*;

const SYNC_SECONDS: f64 = 15.0;

#[test]
fn run_agrees_with_the_real_hpa_controller() {
    suite("hpa", 91, judge);
}

/// Without the sync at the very end, which the recording misses.
fn scalings(run: &Value, end: f64) -> Vec<String> {
    let timely = list(&run["scalings"]).iter().filter(|step| number(&step["seconds"]) < end);
    let told = |step: &Value| {
        let sync = (number(&step["seconds"]) / SYNC_SECONDS).floor();
        format!("{} {} to {} in sync {sync}", step["workload"], step["from"], step["to"])
    };
    timely.map(told).collect()
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    folder.write("scenario.yaml", case["scenario"].to_string());
    let ours = folder.json(&format!("run scenario.yaml --now {} --step 1s", text(&case["now"])));
    let real = list(&case["expected"]["runs"]);
    let moments = Vec::from_iter(list(&real[0]["series"]).iter().map(|state| number(&state["seconds"])));
    let story = |run: &Value| {
        let seen = list(&run["series"]).iter().filter(|state| moments.contains(&number(&state["seconds"])));
        let pods = Vec::from_iter(seen.map(|state| ["runningPods", "pendingPods"].map(|field| number(&state[field]))));
        (scalings(run, moments[moments.len() - 1] + 1.0), pods)
    };
    one_of(story(&ours), real.iter().map(story))
}
