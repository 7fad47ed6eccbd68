//! The claims that new pods bring with them.

use super::World;
use crate::cluster::{ClaimId, NodeId, Pod, Template, VolumeReach, WorkloadId};
use crate::controllers::dice::Purpose;
use crate::diagnostics::Code;
use crate::objects::{ClaimSpec, Meta, Object, StorageClass, Sym, fingerprint, keys};

const ASSUMED_DRIVER: &str = "sandtable/assumed";

impl World {
    /// The names of a new pod's claims. Those of a StatefulSet are made if they do not exist.
    pub(super) fn claims_for(&mut self, id: WorkloadId, template: Option<Template>, ordinal: Option<u32>) -> Vec<Sym> {
        let workload = &self.cluster.workloads[id];
        let (namespace, set, object) = (workload.namespace, workload.name, workload.object.clone());
        let mut names = template.map(|template| template.claims.into_vec()).unwrap_or_default();
        let Some(ordinal) = ordinal else { return names };
        let mut own: Vec<(String, ClaimSpec)> = object
            .iter()
            .flat_map(|object| &object.spec.volume_claim_templates)
            .map(|template| (template.metadata.name.to_string(), template.spec.clone()))
            .collect();
        // Without its object, the claims of one of its pods show what the templates were.
        for name in std::mem::take(&mut names) {
            let model = self.cluster.storage.claim_id(namespace, name);
            let spec = self
                .cluster
                .storage
                .claim(model)
                .map(|claim| ClaimSpec { volume_name: Sym::default(), ..claim.spec.clone() });
            match name.rsplit_once(&format!("-{set}-")).filter(|_| object.is_none()) {
                Some((template, _)) => own.push((template.to_owned(), spec.unwrap_or_default())),
                None => names.push(name),
            }
        }
        for (template, spec) in own {
            let name = Sym::new(&format!("{template}-{set}-{ordinal}"));
            let claim = self.cluster.storage.claim_id(namespace, name);
            if self.is_being_deleted(claim) {
                self.remove_claim(claim);
            }
            self.make_claim(claim, &spec);
            names.push(name);
        }
        names
    }

    pub(super) fn make_ephemeral_claims(&mut self, pod: &Pod) {
        let blueprint = self.cluster.shapes[pod.shape].blueprint.clone();
        let sources = blueprint.spec.volumes.iter().filter_map(|volume| volume.ephemeral.as_ref());
        for (source, &claim) in sources.zip(&pod.claims[self.cluster.named_claims(pod).len()..]) {
            self.cluster.change_storage(|storage| storage.claims[claim].object = None);
            self.make_claim(claim, &source.volume_claim_template.spec);
        }
    }

    /// A dump without any StorageClass has left them out; it is no cluster in which no volume can be made.
    fn assume_class(&mut self, spec: &ClaimSpec) -> Option<Sym> {
        let (classes, name) = (&self.cluster.storage.classes, spec.storage_class_name.unwrap_or("assumed".into()));
        if name.is_empty() || classes.values().any(|class| class.provisioner != ASSUMED_DRIVER) {
            return spec.storage_class_name;
        }
        if !classes.contains_key(&name) {
            let class = StorageClass {
                metadata: Meta::named(Sym::default(), &name),
                provisioner: ASSUMED_DRIVER.into(),
                volume_binding_mode: "WaitForFirstConsumer".into(),
                ..StorageClass::default()
            };
            self.cluster.put_reference(Object::StorageClass(class.into()));
        }
        self.warn(
            Code::StorageClassAssumed,
            "The snapshot has no StorageClasses: a new claim gets a volume in its pod's zone.".into(),
        );
        Some(name)
    }

    /// A class that binds at once puts the volume in any zone that has a node.
    fn make_claim(&mut self, id: ClaimId, spec: &ClaimSpec) {
        if self.cluster.storage.claim(id).is_some() {
            return;
        }
        let spec = &ClaimSpec { storage_class_name: self.assume_class(spec), ..spec.clone() };
        self.cluster.change_storage(|storage| storage.ensure_claim(id, spec));
        let (cluster, storage) = (&self.cluster, &self.cluster.storage);
        let Some(class) = storage.claim(id).and_then(|claim| storage.class_of(claim)) else { return };
        if !class.waits_for_consumer() && class.can_provision() {
            let allowed = cluster.registered_classes().filter(|(_, node)| class.allows(|key| node.labels.get(key)));
            let mut zones: Vec<_> = allowed.filter_map(|(_, node)| node.labels.get(*keys::ZONE)).collect();
            zones.sort();
            zones.dedup();
            let zone = self.dice.pick(Purpose::VolumeZone, fingerprint(&cluster.claim_name(id)), &zones);
            let is_there = |&node: &NodeId| cluster.label(node, *keys::ZONE) == zone;
            let node = match storage.reach_of(class) {
                Some(VolumeReach::Node { .. }) => {
                    let nodes = Vec::from_iter(cluster.registered_nodes().filter(is_there));
                    self.dice.pick(Purpose::VolumeNode, fingerprint(&cluster.claim_name(id)), &nodes)
                }
                _ => cluster.registered_nodes().find(is_there),
            };
            self.provision_volume(id, node);
        }
    }

    pub(super) fn provision_volume(&mut self, id: ClaimId, node: Option<NodeId>) {
        let storage = &self.cluster.storage;
        let class = storage.claim(id).and_then(|claim| storage.class_of(claim));
        if let Some(class) =
            class.filter(|class| class.provisioner != ASSUMED_DRIVER && storage.reach_of(class).is_none())
        {
            let message = format!(
                "Nothing tells how far a volume of StorageClass {} reaches, so it is taken to stay in its zone unless it is ReadWriteMany; one of its PersistentVolumes in the snapshot would tell.",
                class.metadata.name
            );
            self.warn(Code::VolumeReachAssumed, message);
        }
        self.cluster.bind_claim(id, None, node);
    }
}
