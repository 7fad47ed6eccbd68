//! A DeschedulerPolicy, checked and resolved.
//!
//! Upstream: kubernetes-sigs/descheduler, `pkg/api/v1alpha2/types.go` and `pkg/descheduler/policyconfig.go`.

use crate::objects::descheduler::{Arguments, DeschedulerPolicy, PolicyProfile};
use crate::objects::{Expression, LabelSelector, Operator, Sym};

/// Under upstream's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum DeschedulerPlugin {
    RemovePodsViolatingTopologySpreadConstraint,
    LowNodeUtilization,
    HighNodeUtilization,
    RemoveDuplicates,
    RemovePodsViolatingNodeAffinity,
    RemovePodsViolatingNodeTaints,
    RemovePodsViolatingInterPodAntiAffinity,
    PodLifeTime,
}

use DeschedulerPlugin::*;

pub const BALANCE: [DeschedulerPlugin; 4] =
    [RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization, HighNodeUtilization, RemoveDuplicates];
pub const DESCHEDULE: [DeschedulerPlugin; 4] = [
    RemovePodsViolatingNodeAffinity,
    RemovePodsViolatingNodeTaints,
    RemovePodsViolatingInterPodAntiAffinity,
    PodLifeTime,
];

/// Settings of the whole policy that change no decision.
const HARMLESS: [&str; 5] =
    ["metadata", "evictionFailureEventNotification", "metricsCollector", "metricsProviders", "clientConnection"];

#[derive(Clone, Debug)]
pub struct EnabledPlugin {
    pub strategy: DeschedulerPlugin,
    pub arguments: Arguments,
    /// The arguments of its profile's DefaultEvictor.
    pub evictor: Arguments,
    pub evictor_nodes: LabelSelector,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub nodes: LabelSelector,
    pub most_in_total: u32,
    pub most_per_node: u32,
    pub most_per_namespace: u32,
    /// Every profile's `deschedule` plugins, then every profile's `balance` plugins.
    pub plugins: Vec<EnabledPlugin>,
    /// Plugins and settings that have no effect here.
    pub unmodelled: Vec<String>,
}

impl Policy {
    pub fn new(written: &DeschedulerPolicy) -> Result<Self, String> {
        let mut policy = Self {
            nodes: parse_selector(written.node_selector.as_deref().unwrap_or_default())?,
            most_in_total: written.max_no_of_pods_to_evict_total.unwrap_or(u32::MAX),
            most_per_node: written.max_no_of_pods_to_evict_per_node.unwrap_or(u32::MAX),
            most_per_namespace: written.max_no_of_pods_to_evict_per_namespace.unwrap_or(u32::MAX),
            plugins: Vec::new(),
            unmodelled: written.unread.keys().filter(|key| !HARMLESS.contains(&key.as_str())).cloned().collect(),
        };
        for (index, profile) in written.profiles.iter().enumerate() {
            policy.add(profile).map_err(|cause| format!("profiles[{index}]: {cause}"))?;
        }
        if written
            .profiles
            .iter()
            .all(|profile| profile.plugins.balance.enabled.is_empty() && profile.plugins.deschedule.enabled.is_empty())
        {
            return Err(
                "no profile enables a plugin under plugins.balance.enabled or plugins.deschedule.enabled".into()
            );
        }
        policy.plugins.sort_by_key(|plugin| BALANCE.contains(&plugin.strategy));
        policy.unmodelled.dedup();
        Ok(policy)
    }

    fn add(&mut self, profile: &PolicyProfile) -> Result<(), String> {
        let arguments_of =
            |name: &str| profile.plugin_config.iter().find(|entry| entry.name == name).map(|entry| entry.args.clone());
        let evictor = arguments_of("DefaultEvictor").unwrap_or_default();
        let evictor_nodes = parse_selector(evictor.node_selector.as_deref().unwrap_or_default())?;
        self.note_unread("DefaultEvictor", &evictor);
        for name in profile.plugins.deschedule.enabled.iter().chain(&profile.plugins.balance.enabled) {
            let Some(strategy) = BALANCE.into_iter().chain(DESCHEDULE).find(|known| format!("{known:?}") == **name)
            else {
                self.unmodelled.push(format!("plugin {name}"));
                continue;
            };
            let arguments = arguments_of(name).unwrap_or_default();
            check(strategy, &arguments).map_err(|cause| format!("{name} {cause}"))?;
            self.note_unread(name, &arguments);
            // A filter that we cannot apply would make it evict pods that the real one leaves alone.
            if strategy != PodLifeTime || arguments.unread.keys().all(|key| key != "conditions" && key != "exitCodes") {
                self.plugins.push(EnabledPlugin {
                    strategy,
                    arguments,
                    evictor: evictor.clone(),
                    evictor_nodes: evictor_nodes.clone(),
                });
            }
        }
        Ok(())
    }

