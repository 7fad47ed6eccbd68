//! What a file, the autoscaler's status or an event says of a node group, and the templates that follow from it.

use super::{
    BoundsSource, CapacityType, Cluster, EquivalenceClass, GroupId, GroupTemplate, InstanceType, Resources, TypeId,
};
use crate::cloud::{self, Cloud};
use crate::objects::{Labels, Sym, Taint, keys};

/// What it leaves out stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupDescription {
    pub name: Sym,
    pub min: Option<u32>,
    pub max: Option<u32>,
    pub source: BoundsSource,
    pub instance_type: Option<Sym>,
    pub capacity_type: Option<CapacityType>,
    pub zones: Vec<Sym>,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cloud_name: Option<Sym>,
    pub is_autoscaled: Option<bool>,
}

fn only_value(kind: &InstanceType, key: Sym) -> Option<Sym> {
    kind.labels.iter().find(|(own, _)| *own == key)?.1.first().copied()
}

impl Cluster {
    /// Adds the group if no node has shown it. An error leaves it without a template.
    pub fn describe_group(&mut self, description: &GroupDescription) -> Result<GroupId, String> {
        let id = self.intern_group(description.name);
        self.bound_group(id, description.min, description.max, description.source);
        description.is_autoscaled.into_iter().for_each(|is_autoscaled| self.set_autoscaled(id, is_autoscaled));
        let group = &mut self.groups[id];
        group.cloud_name = description.cloud_name.or(group.cloud_name);
        if !description.zones.is_empty() {
            group.zones = description.zones.iter().copied().map(Some).collect();
        } else if group.zones.is_empty() {
            self.groups[id].zones = self.zones().into_iter().map(Some).collect();
        }
        let model = self.groups[id].templates.values().next().cloned();
        let of_model = model.as_ref().and_then(|model| model.purchase.instance_type);
        let kind = description.instance_type.and_then(|name| self.catalog.find(name));
        if model.is_none() && kind.is_none() {
            self.groups[id].zones.clear();
            return Err(match description.instance_type {
                Some(name) => format!("the prices have no instance type {name}"),
                None => "it has no node in the snapshot, so it needs an instanceType".into(),
            });
        }
        let capacity_type = description.capacity_type.or(model.as_ref().map(|model| model.purchase.capacity_type));
        let blank = |cluster: &mut Self, kind, zone| {
            cluster.blank_template(description, kind, zone, capacity_type.unwrap_or_default())
        };
        let zones = self.groups[id].zones.clone();
        for &zone in &zones {
            let own = self.groups[id].templates.get(&zone).cloned();
            let is_other_type = |template: &GroupTemplate| {
                kind.is_some() && template.purchase.instance_type != description.instance_type
            };
            let template = match (own, &model, kind) {
                (Some(own), ..) if !is_other_type(&own) => own,
                (Some(own), _, Some(kind)) => self.retyped(&own, kind, own.purchase.capacity_type),
                (_, _, Some(kind)) if of_model != description.instance_type => blank(self, kind, zone),
                (_, Some(model), _) => self.moved(model, zone),
                (_, None, _) => continue,
            };
            self.groups[id].templates.insert(zone, template);
        }
        if let Some((kind, &zone)) = kind.zip(zones.first()) {
            self.groups[id].described = Some(blank(self, kind, zone));
        }
        self.reconfigured();
        Ok(id)
    }

    /// For the group's next nodes.
    pub fn retype_group(&mut self, id: GroupId, instance_type: Option<Sym>, capacity_type: Option<CapacityType>) {
        let change = |cluster: &mut Self, old: &GroupTemplate| {
            let kind = instance_type.or(old.purchase.instance_type).and_then(|name| cluster.catalog.find(name));
            kind.map_or(old.clone(), |kind| {
                cluster.retyped(old, kind, capacity_type.unwrap_or(old.purchase.capacity_type))
            })
        };
        let group = self.groups[id].clone();
        self.groups[id].templates = group.templates.iter().map(|(&zone, old)| (zone, change(self, old))).collect();
        self.groups[id].described = group.described.as_ref().map(|old| change(self, old));
        self.reconfigured();
    }

