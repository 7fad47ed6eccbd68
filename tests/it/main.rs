//! Tests that drive the real binary, as users and scripts do.

mod disruption;
mod reference;
mod scheduling;
mod shop;
mod support;
mod surprises;
mod world;
