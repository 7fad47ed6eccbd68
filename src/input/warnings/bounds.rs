//! `Gt` and `Lt` with a value that is no integer. The API lets a pod have one, so a dump with one still loads.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::audit::Audit;
use crate::diagnostics::{Code, Warning};
use crate::objects::Expression;

impl Audit<'_> {
    pub(super) fn bounds(&mut self) {
        let of_pools = self.snapshot.pools.iter().map(|pool| json!(pool.spec.template.spec.requirements));
        let of_pods = self.cluster.shapes.values().filter_map(|shape| shape.spec().affinity.as_ref());
        self.warnings.extend(warning(of_pools.chain(of_pods.map(|affinity| json!(affinity.node_affinity)))));
    }
}

/// About the faulty expressions anywhere in `values`, which may be objects, parts of them or patches.
pub fn warning(values: impl IntoIterator<Item = Value>) -> Option<Warning> {
    let mut faulty = BTreeSet::new();
    values.into_iter().for_each(|value| collect(&value, &mut faulty));
    let what = "A bound has to be an integer; with another value kube-scheduler matches no node, and Karpenter reads 0";
    Warning::about(Code::BoundNotInteger, "expression", faulty, what)
}

fn collect(value: &Value, faulty: &mut BTreeSet<Expression>) {
    match value {
        Value::Object(fields) if fields.contains_key("operator") && !fields.contains_key("value") => {
            faulty.extend(Expression::deserialize(value).ok().filter(Expression::lacks_integer_bound));
        }
        Value::Object(fields) => fields.values().for_each(|field| collect(field, faulty)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, faulty)),
        _ => {}
    }
}
