//! Both forms of the trace CSV.

use crate::small::{folder, gzip, series, utf16, warns};

const PODS: &str = "name,start,end,cpu,memory\nb,1200,2400,0.5,1Gi\na,0,1800,250m,512Mi\nc,600,,0.1,64Mi\n";
const RUN: &str = "run --snapshot c.yaml --trace t.csv --step 10m";

#[test]
fn rows_are_pods_however_the_file_was_saved() {
    let folder = folder();
    let dated = |[a, b, c, d, e]: [&str; 5]| {
        format!("name,start,end,cpu,memory\nb,{c},{e},0.5,1Gi\na,{a},{d},250m,512Mi\nc,{b},,0.1,64Mi\n")
    };
    let forms: [Vec<u8>; 9] = [
        PODS.into(),
        gzip(PODS),
        utf16(&PODS.replace(',', "\t").replace('\n', "\r\n")),
        PODS.replace("a,0,", "# a comment\n\na,,").into(),
        "March\nName;Start;End;CPU;Memory\nb;1.200;2.400;0,5;1 Gi\na;0;1.800;250m;512Mi\nc;600;;0,1;64Mi\n;;;;\n"
            .into(),
        PODS.replace("1200", "\"1,200\"").into(),
        dated([
            "2026-03-01T08:00:00Z",
            "2026-03-01T09:10:00+01:00",
            "2026-03-01T08:20:00Z",
            "2026-03-01T08:30:00Z",
            "2026-03-01T08:40:00Z",
        ])
        .into(),
        dated(["2026-03-01 08:00", "2026-03-01 08:10", "2026-03-01 08:20", "2026-03-01 08:30", "2026-03-01 08:40"])
            .into(),
        dated(["1772352000", "1772352600", "1772353200", "1772353800", "1772354400"]).into(),
    ];
    for (index, form) in forms.into_iter().enumerate() {
        assert_eq!(series(&folder.write("t.csv", form).json(RUN), "runningPods"), [3, 4, 5, 4, 3], "form {index}");
    }
}

#[test]
fn without_a_snapshot_the_cluster_starts_empty_and_grows() {
    let folder = folder();
    let rows = "name,start,end,cpu,memory,workload,gpu,max_per_node\n\
        a,0,1800,0.1,64Mi,api,,1\nb,0,1800,0.1,64Mi,api,,1\nc,0,1800,0.1,64Mi,api,,1\nd,0,1800,1,1Gi,train,1,\n";
    let run = folder.write("t.csv", rows).json("run --trace t.csv --duration 2h --step 20m");
    assert_eq!([&run["start"]["nodes"], &run["end"]["nodes"]], [0, 0]);
    assert_eq!(series(&run, "runningPods")[..3], [0, 4, 0]);
    assert!(series(&run, "nodes")[1] >= 3, "max_per_node keeps the three apart");
    let launches = folder.json("plan provision --trace t.csv --at 0s")["launch"].to_string();
    assert!(launches.contains("\"instanceType\":\"g") && !launches.contains("spot"), "{launches}");
}

#[test]
fn rows_that_name_a_workload_take_its_template_and_its_pods() {
    let folder = folder();
    let header = "name,start,end,cpu,memory,namespace,workload\n";
    for (rows, running, pending) in [
        ("a,0,600,250m,1Gi,shop,web\nb,0,,250m,1Gi,shop,web\n", [2, 1], [0, 0]),
        ("a,0,,250m,1Gi,,shop/web\n", [1, 1], [0, 0]),
        ("a,600,,250m,1Gi,,web\n", [0, 1], [0, 0]),
        // The template's selector keeps the second off the empty node.
        ("a,600,,1.5,1Gi,shop,web\nb,600,,1.5,1Gi,shop,web\n", [0, 1], [0, 1]),
        ("a,0,,250m,1Gi,other,web\n", [3, 3], [0, 0]),
    ] {
        let run = folder.write("t.csv", [header, rows].concat()).json(&format!("{RUN} --duration 10m"));
        assert_eq!([series(&run, "runningPods"), series(&run, "pendingPods")], [running, pending], "{rows}");
        assert_eq!(warns(&run, "their pods are extra"), rows.contains("other"), "{rows}");
    }
}

#[test]
fn an_evicted_row_comes_back_until_its_end() {
    let folder = folder();
    folder.write("t.csv", "name,start,end,cpu,memory,workload\na,0,1800,1,1Gi,\nb,0,1800,1,1Gi,\n");
    folder.write("s.yaml", "events: [{at: 5m, delete: {kind: Node, name: node-b}}]");
    let run = folder.json(&format!("{RUN} s.yaml"));
    assert_eq!([series(&run, "runningPods"), series(&run, "pendingPods")], [[4, 3, 3, 2], [0, 1, 1, 0]]);
}

#[test]
fn the_second_form_scales_workloads() {
    let folder = folder();
    folder.write("t.csv", "time,workload,replicas\n1200,web,1\n600,shop/web,5\n");
    assert_eq!(series(&folder.json(RUN), "runningPods"), [2, 5, 1]);
}

#[test]
fn likely_slips_are_warned_of() {
    let folder = folder();
    assert!(!warns(&folder.write("t.csv", PODS).json(RUN), "trace"));
    let run = folder.write("t.csv", "name,start,end,cpu,memory,team\na,0,60,1,1Gi,x\na,0,60,1,4,x\n").json(RUN);
    for part in ["not read: team", "means bytes (1 row, from t.csv: line 3)", "repeat the name and start"] {
        assert!(warns(&run, part), "{part}");
    }
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    let folder = folder();
    let (pods, replicas) =
        (|row| format!("name,start,end,cpu,memory\n{row}"), |row| format!("time,workload,replicas\n{row}"));
    for (text, cause) in [
        (pods("a,0,60,1,5GB\n"), "memory: \"5GB\" is not a quantity"),
        (pods("a,0,60,,1Gi\n"), "cpu is empty"),
        (pods("a,60,0,1,1Gi\n"), "a ends before it starts"),
        (pods("a,0,2026-03-01T08:00:00Z,1,1Gi\n"), "the times mix dates with seconds"),
        (pods("a,01/02/2026,,1,1Gi\n"), "start: \"01/02/2026\" is ambiguous"),
        (pods("a,0,6"), "the file is cut off"),
        (replicas("#DIV/0!,web,1\n"), "time: \"#DIV/0!\" is neither"),
        (replicas(",web,1\n"), "time is empty"),
        (replicas("0,web,1.5\n"), "replicas: 1.5 is not a count"),
        (replicas("0,web,200001\n"), "replicas: 200001 is over the limit"),
        (replicas("0,shop/wbe,1\n"), "there is no workload shop/wbe"),
        ("time;workload;replicas\n1.200;web;1\n".into(), "time: \"1.200\" is ambiguous"),
    ] {
        folder.write("t.csv", text).refuses(RUN, &[&format!("t.csv: line 2: {cause}")]);
    }
}
