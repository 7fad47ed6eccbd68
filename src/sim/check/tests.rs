//! Each test forges one entry, or tampers with one figure, and the checker must name the rule that it breaks.

use std::sync::Arc;

use super::{Checker, Invariant};
use crate::cluster::{JobId, JobRun, NodeId, PodId, Price};
use crate::controllers::workloads::PodAction;
use crate::diagnostics::{Code, Warning};
use crate::objects::{DisruptionReason, Effect, Span, Taint};
use crate::sim::Simulation;
use crate::sim::journal::{Change, CommandFacts, Entry, NodeCause, Origin, PodCause};
use crate::sim::picture::Picture;
use crate::sim::world::{Death, NewPod, Recovery};

const CLUSTER: &str = r#"
kind: List
items:
- {kind: NodePool, metadata: {name: main}, spec: {disruption: {consolidateAfter: Never, budgets: [{nodes: "1"}]}}}
- &node
  kind: Node
  metadata: {name: a, labels: {<<: &pooled {karpenter.sh/nodepool: main, karpenter.sh/initialized: "true", node.kubernetes.io/instance-type: m5.large}, kubernetes.io/hostname: a, topology.kubernetes.io/zone: one}}
  status: {allocatable: {cpu: 2, pods: 20}}
- {<<: *node, metadata: {name: b, labels: {<<: *pooled, kubernetes.io/hostname: b, topology.kubernetes.io/zone: two}}}
- {<<: *node, metadata: {name: tainted}, spec: {taints: [{key: own, effect: NoSchedule}]}}
- {<<: *node, metadata: {name: cordoned}, spec: {unschedulable: true}}
- {kind: CSINode, metadata: {name: a}, spec: {drivers: [{name: disk, allocatable: {count: 0}}]}}
- {kind: PersistentVolume, metadata: {name: data}, spec: {csi: {driver: disk, volumeHandle: data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, values: [one]}]}]}}}}
- {kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: data}}
- {kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: &web {matchLabels: {app: web}}}}
- {kind: Deployment, metadata: {name: idle}, spec: {replicas: 0, template: {spec: {containers: [{}]}}}}
- kind: Pod
  metadata: {name: web, labels: {app: web}}
  spec:
    nodeName: a
    containers: [{resources: {requests: {cpu: 1}}, ports: [{hostPort: 80}]}]
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: noisy}}}]}}
- {kind: Pod, metadata: {name: precious, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {nodeName: b, containers: [{}]}}
- {kind: Pod, metadata: {name: plain}, spec: {containers: [{}]}}
- {kind: Pod, metadata: {name: noisy, labels: {app: noisy}}, spec: {containers: [{}]}}
- {kind: Pod, metadata: {name: large}, spec: {containers: [{resources: {requests: {cpu: 1001m}}}]}}
- {kind: Pod, metadata: {name: choosy}, spec: {containers: [{}], nodeSelector: {topology.kubernetes.io/zone: two}}}
- {kind: Pod, metadata: {name: listening}, spec: {containers: [{ports: [{hostPort: 80, hostIP: 10.0.0.1}]}]}}
- {kind: Pod, metadata: {name: storing}, spec: {containers: [{}], volumes: [{persistentVolumeClaim: {claimName: data}}]}}
- kind: Pod
  metadata: {name: spreading, labels: {app: web}}
  spec: {containers: [{}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, labelSelector: *web}]}
- kind: Pod
  metadata: {name: clinging}
  spec: {containers: [{}], affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: &near [{topologyKey: kubernetes.io/hostname, labelSelector: *web}]}}}
- kind: Pod
  metadata: {name: shy}
  spec: {containers: [{}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: *near}}}
"#;

/// A simulation that the checker has followed up to here.
struct Scene {
    simulation: Simulation,
    picture: Picture,
    checker: Checker,
}

