//! Snapshots in every form that kubectl, and people, leave them in.

use serde_json::{Value, json};

use crate::small::{CLUSTER, folder, gzip, list, series, utf16, warns};
use crate::support::Folder;
use crate::world::assert_mentions;

fn items() -> Vec<Value> {
    list()["items"].as_array().unwrap().clone()
}

fn documents(items: &[Value]) -> String {
    items.iter().map(|item| format!("---\n{}", serde_yaml::to_string(item).unwrap())).collect()
}

#[test]
fn every_form_gives_the_same_answer() {
    let (folder, items) = (folder(), items());
    let expected = folder.json("inspect --snapshot c.yaml");
    assert_eq!(expected["kinds"], json!({"ConfigMap": 1, "Deployment": 1, "Node": 2, "Pod": 2, "ReplicaSet": 1}));
    assert_eq!([&expected["requested"]["cpuMilli"], &expected["allocatable"]["cpuMilli"]], [500, 3860]);
    assert_eq!(expected["now"], "2026-03-01T08:00:00Z");

    let forms: [(&str, Vec<u8>); 10] = [
        ("list.json", list().to_string().into()),
        ("array.json", json!(items).to_string().into()),
        ("lines.json", items.iter().map(|item| format!("{item}\n")).collect::<String>().into()),
        ("documents.yaml", format!("# a dump\n{}---\n", documents(&items)).into()),
        ("list.yaml.gz", gzip(CLUSTER)),
        ("list.json.gz", gzip(list().to_string())),
        ("joined.gz", [gzip(documents(&items[..2])), gzip(documents(&items[2..]))].concat()),
        ("windows.yaml", format!("\u{feff}{}", CLUSTER.replace('\n', "\r\n")).into()),
        ("powershell.yaml", utf16(CLUSTER)),
        ("powershell.json", utf16(&list().to_string())),
    ];
    for (name, bytes) in forms {
        assert_eq!(folder.write(name, &bytes).json(&format!("inspect --snapshot {name}")), expected, "{name}");
        let piped = folder.command("inspect --json --snapshot -").write_stdin(bytes).output().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&piped.stdout).unwrap(), expected, "{name}, piped");
    }

    folder
        .write("d/nodes.yml", documents(&items[..2]))
        .write("d/apps/rest.json.gz", gzip(json!(items[2..]).to_string()));
    folder.write("d/README.md", "notes").write("d/.git/config.yaml", "not: kubernetes");
    assert_eq!(folder.json("inspect --snapshot d"), expected);
    assert_eq!(folder.json("inspect --snapshot d/nodes.yml --snapshot d/apps"), expected);
}

#[test]
fn the_shop_reads_alike_from_yaml_and_json() {
    let folder = Folder::with_shop();
    let [yaml, json] =
        ["yaml", "json"].map(|form| folder.json(&format!("inspect --snapshot shop.{form}.gz --prices prices.json")));
    assert_eq!(yaml, json);
    assert_eq!([&json["kinds"]["Node"], &json["kinds"]["Pod"]], [40, 593]);
}