    pub(super) fn template_from(
        &mut self,
        class: EquivalenceClass,
        capacity: Resources,
        allocatable: Resources,
    ) -> GroupTemplate {
        let purchase = self.catalog.purchase(Sym::default(), &class, &capacity);
        let class = self.intern_class(class);
        GroupTemplate { source: None, class, purchase, capacity, allocatable, attach_limits: Vec::new() }
    }

    /// With only the labels that every node of a group has.
    fn blank_template(
        &mut self,
        description: &GroupDescription,
        kind: TypeId,
        zone: Option<Sym>,
        capacity_type: CapacityType,
    ) -> GroupTemplate {
        let catalog = self.catalog.clone();
        let kind = &catalog.types[kind];
        let mut labels = Labels::from_iter([(*keys::INSTANCE_TYPE, kind.name), (*keys::BETA_INSTANCE_TYPE, kind.name)]);
        labels.extend([*keys::ARCH, *keys::OS].into_iter().filter_map(|key| Some((key, only_value(kind, key)?))));
        labels.extend(cloud::node_labels::of_group(catalog.cloud, description.name, capacity_type));
        let mut class = EquivalenceClass { labels, taints: description.taints.clone(), cordoned: false };
        self.put_in_zone(&mut class, zone);
        class.labels.extend(description.labels.iter());
        self.template_from(class, kind.capacity.clone(), kind.allocatable.clone())
    }

    fn put_in_zone(&self, class: &mut EquivalenceClass, zone: Option<Sym>) {
        let (Some(zone), old) = (zone, class.label_or_beta(*keys::ZONE)) else { return };
        let repeats = class.labels.iter().filter(|&(key, value)| Some(value) == old && key.contains("zone"));
        let of_drivers = keys::csi_zone_labels().into_iter().filter(|&key| {
            self.catalog.cloud != Cloud::Kwok && self.registered_classes().any(|(_, other)| other.labels.has(key))
        });
        let zone_keys = Vec::from_iter(repeats.map(|(key, _)| key).chain(of_drivers).chain([*keys::ZONE]));
        class.labels.extend(zone_keys.into_iter().map(|key| (key, zone)));
        class.labels.remove(*keys::ZONE_ID);
        let of_zone = self.catalog.zonal_offerings.values().find(|zonal| zonal.zone == zone);
        class.labels.extend(
            of_zone.into_iter().flat_map(|zonal| zonal.labels.iter()).filter(|&(key, _)| key != *keys::CAPACITY_TYPE),
        );
    }

    fn moved(&mut self, model: &GroupTemplate, zone: Option<Sym>) -> GroupTemplate {
        let mut class = (*self.classes[model.class]).clone();
        self.put_in_zone(&mut class, zone);
        let template = self.template_from(class, model.capacity.clone(), model.allocatable.clone());
        GroupTemplate { attach_limits: model.attach_limits.clone(), ..template }
    }

    /// The group's disk, and a limit on pods that is not its type's own, carry over.
    fn retyped(&mut self, old: &GroupTemplate, kind: TypeId, capacity_type: CapacityType) -> GroupTemplate {
        let (catalog, mut class) = (self.catalog.clone(), (*self.classes[old.class]).clone());
        let (kind, before) = (&catalog.types[kind], old.purchase.instance_type.and_then(|name| catalog.find(name)));
        for (key, _) in class.labels.clone().iter() {
            let stable = keys::successor(key);
            if ![*keys::ZONE, *keys::CAPACITY_TYPE, *keys::OS].contains(&stable) {
                class.labels.extend(only_value(kind, stable).map(|value| (key, value)));
            }
        }
        if capacity_type != old.purchase.capacity_type {
            cloud::node_labels::set_capacity_type(&mut class, catalog.cloud, capacity_type);
        }
        if old.purchase.instance_type == Some(kind.name) {
            return self.template_from(class, old.capacity.clone(), old.allocatable.clone());
        }
        let (mut capacity, mut allocatable) = (kind.capacity.clone(), kind.allocatable.clone());
        let has_own_limit = before.is_some_and(|before| catalog.types[before].allocatable.pods != old.allocatable.pods);
        for name in [*keys::EPHEMERAL_STORAGE].into_iter().chain(has_own_limit.then_some(*keys::PODS)) {
            if old.allocatable.get(name) > 0 {
                capacity.set(name, old.capacity.get(name).max(old.allocatable.get(name)));
                allocatable.set(name, old.allocatable.get(name));
            }
        }
        self.template_from(class, capacity, allocatable)
    }
}
