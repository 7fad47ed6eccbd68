//! Fargate makes a node for a pod, and takes it away with the pod.

use rand::Rng;

use super::World;
use crate::cloud::fargate::COMPUTE_TYPE;
use crate::cluster::{FargateOffer, FargateRefusal, Node, NodeId, Owner, PodId};
use crate::controllers::dice::Purpose;
use crate::sim::journal::{NodeCause, Origin};
use crate::sim::notice::Notice;

impl World {
    /// Chance decides among the zones that have capacity.
    pub fn fargate_offer(&self, pod: PodId) -> Result<FargateOffer, FargateRefusal> {
        let offers = self.cluster.fargate_offers(pod)?;
        let open = Vec::from_iter(offers.iter().filter(|offer| !self.is_sold_out(offer.purchase)));
        self.dice.pick(Purpose::OfferingTie, self.cluster.pods[pod].uid.0, &open).cloned().ok_or(FargateRefusal::NoZone)
    }

    /// The node is paid for only from now, when the pod's images begin to be pulled.
    pub fn place_on_fargate(&mut self, pod: PodId) -> Result<NodeId, FargateRefusal> {
        let offer = self.fargate_offer(pod)?;
        let (name, mut chance) = self.next_node_identity(Owner::Nobody, COMPUTE_TYPE.into());
        let node = Node { rank: chance.next_u64(), ..self.cluster.fargate_node(offer, pod, name) };
        let id = self.add_node(node, Origin::Fargate);
        self.bind(pod, id);
        self.notify(Notice::NodeOpened(id));
        Ok(id)
    }

    pub fn end_fargate_node(&mut self, id: NodeId) {
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            self.remove_with_node(pod, NodeCause::Vacated);
        }
        self.drop_node(id, NodeCause::Vacated);
    }
}
