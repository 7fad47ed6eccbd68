//! Older API versions, where they mean something else than today's.

use anyhow::{Result, anyhow, ensure};

use crate::objects::{LabelSelector, Object};

pub fn bring_up_to_date(api: &str, kind: &str, object: &mut Object) -> Result<()> {
    match object {
        Object::HorizontalPodAutoscaler(hpa) => {
            hpa.bring_up_to_date().map_err(|cause| anyhow!("{kind} {}: {cause}", hpa.metadata.name))?
        }
        Object::ScaledObject(scaled) => scaled.fill_in_thresholds(),
        _ => {}
    }
    if !api.contains("beta") && !api.contains("alpha") {
        return Ok(());
    }
    let is_too_old = !api.contains('/') || (kind == "Provisioner" && api != "karpenter.sh/v1alpha5");
    let since = if kind == "Provisioner" { "karpenter.sh/v1alpha5" } else { "v1" };
    ensure!(
        !is_too_old,
        "{kind} {}: apiVersion: {api} is too old; {since} is the oldest that is read",
        object.metadata().name
    );
    match object {
        // An empty selector selects no pod in v1beta1, and every pod in v1.
        Object::PodDisruptionBudget(pdb) => drop(pdb.spec.selector.take_if(|it| *it == LabelSelector::default())),
        Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) | Object::DaemonSet(it) => {
            it.spec.selector.get_or_insert_with(|| LabelSelector::of(it.spec.template.metadata.labels.clone()));
        }
        _ => {}
    }
    Ok(())
}
