//! In a saved snapshot, each HPA's status shows the demand of that moment.

use std::collections::BTreeMap;

use super::PodAutoscalers;
use crate::cluster::Scaler;
use crate::controllers::hpa::{Gauge, Goal, Pods, metrics_of};
use crate::objects::{Hpa, HpaStatus, Metric, MetricAmount, MetricValue, Quantity, Snapshot};
use crate::sim::world::World;

impl PodAutoscalers {
    pub fn write_statuses(&self, world: &World, saved: &mut Snapshot) {
        let key = |hpa: &Hpa| (hpa.metadata.namespace(), hpa.metadata.sym());
        let unread = saved.hpas.drain(..).map(|hpa| (key(&hpa), Hpa { status: HpaStatus::default(), ..hpa }));
        let (mut hpas, mut activity) = (BTreeMap::from_iter(unread), BTreeMap::new());
        for (&id, watch) in &self.watches {
            let Some(autoscaler) = watch.in_charge() else { continue };
            let (workload, mut hpa) = (&world.cluster.workloads[id], Hpa::clone(&autoscaler.hpa));
            let ready = Pods::of(&world.cluster, workload).measured;
            let reading = |mut metric: Metric| {
                let Gauge { signal, goal } = Gauge::of(&metric)?;
                let (total, source) = (watch.total(signal, ready, world)?, metric.source_mut()?);
                let amount = |milli: f64| Some(MetricAmount(Quantity::from_milli(milli.ceil() as i64)));
                source.target = MetricValue::default();
                match goal {
                    Goal::PerReplica(_) | Goal::Value(_) => source.current.value = amount(total),
                    _ if ready == 0 => return None,
                    _ => source.current.average_value = amount(total / f64::from(ready)),
                }
                Some(metric)
            };
            let readings = metrics_of(&hpa).into_iter().filter_map(reading).collect();
            hpa.status = HpaStatus { current_metrics: Some(readings), ..HpaStatus::default() };
            hpas.insert(key(&hpa), hpa);
            if let Scaler::Keda(object, _) = &autoscaler.scaler {
                activity.insert((workload.namespace, object.metadata.sym()), watch.last_active_time(world.now));
            }
        }
        saved.hpas.extend(hpas.into_values());
        for object in &mut saved.scaled_objects {
            let known = activity.get(&(object.metadata.namespace(), object.metadata.sym()));
            object.status.last_active_time = known.copied().unwrap_or(object.status.last_active_time);
        }
    }
}
