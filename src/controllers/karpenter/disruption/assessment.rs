//! Whether one node could go, with everything that stands in the way. It asks the disruption methods about a node
//! out of turn, which upstream never does.

use super::blocks::{self, DisruptionBlock};
use super::consolidation::{self, Unconsolidatable};
use super::{Command, Disruptor};
use crate::cluster::{Cluster, NodeId};
use crate::controllers::karpenter::Method;
use crate::controllers::karpenter::provisioning::{Packing, PackingRequest, Provisioner};
use crate::objects::Time;

#[derive(Clone, Debug)]
pub struct Assessment {
    pub node: NodeId,
    /// The most lasting first.
    pub blocks: Vec<DisruptionBlock>,
    /// Where its pods would go, if nothing blocked it; `None` for a node that is already leaving.
    pub packing: Option<Packing>,
    pub outcome: Option<Result<Command, Unconsolidatable>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// A blocked node gets no trial.
    Brief,
    /// Every node gets a trial, which notes why the other nodes refuse each of its pods.
    Full,
}

impl Assessment {
    pub fn command(&self) -> Option<&Command> {
        self.outcome.as_ref().filter(|_| self.blocks.is_empty())?.as_ref().ok()
    }
}

impl Disruptor {
    /// Judges the node by the first method that would remove it, or else by the last that it suits.
    pub fn assess(
        &mut self,
        cluster: &Cluster,
        provisioner: &mut Provisioner,
        node: NodeId,
        now: Time,
        detail: Detail,
    ) -> Assessment {
        self.candidates.catch_up(cluster, &self.settings);
        let candidate = self.candidates.of(node).copied();
        let usual = if candidate.is_some_and(|candidate| candidate.is_empty) {
            Method::Emptiness
        } else {
            Method::SingleNodeConsolidation
        };
        let rotates = |method: &&Method| {
            method.rotates() && candidate.is_some_and(|candidate| candidate.suits(&self.settings, **method, now))
        };
        let rotation = self.settings.rules().methods.iter().find(rotates).copied();
        let mut by = |method| self.assess_by(cluster, provisioner, node, method, now, detail);
        let own = by(usual);
        match rotation.map(by) {
            Some(_) if own.command().is_some() && usual == Method::Emptiness => own,
            Some(rotated) if rotated.command().is_some() || own.command().is_none() => rotated,
            _ => own,
        }
    }

    /// Whether these nodes could go together, which Karpenter asks only of the first few in its order.
    pub fn assess_together(
        &self,
        cluster: &Cluster,
        provisioner: &mut Provisioner,
        nodes: &[NodeId],
        now: Time,
    ) -> Option<Command> {
        let packing = provisioner
            .pack(cluster, &consolidation::request(&self.settings, Method::MultiNodeConsolidation, nodes, now));
        self.judge(cluster, provisioner, Method::MultiNodeConsolidation, nodes, &packing).ok()
    }

    fn assess_by(
        &self,
        cluster: &Cluster,
        provisioner: &mut Provisioner,
        node: NodeId,
        method: Method,
        now: Time,
        detail: Detail,
    ) -> Assessment {
        let settings = &self.settings;
        let (own, pool) =
            (blocks::of_node(cluster, settings, node, method, now), blocks::disruptable_pool(cluster, node).ok());
        let mut blocks: Vec<_> =
            blocks::of_pods(cluster, settings, node, method, now).filter(|_| pool.is_some()).collect();
        let is_temporary = matches!(own, Some(DisruptionBlock::Unsettled(_) | DisruptionBlock::Nominated(_)));
        if let Some(own) = own {
            blocks.insert(if is_temporary { blocks.len() } else { 0 }, own);
        }
        let spent =
            pool.is_some_and(|pool| blocks::allowed_disruptions(cluster, settings, pool, method.reason(), now) == 0);
        blocks.extend(spent.then_some(DisruptionBlock::Budget(method.reason())));

        let (nodes, in_detail) = ([node], detail == Detail::Full);
        let lives_here = |pod| cluster.pods[pod].node == Some(node);
        let request = PackingRequest {
            most_new_nodes: usize::MAX,
            explains: in_detail.then_some(&lives_here),
            ..consolidation::request(settings, method, &nodes, now)
        };
        let is_worth_trying = cluster.nodes[node].is_staying() && (in_detail || blocks.is_empty());
        let packing = is_worth_trying.then(|| provisioner.pack(cluster, &request));
        let outcome = packing.as_ref().map(|packing| match self.judge(cluster, provisioner, method, &nodes, packing) {
            _ if method == Method::Emptiness => Ok(Command::removing(method, nodes.to_vec())),
            Err(Unconsolidatable::NothingCheaper(_)) => Err(Unconsolidatable::NothingCheaper(
                packing
                    .planned
                    .first()
                    .and_then(|planned| consolidation::nearest_miss(cluster.catalog_of(planned.pool), planned)),
            )),
            outcome => outcome,
        });
        Assessment { node, blocks, packing, outcome }
    }
}
