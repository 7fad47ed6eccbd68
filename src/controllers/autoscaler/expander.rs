//! Chooses among the groups that could grow.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/expander/`.

use super::Context;
use super::census::GroupPart;
use super::settings::Expander;
use super::templates::Template;
use crate::cluster::{PodId, Resources};

/// What the price expander takes a pod to be worth, in dollars an hour for a CPU, a GiB and a GPU.
const WORTH: [f64; 3] = [0.033174, 0.004446, 0.7];
/// The CPUs of the node that it prefers, up to each size of the cluster. Beyond the last it is 32.
const PREFERRED_CPUS: [(usize, f64); 5] = [(2, 1.0), (6, 2.0), (20, 4.0), (60, 8.0), (200, 16.0)];
/// A node with GPUs counts as so unfit that it comes last.
const GPU_UNFITNESS: f64 = 1000.0;

pub(super) struct Offer<'a> {
    pub place: usize,
    pub part: GroupPart,
    pub template: &'a Template,
    pub nodes: usize,
    pub pods: Vec<PodId>,
}

impl Offer<'_> {
    fn requests(&self, context: &Context) -> Resources {
        self.pods.iter().fold(Resources::default(), |sum, &pod| sum.plus(&context.cluster.shape_of(pod).requests))
    }

    /// The lowest is best. `None` is worse than any.
    fn score(&self, expander: Expander, context: &Context) -> Option<f64> {
        let (nodes, capacity) = (self.nodes as f64, &self.template.capacity);
        match expander {
            Expander::Random => None,
            Expander::MostPods => Some(-(self.pods.len() as f64)),
            Expander::LeastNodes => Some(nodes),
            Expander::LeastWaste => {
                let unused = |asked: i64, each: i64| (each as f64 * nodes - asked as f64) / (each as f64 * nodes);
                let asked = self.requests(context);
                Some(unused(asked.cpu, capacity.cpu) + unused(asked.memory, capacity.memory))
                    .filter(|waste| waste.is_finite())
            }
            Expander::Priority => {
                let group = &context.cluster.groups[self.part.group];
                let name = group.cloud_name.unwrap_or(group.name);
                let mut priorities = context.settings.priorities.iter().rev();
                let found = priorities.find(|(_, patterns)| patterns.iter().any(|pattern| pattern.0.is_match(&name)));
                found.map(|(priority, _)| -f64::from(priority.0))
            }
            Expander::Price => self.price_score(context),
        }
    }

    /// What the nodes cost for what the pods are worth. A size that does not suit the cluster counts against a few nodes.
    fn price_score(&self, context: &Context) -> Option<f64> {
        let (nodes, capacity, asked) = (self.nodes as f64, &self.template.capacity, self.requests(context));
        let worth = |cpus: f64, gib: f64, gpus: f64| cpus * WORTH[0] + gib * WORTH[1] + gpus * WORTH[2];
        let gpus: i64 = asked.gpus().map(|(_, count)| count).sum();
        let of_pods = worth(asked.cpu as f64 / 1e3, asked.memory as f64 / f64::from(1 << 30), gpus as f64);
        // One small pod more on both sides keeps a tiny scale-up from swinging the ratio.
        let ballast = worth(0.5, 500.0 / 1024.0, 0.0);
        let size = context.cluster.live_nodes().len();
        let preferred = PREFERRED_CPUS.iter().find(|&&(up_to, _)| size <= up_to).map_or(32.0, |&(_, cpus)| cpus);
        let cpus = capacity.cpu.max(1) as f64 / 1e3;
        let unfitness = match capacity.gpus().next() {
            Some(_) => GPU_UNFITNESS,
            None => ((preferred / cpus).max(cpus / preferred) - 1.0) * (1.0 - libm::tanh((nodes - 1.0) / 15.0)) + 1.0,
        };
        Some(unfitness * (self.template.purchase.price?.as_f64() * nodes + ballast) / (of_pods + ballast))
    }
}

pub(super) fn choose<'a>(context: &Context, mut offers: Vec<Offer<'a>>) -> Option<Offer<'a>> {
    for &expander in context.settings.expander.0.iter().take_while(|&&expander| expander != Expander::Random) {
        let scores = Vec::from_iter(offers.iter().map(|offer| offer.score(expander, context)));
        let best = scores.iter().flatten().copied().min_by(f64::total_cmp);
        offers = offers.into_iter().zip(scores).filter(|&(_, score)| score == best).map(|(offer, _)| offer).collect();
    }
    let place = context.draw(u64::MAX - 1).checked_rem(offers.len() as u64)?;
    Some(offers.swap_remove(place as usize))
}
