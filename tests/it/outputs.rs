//! What `run` writes: repeatable, exact, and whole or not at all.

use crate::small::{CLUSTER, folder};
use crate::support::Folder;

/// Nodes come and go at odd instants.
fn busy() -> Folder {
    let folder = folder();
    let arrivals = "[{name: job, perHour: 12, lifetime: 15m, cpu: 3, memory: 4Gi}]";
    folder.write("s.yaml", format!("{{snapshot: [c.yaml, pool.yaml], duration: 3h, arrivals: {arrivals}}}"));
    folder
}

#[test]
fn the_same_inputs_and_seed_give_the_same_bytes() {
    let folder = busy();
    let run = |seed| {
        let answer = folder.text(&format!("run s.yaml --json --csv o.csv --log o.jsonl --seed {seed}"));
        [answer, folder.read("o.csv"), folder.read("o.jsonl")]
    };
    assert_eq!(run(7), run(7));
    assert_ne!(run(7)[0], run(8)[0]);
}

#[test]
fn the_total_does_not_depend_on_the_step() {
    let folder = busy();
    let usual = folder.json("run s.yaml");
    assert!(usual["launches"].as_u64() > Some(5) && usual["terminations"].as_u64() > Some(5));
    for step in ["7s", "47m", "24h"] {
        let run = folder.json(&format!("run s.yaml --step {step}"));
        assert_eq!([&run["totalCost"], &run["end"]], [&usual["totalCost"], &usual["end"]], "{step}");
    }
}

#[test]
fn the_csv_adds_up_to_the_total() {
    let folder = busy();
    let total = folder.json("run s.yaml --step 1s --csv o.csv")["totalCost"].as_f64().unwrap();
    let text = folder.read("o.csv");
    assert!(text.starts_with(
        "time,seconds,cost_per_hour,total_cost,nodes,running_pods,pending_pods,max_skew,\
        nodes_eu-west-1a,pods_eu-west-1a,cost_per_hour_eu-west-1a,nodes_eu-west-1b,pods_eu-west-1b,cost_per_hour_eu-west-1b,\
        billed_cost,unpriced_nodes,unpriced_node_hours,requested_cpu,allocatable_cpu,requested_memory_bytes,\
        allocatable_memory_bytes,requested_gpus,allocatable_gpus,pending_gpus,currency,cost_status\n\
        2026-03-01T08:00:00Z,0,0.15116,0,2,2,0,0,1,2,0.107,1,0,0.04416,0,0,0,"
    ));
    let numbers = |line: &str| line.split(',').skip(1).take(13).map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>();
    let rows: Vec<_> = text.lines().skip(1).map(numbers).collect();
    assert_eq!((rows.len(), rows[10_800][0], rows[10_800][2]), (10_801, 10_800.0, total));
    let summed: f64 = rows[..10_800].iter().map(|row| row[1] / 3600.0).sum();
    assert!((summed - total).abs() < total * 1e-3, "{summed} and {total}");
    for row in rows {
        assert_eq!([row[3], row[4]], [row[7] + row[10], row[8] + row[11]]);
        assert!((row[1] - row[9] - row[12]).abs() < 1e-9);
    }
}

#[test]
fn a_failed_run_leaves_an_earlier_output_whole_and_nothing_beside_it() {
    let folder = busy();
    folder.write("out/o.csv", "earlier").write("cut.yaml", &CLUSTER[..500]);
    for (flags, cause) in
        [("--snapshot cut.yaml", "cut.yaml"), ("--set sed=1", "sed"), ("--log absent/o.jsonl", "absent/o.jsonl")]
    {
        folder.refuses(&format!("run s.yaml --csv out/o.csv {flags}"), &[cause]);
        assert_eq!((folder.read("out/o.csv").as_str(), folder.path("out").read_dir().unwrap().count()), ("earlier", 1));
    }
}

#[test]
fn an_input_is_never_written_to() {
    let folder = busy();
    for name in ["s.yaml", "./c.yaml"] {
        folder.refuses(&format!("run s.yaml --csv {name}"), &[name, "this is an input"]);
    }
    assert_eq!(folder.read("c.yaml"), CLUSTER);
    folder.refuses("run s.yaml --csv -", &["give the name of a file"]);
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_link_and_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = busy();
    std::fs::set_permissions(folder.write("real.csv", "").path("real.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("real.csv", folder.path("link.csv")).unwrap();
    folder.text("run s.yaml --duration 1m --csv link.csv");
    assert!(folder.path("link.csv").is_symlink() && folder.read("real.csv").starts_with("time,"));
    assert_eq!(folder.path("real.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
