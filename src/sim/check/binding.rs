//! Every hard constraint, at the moment of binding.

use std::collections::BTreeSet;

use super::books::{Books, PodRecord};
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, NodeId, Phase, PodId};
use crate::controllers::scheduler::Plugin;
use crate::diagnostics::{Code, Warning};
use crate::objects::{Effect, PodAffinityTerm, PodSpec, Port, Sym, Taint, WhenUnsatisfiable, keys};
use crate::sim::Simulation;

struct BindingCheck<'a> {
    books: &'a Books,
    cluster: &'a Cluster,
    id: PodId,
    pod: &'a PodRecord,
    node: NodeId,
}

type Test<'a> = fn(&BindingCheck<'a>) -> bool;

pub fn check(books: &Books, simulation: &Simulation, id: PodId, node: NodeId) -> CheckResult {
    let (cluster, pod) = (simulation.cluster(), &books.pods[id]);
    let tests: [(Plugin, Invariant, Test); 11] = [
        (Plugin::NodeUnschedulable, Invariant::Taints, BindingCheck::respects_cordon),
        (Plugin::TaintToleration, Invariant::Taints, |it| it.books.tolerates(it.cluster, it.pod.spec(), it.node)),
        (Plugin::NodeAffinity, Invariant::NodeAffinity, BindingCheck::meets_node_affinity),
        (Plugin::NodePorts, Invariant::HostPorts, BindingCheck::finds_ports_free),
        (Plugin::NodeResourcesFit, Invariant::Capacity, BindingCheck::fits),
        (Plugin::NodeVolumeLimits, Invariant::AttachLimit, BindingCheck::can_attach),
        (Plugin::VolumeBinding, Invariant::VolumeReach, BindingCheck::reaches_volumes),
        (Plugin::PodTopologySpread, Invariant::Spread, BindingCheck::keeps_spread),
        (Plugin::InterPodAffinity, Invariant::PodAffinity, BindingCheck::finds_company),
        (Plugin::InterPodAffinity, Invariant::PodAntiAffinity, BindingCheck::keeps_apart),
        (Plugin::MaxPerNode, Invariant::MaxPerNode, BindingCheck::is_within_cap),
    ];
    let (binding, profile) =
        (BindingCheck { books, cluster, id, pod, node }, simulation.profiles().serving(pod.spec().scheduler_name));
    let detail = || format!("pod {} was bound to {}", cluster.pod_name(id), cluster.nodes[node].name);
    let mut enabled = tests.into_iter().filter(|test| profile.enabled.has(test.0));
    enabled.try_for_each(|(_, invariant, holds)| require(holds(&binding), invariant, detail))
}

/// Nodes that hold more than they have room for.
pub fn already_broken(books: &Books, cluster: &Cluster) -> Vec<Warning> {
    let overdrawn = |(id, _)| {
        let node = &cluster.nodes[id];
        let mut names = books.residents(id).flat_map(|pod| pod.requests.keys().copied());
        let name = names.find(|&name| books.requested(id, name) > node.allocatable.get(name))?;
        Some(Warning::new(
            Code::NodeOvercommitted,
            format!("In the snapshot, the pods of node {} already request more {name} than it has.", node.name),
        ))
    };
    books.live_nodes().filter_map(overdrawn).collect()
}

fn host_ports(spec: &PodSpec) -> impl Iterator<Item = &Port> {
    let lasting = spec.init_containers.iter().filter(|it| it.is_sidecar()).chain(&spec.containers);
    lasting.flat_map(|container| &container.ports).filter(|port| port.host_port != 0)
}

fn required_terms(spec: &PodSpec, apart: bool) -> &[PodAffinityTerm] {
    let rules =
        spec.affinity.as_ref().and_then(|all| if apart { &all.pod_anti_affinity } else { &all.pod_affinity }.as_ref());
    rules.map_or(&[], |rules| &rules.required)
}

