//! Fargate's nodes, each of which is made for one pod and billed by that pod's size.

use std::collections::BTreeMap;

use super::{
    Blueprint, CapacityType, Cluster, EquivalenceClass, Node, NodeId, NodeMatch, PodId, PriceSource, Purchase,
    Resources, ShapeId, Stage,
};
use crate::cloud::fargate::{COMPUTE_TYPE, Rates, SCHEDULER, Size, YARDSTICKS};
use crate::objects::{self, Effect, Labels, Sym, Taint, keys};

/// Why Fargate makes no node for a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FargateRefusal {
    TooLarge,
    Device(Sym),
    HostNetwork,
    UnboundClaim,
    Affinity,
    NoZone,
}

/// A node that Fargate could make for a pod.
#[derive(Clone, Debug)]
pub struct FargateOffer {
    pub purchase: Purchase,
    size: Size,
    class: EquivalenceClass,
}

impl std::fmt::Display for FargateRefusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::TooLarge => f.write_str("it asks for more than Fargate's largest size"),
            Self::Device(name) => write!(f, "Fargate has no {name}"),
            Self::HostNetwork => f.write_str("Fargate allows neither the host's network nor its ports"),
            Self::UnboundClaim => f.write_str("one of its claims is not bound, and Fargate provisions no volumes"),
            Self::Affinity => f.write_str("no node of Fargate's has the labels that it asks for"),
            Self::NoZone => f.write_str("no zone that suits it has capacity"),
        }
    }
}

impl EquivalenceClass {
    pub fn is_fargate(&self) -> bool {
        self.labels.get(*keys::COMPUTE_TYPE).is_some_and(|value| value == COMPUTE_TYPE)
    }
}

impl Node {
    /// What the kubelet reports is the size of a larger machine, of which the pod may use and is billed only its own.
    fn fit_to(&mut self, size: Size, requests: &Resources) {
        let mut room = requests.clone();
        (room.cpu, room.memory, room.pods) = (room.cpu.max(size.cpu), room.memory.max(size.memory), 1);
        (self.capacity, self.allocatable) = (room.clone(), room);
    }
}

impl Cluster {
    /// The shape as EKS's webhook leaves it.
    pub fn moved_to_fargate(&mut self, shape: ShapeId) -> ShapeId {
        if self.shapes[shape].is_on_fargate {
            return shape;
        }
        let mut blueprint = Blueprint::clone(&self.shapes[shape].blueprint);
        blueprint.spec.scheduler_name = SCHEDULER.into();
        self.intern_shape(blueprint)
    }

    /// `None` for any other node, and for one whose pod the snapshot lacks.
    pub fn fargate_size(&self, node: NodeId) -> Option<Size> {
        Size::named(&self.nodes[node].purchase.instance_type.filter(|_| self.class_of(node).is_fargate())?)
    }

    /// Sizes and prices the snapshot's nodes of Fargate by their pods. Only a node whose pod is still there has a slot.
    pub(super) fn load_fargate(&mut self, pods: &[(PodId, &objects::Pod)]) {
        let is_vacant = |&id: &NodeId| self.class_of(id).is_fargate() && self.nodes[id].allocated.pods.is_empty();
        for id in Vec::from_iter(self.registered_nodes().filter(is_vacant)) {
            self.change_node(id, |node| node.allocatable.pods = 0);
        }
        let mut newest = BTreeMap::new();
        for &(pod, object) in pods {
            let (requests, node) = (self.shape_of(pod).requests.clone(), self.pods[pod].node);
            if let Some(workload) = self.pods[pod].workload {
                let created = newest.entry(workload).or_insert(self.pods[pod].created);
                *created = self.pods[pod].created.max(*created);
            }
            let stated = object.metadata.annotations().capacity_provisioned.and_then(|text| Size::parse(&text));
            let node = node.filter(|&node| self.class_of(node).is_fargate());
            let Some((id, size)) = node.zip(stated.or(Size::holding(&requests))) else { continue };
            let purchase = self.fargate_purchase(size, self.class_of(id));
            self.change_node(id, |node| {
                node.fit_to(size, &requests);
                (node.purchase, node.allocatable.pods) = (purchase, node.allocated.pods.len() as i64);
            });
        }
        // A workload that has since left Fargate has a newer pod elsewhere.
        for (id, created) in newest {
            let has_left = |&pod: &PodId| !self.shape_of(pod).is_on_fargate && self.pods[pod].created > created;
            self.workloads[id].is_on_fargate = !self.workloads[id].pods.iter().any(has_left);
        }
    }

