//! Why Karpenter finds no node for a pod.

use std::collections::BTreeSet;

use super::{domain, volume};
use crate::cluster::{Cluster, PodId, PoolId, Requirement, Resources, is_gpu};
use crate::controllers::karpenter::provisioning::{ClaimFault, PodError, Refusal, TopologyType, Unsupported};
use crate::diagnostics::counted;
use crate::objects::{Sym, keys};
use crate::report::text::amount;
use crate::sim::Simulation;

pub fn failure(simulation: &Simulation, pod: PodId, failure: &PodError) -> String {
    let cluster = simulation.cluster();
    match failure {
        PodError::Unsupported(Unsupported::NamesNode) => {
            "it asks for a node by name, which no new node can have".into()
        }
        PodError::Unsupported(Unsupported::ExcludesNodePools) => {
            "it requires a node without the label karpenter.sh/nodepool".into()
        }
        PodError::Claim(claim, fault) => format!("its claim {} {}", cluster.claim_name(*claim), claim_fault(*fault)),
        PodError::NoPool(refusals) if refusals.is_empty() => "there is no NodePool".into(),
        PodError::NoPool(refusals) => unknown_label(simulation, pod).unwrap_or_else(|| {
            let mut refusals = refusals.to_vec();
            refusals.sort_by_key(|&(_, why)| (!is_for_gpus(why), matches!(why, Refusal::Taint(_))));
            let of_pool = |&(pool, why): &(PoolId, Refusal)| {
                format!("in pool {}, {}", cluster.pools[pool].name, refusal(simulation, pod, Some(pool), why))
            };
            refusals.iter().map(of_pool).collect::<Vec<_>>().join("; ")
        }),
    }
}

/// Why the nodes that exist refuse a pod.
pub fn existing_refusals(simulation: &Simulation, pod: PodId, refusals: &[(Refusal, u32)]) -> String {
    let mut refusals = refusals.to_vec();
    refusals.sort_by_key(|&(why, _)| !is_for_gpus(why));
    let parts = refusals.iter().map(|&(why, nodes)| {
        format!("on {}, {}", counted(nodes as usize, "node"), refusal(simulation, pod, None, why))
    });
    if refusals.is_empty() { "there is no other node".into() } else { parts.collect::<Vec<_>>().join("; ") }
}

fn is_for_gpus(why: Refusal) -> bool {
    matches!(why, Refusal::Resource(name) | Refusal::TooLarge(Some(name)) | Refusal::Limit(name) if is_gpu(name))
}

fn claim_fault(fault: ClaimFault) -> &'static str {
    match fault {
        ClaimFault::Missing => "does not exist",
        ClaimFault::Lost => "has lost its volume",
        ClaimFault::BeingDeleted => "is being deleted",
        ClaimFault::MissingVolume => "names a volume that does not exist",
        ClaimFault::NotBoundYet => "is not fully bound to its volume",
        ClaimFault::NoClass => "is unbound and has no known storage class",
        ClaimFault::BindsImmediately => "is unbound, and its class does not wait for a pod",
    }
}

/// A label that the pod requires and nothing offers, which is often a typo.
fn unknown_label(simulation: &Simulation, pod: PodId) -> Option<String> {
    let cluster = simulation.cluster();
    let offered = |key: Sym| -> BTreeSet<Sym> {
        let of_pools =
            cluster.pools.values().filter_map(|pool| pool.requirements.get(key)?.listed()).flatten().copied();
        of_pools
            .chain(cluster.registered_classes().filter_map(|(_, class)| class.labels.get(key)))
            .chain(cluster.catalog.label_values(key))
            .collect()
    };
    let nearest = |to: Sym, among: BTreeSet<Sym>| {
        let distance = |other: &Sym| strsim::damerau_levenshtein(&to.to_lowercase(), &other.to_lowercase());
        among.into_iter().min_by_key(distance).filter(|other| distance(other) <= 2.min(to.len() / 2))
    };
    simulation.requirements_of(pod)?.iter().filter(|entry| entry.0 != *keys::HOSTNAME).find_map(|(key, wanted)| {
        let (value, known) = (*wanted.listed()?.first()?, offered(key));
        let is_open =
            cluster.pools.values().filter_map(|pool| pool.requirements.get(key)).any(|own| own.agrees_with(wanted));
        let all_keys = || {
            cluster
                .pools
                .values()
                .flat_map(|pool| pool.requirements.iter().map(|entry| entry.0))
                .filter(|&other| other != key)
                .collect()
        };
        let guess = if known.is_empty() {
            nearest(key, all_keys()).map(|key| (key, value))
        } else {
            nearest(value, known.clone()).map(|value| (key, value))
        };
        let hint = guess.map(|(key, value)| format!(" (a typo for {key}={value}?)")).unwrap_or_default();
        (!is_open && !known.iter().any(|&value| wanted.has(value)))
            .then(|| format!("it requires {key}={wanted}, which no pool and no node has{hint}"))
    })
}

