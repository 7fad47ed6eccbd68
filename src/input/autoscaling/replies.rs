//! Node groups as the clouds' own tools describe them: the AWS CLI, eksctl, gcloud and az.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::cloud::node_labels::GROUP_LABELS;
use crate::cluster::{BoundsSource, CapacityType, GroupDescription};
use crate::input::group_change::GroupChange;
use crate::input::yaml::Yaml;
use crate::objects::{Effect, Labels, Sym, Taint};

const TAG: &str = "k8s.io/cluster-autoscaler/";

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Its type is the first of those that it may launch. Azure's zones are bare numbers.
    pub group: GroupDescription,
    /// Of an auto-scaling group, since an account's list has those of every cluster.
    pub instances: Vec<Sym>,
    pub cluster: Option<Sym>,
}

macro_rules! replies {
    ($($case:literal: struct $name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = $case)]
        struct $name { $($(#[$attribute])* $field: $kind,)* }
    )*};
}

replies! {
    "camelCase": struct ApiTaint { key: Sym, value: Option<Sym>, effect: String, }
    "camelCase": struct EksGroup {
        nodegroup_name: Sym, scaling_config: EksSizes, instance_types: Option<Vec<Sym>>, capacity_type: Option<String>,
        labels: Option<Labels>, taints: Option<Vec<ApiTaint>>, resources: EksResources,
    }
    "camelCase": struct EksSizes { min_size: Option<u32>, max_size: Option<u32>, }
    "camelCase": struct EksResources { auto_scaling_groups: Vec<Named>, }
    "camelCase": struct Named { name: Sym, }
    "PascalCase": struct Asg {
        auto_scaling_group_name: Sym, min_size: Option<u32>, max_size: Option<u32>, availability_zones: Vec<Sym>,
        instances: Vec<Instance>, mixed_instances_policy: Mix, tags: Vec<Tag>,
    }
    "PascalCase": struct Instance { instance_id: Sym, instance_type: Option<Sym>, }
    "PascalCase": struct Mix { launch_template: LaunchTemplate, instances_distribution: Distribution, }
    "PascalCase": struct LaunchTemplate { overrides: Vec<Instance>, }
    "PascalCase": struct Distribution {
        #[serde(alias = "onDemandPercentageAboveBaseCapacity")] on_demand_percentage_above_base_capacity: Option<u32>,
        #[serde(alias = "instanceTypes")] instance_types: Vec<Sym>,
    }
    "PascalCase": struct Tag { key: Sym, value: Sym, }
    "camelCase": struct Eksctl { node_groups: Vec<EksctlGroup>, managed_node_groups: Vec<EksctlGroup>, }
    "camelCase": struct EksctlGroup {
        name: Sym, min_size: Option<u32>, max_size: Option<u32>, desired_capacity: Option<u32>, instance_type: Option<Sym>,
        instance_types: Vec<Sym>, instances_distribution: Distribution, spot: bool, availability_zones: Vec<Sym>,
        labels: Labels, taints: Option<EksctlTaints>,
    }
    "camelCase": struct GkePool { name: Sym, autoscaling: GkeSizes, config: GkeConfig, locations: Vec<Sym>, }
    "camelCase": struct GkeSizes {
        enabled: bool, min_node_count: u32, max_node_count: u32, total_min_node_count: u32, total_max_node_count: u32,
    }
    "camelCase": struct GkeConfig {
        machine_type: Option<Sym>, labels: Labels, taints: Vec<ApiTaint>, spot: bool, preemptible: bool,
        accelerators: Vec<serde::de::IgnoredAny>,
    }
    "camelCase": struct AksPool {
        name: Sym, enable_auto_scaling: Option<bool>, min_count: Option<u32>, max_count: Option<u32>, vm_size: Option<Sym>,
        availability_zones: Option<Vec<Sym>>, node_labels: Option<Labels>, node_taints: Option<Vec<String>>,
        scale_set_priority: Option<String>,
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of taints, or a map from each key to VALUE:EFFECT")]
enum EksctlTaints {
    List(Vec<ApiTaint>),
    Map(BTreeMap<Sym, String>),
}

fn taint(key: Sym, value: Sym, effect: &str) -> Result<Taint> {
    let effects = [Effect::NoSchedule, Effect::PreferNoSchedule, Effect::NoExecute];
    let known = effects.into_iter().find(|own| format!("{own:?}").eq_ignore_ascii_case(&effect.replace('_', "")));
    Ok(Taint {
        key,
        value,
        effect: known.with_context(|| format!("taint {key}: {effect:?} is not an effect such as NoSchedule"))?,
    })
}

fn api_taints(taints: &[ApiTaint]) -> Result<Vec<Taint>> {
    taints.iter().map(|own| taint(own.key, own.value.unwrap_or_default(), &own.effect)).collect()
}

/// `rest` is `VALUE:EFFECT`.
fn written_taint(key: &str, rest: &str) -> Result<Taint> {
    let (value, effect) = rest.rsplit_once(':').unwrap_or(("", rest));
    taint(key.into(), value.into(), effect)
}

fn group(
    name: Sym,
    [min, max]: [Option<u32>; 2],
    instance_type: Option<Sym>,
    is_spot: bool,
) -> Result<GroupDescription> {
    let change =
        GroupChange { min, max, instance_type, capacity_type: is_spot.then(|| CapacityType::Spot.name().into()) };
    Ok(GroupDescription {
        is_autoscaled: Some(true),
        ..change.of_group(name, BoundsSource::File).with_context(|| format!("group {name}"))?
    })
}

impl From<GroupDescription> for Reply {
    fn from(group: GroupDescription) -> Self {
        Self { group, ..Self::default() }
    }
}

impl EksGroup {
    fn reply(self) -> Result<Reply> {
        let (EksSizes { min_size, max_size }, kind) =
            (self.scaling_config, self.instance_types.unwrap_or_default().first().copied());
        Ok(Reply::from(GroupDescription {
            labels: self.labels.unwrap_or_default(),
            taints: api_taints(&self.taints.unwrap_or_default())?,
            cloud_name: self.resources.auto_scaling_groups.first().map(|own| own.name),
            ..group(self.nodegroup_name, [min_size, max_size], kind, self.capacity_type.as_deref() == Some("SPOT"))?
        }))
    }
}

impl Asg {
    fn reply(self) -> Result<Reply> {
        let tagged = |start: &str| {
            Vec::from_iter(self.tags.iter().filter_map(|tag| Some((tag.key.as_str().strip_prefix(start)?, tag.value))))
        };
        let named =
            self.tags.iter().find(|tag| tag.key == "eks:nodegroup-name" || GROUP_LABELS.contains(&tag.key.as_str()));
        let Mix { launch_template, instances_distribution } = &self.mixed_instances_policy;
        let kind = launch_template.overrides.iter().chain(&self.instances).find_map(|own| own.instance_type);
        let (name, is_spot) = (
            named.map_or(self.auto_scaling_group_name, |tag| tag.value),
            instances_distribution.on_demand_percentage_above_base_capacity == Some(0),
        );
        let group = GroupDescription {
            zones: self.availability_zones.clone(),
            labels: tagged(&format!("{TAG}node-template/label/"))
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
            taints: tagged(&format!("{TAG}node-template/taint/"))
                .iter()
                .map(|(key, rest)| written_taint(key, rest))
                .collect::<Result<_>>()?,
            cloud_name: Some(self.auto_scaling_group_name),
            is_autoscaled: (!tagged(TAG).is_empty()).then_some(true),
            ..group(name, [self.min_size, self.max_size], kind, is_spot)?
        };
        let cluster = tagged("kubernetes.io/cluster/").first().map(|&(name, _)| name.into());
        Ok(Reply { group, instances: self.instances.iter().map(|own| own.instance_id).collect(), cluster })
    }
}

impl EksctlGroup {
    fn reply(self) -> Result<Reply> {
        let desired = self.desired_capacity.or(self.min_size).unwrap_or(self.max_size.map_or(2, |max| max.min(2)));
        let mix = &self.instances_distribution;
        let kind = self.instance_types.first().or(mix.instance_types.first()).copied().or(self.instance_type);
        let taints = match &self.taints {
            Some(EksctlTaints::List(taints)) => api_taints(taints)?,
            Some(EksctlTaints::Map(taints)) => {
                taints.iter().map(|(key, rest)| written_taint(key, rest)).collect::<Result<_>>()?
            }
            None => Vec::new(),
        };
        let bounds = [self.min_size, self.max_size].map(|bound| bound.or(Some(desired)));
        let group =
            group(self.name, bounds, kind, self.spot || mix.on_demand_percentage_above_base_capacity == Some(0))?;
        Ok(GroupDescription { zones: self.availability_zones, labels: self.labels, taints, ..group }.into())
    }
}

impl GkePool {
    fn reply(self) -> Result<Reply> {
        let (sizes, config, zones) = (self.autoscaling, self.config, self.locations.len().max(1) as u32);
        let bounds = match sizes.total_max_node_count {
            0 => [sizes.min_node_count, sizes.max_node_count].map(|each| each.saturating_mul(zones)),
            most => [sizes.total_min_node_count, most],
        };
        // The machine type alone does not describe a node with attached GPUs.
        let kind = config.machine_type.filter(|_| config.accelerators.is_empty());
        let group = group(
            self.name,
            bounds.map(|bound| sizes.enabled.then_some(bound)),
            kind,
            config.spot || config.preemptible,
        )?;
        let (taints, is_autoscaled) = (api_taints(&config.taints)?, Some(sizes.enabled));
        Ok(GroupDescription { zones: self.locations, labels: config.labels, taints, is_autoscaled, ..group }.into())
    }
}

impl AksPool {
    fn reply(self) -> Result<Reply> {
        let is_spot = self.scale_set_priority.as_deref() == Some("Spot");
        let taints = self.node_taints.iter().flatten().map(|text| {
            let (key, rest) = text.split_once(['=', ':']).unwrap_or((text, ""));
            written_taint(key, rest)
        });
        Ok(Reply::from(GroupDescription {
            taints: taints.collect::<Result<_>>()?,
            zones: self.availability_zones.unwrap_or_default(),
            labels: self.node_labels.unwrap_or_default(),
            is_autoscaled: Some(self.enable_auto_scaling == Some(true)),
            ..group(self.name, [self.min_count, self.max_count], self.vm_size, is_spot)?
        }))
    }
}

pub fn is_reply(item: &Yaml) -> bool {
    ["nodegroup", "AutoScalingGroups", "kind", "config", "vmSize"].iter().any(|key| item.get(key).is_some())
}

/// One document of a reply, or one item of its list.
pub fn read(item: &Yaml) -> Result<Vec<Reply>> {
    if let Some(group) = item.get("nodegroup") {
        Ok(vec![group.read::<EksGroup>().map_err(|misfit| misfit.below("nodegroup"))?.reply()?])
    } else if let Some(list) = item.get("AutoScalingGroups") {
        list.read::<Vec<Asg>>()
            .map_err(|misfit| misfit.below("AutoScalingGroups"))?
            .into_iter()
            .map(Asg::reply)
            .collect()
    } else if item.get("config").is_some() {
        Ok(vec![item.read::<GkePool>()?.reply()?])
    } else if item.get("vmSize").is_some() {
        Ok(vec![item.read::<AksPool>()?.reply()?])
    } else if item.get("kind").is_some_and(|kind| kind.read::<String>().is_ok_and(|kind| kind == "ClusterConfig")) {
        let Eksctl { node_groups, managed_node_groups } = item.read()?;
        node_groups.into_iter().chain(managed_node_groups).map(EksctlGroup::reply).collect()
    } else {
        bail!(
            "this is no list of node groups, no reply of aws, gcloud or az about them, and no ClusterConfig of eksctl"
        )
    }
}
