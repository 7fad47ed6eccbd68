//! What the cloud does by itself: machines boot, zones fail, capacity sells out, prices move, spot is taken back.

mod fargate;
mod spot;
mod startup;
mod supply;

pub use fargate::Fargate;
pub use spot::Spot;
pub use startup::Startup;
pub use supply::Supply;
