//! kube-scheduler's plugins, and profiles that weigh them.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/apis/config/v1/default_plugins.go` and
//! `pkg/scheduler/framework/runtime/framework.go`.

use std::ops::BitOrAssign;

use crate::objects::scheduler::{
    PluginArguments, PluginChanges, ProfileConfiguration, SchedulerConfiguration, StrategyKind, Weighted,
};
use crate::objects::{Span, SpreadConstraint, Sym, WhenUnsatisfiable, keys};

/// All but the last have upstream's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Plugin {
    SchedulingGates,
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
    DefaultPreemption,
    NodeResourcesBalancedAllocation,
    ImageLocality,
    /// A trace's `max_per_node`.
    MaxPerNode,
}

use Plugin::*;

const DEFAULT_WEIGHTS: [(Plugin, i64); 15] = [
    (SchedulingGates, 0),
    (NodeUnschedulable, 0),
    (TaintToleration, 3),
    (NodeAffinity, 2),
    (NodePorts, 0),
    (NodeResourcesFit, 1),
    (VolumeRestrictions, 0),
    (NodeVolumeLimits, 0),
    (VolumeBinding, 0),
    (VolumeZone, 0),
    (PodTopologySpread, 2),
    (InterPodAffinity, 2),
    (DefaultPreemption, 0),
    (NodeResourcesBalancedAllocation, 1),
    (ImageLocality, 1),
];

