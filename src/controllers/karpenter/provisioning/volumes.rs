//! Where Karpenter thinks a pod's volumes let it run, and how it counts attachments.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/volumetopology.go` and
//! `pkg/scheduling/volumeusage.go`.

use smallvec::SmallVec;

use crate::cluster::{ClaimId, Cluster, NodeId, PodId, Requirements, Table};
use crate::controllers::karpenter::Rules;
use crate::objects::{Labels, PersistentVolumeClaim, StorageClass, Sym, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimFault {
    Missing,
    Lost,
    BeingDeleted,
    MissingVolume,
    NotBoundYet,
    NoClass,
    BindsImmediately,
}

fn class_of<'a>(cluster: &'a Cluster, rules: &Rules, claim: &PersistentVolumeClaim) -> Option<&'a StorageClass> {
    match claim.class_name() {
        None if !rules.csi_migration => cluster.storage.default_class(),
        _ => cluster.storage.class_of(claim),
    }
}

pub fn fault(cluster: &Cluster, rules: &Rules, id: ClaimId) -> Option<ClaimFault> {
    let Some(claim) = cluster.storage.claim(id) else { return Some(ClaimFault::Missing) };
    if claim.status.phase == "Lost" {
        Some(ClaimFault::Lost)
    } else if claim.metadata.deletion_timestamp.is_some() {
        Some(ClaimFault::BeingDeleted)
    } else if claim.spec.volume_name.is_empty() {
        class_of(cluster, rules, claim).map_or(Some(ClaimFault::NoClass), |class| {
            (!class.waits_for_consumer()).then_some(ClaimFault::BindsImmediately)
        })
    } else if cluster.storage.volume_of(claim).is_none_or(|volume| volume.metadata.deletion_timestamp.is_some()) {
        Some(ClaimFault::MissingVolume)
    } else {
        (!claim.is_bound()).then_some(ClaimFault::NotBoundYet)
    }
}

/// Requirements of which the node must meet one; none if the pod's volumes leave it free.
pub fn alternatives(cluster: &Cluster, rules: &Rules, pod: PodId) -> Vec<Requirements> {
    let mut all = Vec::new();
    for claim in cluster.pods[pod].claims.iter().filter_map(|&id| cluster.storage.claim(id)) {
        let own = claim_alternatives(cluster, rules, claim);
        if all.is_empty() {
            all = own;
        } else if !own.is_empty() {
            let pairs = || all.iter().flat_map(|a| own.iter().map(move |b| (a, b)));
            let agreeing: Vec<_> = pairs().filter(|(a, b)| a.conflict(b, |_| true).is_none()).collect();
            let joined = |(a, b): (&Requirements, &Requirements)| {
                a.iter().chain(b.iter()).map(|(key, requirement)| (key, requirement.clone())).collect()
            };
            all = if agreeing.is_empty() {
                pairs().take(1).map(joined).collect()
            } else {
                agreeing.into_iter().map(joined).collect()
            };
        }
    }
    all
}

fn claim_alternatives(cluster: &Cluster, rules: &Rules, claim: &PersistentVolumeClaim) -> Vec<Requirements> {
    let no_labels = Labels::default();
    let Some(volume) = cluster.storage.volume_of(claim) else {
        let terms = class_of(cluster, rules, claim).into_iter().flat_map(|class| &class.allowed_topologies);
        return terms.map(|term| cluster.catalog.requirements(&no_labels, &term.match_label_expressions)).collect();
    };
    let is_local = volume.spec.local.is_some() || volume.spec.host_path.is_some();
    let terms = volume.required_nodes().into_iter().flat_map(|required| &required.node_selector_terms);
    let of_term = |term: &crate::objects::NodeSelectorTerm| {
        let needs = term.match_expressions.iter().filter(|need| !(is_local && need.key == *keys::HOSTNAME));
        cluster.catalog.requirements(&no_labels, needs)
    };
    terms.map(of_term).collect()
}

pub fn driver(cluster: &Cluster, rules: &Rules, id: ClaimId) -> Option<Sym> {
    let claim = cluster.storage.claim(id)?;
    let class = || class_of(cluster, rules, claim);
    match (cluster.storage.volume_of(claim), rules.csi_migration) {
        (Some(volume), true) => volume.attachment().map(|attachment| attachment.0),
        (None, true) => class().map(StorageClass::driver),
        (volume, false) => {
            volume.and_then(|volume| Some(volume.spec.csi.as_ref()?.driver)).or_else(|| Some(class()?.provisioner))
        }
    }
}

/// A cache of the drivers that can attach no more to each node, with the versions of its pods and of the given volumes.
#[derive(Debug, Default)]
pub struct ExhaustedDrivers(Table<NodeId, ([u64; 2], SmallVec<[Sym; 1]>)>);

impl ExhaustedDrivers {
    /// It may miss some. Only claims that have their volume are counted, as those keep their driver.
    pub fn on(&mut self, cluster: &Cluster, rules: &Rules, id: NodeId) -> &[Sym] {
        let (node, (known, exhausted)) = (&cluster.nodes[id], self.0.entry(id));
        let versions = [node.allocated.version, cluster.storage.given_version()];
        if std::mem::replace(known, versions) != versions {
            let has_volume = |&claim: &ClaimId| {
                cluster.storage.claim(claim).is_some_and(|claim| cluster.storage.volume_of(claim).is_some())
            };
            let bound = || node.storage.claims.iter().map(|entry| entry.0).filter(has_volume);
            let is_reached = |&&(limited, limit): &&(Sym, u32)| {
                node.storage.claims.len() >= limit as usize
                    && bound().filter(|&claim| driver(cluster, rules, claim) == Some(limited)).count() >= limit as usize
            };
            *exhausted = node.storage.attach_limits.iter().filter(is_reached).map(|limit| limit.0).collect();
        }
        exhausted
    }
}

/// The driver whose limit the node is over, with `more` claims on it.
pub fn over_limit(cluster: &Cluster, rules: &Rules, node: NodeId, more: [&[ClaimId]; 2]) -> Option<Sym> {
    let storage = &cluster.nodes[node].storage;
    let at_most = storage.claims.len() + more[0].len() + more[1].len();
    let is_over = |&&(limited, limit): &&(Sym, u32)| {
        let all = storage.claims.iter().map(|entry| entry.0).chain(more.into_iter().flatten().copied());
        let mut claims: Vec<_> = all.filter(|&claim| driver(cluster, rules, claim) == Some(limited)).collect();
        claims.sort_unstable();
        claims.dedup();
        claims.len() > limit as usize
    };
    storage.attach_limits.iter().filter(|limit| at_most > limit.1 as usize).find(is_over).map(|limit| limit.0)
}
