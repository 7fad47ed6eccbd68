//! Periodic dumps as a history: what differs from one to the next, and when it most likely changed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::observed::Observation;
use super::owners::{Owners, follows_nodes, target};
use super::pools::Pools;
use super::timeline::{Models, Timeline};
use crate::diagnostics::{Code, Progress, Task, Warning};
use crate::input::limits::check_trace_rows;
use crate::input::snapshot;
use crate::input::source::Source;
use crate::input::table_times::unix_time;
use crate::input::trace::{Trace, no_workload};
use crate::objects::{Controller, LabelSelector, Meta, Name, PodTemplate, Snapshot, Span, Sym, Time, keys};
use crate::sim::script::{Place, Target};

/// Taking a dump takes a while, so it may hold timestamps this much later than its name.
const SLACK: Span = Span::minutes(5);

pub struct DatedDump {
    pub files: Vec<Source>,
    pub at: Time,
    pub observation: Option<Observation>,
    workloads: IndexMap<Target, Scaled>,
    /// The pods that no count of replicas stands for; `None` if the dump lists no pods at all.
    pods: Option<IndexMap<(Target, Name), Seen>>,
    pools: Pools,
}

/// A pod, and when it was made.
type Seen = (Arc<PodTemplate>, Option<Time>);

struct Scaled {
    object: Arc<Controller>,
    replicas: u32,
    /// When its pods were made.
    births: Vec<Time>,
}

/// A date and a time of day, with any marks between their parts, or a Unix time. It is in UTC.
pub fn time_in(name: &str) -> Option<Time> {
    let numbers: Vec<_> = name.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
    (0..numbers.len()).find_map(|from| {
        if numbers[from].starts_with('1')
            && let Some(time) = numbers[from].parse().ok().and_then(unix_time)
        {
            return Some(time);
        }
        let digits = numbers[from..].concat();
        let digits = format!("{:0<14.14}", Some(digits).filter(|it| it.starts_with("20") && it.len() >= 8)?);
        let part = |at: usize| &digits[at..at + 2];
        format!("20{}-{}-{}T{}:{}:{}Z", part(2), part(4), part(6), part(8), part(10), part(12)).parse().ok()
    })
}

