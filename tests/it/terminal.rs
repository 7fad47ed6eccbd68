//! The terminal UI, through a pseudo-terminal.

use std::process;

use portable_pty::CommandBuilder;

use crate::pty::Terminal;
use crate::support::Folder;

/// `arguments` are read by a shell.
pub fn open_sized(folder: &Folder, arguments: &str, columns: u16, rows: u16) -> Terminal {
    let mut command = CommandBuilder::new("sh");
    command.args(["-c", &format!("exec \"$0\" {arguments}"), env!("CARGO_BIN_EXE_sandtable")]);
    command.cwd(folder.path(""));
    command.env_remove("NO_COLOR");
    Terminal::open(command, columns, rows)
}

fn open(folder: &Folder, arguments: &str) -> Terminal {
    open_sized(folder, arguments, 80, 24)
}

/// The words of the first line that begins so.
fn row(terminal: &Terminal, beginning: &str) -> Vec<String> {
    let screen = terminal.screen().contents();
    let line = screen.lines().find_map(|line| line.trim_start().strip_prefix(beginning));
    line.unwrap_or_else(|| panic!("no {beginning:?} in:\n{screen}")).split_whitespace().map(String::from).collect()
}

#[test]
fn scrub_ask_why_fork_save_and_quit() {
    let folder = Folder::new();
    let mut terminal = open(&folder, "");
    terminal.shows("Cost an hour").press("{]]]]]]]]]]hhl").shows("09:59:00").has_simulated();
    terminal.press("3").shows("IDLE↓").press("w").shows(" stays: ");
    terminal.press("4f").shows("Scale shop/storefront").press("\r").shows("Replicas.").press("260\r");
    terminal.shows("scale shop/storefront to 260 at 9h59m").has_simulated();
    let [heads, fork, baseline] = ["WHOLE RUN", "fork 1", "baseline"].map(|it| row(&terminal, it));
    assert_eq!(heads[..6], ["COST", "BILLED", "MEAN", "MONTH", "LAUNCHED", "EVICTED"]);
    assert_ne!(fork[0], baseline[0]);

    terminal
        .press("q")
        .shows("Quit without saving fork 1?")
        .press("nW")
        .shows("fork-1.yaml")
        .press("\r")
        .shows("Wrote");
    assert!(terminal.press("q").ends_restored().success());
    let run = Folder::new().json(&format!("run {}", folder.path("fork-1.yaml").display()));
    let figures = [
        format!("{:.2}", run["totalCost"].as_f64().unwrap()),
        run["launches"].to_string(),
        run["evictions"].to_string(),
    ];
    assert_eq!(figures, [0, 3, 4].map(|at| fork[at].clone()));
}

/// The CSV of a fork of a fork, exported, must be that of its saved scenario, run from elsewhere.
#[track_caller]
fn assert_saved_fork_runs_alike(folder: &Folder, arguments: &str) {
    let mut terminal = open(folder, &format!("tui {arguments}"));
    terminal.has_simulated().press("t10m\rf/zone\r\r\r").shows("lose us-east-1a for 30m at 10m").has_simulated();
    terminal.press("t15m\rf/setting\r/node takes\r3m\r").shows(" fork 2 ").has_simulated();
    folder.write("out/shown.csv", "mine");
    terminal.press("e\rout/shown.csv\r").shows("Overwrite out/shown.csv?");
    assert_eq!(folder.read("out/shown.csv"), "mine");
    terminal.press("y").shows("Wrote out/shown.csv").press("Wout/fork.yaml\r").shows("Wrote out/fork.yaml");
    assert!(terminal.press("q").shows("saving fork 1?").press("y").ends_restored().success());
    let elsewhere = Folder::new();
    elsewhere.text(&format!("run {} --csv run.csv", folder.path("out/fork.yaml").display()));
    assert_eq!(elsewhere.read("run.csv"), folder.read("out/shown.csv"));
}

#[test]
fn a_saved_fork_holds_all_that_the_flags_and_variants_said() {
    let folder = Folder::with_shop();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: big}, spec: {containers: [{name: a, resources: {requests: {cpu: 14}}}]}}";
    let scenario = "
        snapshot: ../shop.json.gz
        events: [{at: 5m, apply: {file: pod.yaml}}]
        variants:
          busy:
            set: {pods.startup: 40s}
            patch: [{kind: Deployment, name: shop/cart, merge: {spec: {replicas: 70}}}]
            events: [{at: 20m, scale: {workload: shop/cart, replicas: 5}}]";
    folder.write("in/pod.yaml", pod).write("in/day.yaml", scenario);
    folder.write("more.yaml", "events: [{at: 1m, scale: {workload: shop/catalog, replicas: 90}}]");
    let flags = "--prices prices.json --set spotDiscount=30% --seed 7 --duration 40m --step 2m --patch more.yaml";
    assert_saved_fork_runs_alike(&folder, &format!("in/day.yaml --variant busy {flags}"));
}

#[test]
fn a_fork_of_standard_input_is_saved_with_its_snapshot() {
    assert_saved_fork_runs_alike(
        &Folder::with_shop(),
        "--snapshot - --prices prices.json --duration 40m < shop.json.gz",
    );
}

#[test]
fn exports_are_those_of_run() {
    let (folder, inputs) = (Folder::with_shop(), "--snapshot shop.json.gz --prices prices.json");
    let mut terminal = open(&folder, &format!("tui {inputs} --duration 30m"));
    terminal.has_simulated().press("t10m\rej\r\r").shows("Wrote baseline.html");
    terminal
        .press("ejj\r\r")
        .shows("Wrote baseline-10m.json")
        .press("e\rprices.json\r")
        .shows("inputs are never written");
    assert!(terminal.press("\x03").ends_restored().success());
    folder.text(&format!("run {inputs} --duration 30m --html run.html"));
    folder.text(&format!("run {inputs} --duration 10m --save-snapshot run.json"));
    assert!(folder.read("run.html") == folder.read("baseline.html"));
    assert!(folder.read("run.json") == folder.read("baseline-10m.json"));
}

#[test]
fn loading_can_be_cancelled_and_bad_input_is_told() {
    let folder = Folder::new();
    assert!(process::Command::new("mkfifo").arg(folder.path("slow.json")).status().unwrap().success());
    assert!(open(&folder, "tui --snapshot slow.json").shows("q cancels").press("q").ends_restored().success());

    let mut terminal = open(&folder, "tui --snapshot slow.json");
    terminal.shows("q cancels");
    folder.write("slow.json", "{");
    assert_eq!(terminal.ends_restored().exit_code(), 2);
    assert!(terminal.screen().contents().contains("error: slow.json"));
}

#[test]
fn sigterm_restores_the_terminal() {
    let folder = Folder::new();
    let mut terminal = open(&folder, "");
    let kill = format!("kill -TERM {}", terminal.shows("Cost an hour").child.process_id().unwrap());
    assert!(process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(terminal.ends_restored().signal().is_some());
}

#[test]
fn without_a_terminal_the_message_points_to_run() {
    for arguments in ["", "tui"] {
        Folder::new().refuses(arguments, &["needs a terminal", "sandtable run"]);
    }
}
