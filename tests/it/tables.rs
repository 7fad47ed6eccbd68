//! CSVs as spreadsheets and dashboards save them, and the times that inputs give.

use serde_json::json;

use crate::history::NOW;
use crate::small::{folder, series, warns};
use crate::world::*;

const PODS: &str = "name,start,end,cpu,memory\n\
    api,2026-03-01 08:00,2026-03-01 12:00,0.5,1073741824\n\
    etl,2026-03-01 09:30,2026-03-02 14:00,1.5,2147483648\n";

#[test]
fn rows_of_totals_are_skipped_and_a_pod_may_be_called_total() {
    let folder = folder();
    let import = |text: String| folder.write("t.csv", text).text("import t.csv");
    let clean = import(PODS.into());
    for total in ["Total,,,2,3221225472", "Grand Total,,,2,", "total,,,2,3221225472", ",,Sum:,2,3221225472"] {
        assert_eq!(import(format!("{PODS}{total}\n")), clean, "{total}");
    }
    assert_mentions(import(PODS.replace("etl", "total")), &["\ntotal,"]);

    let cost = |text: &str| folder.write("p.csv", text).json("inspect --snapshot c.yaml --prices p.csv");
    assert_eq!(cost("type,price\nm5.large,1\nc5.large,2\nTotal,3\n"), cost("type,price\nm5.large,1\nc5.large,2\n"));
}

#[test]
fn unix_times_of_any_unit_are_read_and_day_numbers_are_named() {
    let folder = folder();
    let write = |[first, second]: [&str; 2]| {
        folder.write("t.csv", format!("time,workload,replicas\n{first},web,1\n{second},web,2\n"))
    };
    let clean = write(["2026-03-01 08:00", "2026-03-01 09:00"]).text("import t.csv");
    for zeros in ["", "000", "000000", "000000000"] {
        assert_eq!(write([&format!("{NOW}{zeros}"), &format!("{}{zeros}", NOW + 3600)]).text("import t.csv"), clean);
    }
    for days in [["46082.3333333333", "46082.375"], ["46082", "46085"]] {
        write(days).refuses("import t.csv", &["t.csv: line 2", "day numbers"]);
    }
    write(["1.77235E+12", "1.77236E+12"]).refuses("import t.csv", &["line 2", "rounded"]);
    for seconds in [["43200", "43500"], ["46082s", "46085s"], ["0", "46082.5"]] {
        assert_mentions(write(seconds).text("import t.csv"), &[seconds[1].trim_end_matches('s')]);
    }
}

#[test]
fn a_csv_tells_what_was_observed() {
    let folder = folder();
    let backtest = |text: &str| folder.write("o.csv", text).json("backtest --snapshot c.yaml --observed o.csv");
    let dated = backtest("time,nodes,cost\n2026-03-01T08:00:00Z,2,0.5\n2026-03-01T10:00:00Z,4,1.5\n");
    assert_eq!(
        [&dated["nodes"]["observed"], &dated["nodes"]["simulated"], &dated["cost"]["observed"]],
        [6.0, 4.0, 2.0]
    );
    assert_eq!(backtest("Time;Nodes;Cost per hour\n2h;4;1,5\n0;2;0,5\nTotal;6;2\n"), dated);
    folder.text("backtest --snapshot c.yaml --observed o.csv --csv both.csv");
    assert_eq!(backtest(&folder.read("both.csv")), dated);
    assert_eq!(backtest("time,nodes\n0,2\n2h,4\n")["cost"], json!(null));
    for (text, cause) in [
        ("time,nodes\n0,2\n0,3\n", "line 3: an earlier row has this time"),
        ("time,nodes\n46082.25,2\n46082.5,3\n", "day numbers"),
        ("time,machines\n0,2\n", "time,nodes or time,cost"),
    ] {
        folder.write("o.csv", text).refuses("backtest --snapshot c.yaml --observed o.csv", &["o.csv", cause]);
    }
}

#[test]
fn a_run_from_before_the_dump_goes_as_one_from_its_last_heartbeat() {
    let beats = "{metadata: {creationTimestamp: '2026-03-02T10:00:00Z'}, status: {conditions: [{type: Ready, \
        status: 'True', lastTransitionTime: '2026-03-02T10:00:00Z', lastHeartbeatTime: '2026-03-02T10:20:00Z'}]}}";
    let pool = pool("main").with("spec: {disruption: {consolidateAfter: 30m}}");
    let folder = world([pool, pooled("empty", "a", 2, "main").with(beats)], "now: null");
    assert_eq!(folder.json("inspect s.yaml")["now"], "2026-03-02T10:20:00Z");
    let (usual, early) = (folder.json("run s.yaml"), folder.json("run s.yaml --now 2025-01-01T00:00:00Z"));
    assert_eq!(series(&early, "nodes"), series(&usual, "nodes"));
    assert_eq!([&early["series"][9]["nodes"], &early["series"][12]["nodes"]], [1, 0]);
    assert!(warns(&early, "keep their ages") && !warns(&usual, "keep their ages"));
}

#[test]
fn arrivals_named_like_a_workload_come_on_top_of_its_pods() {
    let objects = [node("one", "a", 16), workload("Deployment", pod("web", "", "1"), 3)];
    let running = |stream: &str| {
        let folder = world(objects.clone(), &format!("arrivals: [{{name: web, perHour: 6, cpu: 10m, {stream}}}]"));
        let run = folder.json("run s.yaml --check");
        (run["end"]["runningPods"].as_u64().unwrap(), warns(&run, "come on top"))
    };
    let (on_top, _) = running("like: web");
    assert!(on_top > 3);
    assert_eq!(running("memory: 1Mi"), (on_top, true));
}
