//! The answer of `inspect` for a fleet: the whole, and then each member that has a snapshot.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnostics::counted;
use crate::input::Loaded;
use crate::objects::{Sym, Time};
use crate::report::inspect::Inspection;
use crate::report::text::{Page, printable};
use crate::report::{Answer, usage};
use crate::sim::fleet::picture::{FleetPicture, FleetState, MemberState};
use crate::sim::observer::publish;

#[derive(Serialize)]
pub struct FleetInspection {
    now: Time,
    bindings: usize,
    state: FleetState,
    clusters: BTreeMap<Sym, Inspection>,
}

impl FleetInspection {
    pub fn of(Loaded { fleet, spec }: &mut Loaded) -> anyhow::Result<Self> {
        let (mut whole, mut picture) = (fleet.clone(), FleetPicture::new(fleet));
        whole.take_stock();
        publish(&mut whole, &mut picture, &mut [])?;
        let mut clusters = BTreeMap::new();
        for (&id, inputs) in &spec.members {
            let member = &mut fleet.members[id];
            clusters.extend(member.simulation.as_mut().map(|own| (member.name, Inspection::of(own, inputs))));
        }
        Ok(Self { now: fleet.start(), bindings: picture.bindings.len(), state: picture.state(fleet.start()), clusters })
    }
}

impl Answer for FleetInspection {
    fn render(&self, page: &mut Page) {
        let FleetState { total, desired_replicas, running_replicas, clusters } = &self.state;
        page.say(format_args!(
            "At {}: {} with {} at {} an hour, {:.0} a month. {} run {running_replicas} of {desired_replicas} replicas.",
            self.now,
            counted(clusters.len(), "cluster"),
            counted(total.nodes as usize, "node"),
            total.cost_per_hour,
            total.cost_per_hour.monthly(),
            counted(self.bindings, "binding"),
        ));
        if total.involves_gpus() {
            page.say(usage::tell_requested(total));
        }
        let row = |(name, member): (&Sym, &MemberState)| {
            let has_snapshot = self.clusters.contains_key(name);
            let is_priced = has_snapshot || member.cost_per_hour > Default::default();
            [
                name.to_string(),
                member.status.name().into(),
                if has_snapshot { member.nodes.to_string() } else { "summary".into() },
                if is_priced { member.cost_per_hour.to_string() } else { "unpriced".into() },
                format!("{} of {}", member.running_replicas, member.replicas),
            ]
        };
        page.table(["cluster", "status", ">nodes", ">cost/h", ">replicas"], clusters.iter().map(row));
        for (name, inspection) in &self.clusters {
            page.say(format_args!("== Cluster {} ==", printable(name)));
            inspection.render(page);
        }
    }
}
