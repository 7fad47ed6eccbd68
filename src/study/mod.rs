//! Questions that take whole replays to answer.

pub mod backtest;
pub mod measures;
pub mod recommend;
pub mod run;
