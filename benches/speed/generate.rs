//! Invented inputs of any size, as verbose as kubectl prints them. The same size gives the same bytes.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use serde_json::{Value, json};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
const THEN: &str = "2026-01-05T00:00:00Z";
const PODS_A_NODE: usize = 30;
const DAEMONS: usize = 3;

/// Writes a List as JSON and, if asked, as YAML, an item at a time.
struct Dump(BufWriter<File>, Option<BufWriter<File>>, usize);

impl Dump {
    fn write(path: &Path, with_yaml: bool, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let create = |ending| File::create(path.with_extension(ending)).map(BufWriter::new);
        let mut dump = Self(create("json")?, with_yaml.then(|| create("yaml")).transpose()?, 0);
        dump.raw("{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", "apiVersion: v1\nitems:\n")?;
        fill(&mut dump)?;
        dump.raw("\n    ],\n    \"kind\": \"List\"\n}\n", "kind: List\n")
    }

    fn raw(&mut self, json: &str, yaml: &str) -> Result<()> {
        self.0.write_all(json.as_bytes())?;
        Ok(self.1.iter_mut().try_for_each(|file| file.write_all(yaml.as_bytes()))?)
    }

    fn add(&mut self, api: &str, kind: &str, metadata: Value, mut body: Value) -> Result<()> {
        (body["apiVersion"], body["kind"], body["metadata"]) = (api.into(), kind.into(), metadata);
        body["metadata"]["creationTimestamp"] = THEN.into();
        let mut text = Vec::from(if self.2 == 0 { "" } else { "," });
        body.serialize(&mut serde_json::Serializer::with_formatter(
            &mut text,
            serde_json::ser::PrettyFormatter::with_indent(b"    "),
        ))?;
        self.2 += 1;
        let yaml = self.1.as_ref().map(|_| serde_yaml::to_string(&[body])).transpose()?;
        self.raw(&String::from_utf8(text)?.replace('\n', "\n        "), &yaml.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    Daemon,
    Stateful,
    Apart,
    Spread,
    Free,
}

struct App {
    name: String,
    habit: Habit,
    milli: u64,
    mebi: u64,
    replicas: usize,
}

fn share(chance: &mut ChaCha8Rng) -> f64 {
    (f64::from(chance.next_u32()) + 0.5) / 2f64.powi(32)
}

fn holding(kinds: &[&str]) -> Value {
    kinds.iter().map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": THEN})).collect()
}

impl App {
    /// Most are small and a few are large, until they have `pods` between them.
    fn many(chance: &mut ChaCha8Rng, mut pods: usize, habits: &[Habit]) -> Vec<Self> {
        let mut apps = Vec::new();
        while pods > 0 {
            let (habit, milli) = (
                habits[apps.len() % habits.len()],
                [50, 100, 100, 250, 250, 500, 1000][chance.next_u32() as usize % 7],
            );
            let most = if matches!(habit, Habit::Stateful | Habit::Apart) { 12 } else { 300 };
            let replicas = ((6.0 / share(chance).powf(0.8)) as usize).min(most).min(pods);
            apps.push(Self {
                name: format!("app-{}", apps.len()),
                habit,
                milli,
                mebi: milli << (chance.next_u32() % 3),
                replicas,
            });
            pods -= replicas;
        }
        apps
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": {"app": self.name}})
    }

    fn spec(&self) -> Value {
        let probe = json!({"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10, "timeoutSeconds": 1});
        let env: Vec<_> = (0..8)
            .map(|at| json!({"name": format!("OPTION_{at}"), "value": format!("{}-option-{at}", self.name)}))
            .collect();
        let mut spec = json!({"containers": [{"name": "main", "image": self.name, "env": env, "livenessProbe": probe, "readinessProbe": probe,
            "resources": {"requests": {"cpu": format!("{}m", self.milli), "memory": format!("{}Mi", self.mebi)}}}]});
        match self.habit {
            Habit::Stateful | Habit::Apart => {
                let terms = json!([{"topologyKey": HOST, "labelSelector": self.selector()}]);
                spec["affinity"] =
                    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
            }
            Habit::Spread => {
                spec["topologySpreadConstraints"] =
                    json!([{"topologyKey": ZONE, "maxSkew": 1, "labelSelector": self.selector()}])
            }
            Habit::Daemon | Habit::Free => {}
        }
        spec
    }

    /// With its pods, dealt round the nodes from `first` on, which keeps them apart and evenly spread.
    fn write(&self, dump: &mut Dump, first: usize, nodes: usize) -> Result<()> {
        let (named, labels) = (json!({"name": self.name}), json!({"app": self.name}));
        let body = json!({"spec": {"replicas": self.replicas, "selector": self.selector(), "template": {"metadata": {"labels": labels}, "spec": self.spec()}}});
        let owned = |kind| json!([{"kind": kind, "name": self.name, "controller": true}]);
        let kind = match self.habit {
            Habit::Daemon => "DaemonSet",
            Habit::Stateful => "StatefulSet",
            _ => "ReplicaSet",
        };
        if kind == "ReplicaSet" {
            dump.add("apps/v1", "Deployment", named.clone(), body.clone())?;
        } else if kind == "StatefulSet" {
            dump.add(
                "policy/v1",
                "PodDisruptionBudget",
                named,
                json!({"spec": {"maxUnavailable": 1, "selector": self.selector()}}),
            )?;
        }
        let mut owner = body;
        owner["spec"]["volumeClaimTemplates"] =
            if kind == "StatefulSet" { json!([{"metadata": {"name": "data"}}]) } else { json!([]) };
        dump.add("apps/v1", kind, json!({"name": self.name, "ownerReferences": owned("Deployment")}), owner)?;
        for ordinal in 0..self.replicas {
            let (name, node, mut spec) = (format!("{}-{ordinal}", self.name), (first + ordinal) % nodes, self.spec());
            spec["nodeName"] = format!("node-{node}").into();
            if kind == "StatefulSet" {
                let (claim, terms) = (
                    format!("data-{name}"),
                    json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [ZONES[node % 3]]}]}]),
                );
                spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
                let volume = json!({"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
                dump.add(
                    "v1",
                    "PersistentVolume",
                    json!({"name": name}),
                    json!({"spec": volume, "status": {"phase": "Bound"}}),
                )?;
                let metadata = json!({"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
                dump.add("v1", "PersistentVolumeClaim", metadata, json!({"spec": {"volumeName": name}}))?;
            }
            let status = json!({"phase": "Running", "startTime": THEN, "conditions": holding(&["PodScheduled", "Initialized", "ContainersReady", "Ready"]),
                "containerStatuses": [{"name": "main", "ready": true, "restartCount": 0, "imageID": "0f".repeat(36), "state": {"running": {"startedAt": THEN}}}]});
            dump.add(
                "v1",
                "Pod",
                json!({"name": name, "labels": labels, "ownerReferences": owned(kind)}),
                json!({"spec": spec, "status": status}),
            )?;
        }
        Ok(())
    }
}

fn write_pending(dump: &mut Dump, chance: &mut ChaCha8Rng, pods: usize) -> Result<()> {
    for app in App::many(chance, pods, &[Habit::Spread, Habit::Free, Habit::Spread, Habit::Apart]) {
        let metadata = |at| json!({"name": format!("{}-{at}", app.name), "labels": {"app": app.name}});
        (0..app.replicas).try_for_each(|at| dump.add("v1", "Pod", metadata(at), json!({"spec": app.spec()})))?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Keeper {
    Nobody,
    Karpenter,
    /// With a group for each zone.
    ClusterAutoscaler,
}

fn write_nodes(dump: &mut Dump, nodes: usize, keeper: Keeper) -> Result<()> {
    for at in 0..nodes {
        let (name, id) = (format!("node-{at}"), format!("generated://{at}"));
        let mut labels = json!({HOST: name, ZONE: ZONES[at % 3], "node.kubernetes.io/instance-type": "m5.16", "karpenter.sh/capacity-type": "on-demand"});
        let status = json!({"allocatable": {"cpu": "15900m", "memory": "65526Mi", "pods": "110"}, "conditions": holding(&["Ready", "Initialized"]), "providerID": id});
        if keeper == Keeper::ClusterAutoscaler {
            labels["eks.amazonaws.com/nodegroup"] = ZONES[at % 3].into();
        } else if keeper == Keeper::Karpenter {
            (labels["karpenter.sh/nodepool"], labels["karpenter.sh/initialized"]) = ("default".into(), "true".into());
            dump.add(
                "karpenter.sh/v1",
                "NodeClaim",
                json!({"name": name, "labels": labels}),
                json!({"status": status}),
            )?;
        }
        if keeper != Keeper::Nobody {
            let drivers = json!([{"name": "ebs.csi.aws.com", "allocatable": {"count": 25}}]);
            dump.add("storage.k8s.io/v1", "CSINode", json!({"name": name}), json!({"spec": {"drivers": drivers}}))?;
        }
        dump.add(
            "v1",
            "Node",
            json!({"name": name, "labels": labels}),
            json!({"spec": {"providerID": id}, "status": status}),
        )?;
    }
    Ok(())
}

fn write_pool(dump: &mut Dump) -> Result<()> {
    let spec = json!({"disruption": {"consolidateAfter": "1m"}, "template": {"spec": {"expireAfter": "Never"}}});
    dump.add("karpenter.sh/v1", "NodePool", json!({"name": "default"}), json!({"spec": spec}))
}

fn prices() -> Value {
    let mut types = Vec::new();
    for (family, gib, rate) in [("c", 2, 0.0425), ("m", 4, 0.048), ("r", 8, 0.063)] {
        for (generation, cpus) in
            (1..=8).flat_map(|generation| [2, 4, 8, 16, 32, 48, 64, 96].map(|cpus| (generation, cpus)))
        {
            let price = rate * f64::from(cpus) * (0.95 + 0.01 * f64::from(generation));
            types.push(json!({"name": format!("{family}{generation}.{cpus}"), "resources": {"cpu": cpus, "memory": format!("{}Gi", cpus * gib)},
                "offerings": [{"Price": price, "Requirements": [{"key": ZONE, "operator": "In", "values": ZONES}]}]}));
        }
    }
    types.into()
}

pub fn cluster(folder: &Path, nodes: usize) -> Result<()> {
    use Habit::*;
    fs::create_dir_all(folder)?;
    let chance = &mut ChaCha8Rng::seed_from_u64(nodes as u64);
    let habits = [Spread, Free, Spread, Apart, Spread, Free, Spread, Stateful, Spread, Free, Spread, Apart, Free];
    let daemon = |at| App { name: format!("daemon-{at}"), habit: Daemon, milli: 50, mebi: 100, replicas: nodes };
    let apps: Vec<_> =
        (0..DAEMONS).map(daemon).chain(App::many(chance, nodes * (PODS_A_NODE - DAEMONS), &habits)).collect();
    let write_apps = |dump: &mut Dump| {
        apps.iter().try_fold(0, |first, app| app.write(dump, first, nodes).map(|()| first + app.replicas)).map(drop)
    };
    Dump::write(&folder.join("snapshot"), true, |dump| {
        write_pool(dump).and(write_nodes(dump, nodes, Keeper::Karpenter)).and(write_apps(dump))
    })?;
    Dump::write(&folder.join("groups"), false, |dump| {
        write_nodes(dump, nodes, Keeper::ClusterAutoscaler).and(write_apps(dump))
    })?;
    Dump::write(&folder.join("bind"), false, |dump| {
        write_nodes(dump, nodes, Keeper::Nobody).and(write_pending(dump, chance, 4 * nodes))
    })?;
    Dump::write(&folder.join("provision"), false, |dump| write_pool(dump).and(write_pending(dump, chance, nodes)))?;
    fs::write(folder.join("prices.json"), prices().to_string())?;

    let mut day = String::from("snapshot: snapshot.json\nprices: prices.json\nevents:\n");
    for (app, hour) in apps
        .iter()
        .filter(|app| !matches!(app.habit, Daemon | Stateful))
        .flat_map(|app| (0..24).map(move |hour| (app, f64::from(hour))))
    {
        let factor = 0.85 + 0.3 * (hour / 24.0 * std::f64::consts::TAU).sin() + 0.3 * share(chance);
        let (at, replicas) = ((hour + share(chance)) * 3600.0, (app.replicas as f64 * factor).ceil());
        day += &format!("  - {{at: {at:.0}s, scale: {{workload: {}, replicas: {replicas}}}}}\n", app.name);
    }
    Ok(fs::write(folder.join("day.yaml"), day)?)
}

/// A month of long-lived, large pods: 7,000 from the start and 17,000 arrivals.
pub fn trace(folder: &Path) -> Result<PathBuf> {
    let (chance, path) = (&mut ChaCha8Rng::seed_from_u64(0), folder.join("trace.csv"));
    let mut text = String::from("name,start,end,cpu,memory,gpu,workload,max_per_node\n");
    for at in 0..24_000 {
        let (workload, start) = (chance.next_u32() % 300, if at < 7000 { 0.0 } else { share(chance) * 2_678_400.0 });
        let end = start - share(chance).ln() * 1_100_000.0;
        let (cpus, gpus, cap) =
            [(8, 1, "4"), (12, 1, ""), (48, 0, ""), (64, 0, "2"), (96, 0, "")][workload as usize % 5];
        text += &format!("pod-{at},{start:.0},{end:.0},{cpus},{}Gi,{gpus},app-{workload},{cap}\n", cpus * 5);
    }
    fs::create_dir_all(folder)?;
    fs::write(&path, text)?;
    Ok(path)
}
