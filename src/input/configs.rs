//! The descheduler's policy and kube-scheduler's configuration, bare or inside a ConfigMap.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::documents::typed;
use super::yaml;
use crate::controllers::descheduler::Policy;
use crate::controllers::scheduler::Profiles;
use crate::objects::descheduler::DeschedulerPolicy;
use crate::objects::scheduler::SchedulerConfiguration;

/// Keys of the scheduler's configuration that change no placement, or whose effect other keys carry.
const HARMLESS: &str = "apiVersion kind metadata clientConnection leaderElection parallelism enableProfiling \
    enableContentionProfiling delayCacheUntilActive healthzBindAddress metricsBindAddress bindTimeoutSeconds \
    preFilter preScore reserve preBind postBind extenders";

pub fn policy(text: &str) -> Result<Policy> {
    Policy::new(&written_policy(text)?).map_err(|cause| anyhow!(cause))
}

pub fn written_policy(text: &str) -> Result<DeschedulerPolicy> {
    let document = find(text, "DeschedulerPolicy")?;
    let api = document["apiVersion"].as_str().unwrap_or_default();
    ensure!(
        api != "descheduler/v1alpha1",
        "apiVersion: {api} is too old; write the policy as descheduler/v1alpha2, with profiles"
    );
    typed(document)
}

pub fn profiles(text: &str) -> Result<Profiles> {
    let mut document = find(text, "KubeSchedulerConfiguration")?;
    let api = document["apiVersion"].as_str().unwrap_or_default();
    ensure!(
        !api.contains("/v1alpha") && !api.ends_with("/v1beta1"),
        "apiVersion: {api} is too old; write the configuration as kubescheduler.config.k8s.io/v1"
    );
    let configuration: SchedulerConfiguration = typed(document.clone())?;
    let mut profiles = Profiles::new(&configuration);
    super::documents::drop_nulls(&mut document);
    // Misspelt, or not modelled.
    serde_ignored::deserialize::<_, _, SchedulerConfiguration>(document, |path| {
        if let serde_ignored::Path::Map { key, .. } = path
            && !HARMLESS.split_whitespace().any(|harmless| harmless == key)
        {
            profiles.unmodelled.push(key);
        }
    })?;
    Ok(profiles)
}

fn find(text: &str, kind: &str) -> Result<Value> {
    search(text, kind)?.with_context(|| format!("it holds no {kind}, bare or in a ConfigMap"))
}

fn search(text: &str, kind: &str) -> Result<Option<Value>> {
    for document in yaml::documents(text)? {
        let document: Value = document.read()?;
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
