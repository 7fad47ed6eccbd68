//! Tests that drive the real binary, as users and scripts do.

mod advice;
mod backtests;
mod bad_input;
mod disruption;
mod dumps;
mod groups;
mod history;
mod jobs;
mod limits;
mod node_classes;
mod outputs;
mod prices;
mod reference;
mod scenarios;
mod scheduling;
mod sharing;
mod shop;
mod small;
mod snapshots;
mod studies;
mod support;
mod surprises;
mod terminal;
mod traces;
mod upsets;
mod world;
