//! What a cluster was asked to run, and which nodes it had: from CSV, Prometheus, periodic dumps or SimKube.

mod dumps;
mod fit;
mod flatten;
mod format;
mod msgpack;
mod nameless_owners;
mod observed;
mod observed_table;
mod owners;
mod pods;
mod pools;
mod prometheus;
mod reading;
mod recorded;
mod replicas;
mod requests;
mod series;
mod simkube;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::flatten::{Flat, Scaling, import};
pub use self::observed::Observation;
pub use self::prometheus::parse as parse_prometheus;
pub use self::recorded::History;
pub use self::series::TimeSeries;