impl Scene {
    fn new(files: &[(&'static str, &str)]) -> Self {
        let simulation = crate::tests::load(files).fleet.into_single().unwrap();
        let mut scene = Self { picture: Picture::new(simulation.world.start), simulation, checker: Checker::default() };
        assert_eq!(scene.verdict(), None);
        scene
    }

    fn usual() -> Self {
        Self::new(&[("scenario", "snapshot: cluster"), ("cluster", CLUSTER)])
    }

    fn verdict(&mut self) -> Option<Invariant> {
        self.simulation.journal().iter().for_each(|entry| self.picture.apply(entry));
        let finding = self.checker.follow(&self.simulation, &self.picture);
        self.simulation.clear_journal();
        finding.err().map(|(invariant, _)| invariant)
    }

    fn step(&mut self) {
        assert!(self.simulation.step(self.simulation.world.start + Span::hours(1)));
        assert_eq!(self.verdict(), None);
    }

    fn forge(mut self, change: impl FnOnce(&Self) -> Change) -> Option<Invariant> {
        self.simulation.world.record(change(&self));
        self.verdict()
    }

    fn pod(&self, name: &str) -> PodId {
        self.simulation.world.cluster.find_pod("default".into(), name).unwrap()
    }

    fn node(&self, name: &str) -> NodeId {
        self.simulation.world.cluster.find_node(name.into()).unwrap()
    }
}

#[test]
fn catches_an_autoscaler_that_leaves_its_bounds_or_takes_a_protected_node() {
    const GROUPED: &str = r#"
kind: List
items:
- &node {kind: Node, metadata: {name: a, labels: &group {agentpool: web, node.kubernetes.io/instance-type: m5.large}}, status: {allocatable: {cpu: 2, pods: 9}}}
- {<<: *node, metadata: {name: b, labels: *group}}
- {<<: *node, metadata: {name: apart}}
- {kind: Pod, metadata: {name: precious, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}, spec: {nodeName: b, containers: [{}]}}
"#;
    let scene = |groups| {
        Scene::new(&[("scenario", "{snapshot: cluster, nodeGroups: groups}"), ("cluster", GROUPED), ("groups", groups)])
    };
    for (groups, node, broken) in [
        ("[{name: web, min: 1}]", "a", None),
        ("[{name: web, min: 2}]", "a", Some(Invariant::GroupBounds)),
        ("[{name: web}]", "apart", Some(Invariant::GroupBounds)),
        ("[{name: web}]", "b", Some(Invariant::SafeToEvict)),
    ] {
        assert_eq!(
            scene(groups).forge(|scene| Change::DrainBegun(scene.node(node), NodeCause::ScaledDown)),
            broken,
            "{groups} {node}"
        );
    }
    for (groups, broken) in [("[{name: web, max: 3}]", None), ("[{name: web, max: 2}]", Some(Invariant::GroupBounds))] {
        let mut scene = scene(groups);
        let world = &mut scene.simulation.world;
        world.grow_group(world.cluster.autoscaled_groups[0], None, 1, Origin::ScaledUp(1));
        world.report_counts();
        assert_eq!(scene.verdict(), broken, "{groups}");
    }
}

#[test]
fn catches_a_binding_against_each_constraint() {
    for (pod, node, broken) in [
        ("large", "a", Invariant::Capacity),
        ("plain", "tainted", Invariant::Taints),
        ("plain", "cordoned", Invariant::Taints),
        ("choosy", "a", Invariant::NodeAffinity),
        ("listening", "a", Invariant::HostPorts),
        ("storing", "b", Invariant::VolumeReach),
        ("storing", "a", Invariant::AttachLimit),
        ("spreading", "a", Invariant::Spread),
        ("clinging", "b", Invariant::PodAffinity),
        ("shy", "a", Invariant::PodAntiAffinity),
        ("noisy", "a", Invariant::PodAntiAffinity),
        ("precious", "a", Invariant::Lifecycle),
        // A sound binding, of which the engine knows nothing.
        ("plain", "a", Invariant::Counts),
    ] {
        assert_eq!(
            Scene::usual().forge(|it| Change::PodBound(it.pod(pod), it.node(node))),
            Some(broken),
            "{pod} on {node}"
        );
    }
}

#[test]
fn catches_a_pod_too_many_on_a_node() {
    let node = "{kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a}}, status: {allocatable: {cpu: 9, memory: 9Gi, pods: 9}}}";
    let trace = "name,start,end,cpu,memory,workload,max_per_node\none,,,1,1Gi,w,1\ntwo,,,1,1Gi,w,1\n";
    let mut scene = Scene::new(&[
        ("scenario", "{snapshot: node, trace: trace}"),
        ("node", &format!("---\n{node}")),
        ("trace", trace),
    ]);
    scene.step();
    assert_eq!(scene.forge(|it| Change::PodBound(it.pod("two"), it.node("a"))), Some(Invariant::MaxPerNode));
}

#[test]
fn catches_disruption_that_is_not_allowed() {
    let drained =
        |pod| Scene::usual().forge(|it| Change::PodStopping(it.pod(pod), PodCause::Drained(NodeCause::Deleted)));
    assert_eq!([drained("web"), drained("precious")], [Some(Invariant::Pdb), Some(Invariant::DoNotDisrupt)]);
    let command = |names: &[&str]| {
        Scene::usual().forge(|it| {
            let (reason, nodes) = (DisruptionReason::Empty, names.iter().map(|name| it.node(name)).collect());
            Change::Command(Arc::new(CommandFacts { reason, nodes, replacements: Vec::new(), saving: Price::ZERO }))
        })
    };
    assert_eq!(command(&["a"]), None);
    assert_eq!([command(&["a", "b"]), command(&["tainted"])], [Some(Invariant::Budget), Some(Invariant::DoNotDisrupt)]);
}

#[test]
fn catches_an_eviction_under_a_budget_that_expects_no_pods() {
    let drained = |terms| {
        Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &CLUSTER.replace("minAvailable: 1,", terms))])
            .forge(|it| Change::PodStopping(it.pod("web"), PodCause::Drained(NodeCause::Deleted)))
    };
    assert_eq!([drained("maxUnavailable: 5,"), drained("")], [Some(Invariant::Pdb); 2]);
}

