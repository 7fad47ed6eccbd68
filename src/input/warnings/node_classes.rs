//! What new nodes are, or cost, beyond what Karpenter and the prices know.

use std::collections::BTreeSet;

use super::audit::Audit;
use crate::cloud::{Cloud, aws};
use crate::cluster::{NodeClass, Pool};
use crate::diagnostics::{Code, Warning};
use crate::objects::Sym;

impl Audit<'_> {
    pub(super) fn node_classes(&mut self) {
        let classes = || self.cluster.node_config.node_classes.values();
        let assumptions = Vec::from_iter(classes().filter_map(NodeClass::assumption));
        let mut unmodelled = Vec::new();
        for class in classes().map(NodeClass::object) {
            let fields = [
                ("capacityReservationSelectorTerms", !class.spec.capacity_reservation_selector_terms.is_empty()),
                ("placementGroupSelector", class.spec.placement_group_selector.is_some()),
                ("networkInterfaces", !class.spec.network_interfaces.is_empty()),
                ("cpuOptions", !class.spec.cpu_options.is_empty()),
            ];
            for (field, _) in fields.into_iter().filter(|&(_, is_set)| is_set) {
                unmodelled.push(format!("{field} of {}", class.metadata.name));
            }
        }
        for class in classes().filter_map(NodeClass::aks).filter(|class| class.spec.security != Default::default()) {
            unmodelled.push(format!("security of {}", class.metadata.name));
        }
        self.warnings.extend(assumptions.into_iter().map(|message| Warning::new(Code::NodeClassAssumed, message)));
        let what = "These fields of node classes neither narrow nor change the types on offer";
        self.warnings.extend(Warning::naming(Code::NodeClassFieldsIgnored, what, unmodelled));
        let has_other_kind = |pool: &&Pool| {
            let class = &pool.claim_spec().node_class_ref;
            !class.name.is_empty()
                && pool.class_name().is_none()
                && !pool.is_auto_mode()
                && class.kind != "KWOKNodeClass"
        };
        let pools = self.cluster.pools.values().filter(has_other_kind).map(|pool| pool.name);
        let what = "Their kind of node class is not read, so new nodes are sized after the pool's own, and no class drifts them";
        self.about(Code::NodeClassAssumed, "NodePool", pools, what);
        self.unknown_devices();
        if self.cluster.catalog.cloud != Cloud::Kwok {
            self.dedicated_instances();
        }
    }

    fn unknown_devices(&mut self) {
        let cluster = self.cluster;
        let asked = BTreeSet::from_iter(
            cluster.shapes.values().flat_map(|shape| shape.requests.extended()).map(|(name, _)| name),
        );
        let mut shown = BTreeSet::new();
        for (_, node) in cluster.live_nodes() {
            let names = node.allocatable.extended().map(|(name, _)| name).filter(|name| asked.contains(name));
            shown.extend(names.filter_map(|name| Some((node.pool()?, name))));
        }
        shown.retain(|&(pool, name)| {
            cluster.catalog_of(pool).types.values().all(|kind| kind.allocatable.get(name) == 0)
        });
        self.about(
            Code::DeviceUnknownToKarpenter,
            "resource",
            BTreeSet::from_iter(shown.into_iter().map(|(_, name)| name)),
            "Pods ask for these and a pool's nodes have them, but Karpenter launches no node for them unless a NodeOverlay declares them",
        );
    }

    fn dedicated_instances(&mut self) {
        let cluster = self.cluster;
        let has_nodes =
            |key, value: Sym| cluster.registered_classes().any(|(_, class)| class.label_or_beta(key) == Some(value));
        let (tenancy, dedicated) = (aws::label_key("tenancy"), Sym::new("dedicated"));
        let is_dedicated = |pool: &Pool| !pool.requirements.allows(tenancy, "default".into());
        let is_selected = cluster.placements.values().any(|placement| {
            let terms = placement.required().into_iter().flat_map(|required| &required.node_selector_terms);
            let mut needs = terms.flat_map(|term| &term.match_expressions);
            placement.node_selector.get(tenancy) == Some(dedicated)
                || needs.any(|need| need.key == tenancy && !need.admits(Some("default".into())))
        });
        if has_nodes(tenancy, dedicated) || is_selected || cluster.pools.values().any(is_dedicated) {
            let message = "Dedicated instances get the price of shared ones, and no fee for the region.";
            self.warnings.push(Warning::new(Code::DedicatedPricedAsShared, message));
        }
    }
}
