//! What a run is about, for someone who has only its page.

use crate::cluster::Cluster;
use crate::objects::{Span, Sym, Time};

/// The labels in which tools leave a cluster's name on its nodes.
const NAMING_LABELS: [&str; 3] =
    ["alpha.eksctl.io/cluster-name", "cluster.x-k8s.io/cluster-name", "kubernetes.azure.com/cluster"];

#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// By its nodes' labels, or else by its file. A fleet has those of its members.
    pub clusters: Vec<String>,
    pub regions: Vec<Sym>,
    pub currency: Sym,
    /// Of the built-in prices, if they are used.
    pub price_date: Option<Sym>,
    pub began: Time,
    pub duration: Span,
}

impl Subject {
    pub(super) fn cluster_name(cluster: &Cluster) -> Option<Sym> {
        let labelled = |key: &str| cluster.classes.values().find_map(|class| class.labels.get(key.into()));
        NAMING_LABELS.into_iter().find_map(labelled)
    }

    pub(super) fn add_prices_of(&mut self, cluster: &Cluster) {
        let listing = &cluster.catalog.listing;
        let of_nodes = || cluster.classes.values().find_map(|class| class.label_or_beta(*crate::objects::keys::REGION));
        let region = listing.region.or_else(of_nodes).filter(|region| !self.regions.contains(region));
        self.regions.extend(region);
        (self.currency, self.price_date) = (listing.currency, self.price_date.or(listing.date));
    }
}
