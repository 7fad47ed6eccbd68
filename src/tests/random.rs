//! Small random clusters and scenarios, as the files that a user would give. The seed draws the settings too.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const ZONES: [&str; 3] = ["z1", "z2", "z3"];
const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const CAPACITY: &str = "karpenter.sh/capacity-type";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const APPS: u64 = 6;

pub struct World {
    chance: ChaCha8Rng,
    /// Those of the snapshot, which make up one node group.
    nodes: u64,
    is_autoscaled: bool,
}

fn need(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

fn app(index: u64) -> Value {
    json!({"matchLabels": {"app": format!("app-{index}")}})
}

fn kind_of(index: u64) -> &'static str {
    if index % 3 == 2 { "StatefulSet" } else { "Deployment" }
}

impl World {
    pub fn files(seed: u64) -> [(&'static str, String); 6] {
        Self::files_with(seed, Self::has_groups(seed))
    }

    pub fn files_with(seed: u64, is_autoscaled: bool) -> [(&'static str, String); 6] {
        let mut world = Self { chance: ChaCha8Rng::seed_from_u64(seed), nodes: seed % 5, is_autoscaled };
        let mut files = [
            ("scenario", world.scenario()),
            ("cluster", world.cluster()),
            ("prices", world.prices()),
            ("policy", world.policy()),
            ("profile", world.profile()),
            ("groups", world.groups()),
        ];
        if let ([(_, scenario), (_, cluster), ..], 1) = (&mut files, seed % 3) {
            super::random_demand::add(seed, scenario, cluster);
        }
        files.map(|(name, mut content)| {
            crate::input::drop_nulls(&mut content);
            (name, content.to_string())
        })
    }

    /// `GROUPS_IN=all` gives every scenario Cluster Autoscaler.
    fn has_groups(seed: u64) -> bool {
        seed % 4 == 3 || std::env::var("GROUPS_IN").is_ok_and(|which| which == "all")
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.chance.next_u64() % limit
    }

    fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.below(among.len() as u64) as usize].clone()
    }

    fn maybe(&mut self, odds: u64, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.one_in(odds) { make(self) } else { Value::Null }
    }

    fn prices(&mut self) -> Value {
        let mut types = Vec::new();
        for (family, gib, rate) in
            [("c", 2, 40), ("m", 4, 48), ("r", 8, 63), ("c2", 2, 37), ("m2", 4, 45), ("r2", 8, 60)]
        {
            for cpus in [2, 4, 8, 16] {
                let mut offerings = Vec::new();
                for zone in ZONES {
                    for (capacity, percent) in [("on-demand", 100), ("spot", 25 + self.below(40))] {
                        let needs = [need(ZONE, "In", &[zone]), need(CAPACITY, "In", &[capacity])];
                        let price = (cpus * rate * percent) as f64 / 1e5;
                        offerings.extend((!self.one_in(12)).then(|| json!({"Price": price, "Requirements": needs})));
                    }
                }
                let resources = json!({"cpu": cpus, "memory": format!("{}Gi", cpus * gib), "pods": 6 + cpus * 2, "example.com/gpu": (family == "r").then_some(2)});
                types
                    .push(json!({"name": format!("{family}.{cpus}x"), "resources": resources, "offerings": offerings}));
            }
        }
        types.into()
    }

