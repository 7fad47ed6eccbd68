//! What a pod asks for, from the series of its containers.
//!
//! Upstream: kubernetes/component-helpers, resource/helpers.go; kubernetes/kube-state-metrics, internal/store/pod.go.

use std::collections::BTreeMap;

use super::series::{OVERHEAD, TimeSeries};
use crate::cluster::Resources;
use crate::objects::{Quantity, ResourceList, Sym, keys};

/// Where a series names no resource, values above this are bytes.
const MOST_CORES: f64 = 10_000.0;

/// What of a pod a series is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    /// All of it, as kube-scheduler counts it.
    Whole,
    AllContainers,
    Container(&'a str),
    Sidecar(&'a str),
    InitContainer(&'a str),
    Overhead,
}

pub struct PodRequests {
    pub amounts: ResourceList,
    /// Whether they would be less if an init container ran before the sidecars, which no metric tells.
    pub depends_on_order: bool,
}

impl PodRequests {
    /// Series of one container, as two scrapers or a change of node leave them, do not add up.
    pub fn of(all: &[&TimeSeries], is_sidecar: impl Fn(&str) -> bool) -> Self {
        let mut resources = BTreeMap::<Sym, BTreeMap<Part, i64>>::new();
        for series in all {
            let peak = series.samples.iter().map(|sample| sample.1).fold(0.0, f64::max);
            let resource = named_resource(series).unwrap_or(if peak > MOST_CORES { *keys::MEMORY } else { *keys::CPU });
            let amount = Resources::amount_of(resource, Quantity::from_milli((peak * 1e3).round() as i64));
            let known = resources.entry(resource).or_default().entry(part(series, &is_sidecar)).or_default();
            *known = amount.max(*known);
        }
        let mut requests = Self { amounts: ResourceList::default(), depends_on_order: false };
        for (resource, parts) in resources {
            let amount = requests.add_up(&parts);
            requests.amounts.insert(resource, Resources::quantity_of(resource, amount));
        }
        requests
    }

    fn add_up(&mut self, parts: &BTreeMap<Part, i64>) -> i64 {
        let [mut together, mut containers, mut sidecars, mut largest_init, mut overhead] = [0_i64; 5];
        for (part, &amount) in parts {
            match part {
                Part::Whole => return amount,
                Part::AllContainers => together = amount,
                Part::Container(_) => containers = containers.saturating_add(amount),
                Part::Sidecar(_) => sidecars = sidecars.saturating_add(amount),
                Part::InitContainer(_) => largest_init = largest_init.max(amount),
                Part::Overhead => overhead = amount,
            }
        }
        let containers = containers.max(together);
        self.depends_on_order |= sidecars > 0 && largest_init > containers;
        containers.max(largest_init).saturating_add(sidecars).saturating_add(overhead)
    }
}

pub fn is_of_init_container(series: &TimeSeries) -> bool {
    series.metric().contains("init_container")
}

fn part<'a>(series: &'a TimeSeries, is_sidecar: &impl Fn(&str) -> bool) -> Part<'a> {
    match series.label("container") {
        // On these two, a container label is that of the scraped pod.
        _ if series.metric() == "kube_pod_resource_request" => Part::Whole,
        _ if series.metric().starts_with(OVERHEAD) => Part::Overhead,
        Some(name) if is_of_init_container(series) && is_sidecar(name) => Part::Sidecar(name),
        name if is_of_init_container(series) => Part::InitContainer(name.unwrap_or_default()),
        Some(name) => Part::Container(name),
        None => Part::AllContainers,
    }
}

pub fn named_resource(series: &TimeSeries) -> Option<Sym> {
    let in_metric = ["cpu", "memory", "nvidia_gpu"].into_iter().find(|word| series.metric().contains(word));
    let in_unit = series.label("unit").and_then(|unit| (unit.starts_with("core")).then_some("cpu"));
    series.label("resource").or(in_metric).or(in_unit).map(likely_name)
}

/// kube-state-metrics writes `_` for every mark in a resource's name.
pub fn without_marks(resource: &str) -> String {
    resource.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// The marks go where vendors usually have them. A snapshot that knows the resource corrects that.
fn likely_name(written: &str) -> Sym {
    if written.contains('/') {
        return Sym::new(written);
    }
    let name = written.replace("nvidia_gpu", "nvidia_com_gpu");
    let vendor = ["com", "io", "ai", "org"].iter().find_map(|end| Some((name.split_once(&format!("_{end}_"))?, end)));
    Sym::new(&match vendor {
        // Such as mig-1g.5gb and gpu.shared.
        Some((("nvidia", rest), _)) => format!("nvidia.com/{}", rest.replace("mig_", "mig-").replace('_', ".")),
        Some(((domain, rest), end)) => format!("{}.{end}/{}", domain.replace('_', "."), rest.replace('_', "-")),
        None => name.replace('_', "-"),
    })
}
