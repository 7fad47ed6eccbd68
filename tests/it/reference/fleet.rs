//! Karmada's scheduler: where it leaves each binding, by which affinity, and whether it failed.

use serde_json::{Value, json};

use super::{entries, one_of, suite, text};

#[test]
fn fleet() {
    suite("fleet", 56, |case, folder| {
        let answer = folder.json(&format!("plan fleet --snapshot snapshot.json --now {}", text(&case["now"])));
        let outcomes = |all: &Value| {
            let outcome = |(name, it): (&String, &Value)| {
                (name.clone(), json!([it["clusters"], it["affinity"], it["error"].is_string()]))
            };
            std::collections::BTreeMap::from_iter(entries(&all["bindings"]).map(outcome))
        };
        one_of(outcomes(&answer), [outcomes(&case["expected"])])
    });
}
