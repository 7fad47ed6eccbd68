//! The answer of `inspect` for a fleet: the whole, and then each member that has a snapshot.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::diagnostics::counted;
use crate::input::Loaded;
use crate::objects::{Sym, Time};
use crate::report::inspect::{Inspection, at_price};
use crate::report::text::{Page, printable};
use crate::report::{Answer, usage};
use crate::sim::fleet::picture::{FleetPicture, FleetState, MemberState};
use crate::sim::observer::publish;
use crate::sim::pricing::Pricing;

#[derive(Serialize)]
pub struct FleetInspection {
    now: Time,
    bindings: usize,
    state: FleetState,
    #[serde(flatten)]
    pricing: Pricing,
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
        let state = picture.state(fleet.start());
        let pricing = Pricing::of_moment(&state.total, spec.currency());
        Ok(Self { now: fleet.start(), bindings: picture.bindings.len(), state, pricing, clusters })
    }
}

impl Answer for FleetInspection {
    fn render(&self, page: &mut Page) {
        let FleetState { total, desired_replicas, running_replicas, clusters } = &self.state;
        page.say(self.pricing.qualify(format_args!(
            "At {}: {} with {}{}. {} run {running_replicas} of {desired_replicas} replicas.",
            self.now,
            counted(clusters.len(), "cluster"),
            counted(total.nodes as usize, "node"),
            at_price(&self.pricing, total.cost_per_hour),
            counted(self.bindings, "binding"),
        )));
        if total.involves_gpus() {
            page.say(usage::tell_requested(total));
        }
        let row = |(name, member): (&Sym, &MemberState)| {
            let has_snapshot = self.clusters.contains_key(name);
            [
                name.to_string(),
                member.status.name().into(),
                if has_snapshot { member.nodes.to_string() } else { "summary".into() },
                member.hourly_status.cell(member.cost_per_hour),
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
