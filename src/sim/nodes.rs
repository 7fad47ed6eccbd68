//! A node's arrival: launched, then ready.

use std::sync::Arc;

use rand::Rng;
use rustc_hash::FxHashMap;

use super::disrupting::HANDOVER;
use super::journal::{Change, NodeFacts, Origin};
use super::spawning::suffix;
use super::{Simulation, Timer};
use crate::cluster::{Cluster, EquivalenceClass, Node, NodeId, Owner, Stage};
use crate::controllers::dice::Purpose;
use crate::controllers::karpenter::provisioning::Launch;
use crate::controllers::scheduler::PluginSet;
use crate::objects::{Span, Sym, fingerprint, keys, stir};

/// A node is initialised up to this long after it is ready.
const INITIALISATION_LAG: Span = Span::seconds(2);

/// The attach limits that the snapshot's CSINodes show: by instance type, and under `None` the lowest of all.
pub type AttachLimits = FxHashMap<Option<Sym>, Vec<(Sym, u32)>>;

pub fn observed_attach_limits(cluster: &Cluster) -> AttachLimits {
    let mut observed = AttachLimits::default();
    for (_, node) in cluster.live_nodes() {
        for (kind, &(driver, limit)) in
            node.storage.attach_limits.iter().flat_map(|it| [(node.purchase.instance_type, it), (None, it)])
        {
            let limits = observed.entry(kind).or_default();
            match limits.iter_mut().find(|known| known.0 == driver) {
                Some(known) => known.1 = known.1.min(limit),
                None => limits.push((driver, limit)),
            }
        }
    }
    observed
}

impl Simulation {
    pub(super) fn add_node(&mut self, node: Node, origin: Origin) -> NodeId {
        let id = self.cluster.add_node(node);
        self.announce_node(id, origin);
        self.disruption.unconsolidated(self.now);
        self.await_reclaim(id);
        id
    }

    pub(super) fn announce_node(&mut self, id: NodeId, origin: Origin) {
        self.record(Change::NodeAdded(id, self.node_facts(id), origin));
    }

    pub(super) fn node_facts(&self, id: NodeId) -> Arc<NodeFacts> {
        let (node, owner) = (&self.cluster.nodes[id], self.cluster.owner_name(id));
        let allocatable = (&node.allocatable).into();
        Arc::new(NodeFacts { name: node.name, owner, purchase: node.purchase, allocatable, status: node.into() })
    }

    pub(super) fn unused_name(&self, owner: Sym, chance: &mut impl Rng) -> Sym {
        let mut names = std::iter::repeat_with(|| Sym::new(&format!("{owner}-{}", suffix(chance.next_u64()))));
        names.find(|&name| self.cluster.find_node(name).is_none()).unwrap_or_default()
    }

    pub(super) fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let class = self.cluster.nodes[id].class;
        self.cluster.change_node(id, change);
        let node = &self.cluster.nodes[id];
        for &pod in node.allocated.pods.iter().filter(|_| node.class != class) {
            self.skew.touch(&self.cluster, self.cluster.pods[pod].shape);
        }
        self.record(Change::NodeChanged(id, node.into()));
    }

    pub(super) fn changed_class(
        &mut self,
        id: NodeId,
        change: impl FnOnce(&mut EquivalenceClass),
    ) -> crate::cluster::ClassId {
        let mut class = self.cluster.class_of(id).clone();
        change(&mut class);
        self.cluster.intern_class(class)
    }

    pub(super) fn change_class(&mut self, id: NodeId, change: impl FnOnce(&mut EquivalenceClass)) {
        let class = self.changed_class(id, change);
        self.change_node(id, |node| node.class = class);
    }

    pub(super) fn launch(&mut self, launch: &Launch, origin: Origin) -> NodeId {
        let (pool, count) = (&self.cluster.pools[launch.pool], self.launched.entry(launch.pool));
        *count += 1;
        let mut chance = self.dice.stream(Purpose::NodeIdentity, stir(fingerprint(&pool.name), *count));
        let name = self.unused_name(pool.name, &mut chance);
        let annotations = pool.object.spec.template.metadata.annotations();
        let marked =
            [annotations.do_not_disrupt, annotations.do_not_consolidate].map(|value| value == Some("true".into()));
        let node_claim = pool.node_claim(self.now);

        let class = self.cluster.intern_class(launch.class(&self.cluster, chance.next_u64()));
        let kind = &self.cluster.catalog_of(launch.pool).types[launch.kind];
        let node = Node {
            // Real names are random, and so is a new node's place among them.
            rank: chance.next_u64(),
            owner: Owner::Pool(launch.pool),
            node_claim: Some(node_claim),
            do_not_disrupt: marked[0],
            do_not_consolidate: marked[1],
            capacity: kind.capacity.clone(),
            allocatable: kind.allocatable.clone(),
            ..Node::new(name, class, launch.purchase(&self.cluster))
        };
        let id = self.add_node(node, origin);
        let lag = Span::millis((chance.next_u64() % (INITIALISATION_LAG.as_micros() as u64 / 1000)) as i64);
        self.set_timer(self.now + self.settings.karpenter.node_startup + lag, Timer::NodeReady(id));
        self.await_expiry(id);
        id
    }

    pub(super) fn await_expiry(&mut self, id: NodeId) {
        let node = &self.cluster.nodes[id];
        let is_managed = node.pool().is_some() && self.settings.karpenter.expires_outright();
        node.expires().filter(|_| is_managed).into_iter().for_each(|at| self.set_timer(at, Timer::NodeExpires(id)));
    }

    pub(super) fn initialize(&mut self, id: NodeId) {
        let node = self.cluster.nodes[id].clone();
        if node.stage >= Stage::Initialized || !node.is_staying() {
            return;
        }
        let class = self.changed_class(id, |class| {
            class.taints.retain(|taint| !node.is_passing_taint(taint));
            let marks = [*keys::REGISTERED, *keys::INITIALIZED].map(|key| (key, "true".into()));
            class.labels.extend(marks.into_iter().filter(|_| node.node_claim.is_some()));
        });
        let (catalog, kind) = (&self.cluster.catalog, node.purchase.instance_type);
        let of_type = kind.and_then(|name| catalog.find(name)).map(|kind| &catalog.types[kind].attach_limits);
        let sources =
            [Some(&node.storage.attach_limits), self.attach_limits.get(&kind), of_type, self.attach_limits.get(&None)];
        let limits = sources.into_iter().flatten().find(|limits| !limits.is_empty()).cloned().unwrap_or_default();
        let now = self.now;
        self.change_node(id, |node| {
            (node.stage, node.ready, node.class, node.storage.attach_limits) =
                (Stage::Initialized, true, class, limits);
            node.node_claim.iter_mut().for_each(|node_claim| node_claim.quiet_since = now);
        });
        node.allocated.pods.into_iter().for_each(|pod| self.start_soon(pod));
        self.node_appeared(id);
        self.set_timer(now + HANDOVER, Timer::CheckReplacements);
    }

    /// DaemonSet pods are bound before the pods that wait, as they tolerate a node that is not ready yet.
    pub(super) fn node_appeared(&mut self, id: NodeId) {
        self.disruption.unconsolidated(self.now);
        self.cluster.daemons().collect::<Vec<_>>().into_iter().for_each(|(set, _)| self.reconcile_daemon(set, id));
        for pod in self.cluster.nodes[id].allocated.pinned.clone() {
            if !self.cluster.pods[pod].unschedulable {
                self.schedule(pod);
            }
        }
        self.queue.wake(PluginSet::ALL, self.now);
    }
}
