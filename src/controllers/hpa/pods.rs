//! A workload's pods as an autoscaler counts them, and what each of them uses of a demand.

use smallvec::SmallVec;

use super::{Resource, Signal};
use crate::cluster::{Cluster, Contact, Shape, Workload};
use crate::objects::{PodSpec, ResourceList, ResourceNeeds, Sym};

/// Pods of one shape.
#[derive(Clone, Copy)]
pub(super) struct Alike<'a> {
    pub shape: &'a Shape,
    pub measured: u32,
    /// Pending, or never ready.
    pub unready: u32,
    /// They seem to run, and give no sample, as their node is dead.
    pub missing: u32,
}

/// Without the terminating and the finished ones.
pub struct Pods<'a> {
    pub(super) groups: SmallVec<[Alike<'a>; 2]>,
    pub measured: u32,
    /// As the control plane sees it.
    pub ready: u32,
    pub active: u32,
}

/// The sum over the containers concerned, in thousandths. `None` if one of them leaves it open.
fn stated(
    spec: &PodSpec,
    resource: Resource,
    container: Option<Sym>,
    list: fn(&ResourceNeeds) -> &ResourceList,
) -> Option<i128> {
    let amount = |needs: &ResourceNeeds| list(needs).get(resource.name()).map(|own| i128::from(own.milli()));
    let sidecars = spec.init_containers.iter().filter(|own| own.is_sidecar());
    let mut running = spec.containers.iter().chain(sidecars);
    match container {
        Some(name) => amount(&running.find(|own| own.name == name)?.resources),
        None => spec.resources.as_deref().and_then(amount).or_else(|| running.map(|own| amount(&own.resources)).sum()),
    }
}

impl Alike<'_> {
    pub fn request(&self, signal: Signal) -> Option<i128> {
        let Signal::Resource(resource, container) = signal else { return None };
        stated(self.shape.spec(), resource, container, |needs| &needs.requests)
    }

    /// What one of them uses, if it is asked for `share`.
    pub fn usage(&self, signal: Signal, share: i128) -> i128 {
        let Signal::Resource(Resource::Cpu, container) = signal else { return share };
        stated(self.shape.spec(), Resource::Cpu, container, |needs| &needs.limits)
            .map_or(share, |limit| limit.min(share))
    }
}

/// Products of floats may lie a hair above a whole number.
pub(super) fn whole(milli: f64) -> i128 {
    (milli - 1e-6).ceil().clamp(0.0, 1e24) as i128
}

impl<'a> Pods<'a> {
    pub fn of(cluster: &'a Cluster, workload: &Workload) -> Self {
        let mut all = Self { groups: SmallVec::new(), measured: 0, ready: 0, active: workload.active };
        for pod in workload.pods.iter().map(|&id| &cluster.pods[id]).filter(|pod| pod.is_active()) {
            let shape = &*cluster.shapes[pod.shape];
            if all.groups.last().is_none_or(|last| !std::ptr::eq(last.shape, shape)) {
                all.groups.push(Alike { shape, measured: 0, unready: 0, missing: 0 });
            }
            let Some(group) = all.groups.last_mut() else { continue };
            match pod.contact {
                Contact::Kept if pod.is_ready() => {
                    (group.measured, all.measured) = (group.measured + 1, all.measured + 1)
                }
                Contact::Lost | Contact::NodeDeleted if pod.phase == crate::cluster::Phase::Running => {
                    group.missing += 1
                }
                _ => group.unready += 1,
            }
            all.ready += u32::from(pod.is_ready());
        }
        all
    }

    /// What each measured pod is asked for.
    pub(super) fn share(&self, total: f64) -> i128 {
        (whole(total) + i128::from(self.measured.max(1)) - 1) / i128::from(self.measured.max(1))
    }

    /// What the measured pods use together, in thousandths.
    pub fn used(&self, signal: Signal, total: f64) -> f64 {
        let share = self.share(total);
        let sum: i128 = self.groups.iter().map(|own| i128::from(own.measured) * own.usage(signal, share)).sum();
        total.min(sum as f64)
    }

    /// What the measured pods request together, in thousandths. `None` if one leaves it open.
    pub fn stated_requests(&self, signal: Signal) -> Option<f64> {
        self.groups.iter().map(|own| Some(f64::from(own.measured) * own.request(signal)? as f64)).sum()
    }

    /// What the measured pods hold on their nodes, in millicores or bytes.
    pub fn requested(&self, resource: Resource) -> i64 {
        let each =
            self.groups.iter().map(|own| own.shape.requests.get(resource.name()).saturating_mul(own.measured.into()));
        each.fold(0, i64::saturating_add)
    }
}
