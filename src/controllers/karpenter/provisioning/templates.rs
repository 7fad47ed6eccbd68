//! What each pool offers a pass, and what DaemonSets take from any node.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/nodeclaimtemplate.go` and
//! `pkg/controllers/provisioning/scheduling/scheduler.go`.

use std::cmp::Reverse;

use super::node_claim::check_min_values;
use super::preferences::alternatives;
use super::{Refusal, topology::TopologyNodeFilter};
use crate::cluster::{Cluster, HostPort, PoolId, Requirement, Requirements, Resources, ShapeId, TypeSet};
use crate::controllers::karpenter::{KarpenterSettings, MinValuesPolicy};
use crate::objects::{Sym, Taint, keys};

#[derive(Clone, Debug)]
pub struct NodeClaimTemplate {
    pub pool: PoolId,
    pub requirements: Requirements,
    pub types: TypeSet,
    pub daemon_requests: Resources,
    pub daemon_ports: Vec<HostPort>,
    /// The most capacity that any of its types has, resource by resource.
    pub largest: Resources,
}

#[derive(Clone, Debug, Default)]
pub struct NodeClaimTemplates {
    /// By falling weight, then falling name.
    pub usable: Vec<NodeClaimTemplate>,
    pub unusable: Vec<(PoolId, Refusal)>,
    pub have_soft_taints: bool,
    daemons: Vec<Daemon>,
    /// Whether some DaemonSet tells the nodes of one class apart.
    pub daemons_name_nodes: bool,
}

#[derive(Clone, Debug)]
struct Daemon {
    shape: ShapeId,
    /// It runs on the nodes that meet any one of these.
    any_of: Vec<Requirements>,
}

impl NodeClaimTemplates {
    pub fn new(cluster: &Cluster, settings: &KarpenterSettings) -> Self {
        let mut templates = Self::default();
        for (_, id) in cluster.daemons() {
            let placement = &cluster.placements[cluster.shapes[id].placement];
            let required = placement.required().map_or(&[][..], |required| &required.node_selector_terms);
            templates.daemons.push(Daemon { shape: id, any_of: alternatives(cluster, &cluster.shapes[id], required) });
            templates.daemons_name_nodes |= placement.names_nodes();
        }
        let mut pools: Vec<_> = cluster.pools.iter().filter(|(_, pool)| !pool.deleted).collect();
        pools.sort_by_key(|(_, pool)| Reverse((pool.object.spec.weight, pool.name)));
        for (id, pool) in pools {
            if pool.is_static() || !pool.is_ready() {
                templates
                    .unusable
                    .push((id, if pool.is_static() { Refusal::StaticPool } else { Refusal::PoolNotReady }));
                continue;
            }
            templates.have_soft_taints |= pool.taints().iter().any(|taint| !taint.is_hard());
            match templates.template(cluster, settings, id) {
                Ok(template) => templates.usable.push(template),
                Err(refusal) => templates.unusable.push((id, refusal)),
            }
        }
        templates
    }

    fn template(
        &self,
        cluster: &Cluster,
        settings: &KarpenterSettings,
        id: PoolId,
    ) -> Result<NodeClaimTemplate, Refusal> {
        let (pool, catalog) = (&cluster.pools[id], cluster.catalog_of(id));
        let mut requirements = pool.requirements.clone();
        if !settings.rules().min_values {
            pool.requirements.iter().for_each(|(key, _)| requirements.lower_min_values(key, 0));
        }
        let mut types = catalog.all();
        requirements.iter().for_each(|(key, requirement)| catalog.keep_meeting(&mut types, key, requirement));
        catalog.keep_offered(&mut types, &requirements);
        if types.is_empty() {
            return Err(Refusal::PoolHasNoTypes);
        }
        if settings.min_values_policy == MinValuesPolicy::Strict {
            check_min_values(catalog, &requirements, &types)?;
        }
        let fits = |wanted: &Requirements| requirements.conflict(wanted, |key| catalog.is_well_known(key)).is_none();
        let (mut daemon_requests, mut daemon_ports, mut largest) =
            (Resources::default(), Vec::new(), Resources::default());
        for shape in self.daemons_on(cluster, pool.taints().iter(), fits).map(|shape| &cluster.shapes[shape]) {
            daemon_requests += &shape.requests;
            daemon_ports.extend(&shape.ports);
        }
        types.iter().for_each(|kind| largest.raise_to(&catalog.types[kind].capacity));
        requirements.narrow(*keys::HOSTNAME, &Requirement::one_of([Sym::new("(a new node)")]));
        Ok(NodeClaimTemplate { pool: id, requirements, types, daemon_requests, daemon_ports, largest })
    }

    pub fn daemons_on<'a>(
        &self,
        cluster: &Cluster,
        taints: impl Iterator<Item = &'a Taint> + Clone,
        fits: impl Fn(&Requirements) -> bool,
    ) -> impl Iterator<Item = ShapeId> {
        let runs = move |Daemon { shape, any_of }: &&Daemon| {
            let tolerations = &cluster.shapes[*shape].spec().tolerations;
            taints.clone().all(|taint| !taint.is_hard() || taint.is_tolerated_by(tolerations))
                && any_of.iter().any(&fits)
        };
        self.daemons.iter().filter(runs).map(|daemon| daemon.shape)
    }
}

/// The values of `key` that some pool could launch, whether or not a given pod may use that pool. Sorted.
pub fn pool_domains(cluster: &Cluster, key: Sym, filter: Option<&TopologyNodeFilter>) -> Vec<Sym> {
    let pools = cluster.pools.values().filter(|pool| pool.is_ready() && !pool.is_static());
    let mut domains = Vec::new();
    for pool in pools.filter(|pool| filter.is_none_or(|filter| filter.tolerates(pool.taints().iter()))) {
        match pool.requirements.get(key).and_then(Requirement::listed) {
            Some(listed) => domains.extend(listed),
            None => {
                domains.extend(cluster.catalog.label_values(key).filter(|&value| pool.requirements.allows(key, value)))
            }
        }
    }
    domains.sort();
    domains.dedup();
    domains
}