    fn cluster(&mut self) -> Value {
        let mut items = vec![
            json!({"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000}),
            json!({"kind": "StorageClass", "provisioner": self.pick(&["ebs.csi.aws.com", "kubernetes.io/aws-ebs", "pd.csi.storage.gke.io", "efs.csi.aws.com", "topolvm.io"]),
                "parameters": {"replication-type": "regional-pd"},
                "metadata": {"name": "disk", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
                "volumeBindingMode": self.pick(&["WaitForFirstConsumer", "WaitForFirstConsumer", "Immediate"]),
                "reclaimPolicy": self.pick(&["Delete", "Retain"]),
                "allowedTopologies": self.maybe(4, |_| json!([{"matchLabelExpressions": [{"key": ZONE, "values": ZONES[..2]}]}]))}),
            json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}, "spec": {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"]}}),
            self.node_class(),
            self.main_pool(),
            self.maybe(if self.is_autoscaled { 6 } else { 2 }, |it| it.pool("other")),
            self.maybe(2, Self::daemon_set),
            self.maybe(3, Self::cron_job),
        ];
        for index in 0..self.nodes {
            items.push(self.node(index));
            let drivers = json!([{"name": "ebs.csi.aws.com", "allocatable": {"count": 1 + self.below(3)}}]);
            items.push(
                json!({"kind": "CSINode", "metadata": {"name": format!("node-{index}")}, "spec": {"drivers": drivers}}),
            );
        }
        if self.nodes > 0 && self.one_in(2) {
            let term = json!({"labelSelector": {"matchLabels": {"app": "rival"}}, "topologyKey": HOST});
            items.extend(["rival-1", "rival-2"].map(|name| json!({"kind": "Pod",
                "metadata": {"name": name, "labels": {"app": "rival"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "rival"}]},
                "spec": {"nodeName": "node-0", "containers": [{}], "affinity": {"podAntiAffinity": {REQUIRED: [term]}}}})));
        }
        for index in 0..APPS {
            items.extend([self.workload(index), self.maybe(3, |it| it.pdb(index))]);
        }
        json!({"kind": "List", "items": items})
    }

    fn node(&mut self, index: u64) -> Value {
        let name = format!("node-{index}");
        let labels = json!({HOST: name, ZONE: self.pick(&ZONES), "tier": self.pick(&["gold", "silver"]), "node.kubernetes.io/instance-type": "m.4x", "agentpool": "fixed"});
        let taints =
            self.maybe(3, |it| json!([{"key": "own", "effect": it.pick(&["NoSchedule", "PreferNoSchedule"])}]));
        json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": {"taints": taints, "unschedulable": self.one_in(8)},
            "status": {"allocatable": {"cpu": 4, "memory": "15Gi", "pods": 12,
                "example.com/gpu": (index % 3 == 1).then_some(3), "nvidia.com/mig-2g.10gb": (index % 2 == 1).then_some(2)}}})
    }

    fn pool(&mut self, name: &str) -> Value {
        let families = json!({"key": "karpenter.kwok.sh/instance-family", "operator": "Exists", "minValues": 2});
        let requirements = [
            need(CAPACITY, "In", self.pick(&[&["on-demand"][..], &["spot"], &["spot", "on-demand"]])),
            self.maybe(4, |it| need(ZONE, "NotIn", &[it.pick(&ZONES)])),
            self.maybe(2, |it| need("karpenter.kwok.sh/instance-cpu", "Lt", &[it.pick(&["5", "9"])])),
            self.maybe(6, |_| families),
        ];
        let nightly = json!({"nodes": "0", "schedule": "*/10 * * * *", "duration": "4m", "reasons": ["Underutilized", "Drifted"]});
        json!({"kind": "NodePool", "metadata": {"name": name}, "spec": {
            "weight": self.below(3),
            "limits": self.maybe(4, |it| json!({"cpu": 16 + it.below(40)})),
            "disruption": {
                "consolidationPolicy": self.pick(&["WhenEmptyOrUnderutilized", "WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced"]),
                "consolidateAfter": self.pick(&["0s", "0s", "30s", "3m"]),
                "budgets": [{"nodes": self.pick(&["10%", "1", "50%", "100%"])}, self.maybe(4, |_| nightly)]},
            "template": {"metadata": {"labels": {"tier": self.pick(&["gold", "silver"])}}, "spec": {
                "requirements": requirements,
                "nodeClassRef": {"name": "main"},
                "taints": self.maybe(6, |it| json!([{"key": "own", "effect": it.pick(&["NoSchedule", "PreferNoSchedule"])}])),
                "expireAfter": self.pick(&["Never", "720h", "14m"]),
                "terminationGracePeriod": self.maybe(3, |_| json!("90s"))}}}})
    }

