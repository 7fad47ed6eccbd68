//! Controllers that the dump shows at work, and that the replay goes without.

use std::collections::BTreeSet;

use super::audit::Audit;
use crate::diagnostics::{Code, Warning};
use crate::input::documents::programs::runs;
use crate::objects::Sighting;

impl Audit<'_> {
    pub(super) fn neighbours(&mut self) {
        let (snapshot, cluster) = (self.snapshot, self.cluster);
        let pods_run = |program| {
            let shapes: BTreeSet<_> =
                cluster.shapes.iter().filter(|(_, shape)| runs(shape.spec(), program)).map(|it| it.0).collect();
            !shapes.is_empty() && cluster.pods.values().any(|pod| shapes.contains(&pod.shape))
        };
        let has_workload = self.findings.controllers.descheduler.is_some();
        if self.lacks_policy && (has_workload || snapshot.has_descheduler_policy() || pods_run("descheduler")) {
            self.warnings.push(Warning::new(
                Code::DeschedulerPolicyMissing,
                "The snapshot shows a descheduler, which acts only if its policy is given with --descheduler, or if the snapshot has both its ConfigMap and its CronJob or Deployment.",
            ));
        }
        if snapshot.sightings.contains(&Sighting::WatchEvents) {
            self.warnings.push(Warning::new(
                Code::WatchEventsCollapsed,
                "Watch events tell no times, so only the state at their end counts: deleted objects are left out.",
            ));
        }
    }
}