#[test]
fn a_typed_list_names_the_kind_of_its_items() {
    let folder = folder();
    folder.write("n.json", r#"{"items": [{"metadata": {"name": "a"}}], "kind": "NodeList"}"#);
    assert_eq!(folder.json("inspect --snapshot n.json")["state"]["nodes"], 1);
}

#[test]
fn nodes_and_pods_alone_are_enough_to_scale() {
    let (folder, mut items) = (folder(), items());
    items.retain(|item| item["kind"] == "Node" || item["kind"] == "Pod");
    folder.write("bare.yaml", documents(&items)).write("t.csv", "time,workload,replicas\n30,shop/web-1,5\n");
    let run = folder.json("run --snapshot bare.yaml --trace t.csv --duration 1m");
    assert_eq!(series(&run, "runningPods"), [2, 5]);
    assert!(warns(&run, "its own template") && warns(&run, "no NodePools") && warns(&run, "no PodDisruptionBudgets"));
}

#[test]
fn repeats_count_once_and_namesakes_of_other_groups_not_at_all() {
    let folder = folder();
    folder.write("other.yaml", "{apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: node-c}}");
    let answer = folder.json("inspect --snapshot c.yaml --snapshot c.yaml --snapshot other.yaml");
    assert_eq!([&answer["state"]["nodes"], &answer["state"]["runningPods"]], [2, 2]);
    assert_eq!(answer["kinds"]["Node.longhorn.io"], 1);
    assert!(warns(&answer, "6 objects came more than once") && warns(&answer, "Node.longhorn.io"));
}

#[test]
fn a_pods_run_time_counts_in_yaml_as_in_json() {
    let (folder, yaml) = (Folder::new(), include_str!("files/run-time.yaml"));
    folder.write("d.yaml", yaml).write("d.json", serde_yaml::from_str::<Value>(yaml).unwrap().to_string());
    let [yaml, json] =
        ["yaml", "json"].map(|form| folder.text(&format!("run --snapshot d.{form} --duration 3h --json")));
    assert_eq!(yaml, json);
    let running: u64 = series(&serde_json::from_str(&yaml).unwrap(), "runningPods").iter().sum();
    assert_eq!(running, 10, "one pod runs for ten minutes");
}

#[test]
fn warnings_of_kubectl_and_stray_bytes_change_nothing_and_its_errors_are_named() {
    let (folder, items) = (folder(), items());
    let expected = folder.json("inspect --snapshot c.yaml");
    let remarks = "Warning: v1 Endpoints is deprecated: use \"EndpointSlice\"\n\
        I0301 08:00:00.123456    4242 request.go:700] Waited for 1.1s: GET:https://cluster/apis\n";
    let (first, rest) = (json!(items[..2]), json!(items[2..]));
    for bytes in [
        format!("{remarks}{:#}", list()).into_bytes(),
        format!("{remarks}{CLUSTER}").into(),
        format!("{first:#}\n{remarks}{rest:#}").into(),
        format!("{}{remarks}{}", documents(&items[..2]), documents(&items[2..])).into(),
        utf16(&format!("{remarks}{}", list())),
        [b"# Z\xfcrich\n", CLUSTER.as_bytes()].concat(),
    ] {
        assert_eq!(folder.write("dump", bytes).json("inspect --snapshot dump"), expected);
    }
    let failure = "Error from server (Forbidden): pods is forbidden\n";
    for text in [format!("{failure}{CLUSTER}"), format!("{CLUSTER}{failure}"), format!("{}\n{failure}", list())] {
        folder.write("dump", text).refuses("inspect --snapshot dump", &["dump: ", "failed", "pods is forbidden"]);
    }
    folder.write("dump", json!([list(), items[0]]).to_string()).refuses("inspect --snapshot dump", &["within a list"]);
}

#[test]
fn inspect_prints_the_command_for_what_is_missing() {
    let folder = folder();
    let command = |more: &str| folder.json(&format!("inspect --snapshot c.yaml {more}"))["dumpCommand"].to_string();
    assert_mentions(command(""), &["poddisruptionbudgets", "nodepools.karpenter.sh", "name=descheduler"]);
    assert!(!command("").contains("pods,") && !command("").contains("deployments"));
    assert_mentions(folder.text("inspect --snapshot c.yaml"), &["--snapshot more.json", "\n  } > more.json"]);

    let descheduler = |name: &str| {
        let spec = format!("containers: [{{image: descheduler}}], volumes: [{{configMap: {{name: '{name}'}}}}]");
        format!("{{kind: Deployment, metadata: {{name: d}}, spec: {{template: {{spec: {{{spec}}}}}}}}}")
    };
    folder.write("d.yaml", descheduler("our-policy"));
    assert_mentions(command("--snapshot d.yaml"), &["metadata.name=our-policy"]);
    folder.write("d.yaml", descheduler("a; b"));
    assert!(!command("--snapshot d.yaml").contains("a; b"));
}
