//! One object of the input: its kind is told, and it is read and checked.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::values::{drop_nulls, typed};
use super::{programs, versions};
use crate::input::limits;
use crate::input::yaml::Yaml;
use crate::objects::{Meta, Object, Sighting, Sym};

/// One object of the input.
pub struct InputObject {
    pub kind: Sym,
    /// `None` for a kind that we do not read.
    pub object: Option<Object>,
    pub sighting: Option<Sighting>,
    pub watched: Option<Box<WatchEvent>>,
}

/// The object that an event of a watch is about.
pub struct WatchEvent {
    pub namespace: Sym,
    pub name: Sym,
    pub is_deleted: bool,
}

/// The type that a list gives to its items.
#[derive(Clone, Copy)]
pub struct ImpliedType<'a> {
    pub api: &'a str,
    pub kind: &'a str,
}

pub type Sink<'a> = dyn FnMut(InputObject) -> Result<()> + 'a;

impl InputObject {
    pub fn from_value(mut value: Value, implied: Option<ImpliedType>) -> Result<Self> {
        drop_nulls(&mut value);
        ensure!(value.is_object(), "expected a Kubernetes object with a kind, and found {}", describe(&value));
        let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
        if value["type"].is_string() && value["object"].is_object() && value.get("metadata").is_none() {
            return Self::from_event(&text(&value["type"]), value["object"].take());
        }
        ensure!(
            value.get("api_version").is_none(),
            "its keys are in snake case, as Python's client has them; save it with kubectl"
        );
        let own_kind = value["kind"].as_str().filter(|kind| !kind.is_empty());
        let Some(kind) = own_kind.or(implied.map(|list| list.kind)).map(Sym::new) else {
            let is_prices = ["InstanceTypes", "SpotPriceHistory"].iter().any(|list| value.get(list).is_some());
            ensure!(!is_prices, "this is a reply of the AWS CLI; pass it with --prices");
            bail!("this is not a Kubernetes object, or it is cut off: it has no `kind`");
        };
        let (api, metadata) =
            (value["apiVersion"].as_str().or(implied.map(|list| list.api)).unwrap_or_default(), &value["metadata"]);
        let mut object = Object::read(api, &kind, &value).map_err(|terse| {
            let name = [text(&metadata["namespace"]), text(&metadata["name"])].join("/");
            // Reading it again as a tree is slower, and tells the field's path.
            let cause = Object::read(api, &kind, &Yaml::from(&value)).err();
            let cause = cause.map_or_else(|| terse.to_string(), |misfit| misfit.to_string());
            anyhow!("{kind} {}: {cause}", name.trim_start_matches('/'))
        })?;
        let sighting = match object.as_mut().filter(|object| programs::may_run_one(object)) {
            Some(workload) => programs::note(workload, &value),
            None => sighting(&kind, &value),
        };
        Ok(Self { sighting, ..Self::new(api, &kind, object)? })
    }

    fn from_event(event: &str, object: Value) -> Result<Self> {
        match event {
            "ADDED" | "MODIFIED" | "DELETED" => {}
            "BOOKMARK" | "ERROR" => return Self::new("", &format!("{event} event"), None),
            _ => bail!("type: {event:?} is not an event of a watch"),
        }
        let meta: Meta = typed(object["metadata"].clone()).map_err(|cause| anyhow!("object.metadata: {cause}"))?;
        let watched = WatchEvent { namespace: meta.namespace(), name: meta.sym(), is_deleted: event == "DELETED" };
        Ok(Self { watched: Some(watched.into()), ..Self::from_value(object, None)? })
    }

    /// A namesake from another API group, such as Longhorn's Node, is counted apart from the kind that we read.
    pub(super) fn new(api: &str, kind: &str, mut object: Option<Object>) -> Result<Self> {
        object.iter_mut().try_for_each(|object| versions::bring_up_to_date(api, kind, object))?;
        let kind = match object.is_none() && Object::is_read(kind) {
            true => Sym::new(&format!("{kind}.{}", api.split('/').next().unwrap_or_default())),
            false => Sym::new(kind),
        };
        Self { kind, object, sighting: None, watched: None }.checked()
    }

