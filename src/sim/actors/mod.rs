//! Everything that acts on a cluster: controllers, the cloud, and the user of the scenario.
//!
//! An actor owns its state and timers, and never calls another. To add one, give it a file here and a line in the list.

pub mod autoscaler;
mod cloud;
mod cron_jobs;
mod daemon_sets;
mod descheduler;
mod jobs;
pub mod karpenter;
mod kubectl;
mod kubelet;
mod node_groups;
mod node_lifecycle;
pub mod pod_autoscalers;
mod pod_gc;
mod run_once;
mod scenario;
mod scheduler;
mod taint_eviction;
mod trace;
mod workloads;

use super::notice::Notice;
use super::underway::Underway;
use super::world::World;
use crate::cluster::BuildNotes;
use crate::controllers::descheduler::Policy;
use crate::controllers::scheduler::Profiles;
use crate::objects::Time;

/// What actors are made from.
pub struct ActorSetup<'a> {
    pub world: &'a mut World,
    pub notes: &'a BuildNotes,
    /// Empty unless the snapshot is a saved one.
    pub underway: &'a Underway,
    pub profiles: &'a Profiles,
    pub policy: Option<&'a Policy>,
}

pub trait Actor: Clone {
    fn new(setup: &mut ActorSetup) -> Self;

    /// It may answer at once, or make itself due.
    fn observe(&mut self, _notice: &Notice, _world: &mut World) {}

    /// When it next has something to do. Any time up to `world.now` means at once.
    fn due(&self, _world: &World) -> Time {
        Time::NEVER
    }

    /// Does one thing that is due. Afterwards the actors before it in the list go first again.
    fn act(&mut self, _world: &mut World) {}

    /// Adds what it has under way and the objects of a saved snapshot do not tell. `new` takes that up again.
    fn save(&self, _world: &World, _underway: &mut Underway) {}
}

/// A closed set of plain fields, so that a clone is a deep copy and every call is static.
macro_rules! actors {
    ($($field:ident: $actor:ty,)*) => {
        #[derive(Clone, Debug)]
        pub struct Actors {
            $(pub $field: $actor,)*
        }

        impl Actors {
            pub fn new(setup: &mut ActorSetup) -> Self {
                Self { $($field: Actor::new(setup),)* }
            }

            pub fn save(&self, world: &World, underway: &mut Underway) {
                $(self.$field.save(world, underway);)*
            }

            pub fn next_due(&self, world: &World) -> Time {
                Time::NEVER $(.min(self.$field.due(world)))*
            }

            /// Lets the first actor that is due act. Returns false if none is.
            pub fn take_turn(&mut self, world: &mut World) -> bool {
                $(if self.$field.due(world) <= world.now {
                    self.$field.act(world);
                } else)* {
                    return false;
                }
                self.hear_notices(world);
                true
            }

            fn observe(&mut self, notice: &Notice, world: &mut World) {
                $(self.$field.observe(notice, world);)*
            }
        }
    };
}

// At one instant they take their turns in this order, and in this order they hear each notice.
actors! {
    provisioning: karpenter::Provisioning,
    scenario: scenario::ScenarioPlayer,
    trace: trace::TracePlayer,
    kubelet: kubelet::Kubelet,
    jobs: jobs::Jobs,
    cron_jobs: cron_jobs::CronJobs,
    run_once: run_once::RunOnce,
    startup: cloud::Startup,
    fargate: cloud::Fargate,
    expiration: karpenter::Expiration,
    orchestration: karpenter::Orchestration,
    termination: karpenter::Termination,
    pod_events: karpenter::PodEvents,
    supply: cloud::Supply,
    node_lifecycle: node_lifecycle::NodeLifecycle,
    taint_eviction: taint_eviction::TaintEviction,
    pod_gc: pod_gc::PodGarbageCollector,
    instance_status: karpenter::InstanceStatus,
    spot: cloud::Spot,
    node_groups: node_groups::NodeGroups,
    group_drains: node_groups::GroupDrains,
    kubectl: kubectl::Kubectl,
    daemon_sets: daemon_sets::DaemonSets,
    workloads: workloads::Workloads,
    scheduler: scheduler::KubeScheduler,
    descheduler: descheduler::Descheduler,
    disruption: karpenter::Disruption,
    autoscaler: autoscaler::ClusterAutoscaler,
    // It stays the last, as it sets `World::last_turn`.
    pod_autoscalers: pod_autoscalers::PodAutoscalers,
}

impl Actors {
    /// Notices are heard in the order in which they were sent, and all that follows from one comes before the next.
    pub fn hear_notices(&mut self, world: &mut World) {
        world.notices.reverse();
        while let Some(notice) = world.notices.pop() {
            let waiting = world.notices.len();
            self.observe(&notice, world);
            world.notices[waiting..].reverse();
        }
    }
}
