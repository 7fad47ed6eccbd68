//! Small clusters that are large along one axis, each at a size and at ten times that.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{measure, row};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const GROUP: &str = "eks.amazonaws.com/nodegroup";

/// Each with its smaller size, and what it adds to the case at a size.
type Axis = (&'static str, usize, fn(&mut Case, usize));

/// A NodePool, and a Deployment that shrinks and grows every hour.
struct Case {
    objects: Vec<Value>,
    scenario: Value,
}

fn selecting(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

fn apart_from(app: &str) -> Value {
    let term = json!({"labelSelector": selecting(app), "topologyKey": HOST});
    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|at| format!("own-{at}"))
}

impl Case {
    fn new() -> Self {
        let mut case = Self { objects: Vec::new(), scenario: json!({"snapshot": "cluster.json", "duration": "2h"}) };
        let among = |key: &str, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
        let requirements = [
            among("karpenter.sh/capacity-type", &["on-demand"]),
            among("karpenter.k8s.aws/instance-family", &["c5", "m5", "r5"]),
            among("karpenter.k8s.aws/instance-size", &["large", "xlarge", "2xlarge", "4xlarge"]),
        ];
        case.add("karpenter.sh/v1", "NodePool", "default")["spec"] =
            json!({"disruption": {"consolidateAfter": "1m"}, "template": {"spec": {"requirements": requirements}}});
        case.deployment("web", 300, "250m");
        let scale = |at, replicas| json!({"at": at, "every": "1h", "scale": {"workload": "web", "replicas": replicas}});
        case.scenario["events"] = json!([scale("20m", 100), scale("50m", 300)]);
        case
    }

    fn add(&mut self, version: &str, kind: &str, name: &str) -> &mut Value {
        let metadata = json!({"name": name, "creationTimestamp": "2026-01-05T00:00:00Z"});
        self.objects.push_mut(json!({"apiVersion": version, "kind": kind, "metadata": metadata}))
    }

    fn deployment(&mut self, name: &str, replicas: usize, cpu: &str) -> &mut Value {
        let pod = json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "256Mi"}}}]});
        let own = self.add("apps/v1", "Deployment", name);
        own["spec"] = json!({"replicas": replicas, "selector": selecting(name),
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod}});
        own
    }

    /// Returns the spec of its pods.
    fn small(&mut self, name: &str, replicas: usize) -> &mut Value {
        &mut self.deployment(name, replicas, "10m")["spec"]["template"]["spec"]
    }

    fn event(&mut self, event: Value) {
        self.scenario["events"].as_array_mut().into_iter().for_each(|events| events.push(event.clone()));
    }

    fn halve(&mut self) {
        self.event(json!({"at": "30m", "multiply": {"replicas": 0.5}}));
    }

    fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("cluster.json"), serde_json::to_string(&self.objects)?)?;
        Ok(fs::write(folder.join("scenario.json"), self.scenario.to_string())?)
    }
}