    fn checked(self) -> Result<Self> {
        let Some(object) = &self.object else {
            ensure!(self.kind != "List", "a List lies within a list; save the lists one after the other");
            let written = self.kind.trim_matches(|c: char| !c.is_alphanumeric());
            return match Object::KINDS.iter().find(|kind| kind.eq_ignore_ascii_case(written)) {
                Some(meant) => Err(anyhow!("there is no kind {:?}; did you mean {meant}?", self.kind)),
                None => Ok(self),
            };
        };
        let (kind, name) = (self.kind, &object.metadata().name);
        ensure!(!name.is_empty(), "a {kind} has no metadata.name");
        ensure!(
            name.len() <= limits::NAME_BYTES,
            "the name of a {kind} is over the limit of {} bytes",
            limits::NAME_BYTES
        );
        let most_replicas = |field: &str, count: Option<u32>| {
            limits::check_replicas(count.unwrap_or(1))
                .map(drop)
                .map_err(|cause| anyhow!("{kind} {name}: {field}: {cause}"))
        };
        match object {
            Object::Pod(pod) => {
                ensure!(!pod.spec.containers.is_empty(), "Pod {name} has no spec.containers; is the file cut off?")
            }
            Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) => {
                most_replicas("spec.replicas", it.spec.replicas)?
            }
            Object::Rollout(own) => most_replicas("spec.replicas", own.spec.replicas)?,
            Object::DeploymentConfig(own) | Object::ReplicationController(own) => {
                most_replicas("spec.replicas", own.spec.replicas)?
            }
            Object::HorizontalPodAutoscaler(hpa) => {
                hpa.flaw().map_or(Ok(()), |flaw| Err(anyhow!("{kind} {name}: {flaw}")))?;
                most_replicas("spec.minReplicas", hpa.spec.min_replicas)?
            }
            Object::ResourceBinding(it) | Object::ClusterResourceBinding(it) => {
                let most = it.spec.clusters.iter().map(|share| share.replicas).fold(it.spec.replicas, u32::max);
                limits::check_replicas(most).map_err(|cause| anyhow!("{kind} {name}: replicas: {cause}"))?;
            }
            Object::Job(it) => limits::check_job(&it.spec).map_err(|cause| anyhow!("Job {name}: {cause}"))?,
            Object::CronJob(it) => {
                limits::check_job(&it.spec.job_template.spec).map_err(|cause| anyhow!("CronJob {name}: {cause}"))?
            }
            _ => {}
        }
        Ok(self)
    }
}

pub fn may_be_sighting(kind: &str) -> bool {
    matches!(kind, "ConfigMap" | "DeschedulerPolicy")
}

fn sighting(kind: &str, object: &Value) -> Option<Sighting> {
    if !may_be_sighting(kind) {
        return None;
    }
    match kind {
        "ConfigMap" if object["metadata"]["name"] == "cluster-autoscaler-status" => {
            Some(Sighting::AutoscalerStatus(object["data"]["status"].as_str().unwrap_or_default().into()))
        }
        "ConfigMap" if object["metadata"]["name"] == "cluster-autoscaler-priority-expander" => {
            Some(Sighting::AutoscalerPriorities(object["data"]["priorities"].as_str()?.into()))
        }
        "ConfigMap" => {
            let mut entries = object["data"].as_object()?.values().filter_map(Value::as_str);
            let policy = entries.find(|text| text.contains("DeschedulerPolicy"))?.into();
            let metadata: Meta = typed(object["metadata"].clone()).ok()?;
            Some(Sighting::PolicyConfigMap { namespace: metadata.namespace(), name: metadata.sym(), policy })
        }
        "DeschedulerPolicy" => Some(Sighting::DeschedulerPolicy),
        _ => None,
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".into(),
        other => format!("the text {}", other.to_string().chars().take(40).collect::<String>()),
    }
}
