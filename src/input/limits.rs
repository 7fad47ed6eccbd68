//! The sizes past which input is refused. `docs/inputs.md` lists them.

use crate::objects::{JobSpec, Span};

/// A scenario, price file, trace, policy or configuration, unpacked.
pub const FILE_BYTES: u64 = 256 << 20;
/// A scenario, policy or configuration, and its values with aliases written out.
pub const YAML_BYTES: usize = 32 << 20;
pub const YAML_VALUES: usize = 4_000_000;
/// One object of a snapshot. etcd stores 1.5 MiB at most.
pub const OBJECT_BYTES: usize = 8 << 20;
pub const NAME_BYTES: usize = 1024;
/// serde_json stops here by itself.
pub const DEPTH: usize = 128;
/// In one YAML document.
pub const ALIASES: usize = 50_000;
pub const TYPES: usize = 10_000;
pub const ZONES: usize = 200;
/// Beyond its first 64 MiB, a `.gz` may unpack to this many times its size.
pub const UNPACK_RATIO: u64 = 400;
pub const OBJECTS: u64 = 3_000_000;
pub const REPLICAS: u32 = 200_000;
pub const GROUPS: usize = 2_000;
pub const GROUP_NODES: u32 = 20_000;
/// Pods that all workloads together may want at one time.
pub const PODS: u64 = 2_000_000;
/// A scenario's events with their repeats, random arrivals, or a trace's rows.
pub const EVENTS: usize = 3_000_000;
/// Of one Prometheus reply.
pub const SERIES: usize = 1_000_000;
/// Of one comparison or sweep.
pub const RUNS: usize = 20_000;
pub const ROWS: i64 = 1_000_000;
pub const DURATION: Span = Span::hours(10 * 8784);
pub const CLUSTERS: usize = 2000;
/// A fleet's bindings times its clusters.
pub const PLACINGS: usize = 20_000_000;

pub fn check_replicas(replicas: u32) -> Result<u32, String> {
    if replicas <= REPLICAS { Ok(replicas) } else { Err(format!("{replicas} is over the limit of {REPLICAS}")) }
}

pub fn check_job(spec: &JobSpec) -> Result<(), String> {
    check_replicas(spec.width().min(spec.pods())).map_err(|cause| format!("parallelism: {cause}"))?;
    if spec.pods() as usize > EVENTS {
        return Err(format!("completions: {} is over the limit of {EVENTS}", spec.pods()));
    }
    Ok(())
}

pub fn check_trace_rows(rows: usize) -> anyhow::Result<()> {
    anyhow::ensure!(rows <= EVENTS, "the trace has over {EVENTS} rows, which is the limit");
    Ok(())
}

pub fn too_large(what: &str) -> String {
    format!("{what} is over the limit of {} MiB", OBJECT_BYTES >> 20)
}

pub fn too_deep() -> String {
    format!("the nesting is over the limit of {DEPTH} levels")
}
