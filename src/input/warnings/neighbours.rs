//! Controllers that the dump shows at work, and that the replay goes without.

use std::collections::BTreeSet;

use super::audit::Audit;
use crate::diagnostics::{Code, Warning, some_of};
use crate::objects::{PodSpec, Sighting};

fn runs(spec: &PodSpec, program: &str) -> bool {
    let is_it = |image: &str| image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()) == Some(program);
    spec.containers.iter().any(|container| is_it(&container.image))
}

impl Audit<'_> {
    pub(super) fn neighbours(&mut self) {
        let (snapshot, cluster) = (self.snapshot, self.cluster);
        let is_autoscaler =
            |name: &str| ["cluster-autoscaler", "cluster-autoscaler-default"].iter().any(|it| name.ends_with(it));
        let deployments = snapshot.deployments.iter().filter(|it| it.spec.replicas != Some(0));
        let deployments = deployments
            .filter(|it| is_autoscaler(&it.metadata.name) || runs(&it.spec.template.spec, "cluster-autoscaler"));
        let pods_run = |program| {
            let shapes: BTreeSet<_> =
                cluster.shapes.iter().filter(|(_, shape)| runs(shape.spec(), program)).map(|it| it.0).collect();
            !shapes.is_empty() && cluster.pods.values().any(|pod| shapes.contains(&pod.shape))
        };
        let mut taints = cluster.classes.values().flat_map(|class| &class.taints);
        let signs = [
            (deployments.count() > 0, "its Deployment"),
            (pods_run("cluster-autoscaler"), "its pods"),
            (snapshot.sightings.contains(&Sighting::AutoscalerStatus), "its status ConfigMap"),
            (taints.any(|taint| taint.key.ends_with("ClusterAutoscaler")), "its taints"),
            (
                snapshot.nodes.iter().any(|node| node.metadata.annotations().scale_down_disabled.is_some()),
                "its annotations",
            ),
        ];
        let signs = some_of(signs.into_iter().filter(|sign| sign.0).map(|sign| sign.1));
        if !signs.is_empty() {
            self.warnings.push(Warning::new(Code::ClusterAutoscalerNotModelled, format!(
                "Cluster Autoscaler runs here, by {signs}, and is not modelled: node groups change size only by events."
            )));
        }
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
