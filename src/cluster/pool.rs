//! NodePools, and what their nodes add up to.

use std::sync::Arc;

use super::drift::{Hashes, template_fingerprint};
use super::evidence::Evidence;
use super::likeness::Likeness;
use super::{
    Catalog, Cluster, Departure, Node, NodeClaim, NodeId, PoolId, Price, Requirement, Requirements, Resources, Shared,
    Stage,
};
use crate::cloud;
use crate::objects::{
    Budget, Condition, ConsolidationPolicy, NodeClaimSpec, NodePool, Span, SpanOrNever, Sym, Taint, Time, keys,
};

pub(super) const DEFAULT_EXPIRY: Span = Span::hours(720);

#[derive(Clone, Debug)]
pub struct Pool {
    pub name: Sym,
    pub object: Arc<NodePool>,
    /// Those that its template states, and those that its labels and its name imply.
    pub requirements: Requirements,
    pub deleted: bool,
    pub(super) is_class_ready: bool,
    /// `None` if it sees the cluster's catalog as it is.
    pub(super) catalog: Option<Arc<Catalog>>,
    pub evidence: Shared<Evidence>,
    pub(super) likeness: Arc<Likeness>,
    pub totals: PoolTotals,
    hashes: Hashes,
}

#[derive(Clone, Debug, Default)]
pub struct PoolTotals {
    /// Capacity and number of the nodes that are staying, which count against the limits.
    pub capacity: Resources,
    pub staying: i64,
    pub initialized: i32,
    /// Initialised nodes that are not ready or on their way out, which use up budget.
    pub disrupting: i32,
    pub price: Price,
}

impl PoolTotals {
    pub(super) fn count(&mut self, node: &Node, sign: i32) {
        if node.is_staying() {
            self.capacity.add_signed(&node.capacity, sign);
            self.price += if sign > 0 { node.price() } else { -node.price() };
            self.staying += i64::from(sign);
        }
        if node.stage == Stage::Initialized && node.node_claim.is_some() {
            self.initialized += sign;
            self.disrupting += sign * i32::from(!node.ready || node.departure != Departure::Staying);
        }
        debug_assert!(self.staying >= 0 && (0..=self.initialized).contains(&self.disrupting), "{self:?}");
    }
}

impl Pool {
    pub fn claim_spec(&self) -> &NodeClaimSpec {
        &self.object.spec.template.spec
    }

    pub fn taints(&self) -> &[Taint] {
        &self.claim_spec().taints
    }

    pub fn is_static(&self) -> bool {
        self.object.spec.replicas.is_some()
    }

    pub fn is_ready(&self) -> bool {
        let refused = Condition::find(&self.object.status.conditions, "Ready").is_some_and(|ready| !ready.holds());
        !refused && self.is_class_ready && !self.deleted && self.object.metadata.deletion_timestamp.is_none()
    }

    pub fn policy(&self) -> ConsolidationPolicy {
        self.object.spec.disruption.consolidation_policy
    }

    pub fn consolidate_after(&self) -> Option<Span> {
        self.object.spec.disruption.consolidate_after.map_or(Some(Span::ZERO), |after| after.0)
    }

    pub fn budgets(&self) -> &[Budget] {
        static TEN_PERCENT: std::sync::LazyLock<[Budget; 1]> = std::sync::LazyLock::new(Default::default);
        self.object.spec.disruption.budgets.as_deref().unwrap_or(&*TEN_PERCENT)
    }

    pub fn hash(&self) -> Option<Sym> {
        self.hashes.current()
    }

    /// The NodeClaim of a node that it launches.
    pub fn node_claim(&self, created: Time) -> NodeClaim {
        let spec = self.claim_spec();
        let expiry = spec.expire_after.or(self.object.spec.disruption.expire_after);
        NodeClaim { pool_hash: self.hash(), ..NodeClaim::new(created, spec, expiry) }
    }
}

impl NodeClaim {
    pub fn new(created: Time, spec: &NodeClaimSpec, expiry: Option<SpanOrNever>) -> Self {
        Self {
            created,
            expire_after: expiry.map_or(Some(DEFAULT_EXPIRY), |after| after.0),
            grace_period: spec.termination_grace_period,
            startup_taints: spec.startup_taints.clone(),
            quiet_since: created,
            ..Self::default()
        }
    }
}

impl Cluster {
    pub fn find_pool(&self, name: Sym) -> Option<PoolId> {
        self.pools.iter().find(|(_, pool)| pool.name == name && !pool.deleted).map(|(id, _)| id)
    }

    /// Adds the pool, or replaces the one of its name.
    pub fn put_pool(&mut self, object: NodePool, now: Time) -> PoolId {
        let (name, known) = (object.metadata.sym(), self.find_pool(object.metadata.sym()));
        let template = &object.spec.template;
        let mut requirements = self.catalog.requirements(&template.metadata.labels, &template.spec.requirements);
        let class = &template.spec.node_class_ref;
        let class_key =
            (!class.group.is_empty()).then(|| Sym::new(&format!("{}/{}", class.group, class.kind.to_lowercase())));
        let own_labels = [(*keys::NODE_POOL, name), (*keys::PROVISIONER, name), (*keys::REGISTERED, "true".into())];
        let own_labels = own_labels.into_iter().chain([(*keys::INITIALIZED, "true".into())]);
        for (key, value) in
            own_labels.chain(class_key.map(|key| (key, class.name))).chain(cloud::labels_of_node_class(class))
        {
            requirements.narrow(key, &Requirement::one_of([value]));
        }

        let earlier = known.map(|id| &self.pools[id]);
        let mut hashes = earlier.map(|pool| pool.hashes.clone()).unwrap_or_default();
        hashes.put(template_fingerprint(template), object.metadata.annotations().pool_hash);
        let pool = Pool {
            name,
            object: Arc::new(object),
            requirements,
            deleted: false,
            is_class_ready: true,
            catalog: None,
            evidence: earlier.map(|pool| pool.evidence.clone()).unwrap_or_default(),
            likeness: Arc::default(),
            totals: earlier.map(|pool| pool.totals.clone()).unwrap_or_default(),
            hashes,
        };
        let id = known.unwrap_or(self.pools.next_id());
        match known {
            Some(id) => self.pools[id] = pool,
            None => drop(self.pools.push(pool)),
        }
        self.refresh_pool_catalog(id);
        self.reconfigured();
        self.nodes_of_pool(id).into_iter().for_each(|node| self.review_drift(node, now));
        id
    }

    pub fn delete_pool(&mut self, id: PoolId) {
        self.pools[id].deleted = true;
        self.reconfigured();
    }

    pub fn nodes_of_pool(&self, pool: PoolId) -> Vec<NodeId> {
        self.live_nodes().filter(|(_, node)| node.pool() == Some(pool)).map(|(id, _)| id).collect()
    }
}
