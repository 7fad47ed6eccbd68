//! Whether a node differs from what its pool would launch.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/nodeclaim/disruption/drift.go`, and
//! aws/karpenter-provider-aws, `pkg/cloudprovider/drift.go`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::pool::DEFAULT_EXPIRY;
use super::{Cluster, NodeClass, NodeId};
use crate::objects::{
    Ec2NodeClassSpec, KubeletConfiguration, Labels, NodeTemplate, SpanOrNever, Sym, Time, fingerprint, json_fingerprint,
};

/// What the API server fills in.
const METADATA_OPTIONS: [(&str, &str); 4] = [
    ("httpEndpoint", "enabled"),
    ("httpProtocolIPv6", "disabled"),
    ("httpPutResponseHopLimit", "1"),
    ("httpTokens", "required"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drift {
    Requirement(Sym),
    Template,
    OfferingGone,
    Class,
    Image,
    SecurityGroups,
    Subnet,
    /// The snapshot says so, and shows no cause.
    Provider,
}

/// What a node got from its class. A part is `None` while it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassMarks {
    pub hash: Option<Sym>,
    pub image: Option<Sym>,
    pub subnet: Option<Sym>,
    pub security_groups: Option<Sym>,
}

/// We cannot compute Karpenter's hash. The one that a dump states stands for the version that it came with.
#[derive(Clone, Debug, Default)]
pub(super) struct Hashes {
    /// Our fingerprint of the first version, and the hash that it came with.
    stated: Option<(u64, Sym)>,
    current: Option<Sym>,
}

impl Hashes {
    pub fn put(&mut self, fingerprint: u64, stated: Option<Sym>) {
        if self.current.is_none() {
            self.stated = stated.map(|hash| (fingerprint, hash));
        }
        let stated = self.stated.filter(|&(first, _)| first == fingerprint).map(|(_, hash)| hash);
        self.current = Some(stated.unwrap_or_else(|| Sym::new(&fingerprint.to_string())));
    }

    pub fn current(&self) -> Option<Sym> {
        self.current
    }
}

fn as_set<T: Serialize>(list: &[T]) -> BTreeSet<u64> {
    list.iter().map(json_fingerprint).collect()
}

fn kubelet_fingerprint(kubelet: Option<&KubeletConfiguration>) -> u64 {
    let mut kubelet = kubelet.cloned().unwrap_or_default();
    kubelet.cluster_dns.sort();
    json_fingerprint(&kubelet)
}

/// All but the requirements, after defaulting, and with lists as sets.
pub(super) fn template_fingerprint(NodeTemplate { metadata, spec }: &NodeTemplate) -> u64 {
    let class = &spec.node_class_ref;
    json_fingerprint(&(
        metadata,
        [as_set(&spec.taints), as_set(&spec.startup_taints)],
        spec.expire_after.unwrap_or(SpanOrNever(Some(DEFAULT_EXPIRY))),
        spec.termination_grace_period,
        [class.kind.non_empty().unwrap_or("EC2NodeClass".into()), class.name],
        kubelet_fingerprint(spec.kubelet.as_deref()),
    ))
}

/// All but the selectors whose findings are compared, after defaulting, and with lists as sets.
pub(super) fn class_fingerprint(spec: &Ec2NodeClassSpec) -> u64 {
    let mut rest = Ec2NodeClassSpec {
        ami_family: Sym::new(&spec.family()),
        ami_selector_terms: [].into(),
        subnet_selector_terms: [].into(),
        security_group_selector_terms: [].into(),
        capacity_reservation_selector_terms: [].into(),
        block_device_mappings: [].into(),
        network_interfaces: [].into(),
        kubelet: None,
        ..spec.clone()
    };
    for (option, value) in METADATA_OPTIONS {
        rest.metadata_options.insert_if_absent(option.into(), value.into());
    }
    let lists = [as_set(&spec.block_device_mappings), as_set(&spec.network_interfaces)];
    json_fingerprint(&(rest, lists, kubelet_fingerprint(spec.kubelet.as_deref())))
}

impl Cluster {
    pub fn drift_of(&self, id: NodeId) -> Option<Drift> {
        let node = &self.nodes[id];
        let (node_claim, pool) = (node.node_claim.as_ref()?, &self.pools[node.pool()?]);
        let requirements = self.catalog.requirements(&Labels::default(), &pool.claim_spec().requirements);
        let is_known_type = node.purchase.instance_type.is_some_and(|name| self.catalog.find(name).is_some());
        if node_claim.pool_hash != pool.hash() {
            Some(Drift::Template)
        } else if let Some(key) = requirements.unmet_by(|key| self.karpenter_label(id, key)) {
            Some(Drift::Requirement(key))
        } else if is_known_type && node.purchase.price.is_none() && self.catalog.cloud.rules().drifts_without_offering()
        {
            Some(Drift::OfferingGone)
        } else {
            self.class_drift(id).or(node_claim.provider_drift.then_some(Drift::Provider))
        }
    }

    pub fn review_drift(&mut self, id: NodeId, now: Time) {
        self.complete_class_marks(id);
        let drifted = self.drift_of(id).is_some();
        self.change_node(id, |node| {
            if let Some(node_claim) = &mut node.node_claim {
                node_claim.drifted_since = drifted.then(|| node_claim.drifted_since.unwrap_or(now));
            }
        });
    }

    fn class_and_marks(&self, id: NodeId) -> Option<(&NodeClass, ClassMarks)> {
        let node = &self.nodes[id];
        Some((self.node_config.node_class(&self.pools[node.pool()?])?, node.node_claim.as_ref()?.class_marks))
    }

    pub(super) fn class_drift(&self, id: NodeId) -> Option<Drift> {
        let (class, marks) = self.class_and_marks(id)?;
        let is_outside = self.nodes[id].purchase.zone.zip(class.zones()).is_some_and(|(own, all)| !all.contains(&own));
        if marks.hash.is_some_and(|hash| Some(hash) != class.hash()) {
            Some(Drift::Class)
        } else if !self.has_current_image(id) {
            Some(Drift::Image)
        } else if marks.security_groups.is_some_and(|set| !class.has_security_groups(set)) {
            Some(Drift::SecurityGroups)
        } else if is_outside || marks.subnet.is_some_and(|subnet| !class.has_subnet(subnet)) {
            Some(Drift::Subnet)
        } else {
            None
        }
    }

    pub(super) fn has_current_image(&self, id: NodeId) -> bool {
        let Some((class, marks)) = self.class_and_marks(id) else { return true };
        let Some(image) = marks.image.filter(|_| !class.object().status.amis.is_empty()) else { return true };
        class.has_image_for_any_type(image) || self.image_for(class, id) == Some(image)
    }

    fn image_for(&self, class: &NodeClass, id: NodeId) -> Option<Sym> {
        let node = &self.nodes[id];
        let catalog = self.catalog_of(node.pool()?);
        let kind = node.purchase.instance_type.and_then(|name| catalog.find(name));
        let of_type = |key| catalog.types[kind?].labels.iter().find(|(own, _)| *own == key)?.1.first().copied();
        class.image_for(catalog, |key| self.karpenter_label(id, key).or_else(|| of_type(key)))
    }

    /// Where nothing tells otherwise, a node is taken to have come from its class as that is when the two first meet.
    pub(super) fn complete_class_marks(&mut self, id: NodeId) {
        let Some((class, marks)) = self.class_and_marks(id).filter(|(_, marks)| marks.security_groups.is_none()) else {
            return;
        };
        let node = &self.nodes[id];
        let image = marks.image.filter(|_| class.knows_its_images()).or_else(|| self.image_for(class, id));
        // If the class names no image for it, any that it names is another. A launch has had one, though.
        let is_of_other_image = node.is_registered() || class.object().status.amis.is_empty();
        let marks = ClassMarks {
            hash: marks.hash.or(class.hash()),
            image: image.or(is_of_other_image.then(|| "other".into())),
            subnet: class.subnet_in(node.purchase.zone, fingerprint(&node.name)),
            security_groups: Some(class.security_groups()),
        };
        self.nodes[id].node_claim.iter_mut().for_each(|node_claim| node_claim.class_marks = marks);
    }
}
