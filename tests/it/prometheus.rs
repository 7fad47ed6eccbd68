//! The series of kube-state-metrics add up to the pods that ran.

use serde_json::{Value, json};

use crate::history::{reply, sampled};
use crate::support::Folder;
use crate::world::*;

/// `labels` are in YAML's flow style. Each series is of a scrape job that sets `namespace` itself.
fn series(metric: &str, labels: &str, values: &str) -> Value {
    let scraped = json!({"__name__": metric, "namespace": "monitoring", "exported_namespace": "default"});
    sampled(scraped.with(&format!("{{{labels}}}")), values)
}

/// Of each pod, the name, the minute of its end, the CPU and the workload.
fn pods(folder: &Folder, arguments: &str) -> Vec<String> {
    let csv = folder.text(&format!("import {arguments}"));
    let rows = csv.lines().skip(1).map(|row| Vec::from_iter(row.split(',')));
    rows.map(|cells| [cells[0], &cells[2][14..16], cells[3], cells[6]].join(" ").trim().into()).collect()
}

#[test]
fn a_pod_asks_for_what_the_scheduler_counts_for_as_long_as_it_is_live() {
    let phase = |pod: &str, values| series("kube_pod_status_phase", &format!("pod: {pod}"), values);
    let cpu = |kind: &str, pod: &str, container: &str, values| {
        let labels = format!("pod: {pod}, container: {container}, resource: cpu");
        series(&format!("kube_pod_{kind}_resource_requests"), &labels, values)
    };
    let all = [
        ["db-0", "db-1", "kata", "lean-0", "whole"].map(|pod| phase(pod, "1 1")).to_vec(),
        vec![
            cpu("container", "db-0", "app", "1 1 1"),
            cpu("init_container", "db-0", "proxy", "0.1 0.1"),
            cpu("init_container", "db-0", "setup", "0.5 0.5"),
            series("kube_pod_init_container_info", "pod: db-0, container: proxy, restart_policy: Always", "- 1"),
            series("kube_pod_init_container_info", "pod: db-0, container: setup", "- 1"),
            cpu("container", "db-1", "app", "1 1"),
            cpu("init_container", "db-1", "proxy", "0.1 0.1"),
            cpu("container", "kata", "app", "1 1"),
            cpu("init_container", "kata", "setup", "3 3"),
            series("kube_pod_overhead_cpu_cores", "pod: kata, container: kube-state-metrics", "0.25 0.25"),
            cpu("container", "whole", "app", "1 1"),
            series("kube_pod_resource_request", "pod: whole, container: kube-scheduler, resource: cpu", "4 4"),
            cpu("container", "done", "app", "1 1"),
            series("kube_pod_status_phase", "pod: done, phase: Running", "0 0"),
            series("kube_pod_status_phase", "pod: done, phase: Succeeded", "1 1"),
            series("kube_pod_owner", "pod: lean-0", "1 1"),
        ],
    ];
    let folder = Folder::new();
    folder.write("p.json", reply(&all.concat()));
    assert_eq!(
        pods(&folder, "p.json"),
        ["db-0 20 1100m db", "db-1 20 1100m db", "kata 20 3250m", "lean-0 20 0", "whole 20 4"]
    );
}

#[test]
fn owners_without_a_metrics_name_are_no_amounts() {
    let of = |labels: &str, values| sampled(yaml(&format!("{{{labels}}}")), values);
    let requests = reply(&[of("pod: web-debug, uid: u, container: c, resource: cpu", "0.01 0.01")]);
    let bare = [of("pod: web-debug", "1 1 1"), of("pod: finished", "1 1 1")];
    let owned = [of("pod: lean-0, owner_kind: StatefulSet, owner_name: lean", "1 1 1")];
    let folder = world([workload("Deployment", pod("web", "", "1"), 1)], "");
    folder.write("r.json", &requests).write("o.json", reply(&bare));
    assert_eq!(pods(&folder, "r.json o.json --snapshot cluster.json"), ["web-debug 20 10m"]);
    folder.write("both.json", requests + &reply(&[&bare[..], &owned].concat()));
    assert_eq!(pods(&folder, "both.json"), ["lean-0 30 0 lean", "web-debug 20 10m"]);

    let set = |values| of("replicaset: solo-5d8f9c7b6", values);
    folder.write("r.json", reply(&[set("3 3")])).write("o.json", reply(&[set("1 1")]));
    assert_mentions(folder.text("import r.json o.json"), &["08:00:00Z,default,solo-5d8f9c7b6,3\n"]);
    folder.write("later.json", reply(&[set("- - 1 1")]));
    assert_mentions(folder.text("import r.json later.json"), &["08:20:00Z,default,solo,1\n"]);
}

#[test]
fn extended_resources_get_their_names_back() {
    let asks = |resource: &str| {
        series("kube_pod_container_resource_requests", &format!("pod: a, container: c, resource: {resource}"), "1 1")
    };
    let offers = "status: {allocatable: {nvidia.com/mig-1g.5gb: 1, my-corp.example/fpga.v2: 1}}";
    let folder = world([node("one", "a", 2).with(offers)], "duration: 5m");
    folder.write("p.json", reply(&[asks("nvidia_com_mig_1g_5gb"), asks("my_corp_example_fpga_v2")]));
    assert_mentions(String::from_utf8_lossy(&folder.run("import p.json").stderr), &["nvidia.com/mig-1g.5gb"]);
    assert_eq!(folder.json("run s.yaml --trace p.json")["end"]["runningPods"], 1);
}
