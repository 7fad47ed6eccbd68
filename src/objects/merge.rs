//! JSON merge patches (RFC 7386).

use serde_json::Value;

use super::Object;

pub fn merge(into: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return *into = patch.clone() };
    if !into.is_object() {
        *into = Value::Object(Default::default());
    }
    for (key, change) in changes {
        match change {
            Value::Null => drop(into.as_object_mut().and_then(|fields| fields.remove(key))),
            change => merge(&mut into[key], change),
        }
    }
}

impl Object {
    pub fn patched(&self, patch: &Value) -> Result<Self, String> {
        let mut value = self.to_value();
        merge(&mut value, patch);
        Self::read("", self.kind(), &value).map_err(|cause| cause.to_string())?.ok_or_else(String::new)
    }
}
