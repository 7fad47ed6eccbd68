//! The codes of warnings.

use serde_json::{Value, json};

use crate::small::{folder, warns};

fn sentences_of<'a>(answer: &'a Value, code: &str) -> Vec<&'a str> {
    let [sentences, codes] = ["warnings", "warningCodes"].map(|list| answer[list].as_array().unwrap());
    assert_eq!(sentences.len(), codes.len());
    sentences.iter().zip(codes).filter(|pair| pair.1 == code).map(|pair| pair.0.as_str().unwrap()).collect()
}

#[test]
fn a_warning_keeps_its_code_in_a_study() {
    let folder = folder();
    let late = "{events: [{at: 1h, cordon: {zone: eu-west-1a}}]}";
    folder.write("s.yaml", format!("{{snapshot: c.yaml, duration: 1m, variants: {{late: {late}}}}}"));
    let sentence = "The run ends at 1m, before 1 event of the scenario.";
    assert_eq!(sentences_of(&folder.json("run s.yaml --variant late"), "event-after-end"), [sentence]);
    let compared = folder.json("compare s.yaml --seeds 1");
    assert_eq!(sentences_of(&compared, "event-after-end"), [format!("In \"late\": {sentence}")]);
}

#[test]
fn a_bound_that_is_no_integer_is_warned_of() {
    let folder = folder();
    let spec =
        |bound| json!({"template": {"spec": {"requirements": [{"key": "size", "operator": "Gt", "values": [bound]}]}}});
    for (bound, count) in [("4", 0), ("4Gi", 1)] {
        let pool = json!({"kind": "NodePool", "metadata": {"name": "default"}, "spec": spec(bound)});
        folder.write("p.json", pool.to_string());
        let answer = folder.json("inspect --snapshot c.yaml --snapshot p.json");
        assert_eq!(sentences_of(&answer, "bound-not-integer").len(), count);

        let patch = json!({"patch": {"kind": "NodePool", "name": "default", "merge": {"spec": spec(bound)}}, "at": 0});
        for event in [patch, json!({"apply": {"file": "p.json"}, "at": 0})] {
            folder.write("s.yaml", json!({"snapshot": ["c.yaml", "pool.yaml"], "events": [event]}).to_string());
            assert_eq!(warns(&folder.json("inspect s.yaml"), "size Gt ["), count == 1);
        }
    }
}
