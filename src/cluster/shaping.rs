//! Turns a blueprint into a shape, interning all that it refers to.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{
    Blueprint, Cluster, HostPort, Id, Inclusion, PlacementId, PodPlacement, Pull, Query, Resources, Role, Scope,
    SelectionId, Shape, ShapeId, SizeId, Spread, Term, WorkloadKind,
};
use crate::cloud::fargate;
use crate::objects::{
    Container, Expression, InclusionPolicy, LabelSelector, PodAffinity, PodAffinityTerm, PodSpec, SpreadConstraint,
    Sym, WhenUnsatisfiable, keys,
};

/// What a container without a request counts as in NodeResourcesFit's score.
const ASSUMED_CPU: i64 = 100;
const ASSUMED_MEMORY: i64 = 200 << 20;

impl Cluster {
    pub fn intern_shape(&mut self, mut blueprint: Blueprint) -> ShapeId {
        self.admission.admit(&blueprint.labels, &mut blueprint.spec);
        if let Some(&known) = self.shape_ids.get(&blueprint) {
            return known;
        }
        let blueprint = Arc::new(blueprint);
        let shape = self.derive_shape(blueprint.clone());
        let id = self.shapes.push(Arc::new(shape));
        self.topology.add_shape(id, blueprint.clone(), !self.shapes[id].carried.is_empty());
        self.shape_ids.insert(blueprint, id);
        id
    }

    fn derive_shape(&mut self, blueprint: Arc<Blueprint>) -> Shape {
        let (namespace, spec) = (blueprint.namespace, &blueprint.spec);
        let none = PodAffinity::default();
        let affinity = spec.affinity.as_deref();
        let towards = affinity.and_then(|all| all.pod_affinity.as_ref()).unwrap_or(&none);
        let away = affinity.and_then(|all| all.pod_anti_affinity.as_ref()).unwrap_or(&none);
        let affinity: Vec<_> = towards.required.iter().map(|term| self.term(namespace, term)).collect();
        let anti_affinity: Vec<_> = away.required.iter().map(|term| self.term(namespace, term)).collect();
        let weighted =
            towards.preferred.iter().map(|term| (1, term)).chain(away.preferred.iter().map(|term| (-1, term)));
        let preferred: Vec<_> = weighted
            .map(|(sign, term)| (sign * i32::from(term.weight), self.term(namespace, &term.pod_affinity_term)))
            .collect();
        // A term that is written twice repels no more than once.
        let repelling: IndexSet<_> = anti_affinity.iter().copied().collect();
        let pulls = (affinity.iter().map(|&term| (term, Pull::Required)))
            .chain(repelling.into_iter().map(|term| (term, Pull::Repelled)))
            .chain(preferred.iter().map(|&(weight, term)| (term, Pull::Preferred(weight))));
        let carried = pulls.map(|(term, pull)| self.topology.carry(term, pull)).collect();
        let all_terms = towards.required.iter().map(|term| term_query(namespace, term)).reduce(Query::and);
        let cap = blueprint.per_node_cap();
        let held = blueprint.held_spec();
        let requests = requests(&held);
        let size = SizeId::at(self.sizes.insert_full(requests.clone()).0);
        let asks_for_gpus = requests.gpus().next().is_some();
        Shape {
            role: blueprint.role(),
            has_stable_identity: blueprint.owner_kind().is_some_and(WorkloadKind::has_stable_identity),
            priority: spec.priority.unwrap_or(0),
            deletion_cost: blueprint
                .annotation(|all| all.deletion_cost)
                .and_then(|cost| cost.parse().ok())
                .unwrap_or(0),
            is_marked: blueprint.annotation(|all| all.do_not_disrupt.or(all.do_not_evict)).is_some(),
            has_inline_disks: spec.volumes.iter().any(|volume| volume.aws_elastic_block_store.is_some()),
            is_on_fargate: spec.scheduler_name == fargate::SCHEDULER && blueprint.role() == Role::Ordinary,
            requests,
            size,
            asks_for_gpus,
            scored: scored(&held, true),
            scored_incoming: scored(&held, false),
            placement: self.intern_placement(PodPlacement::of(spec)),
            ports: host_ports(spec),
            spreads: spec.topology_spread_constraints.iter().map(|spread| self.spread(namespace, spread)).collect(),
            default_selection: self.default_selection(&blueprint),
            affinity_selection: all_terms.map(|query| self.select(query)),
            per_node_cap: cap.map(|(cap, selector)| (cap, self.select(Query::within(namespace, Some(&selector))))),
            affinity,
            anti_affinity,
            preferred,
            carried,
            blueprint: blueprint.clone(),
        }
    }

    fn intern_placement(&mut self, placement: PodPlacement) -> PlacementId {
        let placement = Arc::new(placement);
        if let Some(&known) = self.placement_ids.get(&placement) {
            return known;
        }
        let by_class = || self.classes.values().map(|class| placement.judge(class, Sym::default(), None)).collect();
        self.verdicts.push((!placement.names_nodes()).then(by_class));
        let id = self.placements.push(placement.clone());
        self.placement_ids.insert(placement, id);
        id
    }

