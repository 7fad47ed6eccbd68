//! The terminal UI at 160x50: the time from a key to the end of its frame, and the memory and CPU of the process.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use portable_pty::CommandBuilder;

use crate::measure::BINARY;
use crate::pty::Terminal;

const VIEWS: [&str; 7] = ["overview", "zones", "nodes", "workloads", "cost", "decisions", "findings"];
const PAUSE: Duration = Duration::from_secs(5);

fn clock(minutes: usize) -> String {
    format!("{:02}:{:02}:00", minutes / 60, minutes % 60)
}

/// Until the header's clock shows so many minutes.
fn time(terminal: &mut Terminal, keys: &str, minutes: usize) -> f64 {
    let (clock, began) = (clock(minutes), Instant::now());
    terminal
        .press(keys)
        .until(&clock, |screen| screen.lines().nth(1).is_some_and(|it| it.trim_end().ends_with(&clock)));
    began.elapsed().as_secs_f64()
}

fn spread(mut seconds: Vec<f64>) -> String {
    seconds.sort_by(f64::total_cmp);
    format!("{:5.1} ms, at worst {:5.1}", 1e3 * seconds[seconds.len() / 2], 1e3 * seconds[seconds.len() - 1])
}

/// Peak megabytes, and seconds of CPU so far. It needs Linux.
fn usage(terminal: &Terminal) -> Result<(f64, f64)> {
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", terminal.child.process_id().unwrap_or(0)));
    let (status, stat) = (read("status")?, read("stat")?);
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()).context("VmHWM")?;
    let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok((peak.parse::<f64>()? * 1024.0 / 1e6, ticks / 100.0))
}

pub fn day(binary: &Path, folder: &Path, title: &str) -> Result<()> {
    let row = |work: &str, figures: String| println!("{:<44} {figures}", format!("{title}, {work}"));
    let stage = |work: &str, began: Instant, terminal: &Terminal| {
        usage(terminal).map(|it| row(work, format!("{:>8.3} s {:>6.0} MB", began.elapsed().as_secs_f64(), it.0)))
    };
    let (mut command, began) = (CommandBuilder::new(binary), Instant::now());
    command.args(["tui", "day.yaml"]);
    command.cwd(folder);
    let terminal = &mut Terminal::open(command, 160, 50);
    stage("to the first figures", began, terminal.shows("COST/HOUR"))?;
    stage("to the end of the day", began, terminal.press(" ").has_simulated())?;

    for (key, view) in (1..).zip(VIEWS) {
        // A stride that visits the whole day, forwards and backwards.
        let moments = (1..=20).map(|jump| (jump * 877 + key * 61) % 1440);
        let jumps = moments.map(|at| time(terminal, &format!("{key}t{at}m\r"), at)).collect();
        time(terminal, "t1200m\r", 1200);
        let frames = (1201..1260).map(|at| time(terminal, "l", at)).collect();
        row(view, format!("a frame {}; a jump {}", spread(frames), spread(jumps)));
    }
    let before = usage(terminal)?.1;
    thread::sleep(PAUSE);
    row("paused", format!("{:.1}% of a CPU", 100.0 * (usage(terminal)?.1 - before) / PAUSE.as_secs_f64()));

    // Each is far from the last, so that none can go on from where that one was.
    let whys = (1..=20).map(|jump| {
        time(terminal, &format!("3t{}m\r", jump * 877 % 1440), jump * 877 % 1440);
        let began = Instant::now();
        terminal.press("w").until("why", |screen| screen.contains("› why") && !screen.contains("Asking"));
        began.elapsed().as_secs_f64()
    });
    row("why a node stays", spread(whys.collect()));
    time(terminal, "4t23h\r", 23 * 60);
    let began = Instant::now();
    stage("a fork at 23h, to its end", began, terminal.press("f\r99\r").shows(" fork 1 ").has_simulated())
}

/// Until the demo's first figures are on the screen.
pub fn first_frame() -> f64 {
    let began = Instant::now();
    let mut terminal = Terminal::open(CommandBuilder::new(BINARY), 80, 24);
    terminal.shows("COST/HOUR");
    began.elapsed().as_secs_f64()
}
