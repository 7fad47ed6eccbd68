//! A scenario's events as they are written.

pub(super) mod patch;
mod written;

pub use written::*;