    /// It also has the pods counted that `Topology::listed_for` names.
    fn select_for_term(&mut self, query: Query) -> SelectionId {
        if let Some(widened) = query.widened() {
            self.select(widened);
        }
        self.select(query)
    }

    fn term(&mut self, namespace: Sym, term: &PodAffinityTerm) -> Term {
        Term {
            selection: self.select_for_term(term_query(namespace, term)),
            topology_key: self.topology_key(term.topology_key),
        }
    }

    fn spread(&mut self, namespace: Sym, constraint: &SpreadConstraint) -> Spread {
        let mut bare = constraint.label_selector.clone();
        if let Some(selector) = &mut bare {
            let own = |expression: &&Expression| !constraint.match_label_keys.contains(&expression.key);
            selector.match_expressions = selector.match_expressions.iter().filter(own).cloned().collect();
        }
        let selection = self.select_for_term(Query::within(namespace, constraint.label_selector.as_ref()));
        let term = Term { selection, topology_key: self.topology_key(constraint.topology_key) };
        Spread { bare_selection: self.select(Query::within(namespace, bare.as_ref())), ..Spread::new(term, constraint) }
    }

    fn default_selection(&mut self, blueprint: &Blueprint) -> Option<SelectionId> {
        if !blueprint.spec.topology_spread_constraints.is_empty() {
            return None;
        }
        let services = self.services.get(&blueprint.namespace).into_iter().flat_map(|services| services.values());
        let selectors =
            services.filter(|selector| selector.matches(&blueprint.labels)).chain(&blueprint.owner_selector);
        let match_expressions = selectors.flat_map(LabelSelector::expressions).collect();
        let all = LabelSelector { match_expressions, ..LabelSelector::default() };
        (!all.match_expressions.is_empty()).then(|| self.select(Query::within(blueprint.namespace, Some(&all))))
    }
}

impl Spread {
    pub fn new(term: Term, constraint: &SpreadConstraint) -> Self {
        Self {
            term,
            bare_selection: term.selection,
            max_skew: constraint.max_skew.clamp(1, 1 << 30),
            min_domains: constraint.min_domains.unwrap_or(1),
            hard: constraint.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule,
            inclusion: Inclusion {
                honor_affinity: constraint.node_affinity_policy != Some(InclusionPolicy::Ignore),
                honor_taints: constraint.node_taints_policy == Some(InclusionPolicy::Honor),
            },
        }
    }
}

fn term_query(own_namespace: Sym, term: &PodAffinityTerm) -> Query {
    let scope = match (&*term.namespaces, &term.namespace_selector) {
        ([], None) => Scope { names: vec![own_namespace], selector: None },
        (names, selector) => Scope { names: names.to_vec(), selector: selector.clone() },
    };
    Query::new(scope, term.label_selector.as_ref())
}

fn with_pod_level(mut resources: Resources, spec: &PodSpec) -> Resources {
    for (name, quantity) in spec.resources.iter().flat_map(|own| own.requests.iter()) {
        resources.set(name, Resources::amount_of(name, quantity));
    }
    resources
}

fn requests(spec: &PodSpec) -> Resources {
    let containers = Resources::of_containers(spec, |container| (&container.resources.requests).into());
    with_pod_level(containers, spec).plus(&(&spec.overhead).into())
}

fn scored(spec: &PodSpec, pod_level: bool) -> [i64; 2] {
    let pod_level = pod_level && spec.resources.as_ref().is_some_and(|own| !own.requests.is_empty());
    let asked_anywhere =
        |name| spec.overhead.has(name) || spec.all_containers().any(|container| container.resources.requests.has(name));
    let of_container = |container: &Container| {
        let mut resources = Resources::from(&container.resources.requests);
        for (name, assumed) in [(*keys::CPU, ASSUMED_CPU), (*keys::MEMORY, ASSUMED_MEMORY)] {
            if !(container.resources.requests.has(name) || pod_level && asked_anywhere(name)) {
                resources.set(name, assumed);
            }
        }
        resources
    };
    let containers = Resources::of_containers(spec, of_container);
    let total = if pod_level { with_pod_level(containers, spec) } else { containers }.plus(&(&spec.overhead).into());
    [total.cpu, total.memory]
}

fn host_ports(spec: &PodSpec) -> Vec<HostPort> {
    let containers = spec.init_containers.iter().filter(|container| container.is_sidecar()).chain(&spec.containers);
    (containers.flat_map(|container| &container.ports).filter(|port| port.host_port > 0))
        .map(|port| HostPort {
            address: port.host_ip.non_empty().filter(|&address| address != "0.0.0.0"),
            port: port.host_port,
            protocol: port.protocol.non_empty().unwrap_or_else(|| Sym::new("TCP")),
        })
        .collect()
}
