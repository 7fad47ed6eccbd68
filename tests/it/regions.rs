//! The built-in lists: each cluster gets its own cloud's and region's, and what they lack is derived.

use std::collections::BTreeSet;
use std::io::Read;

use serde_json::{Value, json};

use crate::small::{POOL, warns};
use crate::support::{Folder, shipped};

/// `more` are further labels.
pub fn node(kind: &str, zone: &str, more: &str) -> String {
    let name = format!("{kind}-{zone}-{}", more.len()).to_lowercase().replace('_', "-");
    format!(
        "---\n{{kind: Node, metadata: {{name: {name}, labels: {{node.kubernetes.io/instance-type: {kind}, \
         topology.kubernetes.io/zone: '{zone}', {more}}}}}, status: {{allocatable: {{cpu: 1, memory: 1Gi, pods: 0}}}}}}\n"
    )
}

pub fn pool(requirements: &str) -> String {
    format!(
        "---\n{{kind: NodePool, metadata: {{name: default}}, spec: {{template: {{spec: {{requirements: [{requirements}]}}}}}}}}\n"
    )
}

pub fn pod(name: &str, requests: &str) -> String {
    format!(
        "---\n{{kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{resources: {{requests: {{{requests}}}}}}}]}}}}\n"
    )
}

pub const SPOT: &str = "karpenter.sh/capacity-type: spot";
pub const ON_DEMAND_ONLY: &str = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}";

pub fn inspect(objects: &[String], flags: &str) -> Value {
    Folder::new().write("c.yaml", objects.concat()).json(&format!("inspect --snapshot c.yaml {flags}"))
}

#[track_caller]
pub fn assert_costs(answer: &Value, expected: f64) {
    let cost = answer["state"]["costPerHour"].as_f64().unwrap();
    assert!((cost - expected).abs() < 1e-6 && answer["state"]["unpricedNodes"] == 0, "{cost} is not {expected}");
}

fn launched(objects: &[String], flags: &str) -> Value {
    let plan =
        Folder::new().write("c.yaml", objects.concat()).json(&format!("plan provision --snapshot c.yaml {flags}"));
    plan["launch"][0].clone()
}

#[test]
fn a_small_cluster_of_each_cloud_costs_the_sum_of_its_lists_prices() {
    let frankfurt = [node("m5.large", "eu-central-1a", ""), node("m6i.2xlarge", "eu-central-1b", "")];
    assert_costs(&inspect(&frankfurt, ""), 0.115 + 0.46);
    assert_costs(&inspect(&frankfurt, "--set region=sa-east-1"), 0.153 + 0.612);
    let spot = "cloud.google.com/gke-spot: 'true'";
    let gke = [("n2-standard-8", ""), ("n2-standard-8", spot), ("e2-standard-4", "")];
    assert_costs(
        &inspect(&gke.map(|(kind, more)| node(kind, "europe-west4-a", more)), ""),
        0.427664 + 0.155472 + 0.147544,
    );
    let regional = "topology.kubernetes.io/region: westeurope";
    let aks = [node("Standard_D8s_v5", "westeurope-1", ""), node("standard_d4s_v5", "0", regional)];
    assert_costs(&inspect(&aks, ""), 0.46 + 0.23);
}

#[test]
fn licences_fees_gpus_and_reservations_are_paid_for() {
    for (kind, zone, more, expected) in [
        ("m5.large", "us-east-1a", "kubernetes.io/os: windows", 0.188),
        ("t3.large", "us-east-1a", "kubernetes.io/os: windows", 0.1108),
        ("Standard_D4s_v5", "eastus-1", "kubernetes.io/os: windows", 0.376),
        ("c6a.2xlarge", "us-west-2a", "eks.amazonaws.com/compute-type: auto", 0.306 + 0.03672),
        ("n1-standard-1", "us-central1-a", "cloud.google.com/gke-accelerator: nvidia-tesla-t4", 0.0475 + 0.35),
        ("m5.large", "us-east-1a", "karpenter.sh/capacity-type: reserved", 0.096),
    ] {
        let answer = inspect(&[node(kind, zone, more)], "");
        assert_costs(&answer, expected);
        assert_eq!(warns(&answer, "derived from related ones (1 node, 100% of"), !more.ends_with("reserved"), "{more}");
    }
    let unknown_gpu = node("n1-standard-1", "us-central1-a", "cloud.google.com/gke-accelerator: nvidia-z9");
    assert_eq!(inspect(&[unknown_gpu], "")["state"]["unpricedNodes"], 1);
}

