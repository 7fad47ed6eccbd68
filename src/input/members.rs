//! The `members` of a fleet's scenario.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::documents;
use super::scenario::Scenario;
use crate::cluster::Price;
use crate::objects::karmada::{MemberCluster, ResourceSummary};
use crate::objects::{Labels, List, Meta, Sym, merge};

/// The keys of a fleet's scenario that hold for each member that does not give its own.
const INHERITED: [&str; 12] = [
    "prices",
    "cloud",
    "currency",
    "spotDiscount",
    "karpenter",
    "autoscaler",
    "demandFactor",
    "pods",
    "jobs",
    "spot",
    "descheduler",
    "schedulerConfig",
];
const OF_CLUSTER: [&str; 6] = ["labels", "provider", "region", "zones", "summary", "costPerHour"];
const OF_FLEET: [&str; 9] = ["now", "seed", "duration", "step", "variants", "expect", "sweep", "fleet", "members"];

/// What a member's entry says of its Cluster object, over what the dump says.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Traits {
    labels: Labels,
    provider: Option<Sym>,
    region: Option<Sym>,
    zones: Option<List<Sym>>,
    summary: Option<ResourceSummary>,
    cost_per_hour: Option<f64>,
}

pub struct MemberEntry {
    pub name: Sym,
    traits: Traits,
    /// `None` if it has no snapshot.
    pub scenario: Option<Scenario>,
}

impl MemberEntry {
    /// `origin` is what a message calls the scenario.
    pub fn all(fleet: &Scenario, origin: &str) -> Result<Vec<Self>> {
        let inherited = INHERITED.iter().filter_map(|&key| Some((key, fleet.document.get(key)?)));
        let inherited = serde_json::to_value(BTreeMap::from_iter(inherited))?;
        let read = |(name, written): (&String, _)| {
            Self::read(name, written, &inherited).with_context(|| format!("{origin}: members.{name}"))
        };
        fleet.members.iter().map(read).collect()
    }

    pub fn price(&self) -> Result<Option<Price>> {
        self.traits.cost_per_hour.map(Price::per_hour).transpose().map_err(|cause| anyhow!("costPerHour: {cause}"))
    }

    fn read(name: &str, written: &Value, inherited: &Value) -> Result<Self> {
        ensure!(written.is_object() || written.is_null(), "expected a map with a snapshot or a summary");
        let fields = written.as_object().cloned().unwrap_or_default();
        let (traits, own): (Map<_, _>, Map<_, _>) =
            fields.into_iter().partition(|it| OF_CLUSTER.contains(&it.0.as_str()));
        if let Some(key) = own.keys().find(|key| OF_FLEET.contains(&key.as_str())) {
            return Err(anyhow!("{key} holds for the whole fleet, and cannot be set for one member"));
        }
        let (traits, mut document): (Traits, _) = (documents::typed(traits.into())?, inherited.clone());
        merge(&mut document, &own.clone().into());
        let scenario = Some(Scenario::of_document(&document)?).filter(|it| !it.snapshot.all().is_empty());
        match &scenario {
            Some(_) => ensure!(
                traits.summary.is_none() && traits.cost_per_hour.is_none(),
                "its snapshot gives its summary and its cost"
            ),
            None => own.keys().next().map_or(Ok(()), |key| Err(anyhow!("{key} needs a snapshot of that cluster")))?,
        }
        ensure!(
            traits.summary.as_ref().is_none_or(|it| it.allocatable.has("pods".into())),
            "summary.allocatable: it needs pods"
        );
        Ok(Self { name: name.into(), traits, scenario })
    }

    /// Its Cluster object, given the one that the control plane has.
    pub fn cluster(&self, known: Option<&MemberCluster>) -> Result<MemberCluster> {
        let (traits, is_described) = (&self.traits, self.scenario.is_some() || self.traits.summary.is_some());
        ensure!(
            known.is_some() || is_described,
            "the control plane has no such Cluster, so it needs a snapshot or a summary"
        );
        let blank = || MemberCluster { metadata: Meta::named(Sym::default(), &self.name), ..MemberCluster::default() };
        let mut cluster = known.cloned().unwrap_or_else(blank);
        cluster.metadata.labels.extend(traits.labels.iter());
        let spec = &mut cluster.spec;
        (spec.provider, spec.region) = (traits.provider.unwrap_or(spec.provider), traits.region.unwrap_or(spec.region));
        spec.zones = traits.zones.clone().unwrap_or(spec.zones.clone());
        cluster.status.resource_summary = traits.summary.clone().or(cluster.status.resource_summary);
        Ok(cluster)
    }
}
