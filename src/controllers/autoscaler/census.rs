//! Counts the nodes of the cluster and of each group: ready, unready and upcoming.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/clusterstate/clusterstate.go`.

use rustc_hash::FxHashMap;

use super::Context;
use super::settings::AutoscalerSettings;
use crate::cluster::{ClassId, Cluster, Departure, EquivalenceClass, GroupId, Id, Node, NodeId, Owner, Resources};
use crate::objects::{Span, Sym, keys};

/// A node that is not ready counts as starting for this long.
const STARTUP: Span = Span::minutes(15);
const GPU_LABELS: [&str; 4] = [
    "k8s.amazonaws.com/accelerator",
    "cloud.google.com/gke-accelerator",
    "kubernetes.azure.com/accelerator",
    "accelerator",
];

/// What the autoscaler takes for one group: a node group, or on GKE its part in one zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupPart {
    pub group: GroupId,
    pub zone: Option<Sym>,
}

#[derive(Clone, Debug)]
pub(super) struct Tally {
    pub part: GroupPart,
    pub min: usize,
    pub max: usize,
    /// What the cloud is asked for. A node that the autoscaler drains counts until it is gone.
    pub size: usize,
    /// Of those, the nodes that the autoscaler's own launches have yet to bring.
    pub launched: usize,
    pub ready: Vec<NodeId>,
    pub unready: usize,
    /// Registered, and hidden behind a copy of the template.
    pub starting: Vec<NodeId>,
}

pub(super) struct Census {
    pub parts: Vec<Tally>,
    /// The registered nodes that are not hidden, each with the place of its group among `parts`.
    pub nodes: Vec<Counted>,
    /// The ready and uncordoned nodes.
    pub schedulable: usize,
    /// Cores and bytes.
    pub capacity: [i64; 2],
    registered: usize,
    unready: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Counted {
    pub id: NodeId,
    pub part: Option<usize>,
    pub is_ready: bool,
    pub has_gpu_label: bool,
}

#[derive(Clone, Copy)]
struct Marks {
    has_gpu_label: bool,
    has_startup_taint: bool,
}

impl Marks {
    fn of(class: &EquivalenceClass) -> Self {
        Self {
            has_gpu_label: class.labels.iter().any(|(key, _)| GPU_LABELS.contains(&key.as_str())),
            has_startup_taint: class.taints.iter().any(|taint| keys::is_startup_taint(taint.key)),
        }
    }
}

pub(super) fn cores_and_bytes(capacity: &Resources) -> [i64; 2] {
    [capacity.cpu.saturating_add(999) / 1000, capacity.memory]
}

fn tallies(cluster: &Cluster) -> Vec<Tally> {
    let mut parts = Vec::new();
    for &id in &cluster.autoscaled_groups {
        let group = &cluster.groups[id];
        let zones = if group.is_zonal { &group.zones[..] } else { &[None] };
        for (place, &zone) in zones.iter().enumerate() {
            // The first zones get what does not divide.
            let share = |bound: usize| bound / zones.len() + usize::from(place < bound % zones.len());
            let (min, max) = (share(*group.bounds.start()), share(*group.bounds.end()));
            let (part, ready, starting) = (GroupPart { group: id, zone }, Vec::new(), Vec::new());
            parts.push(Tally { part, min, max, size: 0, launched: 0, ready, unready: 0, starting });
        }
    }
    parts
}

impl Census {
    pub fn take(context: &Context) -> Self {
        let cluster = context.cluster;
        let (parts, nodes) = (tallies(cluster), Vec::with_capacity(cluster.live_nodes().len()));
        let mut first_parts = vec![None; cluster.groups.len()];
        parts.iter().enumerate().rev().for_each(|(place, tally)| first_parts[tally.part.group.index()] = Some(place));
        let mut census = Self { parts, nodes, schedulable: 0, capacity: [0; 2], registered: 0, unready: 0 };
        let mut marks = FxHashMap::<ClassId, Marks>::default();
        for (id, node) in cluster.live_nodes() {
            let first = if let Owner::Group(group) = node.owner { first_parts[group.index()] } else { None };
            let marks = *marks.entry(node.class).or_insert_with(|| Marks::of(&cluster.classes[node.class]));
            let part =
                first.filter(|_| node.departure == Departure::Staying).and_then(|first| census.part_of(node, first));
            census.count(context, id, part, marks);
        }
        census
    }

    fn part_of(&self, node: &Node, first: usize) -> Option<usize> {
        let mut own = self.parts[first..].iter().take_while(|tally| Owner::Group(tally.part.group) == node.owner);
        Some(first + own.position(|tally| tally.part.zone.is_none() || tally.part.zone == node.purchase.zone)?)
    }

    fn count(&mut self, context: &Context, id: NodeId, part: Option<usize>, marks: Marks) {
        let (node, mut tally) = (&context.cluster.nodes[id], part.map(|place| &mut self.parts[place]));
        if tally.is_some() || node.is_registered() {
            let [cores, bytes] = cores_and_bytes(&node.capacity);
            self.capacity = [self.capacity[0].saturating_add(cores), self.capacity[1].saturating_add(bytes)];
        }
        if let Some(tally) = &mut tally {
            tally.size += 1;
            tally.launched += usize::from(!node.is_registered());
        }
        if !node.is_registered() {
            return;
        }
        self.registered += 1;
        let lacks_gpu = marks.has_gpu_label && node.allocatable.gpus().next().is_none();
        let is_ready = node.ready && !marks.has_startup_taint && !lacks_gpu;
        let is_starting = !is_ready && !context.has_come(node.created + STARTUP);
        self.schedulable += usize::from(is_ready && !context.cluster.classes[node.class].cordoned);
        self.unready += usize::from(!is_ready && !is_starting && node.departure == Departure::Staying);
        match tally {
            Some(tally) if is_starting => return tally.starting.push(id),
            Some(tally) if is_ready => tally.ready.push(id),
            Some(tally) => tally.unready += 1,
            None => {}
        }
        self.nodes.push(Counted { id, part, is_ready, has_gpu_label: marks.has_gpu_label });
    }

    pub fn is_healthy(&self, settings: &AutoscalerSettings) -> bool {
        is_tolerable(self.unready, self.registered, settings)
    }

    pub fn upcoming(&self) -> usize {
        self.parts.iter().map(Tally::upcoming).sum()
    }

    /// Takes an increase of this loop into account.
    pub fn grow(&mut self, place: usize, nodes: usize, capacity: &Resources) {
        self.parts[place].size += nodes;
        self.parts[place].launched += nodes;
        for (total, own) in self.capacity.iter_mut().zip(cores_and_bytes(capacity)) {
            *total = total.saturating_add(own.saturating_mul(nodes as i64));
        }
    }
}

fn is_tolerable(unready: usize, all: usize, settings: &AutoscalerSettings) -> bool {
    unready <= settings.ok_total_unready_count as usize
        || unready as f64 <= settings.max_total_unready_percentage / 100.0 * all as f64
}

impl Tally {
    pub fn upcoming(&self) -> usize {
        self.launched + self.starting.len()
    }

    pub fn room(&self) -> usize {
        self.max.saturating_sub(self.size)
    }

    pub fn is_healthy(&self, settings: &AutoscalerSettings) -> bool {
        is_tolerable(self.unready + self.starting.len(), self.size - self.launched, settings)
    }
}
