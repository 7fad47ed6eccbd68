//! Node classes: the images, subnets and security groups that each stands for, as it changes.
//!
//! Upstream: aws/karpenter-provider-aws, `pkg/controllers/nodeclass/`. It asks EC2 what a selector finds. We have the
//! status that a dump shows, and for any other selector a guess.
//!
//! An AKSNodeClass is also kept as an EC2NodeClass with its metadata, images and conditions, so that drift and readiness
//! have one form to look at. Upstream: Azure/karpenter-provider-azure, `pkg/cloudprovider/drift.go`.

use std::collections::BTreeSet;

use super::drift::{Hashes, class_fingerprint};
use super::{Catalog, Cluster, Node, Pool};
use crate::cloud::Cloud;
use crate::objects::{
    AksNodeClass, Condition, Ec2NodeClass, Labels, List, Selected, SelectorTerm, Sym, Time, json_fingerprint,
};

/// It begins the id of whatever a selector is only taken to find.
const GUESSED: &str = "selected-";

#[derive(Clone, Debug, Default)]
pub struct NodeClass {
    /// Each version that it has had, with its status filled in. The last is current.
    versions: Vec<Ec2NodeClass>,
    aks: Option<AksNodeClass>,
    hashes: Hashes,
    /// Whether its last change brought a selector of which no status tells what it finds.
    has_unknown_selector: bool,
}

/// One kind of selector, and what it has found.
type Selection = fn(&Ec2NodeClass) -> (&[SelectorTerm], &[Selected]);

const IMAGES: Selection = |class| (&class.spec.ami_selector_terms, &class.status.amis);
const SUBNETS: Selection = |class| (&class.spec.subnet_selector_terms, &class.status.subnets);
const GROUPS: Selection = |class| (&class.spec.security_group_selector_terms, &class.status.security_groups);

fn id_of(term: &SelectorTerm) -> Sym {
    term.id.non_empty().unwrap_or_else(|| Sym::new(&format!("{GUESSED}{:x}", json_fingerprint(term))))
}

fn fingerprint_of_set(ids: impl Iterator<Item = Sym>) -> Sym {
    Sym::new(&format!("{:x}", json_fingerprint(&BTreeSet::from_iter(ids))))
}

impl NodeClass {
    pub fn object(&self) -> &Ec2NodeClass {
        self.versions.last().expect("a class is made with its first version")
    }

    pub fn aks(&self) -> Option<&AksNodeClass> {
        self.aks.as_ref()
    }

    pub fn hash(&self) -> Option<Sym> {
        self.hashes.current()
    }

    pub fn is_ready(&self) -> bool {
        let Ec2NodeClass { metadata, status, .. } = self.object();
        metadata.deletion_timestamp.is_none()
            && Condition::find(&status.conditions, "Ready").is_none_or(Condition::holds)
    }

    pub fn assumption(&self) -> Option<String> {
        let name = &self.object().metadata.name;
        self.has_unknown_selector.then(|| format!(
            "A new selector of EC2NodeClass {name} is taken to find other images, security groups or subnets, for the same \
             types and zones; give its status too, to say which."
        ))
    }

    /// Those of its subnets. `None` if they are not known.
    pub fn zones(&self) -> Option<Vec<Sym>> {
        zones_of(&self.object().status.subnets)
    }

    /// The first that suits a machine with these labels.
    pub(super) fn image_for(&self, catalog: &Catalog, label: impl Fn(Sym) -> Option<Sym>) -> Option<Sym> {
        let suits = |image: &&Selected| {
            catalog.requirements(&Labels::default(), &image.requirements).unmet_by(&label).is_none()
        };
        self.object().status.amis.iter().find(suits).map(|image| image.id)
    }

    /// Whether it has the image, without telling which types it is for.
    pub(super) fn has_image_for_any_type(&self, id: Sym) -> bool {
        self.object().status.amis.iter().any(|image| image.id == id && image.requirements.is_empty())
    }

