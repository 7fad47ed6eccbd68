//! The lists of the clouds and of other tools, prices for nodes without a type, and lists beside the built-in one.

use serde_json::{Value, json};

use crate::regions::{ON_DEMAND_ONLY, SPOT, assert_costs, node, pod, pool};
use crate::small::warns;
use crate::support::Folder;

const WINDOWS: &str = "kubernetes.io/os: windows";

fn with(objects: &[String], prices: &str, command: &str) -> Value {
    Folder::new()
        .write("c.yaml", objects.concat())
        .write("p", prices)
        .json(&format!("{command} --snapshot c.yaml --prices p"))
}

#[test]
fn of_awss_price_list_only_shared_instances_of_the_region_count() {
    let rows = [
        ("eu-west-1", "Linux", "Shared", "0.2"),
        ("eu-west-1", "Windows", "Shared", "0.5"),
        ("eu-west-1", "Linux", "Dedicated", "9"),
        ("eu-west-1", "RHEL", "Shared", "9"),
        ("us-east-1", "Linux", "Shared", "9"),
    ];
    let products = rows.map(|(region, os, tenancy, price)| {
        let attributes =
            json!({"instanceType": "m5.large", "regionCode": region, "operatingSystem": os, "tenancy": tenancy});
        let terms = json!({"A.B": {"priceDimensions": {"A.B.C": {"unit": "Hrs", "pricePerUnit": {"USD": price}}}}});
        (json!({"attributes": attributes}), terms)
    });
    let reply = products
        .each_ref()
        .map(|(product, terms)| json!({"product": product, "terms": {"OnDemand": terms}}).to_string());
    let mut offer = json!({"offerCode": "AmazonEC2"});
    for (sku, (product, terms)) in ["a", "b", "c", "d", "e"].into_iter().zip(products) {
        (offer["products"][sku], offer["terms"]["OnDemand"][sku]) = (product, terms);
    }
    let table =
        rows.map(|(region, os, tenancy, price)| format!("OnDemand,Hrs,{price},USD,m5.large,{tenancy},{os},{region}\n"));
    let table = format!(
        "\"FormatVersion\",\"v1.0\"\nTermType,Unit,PricePerUnit,Currency,Instance Type,Tenancy,Operating System,Region Code\n\
         Reserved,Hrs,0.01,USD,m5.large,Shared,Linux,eu-west-1\n{}",
        table.concat()
    );
    for list in [json!({"PriceList": reply}).to_string(), offer.to_string(), table] {
        assert_costs(
            &with(&[node("m5.large", "eu-west-1a", ""), node("m5.large", "eu-west-1a", WINDOWS)], &list, "inspect"),
            0.7,
        );
    }
}

#[test]
fn of_azures_retail_prices_only_the_latest_consumption_counts() {
    let item = |price: f64, kind: &str, meter: &str, product: &str, since: &str| {
        json!({"currencyCode": "EUR", "retailPrice": price, "armRegionName": "eastus", "meterName": meter, "productName": product,
               "type": kind, "armSkuName": "Standard_D4s_v5", "unitOfMeasure": "1 Hour", "effectiveStartDate": since})
    };
    let first =
        [item(0.2, "Consumption", "D4s v5", "Dsv5", "2026"), item(900.0, "Reservation", "D4s v5", "Dsv5", "2027")];
    let second = [
        item(0.3, "Consumption", "D4s v5", "Dsv5", "2024"),
        item(0.03, "Consumption", "D4s v5 Spot", "Dsv5", "2026"),
        item(0.04, "Consumption", "D4s v5 Low Priority", "Dsv5", "2027"),
        item(0.4, "Consumption", "D4s v5", "Dsv5 Windows", "2026"),
    ];
    let pages = format!("{}\n{}", json!({"Items": first, "NextPageLink": "more"}), json!({"Items": second}));
    let nodes = ["", SPOT, WINDOWS].map(|more| node("Standard_D4s_v5", "eastus-1", more));
    assert_costs(&with(&nodes, &pages, "inspect"), 0.63);
    assert_eq!(with(&nodes, &pages, "prices")["currency"], "EUR");
}

