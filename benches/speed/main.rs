//! Times the real binary, whole process, on generated clusters of several sizes. `docs/performance.md` has the method.

mod autoscaled;
mod axes;
mod fleet;
mod generate;
mod measure;
#[path = "../../tests/it/pty.rs"]
mod pty;
mod workbench;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

use self::measure::Measure;

#[derive(Parser)]
struct Options {
    /// The numbers of nodes
    #[arg(long, value_delimiter = ',', default_value = "100,500,1000,5000")]
    sizes: Vec<usize>,
    /// Holds a folder for each size; those that are missing are generated
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/speed"))]
    inputs: PathBuf,
    /// A trace to replay for 31 days [default: a generated one]
    #[arg(long)]
    trace: Option<PathBuf>,
    /// Another build of sandtable, to time beside this one
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Measure only the terminal UI
    #[arg(long)]
    only_tui: bool,
    /// Measure only how the time grows along each axis
    #[arg(long)]
    only_axes: bool,
    /// Only parse this file, and keep nothing
    #[arg(long, hide = true)]
    bare: Option<PathBuf>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn row(work: &str, Measure { seconds, megabytes, baseline }: Measure, remark: &str) {
    let beside = baseline.map(|(seconds, megabytes)| format!("(baseline {seconds:.3} s, {megabytes:.0} MB)  "));
    println!("{work:<44} {seconds:>8.3} s {megabytes:>6.0} MB  {}{remark}", beside.unwrap_or_default());
}

fn loading(folder: &Path, nodes: usize) -> Result<()> {
    for name in ["snapshot.json", "snapshot.yaml"].into_iter().filter(|name| folder.join(name).exists()) {
        let bare = measure::bare(&folder.join(name))?;
        let ours = measure::sandtable(folder, &format!("inspect --snapshot {name} --prices prices.json"))?;
        row(&format!("{nodes} nodes: bare parse of {name}"), bare, "");
        row(
            &format!("{nodes} nodes: load {name}"),
            ours,
            &format!("{:.2}x the bare parse", ours.seconds / bare.seconds),
        );
    }
    Ok(())
}

fn deciding(folder: &Path, nodes: usize) -> Result<()> {
    for (work, command) in [
        ("bind four pods a node", "run --duration 1m --snapshot bind.json"),
        ("provision for as many pods", "plan provision --snapshot provision.json"),
        ("load, and try to consolidate each", "plan consolidate --now 2026-01-06T00:00:00Z --snapshot snapshot.json"),
    ] {
        row(
            &format!("{nodes} nodes: {work}"),
            measure::sandtable(folder, &format!("{command} --prices prices.json"))?,
            "",
        );
    }
    Ok(())
}

/// With some seeds Karpenter and kube-scheduler undo each other's work for ever, and there is no settled day to time.
fn settling(folder: &Path, name: &str, inputs: &str) -> Result<()> {
    let inputs = format!("{inputs} --seed 1");
    let day = measure::sandtable(folder, &format!("run {inputs} --duration 1d"))?;
    let month = measure::sandtable(folder, &format!("run {inputs} --duration 30d"))?;
    row(&format!("{name}: a day without events"), day, "");
    row(
        &format!("{name}: 30 such days"),
        month,
        &format!("{:+.0}% on the first", 100.0 * (month.seconds / day.seconds - 1.0)),
    );
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(file) = options.bare {
        return measure::parse(&file);
    }
    if let Some(binary) = &options.baseline {
        _ = measure::BASELINE.set(binary.canonicalize()?);
    }
    if options.only_axes {
        return axes::all(&options.inputs.join("axes"));
    }
    let mut days = BTreeMap::<usize, Measure>::new();
    for &nodes in &options.sizes {
        let folder = options.inputs.join(nodes.to_string());
        if !["day.yaml", "groups.json"].iter().all(|name| folder.join(name).exists()) {
            generate::cluster(&folder, nodes)?;
        }
        if cfg!(target_os = "linux") && (options.only_tui || Some(&nodes) == options.sizes.iter().max()) {
            workbench::day(Path::new(measure::BINARY), &folder, &format!("{nodes} nodes: UI"))?;
            if let Some(binary) = measure::BASELINE.get() {
                workbench::day(binary, &folder, "the baseline's UI")?;
            }
        }
        if options.only_tui {
            continue;
        }
        loading(&folder, nodes)?;
        deciding(&folder, nodes)?;
        let day = measure::sandtable(&folder, "run day.yaml")?;
        let growth = days.get(&(nodes / 10)).map(|tenth| {
            let (time, memory) = (day.seconds / tenth.seconds, day.megabytes / tenth.megabytes);
            format!("{time:.1}x the time and {memory:.1}x the memory of a tenth")
        });
        row(&format!("{nodes} nodes: a day of scaling"), day, &growth.unwrap_or_default());
        days.insert(nodes, day);
        let grouped = measure::alone(&folder, "run day.yaml --snapshot groups.json --set autoscaler.enabled=true")?;
        row(
            &format!("{nodes} nodes: that day on node groups"),
            grouped,
            &format!("{:.2}x the time under Karpenter", grouped.seconds / day.seconds),
        );
        if nodes == 1000 {
            autoscaled::flat(&folder, nodes)?;
        }
        if nodes <= 1000 {
            settling(&folder, &format!("{nodes} nodes"), "--snapshot snapshot.json --prices prices.json")?;
        }
    }
    let first_frame =
        measure::median(|| Ok(Measure { seconds: workbench::first_frame(), megabytes: 0.0, baseline: None }))?;
    println!("{:<44} {:>8.3} s", "the demo: its first frame", first_frame.seconds);
    if options.only_tui {
        return Ok(());
    }
    autoscaled::busy(&options.inputs.join("autoscaled"))?;
    fleet::placing(&options.inputs.join("fleet"))?;
    let trace = options.trace.map_or_else(|| generate::trace(&options.inputs), |path| Ok(path.canonicalize()?))?;
    let (folder, name) = (trace.parent().unwrap_or(&trace), trace.file_name().unwrap_or_default().display());
    row(&format!("31 days of {name}"), measure::sandtable(folder, &format!("run --duration 744h --trace {name}"))?, "");
    let shop = Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots/shop");
    for form in ["json", "yaml"] {
        let day = measure::sandtable(&shop, &format!("run --snapshot shop.{form}.gz --prices prices.json"))?;
        row(&format!("the shop: a day, from {form}"), day, "");
    }
    axes::all(&options.inputs.join("axes"))
}
