//! Price files and the built-in catalog.

use serde_json::json;

use crate::small::{CLUSTER, folder, warns};

const KWOK: &str = r#"[{"name": "m5.large", "resources": {"cpu": "2", "memory": "8Gi"}, "offerings": [{"Price": 0.5, "Requirements": []}]},
  {"name": "c5.large", "resources": {"cpu": 2, "memory": "4Gi"}, "offerings": [{"Price": 0.25, "Requirements": [
    {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]},
    {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["eu-west-1b"]}]}]}]"#;

#[test]
fn each_form_prices_the_nodes() {
    let folder = folder();
    for (text, flags, cost, guesses_spot) in [
        ("", "--set region=us-east-1", 0.13, true),
        ("", "", 0.1454, true),
        (KWOK, "--prices p", 0.75, false),
        ("type,price\nm5.large,0.5\nc5.large,1\n", "--prices p", 0.9, true),
        ("Ours\rm5.large;0,5;\rc5.large;1;\r", "--prices p", 0.9, true),
        ("type,price\nm5.large,0.5\n", "--prices builtin --prices p", 0.5384, true),
        ("type,price,spot\nm5.large,0.5,0.1\nc5.large,1,0.25\n", "--prices p", 0.75, false),
        (
            "type,zone,capacity_type,price\nm5.large,,,0.5\nc5.large,,spot,9\nc5.large,eu-west-1b,spot,0.25\n",
            "--prices p",
            0.75,
            false,
        ),
        ("Our prices\r\n\r\nInstance Type;Price\r\nM5.LARGE;0,5 €\r\n;\r\nc5.large;1,250\r\n", "--prices p", 1.0, true),
        ("type\tprice\tmemory_mib\nm5.large\t$0.5\t8,192\nc5.large\t1.250\t4,096\n", "--prices p", 1.0, true),
    ] {
        let answer = folder.write("p", text).json(&format!("inspect --snapshot c.yaml --set spotDiscount=60% {flags}"));
        assert_eq!(answer["state"]["costPerHour"], cost, "{text} {flags}");
        assert_eq!(warns(&answer, "spot is assumed to cost"), guesses_spot, "{text} {flags}");
    }
}

#[test]
fn the_built_in_catalog_names_its_assumptions_and_is_offered_in_the_snapshots_zones() {
    let folder = folder();
    let pod = "{kind: Pod, metadata: {name: big}, spec: {containers: [{resources: {requests: {cpu: 8}}}]}}";
    let plan =
        folder.write("pod.yaml", pod).json("plan provision --snapshot c.yaml --snapshot pool.yaml --snapshot pod.yaml");
    assert!(["eu-west-1a", "eu-west-1b"].contains(&plan["launch"][0]["zone"].as_str().unwrap()), "{plan}");
    assert!(warns(&plan, "eu-west-1 of 2025-04-04") && warns(&plan, "saving in eu-west-1 of 2025-07"));
}

#[test]
fn a_list_may_bring_types_of_its_own() {
    let folder = folder();
    folder.write("p.csv", "type,price,spot,vcpu,memory\nbox,2,1,16,64 GB\nvague,0.1,0.1,,\n");
    folder.write(
        "pod.yaml",
        "{kind: Pod, metadata: {name: big}, spec: {containers: [{resources: {requests: {memory: 57Gi}}}]}}",
    );
    let plan = folder.json("plan provision --snapshot pool.yaml --snapshot pod.yaml --prices p.csv");
    assert_eq!((&plan["launch"][0]["instanceType"], &plan["launch"][0]["price"]), (&json!("box"), &json!(1.0)));
    assert!(warns(&plan, "never launched; add the columns vcpu and memory: vague"));
}

#[test]
fn only_a_type_with_a_name_of_aws_is_sized_and_labelled_as_on_eks() {
    let folder = folder();
    let plan = |name: &str, spec: &str| {
        folder.write("p.csv", format!("type,price,vcpu,memory\n{name},0.2,4,16Gi\n"));
        folder.write("pod.yaml", format!("{{kind: Pod, metadata: {{name: one}}, spec: {spec}}}"));
        folder.json("plan provision --snapshot pool.yaml --snapshot pod.yaml --prices p.csv")
    };
    let launches = |name, spec| plan(name, spec)["launch"][0]["instanceType"] == name;
    let whole_node = "{containers: [{resources: {requests: {cpu: 4, memory: 15Gi}}}]}";
    let by_label = "{containers: [{}], nodeSelector: {karpenter.k8s.aws/instance-cpu: '4'}}";
    assert!(launches("s-4vcpu-16gb", whole_node) && !launches("s-4vcpu-16gb", by_label));
    assert!(!launches("m99.xlarge", whole_node) && launches("m99.xlarge", by_label));
    assert!(warns(&plan("s-4vcpu-16gb", whole_node), "would show its real size: s-4vcpu-16gb"));
    assert!(!warns(&plan("m99.xlarge", whole_node), "The cloud of these types is unknown"));
}

