//! Who has held how much of one cluster's nodes in the period so far.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::item::{Amounts, Item, ItemKind};
use crate::cluster::{Cluster, NodeId, Price, Purchase, Role, ShapeId};
use crate::objects::{Labels, Sym, Time};
use crate::sim::journal::{Change, Entry};
use crate::sim::picture::Picture;
use crate::sim::usage::Compute;
use crate::study::measures::level::Meter;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Tenant {
    kind: ItemKind,
    namespace: Option<Sym>,
    labels: Vec<Option<Sym>>,
}

/// A place among the tenants.
type TenantId = usize;

const IDLE: TenantId = 0;

/// What nodes were bought as, and their pool.
type Group = (Purchase, Option<Sym>);

/// A share of the node's price, and of a price of 1, which measures unpriced nodes too.
type Rates = [Price; 2];

pub struct Occupancy {
    keys: Vec<Sym>,
    seen_keys: BTreeSet<Sym>,
    /// The values of `keys`. A namespace that is deleted keeps them, for the volumes that outlive it.
    namespaces: FxHashMap<Sym, Vec<Option<Sym>>>,
    may_have_new_namespaces: bool,
    tenants: IndexSet<Tenant, FxBuildHasher>,
    tenant_of_shape: FxHashMap<ShapeId, TenantId>,
    changed: BTreeSet<NodeId>,
    nodes: FxHashMap<NodeId, (Group, Vec<(TenantId, Rates)>)>,
    meters: BTreeMap<Group, FxHashMap<TenantId, [Meter; 2]>>,
}

impl Occupancy {
    pub fn new(keys: Vec<Sym>) -> Self {
        let tenants = IndexSet::from_iter([Tenant { kind: ItemKind::Idle, namespace: None, labels: Vec::new() }]);
        let (seen_keys, namespaces, tenant_of_shape, changed, nodes, meters) = Default::default();
        let may_have_new_namespaces = true;
        Self { keys, seen_keys, namespaces, may_have_new_namespaces, tenants, tenant_of_shape, changed, nodes, meters }
    }

    pub fn has_seen_label(&self, key: Sym) -> bool {
        self.seen_keys.contains(&key)
    }

    pub fn labels_of_namespace(&self, namespace: Sym) -> Vec<Option<Sym>> {
        self.namespaces.get(&namespace).cloned().unwrap_or_else(|| vec![None; self.keys.len()])
    }

    pub fn note(&mut self, entry: &Entry, picture: &Picture) {
        match entry.change {
            Change::NodeAdded(id, ..) | Change::NodeRevised(id, _) | Change::NodeGone(id, _) => {
                self.changed.insert(id);
            }
            Change::PodAdded(id, _) | Change::PodBound(id, _) | Change::PodRevised(id) | Change::PodGone(id) => {
                self.changed.extend(picture.pods[id].node)
            }
            Change::Event(_) => self.may_have_new_namespaces = true,
            _ => {}
        }
    }

    pub fn end_instant(&mut self, at: Time, cluster: &Cluster, picture: &Picture) {
        if std::mem::take(&mut self.may_have_new_namespaces) && !self.keys.is_empty() && self.read_namespaces(cluster) {
            self.tenant_of_shape.clear();
            self.changed.extend(self.nodes.keys());
        }
        for id in std::mem::take(&mut self.changed) {
            if let Some((group, shares)) = self.nodes.remove(&id) {
                self.meter(group, &shares, -1, at);
            }
            let node = &picture.nodes[id];
            if node.until.is_none() {
                let (group, shares) = ((node.facts.purchase, node.facts.owner), self.shares(id, cluster, picture));
                self.meter(group, &shares, 1, at);
                self.nodes.insert(id, (group, shares));
            }
        }
    }

    fn values(&mut self, labels: &Labels) -> Vec<Option<Sym>> {
        self.seen_keys.extend(self.keys.iter().filter(|&&key| labels.has(key)));
        self.keys.iter().map(|&key| labels.get(key).filter(|value| !value.is_empty())).collect()
    }

    /// Returns whether any has changed.
    fn read_namespaces(&mut self, cluster: &Cluster) -> bool {
        let mut has_changed = false;
        for (&name, labels) in cluster.topology.namespaces.iter() {
            let values = self.values(labels);
            has_changed |= self.labels_of_namespace(name) != values;
            self.namespaces.insert(name, values);
        }
        has_changed
    }

    fn tenant(&mut self, id: ShapeId, cluster: &Cluster) -> TenantId {
        if let Some(&known) = self.tenant_of_shape.get(&id) {
            return known;
        }
        let shape = &cluster.shapes[id];
        let (namespace, own) = (shape.blueprint.namespace, self.values(&shape.blueprint.labels));
        let labels = own.into_iter().zip(self.labels_of_namespace(namespace)).map(|(own, other)| own.or(other));
        let kind = if shape.role == Role::Daemon { ItemKind::DaemonSets } else { ItemKind::Pods };
        let (tenant, _) =
            self.tenants.insert_full(Tenant { kind, namespace: Some(namespace), labels: labels.collect() });
        self.tenant_of_shape.insert(id, tenant);
        tenant
    }

    fn shares(&mut self, id: NodeId, cluster: &Cluster, picture: &Picture) -> Vec<(TenantId, Rates)> {
        let node = &picture.nodes[id];
        let whole = [node.facts.purchase.price.unwrap_or_default(), Price::ONE];
        let (mut shares, mut idle) = (Vec::new(), whole);
        for &pod in &cluster.nodes[id].allocated.pods {
            let taken = Compute::taken(&picture.pods[pod].facts.requests, &node.facts.allocatable);
            let rates = whole.map(|price| node.usage.share(price, taken));
            idle = [idle[0] - rates[0], idle[1] - rates[1]];
            shares.push((self.tenant(cluster.pods[pod].shape, cluster), rates));
        }
        shares.push((IDLE, idle));
        shares
    }

    fn meter(&mut self, group: Group, shares: &[(TenantId, Rates)], sign: i64, at: Time) {
        let of_group = self.meters.entry(group).or_default();
        for &(tenant, rates) in shares {
            for (meter, rate) in of_group.entry(tenant).or_default().iter_mut().zip(rates) {
                meter.add(at, rate.part(sign, 1));
            }
        }
    }

    /// Ends the period. The items have their list cost and their hours, and those of one purchase end with idle.
    pub fn close(&mut self, at: Time) -> BTreeMap<Purchase, Vec<(Item, Amounts)>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (&(bought, pool), of_group) in &mut self.meters {
            for (&tenant, meters) in of_group.iter_mut() {
                let [list, node_hours] = meters.each_mut().map(|meter| meter.take(at));
                let amounts = Amounts { list, node_hours, ..Amounts::default() };
                if amounts != Amounts::default() {
                    let Tenant { kind, namespace, labels } = self.tenants[tenant].clone();
                    let item = Item { namespace, labels, ..Item::of_nodes(kind, pool, bought) };
                    all.entry(bought).or_default().push((item, amounts));
                }
            }
            of_group.retain(|_, meters| meters.iter().any(|meter| meter.rate != Price::ZERO));
        }
        self.meters.retain(|_, of_group| !of_group.is_empty());
        all.values_mut().for_each(|items| items.sort_by(|(one, _), (other, _)| one.cmp(other)));
        all
    }
}
