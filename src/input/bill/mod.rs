//! What a cluster is billed by: the scenario's terms, and built-in prices for all that they leave out.

mod disk_prices;
mod tariff;
mod terms;

pub use tariff::{DiskPrice, SeriesCommitment, Tariff};
pub use terms::{Platform, Reservation, Terms};
