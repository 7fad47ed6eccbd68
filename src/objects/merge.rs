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
        let mut kept = self.clone();
        if let Self::Deployment(it) | Self::ReplicaSet(it) | Self::StatefulSet(it) | Self::DaemonSet(it) = &mut kept
            && let Some(change) = patch.pointer("/spec/template")
        {
            it.spec.template.forget_overwritten(change);
        }
        let mut value = kept.to_value();
        merge(&mut value, patch);
        let new = Self::read("", self.kind(), &value).map_err(|cause| cause.to_string())?.ok_or_else(String::new)?;
        match new.flaw().filter(|_| self.flaw().is_none()) {
            Some(flaw) => Err(flaw.into()),
            None => Ok(new),
        }
    }

    pub fn pod_template(&self) -> Option<&super::PodTemplate> {
        match self {
            Self::Deployment(it) | Self::ReplicaSet(it) | Self::StatefulSet(it) | Self::DaemonSet(it) => {
                Some(&it.spec.template)
            }
            Self::Job(it) => Some(&it.spec.template),
            Self::CronJob(it) => Some(&it.spec.job_template.spec.template),
            _ => None,
        }
    }

    /// Why the API server would refuse it.
    fn flaw(&self) -> Option<&'static str> {
        match self {
            _ if self.pod_template().is_some_and(|it| it.spec.containers.is_empty()) => {
                Some("its pods have no containers")
            }
            Self::Deployment(it) | Self::ReplicaSet(it) | Self::StatefulSet(it) | Self::DaemonSet(it) => {
                let is_foreign = !it.spec.selector.as_ref()?.matches(&it.spec.template.metadata.labels);
                is_foreign.then_some("its selector does not match the labels of its template")
            }
            Self::HorizontalPodAutoscaler(hpa) => hpa.flaw(),
            Self::PodDisruptionBudget(it) => (it.spec.min_available.and(it.spec.max_unavailable))
                .map(|_| "it has both minAvailable and maxUnavailable; set the other to null"),
            _ => None,
        }
    }
}
