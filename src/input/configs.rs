//! The descheduler's policy and kube-scheduler's configuration, bare or inside a ConfigMap.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::documents::typed;
use crate::controllers::rebalancer::Policy;
use crate::controllers::scheduler::Profiles;

pub fn policy(text: &str) -> Result<Policy> {
    let document = find(text, "DeschedulerPolicy")?;
    let api = document["apiVersion"].as_str().unwrap_or_default();
    ensure!(
        api != "descheduler/v1alpha1",
        "apiVersion: {api} is too old; write the policy as descheduler/v1alpha2, with profiles"
    );
    Policy::new(&typed(document)?).map_err(|cause| anyhow!(cause))
}

pub fn profiles(text: &str) -> Result<Profiles> {
    Ok(Profiles::new(&typed(find(text, "KubeSchedulerConfiguration")?)?))
}

fn find(text: &str, kind: &str) -> Result<Value> {
    search(text, kind)?.with_context(|| format!("it holds no {kind}, bare or in a ConfigMap"))
}

fn search(text: &str, kind: &str) -> Result<Option<Value>> {
    for document in serde_yaml::Deserializer::from_str(text) {
        let document = Value::deserialize(document)?;
        for object in document["items"].as_array().map_or(std::slice::from_ref(&document), Vec::as_slice) {
            if object["kind"] == kind {
                return Ok(Some(object.clone()));
            }
            let entries = object["data"].as_object().filter(|_| object["kind"] == "ConfigMap").into_iter().flatten();
            for (key, inner) in
                entries.filter_map(|(key, value)| Some((key, value.as_str().filter(|inner| inner.contains(kind))?)))
            {
                if let Some(found) = search(inner, kind).with_context(|| format!("data.{key}"))? {
                    return Ok(Some(found));
                }
            }
        }
    }
    Ok(None)
}