#[test]
fn another_cloud_gets_none_of_the_three_clouds_types() {
    let openstack = node("m1.large", "nova", "").replace("status:", "spec: {providerID: 'openstack:///1'}, status:");
    for node in [openstack, node("s-4vcpu-8gb", "fra1", "")] {
        let answer = inspect(&[node, pool("")], "");
        assert_eq!([&answer["catalog"]["types"], &answer["state"]["unpricedNodes"]], [0, 1]);
    }
}

#[test]
fn a_guessed_price_is_launched_only_where_nothing_surer_would_do() {
    let families = |names| {
        format!("{ON_DEMAND_ONLY}, {{key: karpenter.k8s.aws/instance-family, operator: In, values: [{names}]}}")
    };
    let launch = |requirements: &str| launched(&[pool(requirements), pod("p", "cpu: 3")], "--set region=eu-central-1");
    // In us-east-1, c8i is the cheaper.
    assert_eq!(launch(&families("c8i, r7i"))["instanceType"], "r7i.xlarge");
    assert_eq!(launch(&families("c8i"))["instanceType"], "c8i.xlarge");

    let calm =
        [node("m5.large", "us-east-1a", ""), pool("{key: karpenter.sh/capacity-type, operator: In, values: [spot]}")];
    let prices = Folder::new().write("c.yaml", calm.concat()).json("prices --snapshot c.yaml");
    for cpus in [1, 7, 60, 150] {
        let launch = launched(&[calm.concat(), pod("p", &format!("cpu: {cpus}"))], "");
        let mut rows = prices["types"].as_array().unwrap().iter();
        assert_eq!(rows.find(|row| row["instanceType"] == launch["instanceType"]).unwrap()["spotBasis"], "listed");
    }
}

#[test]
fn an_unknown_region_gets_a_neighbours_prices_as_derived_and_a_misspelt_one_is_refused() {
    let answer = inspect(&[node("m5.large", "eu-central-9a", "topology.kubernetes.io/region: eu-central-9")], "");
    assert_costs(&answer, 0.115);
    assert!(warns(&answer, "as there are none for eu-central-9") && warns(&answer, "100% of the cost"));
    Folder::new().refuses("prices --set region=eu-centrl-1", &["region", "eu-central-1"]);
}

#[test]
fn spot_nodes_can_be_reclaimed_at_their_types_published_rate() {
    let reclaimed = |kind: &str, zone: &str| {
        let nodes = (0..200).map(|index| node(kind, zone, SPOT).replace("name: ", &format!("name: n{index}-")));
        let flags = "--duration 730h --step 730h --set spot.meanLifetime=published";
        let run =
            Folder::new().write("c.yaml", String::from_iter(nodes)).json(&format!("run --snapshot c.yaml {flags}"));
        (run["terminations"].as_u64().unwrap(), warns(&run, "no rate of interruption"))
    };
    // Its range is 15% to 20% a month.
    assert!(matches!(reclaimed("m5.large", "us-east-1a"), (22..=48, false)));
    assert_eq!(reclaimed("n2-standard-8", "us-east1-b"), (0, true));
}

/// `REGIONS=all` tries every one.
#[test]
fn a_region_launches_only_its_own_types_in_its_own_zones() {
    let (index, pack) = (
        std::fs::read_to_string(shipped("assets/prices/regions.csv")),
        std::fs::read(shipped("assets/prices/prices.csv.gz")),
    );
    let (index, pack, folder) = (index.unwrap(), pack.unwrap(), Folder::new());
    let arrivals = [1, 6, 30].map(|cpu| json!({"name": format!("a{cpu}"), "perHour": 60, "cpu": cpu, "memory": "3Gi"}));
    folder
        .write("pool.yaml", POOL)
        .write("s.yaml", json!({"snapshot": "pool.yaml", "duration": "5m", "arrivals": arrivals}).to_string());
    for (seed, line) in index.lines().skip(1).enumerate().step_by(if std::env::var("REGIONS").is_ok() { 1 } else { 9 })
    {
        let [_, region, zones, _, _, offset, _] = Vec::from_iter(line.split(','))[..] else { panic!("{line}") };
        let mut list = String::new();
        flate2::read::GzDecoder::new(&pack[offset.parse().unwrap()..]).read_to_string(&mut list).unwrap();
        let listed = BTreeSet::from_iter(list.lines().map(|row| row.split(',').next().unwrap()));
        let run = folder.json(&format!("run s.yaml --seed {seed} --set region={region}"));
        let names = |breakdown: &str| Vec::from_iter(run["cost"][breakdown].as_object().unwrap().keys());
        assert!(run["launches"].as_u64() > Some(0), "{region}");
        assert!(names("byType").iter().all(|name| listed.contains(name.as_str())), "{region}: {:?}", names("byType"));
        assert!(names("byZone").iter().all(|zone| zones.split(' ').any(|own| own == *zone)), "{region}");
    }
}
