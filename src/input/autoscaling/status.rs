//! The autoscaler's status ConfigMap: YAML from 1.30 on, and text before.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/clusterstate/api/types.go`.

use regex_lite::Regex;
use serde::Deserialize;

use crate::input::yaml;
use crate::objects::{Sighting, Snapshot, Span, Time};

/// It is written in every loop, so an older one was left behind. Its time may be a local one.
const STALE: Span = Span::hours(24);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub node_groups: Vec<GroupStatus>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct GroupStatus {
    /// The cloud's.
    pub name: String,
    pub health: Sizes,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sizes {
    pub min_size: u32,
    pub max_size: u32,
    pub cloud_provider_target: u32,
}

impl Status {
    /// `None` if the snapshot has none, or only one that is stale.
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let mut texts = snapshot.sightings.iter().filter_map(|seen| match seen {
            Sighting::AutoscalerStatus(text) => Some(text.as_str()),
            _ => None,
        });
        let is_stale =
            |text| written_at(text).zip(snapshot.newest_timestamp()).is_some_and(|(then, now)| now - then > STALE);
        let text = texts.rfind(|text| !is_stale(text))?;
        yaml::parse(text)
            .ok()
            .and_then(|document| document.read().ok())
            .filter(|own: &Self| !own.node_groups.is_empty())
            .or_else(|| Self::of_text(text))
    }

    fn of_text(text: &str) -> Option<Self> {
        let entry =
            Regex::new(r"Name:\s+(\S+)\s+Health:.*cloudProviderTarget=(\d+) \(minSize=(\d+), maxSize=(\d+)\)").ok()?;
        let groups = entry.captures_iter(text).map(|found| {
            let [cloud_provider_target, min_size, max_size] = [2, 3, 4].map(|at| found[at].parse().unwrap_or(u32::MAX));
            GroupStatus { name: found[1].into(), health: Sizes { min_size, max_size, cloud_provider_target } }
        });
        Some(Self { node_groups: groups.collect() })
    }
}

fn written_at(text: &str) -> Option<Time> {
    let found =
        Regex::new(r#"(?m)(?:^time:|status at) ["']?(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)"#).ok()?.captures(text)?;
    format!("{}T{}Z", &found[1], &found[2]).parse().ok()
}
