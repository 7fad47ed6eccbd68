//! What a change comes to on the real cluster: patches and manifests for `kubectl`, and what has to be done by hand.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Widening};
use crate::input::events::{Allow, ChangeGroup, HandOver, Patch, SetRequests, WrittenEvent};
use crate::input::{Variant, spelled};
use crate::objects::{Expression, Sym, merge};
use crate::sim::saving;
use crate::sim::script::Target;
use crate::study::migration::node_pool_manifest;

const REQUIREMENTS: &str = "/spec/template/spec/requirements";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PatchType {
    Merge,
    Strategic,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Edit {
    Patch {
        kind: String,
        name: String,
        #[serde(rename = "type")]
        patch_type: PatchType,
        patch: Value,
        /// As far as the model knows the object.
        #[serde(skip)]
        before: Value,
    },
    Apply {
        manifest: Value,
    },
    Delete {
        kind: Sym,
        name: String,
    },
    /// It is a setting of a controller or of the cloud.
    ByHand {
        what: String,
    },
}

/// Takes changes in their order, as a later patch to a list has to keep what an earlier one did.
pub struct Editor<'a> {
    cluster: &'a Cluster,
    /// By kind and name.
    objects: BTreeMap<(String, String), Value>,
    patches: Vec<Patch>,
    /// By the name of their pool.
    widenings: Vec<(String, Widening)>,
    pool_names: BTreeSet<String>,
}

fn of_setting(key: &str, value: &Value) -> String {
    let (owner, name) = key.split_once('.').unwrap_or_default();
    let dashed = |letter: char| letter.is_uppercase().then_some('-').into_iter().chain(letter.to_lowercase());
    match (owner, name) {
        ("autoscaler", "enabled") => "Run Cluster Autoscaler on the node groups".into(),
        ("autoscaler", _) => {
            format!("Give Cluster Autoscaler --{}={}", String::from_iter(name.chars().flat_map(dashed)), spelled(value))
        }
        (_, "spotToSpotConsolidation") => "Give Karpenter --feature-gates=SpotToSpotConsolidation=true".into(),
        _ => format!("Set {key} to {}", spelled(value)),
    }
}

impl<'a> Editor<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let pool_names = cluster.pools.values().map(|pool| pool.name.to_string()).collect();
        Self { cluster, objects: BTreeMap::new(), patches: Vec::new(), widenings: Vec::new(), pool_names }
    }

    fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        let read = || saving::object(self.cluster, Target::parse(name, Some(kind.into()))).map(|own| own.to_value());
        self.objects.entry((kind.into(), name.into())).or_insert_with(|| read().unwrap_or_default())
    }

    /// A Rollout is modelled as a Deployment.
    fn real_kind(&self, kind: &str, name: &str) -> String {
        let workload = Target::parse(name, Some(kind.into())).workload(self.cluster);
        workload.map_or(kind.into(), |id| self.cluster.workloads[id].own_kind().to_string())
    }

    fn patch(&mut self, Patch { kind, name, merge: patch }: Patch) -> Edit {
        let object = self.object(&kind, &name);
        let before = object.clone();
        merge(object, &patch);
        Edit::Patch { kind: self.real_kind(&kind, &name), name, patch_type: PatchType::Merge, patch, before }
    }

    /// In a replay all patches come before all widenings, whatever the order of the steps.
    fn with_widenings(&self, mut patch: Patch) -> Patch {
        if let Some(list) = patch.merge.pointer_mut(REQUIREMENTS)
            && let Ok(written) = serde_json::from_value::<Vec<Expression>>(list.clone())
        {
            let own = self.widenings.iter().filter(|(pool, _)| *pool == patch.name);
            *list = json!(own.fold(written, |all, (_, widening)| widening.widen(&all, &self.cluster.catalog)));
        }
        patch
    }

    fn allow(&mut self, allow: &Allow) -> Option<Edit> {
        let name = allow.node_pool?.to_string();
        self.widenings.push((name.clone(), allow.widening().ok()?));
        let requirements = self.object("NodePool", &name).pointer(REQUIREMENTS)?;
        let merge = json!({"spec": {"template": {"spec": {"requirements": requirements}}}});
        Some(self.patch(self.with_widenings(Patch { kind: "NodePool".into(), name, merge })))
    }

    fn set_requests(&mut self, SetRequests { workload, kind, container, cpu, memory }: &SetRequests) -> Edit {
        let (kind, mut requests) = (kind.unwrap_or_default().to_string(), json!({}));
        merge(&mut requests, &json!({"cpu": cpu, "memory": memory}));
        // Only built-in kinds take a strategic patch, and any other would replace the containers whole.
        if !["Deployment", "StatefulSet", "DaemonSet"].contains(&kind.as_str()) {
            let container = container.unwrap_or_default();
            return Edit::ByHand {
                what: format!("Let container {container} of {kind} {workload} request {}", spelled(&requests)),
            };
        }
        let patch = json!({"spec": {"template": {"spec": {"containers": [{"name": container, "resources": {"requests": requests}}]}}}});
        let before = self.object(&kind, workload).clone();
        Edit::Patch { kind, name: workload.clone(), patch_type: PatchType::Strategic, patch, before }
    }

    fn hand_over(&mut self, &HandOver { group, .. }: &HandOver) -> Vec<Edit> {
        let pool = self.cluster.find_group(group).map(|id| node_pool_manifest(self.cluster, id, &mut self.pool_names));
        let what = format!("With Karpenter running, drain node group {group} and remove it");
        pool.map(|manifest| Edit::Apply { manifest }).into_iter().chain([Edit::ByHand { what }]).collect()
    }

    fn of_event(&mut self, event: &WrittenEvent) -> Vec<Edit> {
        let mut edits = Vec::from_iter(event.allow.as_deref().and_then(|own| self.allow(own)));
        edits.extend(event.set_requests.as_deref().map(|own| self.set_requests(own)));
        edits.extend(event.hand_over.iter().flat_map(|own| self.hand_over(own)));
        edits.extend(
            event
                .delete
                .as_deref()
                .map(|own| Edit::Delete { kind: own.kind.unwrap_or_default(), name: own.name.clone() }),
        );
        if let Some(&ChangeGroup { group, min, instance_type, .. }) = event.change_group.as_deref() {
            let changes =
                [min.map(|min| format!("a minimum of {min}")), instance_type.map(|name| format!("the type {name}"))];
            edits.extend(
                changes
                    .into_iter()
                    .flatten()
                    .map(|what| Edit::ByHand { what: format!("Give node group {group} {what}") }),
            );
        }
        edits
    }

    pub fn edits(&mut self, variant: &Variant) -> Vec<Edit> {
        let mut edits =
            Vec::from_iter(variant.set.iter().map(|(key, value)| Edit::ByHand { what: of_setting(key, value) }));
        for patch in &variant.patch {
            if !self.patches.contains(patch) {
                self.patches.push(patch.clone());
                edits.push(self.patch(self.with_widenings(patch.clone())));
            }
        }
        edits.extend(variant.events.iter().flat_map(|event| self.of_event(event)));
        edits
    }
}
