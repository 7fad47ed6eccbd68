//! Where a new volume can be used, and by how many nodes at a time.

use std::collections::BTreeSet;

use super::{ClaimId, Cluster, NodeId, Phase, PodId, Storage};
use crate::cloud::storage_drivers::{self, DriverKind};
use crate::objects::{
    CsiSource, Expression, Meta, NodeSelector, NodeSelectorTerm, Operator, PersistentVolume, PersistentVolumeClaim,
    Present, StorageClass, Sym, VolumeAffinity, VolumeSpec, fingerprint, keys,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeReach {
    /// Karpenter overlooks the node of a `local` or `hostPath` volume.
    Node {
        is_local: bool,
    },
    /// That of its first pod, and so many in all.
    Zones(usize),
    /// The nodes that share this label with its first, such as a region or a rack.
    Label(Sym),
    Anywhere,
}

fn last_word(key: Sym) -> &'static str {
    key.as_str().rsplit('/').next().unwrap_or_default()
}

fn is_zone_key(key: Sym) -> bool {
    ["zone", "zone-id"].contains(&last_word(key))
}

fn zones_among<'a>(needs: impl Iterator<Item = &'a Expression>) -> BTreeSet<Sym> {
    let zonal = needs.filter(|need| last_word(need.key) == "zone");
    zonal.flat_map(|need| need.values.iter().filter_map(|zone| zone.non_empty())).collect()
}

impl VolumeReach {
    pub fn of(volume: &PersistentVolume) -> Self {
        let terms = volume.required_nodes().map_or(&[][..], |required| &required.node_selector_terms);
        let needs = || terms.iter().flat_map(|term| &term.match_expressions);
        let names_node = |need: &Expression| ["hostname", "node", "nodename", "nodeid"].contains(&last_word(need.key));
        let labelled = [*keys::ZONE, *keys::BETA_ZONE].into_iter().find_map(|key| volume.metadata.labels.get(key));
        if needs().any(names_node) || terms.iter().any(|term| !term.match_fields.is_empty()) {
            Self::Node { is_local: volume.spec.local.is_some() || volume.spec.host_path.is_some() }
        } else if needs().any(|need| is_zone_key(need.key)) {
            Self::Zones(zones_among(needs()).len().max(1))
        } else if let Some(zones) = labelled {
            Self::Zones(zones.split("__").count())
        } else {
            needs().next().map_or(Self::Anywhere, |need| Self::Label(need.key))
        }
    }
}

impl Storage {
    /// By the class's newest volume in the snapshot, or else by its driver. `None` if neither tells.
    pub fn reach_of(&self, class: &StorageClass) -> Option<VolumeReach> {
        let witness = self.witnesses.get(&class.metadata.sym()).map(|volume| VolumeReach::of(volume));
        witness.or_else(|| storage_drivers::reach(class.driver(), &class.parameters))
    }

    /// Whether its volume is a disk that attaches to one node at a time.
    pub fn attaches_once(&self, id: ClaimId) -> bool {
        let Some(volume) = self.claim(id).and_then(|claim| self.volume_of(claim)) else { return false };
        let VolumeSpec { access_modes, gce_persistent_disk, azure_disk, .. } = &volume.spec;
        let is_disk = match volume.attachment().map(|(driver, _)| (driver, DriverKind::of(driver))) {
            Some((_, Some(kind))) => matches!(kind, DriverKind::ZonalDisk | DriverKind::NetworkDisk),
            Some((driver, None)) => {
                self.attachers.contains(&driver) || matches!(VolumeReach::of(volume), VolumeReach::Zones(_))
            }
            None => gce_persistent_disk.is_some() || azure_disk.is_some(),
        };
        is_disk && !access_modes.is_empty() && access_modes.iter().all(|mode| mode.starts_with("ReadWriteOnce"))
    }
}

