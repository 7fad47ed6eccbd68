//! The same objects read the same, whatever the syntax, the order of their keys and the form of their list.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::random::World;
use super::random_fleet;
use crate::diagnostics::Unwatched;
use crate::input;
use crate::objects::{Object, fingerprint, stir};

/// A value with its keys in an order that the seed draws. Seed 0 is kubectl's order.
struct Shuffled<'a>(&'a Value, u64);

impl Serialize for Shuffled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, seed) = *self;
        match value {
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| Self(item, seed))),
            Value::Object(fields) => {
                let mut fields = Vec::from_iter(fields);
                if seed != 0 {
                    fields.sort_by_key(|(key, _)| stir(seed, fingerprint(key)));
                }
                serializer.collect_map(fields.into_iter().map(|(key, field)| (key, Self(field, seed))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

/// Adds the bulk of a real dump, with its nulls and with texts that look like other things.
fn pad(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(pad),
        Value::Object(fields) => {
            fields.values_mut().for_each(pad);
            for container in fields.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten() {
                let texts = ["yes", "~", "1e3", "0x1F", "007", "5e1234", "", "a: b\n- c", "é \"&x\""];
                container["env"] = texts.map(|text| json!({"name": "A", "value": text, "valueFrom": null})).into();
                container["livenessProbe"] = json!({"httpGet": {"port": 80}});
                container["securityContext"] = json!({"capabilities": {"drop": []}, "runAsUser": null});
            }
        }
        _ => {}
    }
}

/// Each is a stream of documents.
fn lists(objects: &[Value]) -> [Vec<Value>; 4] {
    let typed = objects.chunk_by(|one, other| one["kind"] == other["kind"]).map(|alike| {
        let mut items = alike.to_vec();
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.retain(|key, _| key != "kind" && key != "apiVersion");
        }
        let kind = format!("{}List", alike[0]["kind"].as_str().unwrap());
        json!({"apiVersion": alike[0]["apiVersion"], "kind": kind, "items": items})
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    [vec![list], vec![json!(objects)], objects.to_vec(), typed.collect()]
}

fn read(text: String) -> Vec<Object> {
    let file = super::request([("dump", text)]).scenario.unwrap();
    input::objects(&[file], &Unwatched).unwrap()
}

fn assert_alike_in_every_form(name: &str, mut dump: Value, seed: u64) {
    pad(&mut dump);
    let mut objects = dump.get("items").unwrap_or(&dump).as_array().unwrap().clone();
    // Only an item that states its version takes the quick way.
    for object in &mut objects {
        if object["apiVersion"].is_null() {
            object["apiVersion"] = "".into();
        }
    }
    let expected = read(json!(objects).to_string());
    for (form, documents) in lists(&objects).iter().enumerate() {
        for order in [0, seed + 1] {
            let shuffled = || documents.iter().map(|document| Shuffled(document, order));
            let json = Vec::from_iter(shuffled().map(|document| serde_json::to_string_pretty(&document).unwrap()));
            let yaml = Vec::from_iter(shuffled().map(|document| serde_yaml::to_string(&document).unwrap()));
            for (syntax, text) in [("JSON", json.join("\n")), ("YAML", yaml.join("---\n"))] {
                let found = read(text);
                let agreed = found.iter().zip(&expected).take_while(|(one, other)| one == other).count();
                assert_eq!(
                    found.get(agreed),
                    expected.get(agreed),
                    "{name} {seed}: {syntax}, form {form}, order {order}"
                );
            }
        }
    }
}

#[test]
fn random_clusters_and_fleets_read_alike_in_every_form() {
    for seed in super::seeds(6) {
        assert_alike_in_every_form("cluster", serde_json::from_str(&World::files(seed)[1].1).unwrap(), seed);
    }
    for seed in super::seeds(2) {
        assert_alike_in_every_form("fleet", serde_json::from_str(&random_fleet::files(seed)[1].1).unwrap(), seed);
    }
}

#[test]
fn objects_with_a_status_read_alike_in_every_form() {
    let dump = serde_yaml::from_str(include_str!("../../tests/it/files/run-time.yaml")).unwrap();
    assert_alike_in_every_form("run-time.yaml", dump, 0);
}
