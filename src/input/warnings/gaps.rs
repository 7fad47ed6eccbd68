//! Prices and kinds that the input lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::audit::Audit;
use super::findings::{MissingKinds, Unpriced};
use crate::cluster::{CapacityType, Node, Pool, Price, PriceSource, Purchase, WorkloadKind};
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::input::dump_command;
use crate::objects::keys;

fn singular(kinds: &str) -> &str {
    kinds.strip_suffix(if kinds.ends_with("sses") { "es" } else { "s" }).unwrap_or(kinds)
}

impl Audit<'_> {
    pub(super) fn prices(&mut self) {
        let unpriced =
            self.cluster.live_nodes().map(|(_, node)| node.purchase).filter(|purchase| purchase.price.is_none());
        let describe = |purchase: Purchase| match purchase.instance_type {
            Some(name) if self.cluster.catalog.find(name).is_some() => {
                format!("{name} {} in {}", purchase.capacity_type.name(), purchase.zone.unwrap_or("any zone".into()))
            }
            Some(name) => name.to_string(),
            None => "no instance type label".into(),
        };
        let mut counts = BTreeMap::new();
        unpriced.map(describe).for_each(|what| *counts.entry(what).or_default() += 1);
        if !counts.is_empty() {
            let (nodes, kinds) = (counted(counts.values().sum(), "node"), some_of(counts.keys()));
            self.findings.unpriced = counts.into_iter().map(|(what, nodes)| Unpriced { what, nodes }).collect();
            self.warnings.push(Warning::new(
                Code::NodeUnpriced,
                format!(
                    "Unpriced, and so missing from every cost ({nodes}): {kinds}. Give their prices with --prices."
                ),
            ));
        }
    }

    pub(super) fn derived_prices(&mut self) {
        let nodes = || self.cluster.live_nodes().map(|(_, node)| node);
        let derived = Vec::from_iter(nodes().filter(|node| node.purchase.source == PriceSource::Derived));
        let describe = |bought: Purchase| {
            let name = bought.instance_type.unwrap_or_default();
            match bought.capacity_type {
                _ if bought.is_windows => format!("{name} with Windows"),
                _ if bought.surcharge > Price::ZERO => format!("{name} with its GPUs or fee"),
                CapacityType::Spot => format!("{name} as spot"),
                _ => name.to_string(),
            }
        };
        let (part, whole): (Price, Price) =
            (derived.iter().map(|node| node.price()).sum(), nodes().map(Node::price).sum());
        let what = format!(
            "No list has these prices, so they are derived from related ones ({}, {:.0}% of the cost at the start)",
            counted(derived.len(), "node"),
            100.0 * part.as_f64() / whole.as_f64().max(f64::MIN_POSITIVE)
        );
        let kinds = BTreeSet::from_iter(derived.iter().map(|node| describe(node.purchase)));
        self.warnings.extend(Warning::naming(Code::PriceDerived, &what, kinds));
    }

    /// Has to come after the warnings that it goes by.
    pub(super) fn dump_command(&mut self) {
        // A snapshot may have some objects of a kind, and lack the one that is needed.
        let (mut part, mut lacks_something) = (Vec::new(), false);
        for warning in self.warnings.iter() {
            match warning.code {
                Code::KindMissing | Code::VolumeClaimAssumed | Code::DeschedulerPolicyMissing => {}
                Code::PodNodeMissing => part.push("Node"),
                Code::PriorityClassMissing => part.push("PriorityClass"),
                Code::VolumeClaimMissing => part.extend(["PersistentVolumeClaim", "PersistentVolume"]),
                _ => continue,
            }
            lacks_something = true;
        }
        let named = self.findings.missing_kinds.iter().flat_map(|missing| missing.kinds.split(" for ").next());
        part.extend(named.flat_map(|kinds| kinds.split(" or ")).map(singular));
        self.findings.dump_command = lacks_something.then(|| dump_command::for_missing(self.snapshot, &part));
    }

    pub(super) fn missing_kinds(&mut self) {
        let (snapshot, cluster) = (self.snapshot, self.cluster);
        let lacks_owner =
            |kind| cluster.workloads.values().any(|workload| workload.kind == kind && workload.object.is_none());
        let lacks_class = |of_aks: bool| {
            let is_of_kind = |pool: &&Pool| (pool.claim_spec().node_class_ref.kind == "AKSNodeClass") == of_aks;
            let mut pools = cluster.pools.values().filter(is_of_kind);
            pools.any(|pool| pool.class_name().is_some() && cluster.node_config.class_of(pool).is_none())
        };
        let has_pods = !snapshot.pods.is_empty();
        let is_bare = has_pods && snapshot.deployments.is_empty() && snapshot.replica_sets.is_empty();
        let is_all_groups = self.settings.autoscaler.is_on()
            && snapshot.nodes.iter().all(|node| !node.metadata.labels.has(*keys::NODE_POOL));
        let missing = [
            (snapshot.nodes.is_empty() && has_pods, "Nodes", "the cluster starts empty"),
            (!has_pods && !snapshot.nodes.is_empty(), "Pods", "its nodes start empty"),
            (snapshot.pools.is_empty() && !is_all_groups, "NodePools", "Karpenter neither adds nor removes a node"),
            (
                self.notes.guessed_node_claims > 0,
                "NodeClaims",
                "each of Karpenter's nodes takes its pool's expiry, and none has drifted by its template",
            ),
            (
                lacks_owner(WorkloadKind::Deployment) || lacks_owner(WorkloadKind::ReplicaSet),
                "Deployments or ReplicaSets for some pods",
                "each of those is its own template, and kube-scheduler's default spreading does not apply to it",
            ),
            (
                lacks_owner(WorkloadKind::StatefulSet),
                "StatefulSets for some pods",
                "each of those is its own template, and they start in no order",
            ),
            (
                lacks_owner(WorkloadKind::DaemonSet),
                "DaemonSets for some pods",
                "every new node that their selector and tolerations allow gets one",
            ),
            (lacks_class(true), "AKSNodeClasses for some NodePools", "their new nodes are sized after the pool's own"),
            (
                lacks_class(false),
                "EC2NodeClasses for some NodePools",
                "their new nodes are sized after the pool's own, and may launch in any zone",
            ),
            (snapshot.pdbs.is_empty() && is_bare, "PodDisruptionBudgets", "none holds a node or slows a drain"),
            (
                snapshot.csi_nodes.is_empty() && !cluster.storage.claims.is_empty(),
                "CSINodes",
                "its nodes have no limit on attached volumes",
            ),
        ];
        let missing =
            missing.into_iter().filter(|entry| entry.0).map(|(_, kinds, effect)| MissingKinds { kinds, effect });
        self.findings.missing_kinds = missing.collect();
        self.warnings.extend(
            self.findings.missing_kinds.iter().map(|missing| Warning::new(Code::KindMissing, missing.sentence())),
        );
        let guessed = "The snapshot has no PersistentVolumeClaims or PersistentVolumes: each claim is taken to be a volume in its pod's zone";
        self.about(Code::VolumeClaimAssumed, "claim", &self.notes.guessed_claims, guessed);
        self.about(
            Code::NodeClaimNotLaunched,
            "NodeClaim",
            &self.notes.unlaunched_claims,
            "Not launched yet, and left out",
        );
    }
}
