//! From the usage of pods to that of workloads.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::containers::{ContainerUsage, percentiles};
use super::series::{Extent, Samples, Subject, UsageFiles};
use crate::cluster::{Cluster, WorkloadId};
use crate::controllers::hpa::{Pods, Resource, Signal};
use crate::diagnostics::{Code, Warning};
use crate::objects::{Span, Sym, Time, Vpa};
use crate::sim::script::{Curve, Observed, Target};

/// The recommender of a VerticalPodAutoscaler adds this to what it has seen.
const VPA_MARGIN: f64 = 1.15;

#[derive(Clone, Default)]
pub struct WorkloadUsage {
    pub observed: Vec<(Target, Signal, Observed)>,
    pub containers: Vec<ContainerUsage>,
    pub warnings: Vec<Warning>,
}

/// Finds the workload of a pod that the snapshot has, or that was named after one of its workloads.
struct Owners<'a> {
    pods: FxHashMap<&'a str, Vec<(Sym, Option<WorkloadId>)>>,
    workloads: FxHashMap<&'a str, Vec<(Sym, Option<WorkloadId>)>>,
}

impl<'a> Owners<'a> {
    fn of(cluster: &'a Cluster) -> Self {
        let mut owners = Self { pods: FxHashMap::default(), workloads: FxHashMap::default() };
        for (id, pod) in cluster.pods.iter() {
            owners.pods.entry(&pod.name).or_default().push((cluster.shape_of(id).blueprint.namespace, pod.workload));
        }
        for (id, workload) in cluster.workloads.iter() {
            owners.workloads.entry(workload.name.as_str()).or_default().push((workload.namespace, Some(id)));
        }
        owners
    }

    fn find(&self, subject: &Subject) -> Option<WorkloadId> {
        let only = |among: Option<&Vec<(Sym, Option<WorkloadId>)>>| {
            let mut found = among?.iter().filter(|(own, _)| subject.namespace.is_none_or(|wanted| wanted == *own));
            found.next().filter(|first| found.all(|other| other.0 == first.0)).map(|&(_, workload)| workload)
        };
        let name = subject.name.as_str();
        let mut prefixes = name.rmatch_indices('-').take(2).map(|(at, _)| &name[..at]);
        match subject.is_pod {
            true => only(self.pods.get(name)).or_else(|| prefixes.find_map(|own| only(self.workloads.get(own))))?,
            false => only(self.workloads.get(name))?,
        }
    }
}

/// Each sample holds until the next one, or for a step if that is long in coming. The history then begins again.
fn sum(all: &[&Samples], value: fn(f64) -> f64, extent: Extent, beginning: Time) -> Curve {
    let mut changes = vec![(Span::ZERO, 0)];
    for samples in all {
        for (index, &(at, amount)) in samples.iter().enumerate() {
            let next = samples.get(index + 1).map(|next| next.0).filter(|&next| next - at <= extent.step * 2);
            let since = if index == 0 && at < extent.first + extent.step { extent.first } else { at };
            let (until, amount) = (next.unwrap_or(at + extent.step), value(amount).min(1e24) as i128);
            changes.push((since.max(beginning) - beginning, amount));
            changes.extend((until <= extent.last).then_some((until.max(beginning) - beginning, -amount)));
        }
    }
    changes.sort_by_key(|change| change.0);
    let (mut steps, mut total) = (Vec::new(), 0);
    for at_once in changes.chunk_by(|one, other| one.0 == other.0) {
        total += at_once.iter().map(|change| change.1).sum::<i128>();
        steps.push((at_once[0].0, total as f64));
    }
    steps.dedup_by_key(|step| step.1);
    Curve::new(steps, Some(extent.last + extent.step - beginning))
}

fn reading(each: f64, cluster: &Cluster, id: WorkloadId) -> Observed {
    let pods = f64::from(Pods::of(cluster, &cluster.workloads[id]).measured.max(1));
    Observed { total: Curve::flat(each * pods), pods: Curve::flat(pods), is_history: false }
}

/// The series of one container of one workload, of CPU and of memory.
#[derive(Default)]
struct Group<'a> {
    series: [Vec<&'a Samples>; 2],
    is_of_pods: bool,
}

impl WorkloadUsage {
    /// A history is replayed from `beginning` if that lies within it, and else from its own.
    pub fn of(files: &UsageFiles, cluster: &Cluster, beginning: Option<Time>) -> Self {
        let mut usage = Self { warnings: files.warnings.clone(), ..Self::default() };
        if files.series.is_empty() {
            return usage;
        }
        let (owners, mut strangers) = (Owners::of(cluster), BTreeSet::new());
        let mut groups = BTreeMap::<WorkloadId, BTreeMap<Option<Sym>, Group>>::new();
        for (subject, samples) in &files.series {
            let Some(id) = owners.find(subject) else {
                strangers.insert(format!(
                    "{}{}",
                    subject.namespace.map(|own| format!("{own}/")).unwrap_or_default(),
                    subject.name
                ));
                continue;
            };
            let group = groups.entry(id).or_default().entry(subject.container).or_default();
            group.is_of_pods = subject.is_pod;
            group
                .series
                .iter_mut()
                .zip(samples)
                .filter(|(_, own)| !own.is_empty())
                .for_each(|(all, own)| all.push(own));
        }
        let what = "The usage of these is left out, as they belong to no one workload of the snapshot";
        usage.warnings.extend(Warning::about(Code::UsageUnmatched, "name", strangers, what));
        let extent = files.extent();
        let timing =
            extent.map(|own| (own, beginning.filter(|at| (own.first..own.last).contains(at)).unwrap_or(own.first)));
        for (id, mut containers) in groups {
            if containers.len() > 1 {
                containers.remove(&None);
            }
            Resource::BOTH
                .into_iter()
                .for_each(|resource| usage.add_totals(id, &containers, resource, timing, cluster));
            containers.iter().for_each(|(&name, group)| usage.add_container(id, name, group, extent, cluster));
        }
        usage
    }

