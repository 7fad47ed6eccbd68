//! What the API server does to a pod before any controller sees it. Doing it twice changes nothing.

use rustc_hash::FxHashMap;

use crate::objects::{
    Effect, Expression, LabelSelector, Labels, List, Operator, PodAffinityTerm, PodSpec, PriorityClass, RuntimeClass,
    Sym, Toleration, keys,
};

#[derive(Clone, Debug, Default)]
pub struct Admission {
    pub priority_classes: FxHashMap<Sym, PriorityClass>,
    pub runtime_classes: FxHashMap<Sym, RuntimeClass>,
    /// The feature gate MaxUnavailableStatefulSet, which Kubernetes 1.34 has off.
    pub allows_stateful_max_unavailable: bool,
}

impl Admission {
    pub fn priority_of(&self, class: Sym) -> Option<i32> {
        match class.as_str() {
            "system-cluster-critical" => Some(2_000_000_000),
            "system-node-critical" => Some(2_000_001_000),
            _ => self.priority_class(class).map(|class| class.value),
        }
    }

    fn priority_class(&self, name: Sym) -> Option<&PriorityClass> {
        let defaults = self.priority_classes.values().filter(|class| class.global_default && name.is_empty());
        self.priority_classes.get(&name).or(defaults.min_by_key(|class| (class.value, &class.metadata.name)))
    }

    pub fn admit(&self, labels: &Labels, spec: &mut PodSpec) {
        if spec.priority.is_none() {
            spec.priority = Some(self.priority_of(spec.priority_class_name).unwrap_or(0));
            let policy = self.priority_class(spec.priority_class_name).map(|class| class.preemption_policy);
            spec.preemption_policy = spec.preemption_policy.non_empty().or(policy).unwrap_or_default();
            if let Some(runtime) = self.runtime_classes.get(&spec.runtime_class_name) {
                spec.overhead = runtime.overhead.pod_fixed.clone();
                spec.node_selector.extend(runtime.scheduling.node_selector.iter());
                tolerate(spec, runtime.scheduling.tolerations.iter().copied());
            }
        }
        if spec.scheduler_name == crate::cloud::fargate::SCHEDULER {
            spec.priority_class_name = "system-node-critical".into();
            spec.priority = self.priority_of(spec.priority_class_name);
        }
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            let resources = &mut container.resources;
            resources.limits.iter().for_each(|(name, limit)| resources.requests.insert_if_absent(name, limit));
            for port in container.ports.iter_mut().filter(|port| spec.host_network && port.host_port == 0) {
                port.host_port = port.container_port;
            }
        }
        if let Some(mut own) = spec.resources.take() {
            let unasked = |name| !spec.all_containers().any(|container| container.resources.requests.has(name));
            for (name, limit) in own.limits.iter().filter(|limit| unasked(limit.0)) {
                own.requests.insert_if_absent(name, limit);
            }
            spec.resources = Some(own);
        }
        merge_label_keys(labels, spec);
    }
}

pub fn tolerate(spec: &mut PodSpec, more: impl IntoIterator<Item = Toleration>) {
    let mut tolerations = spec.tolerations.to_vec();
    tolerations.extend(more.into_iter().filter(|toleration| !spec.tolerations.contains(toleration)));
    spec.tolerations = tolerations.into();
}

/// Every pod may stay five minutes on a node that has gone quiet, unless it says otherwise.
pub fn tolerate_failures(spec: &mut PodSpec) {
    let is_open = |key: Sym| {
        let settles = |own: &Toleration| {
            (own.key == key || own.key.is_empty()) && matches!(own.effect, Effect::NoExecute | Effect::Any)
        };
        !spec.tolerations.iter().any(settles)
    };
    let open: Vec<_> = [*keys::NOT_READY, *keys::UNREACHABLE].into_iter().filter(|&key| is_open(key)).collect();
    let for_a_while = |key| Toleration { toleration_seconds: Some(300), ..Toleration::exists(key, Effect::NoExecute) };
    tolerate(spec, open.into_iter().map(for_a_while));
}

/// What the DaemonSet controller adds to its pods.
pub fn tolerate_as_daemon(spec: &mut PodSpec) {
    let failures = [*keys::NOT_READY, *keys::UNREACHABLE].map(|key| Toleration::exists(key, Effect::NoExecute));
    let conditions = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].into_iter();
    let conditions = conditions.chain(spec.host_network.then_some("network-unavailable"));
    let of_condition = |name| Toleration::exists(Sym::new(&format!("node.kubernetes.io/{name}")), Effect::NoSchedule);
    tolerate(spec, failures.into_iter().chain(conditions.map(of_condition)));
}

fn merge_label_keys(labels: &Labels, spec: &mut PodSpec) {
    let merge = |selector: &mut Option<LabelSelector>, keys: &List<Sym>, operator| {
        let Some(selector) = selector.as_mut().filter(|_| !keys.is_empty()) else { return };
        let mut expressions = selector.match_expressions.to_vec();
        for &key in keys {
            let merged = expressions.iter().any(|known| known.key == key && known.operator == operator);
            expressions.extend(labels.get(key).filter(|_| !merged).map(|own| Expression::new(key, operator, [own])));
        }
        selector.match_expressions = expressions.into();
    };
    for spread in &mut spec.topology_spread_constraints {
        merge(&mut spread.label_selector, &spread.match_label_keys, Operator::In);
    }
    for term in pod_terms(spec) {
        merge(&mut term.label_selector, &term.match_label_keys, Operator::In);
        merge(&mut term.label_selector, &term.mismatch_label_keys, Operator::NotIn);
    }
}

/// For a running pod's spec that becomes the template of pods with other labels.
pub fn unmerge_label_keys(spec: &mut PodSpec) {
    let strip = |selector: &mut Option<LabelSelector>, keys: &List<Sym>| {
        for LabelSelector { match_expressions: all, .. } in selector.iter_mut() {
            *all = all.iter().filter(|expression| !keys.contains(&expression.key)).cloned().collect();
        }
    };
    spec.topology_spread_constraints
        .iter_mut()
        .for_each(|spread| strip(&mut spread.label_selector, &spread.match_label_keys));
    for term in pod_terms(spec) {
        strip(&mut term.label_selector, &term.match_label_keys);
        strip(&mut term.label_selector, &term.mismatch_label_keys);
    }
}

fn pod_terms(spec: &mut PodSpec) -> impl Iterator<Item = &mut PodAffinityTerm> {
    let rules = spec.affinity.iter_mut().flat_map(|all| [&mut all.pod_affinity, &mut all.pod_anti_affinity]).flatten();
    rules.flat_map(|rule| {
        rule.required.iter_mut().chain(rule.preferred.iter_mut().map(|weighted| &mut weighted.pod_affinity_term))
    })
}
