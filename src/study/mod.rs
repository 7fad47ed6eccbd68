//! Questions that take whole replays to answer.

pub mod backtest;
