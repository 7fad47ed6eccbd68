//! What the DaemonSets that run on only some of a pool's instance types take from those.
//!
//! Upstream: kubernetes-sigs/karpenter, `buildDaemonOverheadGroups` in
//! `pkg/controllers/provisioning/scheduling/scheduler.go`.

use std::sync::Arc;

use crate::cluster::{Catalog, HostPort, Resources, Shape, TypeSet};

/// Types that get the same DaemonSets.
#[derive(Clone, Debug)]
struct DaemonGroup {
    types: TypeSet,
    requests: Resources,
    ports: Vec<HostPort>,
}

/// They cover the pool's types between them. There are none if every type gets the same DaemonSets.
#[derive(Clone, Debug, Default)]
pub struct DaemonGroups(Option<Arc<[DaemonGroup]>>);

impl DaemonGroups {
    /// Each of `daemons` comes with the types that it runs on.
    pub fn new(types: &TypeSet, daemons: &[(&Shape, TypeSet)]) -> Self {
        let mut groups = vec![DaemonGroup { types: types.clone(), requests: Resources::default(), ports: Vec::new() }];
        for (shape, hosts) in daemons {
            for mut with in groups.clone() {
                with.types.keep_only(hosts);
                with.requests += &shape.requests;
                with.ports.extend(&shape.ports);
                groups.iter_mut().for_each(|without| without.types.remove_all(&with.types));
                groups.push(with);
            }
            groups.retain(|group| !group.types.is_empty());
        }
        Self((!daemons.is_empty()).then(|| groups.into()))
    }

    /// Keeps the types that hold `requests` beside their own DaemonSets.
    pub fn keep_holding(&self, catalog: &Catalog, types: &mut TypeSet, requests: &Resources) {
        let Some(groups) = &self.0 else { return catalog.keep_holding(types, requests) };
        let mut holding = types.none();
        for group in groups.iter() {
            let mut of_group = group.types.clone();
            catalog.keep_holding(&mut of_group, &requests.plus(&group.requests));
            holding.add_all(&of_group);
        }
        types.keep_only(&holding);
    }

    /// Drops the types on which a DaemonSet holds one of `ports`. The error is the port that ruled out the last.
    pub fn keep_free(&self, types: &mut TypeSet, ports: &[HostPort]) -> Result<(), HostPort> {
        for group in self.0.iter().flat_map(|groups| groups.iter()) {
            if let Some(port) = HostPort::first_clash(ports, &group.ports).filter(|_| !types.is_empty()) {
                types.remove_all(&group.types);
                if types.is_empty() {
                    return Err(port);
                }
            }
        }
        Ok(())
    }
}
