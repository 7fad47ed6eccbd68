//! The HPAs and ScaledObjects of a cluster, and which workload each of them scales.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Cluster, Workload, WorkloadId};
use crate::objects::{Hpa, ObjectReference, ScaledObject, Sym};

/// By namespace and name.
#[derive(Clone, Debug, Default)]
pub struct Scalers {
    pub hpas: BTreeMap<(Sym, Sym), Arc<Hpa>>,
    pub scaled_objects: BTreeMap<(Sym, Sym), Arc<ScaledObject>>,
    /// Rises with each change to them.
    pub version: u64,
}

/// A ScaledObject and the HPA that it owns are one autoscaler.
#[derive(Clone, Debug, PartialEq)]
pub enum Scaler {
    Hpa(Arc<Hpa>),
    Keda(Arc<ScaledObject>, Option<Arc<Hpa>>),
}

impl Scaler {
    pub fn namespace(&self) -> Sym {
        match self {
            Self::Hpa(hpa) => hpa.metadata.namespace(),
            Self::Keda(object, _) => object.metadata.namespace(),
        }
    }

    pub fn target(&self) -> &ObjectReference {
        match self {
            Self::Hpa(hpa) => &hpa.spec.scale_target_ref,
            Self::Keda(object, _) => &object.spec.scale_target_ref,
        }
    }

    /// With its kind.
    pub fn title(&self) -> String {
        match self {
            Self::Hpa(hpa) => format!("HPA {}/{}", self.namespace(), hpa.metadata.name),
            Self::Keda(object, _) => format!("ScaledObject {}/{}", self.namespace(), object.metadata.name),
        }
    }
}

impl Workload {
    /// The object of an operator that it stands for or belongs to, by kind and name.
    pub fn operators_object(&self) -> Option<(Sym, Sym)> {
        let metadata = &self.object.as_ref()?.metadata;
        let own = metadata.annotations().own_kind.map(|kind| (kind, self.name));
        own.or_else(|| metadata.owner().map(|owner| (owner.kind, owner.name)))
    }

    /// The kind of its own object, which is not that by which it is modelled if an operator runs it.
    pub fn own_kind(&self) -> Sym {
        let marked = self.object.as_ref().and_then(|object| object.metadata.annotations().own_kind);
        marked.unwrap_or_else(|| self.kind.name().into())
    }
}

impl Cluster {
    pub fn all_scalers(&self) -> Vec<Scaler> {
        let mut hpas = self.scalers.hpas.clone();
        let owned = self.scalers.hpas.iter().filter_map(|(&(namespace, name), hpa)| {
            Some(((namespace, hpa.metadata.owner().filter(|owner| owner.kind == "ScaledObject")?.name), name))
        });
        let owned = BTreeMap::from_iter(owned);
        let of_keda = self.scalers.scaled_objects.iter().map(|(key, object)| {
            let name = owned.get(key).copied().unwrap_or_else(|| object.hpa_name());
            Scaler::Keda(object.clone(), hpas.remove(&(key.0, name)))
        });
        let of_keda = Vec::from_iter(of_keda);
        hpas.into_values().map(Scaler::Hpa).chain(of_keda).collect()
    }

    /// The workload that an autoscaler's reference leads to. An operator's object stands for its one workload.
    pub fn scale_target(&self, namespace: Sym, reference: &ObjectReference) -> Option<WorkloadId> {
        let kind = reference.kind.non_empty().unwrap_or("Deployment".into());
        let named = Vec::from_iter(self.workloads_named(namespace, reference.name));
        let exact = named.iter().copied().find(|&id| self.workloads[id].own_kind() == kind);
        // Of a Rollout that only its pods show, nothing tells the kind.
        let unseen = || named.iter().copied().find(|&id| kind == "Rollout" && self.workloads[id].object.is_none());
        exact.or_else(unseen).or_else(|| self.only_workload_of(namespace, Some(kind), reference.name))
    }

    pub fn only_workload_of(&self, namespace: Sym, kind: Option<Sym>, name: Sym) -> Option<WorkloadId> {
        let is_owned = |own: &Workload| {
            let is_named = |(own_kind, own_name)| own_name == name && kind.is_none_or(|kind| kind == own_kind);
            own.namespace == namespace && !own.deleted && own.operators_object().is_some_and(is_named)
        };
        let mut owned = self.workloads.iter().filter(|(_, own)| is_owned(own)).map(|(id, _)| id);
        owned.next().filter(|_| owned.next().is_none())
    }

    /// For the kinds that pods only refer to, and that can be deleted.
    pub fn delete_policy(&mut self, kind: &str, namespace: Sym, name: Sym) {
        let key = (namespace, name);
        match kind {
            "ResourceQuota" => _ = self.quotas.quotas.get_mut(&namespace).map(|all| all.remove(&name)),
            "LimitRange" => _ = self.quotas.limit_ranges.get_mut(&namespace).map(|all| all.remove(&name)),
            "ScaledObject" => {
                let owned = self.scalers.scaled_objects.remove(&key).map(|object| object.hpa_name());
                owned.into_iter().for_each(|name| _ = self.scalers.hpas.remove(&(namespace, name)));
            }
            _ => _ = self.scalers.hpas.remove(&key),
        }
        self.scalers.version += 1;
    }
}