/// Of a pool's new node, or with no pool of an existing one.
pub fn refusal(simulation: &Simulation, pod: PodId, pool: Option<PoolId>, why: Refusal) -> String {
    let (cluster, requests) = (simulation.cluster(), &simulation.cluster().shape_of(pod).requests);
    let wanted = |key| simulation.requirements_of(pod).and_then(|all| all.get(key));
    match why {
        Refusal::Taint(taint) => format!("it does not tolerate the taint {taint}"),
        Refusal::Port(port) => format!("host port {}/{} is taken", port.port, port.protocol),
        Refusal::Requirement(key) => {
            let offered = pool.map(|pool| {
                cluster.pools[pool].requirements.get(key).map_or("no such label".into(), Requirement::to_string)
            });
            let offered = offered.map(|offered| format!(", and the pool has {offered}")).unwrap_or_default();
            wanted(key)
                .map_or(format!("it prefers another {key}"), |wanted| format!("it requires {key}: {wanted}{offered}"))
        }
        Refusal::Volume(key) => {
            let claims = || cluster.pods[pod].claims.iter().copied();
            let zonal = claims().find(|&claim| !cluster.storage.zones_of(claim).is_empty() && key == *keys::ZONE);
            zonal.map_or_else(|| format!("its volumes need another {key}"), |claim| volume(cluster, claim))
        }
        Refusal::Topology(kind, key) => topology(kind, domain(key)),
        Refusal::Resource(name) if name == *keys::PODS => "there is no free pod slot".into(),
        Refusal::Resource(name) => format!("less than its {} {name} is free", amount(name, requests.get(name))),
        Refusal::AttachLimit(driver) => format!("no more volumes of {driver} can be attached"),
        Refusal::Unsettled => "consolidateAfter has not passed".into(),
        Refusal::TooLarge(Some(name)) if requests.get(name) > 0 => too_large(cluster, pool, name, requests.get(name)),
        Refusal::TooLarge(_) => {
            let asked: Vec<_> = requests
                .scarcest_first()
                .filter(|&(name, asked)| name != *keys::PODS && asked > 0)
                .map(|(name, asked)| format!("{} {name}", amount(name, asked)))
                .collect();
            format!("no instance type holds {} beside the DaemonSets", asked.join(" and "))
        }
        Refusal::NoTypeWith(key) => format!(
            "no instance type that is large enough has the {key} that it needs{}",
            wanted(key).map(|wanted| format!(" ({wanted})")).unwrap_or_default()
        ),
        Refusal::NoOffering => {
            "no instance type that suits it is offered in the zone and capacity type that it needs".into()
        }
        Refusal::MinValues { key, needed, found } => {
            format!("minValues needs {needed} values of {key}, and {found} would be left")
        }
        Refusal::Limit(name) => pool.map_or_else(String::new, |pool| limit(cluster, pool, name)),
        Refusal::PoolHasNoTypes => "no instance type in the catalog meets the requirements".into(),
        Refusal::PoolNotReady => "nothing is launched while it is not ready".into(),
        Refusal::StaticPool => "the number of nodes is fixed".into(),
    }
}

fn topology(kind: TopologyType, domain: &str) -> String {
    match kind {
        TopologyType::Spread { max_skew, .. } => format!("its spread by {domain} would pass maxSkew {max_skew}"),
        TopologyType::Affinity => format!("its affinity needs a {domain} with certain pods"),
        TopologyType::AntiAffinity => format!("its anti-affinity rules out the {domain}"),
        TopologyType::InverseAntiAffinity => format!("another pod's anti-affinity rules out the {domain}"),
        TopologyType::MaxPerNode(cap) => format!("its max_per_node of {cap} is reached"),
    }
}

fn too_large(cluster: &Cluster, pool: Option<PoolId>, name: Sym, asked: i64) -> String {
    let catalog = pool.map_or(&*cluster.catalog, |pool| cluster.catalog_of(pool));
    let mut types = catalog.all();
    let requirements = pool.into_iter().flat_map(|pool| cluster.pools[pool].requirements.iter());
    requirements.for_each(|(key, requirement)| catalog.keep_meeting(&mut types, key, requirement));
    match types.iter().map(|kind| catalog.types[kind].allocatable.get(name)).max().unwrap_or(0) {
        0 => format!("it needs {} {name}, and no instance type that the pool allows has any", amount(name, asked)),
        most => format!(
            "it needs {} {name} beside the DaemonSets, and the largest type has {}",
            amount(name, asked),
            amount(name, most)
        ),
    }
}

fn limit(cluster: &Cluster, pool: PoolId, name: Sym) -> String {
    let pool = &cluster.pools[pool];
    let limit = pool.object.spec.limits.get(name).map_or(0, |limit| Resources::amount_of(name, limit));
    let used = if name == *keys::NODES { pool.totals.staying } else { pool.totals.capacity.get(name) };
    format!(
        "another node would pass the limit of {} {name}, of which its nodes have {}",
        amount(name, limit),
        amount(name, used)
    )
}
