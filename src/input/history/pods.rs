//! Series of phases and requests as pods, each living from its first sample to one step past its last.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::Owners;
use super::requests::{PodRequests, is_of_init_container, named_resource};
use super::series::TimeSeries;
use crate::diagnostics::{Code, Warning, counted};
use crate::input::trace::{Trace, no_workload};
use crate::objects::{Quantity, Span, Sym, Time, keys};
use crate::sim::script::{Row, Target};

/// The series that are about single pods.
#[derive(Default)]
pub struct PodSeries<'a> {
    pub requests: Vec<&'a TimeSeries>,
    pub phases: Vec<&'a TimeSeries>,
    pub init_containers: Vec<&'a TimeSeries>,
    pub owners: Vec<&'a TimeSeries>,
}

/// The series of one pod.
#[derive(Default)]
struct RecordedPod<'a> {
    requests: Vec<&'a TimeSeries>,
    /// Those that show only that it is there.
    signs: Vec<&'a TimeSeries>,
    has_finished: bool,
}

impl RecordedPod<'_> {
    /// A finished pod may go on reporting its requests.
    fn while_alive(&self) -> &[&TimeSeries] {
        if self.signs.is_empty() && !self.has_finished { &self.requests } else { &self.signs }
    }

    fn life(&self) -> Option<(Time, Time)> {
        let spans = self.while_alive().iter().map(|series| (series.span().0, series.span().1 + series.step));
        spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
    }

    fn has_gaps(&self) -> bool {
        self.while_alive().iter().any(|series| {
            let longest = (series.step * 2).max(Span::minutes(10));
            series.samples.windows(2).any(|pair| pair[1].0 - pair[0].0 > longest)
        })
    }

    fn is_resized(&self) -> bool {
        self.requests.iter().any(|series| series.samples.windows(2).any(|pair| pair[0].1 != pair[1].1))
    }
}

/// The pods of one name, by their uids.
type Namesakes<'a> = BTreeMap<Option<&'a str>, RecordedPod<'a>>;

/// The names of the pods about which something had to be assumed.
#[derive(Default)]
struct Doubts {
    unowned: usize,
    resized: BTreeSet<String>,
    broken: BTreeSet<String>,
    unordered: BTreeSet<String>,
    unknown_init: BTreeSet<String>,
}

fn name_of(series: &TimeSeries) -> (Sym, &str) {
    (series.namespace(), series.pod().unwrap_or_default())
}

fn workload_of((namespace, name): (Sym, &str), owners: &Owners) -> Target {
    owners.of_pod(namespace, name).or_else(|| Owners::guess(namespace, name)).unwrap_or(no_workload(namespace))
}

