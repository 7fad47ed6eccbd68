//! Streams Kubernetes objects out of YAML or JSON, keeping the few fields that matter as they pass.

mod chatter;
mod direct;
mod json;
mod pieces;
mod versions;
mod yaml;

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::chatter::Quiet;
use super::limits;
use super::yaml::Yaml;
use crate::objects::{Meta, Object, Sighting, Sym};

/// One object of the input.
pub struct Item {
    pub kind: Sym,
    /// `None` for a kind that we do not read.
    pub object: Option<Object>,
    pub sighting: Option<Sighting>,
    pub watched: Option<Box<Watched>>,
}

/// The object that an event of a watch is about.
pub struct Watched {
    pub namespace: Sym,
    pub name: Sym,
    pub is_deleted: bool,
}

pub type Sink<'a> = dyn FnMut(Item) -> Result<()> + 'a;

/// Returns the number of documents.
pub fn read(mut source: impl Read, sink: &mut Sink) -> Result<usize> {
    // A first read may give as little as a byte.
    let mut head = Vec::new();
    source.by_ref().take(1024).read_to_end(&mut head)?;
    let mut reader = head.as_slice().chain(BufReader::new(source));
    let mut start = reader.fill_buf()?.iter().filter(|byte| !byte.is_ascii_whitespace());
    let is_json = matches!((start.next(), start.next()), (Some(b'['), _) | (Some(b'{'), Some(b'"' | b'}') | None));
    // `kubectl cluster-info dump` prints typed lists. Other JSON has no logs in it, and is spared the search.
    let opening = reader.fill_buf()?.split(|&byte| byte == b'[').next().unwrap_or_default();
    let is_typed = opening.windows(6).any(|six| six[0] != b'"' && six.ends_with(b"List\""));
    match (is_json, is_typed) {
        (true, false) => json::read(reader, sink),
        (true, true) => json::read(BufReader::new(Quiet::new(reader, true)?), sink),
        (false, _) => pieces::read(Quiet::new(reader, false)?, sink),
    }
}

/// Kubernetes reads a null as a field that is not there.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// With the path to the field in any error.
pub fn typed<T: DeserializeOwned>(mut value: Value) -> Result<T> {
    drop_nulls(&mut value);
    Ok(Yaml::from(&value).read()?)
}

/// The first value of a JSON text, with the path and the line in any error.
pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|terse| {
        // Reading it again as a tree is slower, and tells the field's path.
        let whole = serde_json::from_str::<Value>(text).ok();
        match whole.and_then(|whole| Yaml::from(&whole).read::<T>().err()) {
            Some(misfit) => anyhow!("{misfit} at line {} column {}", terse.line(), terse.column()),
            None if terse.is_eof() => anyhow!("the file is cut off: {terse}"),
            None => terse.into(),
        }
    })
}

/// The kind that a typed list, such as a PodList, gives to items that state none.
fn kind_of_items(list: &Map<String, Value>) -> Option<&str> {
    list.get("kind")?.as_str()?.strip_suffix("List").filter(|kind| !kind.is_empty())
}

impl Item {
    pub fn from_value(mut value: Value, implied_kind: Option<&str>) -> Result<Self> {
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
        let Some(kind) = value["kind"].as_str().filter(|kind| !kind.is_empty()).or(implied_kind).map(Sym::new) else {
            let is_prices = ["InstanceTypes", "SpotPriceHistory"].iter().any(|list| value.get(list).is_some());
            ensure!(!is_prices, "this is a reply of the AWS CLI; pass it with --prices");
            bail!("this is not a Kubernetes object, or it is cut off: it has no `kind`");
        };
        let (api, metadata) = (text(&value["apiVersion"]), &value["metadata"]);
        let object = Object::read(&api, &kind, &value).map_err(|terse| {
            let name = [text(&metadata["namespace"]), text(&metadata["name"])].join("/");
            // Reading it again as a tree is slower, and tells the field's path.
            let cause = Object::read(&api, &kind, &Yaml::from(&value)).err();
            let cause = cause.map_or_else(|| terse.to_string(), |misfit| misfit.to_string());
            anyhow!("{kind} {}: {cause}", name.trim_start_matches('/'))
        })?;
        Ok(Self { sighting: sighting(&kind, &value), ..Self::new(&api, &kind, object)? })
    }

