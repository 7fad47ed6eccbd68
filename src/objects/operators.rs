//! Workloads of other kinds that own ReplicaSets or their forerunners, and how they become Deployments.

use std::collections::BTreeMap;

use super::{
    Controller, ControllerSpec, LabelSelector, Labels, Meta, ObjectReference, OwnerReference, PodTemplate, Portion,
    RollingUpdate, Snapshot, Strategy, Sym, keys, record,
};

const OLD_SET: &str = "ReplicationController";
/// OpenShift puts these on the pods of a DeploymentConfig: its name, and that of their ReplicationController.
const CONFIG_LABELS: [&str; 2] = ["deploymentconfig", "deployment"];

record! {
    /// Argo's.
    pub struct Rollout {
        pub metadata: Meta,
        pub spec: RolloutSpec,
    }

    pub struct RolloutSpec {
        pub replicas: Option<u32>,
        pub selector: Option<LabelSelector>,
        #[serde(deserialize_with = "PodTemplate::with_digest")]
        pub template: PodTemplate,
        /// The Deployment whose template it has.
        pub workload_ref: ObjectReference,
        pub strategy: RolloutStrategy,
        pub min_ready_seconds: u32,
    }

    pub struct RolloutStrategy {
        pub canary: Option<RollingUpdate>,
        pub blue_green: Option<super::Present>,
    }

    /// A ReplicationController or a DeploymentConfig, whose selector is plain labels.
    pub struct OldController {
        pub metadata: Meta,
        pub spec: OldControllerSpec,
    }

    pub struct OldControllerSpec {
        pub replicas: Option<u32>,
        pub selector: Labels,
        #[serde(deserialize_with = "PodTemplate::with_digest")]
        pub template: PodTemplate,
        pub strategy: OldStrategy,
        pub min_ready_seconds: u32,
    }

    pub struct OldStrategy {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub rolling_params: RollingUpdate,
    }
}

impl From<Rollout> for Controller {
    fn from(Rollout { metadata, spec }: Rollout) -> Self {
        let RolloutSpec { replicas, selector, template, strategy, min_ready_seconds, .. } = spec;
        let side_by_side = RollingUpdate {
            max_surge: Some(Portion::Percent(100)),
            max_unavailable: Some(Portion::Count(0)),
            partition: None,
        };
        let rolling_update = strategy.blue_green.map_or(strategy.canary.unwrap_or_default(), |_| side_by_side);
        let strategy = Strategy { rolling_update, ..Strategy::default() };
        let spec = ControllerSpec { replicas, selector, template, strategy, min_ready_seconds, ..Default::default() };
        Self { metadata, spec, ..Self::default() }
    }
}

impl From<OldController> for Controller {
    fn from(OldController { metadata, spec }: OldController) -> Self {
        let OldControllerSpec { replicas, selector, template, strategy, min_ready_seconds } = spec;
        let labels = if selector.is_empty() { template.metadata.labels.clone() } else { selector };
        let kind = if strategy.kind == "Recreate" { strategy.kind } else { Sym::default() };
        let (selector, strategy) =
            (Some(LabelSelector::of(labels)), Strategy { kind, rolling_update: strategy.rolling_params });
        let spec = ControllerSpec { replicas, selector, template, strategy, min_ready_seconds, ..Default::default() };
        Self { metadata, spec, ..Self::default() }
    }
}

impl Meta {
    /// Of a pod: the workload that its ReplicaSet's name tells of.
    pub fn deployment_name(&self) -> Option<&'static str> {
        let owner = self.owner().filter(|owner| owner.kind == "ReplicaSet")?;
        let hash = self.labels.get(*keys::TEMPLATE_HASH).or(self.labels.get(*keys::ROLLOUT_HASH))?;
        owner.name.as_str().strip_suffix(hash.as_str())?.strip_suffix('-')
    }
}

pub fn owned_by(kind: &str, name: Sym) -> super::List<OwnerReference> {
    [OwnerReference { kind: kind.into(), name, controller: true }].into()
}

/// What a snapshot has of one such workload.
#[derive(Default)]
struct Parts {
    kind: Sym,
    object: Option<Controller>,
    /// Indexes of its ReplicaSets.
    sets: Vec<usize>,
}

impl Snapshot {
    /// Each Rollout, DeploymentConfig and other owner of ReplicaSets becomes a Deployment of its name, marked with its kind.
    pub fn adopt_operators_workloads(&mut self) {
        self.renew_replication_controllers();
        let mut all = BTreeMap::<(Sym, Sym), Parts>::new();
        let configs = std::mem::take(&mut self.deployment_configs);
        let mut objects = Vec::from_iter(configs.into_iter().map(|own| ("DeploymentConfig", Controller::from(own))));
        for rollout in std::mem::take(&mut self.rollouts) {
            let (name, mut object) = (rollout.spec.workload_ref.name, Controller::from(rollout));
            let is_model = |own: &&Controller| {
                (own.metadata.namespace(), own.metadata.sym()) == (object.metadata.namespace(), name)
            };
            if let Some(model) = self.deployments.iter().find(is_model).map(|model| model.spec.clone()) {
                (object.spec.template, object.spec.selector) =
                    (model.template, object.spec.selector.or(model.selector));
            }
            objects.push(("Rollout", object));
        }
        for (kind, object) in objects {
            let key = (object.metadata.namespace(), object.metadata.sym());
            all.insert(key, Parts { kind: kind.into(), object: Some(object), sets: Vec::new() });
        }
        for (index, set) in self.replica_sets.iter().enumerate() {
            if let Some(owner) = set.metadata.owner().filter(|owner| owner.controller && owner.kind != "Deployment") {
                let parts = all.entry((set.metadata.namespace(), owner.name)).or_default();
                parts.kind = owner.kind;
                parts.sets.push(index);
            }
        }
        if all.is_empty() {
            return;
        }
        // A Rollout often has the name of the idle Deployment that lends it its template.
        let is_busy = |own: &&Controller| own.spec.replicas != Some(0);
        for busy in self.deployments.iter().filter(is_busy) {
            let key = (busy.metadata.namespace(), busy.metadata.sym());
            all.remove(&key).into_iter().for_each(|parts| _ = all.insert(with_kind(key, parts.kind), parts));
        }
        self.deployments.retain(|own| !all.contains_key(&(own.metadata.namespace(), own.metadata.sym())));
        for ((namespace, name), parts) in all {
            let deployment = self.deployment_of(Meta::named(namespace, &name), &parts);
            self.deployments.push(deployment);
            for index in parts.sets {
                self.replica_sets[index].metadata.owner_references = owned_by("Deployment", name);
            }
        }
    }