#[test]
fn catches_pods_that_are_lost() {
    assert_eq!(
        Scene::usual().forge(|it| Change::NodeGone(it.node("a"), NodeCause::Deleted)),
        Some(Invariant::Lifecycle)
    );
    assert_eq!(Scene::usual().forge(|it| Change::PodGone(it.pod("web"))), Some(Invariant::Lifecycle));
    let mut scene = Scene::usual();
    scene.step();
    scene.simulation.world.cluster.workloads.values_mut().for_each(|workload| workload.replicas += 1);
    assert_eq!(scene.verdict(), Some(Invariant::Replicas));
}

#[test]
fn catches_a_rollout_beyond_its_bounds() {
    let rolling = |kind: &str, spec: &str| {
        let cluster = format!(
            "kind: List\nitems:
- {{kind: Node, metadata: {{name: a}}, status: {{allocatable: {{cpu: 9, pods: 9}}}}}}
- {{kind: Node, metadata: {{name: b}}, status: {{allocatable: {{cpu: 9, pods: 9}}}}}}
- {{kind: {kind}, metadata: {{name: web}}, spec: {{replicas: 2, template: {{spec: {{containers: [{{}}]}}}}, {spec}}}}}"
        );
        let scenario = "{snapshot: cluster, pods: {startup: 1m}, events: [{at: 10m, rollout: {workload: web}}]}";
        let mut scene = Scene::new(&[("scenario", scenario), ("cluster", &cluster)]);
        while scene.simulation.now() < scene.simulation.start() + Span::minutes(10) {
            scene.step();
        }
        scene
    };
    let oldest_ready =
        |scene: &Scene| scene.simulation.cluster().pods.iter().find(|(_, pod)| pod.is_ready()).unwrap().0;
    for (kind, spec) in [
        ("Deployment", ""),
        ("Deployment", "paused: true, strategy: {type: Recreate}"),
        ("StatefulSet", ""),
        ("StatefulSet", "updateStrategy: {rollingUpdate: {partition: 2}}"),
        ("DaemonSet", ""),
        ("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}}"),
    ] {
        let verdict = rolling(kind, spec).forge(|scene| Change::PodStopping(oldest_ready(scene), PodCause::RolledOut));
        assert_eq!(verdict, Some(Invariant::Rollout), "{kind} with {spec}");
    }
    for spec in ["", "strategy: {type: Recreate}"] {
        let mut scene = rolling("Deployment", spec);
        let web = scene.simulation.cluster().workloads.ids().next().unwrap();
        scene.simulation.world.perform(web, PodAction::Create);
        assert_eq!(scene.verdict(), Some(Invariant::Rollout), "{spec}");
    }
}

