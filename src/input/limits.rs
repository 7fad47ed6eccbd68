//! The sizes past which input is refused. `docs/inputs.md` lists them.

use crate::objects::Span;

/// A scenario, price file, trace, policy or configuration, unpacked.
pub const FILE_BYTES: u64 = 256 << 20;
/// One object of a snapshot.
pub const OBJECT_BYTES: usize = 64 << 20;
/// Beyond its first 64 MiB, a `.gz` may unpack to this many times its size.
pub const UNPACK_RATIO: u64 = 400;
pub const OBJECTS: u64 = 3_000_000;
pub const REPLICAS: u32 = 200_000;
/// Pods that all workloads together may want at one time.
pub const PODS: u64 = 2_000_000;
/// A scenario's events with their repeats, random arrivals, or a trace's rows.
pub const EVENTS: usize = 3_000_000;
pub const ROWS: i64 = 1_000_000;
pub const DURATION: Span = Span::hours(10 * 8784);
