//! Questions that take whole replays to answer.

pub mod backtest;
pub mod bill;
pub mod compare;
pub mod expect;
pub mod fleet;
pub mod measures;
pub mod recommend;
pub mod resilience;
pub mod run;
pub mod runs;
pub mod spread;
pub mod summary;
pub mod sweep;
pub mod traps;
