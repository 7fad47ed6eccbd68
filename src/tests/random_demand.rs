//! Gives a random cluster pod autoscalers, quotas and demand.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

struct Draws(ChaCha8Rng);

impl Draws {
    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.0.random_range(0..among.len())].clone()
    }

    fn steps(&mut self, values: &[&str]) -> Value {
        let mut at = 0;
        let step = |_| {
            let own = json!([at, self.pick(values)]);
            at += self.pick(&[7, 45, 200, 600]);
            own
        };
        (0..6).map(step).collect()
    }

    fn behavior(&mut self) -> Value {
        let mut rules = || {
            let policy = json!({"type": self.pick(&["Pods", "Percent"]), "value": self.pick(&[1, 40]), "periodSeconds": self.pick(&[15, 70, 300])});
            json!({"stabilizationWindowSeconds": self.pick(&[0, 50, 400]), "policies": self.pick(&[json!([policy]), Value::Null]),
                "selectPolicy": self.pick(&["Max", "Max", "Min", "Disabled"])})
        };
        let written = json!({"scaleUp": rules(), "scaleDown": rules()});
        self.pick(&[written, Value::Null])
    }

    fn autoscaler(&mut self, kind: &Value, name: &Value) -> Value {
        let (metadata, target) = (json!({"name": name}), json!({"kind": kind, "name": name}));
        if self.0.random_ratio(1, 3) {
            let cron = json!({"type": "cron", "metadata": {"start": "5,25 * * * *", "end": "9,31 * * * *", "desiredReplicas": "3"}});
            let triggers = [
                json!({"type": "kafka", "metadata": {"activationLagThreshold": "5"}}),
                self.pick(&[cron, Value::Null]),
            ];
            return json!({"kind": "ScaledObject", "metadata": metadata, "spec": {"scaleTargetRef": target, "triggers": triggers,
                "maxReplicaCount": 9, "minReplicaCount": self.pick(&[0, 0, 2]), "cooldownPeriod": self.pick(&[20, 300]),
                "pollingInterval": self.pick(&[10, 30, 47]), "advanced": {"horizontalPodAutoscalerConfig": {"behavior": self.behavior()}}}});
        }
        let cpu = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 60}}});
        let queue = json!({"type": "External", "external": {"metric": {"name": "s0"}, "target": {self.pick(&["value", "averageValue"]): 10}}});
        json!({"kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": {"scaleTargetRef": target, "maxReplicas": self.pick(&[4, 12]),
            "behavior": self.behavior(), "metrics": [cpu, self.pick(&[queue, Value::Null])]}})
    }
}

/// It has draws of its own, so that the rest of the cluster is as it would be without.
pub fn add(seed: u64, scenario: &mut Value, cluster: &mut Value) {
    let (mut draws, mut demand) = (Draws(ChaCha8Rng::seed_from_u64(!seed)), Vec::new());
    let items = cluster["items"].as_array_mut().unwrap();
    let workloads = items.iter().filter(|item| item["spec"]["replicas"].is_number());
    for (kind, name) in
        Vec::from_iter(workloads.map(|own| (own["kind"].clone(), own["metadata"]["name"].clone())).take(4))
    {
        items.push(draws.autoscaler(&kind, &name));
        let curves = json!({"workload": name, "cpu": draws.steps(&["0", "500m", "2", "9"]), "metrics": {"s0": draws.steps(&["0", "0", "8", "55"])}});
        demand.extend(draws.0.random_ratio(3, 4).then_some(curves));
    }
    let hard = draws.pick(&[json!({"pods": 25}), json!({"requests.example.com/gpu": 1}), json!({"pods": 1000})]);
    items.push(json!({"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}));
    scenario["demand"] = demand.into();
}