#[test]
fn a_node_of_an_unknown_type_is_unpriced_and_does_not_drift() {
    let folder = folder();
    let owned = "z9.huge, karpenter.sh/nodepool: default, karpenter.sh/capacity-type: on-demand, \
        karpenter.sh/registered: 'true', karpenter.sh/initialized: 'true'";
    folder
        .write("c.yaml", CLUSTER.replace("m5.large", owned).replace("nodeSelector: {disk: ssd}", "hostNetwork: false"));
    let run =
        folder.json("run --snapshot c.yaml --snapshot pool.yaml --duration 1h --set karpenter.consolidation=false");
    assert_eq!([&run["end"]["unpricedNodes"], &run["launches"], &run["terminations"]], [1, 0, 0]);
    assert_eq!(run["totalCost"], 0.04416);
    assert!(warns(&run, "Unpriced, and so missing from every cost (1 node): z9.huge"));

    let spot_only = "{kind: NodePool, metadata: {name: default}, spec: {template: {spec: \
        {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}}";
    let run = folder.write("pool.yaml", spot_only).json("run --snapshot c.yaml --snapshot pool.yaml --duration 1h");
    assert_eq!(run["end"]["unpricedNodes"], 0, "it still drifts for other reasons");
}

#[test]
fn a_bad_list_is_refused_with_its_line() {
    let folder = folder();
    for (text, cause) in [
        ("type,prize\nm5.large,1\n", "line 1: the header lacks price"),
        ("type,price\n", "no row below the header"),
        ("type,price\n\nm5.large,n/a\n", "line 3: price: \"n/a\" is not a number"),
        ("type,price\nm5.large,-1\n", "line 2: -1 is not a price"),
        ("type,price\nm5.large,0,5\n", "line 2: the row has 3 cells"),
        ("type,price\nm5.large,\"1,200\"\n", "line 2: price: \"1,200\" is ambiguous"),
        ("type,price\nm5.large,\"1,2,3\"\n", "line 2: price: \"1,2,3\" is not a number"),
        ("type,price\nm5.large,1\nm5.large,2\n", "line 3: m5.large costs 2.0000 here and 1.0000"),
        ("type,price,memory\nm5.large,1,8\n", "line 2: m5.large: memory: \"8\" needs a unit"),
        ("type,price,note\nm5.large,1,\"new\nc5.large,2,\n", "line 2: a quote opens here"),
        (
            &KWOK.replace("0.25", "\"x\""),
            "[1].offerings[0].Price: invalid type: string \"x\", expected a number at line 2",
        ),
        (&KWOK[..200], "cut off"),
    ] {
        folder.write("p.csv", text).refuses("inspect --snapshot c.yaml --prices p.csv", &["p.csv: ", cause]);
    }
}

#[test]
fn a_spot_history_gives_the_latest_linux_price_in_the_clusters_zones() {
    let (folder, history) = (folder(), include_str!("files/spot-history.json"));
    let whole: serde_json::Value = serde_json::from_str(history).unwrap();
    for text in [history.into(), whole["SpotPriceHistory"].to_string(), serde_yaml::to_string(&whole).unwrap()] {
        let answer = folder.write("p", text).json("inspect --snapshot c.yaml --prices builtin --prices p");
        assert_eq!(answer["state"]["costPerHour"], 0.147);
        assert_eq!(answer["catalog"]["zones"], json!(["eu-west-1a", "eu-west-1b"]));
    }
    folder
        .write("p", history.replace("Linux/UNIX", "SUSE Linux"))
        .refuses("inspect --snapshot c.yaml --prices p", &["p: ", "Linux/UNIX"]);
    folder.write("p", &history[..300]).refuses("inspect --snapshot c.yaml --prices p", &["p: ", "cut off"]);
}

#[test]
fn described_types_are_launched_once_a_list_prices_them() {
    let folder = folder();
    folder.write("t.json", include_str!("files/instance-types.json")).write("p.csv", "z9.large;0,5\nz9g.xlarge;1\n");
    assert!(warns(
        &folder.json("inspect --snapshot c.yaml --prices t.json"),
        "without a price, and so never launched (2 types)"
    ));
    for (requests, arch, kind, price) in [
        ("memory: 3114Mi", "amd64", json!("z9.large"), json!(0.5)),
        ("memory: 3115Mi", "amd64", json!(null), json!(null)),
        ("nvidia.com/gpu: 1", "arm64", json!("z9g.xlarge"), json!(0.4)),
    ] {
        let spec = format!(
            "{{nodeSelector: {{kubernetes.io/arch: {arch}}}, containers: [{{resources: {{requests: {{{requests}}}}}}}]}}"
        );
        folder.write("pod.yaml", format!("{{kind: Pod, metadata: {{name: a}}, spec: {spec}}}"));
        let plan =
            folder.json("plan provision --snapshot pool.yaml --snapshot pod.yaml --prices t.json --prices p.csv --set spotDiscount=60%");
        assert_eq!([&plan["launch"][0]["instanceType"], &plan["launch"][0]["price"]], [&kind, &price], "{requests}");
    }
}
