//! Today's demand, as the statuses of the HPAs show it.

use crate::cluster::{Cluster, WorkloadId};
use crate::controllers::hpa::{Autoscaler, Pods, Signal};
use crate::objects::Metric;
use crate::sim::script::{Curve, Observed};

pub(super) fn of(autoscaler: &Autoscaler, id: WorkloadId, cluster: &Cluster) -> Vec<(Signal, Observed)> {
    let (workload, status) = (&cluster.workloads[id], &autoscaler.hpa.status);
    let pods = Pods::of(cluster, workload);
    let total = |metric: &Metric| {
        let (signal, current) = (Signal::of(metric)?, &metric.source()?.current);
        let [value, average] = [current.value, current.average_value].map(|own| own.map(|own| own.0.milli_f64()));
        let total = match metric.object.is_some() || metric.external.is_some() {
            true => average.map(|each| each * f64::from(status.current_replicas.unwrap_or(workload.active))).or(value),
            false if pods.measured == 0 => None,
            false => average
                .map(|each| each * f64::from(pods.measured))
                .or_else(|| Some(f64::from(current.average_utilization?) * pods.stated_requests(signal)? / 100.0)),
        };
        Some((signal, total?))
    };
    let mut totals = Vec::from_iter(status.current_metrics.iter().flatten().filter_map(total));
    // KEDA would have switched it on, had any trigger been active. The readings of its sleeping HPA are old.
    if let Some(keda) = autoscaler.keda.as_ref().filter(|keda| workload.replicas == 0 && !keda.is_paused) {
        let is_saved = |signal| status.current_replicas.is_none() && totals.iter().any(|own| own.0 == signal);
        let idle = Vec::from_iter(keda.switches.iter().map(|own| own.signal).filter(|&signal| !is_saved(signal)));
        totals.extend(idle.into_iter().map(|signal| (signal, 0.0)));
    }
    let observed =
        |total| Observed { total: Curve::flat(total), pods: Curve::flat(pods.measured.into()), is_history: false };
    totals.into_iter().map(|(signal, total)| (signal, observed(total))).collect()
}
