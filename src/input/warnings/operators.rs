//! What is assumed of operators' pods, and what quotas and VerticalPodAutoscalers do that is not modelled.

use std::collections::BTreeSet;

use super::audit::Audit;
use crate::diagnostics::Code;
use crate::objects::Meta;
use crate::sim::run_once::RunTime;

fn name(meta: &Meta) -> String {
    format!("{}/{}", meta.namespace(), meta.name)
}

impl Audit<'_> {
    pub(super) fn operators(&mut self) {
        let (cluster, jobs) = (self.cluster, &self.settings.jobs);
        let assumed = cluster.pods.iter().filter(|(id, pod)| {
            let is_traced = pod.workload.is_some_and(|own| cluster.workloads[own].traced);
            pod.is_active()
                && !is_traced
                && jobs.run_once_time(&cluster.shape_of(*id).blueprint) == Some(RunTime::Assumed)
        });
        let what = format!(
            "These run once, and are assumed to end after {}; jobs.runOnce gives their run times",
            jobs.run_time
        );
        self.about(Code::JobRunTimeAssumed, "pod", assumed.map(|(id, _)| cluster.pod_name(id)), &what);

        let paused = self
            .snapshot
            .deployments
            .iter()
            .filter(|own| own.spec.paused && own.metadata.annotations().own_kind.is_some());
        let what = "These are between two revisions, and nothing here promotes the new one";
        self.about(Code::RolloutPaused, "workload", paused.map(|own| name(&own.metadata)), what);

        let acting = self.snapshot.vpas.iter().filter(|vpa| vpa.spec.update_policy.update_mode != "Off");
        let what =
            "The recommendations of these VerticalPodAutoscalers count as usage, and they change no request here";
        self.about(Code::KindNotModelled, "object", acting.map(|vpa| name(&vpa.metadata)), what);

        let quotas = cluster.quotas.quotas.values().flat_map(|all| all.values()).filter(|quota| quota.bounds_storage());
        let what = "Quotas on storage are not modelled, and refuse no claim";
        self.about(
            Code::KindNotModelled,
            "ResourceQuota",
            BTreeSet::from_iter(quotas.map(|own| name(&own.object.metadata))),
            what,
        );
    }
}
