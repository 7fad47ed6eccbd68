//! KEDA's ScaledObject.
//!
//! Upstream: kedacore/keda, `apis/keda/v1alpha1/scaledobject_types.go`, and the metadata of each of `pkg/scalers/`.

use std::collections::BTreeMap;

use super::{Behavior, List, Meta, ObjectReference, Present, Sym, Time, record};

/// What the scalers call their target, of which each has one.
const THRESHOLDS: [&str; 19] = [
    "threshold",
    "lagThreshold",
    "value",
    "queueLength",
    "messageCount",
    "listLength",
    "targetValue",
    "targetMetricValue",
    "targetQueryValue",
    "queryValue",
    "unprocessedEventThreshold",
    "msgBacklogThreshold",
    "pendingEntriesCount",
    "streamLength",
    "lagCount",
    "subscriptionSize",
    "targetQueueSize",
    "targetWorkflowQueueLength",
    "targetPipelinesQueueLength",
];

/// The targets of the scalers that need none.
const USUAL_THRESHOLDS: [(&str, &str); 4] = [
    ("10", "kafka apache-kafka pulsar nats-jetstream stan gcp-pubsub"),
    ("5", "aws-sqs-queue azure-queue azure-servicebus redis redis-cluster redis-sentinel redis-streams"),
    ("64", "azure-eventhub"),
    ("1", "cron github-runner azure-pipelines"),
];

record! {
    pub struct ScaledObject {
        pub metadata: Meta,
        pub spec: ScaledObjectSpec,
        pub status: ScaledObjectStatus,
    }

    pub struct ScaledObjectSpec {
        pub scale_target_ref: ObjectReference,
        pub polling_interval: Option<u32>,
        pub cooldown_period: Option<u32>,
        pub initial_cooldown_period: u32,
        pub idle_replica_count: Option<u32>,
        pub min_replica_count: u32,
        pub max_replica_count: Option<u32>,
        pub advanced: Advanced,
        pub fallback: Option<Present>,
        pub triggers: List<Trigger>,
    }

    pub struct Advanced {
        #[serde(rename = "horizontalPodAutoscalerConfig")]
        pub hpa: HpaConfig,
        pub scaling_modifiers: ScalingModifiers,
    }

    pub struct ScalingModifiers {
        pub formula: Sym,
    }

    pub struct HpaConfig {
        pub name: Sym,
        pub behavior: Option<Behavior>,
    }

    pub struct Trigger {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub name: Sym,
        pub metric_type: Sym,
        pub metadata: TriggerMetadata,
    }

    pub struct ScaledObjectStatus {
        pub last_active_time: Option<Time>,
    }
}

/// Under one set of names, whatever the scaler. Hosts, queries and credentials are dropped as they pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase", from = "BTreeMap<String, Option<Sym>>")]
pub struct TriggerMetadata {
    pub threshold: Option<Sym>,
    pub activation_threshold: Option<Sym>,
    pub start: Option<Sym>,
    pub end: Option<Sym>,
    pub timezone: Option<Sym>,
    pub desired_replicas: Option<Sym>,
    pub container_name: Option<Sym>,
    /// What `metricType` was called for CPU and memory.
    #[serde(rename = "type")]
    pub metric_type: Option<Sym>,
}

impl From<BTreeMap<String, Option<Sym>>> for TriggerMetadata {
    fn from(written: BTreeMap<String, Option<Sym>>) -> Self {
        let get = |key: &str| written.get(key).copied().flatten();
        let amount = |key: &str| get(key).filter(|text| text.parse::<super::Quantity>().is_ok());
        let is_cron = written.contains_key("desiredReplicas");
        let of_cron = |key| get(key).filter(|_| is_cron);
        Self {
            threshold: THRESHOLDS.into_iter().find_map(amount),
            activation_threshold: written
                .keys()
                .filter(|key| key.starts_with("activation"))
                .find_map(|key| amount(key)),
            start: of_cron("start"),
            end: of_cron("end"),
            timezone: of_cron("timezone"),
            desired_replicas: amount("desiredReplicas"),
            container_name: get("containerName"),
            metric_type: get("type").filter(|text| ["Utilization", "AverageValue"].contains(&text.as_str())),
        }
    }
}

impl ScaledObject {
    pub fn fill_in_thresholds(&mut self) {
        for Trigger { kind, metadata, .. } in &mut self.spec.triggers {
            let usual = USUAL_THRESHOLDS.iter().find(|(_, kinds)| kinds.split(' ').any(|own| *kind == own));
            metadata.threshold = metadata.threshold.or(usual.map(|(threshold, _)| Sym::new(threshold)));
        }
    }

    pub fn hpa_name(&self) -> Sym {
        self.spec.advanced.hpa.name.non_empty().unwrap_or_else(|| Sym::new(&format!("keda-hpa-{}", self.metadata.name)))
    }
}

impl Trigger {
    pub fn is_of_resource(&self) -> bool {
        self.kind == "cpu" || self.kind == "memory"
    }
}
