//! Tests that drive the real binary, as users and scripts do.

mod disruption;
mod reference;
mod scheduling;
mod shop;
mod support;
mod surprises;
mod world;
mod bad_input;
mod outputs;
mod prices;
mod scenarios;
mod small;
mod snapshots;
mod support;
mod traces;