#[test]
fn catches_a_job_that_goes_on_against_its_terms() {
    let cluster = format!(
        "{CLUSTER}- {{kind: Job, metadata: {{name: sum}}, spec: {{template: {{spec: {{containers: [{{}}]}}}}}}}}"
    );
    let running = || {
        let mut scene = Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &cluster)]);
        scene.step();
        let cluster = scene.simulation.cluster();
        let (pod, (job, _)) = cluster.pods.ids().find_map(|pod| Some((pod, cluster.job_of(pod)?))).unwrap();
        (scene, job, pod)
    };
    let tamperings: [fn(&mut JobRun); 3] = [
        |job| job.failed = 7,
        |job| Arc::make_mut(&mut job.spec).suspend = true,
        |job| Arc::make_mut(&mut job.spec).active_deadline_seconds = Some(0),
    ];
    for tamper in tamperings {
        let (mut scene, job, _) = running();
        scene.simulation.world.cluster.change_job(job, tamper);
        scene.simulation.world.report_counts();
        assert_eq!(scene.verdict(), Some(Invariant::Job));
    }
    let (mut scene, JobId { workload, .. }, pod) = running();
    let world = &mut scene.simulation.world;
    world.stop_pod(pod, PodCause::Preempted);
    world.create_pod(workload, NewPod { job: world.cluster.pods[pod].job, ..NewPod::default() }).unwrap();
    assert_eq!(scene.verdict(), Some(Invariant::Job));
}

#[test]
fn catches_figures_that_are_off() {
    let mut scene = Scene::usual();
    let node = scene.node("a");
    scene.simulation.world.cluster.nodes[node].allocated.requested.cpu -= 1;
    assert_eq!(scene.verdict(), Some(Invariant::Counts));

    let mut scene = Scene::usual();
    scene.picture.apply(&Entry { at: scene.simulation.world.now, change: Change::NodeGone(node, NodeCause::Deleted) });
    assert_eq!(scene.verdict(), Some(Invariant::Ledger));
}

#[test]
fn the_picture_has_extended_resources_and_a_recount_holds_them() {
    let cluster =
        CLUSTER.replace("pods: 20}", "pods: 20, nvidia.com/gpu: 4}").replace("{cpu: 1}", "{cpu: 1, nvidia.com/gpu: 3}");
    let mut scene = Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &cluster)]);
    let (node, gpu) = (scene.node("a"), "nvidia.com/gpu".into());
    let view = &mut scene.picture.nodes[node];
    assert_eq!([&*view.requested.extended, &*view.facts.allocatable.extended], [[(gpu, 3)], [(gpu, 4)]]);
    view.requested.extended = [(gpu, 2)].into();
    assert_eq!(scene.verdict(), Some(Invariant::Counts));
}