/// Files with one time in their names, or in one folder below the history's, are one dump.
pub fn read(
    files: &[(Source, Option<Source>)],
    progress: &dyn Progress,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<DatedDump>> {
    let mut groups = IndexMap::<Result<Time, &Path>, Vec<Source>>::new();
    for (file, folder) in files {
        let (path, folder) = (file.path().unwrap_or(Path::new("")), folder.as_ref().and_then(Source::path));
        let below = folder.or(path.parent()).and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
        let unit = path.parent().filter(|_| below.components().count() > 1).unwrap_or(path);
        groups.entry(time_in(&below.to_string_lossy()).ok_or(unit)).or_default().push(file.clone());
    }
    let (mut read, mut digester) = (Vec::new(), Digester::default());
    progress.begin(Task::Reading, groups.values().flatten().map(Source::size).sum());
    for (named, files) in groups {
        let mut snapshot = snapshot::read_further(&files, progress)?;
        snapshot.drop_repeats();
        read.push((named.ok(), snapshot.newest_timestamp(), digester.dump(&snapshot, files)));
    }
    let by_name = read.iter().all(|(named, newest, _)| named.is_some_and(|named| Some(named + SLACK) >= *newest));
    let (mut dumps, mut passed_over) = (BTreeMap::new(), Vec::new());
    for (named, newest, mut dump) in read {
        dump.at = if by_name { named.max(newest) } else { newest }.with_context(|| {
            format!("{}: nothing tells when this dump was taken; name it like 2026-01-05T0800.json", dump.files[0])
        })?;
        dump.observation.iter_mut().for_each(|observation| observation.at = dump.at);
        passed_over.extend(dumps.insert(dump.at, dump).map(|earlier| earlier.files[0].to_string()));
    }
    if !by_name {
        warnings.push(Warning::new(
            Code::DumpTimeAssumed,
            "Not every dump's name gives a time in UTC that suits it, so each is dated by its newest timestamp.",
        ));
    }
    warnings.extend(Warning::naming(
        Code::DumpTimeRepeated,
        "These dumps are left out, as a later file has the same time",
        passed_over,
    ));
    Ok(dumps.into_values().collect())
}

/// Keeps once what many dumps repeat.
#[derive(Default)]
struct Digester {
    models: Models,
    objects: FxHashSet<Arc<Controller>>,
}

impl Digester {
    fn scaled(&mut self, workload: Target, mut object: Controller, replicas: u32) -> Scaled {
        (object.metadata, object.spec.replicas) = (Meta::named(workload.namespace(), &workload.name), None);
        object.status = Default::default();
        let object = self.objects.get(&object).cloned().unwrap_or_else(|| Arc::new(object));
        self.objects.insert(object.clone());
        Scaled { object, replicas, births: Vec::new() }
    }

    /// For a workload of which the dump has only pods.
    fn made_up(&mut self, pod: &crate::objects::Pod) -> Controller {
        let mut object = Controller::default();
        object.spec.template = PodTemplate::clone(&self.models.of(&pod.metadata, &pod.spec));
        let labels = &mut object.spec.template.metadata.labels;
        for key in [*keys::TEMPLATE_HASH, *keys::POD_NAME, *keys::POD_INDEX, *keys::REVISION_HASH] {
            labels.remove(key);
        }
        object.spec.selector = Some(LabelSelector::of(labels.clone()));
        // The hash of its revision stands for all that we do not read of a pod.
        let hash =
            [*keys::TEMPLATE_HASH, *keys::REVISION_HASH].into_iter().find_map(|key| pod.metadata.labels.get(key));
        object.spec.template.metadata.annotations_mut().unread_fields = hash;
        object
    }

    fn dump(&mut self, snapshot: &Snapshot, files: Vec<Source>) -> DatedDump {
        let (owners, mut workloads, mut pods) = (Owners::of_snapshot(snapshot), IndexMap::new(), IndexMap::new());
        let Snapshot { daemon_sets, deployments, stateful_sets, replica_sets, .. } = snapshot;
        let kinds = [
            ("DaemonSet", daemon_sets),
            ("Deployment", deployments),
            ("StatefulSet", stateful_sets),
            ("ReplicaSet", replica_sets),
        ];
        for (kind, object) in kinds.into_iter().flat_map(|(kind, all)| all.iter().map(move |object| (kind, object))) {
            let workload = target(kind, object.metadata.namespace(), &object.metadata.name);
            if owners.top(workload) == workload && object.metadata.deletion_timestamp.is_none() {
                workloads.insert(workload, self.scaled(workload, object.clone(), object.spec.replicas.unwrap_or(1)));
            }
        }
        let mut live: Vec<_> =
            snapshot.pods.iter().filter(|it| !it.is_finished() && it.metadata.deletion_timestamp.is_none()).collect();
        live.sort_by_key(|pod| std::cmp::Reverse(pod.metadata.creation_timestamp));
        let listed = workloads.len();
        for pod in live {
            let (meta, owner) = (&pod.metadata, owners.of_object(&pod.metadata));
            match owner.unwrap_or(no_workload(meta.namespace())) {
                owner if follows_nodes(owner) => {}
                owner if owner.workload_kind().is_built_in() && owner.workload_kind().has_replicas() => {
                    let entry = workloads.entry(owner);
                    let is_made_up = entry.index() >= listed;
                    let scaled = entry.or_insert_with(|| {
                        let object = self.made_up(pod);
                        self.scaled(owner, object, 0)
                    });
                    scaled.replicas += u32::from(is_made_up);
                    scaled.births.extend(meta.creation_timestamp);
                }
                owner => {
                    _ = pods
                        .insert((owner, meta.name.clone()), (self.models.of(meta, &pod.spec), meta.creation_timestamp))
                }
            }
        }
        DatedDump {
            files,
            at: Time::default(),
            observation: Observation::of_snapshot(snapshot),
            workloads,
            pods: (!snapshot.pods.is_empty()).then_some(pods),
            pools: Pools::of(snapshot),
        }
    }
}

pub fn trace(dumps: &[DatedDump]) -> Result<Trace> {
    let (Some(first), Some(last)) = (dumps.first(), dumps.last()) else { return Ok(Trace::default()) };
    let (mut timeline, mut running, mut before) = (Timeline::new(first.at, last.at), IndexMap::new(), first.at);
    let (mut pools, mut empty) = (first.pools.clone(), Vec::new());
    for dump in dumps {
        if dump.pods.is_none() && dump.workloads.is_empty() {
            empty.push(&dump.files[0]);
            continue;
        }
        let place = Place::File(Sym::new(&dump.files[0].to_string()));
        let halfway = before + Span::micros((dump.at - before).as_micros() / 2);
        pools.follow(&dump.pools).into_iter().for_each(|action| timeline.act(halfway, action, place));
        let is_between = |at: &Time| before < *at && *at <= dump.at;
        let gone: Vec<_> = timeline.workloads.keys().filter(|&it| !dump.workloads.contains_key(it)).copied().collect();
        gone.into_iter().for_each(|workload| timeline.remove(halfway, workload, place));
        for (&workload, Scaled { object, replicas, births }) in &dump.workloads {
            // The earliest new pods date a rise, one by one.
            let had = timeline.workloads.get(&workload).map_or(0, |known| known.1);
            let rises: Vec<_> = (had + 1..=*replicas).zip(births.iter().rev().copied().filter(is_between)).collect();
            for &(count, at) in rises.chunk_by(|one, other| one.1 == other.1).filter_map(<[_]>::last) {
                timeline.put(at, workload, object, count, place);
            }
            timeline.put(rises.last().map_or(halfway, |rise| rise.1), workload, object, *replicas, place);
        }
        if let Some(pods) = &dump.pods {
            running.retain(|key: &&(Target, Name), row| {
                let stays = pods.contains_key(*key);
                (!stays).then(|| timeline.end(*row, halfway));
                stays
            });
            for (key, (model, created)) in pods {
                let at = created.filter(is_between).unwrap_or(halfway);
                running.entry(key).or_insert_with(|| timeline.start(at, &key.1, key.0, model, place));
            }
        }
        check_trace_rows(timeline.trace.rows.len() + timeline.trace.events.len())?;
        before = dump.at;
    }
    let mut trace = timeline.trace;
    trace.events.sort_by_key(|event| event.at);
    let longest = dumps.windows(2).map(|pair| pair[1].at - pair[0].at).max().unwrap_or_default().rough();
    trace.warnings.push(Warning::new(Code::DumpsApart, format!("The dumps are up to {longest} apart. What came and went between two is missing, and a change that no pod's age dates is put halfway.")));
    trace.warnings.extend(Warning::naming(
        Code::DumpWithoutLoad,
        "These dumps hold neither pods nor workloads, so they tell nothing of the load",
        empty,
    ));
    Ok(trace)
}
