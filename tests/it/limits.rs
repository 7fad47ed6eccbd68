//! Input past a limit, names that try to be more than text, and writes that fail.
#![cfg(unix)]

use std::process::{Command, Output};

use crate::small::{CLUSTER, folder, gzip};
use crate::support::Folder;

fn under(limit: &str, folder: &Folder, arguments: &str) -> Output {
    let script = format!("{limit}; exec \"$0\" {arguments}");
    Command::new("sh")
        .current_dir(folder.path(""))
        .args(["-c", &script, env!("CARGO_BIN_EXE_sandtable")])
        .output()
        .unwrap()
}

#[track_caller]
fn refuses_within_2_gb(folder: &Folder, arguments: &str, cause: &str) {
    let output = under("ulimit -v 2000000", folder, &format!("run --snapshot c.yaml {arguments}"));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && message.contains(cause) && message.contains("limit"),
        "{arguments}: {message:.300}"
    );
}

const YAML_INPUTS: [&str; 4] = ["--snapshot", "--descheduler", "--scheduler-config", ""];

#[test]
fn alias_bombs_are_refused() {
    let many = |item: &str, count| vec![item; count].join(",");
    let deep: String = (1..12).map(|at| format!("a{at}: &a{at} [{}]\n", many(&format!("*a{}", at - 1), 9))).collect();
    let wide = format!("a0: &a0 {}\nb: [{}]\n", "x".repeat(200_000), many("*a0", 40_000));
    for bomb in [format!("a0: &a0 [x, x]\n{deep}"), wide] {
        for flag in YAML_INPUTS {
            refuses_within_2_gb(folder().write("x", &bomb), &format!("{flag} x"), "alias");
        }
    }
}

#[test]
fn deep_nesting_is_refused() {
    let folder = folder();
    folder.write("flow", format!("a: {}", "[".repeat(500_000))).write("json", "{\"a\":".repeat(500_000));
    for flag in YAML_INPUTS {
        ["flow", "json"].iter().for_each(|name| refuses_within_2_gb(&folder, &format!("{flag} {name}"), "nesting"));
    }
    refuses_within_2_gb(
        folder.write("x", format!("{{\"InstanceTypes\":{}", "[".repeat(500_000))),
        "--prices x",
        "recursion",
    );
}

#[test]
fn gzip_bombs_are_refused() {
    let folder = folder();
    folder.write("x.gz", [gzip("{\"a\": \""), gzip(vec![b'a'; 1 << 20]).repeat(4000)].concat());
    refuses_within_2_gb(&folder, "--snapshot x.gz", "an object");
    for flag in ["--prices", "--descheduler", ""] {
        refuses_within_2_gb(&folder, &format!("{flag} x.gz"), "unpacks");
    }
    refuses_within_2_gb(folder.write("x.gz", gzip(vec![b'a'; 1 << 20]).repeat(4000)), "--snapshot x.gz", "a line");
}

#[test]
fn endless_work_is_refused() {
    let folder = folder();
    folder.write("x", CLUSTER.replace("replicas: 2", "replicas: 1000000000"));
    folder.write("s.yaml", "events: [{at: 1m, scale: {workload: web, replicas: 1000000000}}]");
    folder.write("p.csv", (0..10_001).map(|at| format!("t{at},1\n")).collect::<String>());
    for (arguments, cause) in [
        ("--snapshot x", "replicas"),
        ("s.yaml", "replicas"),
        ("--step 1ms --duration 365d", "step"),
        ("--prices p.csv", "types"),
    ] {
        refuses_within_2_gb(&folder, arguments, cause);
    }
}

#[test]
fn a_formula_or_an_escape_in_a_name_stays_text() {
    let (folder, name) = (folder(), r#""=1+1,@x\e[2J\r\n=2\x9b""#);
    folder.write(
        "c.yaml",
        CLUSTER.replace("eu-west-1a", name).replace("node-a", name).replace("m5.large", name).replace("ssd,", name),
    );
    for command in [
        "inspect",
        "run --duration 1m --csv o.csv",
        "explain pod shop/web-1-x",
        "explain node absent",
        "plan consolidate",
    ] {
        let output = folder.run(&format!("{command} --snapshot c.yaml"));
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{command}: {text:?}");
    }
    let text = folder.read("o.csv");
    let rows: Vec<_> =
        csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records().flatten().collect();
    assert!(
        text.contains("=1+1")
            && rows
                .iter()
                .flatten()
                .all(|cell| cell.starts_with(char::is_alphanumeric) && !cell.contains(char::is_control))
    );
}

#[test]
fn a_full_disk_or_a_kill_during_a_write_leaves_the_earlier_file_whole() {
    let folder = folder();
    // Past the limit a write fails, and the process is killed unless it ignores the signal.
    for (limit, code) in [("trap '' XFSZ; ulimit -f 8", Some(2)), ("ulimit -c 0; ulimit -f 8", None)] {
        let output = under(limit, folder.write("out/o.csv", "earlier"), "run --snapshot c.yaml --csv out/o.csv");
        assert_eq!((output.status.code(), folder.read("out/o.csv").as_str()), (code, "earlier"));
    }
}
