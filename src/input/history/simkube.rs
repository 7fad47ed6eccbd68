//! SimKube's traces: objects as they were applied and deleted, and how long their pods ran.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::msgpack;
use super::owners::target;
use super::timeline::{Models, Timeline, controller};
use crate::diagnostics::{Code, Warning};
use crate::input::documents::{ImpliedType, InputObject, typed};
use crate::input::limits::check_trace_rows;
use crate::input::trace::{Trace, no_workload};
use crate::objects::{Object, PodTemplate, Span, Sym, Time};
use crate::sim::script::{Action, Place, Target};

const TEMPLATE_PATHS: [&str; 2] = ["/spec/template", "/spec/jobTemplate/spec/template"];

#[derive(Deserialize)]
#[serde(try_from = "i64")]
struct UnixTime(Time);

impl TryFrom<i64> for UnixTime {
    type Error = String;

    fn try_from(seconds: i64) -> Result<Self, String> {
        let time = (0..8_000_000_000).contains(&seconds).then(|| Self(Time::default() + Span::seconds(seconds)));
        time.ok_or(format!("{seconds} is not a Unix time"))
    }
}

#[derive(Deserialize)]
enum Lifecycle {
    Empty,
    Running(UnixTime),
    Finished(UnixTime, UnixTime),
}

/// By owner, then by the hash of the pods' spec. Version 1 leaves the owner's kind out.
type Lifecycles = BTreeMap<String, BTreeMap<String, Vec<Lifecycle>>>;

/// An object's kind, and its namespace and name.
type KindAndName = (String, String);

struct SimKubeReader {
    timeline: Timeline,
    models: Models,
    /// The part of the tracer's configuration about each kind.
    tracked: BTreeMap<String, Value>,
    /// When the pods of each object began and ended.
    runs: BTreeMap<KindAndName, Vec<(Time, Option<Time>)>>,
    /// The rows of each object that exists and is replayed pod by pod.
    rows: BTreeMap<KindAndName, Vec<usize>>,
    /// The Jobs and CronJobs that exist and run by their own rules. To apply a Job again would restart it.
    jobs: BTreeSet<KindAndName>,
    unplayed: BTreeSet<String>,
}

/// `apps/v1.Deployment` is a Deployment.
fn kind_in(key: &str) -> String {
    key.rsplit('.').next().unwrap_or_default().into()
}

fn taken(map: &mut Value, key: &str) -> Value {
    map.get_mut(key).map(Value::take).unwrap_or_default()
}

/// Takes the list under `key`, which may be missing.
fn take_list(map: &mut Value, key: &str) -> Result<Vec<Value>> {
    match taken(map, key) {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(Vec::new()),
        _ => bail!("{key}: expected a list"),
    }
}

pub fn parse(bytes: &[u8], file: Sym) -> Result<Trace> {
    let [config, events, _, lifecycles] = match msgpack::parse(bytes)? {
        Value::Array(parts) if parts.len() == 4 => <[Value; 4]>::try_from(parts).unwrap_or_default(),
        mut map if map.get("events").is_some() => {
            let version = &map["version"];
            ensure!(
                version.is_null() || version == 1 || version == 2,
                "sandtable reads SimKube traces of versions 1 and 2, not {version}"
            );
            ["config", "events", "index", "pod_lifecycles"].map(|key| taken(&mut map, key))
        }
        _ => bail!("this is MessagePack, but not a SimKube trace: it has no events"),
    };
    let Value::Array(events) = events else { bail!("the SimKube trace has no events") };
    let mut dated = Vec::new();
    for (index, event) in events.into_iter().enumerate() {
        dated.push((
            typed::<UnixTime>(event["ts"].clone()).with_context(|| format!("events[{index}].ts"))?.0,
            index,
            event,
        ));
    }
    dated.sort_by_key(|event| event.0);
    let (Some(first), Some(last)) = (dated.first(), dated.last()) else { bail!("the SimKube trace has no events") };
    let tracked = config["trackedObjects"].as_object().into_iter().flatten();
    let mut reader = SimKubeReader {
        timeline: Timeline::new(first.0, last.0),
        models: Models::default(),
        tracked: tracked.map(|(key, settings)| (kind_in(key), settings.clone())).collect(),
        runs: BTreeMap::new(),
        rows: BTreeMap::new(),
        jobs: BTreeSet::new(),
        unplayed: BTreeSet::new(),
    };
    for (key, by_hash) in typed::<Option<Lifecycles>>(lifecycles).context("pod_lifecycles")?.unwrap_or_default() {
        let (kind, name) = key.rsplit_once(' ').unwrap_or(("", &key));
        let runs = by_hash.into_values().flatten().filter_map(|lifecycle| match lifecycle {
            Lifecycle::Empty => None,
            Lifecycle::Running(start) => Some((start.0, None)),
            Lifecycle::Finished(start, end) => Some((start.0, Some(end.0))),
        });
        reader.runs.insert((kind_in(kind), name.into()), runs.collect());
    }
    for (at, index, mut event) in dated {
        let place = Place::Item { file, list: "events", index };
        for object in take_list(&mut event, "applied_objs").with_context(|| format!("events[{index}]"))? {
            reader.apply(at, object, place).with_context(|| format!("events[{index}]"))?;
        }
        for object in take_list(&mut event, "deleted_objs").with_context(|| format!("events[{index}]"))? {
            reader.delete(at, &object, place);
        }
    }
    let (mut trace, unplayed) = (reader.timeline.trace, reader.unplayed);
    let warning = Warning::naming(
        Code::SimkubePodsUntimed,
        "The SimKube trace does not say when pods of these ran, so they are not replayed",
        unplayed,
    );
    if trace.rows.is_empty() && trace.events.is_empty() {
        bail!(
            "it holds no workload and no pod to replay. {}",
            warning.map(|warning| warning.message).unwrap_or_default()
        );
    }
    trace.warnings.extend(warning);
    Ok(trace)
}

