//! Makes the pods that workloads ask for, with their names and claims.

use super::Simulation;
use super::journal::PodCause;
use crate::cluster::{Blueprint, ClaimId, DemandId, NodeId, Pod, PodId, ShapeId, WorkloadId, WorkloadKind};
use crate::controllers::dice::Purpose;
use crate::controllers::workloads::{self, PodAction};
use crate::diagnostics::Code;
use crate::objects::{ClaimSpec, Meta, Name, Object, StorageClass, Sym, Uid, fingerprint, keys, stir};

const ASSUMED_DRIVER: &str = "sandtable/assumed";

/// Five characters, from the alphabet that Kubernetes makes names of.
pub fn suffix(chance: u64) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let base = ALPHABET.len() as u64;
    (0..5).map(|place| char::from(ALPHABET[(chance / base.pow(place) % base) as usize])).collect()
}

#[derive(Default)]
struct Particulars {
    name: Option<Name>,
    shape: Option<ShapeId>,
    ordinal: Option<u32>,
    demand: Option<DemandId>,
    pinned: Option<NodeId>,
    /// The claims of the pod that it replaces.
    claims: Option<Vec<Sym>>,
}

impl Simulation {
    pub(super) fn reconcile(&mut self, id: WorkloadId) {
        let actions = workloads::reconcile(&self.cluster, id, self.now);
        if !self.cluster.workloads[id].vacancies.is_empty() {
            self.cluster.change_workload(id, |workload| workload.vacancies.clear());
        }
        // Room that a rollout makes is used at once.
        if !actions.is_empty() && self.cluster.workloads[id].outdated > 0 {
            self.dirty.insert(id);
        }
        actions.into_iter().for_each(|action| self.act(id, action));
    }

    pub(super) fn reconcile_daemon(&mut self, id: WorkloadId, node: NodeId) {
        workloads::reconcile_daemon(&self.cluster, id, node).into_iter().for_each(|action| self.act(id, action));
    }

    pub(super) fn act(&mut self, id: WorkloadId, action: PodAction) {
        let none = Particulars::default();
        match action {
            PodAction::Create => self.create(id, none),
            PodAction::CreateOrdinal(ordinal) => self.create(id, Particulars { ordinal: Some(ordinal), ..none }),
            PodAction::CreateOn(node) => self.create(id, Particulars { pinned: Some(node), ..none }),
            PodAction::Recreate(lost) => self.recreate(id, lost),
            PodAction::ScaleDown(pod) => self.stop_pod(pod, PodCause::ScaledDown),
            PodAction::Retire(pod) => self.stop_pod(pod, PodCause::RolledOut),
        }
    }

    fn recreate(&mut self, id: WorkloadId, lost: PodId) {
        let pod = &self.cluster.pods[lost];
        let claims =
            self.cluster.named_claims(pod).iter().map(|&claim| self.cluster.storage.claims[claim].name).collect();
        let name = (pod.ordinal.is_some() || pod.demand.is_some()).then(|| pod.name.clone());
        let (shape, ordinal, demand) = (Some(pod.shape), pod.ordinal, pod.demand);
        self.create(id, Particulars { name, shape, ordinal, demand, pinned: None, claims: Some(claims) });
    }

    pub(super) fn create_for_demand(&mut self, id: DemandId) {
        let demand = &self.script.demands[id];
        let workload = &self.cluster.workloads[demand.workload];
        let ordinal = (workload.kind == WorkloadKind::StatefulSet).then(|| {
            let mut taken: Vec<_> = workload.pods.iter().filter_map(|&pod| self.cluster.pods[pod].ordinal).collect();
            taken.sort_unstable();
            (0..).find(|ordinal| taken.binary_search(ordinal).is_err()).unwrap_or(0)
        });
        let (name, shape) = (Some(demand.name.clone()), Some(demand.shape));
        self.create(demand.workload, Particulars { name, shape, ordinal, demand: Some(id), ..Particulars::default() });
    }

    fn create(&mut self, id: WorkloadId, particulars: Particulars) {
        let workload = &self.cluster.workloads[id];
        let Some(mut shape) = particulars.shape.or(workload.template.as_ref().map(|template| template.shape)) else {
            return;
        };
        let (namespace, revision, count) = (workload.namespace, workload.revision, self.spawned.entry(id));
        *count += 1;
        let identity = stir(fingerprint(&namespace) ^ fingerprint(&workload.name).rotate_left(1), *count);
        let uid = self.dice.draw(Purpose::PodIdentity, identity);
        let owner = self.cluster.shapes[shape].blueprint.owner.as_ref().map_or(workload.name, |owner| owner.name);
        let ending = || particulars.ordinal.map_or_else(|| suffix(uid), |ordinal| ordinal.to_string());
        let name = particulars.name.unwrap_or_else(|| compact_str::format_compact!("{owner}-{}", ending()));

        let named = particulars.claims.unwrap_or_else(|| self.claims_for(id, particulars.ordinal));
        if let Some(ordinal) = particulars.ordinal {
            let mut blueprint = Blueprint::clone(&self.cluster.shapes[shape].blueprint);
            blueprint
                .labels
                .extend([(*keys::POD_NAME, Sym::new(&name)), (*keys::POD_INDEX, Sym::new(&ordinal.to_string()))]);
            shape = self.cluster.intern_shape(blueprint);
        }
        let blueprint = self.cluster.shapes[shape].blueprint.clone();
        let claims = self.cluster.claims_of(namespace, &name, &named, &blueprint.spec);
        let Particulars { ordinal, demand, pinned, .. } = particulars;
        let pod = Pod {
            workload: Some(id),
            claims,
            revision,
            ordinal,
            demand,
            pinned,
            ..Pod::new(name, Uid(uid, false), shape, self.now)
        };
        self.make_ephemeral_claims(&pod);
        let pod = self.add_pod(pod);
        demand.into_iter().for_each(|demand| *self.demand_pods.entry(demand) = Some(pod));
    }

    /// The names of a new pod's claims. Those of a StatefulSet are made if they do not exist, and outlive their pod.
    fn claims_for(&mut self, id: WorkloadId, ordinal: Option<u32>) -> Vec<Sym> {
        let workload = &self.cluster.workloads[id];
        let (namespace, set, object) = (workload.namespace, workload.name, workload.object.clone());
        let mut names = workload.template.as_ref().map(|template| template.claims.to_vec()).unwrap_or_default();
        let Some(ordinal) = ordinal else { return names };
        let mut own: Vec<(String, ClaimSpec)> = object
            .iter()
            .flat_map(|it| &it.spec.volume_claim_templates)
            .map(|it| (it.metadata.name.to_string(), it.spec.clone()))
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
            self.cluster.change_storage(|storage| storage.provision(id, zone.map(|zone| (*keys::ZONE, zone))));
        }
    }
}
