//! Which cloud and region a snapshot is from.

use std::collections::BTreeMap;

use super::built_in::Region;
use crate::cloud::Cloud;
use crate::cluster::EquivalenceClass;
use crate::objects::{Labels, Snapshot, Sym, keys};

/// Parts of the keys of labels, and of the groups of node classes.
const DOMAINS: [(&str, Cloud); 5] = [
    ("amazonaws.com", Cloud::Aws),
    ("k8s.aws", Cloud::Aws),
    ("cloud.google.com", Cloud::Gcp),
    ("k8s.gcp", Cloud::Gcp),
    ("azure.com", Cloud::Azure),
];

/// How a provider's id of a node begins. Others name their types or regions as the three do, and are none of them.
const PROVIDERS: [(&str, Cloud); 17] = [
    ("aws:", Cloud::Aws),
    ("gce:", Cloud::Gcp),
    ("azure:", Cloud::Azure),
    ("openstack:", Cloud::Generic),
    ("vsphere:", Cloud::Generic),
    ("digitalocean:", Cloud::Generic),
    ("hcloud:", Cloud::Generic),
    ("linode:", Cloud::Generic),
    ("ibm:", Cloud::Generic),
    ("oci", Cloud::Generic),
    ("scaleway:", Cloud::Generic),
    ("equinixmetal:", Cloud::Generic),
    ("metal3:", Cloud::Generic),
    ("nutanix:", Cloud::Generic),
    ("exoscale:", Cloud::Generic),
    ("vultr:", Cloud::Generic),
    ("eks-hybrid:", Cloud::Aws),
];

fn commonest<T: Ord>(all: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    all.for_each(|one| *counts.entry(one).or_default() += 1);
    counts.into_iter().rev().max_by_key(|&(_, count)| count).map(|(one, _)| one)
}

fn of_domain(text: Sym) -> Option<Cloud> {
    let domain = text.split('/').next().unwrap_or_default();
    DOMAINS.iter().find(|(end, _)| domain.ends_with(end)).map(|&(_, cloud)| cloud)
}

fn of_type(name: Sym) -> Option<Cloud> {
    Some(Cloud::of_type_name(name)).filter(|&cloud| cloud != Cloud::Generic)
}

pub fn labels_of_nodes(snapshot: &Snapshot) -> impl Iterator<Item = &Labels> {
    let claims = snapshot.node_claims.iter().map(|claim| &claim.metadata.labels);
    snapshot.nodes.iter().map(|node| &node.metadata.labels).chain(claims)
}

/// `None` if nothing in it tells, as in a bare NodePool.
pub fn cloud(snapshot: &Snapshot, region: Option<Sym>) -> Option<Cloud> {
    let providers = snapshot.nodes.iter().filter_map(|node| {
        PROVIDERS.iter().find(|(start, _)| node.spec.provider_id.starts_with(start)).map(|&(_, cloud)| cloud)
    });
    let types =
        || labels_of_nodes(snapshot).filter_map(|labels| EquivalenceClass::label_in(labels, *keys::INSTANCE_TYPE));
    let by_labels = |labels: &Labels| labels.iter().find_map(|(key, _)| of_domain(key));
    let by_pools = || {
        snapshot.pools.iter().map(|pool| &pool.spec.template.spec).find_map(|spec| {
            let named = spec.requirements.iter().filter(|need| keys::successor(need.key) == *keys::INSTANCE_TYPE);
            of_domain(spec.node_class_ref.group)
                .or_else(|| spec.requirements.iter().find_map(|need| of_domain(need.key)))
                .or_else(|| named.flat_map(|need| &need.values).find_map(|&name| of_type(name)))
        })
    };
    let has_karpenter = !snapshot.pools.is_empty();
    let by_region =
        || Region::named(&region?).filter(|_| has_karpenter || types().next().is_none()).map(|own| own.cloud);
    commonest(providers)
        .or_else(|| commonest(types().filter_map(of_type)))
        .or_else(|| commonest(labels_of_nodes(snapshot).filter_map(by_labels)))
        .or_else(by_pools)
        .or_else(by_region)
        .or((types().next().is_some() || (!snapshot.nodes.is_empty() && !has_karpenter)).then_some(Cloud::Generic))
}

/// By the nodes' labels, or else by the names of the zones.
pub fn region(snapshot: &Snapshot, zones: impl Iterator<Item = Sym>) -> Option<Sym> {
    let of_zone = |zone: Sym| Some(Sym::new(&Region::of_zone(&zone)?.name));
    let of_node = |labels| {
        let label = |key| EquivalenceClass::label_in(labels, key).and_then(Sym::non_empty);
        label(*keys::REGION).map(|name| Sym::new(&name.to_lowercase())).or_else(|| of_zone(label(*keys::ZONE)?))
    };
    commonest(labels_of_nodes(snapshot).filter_map(of_node)).or_else(|| commonest(zones.filter_map(of_zone)))
}

/// For a region that the lists lack, one whose name says that it lies near. China has prices and a currency of its own.
pub fn neighbour(cloud: Cloud, name: &str) -> Option<&'static Region> {
    if name.starts_with("cn-") || name.starts_with("china") {
        return None;
    }
    let shared = |other: &&Region| other.name.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
    let others = super::built_in::regions().iter().filter(|other| other.cloud == cloud && shared(other) >= 3);
    others.rev().max_by_key(shared).or(Region::first_of(cloud))
}