/// Upstream's plugins that change no decision here.
const PLUMBING: [&str; 4] = ["PrioritySort", "NodeName", "DefaultBinder", "DynamicResources"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PluginSet(u16);

impl PluginSet {
    pub const ALL: Self = Self(u16::MAX);

    pub const fn of(plugins: &[Plugin]) -> Self {
        match plugins {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u16 | Self::of(rest).0),
        }
    }

    pub fn has(self, plugin: Plugin) -> bool {
        self.0 >> plugin as u16 & 1 == 1
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn set(&mut self, plugin: Plugin, on: bool) {
        self.0 = self.0 & !(1 << plugin as u16) | u16::from(on) << plugin as u16;
    }
}

impl BitOrAssign<Plugin> for PluginSet {
    fn bitor_assign(&mut self, plugin: Plugin) {
        self.set(plugin, true);
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: Sym,
    /// The filters that run, and preemption.
    pub enabled: PluginSet,
    weights: [i64; 16],
    pub strategy: StrategyKind,
    /// For RequestedToCapacityRatio: utilisation and score, both from 0 to 100.
    pub ratio_shape: Vec<(i64, i64)>,
    pub fit_resources: Vec<(Sym, i64)>,
    pub balanced_resources: Vec<Sym>,
    pub default_constraints: Vec<SpreadConstraint>,
    /// The built-in default constraints leave no node out for lacking a key.
    pub built_in_defaults: bool,
    pub hard_affinity_weight: i64,
    pub ignores_preferences_of_others: bool,
    /// 0 lets the cluster's size decide.
    pub percentage_to_score: usize,
}

impl Default for Profile {
    fn default() -> Self {
        let soft = |topology_key, max_skew| SpreadConstraint {
            topology_key,
            max_skew,
            when_unsatisfiable: WhenUnsatisfiable::ScheduleAnyway,
            ..Default::default()
        };
        let mut weights = [0; 16];
        DEFAULT_WEIGHTS.into_iter().for_each(|(plugin, weight)| weights[plugin as usize] = weight);
        Self {
            name: "default-scheduler".into(),
            enabled: PluginSet::ALL,
            weights,
            strategy: StrategyKind::LeastAllocated,
            ratio_shape: Vec::new(),
            fit_resources: vec![(*keys::CPU, 1), (*keys::MEMORY, 1)],
            balanced_resources: vec![*keys::CPU, *keys::MEMORY],
            default_constraints: vec![soft(*keys::HOSTNAME, 3), soft(*keys::ZONE, 5)],
            built_in_defaults: true,
            hard_affinity_weight: 1,
            ignores_preferences_of_others: false,
            percentage_to_score: 0,
        }
    }
}

impl Profile {
    pub fn weight(&self, plugin: Plugin) -> i64 {
        self.weights[plugin as usize]
    }

    fn new(written: &ProfileConfiguration, percentage: u8, unmodelled: &mut Vec<String>) -> Self {
        let mut profile = Self::default();
        profile.name = written.scheduler_name.non_empty().unwrap_or(profile.name);
        profile.percentage_to_score = written.percentage_of_nodes_to_score.unwrap_or(percentage).into();
        let points = &written.plugins;
        for (plugin, weight) in changes(&points.multi_point, unmodelled) {
            profile.enabled.set(plugin, weight > 0);
            profile.weights[plugin as usize] = weight;
        }
        let filters = changes(&points.filter, unmodelled).into_iter().filter(|change| change.0 != DefaultPreemption);
        let preemption =
            changes(&points.post_filter, unmodelled).into_iter().filter(|change| change.0 == DefaultPreemption);
        filters.chain(preemption).for_each(|(plugin, weight)| profile.enabled.set(plugin, weight > 0));
        changes(&points.score, unmodelled)
            .into_iter()
            .for_each(|(plugin, weight)| profile.weights[plugin as usize] = weight);
        written.plugin_config.iter().for_each(|entry| profile.configure(&entry.args, unmodelled));
        profile
    }

    fn configure(&mut self, arguments: &PluginArguments, unmodelled: &mut Vec<String>) {
        if let Some(strategy) = &arguments.scoring_strategy {
            self.strategy = strategy.kind;
            let points = strategy.requested_to_capacity_ratio.shape.iter();
            self.ratio_shape = points.map(|point| (point.utilization.into(), i64::from(point.score) * 10)).collect();
            if !strategy.resources.is_empty() {
                self.fit_resources =
                    strategy.resources.iter().map(|resource| (resource.name, resource.weight.max(1).into())).collect();
            }
        }
        if !arguments.resources.is_empty() {
            self.balanced_resources = arguments.resources.iter().map(|resource| resource.name).collect();
        }
        if arguments.defaulting_type == "List" {
            (self.default_constraints, self.built_in_defaults) = (arguments.default_constraints.to_vec(), false);
        }
        self.hard_affinity_weight = arguments.hard_pod_affinity_weight.map_or(self.hard_affinity_weight, i64::from);
        self.ignores_preferences_of_others |= arguments.ignore_preferred_terms_of_existing_pods;
        let lacking = [
            ("addedAffinity", arguments.added_affinity.is_some()),
            ("ignoredResources", !arguments.ignored_resources.is_empty()),
            ("ignoredResourceGroups", !arguments.ignored_resource_groups.is_empty()),
        ];
        unmodelled.extend(lacking.into_iter().filter(|entry| entry.1).map(|entry| entry.0.to_owned()));
    }
}

/// The weights that an extension point sets, in order; 0 turns a plugin off.
fn changes(point: &PluginChanges, unmodelled: &mut Vec<String>) -> Vec<(Plugin, i64)> {
    let named = |entry: &Weighted| -> Vec<Plugin> {
        let all = DEFAULT_WEIGHTS.into_iter().map(|known| known.0);
        all.filter(|plugin| entry.name == "*" || format!("{plugin:?}") == *entry.name).collect()
    };
    let unknown =
        point.enabled.iter().filter(|entry| named(entry).is_empty() && !PLUMBING.contains(&entry.name.as_str()));
    unmodelled.extend(unknown.map(|entry| format!("plugin {}", entry.name)));
    let off = point.disabled.iter().flat_map(&named).map(|plugin| (plugin, 0));
    let on = point
        .enabled
        .iter()
        .flat_map(|entry| named(entry).into_iter().map(|plugin| (plugin, entry.weight.max(1).into())));
    off.chain(on).collect()
}

#[derive(Clone, Debug)]
pub struct Profiles {
    /// The first is the default scheduler's.
    pub all: Vec<Profile>,
    pub first_backoff: Span,
    pub longest_backoff: Span,
    /// Parts of the configuration that have no effect here.
    pub unmodelled: Vec<String>,
}

impl Default for Profiles {
    fn default() -> Self {
        Self::new(&SchedulerConfiguration::default())
    }
}

impl Profiles {
    pub fn new(written: &SchedulerConfiguration) -> Self {
        let mut unmodelled = Vec::from_iter((!written.extenders.is_empty()).then(|| "extenders".to_owned()));
        let percentage = written.percentage_of_nodes_to_score;
        let mut all: Vec<_> =
            written.profiles.iter().map(|profile| Profile::new(profile, percentage, &mut unmodelled)).collect();
        let default = Profile { percentage_to_score: percentage.into(), ..Profile::default() };
        let default = all.iter().position(|profile| profile.name == default.name).map_or(default, |at| all.remove(at));
        all.insert(0, default);
        Self {
            all,
            first_backoff: Span::seconds(written.pod_initial_backoff_seconds.unwrap_or(1).max(1).into()),
            longest_backoff: Span::seconds(written.pod_max_backoff_seconds.unwrap_or(10).max(1).into()),
            unmodelled,
        }
    }

    pub fn named(&self, scheduler: Sym) -> Option<&Profile> {
        self.all.iter().find(|profile| profile.name == scheduler || scheduler.is_empty())
    }

    /// The default profile stands in for a scheduler that we do not know.
    pub fn serving(&self, scheduler: Sym) -> &Profile {
        self.named(scheduler).unwrap_or(&self.all[0])
    }
}
