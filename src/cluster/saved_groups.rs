//! What a saved snapshot keeps of its node groups, which no Kubernetes object tells. It is a stored format.

use serde::{Deserialize, Serialize};

use super::{BoundsSource, Cluster, EquivalenceClass, GroupTemplate, Resources};
use crate::objects::{Labels, Sym, Taint};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SavedGroup {
    name: Sym,
    cloud_name: Option<Sym>,
    bounds: [u32; 2],
    bounds_sources: [BoundsSource; 2],
    is_autoscaled: bool,
    /// In the order of its zones.
    templates: Vec<SavedTemplate>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SavedTemplate {
    labels: Labels,
    taints: Vec<Taint>,
    capacity: Vec<(Sym, i64)>,
    allocatable: Vec<(Sym, i64)>,
    attach_limits: Vec<(Sym, u32)>,
}

fn resources(amounts: &[(Sym, i64)]) -> Resources {
    let mut resources = Resources::default();
    amounts.iter().for_each(|&(name, amount)| resources.set(name, amount.clamp(0, 1 << 56)));
    resources
}

impl Cluster {
    /// The autoscaled ones first, as their order settles ties.
    pub fn saved_groups(&self) -> Vec<SavedGroup> {
        let fixed = self.groups.ids().filter(|id| !self.autoscaled_groups.contains(id));
        let saved = |id| {
            let group = &self.groups[id];
            let templates = group.zones.iter().filter_map(|zone| group.templates.get(zone)).map(|own| {
                let EquivalenceClass { labels, taints, .. } = self.classes[own.class].as_new();
                let [capacity, allocatable] = [&own.capacity, &own.allocatable].map(|amounts| amounts.iter().collect());
                SavedTemplate { labels, taints, capacity, allocatable, attach_limits: own.attach_limits.clone() }
            });
            SavedGroup {
                name: group.name,
                cloud_name: group.cloud_name,
                bounds: [*group.bounds.start() as u32, *group.bounds.end() as u32],
                bounds_sources: group.bounds_sources,
                is_autoscaled: self.autoscaled_groups.contains(&id),
                templates: templates.collect(),
            }
        };
        self.autoscaled_groups.iter().copied().chain(fixed).map(saved).collect()
    }

    pub fn restore_groups(&mut self, saved: &[SavedGroup]) {
        for SavedGroup { name, cloud_name, bounds: [min, max], bounds_sources, is_autoscaled, templates } in saved {
            let (id, mut zones) = (self.intern_group(*name), Vec::new());
            self.bound_group(id, Some(*min), Some(*max), BoundsSource::Assumed);
            self.set_autoscaled(id, *is_autoscaled);
            for own in templates {
                let class =
                    EquivalenceClass { labels: own.labels.clone(), taints: own.taints.clone(), cordoned: false };
                let template = self.template_from(class, resources(&own.capacity), resources(&own.allocatable));
                zones.push(template.purchase.zone);
                self.groups[id].templates.insert(
                    template.purchase.zone,
                    GroupTemplate { attach_limits: own.attach_limits.clone(), ..template },
                );
            }
            let group = &mut self.groups[id];
            (group.cloud_name, group.bounds_sources, group.zones) = (*cloud_name, *bounds_sources, zones);
        }
    }
}