impl SimKubeReader {
    /// The object, and the key under which its pods are known.
    fn identify(&self, object: &Value) -> (Target, KindAndName) {
        let only = self.tracked.keys().next().filter(|_| self.tracked.len() == 1);
        let kind = object["kind"].as_str().or(only.map(String::as_str)).unwrap_or_default();
        let text = |field: &str| object["metadata"][field].as_str();
        let named = target(kind, Sym::new(text("namespace").unwrap_or("default")), text("name").unwrap_or_default());
        (named, (kind.into(), named.to_string()))
    }

    fn template(&self, kind: &str, object: &Value) -> Result<Option<PodTemplate>> {
        let settings = self.tracked.get(kind).unwrap_or(&Value::Null);
        let own = [&settings["podSpecTemplatePaths"][0], &settings["podSpecTemplatePath"]].map(Value::as_str);
        let mut paths = own.into_iter().flatten().chain(TEMPLATE_PATHS).map(|path| path.replace('*', "0"));
        paths.find_map(|path| object.pointer(&path)).map(|template| typed(template.clone())).transpose()
    }

    fn apply(&mut self, at: Time, written: Value, place: Place) -> Result<()> {
        let (named, key) = self.identify(&written);
        if self.rows.contains_key(&key) {
            return Ok(());
        }
        let runs =
            self.runs.remove(&key).or_else(|| self.runs.remove(&(String::new(), key.1.clone()))).unwrap_or_default();
        let implied = (!key.0.is_empty()).then_some(ImpliedType { api: "", kind: &key.0 });
        let object = InputObject::from_value(written.clone(), implied)?.object;
        if let Some((workload, object)) = object.as_ref().and_then(controller) {
            self.timeline.put(at, workload, &Arc::new(object.clone()), object.spec.replicas.unwrap_or(1), place);
        } else if let Some(Object::Pod(pod)) = &object {
            let model = self.models.of(&pod.metadata, &pod.spec);
            let row = self.timeline.start(at, &named.name, no_workload(named.namespace()), &model, place);
            runs.iter().filter_map(|run| run.1).for_each(|end| self.timeline.end(row, end));
            self.rows.insert(key, vec![row]);
        } else if let Some(template) = self.template(&key.0, &written)?.filter(|_| !runs.is_empty()) {
            let (model, mut rows) = (self.models.of(&template.metadata, &template.spec), Vec::new());
            for (index, (start, end)) in runs.into_iter().enumerate() {
                rows.push(self.timeline.start(start, &format!("{}-{index}", named.name), named, &model, place));
                end.into_iter().for_each(|end| self.timeline.end(rows[index], end));
            }
            self.rows.insert(key, rows);
        } else if let Some(object) = object {
            if matches!(object, Object::Job(_) | Object::CronJob(_))
                && !self.jobs.insert(key)
                && named.kind == Some("Job".into())
            {
                return Ok(());
            }
            self.timeline.act(at, Action::Apply([object].into()), place);
        } else if written.get("spec").is_some() {
            self.unplayed.insert(format!("{} {named}", key.0));
        }
        check_trace_rows(self.timeline.trace.rows.len())
    }

    fn delete(&mut self, at: Time, written: &Value, place: Place) {
        let (named, key) = self.identify(written);
        self.rows.remove(&key).into_iter().flatten().for_each(|row| self.timeline.end(row, at));
        self.timeline.remove(at, named, place);
        if self.jobs.remove(&key) {
            self.timeline.act(at, Action::Delete(named), place);
        }
    }
}