    pub(super) fn knows_its_images(&self) -> bool {
        self.object().status.amis.iter().all(|image| !image.id.starts_with(GUESSED))
    }

    /// What Karpenter files the memory of instance types under.
    pub(super) fn images_key(&self) -> Sym {
        fingerprint_of_set(self.object().status.amis.iter().map(|image| image.id))
    }

    /// A dump does not tell a node's subnet, so `chance` picks among those of its zone.
    pub(super) fn subnet_in(&self, zone: Option<Sym>, chance: u64) -> Option<Sym> {
        let subnets = self.object().status.subnets.iter();
        let nearby =
            BTreeSet::from_iter(subnets.filter(|own| own.zone.is_empty() || Some(own.zone) == zone).map(|own| own.id));
        nearby.iter().copied().nth((chance % nearby.len().max(1) as u64) as usize)
    }

    pub(super) fn has_subnet(&self, id: Sym) -> bool {
        let (terms, subnets) = SUBNETS(self.object());
        subnets.iter().any(|subnet| subnet.id == id) || terms.iter().any(|term| id_of(term) == id)
    }

    /// A fingerprint of the whole set.
    pub(super) fn security_groups(&self) -> Sym {
        fingerprint_of_set(self.object().status.security_groups.iter().map(|group| group.id))
    }

    pub(super) fn has_security_groups(&self, set: Sym) -> bool {
        set == self.security_groups() || set == fingerprint_of_set(GROUPS(self.object()).0.iter().map(id_of))
    }

    fn put(&mut self, mut class: Ec2NodeClass) {
        self.has_unknown_selector = false;
        class.status.amis = self.found(&class, IMAGES);
        class.status.subnets = self.found(&class, SUBNETS);
        class.status.security_groups = self.found(&class, GROUPS);
        if let Some(last) = self.versions.last() {
            class.metadata.generation = class.metadata.generation.max(last.metadata.generation);
        }
        self.hashes.put(class_fingerprint(&class.spec), class.metadata.annotations().class_hash);
        self.versions.push(class);
    }

    /// Another version of Kubernetes drifts nodes as another spec does.
    fn put_aks(&mut self, mut class: AksNodeClass) {
        if let Some(last) = self.aks.as_ref().filter(|_| class.status == Default::default()) {
            class.status = last.status.clone();
        }
        let fingerprint = json_fingerprint(&(class.spec.defaulted(), class.status.kubernetes_version));
        self.hashes.put(fingerprint, class.metadata.annotations().aks_class_hash);
        let mut common = Ec2NodeClass { metadata: class.metadata.clone(), ..Ec2NodeClass::default() };
        let images = class.status.images.iter().map(|image| Selected { id: image.id, ..Selected::default() });
        (common.status.amis, common.status.conditions) = (images.collect(), class.status.conditions.clone());
        (self.versions, self.aks) = (vec![common], Some(class));
    }

    /// A manifest has no status, and a patch leaves the old one in place, however it changes the selectors.
    fn found(&mut self, class: &Ec2NodeClass, selection: Selection) -> List<Selected> {
        let ((terms, stated), last) = (selection(class), self.versions.last());
        let (old_terms, old) = last.map(selection).unwrap_or_default();
        let is_later_dump = last.is_some_and(|last| class.metadata.generation > last.metadata.generation);
        if !stated.is_empty() && (stated != old || is_later_dump) {
            return stated.into();
        }
        if terms.is_empty() || (old_terms.is_empty() && !old.is_empty()) {
            return old.into();
        }
        let set_of = |terms: &[SelectorTerm]| fingerprint_of_set(terms.iter().map(id_of));
        if let Some((_, same)) = self.versions.iter().map(selection).rfind(|(then, _)| set_of(then) == set_of(terms)) {
            return same.into();
        }

        let (mut found, mut unknown) = (Vec::<Selected>::new(), Vec::new());
        for term in terms {
            let mut kept = Vec::from_iter(old.iter().filter(|selected| names(term, selected)));
            if kept.is_empty() && old_terms.contains(term) {
                kept.extend(old.iter().filter(|selected| !old_terms.iter().any(|other| names(other, selected))));
            }
            unknown.extend(kept.is_empty().then(|| id_of(term)));
            kept.retain(|selected| !found.contains(selected));
            found.extend(kept.into_iter().cloned());
        }
        self.has_unknown_selector |= last.is_some() && !unknown.is_empty();
        // Unknown subnets are taken to lie in the zones that have lost theirs.
        let mut zones = zones_of(old).unwrap_or(vec![Sym::default()]);
        zones.retain(|zone| zone.is_empty() || found.iter().all(|kept| kept.zone != *zone));
        for id in unknown {
            found.extend(zones.iter().map(|&zone| Selected { id, zone, ..Selected::default() }));
        }
        found.into()
    }
}

