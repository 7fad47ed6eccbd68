//! The nodes that a cluster really had, and what they cost.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail};
use rustc_hash::FxHashSet;

use super::series::TimeSeries;
use crate::cloud::node_labels::SPOT_LABELS;
use crate::cloud::surcharges::Extras;
use crate::cluster::{CapacityType, EquivalenceClass, Price, Resources};
use crate::diagnostics::{Code, Warning, some_of};
use crate::objects::{Labels, Snapshot, Sym, Time, keys};

/// The labels that tell what a node was bought as.
fn purchase_labels() -> impl Iterator<Item = Sym> {
    let own = [
        *keys::INSTANCE_TYPE,
        *keys::BETA_INSTANCE_TYPE,
        *keys::ZONE,
        *keys::BETA_ZONE,
        *keys::CAPACITY_TYPE,
        *keys::OS,
    ];
    own.into_iter().chain(SPOT_LABELS.iter().map(|label| Sym::new(label.0)))
}

/// What a node was bought as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObservedPurchase {
    pub instance_type: Option<Sym>,
    pub zone: Option<Sym>,
    pub capacity_type: CapacityType,
    pub extras: Extras,
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub at: Time,
    pub nodes: Option<f64>,
    /// As recorded, and not by our catalog.
    pub cost_per_hour: Option<Price>,
    /// How many nodes there are of each sort.
    pub fleet: BTreeMap<ObservedPurchase, u32>,
}

fn bought(labels: Labels, capacity: &Resources) -> ObservedPurchase {
    let class = EquivalenceClass { labels, ..EquivalenceClass::default() };
    ObservedPurchase {
        instance_type: class.label_or_beta(*keys::INSTANCE_TYPE),
        zone: class.label_or_beta(*keys::ZONE),
        capacity_type: class.capacity_type(),
        extras: Extras::of(&class, capacity),
    }
}

impl Observation {
    fn add(&mut self, node: ObservedPurchase) {
        *self.nodes.get_or_insert(0.0) += 1.0;
        *self.fleet.entry(node).or_default() += 1;
    }

    /// A launched NodeClaim counts before its Node appears, as it does in a replay.
    pub(super) fn of_snapshot(snapshot: &Snapshot) -> Option<Self> {
        let known: FxHashSet<_> =
            snapshot.nodes.iter().flat_map(|it| [it.spec.provider_id, it.metadata.sym()]).collect();
        let starting = snapshot.node_claims.iter().filter(|claim| {
            let ids = [claim.status.provider_id, claim.status.node_name];
            !ids[0].is_empty() && !ids.iter().any(|id| !id.is_empty() && known.contains(id))
        });
        let mut observation = Self {
            nodes: (!snapshot.pools.is_empty() && snapshot.pods.iter().all(|pod| pod.spec.node_name.is_empty()))
                .then_some(0.0),
            ..Self::default()
        };
        let all = snapshot.nodes.iter().map(|node| (&node.metadata, &node.status.capacity));
        for (meta, capacity) in all.chain(starting.map(|claim| (&claim.metadata, &claim.status.capacity))) {
            observation.add(bought(meta.labels.clone(), &capacity.into()));
        }
        observation.nodes.map(|_| observation)
    }
}

fn is_cost(series: &TimeSeries) -> bool {
    series.metric().contains("cost") || series.metric().contains("price")
}

pub fn is_about_nodes(series: &TimeSeries) -> bool {
    matches!(series.metric(), "kube_node_labels" | "kube_node_info" | "node_total_hourly_cost")
}

/// kube-state-metrics writes `karpenter.sh/capacity-type` as `label_karpenter_sh_capacity_type`.
fn node_labels(series: &TimeSeries) -> Labels {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let own: BTreeMap<_, _> =
        series.labels.iter().map(|(name, value)| (letters(name.trim_start_matches("label_")), value)).collect();
    purchase_labels().filter_map(|key| Some((key, Sym::new(own.get(&letters(&key))?)))).collect()
}

pub fn of_series(all: &[&TimeSeries], warnings: &mut Vec<Warning>) -> Result<Vec<Observation>> {
    let mut nodes = BTreeMap::<&str, (Labels, Vec<&TimeSeries>)>::new();
    // By whether it is a cost, and by series, so that files which overlap do not add up.
    let mut amounts = BTreeMap::<_, BTreeMap<Time, f64>>::new();
    let (mut counts, mut costs, mut others) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for reply in all.chunk_by(|one, other| one.file == other.file) {
        let is_whole = |series: &&TimeSeries| series.samples.iter().all(|sample| sample.1.fract() == 0.0);
        let all_are_whole = reply.iter().all(is_whole);
        for &series in reply {
            // Zeros alone do not show what they count.
            let is_zero = series.samples.iter().all(|sample| sample.1 == 0.0);
            let is_whole = if is_zero { all_are_whole } else { is_whole(&series) };
            let (metric, node) = (series.metric(), series.label("node"));
            let is_costly = is_cost(series) || (metric.is_empty() && !is_whole);
            let is_count = metric.is_empty() || (metric.contains("node") && node.is_none() && is_whole);
            let is_flag = series.samples.iter().all(|sample| sample.1 == 1.0);
            match node {
                Some(node) if !is_costly && (is_about_nodes(series) || (metric.is_empty() && is_flag)) => {
                    let (labels, own) = nodes.entry(node).or_default();
                    labels.extend(node_labels(series).iter());
                    own.push(series);
                }
                _ if is_costly || (is_count && node.is_none() && series.pod().is_none()) => {
                    if is_costly { &mut costs } else { &mut counts }.extend(metric.is_empty().then_some(series.file));
                    let labels = node.is_none().then_some(&series.labels);
                    amounts.entry((is_costly, node, labels)).or_default().extend(series.samples.iter().copied());
                }
                _ => _ = others.insert(series.title()),
            }
        }
    }
    if nodes.is_empty() && amounts.is_empty() && !all.is_empty() {
        bail!("{}: no series gives nodes or their cost; there is only {}", all[0].file, some_of(others));
    }
    let mut observations = BTreeMap::<Time, Observation>::new();
    for (labels, own) in nodes.into_values() {
        let instants: BTreeSet<_> = own.iter().flat_map(|series| &series.samples).map(|sample| sample.0).collect();
        let node = bought(labels, &Resources::default());
        instants.into_iter().for_each(|at| observations.entry(at).or_default().add(node));
    }
    for ((is_costly, ..), samples) in amounts {
        for (at, value) in samples {
            let observation = observations.entry(at).or_default();
            if is_costly {
                let price = Price::per_hour(value).map_err(|cause| anyhow!("{}: {cause}", all[0].file))?;
                *observation.cost_per_hour.get_or_insert_default() += price;
            } else if observation.fleet.is_empty() {
                *observation.nodes.get_or_insert(0.0) += value;
            }
        }
    }
    warnings.extend(Warning::naming(
        Code::SeriesMeaningAssumed,
        "Series without a name are read as counts of nodes, as their values are whole",
        counts,
    ));
    warnings.extend(Warning::naming(
        Code::SeriesMeaningAssumed,
        "Series without a name are read as cost an hour, as their values have fractions",
        costs,
    ));
    warnings.extend(Warning::naming(
        Code::SeriesIgnored,
        "These series give neither nodes nor cost, and are not read",
        others,
    ));
    Ok(observations.into_iter().map(|(at, observation)| Observation { at, ..observation }).collect())
}
