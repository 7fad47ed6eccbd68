//! When Karpenter provisions: a batch after new pods, and another pass every ten seconds while any wait.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/provisioning/batcher.go and controller.go.

use super::node_claims::{launch, nominate};
use crate::cluster::Limit;
use crate::controllers::karpenter::provisioning::{
    PackingRequest, PodError, Provisioner, Refusal, next_release, pending_pods,
};
use crate::diagnostics::Code;
use crate::objects::{Span, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::Origin;
use crate::sim::notice::Notice;
use crate::sim::world::World;

const RETRY: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug)]
enum State {
    Idle,
    Batching {
        opened: Time,
        closes: Time,
    },
    Retrying {
        at: Time,
    },
    /// The last pass did nothing, and nor will another while the cluster has this version and no protection ends.
    Dormant {
        since: Time,
        version: u64,
        until: Time,
    },
}

#[derive(Clone, Debug)]
pub struct Provisioning {
    pub provisioner: Provisioner,
    state: State,
}

impl Actor for Provisioning {
    fn new(ActorSetup { world, .. }: &mut ActorSetup) -> Self {
        Self { provisioner: Provisioner::new(world.settings.karpenter, world.dice), state: State::Idle }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            Notice::Started => {
                self.provisioner = Provisioner::for_replay(world.settings.karpenter, world.dice);
                if pending_pods(&world.cluster).next().is_some() {
                    self.trigger(world);
                }
            }
            Notice::SettingsChanged => {
                self.provisioner = Provisioner::for_replay(world.settings.karpenter, world.dice);
                self.trigger(world);
            }
            Notice::PodUnschedulable | Notice::NodeLeaving | Notice::NodeCordonChanged | Notice::GroupHandedOver => {
                self.trigger(world)
            }
            _ => {}
        }
    }

    fn due(&self, world: &World) -> Time {
        match self.state {
            State::Batching { closes: at, .. } | State::Retrying { at } => at,
            State::Dormant { version, .. } if version != world.cluster.version() => world.now,
            State::Dormant { until, .. } => until,
            State::Idle => Time::NEVER,
        }
    }

    fn act(&mut self, world: &mut World) {
        self.state = match self.state {
            State::Dormant { since, until, .. } if until <= world.now => {
                State::Retrying { at: since.next_tick(RETRY, until) }
            }
            // A pass comes first at its instant, so the next one is the first to see the change.
            State::Dormant { since, .. } => State::Retrying { at: since.next_tick(RETRY, world.now + Span::micros(1)) },
            _ => self.provision(world),
        };
    }
}

impl Provisioning {
    fn trigger(&mut self, world: &World) {
        let (now, settings) = (world.now, &world.settings.karpenter);
        let opened = if let State::Batching { opened, .. } = self.state { opened } else { now };
        self.state = State::Batching {
            opened,
            closes: (now + settings.batch_idle_duration).min(opened + settings.batch_max_duration),
        };
    }

    /// Returns the state after the pass.
    fn provision(&mut self, world: &mut World) -> State {
        let version = world.cluster.version();
        let packing = self.provisioner.pack(&world.cluster, &PackingRequest::at(world.now));
        nominate(&packing.destinations(), world);
        for (pod, failure) in &packing.failed {
            let (Some(id), PodError::NoPool(refusals)) = (world.cluster.pods[*pod].workload, failure) else { continue };
            for (pool, _) in refusals.iter().filter(|(_, why)| matches!(why, Refusal::Limit(_))) {
                world.hold_back(id, Limit::NodePool(world.cluster.pools[*pool].name));
            }
        }
        for planned in &packing.planned {
            match self.provisioner.launch(&world.cluster, planned) {
                Some(chosen) => _ = launch(&chosen, Origin::Provisioned(planned.pods.len() as u32), world),
                None => {
                    let pool = world.cluster.pools[planned.pool].name;
                    let message =
                        format!("Karpenter planned a node of NodePool {pool}, and no offering could launch it.");
                    world.warn(Code::LaunchFailed, message);
                }
            }
        }
        let cluster = &world.cluster;
        if pending_pods(cluster).next().is_none() && cluster.departing.is_empty() {
            State::Idle
        } else if version == cluster.version() && !cluster.plain {
            State::Dormant { since: world.now, version, until: next_release(cluster, &[], world.now) }
        } else {
            State::Retrying { at: world.now + RETRY }
        }
    }
}