impl<'a> PodSeries<'a> {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.phases.is_empty()
    }

    /// Without phases, only its owner series shows a pod that has no requests, and that series outlasts a finished
    /// pod. It is trusted for pods that never finish, if no pod of their workload has requests.
    fn without_requests(&self, owners: &Owners) -> Vec<&'a TimeSeries> {
        if !self.phases.is_empty() {
            return Vec::new();
        }
        let sized: FxHashSet<_> = self.requests.iter().map(|series| workload_of(name_of(series), owners)).collect();
        let namespaces: FxHashSet<_> = sized.iter().map(|workload| workload.namespace()).collect();
        let mut found = self.owners.clone();
        found.retain(|series| {
            matches!(series.label("owner_kind"), Some("ReplicaSet" | "StatefulSet"))
                && namespaces.contains(&series.namespace())
                && !sized.contains(&workload_of(name_of(series), owners))
        });
        found
    }

    fn by_pod(&self, unsized_pods: &[&'a TimeSeries]) -> BTreeMap<(Sym, &'a str), Namesakes<'a>> {
        let mut pods = BTreeMap::<_, Namesakes>::new();
        for &series in &self.requests {
            pods.entry(name_of(series)).or_default().entry(series.label("uid")).or_default().requests.push(series);
        }
        for &series in self.phases.iter().chain(unsized_pods) {
            let pod = pods.entry(name_of(series)).or_default().entry(series.label("uid")).or_default();
            match series.label("phase") {
                Some("Succeeded" | "Failed") => pod.has_finished = true,
                _ => pod.signs.push(series),
            }
        }
        pods
    }

    /// Whether each init container is a sidecar. A pod tells only once it is on a node, so its siblings tell for it.
    fn sidecars(&self, owners: &Owners) -> FxHashMap<(Target, &'a str), bool> {
        let mut sidecars = FxHashMap::default();
        for series in &self.init_containers {
            let container = (workload_of(name_of(series), owners), series.label("container").unwrap_or_default());
            *sidecars.entry(container).or_default() |= series.label("restart_policy") == Some("Always");
        }
        sidecars
    }

    pub fn trace(&self, owners: &Owners) -> Trace {
        let (unsized_pods, sidecars) = (self.without_requests(owners), self.sidecars(owners));
        let pods = self.by_pod(&unsized_pods);
        let lives = pods.values().flat_map(Namesakes::values).filter_map(RecordedPod::life);
        let Some((beginning, _)) = lives.min() else { return Trace::default() };
        let (mut trace, mut doubts) = (Trace { beginning: Some(beginning), ..Trace::default() }, Doubts::default());
        for ((namespace, name), mut namesakes) in pods {
            let shared =
                if namesakes.len() > 1 { namesakes.remove(&None).unwrap_or_default() } else { RecordedPod::default() };
            let mut lives = Vec::from_iter(namesakes.into_values().filter_map(|pod| Some((pod.life()?, pod))));
            lives.sort_by_key(|life| life.0);
            let (owner, workload) = (owners.of_pod(namespace, name), workload_of((namespace, name), owners));
            doubts.unowned += usize::from(owner.is_none() && !lives.is_empty());
            if owner == Some(no_workload(namespace)) {
                trace.ownerless.insert((namespace, name.into()));
            }
            let is_sidecar = |container: &str| sidecars.get(&(workload, container)).copied();
            for (index, ((start, end), pod)) in lives.iter().enumerate() {
                let own = [&pod.requests[..], &shared.requests].concat();
                let requests = PodRequests::of(&own, |container| is_sidecar(container) == Some(true));
                let mut init_containers = own.iter().filter(|series| is_of_init_container(series));
                let is_unknown = init_containers.any(|series| series.label("container").and_then(is_sidecar).is_none());
                for (pods, is_one) in [
                    (&mut doubts.resized, pod.is_resized()),
                    (&mut doubts.broken, pod.has_gaps()),
                    (&mut doubts.unordered, requests.depends_on_order),
                    (&mut doubts.unknown_init, is_unknown),
                ] {
                    pods.extend(is_one.then(|| format!("{namespace}/{name}")));
                }
                // Two pods never hold one name at once.
                let end = lives.get(index + 1).map_or(*end, |next| next.0.0.min(*end));
                trace.rows.push(Row {
                    name: name.into(),
                    workload,
                    like: None,
                    model: None,
                    start: *start - beginning,
                    end: Some(end - beginning),
                    requests: requests.amounts,
                    max_per_node: None,
                    place: pod.while_alive()[0].place(),
                });
            }
        }
        trace.rows.sort_by_key(|row| row.start);
        fill_in_requests(&mut trace);
        trace.warnings.extend(self.warnings(doubts, &unsized_pods));
        trace
    }

    fn warnings(&self, doubts: Doubts, unsized_pods: &[&TimeSeries]) -> impl Iterator<Item = Warning> + use<> {
        let nameless = self.requests.iter().filter(|series| named_resource(series).is_none());
        let unsized_pods = unsized_pods.iter().map(|series| name_of(series));
        let guessed = format!(
            "No series names the owner of {}, so workloads are told from pods' names, and a DaemonSet that the snapshot lacks passes for an ordinary workload.",
            counted(doubts.unowned, "pod")
        );
        let phases_missing = "No series gives phases, so pods without requests may be missing. The queries of \
            docs/history.md bring them, and sidecars too.";
        let warnings = [
            Warning::naming(
                Code::SeriesMeaningAssumed,
                "Series name no resource, so values above 10,000 are read as bytes of memory and others as cores",
                BTreeSet::from_iter(nameless.map(|series| series.file)),
            ),
            (doubts.unowned > 0).then(|| Warning::new(Code::SeriesOwnersAssumed, guessed)),
            self.phases.is_empty().then(|| Warning::new(Code::SeriesPhasesMissing, phases_missing)),
            Warning::naming(
                Code::SeriesPhasesMissing,
                "These pods, which have owners and no requests, are taken to run",
                BTreeSet::from_iter(unsized_pods.map(|(namespace, name)| format!("{namespace}/{name}"))),
            ),
            Warning::naming(
                Code::SeriesInitContainersAssumed,
                "No series tells whether the init containers of these pods are sidecars, so none is taken for one",
                doubts.unknown_init,
            ),
            Warning::naming(
                Code::SeriesInitContainersAssumed,
                "The sidecars of these pods are taken to start before their largest init container, and add to it",
                doubts.unordered,
            ),
            Warning::naming(
                Code::SeriesRequestsChange,
                "The requests of these pods change, and the largest count throughout",
                doubts.resized,
            ),
            Warning::naming(
                Code::SeriesHasGaps,
                "These pods have gaps, and live through them; keep the uid label to tell namesakes apart",
                doubts.broken,
            ),
            Some(Warning::new(
                Code::HistoryIncludesChurn,
                "A history of pods includes the churn of the autoscaler that ran then; one of replicas does not.",
            )),
        ];
        warnings.into_iter().flatten()
    }
}

/// Where the history knows a resource at all, a pod without a series of it asks for none.
fn fill_in_requests(trace: &mut Trace) {
    for resource in [*keys::CPU, *keys::MEMORY] {
        if trace.rows.iter().any(|row| row.requests.has(resource)) {
            trace.rows.iter_mut().for_each(|row| row.requests.insert_if_absent(resource, Quantity::default()));
        } else {
            trace.warnings.push(Warning::new(
                Code::SeriesRequestsMissing,
                format!("No series gives {resource} requests, so pods ask for their template's, or for none."),
            ));
        }
    }
}
