//! How long each workload's pods take from binding to ready, as those of a dump did.

use std::collections::BTreeMap;

use super::revisions::DumpedPod;
use crate::cluster::Cluster;
use crate::objects::{Condition, Span};

/// A pod that became ready later than this has more likely failed a probe in between.
const LONGEST: Span = Span::minutes(20);

impl Cluster {
    /// The median of the pods that never restarted.
    pub(super) fn load_startups(&mut self, pods: &[DumpedPod]) {
        let mut taken = BTreeMap::<_, Vec<Span>>::new();
        for (pod, object) in pods.iter().filter(|(pod, _)| pod.is_ready() && pod.restarts == 0) {
            let since = |kind| Condition::find(&object.status.conditions, kind)?.last_transition_time;
            let span = since("Ready").zip(since("PodScheduled")).map(|(ready, bound)| ready - bound);
            if let Some((workload, span)) = pod.workload.zip(span.filter(|span| (Span::ZERO..=LONGEST).contains(span)))
            {
                taken.entry(workload).or_default().push(span);
            }
        }
        for (id, mut spans) in taken {
            spans.sort_unstable();
            self.workloads[id].startup = spans[(spans.len() - 1) / 2];
        }
    }
}
