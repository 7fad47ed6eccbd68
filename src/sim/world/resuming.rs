//! The world's own part of what a saved snapshot has under way: prices, shortages, dead nodes and deletions.

use super::{Death, Recovery, World};
use crate::cluster::{OfferingSelector, Purchase, Stage, WorkloadKind};
use crate::objects::Span;
use crate::sim::underway::{ChangedPrice, DeadNode, Underway, ZoneDown};

impl World {
    pub fn save(&self, underway: &mut Underway) {
        let (cluster, catalog) = (&self.cluster, &self.cluster.catalog);
        for (zonal, kind) in OfferingSelector::default().within(catalog) {
            let zonal = &catalog.zonal_offerings[zonal];
            let (instance_type, price) = (Some(catalog.types[kind].name), zonal.prices[kind]);
            let now = Purchase {
                instance_type,
                zone: Some(zonal.zone),
                capacity_type: zonal.capacity_type,
                price,
                ..Purchase::default()
            };
            if let Some(price) = price.filter(|_| price != self.script.origin().list_price(now)) {
                underway.prices.push(ChangedPrice { offering: OfferingSelector::of(now), price });
            }
        }
        (underway.managed_by, underway.groups) = (cluster.managed_by, cluster.saved_groups());
        let slow = cluster.workloads.values().filter(|own| own.startup > Span::ZERO && !own.deleted);
        underway.startups = slow.map(|own| ((own.kind.name().into(), own.namespace, own.name), own.startup)).collect();
        underway.shortages = self.shortages.iter().map(|shortage| shortage.saved()).collect();
        underway.api_outages = self.outages.api_down.iter().map(|(&zone, &until)| ZoneDown::new(zone, until)).collect();
        for (&id, &Death { since, recovery }) in &self.outages.dead {
            let (name, comes_back) = (cluster.nodes[id].name, recovery == Recovery::WithOutage);
            underway.dead_nodes.push(DeadNode { name, since, comes_back });
        }
        underway.deletions =
            self.deletions.iter().map(|(&id, deletion)| (cluster.nodes[id].name, deletion.cause)).collect();
    }

    /// Before the snapshot is announced.
    pub fn resume(&mut self, underway: &Underway) {
        self.cluster.managed_by = underway.managed_by.or(self.cluster.managed_by);
        if !underway.prices.is_empty() {
            self.cluster.set_prices(underway.prices.iter().map(|changed| (changed.offering, changed.price)));
            for id in self.cluster.nodes.ids() {
                let price = self.cluster.list_price(self.cluster.nodes[id].purchase);
                self.cluster.change_node(id, |node| node.purchase.price = price);
            }
        }
        for &((kind, namespace, name), startup) in &underway.startups {
            if let Some(id) = self.cluster.find_workload(WorkloadKind::named(kind), namespace, name) {
                self.cluster.change_workload(id, |workload| workload.startup = startup);
            }
        }
        underway.shortages.iter().for_each(|&shortage| self.add_shortage(shortage.into()));
        underway.api_outages.iter().for_each(|outage| self.take_api_down(outage.zone, outage.end()));
        for &DeadNode { name, since, comes_back } in &underway.dead_nodes {
            let recovery = if comes_back { Recovery::WithOutage } else { Recovery::Never };
            if let Some(id) =
                self.cluster.find_node(name).filter(|&id| self.cluster.nodes[id].stage == Stage::Initialized)
            {
                self.adopt_dead_node(id, Death { since: since.min(self.now), recovery });
            }
        }
    }
}
