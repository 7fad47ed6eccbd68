//! What each pool offers a pass, and what DaemonSets take from any node.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/nodeclaimtemplate.go` and
//! `pkg/controllers/provisioning/scheduling/scheduler.go`.

use std::cmp::Reverse;

use super::daemon_overhead::DaemonGroups;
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
    /// Of the DaemonSets that count against all its types.
    pub daemon_requests: Resources,
    pub daemon_ports: Vec<HostPort>,
    pub daemon_groups: DaemonGroups,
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

impl Daemon {
    fn runs<'a>(
        &self,
        cluster: &Cluster,
        mut taints: impl Iterator<Item = &'a Taint>,
        fits: impl Fn(&Requirements) -> bool,
    ) -> bool {
        let tolerations = &cluster.shapes[self.shape].spec().tolerations;
        taints.all(|taint| !taint.is_hard() || taint.is_tolerated_by(tolerations)) && self.any_of.iter().any(fits)
    }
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
        let mut types = catalog.meeting(&requirements);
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
        let mut choosy = Vec::new();
        for daemon in self.daemons.iter().filter(|daemon| daemon.runs(cluster, pool.taints().iter(), fits)) {
            let (shape, mut hosts) = (&*cluster.shapes[daemon.shape], types.none());
            for wanted in daemon.any_of.iter().filter(|wanted| fits(wanted)) {
                let mut meeting = types.clone();
                wanted.iter().for_each(|(key, requirement)| catalog.keep_meeting(&mut meeting, key, requirement));
                hosts.add_all(&meeting);
            }
            if hosts == types || !settings.rules().daemon_overhead_by_type {
                daemon_requests += &shape.requests;
                daemon_ports.extend(&shape.ports);
            } else if !hosts.is_empty() {
                choosy.push((shape, hosts));
            }
        }
        let daemon_groups = DaemonGroups::new(&types, &choosy);
        types.iter().for_each(|kind| largest.raise_to(&catalog.types[kind].capacity));
        requirements.narrow(*keys::HOSTNAME, &Requirement::one_of([Sym::new("(a new node)")]));
        Ok(NodeClaimTemplate { pool: id, requirements, types, daemon_requests, daemon_ports, daemon_groups, largest })
    }

    pub fn daemons_on<'a>(
        &self,
        cluster: &Cluster,
        taints: impl Iterator<Item = &'a Taint> + Clone,
        fits: impl Fn(&Requirements) -> bool,
    ) -> impl Iterator<Item = ShapeId> {
        self.daemons.iter().filter(move |daemon| daemon.runs(cluster, taints.clone(), &fits)).map(|daemon| daemon.shape)
    }
}

/// The values of `key` that some pool could launch, whether or not a given pod may use that pool. Sorted.
pub fn pool_domains(cluster: &Cluster, key: Sym, filter: Option<&TopologyNodeFilter>) -> Vec<Sym> {
    let pools = cluster.pools.iter().filter(|(_, pool)| pool.is_ready() && !pool.is_static());
    let mut domains = Vec::new();
    for (id, pool) in pools.filter(|(_, pool)| filter.is_none_or(|filter| filter.tolerates(pool.taints().iter()))) {
        match pool.requirements.get(key).and_then(Requirement::listed) {
            Some(listed) => domains.extend(listed),
            None => domains
                .extend(cluster.catalog_of(id).label_values(key).filter(|&value| pool.requirements.allows(key, value))),
        }
    }
    domains.sort();
    domains.dedup();
    domains
}