    /// Beside groups it often launches nothing.
    fn main_pool(&mut self) -> Value {
        let mut pool = self.pool("main");
        if self.is_autoscaled && !self.one_in(3) {
            pool["spec"]["limits"] = json!({"cpu": 0});
        }
        pool
    }

    fn groups(&mut self) -> Value {
        let fixed = json!({"name": "fixed", "min": self.below(3), "max": 3 + self.below(5), "instanceType": "m.4x"});
        let mut groups = Vec::from_iter((self.nodes == 0 || !self.one_in(4)).then_some(fixed));
        for index in 0..1 + self.below(3) {
            groups.push(json!({"name": format!("group-{index}"), "min": self.below(2), "max": 1 + self.below(8),
                "instanceType": self.pick(&["m.4x", "m.4x", "c.8x", "r.4x", "m2.2x"]),
                "capacityType": self.pick(&["on-demand", "spot"]),
                "zones": self.pick(&[&ZONES[..], &ZONES[..1], &ZONES[1..2], &ZONES[2..]]),
                "labels": {"tier": self.pick(&["gold", "silver"])},
                "taints": self.maybe(6, |_| json!([{"key": "own", "effect": "NoSchedule"}]))}));
        }
        groups.into()
    }

    fn autoscaler(&mut self) -> Value {
        json!({"expander": self.pick(&["least-waste", "random", "most-pods,price", "priority,least-nodes"]),
            "priorities": {"10": ["-1$"], "5": ["group"]},
            "balanceSimilarNodeGroups": self.one_in(2), "enforceNodeGroupMinSize": self.one_in(2),
            "skipNodesWithLocalStorage": self.one_in(2), "maxNodesTotal": self.pick(&[0, 0, 9]),
            "scaleDownUtilizationThreshold": self.pick(&[0.5, 0.9]), "maxDrainParallelism": self.pick(&[1, 3]),
            "scaleDownUnneededTime": self.pick(&["20s", "3m"]), "scaleDownDelayAfterAdd": self.pick(&["0s", "2m"]),
            "unremovableNodeRecheckTimeout": "1m", "nodeStartup": self.pick(&["5s", "60s"])})
    }

    fn node_class(&mut self) -> Value {
        let zones = self.pick(&[&ZONES[..], &ZONES[..], &ZONES[1..], &[]]);
        let subnets = Vec::from_iter(zones.iter().map(|zone| json!({"id": zone, "zone": zone})));
        json!({"kind": "EC2NodeClass", "metadata": {"name": "main"}, "status": {"subnets": subnets},
            "spec": {"userData": self.maybe(4, |_| json!("echo")), "amiSelectorTerms": [{"id": self.pick(&["ami-1", "ami-1", "ami-2"])}]}})
    }