    fn deployment_of(&self, metadata: Meta, parts: &Parts) -> Controller {
        let sets = || parts.sets.iter().map(|&index| &self.replica_sets[index]);
        let size = |set: &Controller| set.spec.replicas.unwrap_or(1);
        let total = sets().map(size).fold(0, u32::saturating_add);
        let mut spec = parts.object.as_ref().map(|object| object.spec.clone()).unwrap_or_default();
        let is_manifest = parts.object.as_ref().is_some_and(|object| object.metadata.creation_timestamp.is_none());
        if let Some(latest) = sets().max_by_key(|set| (size(set) > 0, set.metadata.creation_timestamp)) {
            spec.replicas = spec.replicas.or(Some(total));
            if !is_manifest || spec.template.spec.containers.is_empty() {
                spec.template = latest.spec.template.clone();
            }
            let selector = spec.selector.get_or_insert_with(|| latest.spec.selector.clone().unwrap_or_default());
            for key in [*keys::TEMPLATE_HASH, *keys::ROLLOUT_HASH, CONFIG_LABELS[1].into()] {
                selector.match_labels.remove(key);
            }
        }
        // Nothing here promotes a canary, so its sets keep their sizes.
        if sets().filter(|set| size(set) > 0).count() > 1 {
            let surge = Portion::Count(total.saturating_sub(spec.replicas.unwrap_or(total)));
            (spec.paused, spec.strategy.rolling_update.max_surge) = (true, Some(surge));
        }
        let created = parts.object.as_ref().and_then(|object| object.metadata.creation_timestamp);
        let mut metadata = Meta { creation_timestamp: created, ..metadata };
        metadata.annotations_mut().own_kind = Some(parts.kind);
        Controller { metadata, spec, ..Controller::default() }
    }

    /// They become ReplicaSets. One of a DeploymentConfig that the snapshot lacks is made after its pods.
    fn renew_replication_controllers(&mut self) {
        let key = |meta: &Meta| (meta.namespace(), meta.sym());
        let given = std::mem::take(&mut self.replication_controllers).into_iter();
        let mut sets = BTreeMap::from_iter(given.map(|own| (key(&own.metadata), (Controller::from(own), true))));
        for pod in &mut self.pods {
            let Some(name) = pod.metadata.owner().filter(|owner| owner.kind == OLD_SET).map(|owner| owner.name) else {
                continue;
            };
            let (namespace, labels) = (pod.metadata.namespace(), &pod.metadata.labels);
            if let Some(config) = labels.get(CONFIG_LABELS[0].into()).filter(|_| !pod.is_finished()) {
                sets.entry((namespace, name)).or_insert_with(|| (set_like(pod, name, config), false));
            }
            let Some((set, is_given)) = sets.get_mut(&(namespace, name)) else { continue };
            if !*is_given && !pod.is_finished() && pod.metadata.deletion_timestamp.is_none() {
                *set.spec.replicas.get_or_insert(0) += 1;
            }
            pod.metadata.owner_references = owned_by("ReplicaSet", name);
        }
        self.replica_sets.extend(sets.into_values().map(|(set, _)| set));
    }
}

/// For a workload that shares its name with a Deployment which has pods of its own.
fn with_kind((namespace, name): (Sym, Sym), kind: Sym) -> (Sym, Sym) {
    (namespace, Sym::new(&format!("{name}-{}", kind.to_lowercase())))
}

fn set_like(pod: &super::Pod, name: Sym, config: Sym) -> Controller {
    let Meta { labels, annotations, creation_timestamp, .. } = pod.metadata.clone();
    let selector = labels.iter().filter(|(key, _)| CONFIG_LABELS.contains(&key.as_str())).collect();
    let template = PodTemplate {
        metadata: Meta { labels, annotations, ..Meta::default() },
        spec: super::PodSpec { node_name: Sym::default(), ..pod.spec.clone() },
    };
    let owner_references = owned_by("DeploymentConfig", config);
    Controller {
        metadata: Meta { owner_references, creation_timestamp, ..Meta::named(pod.metadata.namespace(), &name) },
        spec: ControllerSpec {
            replicas: Some(0),
            selector: Some(LabelSelector::of(selector)),
            template,
            ..ControllerSpec::default()
        },
        ..Controller::default()
    }
}