    /// A price that the user gives for the pool `fargate` or a label comes first.
    fn fargate_purchase(&self, size: Size, class: &EquivalenceClass) -> Purchase {
        let (listing, zone) = (&self.catalog.listing, class.label_or_beta(*keys::ZONE));
        let is_chosen = |choice: NodeMatch| match choice {
            NodeMatch::Pool(pool) => pool == COMPUTE_TYPE,
            NodeMatch::Label(key, value) => class.labels.get(key).is_some_and(|own| value.unwrap_or(own) == own),
            NodeMatch::Unpriced => false,
        };
        let given = listing.of_chosen_nodes.iter().rfind(|(choice, _)| is_chosen(*choice));
        let region = listing.region.or(zone.map(|zone| zone.trim_end_matches(char::is_alphabetic).into()));
        let listed = region.and_then(Rates::of_region).filter(|_| listing.currency == "USD");
        let ratio = || {
            YARDSTICKS.iter().find_map(|&(name, usual)| {
                Some(
                    self.catalog.price(self.catalog.find(name.into())?, None, CapacityType::OnDemand)?.as_f64() / usual,
                )
            })
        };
        let (price, source) = match (given, listed) {
            (Some((_, rates)), _) => {
                let mut billed = Resources::default();
                (billed.cpu, billed.memory) = (size.cpu, size.memory);
                (Some(rates.of(CapacityType::OnDemand, &billed)), PriceSource::Fixed)
            }
            (None, Some(rates)) => (rates.price(size), PriceSource::Fixed),
            (None, None) => {
                (ratio().and_then(|ratio| Some(Rates::US_EAST_1.price(size)?.scaled(ratio))), PriceSource::Derived)
            }
        };
        Purchase {
            instance_type: Some(size.name()),
            zone,
            capacity_type: CapacityType::OnDemand,
            price,
            source,
            ..Purchase::default()
        }
    }

    /// One for each zone that suits the pod. Fargate heeds neither spread constraints nor affinity between pods.
    pub fn fargate_offers(&self, id: PodId) -> Result<Vec<FargateOffer>, FargateRefusal> {
        let (shape, storage) = (self.shape_of(id), &self.storage);
        let size = Size::holding(&shape.requests).ok_or(FargateRefusal::TooLarge)?;
        if let Some((device, _)) = shape.requests.extended().next() {
            return Err(FargateRefusal::Device(device));
        }
        if shape.spec().host_network || !shape.ports.is_empty() {
            return Err(FargateRefusal::HostNetwork);
        }
        let is_bound =
            |&claim| storage.claim(claim).is_some_and(|claim| claim.is_bound() && storage.volume_of(claim).is_some());
        if !self.pods[id].claims.iter().all(is_bound) {
            return Err(FargateRefusal::UnboundClaim);
        }
        let zones = BTreeMap::from_iter(self.catalog.zonal_offerings.values().map(|zonal| (zonal.zone, &zonal.labels)));
        let mut offers = Vec::new();
        for of_zone in zones.into_values() {
            let class = fargate_class(of_zone);
            if self.placements[shape.placement].judge(&class, Sym::default(), None).affinity_met {
                offers.push(FargateOffer { purchase: self.fargate_purchase(size, &class), size, class });
            }
        }
        if offers.is_empty() { Err(FargateRefusal::Affinity) } else { Ok(offers) }
    }

    /// Ready for the pod, and not yet in the cluster.
    pub fn fargate_node(&mut self, offer: FargateOffer, pod: PodId, name: Sym) -> Node {
        let mut node = Node::new(name, self.intern_class(offer.class), offer.purchase);
        (node.stage, node.ready) = (Stage::Initialized, true);
        node.fit_to(offer.size, &self.shape_of(pod).requests);
        node
    }
}

fn fargate_class(of_zone: &Labels) -> EquivalenceClass {
    let mut labels: Labels = of_zone.iter().filter(|(key, _)| [*keys::ZONE, *keys::REGION].contains(key)).collect();
    labels.extend([
        (*keys::COMPUTE_TYPE, COMPUTE_TYPE.into()),
        (*keys::ARCH, "amd64".into()),
        (*keys::OS, "linux".into()),
    ]);
    for (beta, stable) in keys::beta_labels() {
        labels.extend(labels.get(stable).map(|value| (beta, value)));
    }
    let taint = Taint { value: COMPUTE_TYPE.into(), ..Taint::new(*keys::COMPUTE_TYPE, Effect::NoSchedule) };
    EquivalenceClass { labels, taints: vec![taint], cordoned: false }
}