const AXES: [Axis; 13] = [
    ("workloads", 1000, |case, count| {
        names(count).for_each(|name| _ = case.small(&name, 2));
        case.halve();
    }),
    ("namespaces", 1000, |case, count| {
        names(count).for_each(|name| case.deployment("own", 1, "10m")["metadata"]["namespace"] = name.into())
    }),
    ("spread workloads", 500, |case, count| {
        for name in names(count) {
            case.small(&name, 4)["topologySpreadConstraints"] = json!([{"labelSelector": selecting(&name),
                "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}]);
        }
        case.halve();
    }),
    ("workloads kept apart", 500, |case, count| {
        names(count).for_each(|name| case.small(&name, 4)["affinity"] = apart_from(&name));
        case.halve();
    }),
    ("PDBs", 500, |case, count| {
        for name in names(count) {
            case.small(&name, 2);
            case.add("policy/v1", "PodDisruptionBudget", &name)["spec"] =
                json!({"maxUnavailable": 1, "selector": selecting(&name)});
        }
        case.halve();
    }),
    ("volumes", 500, volumes),
    ("replicas in a rollout", 500, |case, count| {
        case.deployment("large", count, "250m");
        case.event(json!({"at": "30m", "rollout": {"workload": "large", "maxSurge": 1, "maxUnavailable": 0}}));
    }),
    ("pods beyond a pool's limit", 2000, |case, count| {
        case.objects[0]["spec"]["limits"] = json!({"cpu": 200});
        case.deployment("large", count, "250m");
        case.scenario["duration"] = "24h".into();
    }),
    ("node groups", 20, groups),
    ("HPAs", 200, |case, count| {
        for name in names(count) {
            case.small(&name, 2);
            case.add("autoscaling/v2", "HorizontalPodAutoscaler", &name)["spec"] =
                json!({"scaleTargetRef": {"kind": "Deployment", "name": name}, "maxReplicas": 8});
        }
        let demand = |workload| json!({"workload": workload, "cpu": [["0s", "16m"], ["30m", "32m"], ["1h", "8m"]]});
        case.scenario["demand"] = names(count).map(demand).collect();
    }),
    ("quotas", 500, |case, count| {
        for name in names(count) {
            case.deployment("own", 4, "10m")["metadata"]["namespace"] = name.as_str().into();
            let quota = case.add("v1", "ResourceQuota", "team");
            (quota["metadata"]["namespace"], quota["spec"]) = (name.into(), json!({"hard": {"pods": 3}}));
        }
        case.halve();
    }),
    ("members", 200, members),
    ("arrivals", 290_000, |case, count| {
        case.scenario["arrivals"] =
            json!([{"name": "task", "perHour": count / 24, "lifetime": "1.5s", "cpu": "10m", "memory": "16Mi"}]);
        case.scenario["duration"] = "24h".into();
    }),
];

fn volumes(case: &mut Case, count: usize) {
    let class = case.add("storage.k8s.io/v1", "StorageClass", "gp3");
    (class["provisioner"], class["volumeBindingMode"]) = ("ebs.csi.aws.com".into(), "WaitForFirstConsumer".into());
    for name in names(count / 10) {
        let own = case.deployment(&name, 10, "50m");
        (own["kind"], own["spec"]["podManagementPolicy"]) = ("StatefulSet".into(), "Parallel".into());
        own["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"},
            "spec": {"storageClassName": "gp3", "resources": {"requests": {"storage": "1Gi"}}}}]);
    }
    case.halve();
}

/// Each group has one node, and a workload that needs three.
fn groups(case: &mut Case, count: usize) {
    for name in names(count) {
        let size = json!({"cpu": 4, "memory": "16Gi", "pods": 58});
        let node = case.add("v1", "Node", &name);
        node["metadata"]["labels"] =
            json!({HOST: name, GROUP: name, ZONE: "us-east-1a", "node.kubernetes.io/instance-type": "m5.xlarge"});
        node["status"] =
            json!({"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]});
        case.deployment(&name, 12, "1")["spec"]["template"]["spec"]["nodeSelector"] = json!({GROUP: name});
    }
    case.scenario["autoscaler"] = json!({"enabled": true});
    case.halve();
}

/// Every member is the usual small cluster, so that has to be written beside the control plane.
fn members(case: &mut Case, count: usize) {
    case.objects.clear();
    case.add("policy.karmada.io/v1alpha1", "PropagationPolicy", "everywhere")["spec"] =
        json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "placement": {}});
    case.deployment("shared", 30, "250m");
    for name in names(count) {
        case.add("cluster.karmada.io/v1alpha1", "Cluster", &name)["status"] = json!({"apiEnablements":
            [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment", "name": "deployments"}]}]});
        case.scenario["members"][name] = json!({"snapshot": "../member/cluster.json"});
    }
    case.scenario["events"] = json!([{"at": "30m", "clusterFails": {"cluster": "own-0", "for": "30m"}}]);
}

/// The other build is not timed, as some of these would take it hours.
pub fn all(folder: &Path) -> Result<()> {
    Case::new().write(&folder.join("member"))?;
    for (name, count, fill) in AXES {
        let at_size = |count| {
            let mut case = Case::new();
            fill(&mut case, count);
            case.write(&folder.join("case"))?;
            measure::alone(&folder.join("case"), "run scenario.json")
        };
        let (small, large) = (at_size(count)?, at_size(10 * count)?);
        let remark = format!("{:.1}x the {:.3} s of a tenth", large.seconds / small.seconds, small.seconds);
        row(&format!("{} {name}", 10 * count), large, &remark);
    }
    Ok(())
}