#[test]
fn catches_a_sum_of_resources_that_has_drifted() {
    let mut scene = Scene::usual();
    let node = scene.node("a");
    scene.picture.nodes[node].usage.allocatable.cpu_milli += 1;
    scene.simulation.world.announce_revision(node);
    assert_eq!(scene.verdict(), Some(Invariant::Counts));
}

#[test]
fn catches_a_volume_that_the_journal_lacks() {
    let mut scene = Scene::usual();
    let cluster = &mut scene.simulation.world.cluster;
    let claim = cluster.storage.claim_id("default".into(), "more".into());
    cluster.bind_claim(claim, None, None);
    assert_eq!(scene.verdict(), Some(Invariant::Counts));
}

#[test]
fn a_snapshot_that_is_over_capacity_is_reported_and_passes() {
    let scene = Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &CLUSTER.replace("{cpu: 1}", "{cpu: 3}"))]);
    let message = "In the snapshot, the pods of node a already request more cpu than it has.";
    assert_eq!(scene.checker.inherited, [Warning::new(Code::NodeOvercommitted, message)]);
}

#[test]
fn a_launch_against_the_class_is_a_breach() {
    for status in [
        "subnets: [{id: s, zone: two}]",
        "amis: [{id: i, requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}]",
        "conditions: [{type: Ready, status: 'False'}]",
    ] {
        let cluster = CLUSTER
            .replace("spec: {disruption:", "spec: {template: {spec: {nodeClassRef: {name: c}}}, disruption:")
            + &format!("- {{kind: EC2NodeClass, metadata: {{name: c}}, status: {{{status}}}}}");
        let scene = Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &cluster)]);
        let breach = scene.forge(|scene| {
            let node = scene.node("a");
            Change::NodeAdded(node, scene.picture.nodes[node].facts.clone(), Origin::Provisioned(1))
        });
        assert_eq!(breach, Some(Invariant::NodeClass), "{status}");
    }
}

#[test]
fn catches_a_pod_that_outstays_a_taint_or_runs_on_a_dead_node() {
    let mut scene = Scene::usual();
    scene.step();
    let node = scene.node("a");
    scene.simulation.world.change_class(node, |class| class.taints.push(Taint::new("x".into(), Effect::NoExecute)));
    scene.simulation.world.now = scene.simulation.now() + Span::minutes(1);
    assert_eq!(scene.verdict(), Some(Invariant::NoExecute));

    let mut scene = Scene::usual();
    scene.step();
    scene.simulation.world.adopt_dead_node(node, Death { since: scene.simulation.now(), recovery: Recovery::Never });
    assert_eq!(scene.verdict(), Some(Invariant::DeadNode));
}

#[test]
fn catches_a_disk_on_two_nodes() {
    let user = |name, node, phase| {
        format!(
            "- {{kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{}}], nodeName: {node}, volumes: [{{persistentVolumeClaim: {{claimName: data}}}}]}}, status: {{phase: {phase}}}}}\n"
        )
    };
    let cluster = CLUSTER.replace("spec: {csi:", "spec: {accessModes: [ReadWriteOnce], csi:")
        + &user("old", "a", "Running")
        + &user("new", "b", "Pending");
    let scene = Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &cluster)]);
    assert_eq!(scene.forge(|scene| Change::PodStarted(scene.pod("new"))), Some(Invariant::MultiAttach));
}

#[test]
fn a_pod_of_fargates_on_another_node_is_a_breach() {
    let cluster = CLUSTER.to_owned()
        + "- {kind: Pod, metadata: {name: apart}, spec: {schedulerName: fargate-scheduler, containers: [{}]}}";
    let scene = Scene::new(&[("scenario", "snapshot: cluster"), ("cluster", &cluster)]);
    assert_eq!(scene.forge(|scene| Change::PodBound(scene.pod("apart"), scene.node("a"))), Some(Invariant::Fargate));
}