/// An alias names the images of its version.
fn names(term: &SelectorTerm, selected: &Selected) -> bool {
    let version = term.alias.split_once('@').map(|(_, version)| version).filter(|version| !version.is_empty());
    id_of(term) == selected.id
        || (!term.name.is_empty() && term.name == selected.name)
        || version.is_some_and(|version| selected.name.contains(version))
}

fn zones_of(subnets: &[Selected]) -> Option<Vec<Sym>> {
    let zones: BTreeSet<_> = subnets.iter().map(|subnet| subnet.zone.non_empty()).collect::<Option<_>>()?;
    (!zones.is_empty()).then(|| zones.into_iter().collect())
}

impl Pool {
    /// The name of its node class, if that is of a kind that we read. Older versions may leave the kind out.
    pub fn class_name(&self) -> Option<Sym> {
        let class = &self.claim_spec().node_class_ref;
        let is_read = ["", "EC2NodeClass", "AWSNodeTemplate", "AKSNodeClass"].contains(&class.kind.as_str());
        class.name.non_empty().filter(|_| is_read)
    }
}

impl Cluster {
    /// Adds the class, or replaces the one of its name.
    pub fn put_node_class(&mut self, object: Ec2NodeClass, now: Time) -> &NodeClass {
        self.change_node_class(object.metadata.sym(), now, |class| class.put(object))
    }

    pub fn put_aks_class(&mut self, object: AksNodeClass, now: Time) {
        self.change_node_class(object.metadata.sym(), now, |class| class.put_aks(object));
    }

    fn change_node_class(&mut self, name: Sym, now: Time, change: impl FnOnce(&mut NodeClass)) -> &NodeClass {
        change(self.node_config.node_classes.entry(name).or_default());
        self.refresh_pool_catalogs();
        let is_of_class = |node: &Node| node.pool().is_some_and(|pool| self.pools[pool].class_name() == Some(name));
        for id in Vec::from_iter(self.live_nodes().filter(|(_, node)| is_of_class(node)).map(|(id, _)| id)) {
            self.review_drift(id, now);
        }
        &self.node_config.node_classes[&name]
    }

    /// Prices the zones in which a class is to get its first subnet, if the catalog lacks them. Returns each with the
    /// zone whose prices it got. `put_node_class` has to follow.
    pub fn open_zones(&mut self, class: &Ec2NodeClass) -> Vec<(Sym, Sym)> {
        let model = self.catalog.zonal_offerings.values().next().map(|zonal| zonal.zone);
        let Some(model) = model.filter(|_| self.catalog.cloud != Cloud::Kwok) else { return Vec::new() };
        let known = self.node_config.node_classes.values().flat_map(|known| &known.object().status.subnets);
        let priced = self.catalog.zonal_offerings.values().map(|zonal| zonal.zone);
        let mut zones = BTreeSet::from_iter(known.map(|subnet| subnet.zone).chain(priced));
        let mut opened = Vec::new();
        for subnet in class.status.subnets.iter().filter(|subnet| !subnet.zone.is_empty() && zones.insert(subnet.zone))
        {
            self.catalog_mut().add_zone(subnet.zone, subnet.zone_id.non_empty(), model);
            opened.push((subnet.zone, model));
        }
        opened
    }
}
