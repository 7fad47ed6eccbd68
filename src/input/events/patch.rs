//! Checks a merge patch before the run, and finds the fields in it that nothing reads.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::written::Patch;
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::limits::check_replicas;
use crate::input::warnings::bounds;
use crate::input::yaml::Yaml;
use crate::objects::{Object, fingerprint, merge};
use crate::sim::script::{Action, Target};

/// Of these kinds every field that matters is read, so any other is a slip.
const WHOLLY_READ: [&str; 2] = ["NodePool", "PodDisruptionBudget"];

pub fn action(patch: &Patch, warnings: &mut Vec<Warning>) -> Result<Action> {
    let short = [("pdb", "PodDisruptionBudget"), ("hpa", "HorizontalPodAutoscaler")];
    let written =
        short.iter().find(|(own, _)| patch.kind.eq_ignore_ascii_case(own)).map_or(&*patch.kind, |(_, kind)| kind);
    let Some(&kind) = Object::KINDS.iter().find(|kind| kind.eq_ignore_ascii_case(written)) else {
        bail!("patch.kind: sandtable reads no {written}, only {}", Object::KINDS.join(", "));
    };
    ensure!(patch.merge.is_object(), "patch.merge: expected a map such as {{spec: {{replicas: 3}}}}");
    let (target, mut change) = (Target::parse(&patch.name, Some(kind.into())), patch.merge.clone());
    let unread = unread_fields(kind, &change)?;
    ensure!(
        ["name", "namespace"].iter().all(|it| change["metadata"][it].is_null()),
        "patch.merge: a name cannot change"
    );
    ensure!(kind != "Pod" || change["spec"].is_null(), "patch.merge: a pod's spec cannot change; patch its workload");
    let sizes =
        [&change["spec"], &change["spec"]["jobTemplate"]["spec"]].map(|it| [&it["replicas"], &it["parallelism"]]);
    for size in sizes.iter().flatten().filter_map(|it| it.as_u64()) {
        check_replicas(size.try_into().unwrap_or(u32::MAX)).map_err(|cause| anyhow!("patch.merge: {cause}"))?;
    }
    if let Some(field) = unread.iter().find(|field| WHOLLY_READ.contains(&kind) && !field.contains("metadata.")) {
        bail!("patch.merge: a {kind} has no {field}");
    }
    let (of_template, inert): (Vec<_>, Vec<_>) = unread.iter().partition(|field| field.starts_with("spec.template."));
    if !of_template.is_empty() {
        // Any change to a template rolls out pods or drifts nodes.
        let mark = json!({"deployment.kubernetes.io/revision": fingerprint(&change.to_string()).to_string()});
        merge(&mut change, &json!({"spec": {"template": {"metadata": {"annotations": mark}}}}));
    }
    warnings.extend(bounds::warning([change.clone()]));
    if !inert.is_empty() {
        warnings.push(Warning::new(
            Code::PatchFieldsIgnored,
            format!("The patch to {kind} {target} sets fields that sandtable does not read: {}.", some_of(inert)),
        ));
    }
    Ok(Action::Patch(target, change.into()))
}

fn unread_fields(kind: &str, change: &Value) -> Result<Vec<String>> {
    let (mut whole, mut unread) = (Value::Null, Vec::new());
    merge(&mut whole, change);
    let mut note = |path: serde_ignored::Path| unread.push(path.to_string().replace("?.", ""));
    let whole = Yaml::from(&whole);
    let body = serde_ignored::Deserializer::new(&whole, &mut note);
    Object::read("", kind, body).map_err(|misfit| misfit.below("patch.merge"))?;
    unread.retain(|field| !["apiVersion", "kind"].contains(&field.as_str()) && !field.ends_with(".name"));
    Ok(unread)
}