    fn from_event(event: &str, object: Value) -> Result<Self> {
        match event {
            "ADDED" | "MODIFIED" | "DELETED" => {}
            "BOOKMARK" | "ERROR" => return Self::new("", &format!("{event} event"), None),
            _ => bail!("type: {event:?} is not an event of a watch"),
        }
        let meta: Meta = typed(object["metadata"].clone()).map_err(|cause| anyhow!("object.metadata: {cause}"))?;
        let watched = Watched { namespace: meta.namespace(), name: meta.sym(), is_deleted: event == "DELETED" };
        Ok(Self { watched: Some(watched.into()), ..Self::from_value(object, None)? })
    }

    /// A namesake from another API group, such as Longhorn's Node, is counted apart from the kind that we read.
    fn new(api: &str, kind: &str, mut object: Option<Object>) -> Result<Self> {
        object.iter_mut().try_for_each(|object| versions::bring_up_to_date(api, kind, object))?;
        let kind = match object.is_none() && Object::is_read(kind) {
            true => Sym::new(&format!("{kind}.{}", api.split('/').next().unwrap_or_default())),
            false => Sym::new(kind),
        };
        Self { kind, object, sighting: None, watched: None }.checked()
    }

    fn checked(self) -> Result<Self> {
        let Some(object) = &self.object else {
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
        match object {
            Object::Pod(pod) => {
                ensure!(!pod.spec.containers.is_empty(), "Pod {name} has no spec.containers; is the file cut off?")
            }
            Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) => {
                super::check_replicas(it.spec.replicas.unwrap_or(1))
                    .map_err(|cause| anyhow!("{kind} {name}: spec.replicas: {cause}"))?;
            }
            Object::ResourceBinding(it) | Object::ClusterResourceBinding(it) => {
                let most = it.spec.clusters.iter().map(|share| share.replicas).fold(it.spec.replicas, u32::max);
                super::check_replicas(most).map_err(|cause| anyhow!("{kind} {name}: replicas: {cause}"))?;
            }
            Object::Job(it) => super::jobs::check_size(&it.spec).map_err(|cause| anyhow!("Job {name}: {cause}"))?,
            Object::CronJob(it) => super::jobs::check_size(&it.spec.job_template.spec)
                .map_err(|cause| anyhow!("CronJob {name}: {cause}"))?,
            _ => {}
        }
        Ok(self)
    }
}

fn sighting(kind: &str, object: &Value) -> Option<Sighting> {
    let holds_policy = |entry: &Value| entry.as_str().is_some_and(|text| text.contains("DeschedulerPolicy"));
    match kind {
        "ConfigMap" if object["metadata"]["name"] == "cluster-autoscaler-status" => Some(Sighting::AutoscalerStatus),
        "ConfigMap" if object["data"].as_object()?.values().any(holds_policy) => Some(Sighting::DeschedulerPolicy),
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

/// A document: one object, or a list whose items have been handed on as they came.
#[derive(Default)]
struct Document {
    fields: Map<String, Value>,
    is_list: bool,
    /// Items without a kind, which wait for that of the list as JSON, which is far smaller than a tree.
    deferred: Vec<(usize, String)>,
}

impl Document {
    /// For items that stand in an array of their own, as `jq .items` leaves them.
    fn bare_list() -> Self {
        Self { fields: Map::from_iter([("kind".into(), "List".into())]), is_list: true, deferred: Vec::new() }
    }

    fn item(&mut self, index: usize, value: Value) -> Result<Option<Item>> {
        let implied = kind_of_items(&self.fields);
        if value.get("metadata").is_some() && value["kind"].is_null() && !self.fields.contains_key("kind") {
            ensure!(index as u64 <= limits::OBJECTS, "a list is over the limit of {} items", limits::OBJECTS);
            self.deferred.push((index, value.to_string()));
            return Ok(None);
        }
        Item::from_value(value, implied).map(Some).map_err(|cause| anyhow!("items[{index}]: {cause}"))
    }

    /// kubectl prints a list's kind after its items.
    fn is_cut_off(&self) -> bool {
        self.is_list && !self.fields.contains_key("kind")
    }

    fn finish(self, sink: &mut Sink) -> Result<()> {
        if !self.is_list {
            return sink(Item::from_value(Value::Object(self.fields), None)?);
        }
        ensure!(!self.is_cut_off(), "the file is cut off: its list of items is not followed by `kind: List`");
        let kind = self.fields["kind"].as_str().unwrap_or_default();
        ensure!(kind.ends_with("List"), "the file is cut off or damaged: a list of items has the kind {kind:?}");
        for (index, value) in self.deferred {
            sink(
                Item::from_value(serde_json::from_str(&value)?, kind_of_items(&self.fields))
                    .map_err(|cause| anyhow!("items[{index}]: {cause}"))?,
            )?;
        }
        Ok(())
    }
}