    fn daemon_set(&mut self) -> Value {
        let spec = json!({"containers": [{"resources": {"requests": {"cpu": "100m", "memory": "100Mi"}}}],
            "nodeSelector": self.maybe(2, |it| it.pick(&[json!({"tier": "gold"}), json!({"karpenter.kwok.sh/instance-family": "m"})])),
            "tolerations": self.maybe(2, |_| json!([{"operator": "Exists"}]))});
        json!({"kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {"template": {"spec": spec},
            "updateStrategy": self.strategy("DaemonSet"), "minReadySeconds": self.pick(&[0, 20])}})
    }

    fn job_spec(&mut self) -> Value {
        let completions = self.maybe(2, |world| json!(world.below(7)));
        let is_indexed = !completions.is_null() && self.one_in(2);
        let action = self.pick(&["Ignore", "Ignore", "FailJob", "FailIndex"]);
        let policy = json!({"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]});
        json!({"parallelism": 1 + self.below(3), "completions": completions,
            "completionMode": is_indexed.then_some("Indexed"),
            "backoffLimit": self.maybe(2, |world| json!(world.below(3))),
            "backoffLimitPerIndex": self.maybe(2, |world| json!(is_indexed.then_some(world.below(2)))),
            "maxFailedIndexes": self.maybe(3, |_| json!(is_indexed.then_some(1))),
            "successPolicy": self.maybe(4, |_| json!({"rules": [{"succeededIndexes": "0,2-3", "succeededCount": 2}]})),
            "podFailurePolicy": self.maybe(3, |_| policy),
            "podReplacementPolicy": self.maybe(4, |_| json!("Failed")),
            "activeDeadlineSeconds": self.maybe(3, |world| json!(60 + world.below(400))),
            "ttlSecondsAfterFinished": self.maybe(2, |world| json!(world.below(200))),
            "suspend": self.one_in(8),
            "template": {"metadata": {"labels": self.maybe(4, |_| app(3)["matchLabels"].clone())}, "spec": {
                "activeDeadlineSeconds": self.maybe(6, |_| json!(100)),
                "containers": [{"resources": {"requests": {"cpu": self.pick(&["200m", "2"])}}}]}}})
    }

    fn cron_job(&mut self) -> Value {
        json!({"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"schedule": self.pick(&["*/2 * * * *", "*/7 * * * *"]),
            "suspend": self.one_in(6), "startingDeadlineSeconds": self.maybe(3, |_| json!(45)),
            "successfulJobsHistoryLimit": self.maybe(2, |world| json!(world.below(2))),
            "concurrencyPolicy": self.pick(&["Allow", "Forbid", "Replace"]), "jobTemplate": {"spec": self.job_spec()}}})
    }

    fn pdb(&mut self, index: u64) -> Value {
        let (key, value) = self.pick(&[
            ("maxUnavailable", "1"),
            ("maxUnavailable", "30%"),
            ("minAvailable", "50%"),
            ("maxUnavailable", "0"),
        ]);
        json!({"kind": "PodDisruptionBudget", "metadata": {"name": format!("pdb-{index}")}, "spec": {"selector": app(index), key: value}})
    }

    fn workload(&mut self, index: u64) -> Value {
        let annotations = json!({
            "karpenter.sh/do-not-disrupt": self.maybe(10, |it| json!(it.pick(&["true", "5m"]))),
            "cluster-autoscaler.kubernetes.io/safe-to-evict": self.is_autoscaled.then(|| self.pick(&[None, None, None, Some("true"), Some("false")])),
            "controller.kubernetes.io/pod-deletion-cost": self.maybe(8, |_| json!("-200000000"))});
        json!({"kind": kind_of(index), "metadata": {"name": format!("app-{index}")}, "spec": {
            "replicas": self.below(9),
            "selector": app(index),
            "podManagementPolicy": self.pick(&["Parallel", "OrderedReady"]),
            "strategy": self.strategy(kind_of(index)),
            "minReadySeconds": self.pick(&[0, 0, 45]),
            "paused": kind_of(index) == "Deployment" && self.one_in(8),
            "ordinals": self.maybe(5, |_| json!({"start": 2})),
            "persistentVolumeClaimRetentionPolicy": self.maybe(2, |_| json!({"whenScaled": "Delete", "whenDeleted": "Delete"})),
            "volumeClaimTemplates": self.maybe(2, |_| json!([{"metadata": {"name": "data"}}])),
            "template": {"metadata": {"labels": app(index)["matchLabels"], "annotations": annotations}, "spec": self.pod_spec(index)}},
            "status": self.maybe(3, |_| json!({"currentRevision": "first"}))})
    }

    fn strategy(&mut self, kind: &str) -> Value {
        let name = if kind == "Deployment" { "Recreate" } else { "OnDelete" };
        let limits = json!({"maxSurge": self.maybe(2, |it| json!(it.pick(&["0", "1", "60%"]))),
            "maxUnavailable": self.maybe(2, |it| json!(it.pick(&["0", "2", "50%"]))),
            "partition": self.maybe(3, |it| json!(it.below(4)))});
        self.pick(&[
            json!({"type": name}),
            json!({"type": "RollingUpdate"}),
            json!({"rollingUpdate": limits}),
            json!({"rollingUpdate": limits}),
        ])
    }

    fn pod_spec(&mut self, index: u64) -> Value {
        let requests = json!({"cpu": self.pick(&["100m", "500m", "1", "1700m", "3"]), "memory": self.pick(&["200Mi", "1Gi", "5Gi"]),
            "example.com/gpu": self.maybe(15, |_| json!(1))});
        let node_term = |it: &mut Self| {
            let zone = it.pick(&ZONES);
            json!({"matchExpressions": [it.pick(&[need(ZONE, "In", &[zone]), need(ZONE, "NotIn", &[zone]), need("tier", "In", &["gold"]), need(CAPACITY, "NotIn", &["spot"])])]})
        };
        let volume = [
            json!({"name": "scratch", "ephemeral": {}}),
            json!({"persistentVolumeClaim": {"claimName": "shared"}}),
            json!({"emptyDir": {}}),
        ];
        json!({
            "containers": [{"resources": {"requests": requests}, "lifecycle": self.maybe(5, |_| json!({"preStop": {"sleep": {"seconds": 70}}})), "ports": self.maybe(12, |_| json!([{"hostPort": 80}]))}],
            "initContainers": self.maybe(8, |it| json!([{"resources": {"limits": {"cpu": "300m"}}, "restartPolicy": it.pick(&["Always", ""])}])),
            "priorityClassName": self.maybe(4, |_| json!("high")),
            "schedulerName": self.maybe(16, |_| json!("fargate-scheduler")),
            "terminationGracePeriodSeconds": self.pick(&[0, 5, 30, 120]),
            "tolerations": self.maybe(2, |_| json!([{"key": "own", "operator": "Exists"}])),
            "volumes": self.maybe(6, |it| json!([it.pick(&volume)])),
            "topologySpreadConstraints": [self.maybe(2, |it| it.spread(index, ZONE)), self.maybe(6, |it| it.spread(index, HOST))],
            "affinity": {
                "nodeAffinity": {
                    REQUIRED: self.maybe(6, |it| json!({"nodeSelectorTerms": [node_term(it), it.maybe(3, node_term)]})),
                    PREFERRED: self.maybe(5, |it| json!([{"weight": 1 + it.below(100), "preference": node_term(it)}]))},
                "podAffinity": self.maybe(8, |it| it.pod_affinity(index)),
                "podAntiAffinity": self.maybe(4, |it| it.pod_affinity(index))}})
    }

    fn spread(&mut self, index: u64, key: &str) -> Value {
        let is_hard = !self.one_in(3);
        json!({"topologyKey": key, "maxSkew": 1 + self.below(2), "labelSelector": (!self.one_in(10)).then(|| app(index)),
            "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "minDomains": (is_hard && self.one_in(5)).then_some(3),
            "matchLabelKeys": self.maybe(4, |_| json!(["pod-template-hash"])),
            "nodeAffinityPolicy": self.maybe(5, |_| json!("Ignore")),
            "nodeTaintsPolicy": self.maybe(4, |_| json!("Honor"))})
    }

    fn pod_affinity(&mut self, index: u64) -> Value {
        let other = if self.one_in(2) { index } else { self.below(APPS) };
        let term = json!({"labelSelector": app(other), "topologyKey": self.pick(&[HOST, HOST, ZONE, "tier"])});
        if self.one_in(2) {
            json!({REQUIRED: [term]})
        } else {
            json!({PREFERRED: [{"weight": 50, "podAffinityTerm": term}]})
        }
    }

    fn policy(&mut self) -> Value {
        let balance = [
            (
                "RemovePodsViolatingTopologySpreadConstraint",
                json!({"constraints": ["DoNotSchedule", "ScheduleAnyway"]}),
            ),
            ("LowNodeUtilization", json!({"thresholds": {"cpu": 40}, "targetThresholds": {"cpu": 60}})),
            ("HighNodeUtilization", json!({"thresholds": {"cpu": 40}})),
            ("RemoveDuplicates", json!({})),
        ];
        let deschedule = [
            ("RemovePodsViolatingNodeAffinity", json!({"nodeAffinityType": [REQUIRED, PREFERRED]})),
            ("RemovePodsViolatingNodeTaints", json!({"includePreferNoSchedule": true})),
            ("RemovePodsViolatingInterPodAntiAffinity", json!({})),
            ("PodLifeTime", json!({"maxPodLifeTimeSeconds": 900})),
        ];
        let (balance, deschedule) = (self.pick(&balance), self.pick(&deschedule));
        let evictor = ("DefaultEvictor", json!({"nodeFit": self.one_in(2), "evictLocalStoragePods": self.one_in(2)}));
        let plugins = json!({"balance": {"enabled": [balance.0]}, "deschedule": {"enabled": [deschedule.0]}});
        let configs = [balance, deschedule, evictor].map(|(name, args)| json!({"name": name, "args": args}));
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "maxNoOfPodsToEvictPerNode": self.maybe(3, |_| json!(2)),
            "profiles": [{"pluginConfig": configs, "plugins": plugins}]})
    }

    fn profile(&mut self) -> Value {
        let strategy = json!({"type": self.pick(&["LeastAllocated", "LeastAllocated", "MostAllocated"])});
        json!({"kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}]}]})
    }

    fn event(&mut self) -> Value {
        let (index, at, node) = (self.below(APPS), self.below(1500), self.below(5));
        let object = match self.below(21) {
            15.. => return self.upset(index, at),
            0 | 1 => self.workload(index),
            2 => self.pool("main"),
            3 | 4 => self.node(node),
            5 => self.pdb(index),
            6 if self.one_in(2) => self.node_class(),
            6 => self.daemon_set(),
            7 => self.cron_job(),
            8 => json!({"kind": "Job", "metadata": {"name": "once"}, "spec": self.job_spec()}),
            9 if self.nodes > 0 => {
                return json!({"at": at / 2, "resizeGroup": {"group": "fixed", "nodes": self.below(6)}});
            }
            _ => {
                let replicas = self.pick(&[0, 1, 3, 8, 20]);
                return json!({"at": at, "scale": {"workload": format!("app-{index}"), "replicas": replicas}});
            }
        };
        json!({"at": at, "apply": {"objects": [object]}})
    }

    /// An event of the what-if kinds.
    fn upset(&mut self, index: u64, at: u64) -> Value {
        let (name, zone, lasts) = (format!("app-{index}"), self.pick(&ZONES), self.pick(&["30s", "8m", "15m"]));
        let template = json!({"spec": {"template": {"metadata": {"labels": {"tier": "silver"}}}}});
        let taint = json!({"spec": {"taints": [{"key": "own", "effect": "NoExecute"}]}});
        let (action, details) = match self.below(14) {
            13 if self.nodes > 1 => return json!({"at": "27m", "delete": {"kind": "Node", "name": "node-1"}}),
            0 => ("rollout", json!({"workload": name, "maxSurge": self.maybe(2, |it| json!(it.below(3)))})),
            1 | 2 => (
                "zoneOutage",
                json!({"zone": zone, "for": lasts, "launchesOnly": self.one_in(4), "apiDown": self.one_in(3)}),
            ),
            3 => (
                "spotReclaim",
                json!({"count": self.pick(&["1", "50%", "100%"]), "for": self.maybe(2, |_| json!(lasts))}),
            ),
            4 => ("stockOut", json!({"instanceType": self.pick(&["m*", "c*"]), "for": lasts})),
            5 => return json!({"at": "29m", "priceChange": {"zone": zone, "factor": self.pick(&[0.5, 3.0])}}),
            6 => (self.pick(&["cordon", "uncordon"]), json!({"zone": zone})),
            7 => ("drain", json!({"count": 1 + self.below(2)})),
            8 => {
                ("multiply", json!({"replicas": self.pick(&[0.5, 1.0, 1.5]), "requests": self.pick(&[0.5, 1.0, 1.2])}))
            }
            9 => ("patch", json!({"kind": kind_of(index), "name": name, "merge": template})),
            10 if self.nodes > 0 => ("patch", json!({"kind": "Node", "name": "node-0", "merge": taint})),
            11 => ("patch", json!({"kind": "NodePool", "name": "main", "merge": template})),
            _ => ("set", json!({"karpenter.consolidation": self.one_in(2), "karpenter.nodeStartup": "20s"})),
        };
        json!({"at": at, action: details})
    }

    fn scenario(&mut self) -> Value {
        let mut events: Vec<_> = (0..5 + self.below(12)).map(|_| self.event()).collect();
        events.push(self.maybe(3, |_| json!({"at": "26m", "delete": {"kind": "Deployment", "name": "app-0"}})));
        events.push(self.maybe(4, |_| json!({"at": "27m", "delete": {"kind": "StatefulSet", "name": "app-2"}})));
        // The first launches are under way then.
        events
            .push(self.maybe(8, |world| json!({"at": "7s", "zoneOutage": {"zone": world.pick(&ZONES), "for": "30s"}})));
        let hand_over =
            json!({"at": "13m", "handOver": {"group": "fixed", "nodePool": self.maybe(2, |_| json!("main"))}});
        events.extend((self.nodes > 0 && self.one_in(3)).then_some(hand_over));
        if self.is_autoscaled {
            let change = json!({"group": "group-0", "max": self.maybe(2, |world| json!(world.below(6))), "instanceType": self.pick(&["m.4x", "m.8x"])});
            events.push(self.maybe(3, |world| json!({"at": world.below(1500), "changeGroup": change})));
        }
        let like = self.maybe(2, |_| json!("app-1"));
        json!({"snapshot": "cluster", "prices": "prices", "schedulerConfig": "profile", "duration": "40m", "seed": self.below(1000),
            "karpenter": {
                "version": self.pick(&["v1.13", "v1.13", "v1.14", "v0.29"]),
                "nodeStartup": self.pick(&["5s", "60s"]),
                "trialTimePerNode": self.pick(&["0.9ms", "0.9ms", "0s", "2s"]),
                "spotToSpotConsolidation": self.one_in(2),
                "interruptionQueue": !self.one_in(3),
                "batchIdleDuration": self.pick(&["1s", "1s", "5s"]),
                "preferencePolicy": self.pick(&["Respect", "Respect", "Ignore"]),
                "minValuesPolicy": self.pick(&["Strict", "BestEffort"])},
            "nodeGroups": self.is_autoscaled.then_some("groups"),
            "autoscaler": self.is_autoscaled.then(|| self.autoscaler()),
            "jobs": {"runTime": self.pick(&["30s", "3m"])},
            "spot": self.maybe(4, |_| json!({"meanLifetime": "25m"})),
            "pods": {"startup": self.pick(&["0s", "20s"]), "shutdown": self.pick(&["30s", "2s"])},
            "descheduler": self.maybe(2, |_| json!({"policy": "policy", "interval": "3m"})),
            "arrivals": [self.maybe(2, |_| json!({"name": "job", "perHour": 40, "lifetime": "5m", "cpu": 1, "memory": "1Gi", "like": like}))],
            "bill": self.maybe(2, |world| json!({
                "discount": "7%",
                "savingsPlans": [{"commitment": world.pick(&[0.05, 0.4]), "discount": "28%"}],
                "volumes": {"none": 0.1, "disk": 0.08},
                "controlPlane": world.pick(&["standard", "free"])})),
            "events": events})
    }
}