    fn add_totals(
        &mut self,
        id: WorkloadId,
        containers: &BTreeMap<Option<Sym>, Group>,
        resource: Resource,
        timing: Option<(Extent, Time)>,
        cluster: &Cluster,
    ) {
        let observe = |groups: &[&Group]| {
            let series = || groups.iter().map(|group| &group.series[resource as usize]);
            let (main, of_dump) = (series().max_by_key(|own| own.len())?, reading(1.0, cluster, id));
            let (is_of_pods, all) = (groups[0].is_of_pods, Vec::from_iter(series().flatten().copied()));
            let total: f64 = all.first().map(|_| all.iter().map(|own| own[0].1).sum())?;
            Some(match timing {
                Some((extent, beginning)) => Observed {
                    total: sum(&all, f64::round, extent, beginning),
                    pods: if is_of_pods { sum(main, |_| 1.0, extent, beginning) } else { of_dump.pods },
                    is_history: true,
                },
                None if is_of_pods => reading(total / main.len() as f64, cluster, id),
                None => Observed { total: Curve::flat(total), ..of_dump },
            })
        };
        let (target, whole) = (Target::of(&cluster.workloads[id]), observe(&Vec::from_iter(containers.values())));
        for (&name, group) in containers.iter().filter(|(name, _)| name.is_some()) {
            let own = if containers.len() == 1 { whole.clone() } else { observe(&[group]) };
            self.observed.extend(own.map(|own| (target, Signal::Resource(resource, name), own)));
        }
        self.observed.extend(whole.map(|own| (target, Signal::Resource(resource, None), own)));
    }

    fn add_container(
        &mut self,
        id: WorkloadId,
        name: Option<Sym>,
        group: &Group,
        extent: Option<Extent>,
        cluster: &Cluster,
    ) {
        let workload = &cluster.workloads[id];
        let only = || match &*cluster.shapes[workload.template.as_ref()?.shape].spec().containers {
            [only] => Some(only.name),
            _ => None,
        };
        // A total tells what one pod uses only where the count of pods stands still.
        let is_steady = || cluster.all_scalers().iter().all(|own| own.target().name != workload.name);
        let Some(container) = name.or_else(only).filter(|_| group.is_of_pods || is_steady()) else { return };
        let pods = if group.is_of_pods { 1.0 } else { f64::from(workload.active.max(1)) };
        let [cpu, memory] = group.series.each_ref().map(|all| all.iter().copied().flatten());
        let times = cpu.clone().chain(memory.clone()).map(|sample| sample.0);
        let span = extent.and_then(|own| Some(times.clone().max()? + own.step - times.min()?));
        self.containers.push(ContainerUsage {
            workload: Target::of(workload),
            container,
            cpu_percentiles: percentiles(cpu.map(|sample| sample.1 / pods).collect()),
            peak_memory: memory.map(|sample| sample.1 / pods).reduce(f64::max),
            span: span.unwrap_or_default(),
        });
    }

    /// A recommendation rests on the days that its recommender has watched.
    pub fn of_vpas(all: &[Vpa], cluster: &Cluster, now: Time) -> Self {
        let mut usage = Self::default();
        for vpa in all {
            let Some(id) = cluster.scale_target(vpa.metadata.namespace(), &vpa.spec.target_ref) else { continue };
            let (workload, mut totals) = (Target::of(&cluster.workloads[id]), [None; 2]);
            for own in &vpa.status.recommendation.container_recommendations {
                let [cpu, memory] = Resource::BOTH.map(|resource| {
                    let target = own.uncapped_target.get(resource.name()).or(own.target.get(resource.name()))?;
                    let (each, signal) =
                        (target.milli_f64() / VPA_MARGIN, Signal::Resource(resource, Some(own.container_name)));
                    usage.observed.push((workload, signal, reading(each, cluster, id)));
                    *totals[resource as usize].get_or_insert(0.0) += each;
                    Some(each)
                });
                let bound = own.upper_bound.get(Resource::Memory.name()).map(|own| own.milli_f64() / VPA_MARGIN);
                usage.containers.push(ContainerUsage {
                    workload,
                    container: own.container_name,
                    cpu_percentiles: cpu.map(|each| vec![each; 101]).unwrap_or_default(),
                    peak_memory: memory.into_iter().chain(bound).reduce(f64::max),
                    span: vpa.metadata.creation_timestamp.map_or(Span::ZERO, |created| now.max(created) - created),
                });
            }
            for (resource, total) in Resource::BOTH.into_iter().zip(totals) {
                usage
                    .observed
                    .extend(total.map(|each| (workload, Signal::Resource(resource, None), reading(each, cluster, id))));
            }
        }
        usage
    }
}
