//! What typed YAML means.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{OverLimit, Yaml, parse, parse_flag};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Form {
    names: Vec<String>,
    seed: u64,
    factor: f64,
    parts: IndexMap<String, Form>,
}

fn form(text: &str) -> Result<Form, String> {
    parse(text).unwrap().read().map_err(|misfit| misfit.to_string())
}

#[test]
fn only_the_spellings_of_yaml_1_2_are_booleans_and_numbers() {
    let values: Value =
        parse("[no, on, y, True, 007, 1_000, 0x1F, 0X1F, 1e3, 5e1234, ~, '3']").unwrap().read().unwrap();
    assert_eq!(values, json!(["no", "on", "y", true, "007", "1_000", 31, "0X1F", 1000.0, "5e1234", null, "3"]));
    assert_eq!(form("seed: 18446744073709551615").unwrap().seed, u64::MAX);
    assert_eq!(form("factor: .inf").unwrap().factor, f64::INFINITY);
    assert_eq!(form("factor: 02").unwrap().factor, 2.0);
}

#[test]
fn a_typed_number_passes_for_text_as_it_is_spelled_and_never_the_reverse() {
    let names = form("names: [é, 1.10, &a 0x10, *a, TRUE, null]").unwrap().names;
    assert_eq!(names, ["é", "1.10", "0x10", "0x10", "TRUE", "null"]);
    assert!(form("seed: '3'").unwrap_err().contains("expected a whole number"));
    assert!(Yaml::from(&json!({"names": [1]})).read::<Form>().is_err());
    assert_eq!(Yaml::as_if_typed(&json!({"names": [1]})).read::<Form>().unwrap().names, ["1"]);
}

#[test]
fn keys_keep_their_order_and_a_field_cannot_come_twice() {
    let parts = form("parts:\n  z: &z {seed: 1}\n  10:\n  a: {<<: *z, factor: 2}\n").unwrap().parts;
    assert_eq!(Vec::from_iter(parts.keys()), ["z", "10", "a"]);
    assert_eq!((parts["a"].seed, parts["a"].factor), (1, 2.0));
    assert!(form("seed: 1\nseed: 2").unwrap_err().contains("duplicate field `seed`"));
    let twice = parse("parts:\n  a:\n  a:\n").unwrap().check_unique_keys();
    assert_eq!(twice.unwrap_err().to_string(), "duplicate key `a` at line 3");
}

#[test]
fn a_misfit_has_its_path_its_line_and_a_guess() {
    let message = form("parts:\n  a:\n    sead: 1\n").unwrap_err();
    assert!(message.starts_with("parts.a: unknown field `sead`"), "{message}");
    assert!(message.ends_with(" at line 3 column 5; did you mean `seed`?"), "{message}");
}

#[test]
fn a_misfit_in_a_flag_names_no_line() {
    let mut document = parse("parts: {a: {}}").unwrap();
    document.set(&["parts", "a", "names"], parse_flag("[[]]")).unwrap();
    let message = document.read::<Form>().unwrap_err().to_string();
    assert_eq!(message, "parts.a.names[0]: invalid type: sequence, expected a string");
}

#[test]
fn nesting_is_read_up_to_the_limit() {
    let nested = |depth| parse(&("[".repeat(depth) + &"]".repeat(depth)));
    assert!(nested(120).is_ok());
    for depth in [129, 100_000] {
        assert!(nested(depth).unwrap_err().downcast::<OverLimit>().unwrap().to_string().contains("nesting"));
    }
}