impl Cluster {
    /// The volume that would be provisioned for the claim, for a node with these labels. One of an unknown driver stays
    /// in its zone, unless many nodes may mount it.
    pub fn new_volume(&self, id: ClaimId, label: impl Fn(Sym) -> Option<Sym>) -> PersistentVolume {
        let (storage, claim) = (&self.storage, self.storage.claim(id));
        let class = claim.and_then(|claim| storage.class_of(claim));
        let is_shared = claim.is_some_and(|claim| claim.has_mode("ReadWriteMany"));
        let assumed = if is_shared { VolumeReach::Anywhere } else { VolumeReach::Zones(1) };
        let reach = class.and_then(|class| storage.reach_of(class)).unwrap_or(assumed);
        let same = |key| Some(Expression::equals(key, label(key)?));
        let need = match reach {
            VolumeReach::Node { .. } => same(*keys::HOSTNAME),
            VolumeReach::Zones(1) => same(*keys::ZONE),
            VolumeReach::Zones(count) => label(*keys::ZONE)
                .map(|own| Expression::new(*keys::ZONE, Operator::In, self.zones_from(own, class).take(count))),
            VolumeReach::Label(key) => same(key),
            VolumeReach::Anywhere => None,
        };
        let mut name = Sym::new(&format!("pvc-{}-{}", storage.claims[id].namespace, storage.claims[id].name));
        while storage.volumes.get(&name).is_some_and(|earlier| earlier.status.phase == "Released") {
            name = Sym::new(&format!("pvc-{:016x}", fingerprint(&name)));
        }
        let is_local = reach == VolumeReach::Node { is_local: true };
        let required = need.map(|need| NodeSelector { node_selector_terms: [NodeSelectorTerm::of([need])].into() });
        let spec = VolumeSpec {
            capacity: claim.map(|claim| claim.spec.resources.requests.clone()).unwrap_or_default(),
            access_modes: claim.map(|claim| claim.spec.access_modes.clone()).unwrap_or_default(),
            storage_class_name: claim.and_then(PersistentVolumeClaim::class_name).unwrap_or_default(),
            node_affinity: Some(VolumeAffinity { required }),
            csi: class.filter(|_| !is_local).map(|class| CsiSource {
                driver: class.driver(),
                volume_handle: name,
                ..CsiSource::default()
            }),
            local: is_local.then(Present::default),
            ..VolumeSpec::default()
        };
        PersistentVolume { metadata: Meta::named(Sym::default(), &name), spec, ..Default::default() }
    }

    /// Gives the claim this volume, or a new one that suits the node.
    pub fn bind_claim(&mut self, id: ClaimId, volume: Option<PersistentVolume>, node: Option<NodeId>) {
        let volume = volume.unwrap_or_else(|| self.new_volume(id, |key| self.label(node?, key)));
        self.change_storage(|storage| storage.bind(id, volume));
    }

    /// `first`, and then the others that the class allows, in turn.
    fn zones_from(&self, first: Sym, class: Option<&StorageClass>) -> impl Iterator<Item = Sym> {
        let terms = class.into_iter().flat_map(|class| &class.allowed_topologies);
        let allowed = zones_among(terms.flat_map(|term| &term.match_label_expressions));
        let all = if allowed.is_empty() { self.zones() } else { allowed };
        let (later, earlier): (Vec<_>, Vec<_>) =
            all.into_iter().filter(|&zone| zone != first).partition(|&zone| zone > first);
        [first].into_iter().chain(later).chain(earlier)
    }

    /// A claim of the pod whose disk is attached to another node, and the pod that holds it there.
    pub fn disk_held_elsewhere(&self, id: PodId) -> Option<(ClaimId, PodId)> {
        let node = self.pods[id].node?;
        let users_on = |node: NodeId, claim| {
            self.nodes[node].storage.claims.iter().find(|(own, _)| *own == claim).map_or(0, |&(_, users)| users)
        };
        let is_contested = |&claim: &ClaimId| {
            self.storage.claims[claim].users > users_on(node, claim) && self.storage.attaches_once(claim)
        };
        self.pods[id].claims.iter().copied().filter(is_contested).find_map(|claim| {
            let holder_on = |node: NodeId| {
                let holds =
                    |&pod: &PodId| self.pods[pod].phase != Phase::Pending && self.pods[pod].claims.contains(&claim);
                self.nodes[node].allocated.pods.iter().copied().find(holds)
            };
            let runs_here =
                |&pod: &PodId| self.pods[pod].phase == Phase::Running && self.pods[pod].claims.contains(&claim);
            if self.nodes[node].allocated.pods.iter().any(runs_here) {
                return None;
            }
            let others =
                self.live_nodes().map(|(other, _)| other).filter(|&other| other != node && users_on(other, claim) > 0);
            Some((claim, others.filter_map(holder_on).next()?))
        })
    }
}