    fn note_unread(&mut self, plugin: &str, arguments: &Arguments) {
        let keys = arguments.unread.keys().filter(|key| !matches!(key.as_str(), "apiVersion" | "kind"));
        self.unmodelled.extend(keys.map(|key| format!("{plugin}'s {key}")));
    }

    /// Whether a pass can find something new although the cluster has not changed.
    pub fn watches_the_clock(&self) -> bool {
        self.plugins.iter().any(|plugin| plugin.strategy == PodLifeTime || plugin.evictor.min_pod_age.is_some())
    }
}

fn check(strategy: DeschedulerPlugin, arguments: &Arguments) -> Result<(), &'static str> {
    let (low, high) = (&arguments.thresholds, &arguments.target_thresholds);
    let names = |thresholds: &crate::objects::SymMap<f64>| thresholds.iter().map(|entry| entry.0).collect::<Vec<_>>();
    match strategy {
        LowNodeUtilization | HighNodeUtilization if low.is_empty() => Err("needs thresholds"),
        LowNodeUtilization if names(low) != names(high) => {
            Err("needs the same resources in thresholds and targetThresholds")
        }
        _ if low.iter().chain(high.iter()).any(|entry| !(0.0..=100.0).contains(&entry.1)) => {
            Err("has a threshold outside 0 to 100")
        }
        RemovePodsViolatingNodeAffinity if arguments.node_affinity_type.is_empty() => Err("needs nodeAffinityType"),
        PodLifeTime
            if arguments.max_pod_life_time_seconds.is_none()
                && arguments.states.is_empty()
                && arguments.unread.is_empty() =>
        {
            Err("needs maxPodLifeTimeSeconds")
        }
        _ => Ok(()),
    }
}

/// A selector as `kubectl -l` takes it: `a=b,c!=d,e in (f,g),!h`.
pub fn parse_selector(text: &str) -> Result<LabelSelector, String> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    });
    let operators = [
        ("!=", Operator::NotIn),
        ("==", Operator::In),
        ("=", Operator::In),
        (" notin", Operator::NotIn),
        (" in", Operator::In),
    ];
    let expression = |part: &str| {
        let split = operators
            .iter()
            .find_map(|&(sign, operator)| part.split_once(sign).map(|(key, values)| (key, operator, Some(values))));
        let (key, operator, values) = split.unwrap_or_else(|| {
            part.strip_prefix('!').map_or((part, Operator::Exists, None), |key| (key, Operator::DoesNotExist, None))
        });
        let values = values.into_iter().flat_map(|values| values.trim_matches([' ', '(', ')']).split(','));
        match key.trim() {
            key if key.is_empty() || key.contains([' ', '(', ')', '<', '>']) => {
                Err(format!("nodeSelector: {part:?} is not a label selector"))
            }
            key => Ok(Expression::new(Sym::new(key), operator, values.map(|value| Sym::new(value.trim())))),
        }
    };
    let match_expressions =
        parts.map(str::trim).filter(|part| !part.is_empty()).map(expression).collect::<Result<_, _>>()?;
    Ok(LabelSelector { match_expressions, ..LabelSelector::default() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_selectors_as_kubectl_does() {
        let selector = super::parse_selector("a=b, c!=d,e in (f, g),!h,i").unwrap();
        let read: Vec<_> = selector.expressions().map(|expression| expression.to_string()).collect();
        assert_eq!(read, ["a=b", "c NotIn [d]", "e In [f, g]", "h DoesNotExist", "i Exists"]);
        assert!(super::parse_selector("a b").is_err());
    }
}
