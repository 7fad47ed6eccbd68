//! Sends the script's events when their time comes. Each is carried out by the actor that it concerns.

use super::{Actor, ActorSetup};
use crate::diagnostics::Code;
use crate::objects::Time;
use crate::sim::notice::Notice;
use crate::sim::script::Action;
use crate::sim::world::World;

#[derive(Clone, Debug)]
pub struct ScenarioPlayer {
    events_done: usize,
}

impl Actor for ScenarioPlayer {
    fn new(_: &mut ActorSetup) -> Self {
        Self { events_done: 0 }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let Notice::Event(action) = notice else { return };
        let Action::Set(change) = &**action else { return };
        match world.settings.patched(change) {
            Ok(settings) => {
                world.cluster.set_provider_options(settings.karpenter.provider_options());
                world.settings = settings;
                world.notify(Notice::SettingsChanged);
            }
            Err(cause) => world.warn(Code::PatchNotApplied, format!("A change of settings was not made: {cause}.")),
        }
    }

    fn due(&self, world: &World) -> Time {
        world.script.events.get(self.events_done).map_or(Time::NEVER, |event| world.start + event.at)
    }

    fn act(&mut self, world: &mut World) {
        let action = world.script.action(self.events_done);
        self.events_done += 1;
        world.announce_event(&action);
    }
}