impl BindingCheck<'_> {
    fn label(&self, node: NodeId, key: Sym) -> Option<Sym> {
        self.books.label(self.cluster, node, key)
    }

    fn respects_cordon(&self) -> bool {
        !self.cluster.classes[self.books.nodes[self.node].status.class].cordoned
            || Taint::new(*keys::UNSCHEDULABLE, Effect::NoSchedule).is_tolerated_by(&self.pod.spec().tolerations)
    }

    fn meets_node_affinity(&self) -> bool {
        self.books.meets_affinity(self.cluster, self.pod.spec(), self.node)
            && self.cluster.pods[self.id].pinned.is_none_or(|own| own == self.node)
    }

    fn finds_ports_free(&self) -> bool {
        let protocol = |port: &Port| port.protocol.non_empty().map_or("TCP", Sym::as_str);
        let is_everywhere = |port: &Port| port.host_ip.is_empty() || port.host_ip == "0.0.0.0";
        let clash = |a: &Port, b: &Port| {
            (a.host_port, protocol(a)) == (b.host_port, protocol(b))
                && (a.host_ip == b.host_ip || is_everywhere(a) || is_everywhere(b))
        };
        let taken = || self.books.residents(self.node).flat_map(|other| host_ports(other.spec()));
        !host_ports(self.pod.spec()).any(|own| taken().any(|other| clash(own, other)))
    }

    fn fits(&self) -> bool {
        let free = |name| self.cluster.nodes[self.node].allocatable.get(name) - self.books.requested(self.node, name);
        self.pod.requests.iter().all(|(&name, &amount)| amount == 0 || amount <= free(name))
    }

    fn can_attach(&self) -> bool {
        let storage = &self.cluster.storage;
        let volumes = |pods: &[PodId]| -> BTreeSet<(Sym, Sym)> {
            let claims = pods.iter().flat_map(|&pod| &self.cluster.pods[pod].claims);
            claims.filter_map(|&claim| storage.volume_of(storage.claim(claim)?)?.attachment()).collect()
        };
        let (own, there) = (volumes(&[self.id]), volumes(&self.books.nodes[self.node].pods));
        self.cluster.nodes[self.node].storage.attach_limits.iter().all(|&(driver, limit)| {
            !own.difference(&there).any(|volume| volume.0 == driver)
                || own.union(&there).filter(|volume| volume.0 == driver).count() <= limit as usize
        })
    }

    fn reaches_volumes(&self) -> bool {
        let (storage, node) = (&self.cluster.storage, &self.cluster.nodes[self.node]);
        // The zone of a migrated in-tree volume is looked up under the CSI driver's key.
        let label = |key| {
            let stable = keys::successor(key);
            let translated =
                node.storage.migrated.map(|plugin| if stable == *keys::ZONE { plugin.zone_key } else { stable });
            self.label(self.node, key).or_else(|| self.label(self.node, translated?))
        };
        // A pod that is deleted in the instant of its binding may have taken its claim along.
        let is_gone = self.cluster.pods[self.id].phase == Phase::Gone;
        self.cluster.pods[self.id].claims.iter().all(|&claim| {
            let volume = storage.claim(claim).and_then(|claim| storage.volume_of(claim));
            volume.map_or(is_gone, |volume| volume.required_nodes().is_none_or(|nodes| nodes.matches(node.name, label)))
        })
    }

    fn keeps_spread(&self) -> bool {
        let constraints = &self.pod.spec().topology_spread_constraints;
        let hard = || constraints.iter().filter(|it| it.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule);
        let needed: Vec<_> = hard().map(|constraint| constraint.topology_key).collect();
        hard().all(|constraint| {
            let Some(domain) = self.label(self.node, constraint.topology_key) else { return false };
            let (counts, selector) =
                (self.books.spread(self.cluster, self.pod, constraint, &needed), constraint.label_selector.as_ref());
            let has_enough_domains = counts.len() >= constraint.min_domains.unwrap_or(1) as usize;
            let least = counts.values().min().filter(|_| has_enough_domains).unwrap_or(&0);
            let with_it = counts.get(&domain).unwrap_or(&0)
                + usize::from(self.pod.is_selected(self.pod.blueprint.namespace, selector));
            selector.is_some_and(|it| it.expressions().next().is_none())
                || with_it <= least + constraint.max_skew.max(1) as usize
        })
    }

    fn selects(&self, carrier: &PodRecord, term: &PodAffinityTerm, other: &PodRecord) -> bool {
        let namespace = other.blueprint.namespace;
        let is_in_scope = match &term.namespace_selector {
            None if term.namespaces.is_empty() => namespace == carrier.blueprint.namespace,
            None => term.namespaces.contains(&namespace),
            Some(by_label) => {
                term.namespaces.contains(&namespace) || self.cluster.topology.namespace_matches(namespace, by_label)
            }
        };
        is_in_scope && other.is_selected(namespace, term.label_selector.as_ref())
    }

    fn shares_domain(&self, term: &PodAffinityTerm, other: NodeId) -> bool {
        self.label(self.node, term.topology_key).is_some_and(|own| self.label(other, term.topology_key) == Some(own))
    }

    fn finds_company(&self) -> bool {
        let terms = required_terms(self.pod.spec(), false);
        let is_company = |other: &PodRecord| terms.iter().all(|term| self.selects(self.pod, term, other));
        let company = || self.books.bound_pods().filter(|(other, _)| is_company(other)).map(|(_, node)| node);
        let keys_on = |node| terms.iter().filter(|term| self.label(node, term.topology_key).is_some()).count();
        terms.iter().all(|term| company().any(|node| self.shares_domain(term, node)))
            || (is_company(self.pod) && keys_on(self.node) == terms.len() && company().all(|node| keys_on(node) == 0))
    }

    fn keeps_apart(&self) -> bool {
        let repels = |carrier: &PodRecord, other: &PodRecord, node| {
            let mut terms = required_terms(carrier.spec(), true).iter();
            terms.any(|term| self.shares_domain(term, node) && self.selects(carrier, term, other))
        };
        !self.books.bound_pods().any(|(other, node)| repels(self.pod, other, node) || repels(other, self.pod, node))
    }

    fn is_within_cap(&self) -> bool {
        self.pod.blueprint.per_node_cap().as_ref().is_none_or(|(cap, peers)| {
            let is_peer =
                |other: &&PodRecord| other.is_active() && other.is_selected(self.pod.blueprint.namespace, Some(peers));
            self.books.residents(self.node).filter(is_peer).count() < *cap as usize
        })
    }
}
