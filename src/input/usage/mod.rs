//! What pods really use: from the metrics API, `kubectl top`, a CSV or Prometheus.

mod containers;
mod reading;
mod series;
mod table;
mod totals;

pub use self::containers::ContainerUsage;
pub use self::reading::{of_pod_metrics, read};
pub use self::series::UsageFiles;
pub use self::totals::WorkloadUsage;