#[test]
fn the_exports_of_other_tools_price_the_nodes() {
    let (m5, n2) = (
        ["", SPOT].map(|more| node("m5.large", "us-east-1a", more)),
        ["", SPOT].map(|more| node("n2-standard-8", "us-east1-b", more)),
    );
    let asset = |cost, spot| json!({"type": "Node", "nodeType": "m5.large", "minutes": 120, "totalCost": cost, "preemptible": spot});
    let prices = json!({"us-east-1": {"linux": {"ondemand": "0.11", "spot_avg": 0.04}}, "us-west-2": {"linux": {"ondemand": "N/A"}}});
    for (nodes, list) in [
        (&n2, "name,region,vCpus,memoryGB,hour,hourSpot\nn2-standard-8,us-east1,8,32,0.11,0.04\nn2-standard-8,us-west1,8,32,9,0\n".into()),
        (&m5, "Name,API Name,Instance Memory,vCPUs,On Demand,Linux Spot Minimum cost\nM5 Large,m5.large,8 GiB,2 vCPUs,$80.30 monthly,\
               $0.04 hourly\nT3 Nano,t3.nano,0.5 GiB,2 vCPUs for a 1h 12m burst,unavailable,unavailable\n".into()),
        (&m5, json!([{"instance_type": "m5.large", "vCPU": 2, "memory": 8, "pricing": prices}]).to_string()),
        (&m5, json!({"code": 200, "data": {"a": asset(0.22, 0), "b": asset(0.08, 1), "c": {"type": "Disk"}}}).to_string()),
        (&m5, "InstanceID,AssetClass,InstanceIDField,InstanceType,MarketPriceHourly\nM5.LARGE-us-east-1a-0,node,metadata.name,,0.11\n\
               spot,node,metadata.labels.karpenter.sh/capacity-type,,0.04\n".into()),
        (&m5, r#"{"CPU": "0.1", "RAM": "0.01", "spotCPU": "0.03", "spotRAM": 0.01}"#.into()),
    ] {
        assert_costs(&with(nodes, &list, "inspect"), 0.15);
    }
}

#[test]
fn nodes_without_a_type_are_priced_by_pool_label_or_size() {
    let bare = |more| node("none", "rack", more).replace("node.kubernetes.io/instance-type: none,", "");
    let nodes = ["agentpool: a", "hardware: gpu", "hardware: other"].map(bare);
    let list = "pool,label,price,price_per_cpu,price_per_gib\na,,1,,\n,hardware=gpu,2,,\n,,,0.25,0.125\n";
    assert_costs(&with(&nodes, list, "inspect"), 3.375);
    let grown =
        "{events: [{at: 1m, resizeGroup: {group: a, nodes: 3}}, {at: 2m, priceChange: {factor: 2}}], duration: 1h}";
    let run = Folder::new()
        .write("c.yaml", nodes.concat())
        .write("p", list)
        .write("s", grown)
        .json("run s --snapshot c.yaml --prices p");
    assert_eq!(run["end"]["costPerHour"], 5.375);
}

#[test]
fn corrections_by_one_ratio_carry_over_and_others_are_warned_of() {
    let cluster = [
        node("m5.large", "us-east-1a", ""),
        node("c5.large", "us-east-1a", ""),
        pool(ON_DEMAND_ONLY),
        pod("p", "cpu: 3"),
    ];
    let plan = |list| with(&cluster, list, "plan provision --prices builtin");
    let price = |plan: &Value| plan["launch"][0]["price"].as_f64().unwrap();
    let (same, dearer, uneven) =
        (plan("m5.large,0.096\n"), plan("m5.large,0.12\nc5.large,0.10625\n"), plan("m5.large,0.12\n"));
    assert!((price(&dearer) / price(&same) - 1.25).abs() < 1e-6 && warns(&dearer, "1.250 times"));
    assert!(price(&uneven) == price(&same) && warns(&uneven, "m5.large +25%") && !warns(&same, "Your prices"));
}

#[test]
fn beside_real_quotes_nothing_unquoted_is_sold_as_spot_and_its_nodes_keep_a_price() {
    let spot_only = pool("{key: karpenter.sh/capacity-type, operator: In, values: [spot]}");
    let (cluster, list) =
        ([node("c5.large", "us-east-1a", SPOT), spot_only, pod("p", "cpu: 1")], "type,spot\nm5.xlarge,0.15\n");
    assert_eq!(with(&cluster, list, "plan provision --prices builtin")["launch"][0]["instanceType"], "m5.xlarge");
    assert_eq!(with(&cluster, list, "inspect --prices builtin")["state"]["unpricedNodes"], 0);
}

#[test]
fn rows_of_other_regions_and_types_of_other_clouds_are_left_out() {
    let cluster = [node("m5.large", "us-east-1a", ""), pool(ON_DEMAND_ONLY), pod("p", "cpu: 1")];
    for list in [
        "type,region,price\nm5.large,us-east-1,0.1\nm5.large,ap-south-1,0.01\nn2-standard-8,,0.01\n",
        "type,zone,price\nm5.large,us-east-1a,0.1\nm5.large,ap-south-1a,0.01\n",
        "type,region,price\nm5.large,North Virginia,0.1\n",
    ] {
        let launch = &with(&cluster, list, "plan provision")["launch"][0];
        assert_eq!((&launch["zone"], &launch["price"]), (&json!("us-east-1a"), &json!(0.1)), "{list}");
    }
}

#[test]
fn the_catalog_reads_back_as_it_was_written() {
    for (kind, zone) in
        [("m8i.large", "eu-west-1a"), ("n2-custom-8-49152", "europe-west4-a"), ("Standard_D4s_v5", "eastus-1")]
    {
        let folder = Folder::new();
        let written = folder.write("c.yaml", node(kind, zone, "")).json("prices --snapshot c.yaml --csv p.csv");
        assert!(written["types"] == folder.json("prices --snapshot c.yaml --prices p.csv")["types"], "{kind}");
    }
}
