//! Questions that take whole replays to answer.

pub mod backtest;
pub mod bill;
pub mod checkpoints;
pub mod compare;
pub mod expect;
pub mod finished;
pub mod forecast;
pub mod harm;
pub mod itemized;
pub mod measures;
mod meters;
pub mod migration;
pub mod month;
pub mod outcome;
pub mod recommend;
pub mod resilience;
pub mod run;
pub mod runs;
pub mod spread;
pub mod summary;
pub mod sweep;
pub mod traps;
