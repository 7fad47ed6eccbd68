//! Questions that the journal cannot answer, and for which a simulation is taken up again.

use indexmap::IndexMap;

use super::past::Past;
use crate::cluster::{BindingId, ClaimId, Cluster, MemberId, NodeId, ObjectRef, PodId, Stage, WorkloadId};
use crate::objects::{Span, Sym, Time, keys};
use crate::report::Answer as _;
use crate::report::explain_node::NodeExplanation;
use crate::report::explain_pod::PodExplanation;
use crate::report::explain_workload::WorkloadExplanation;
use crate::report::fleet::plan::BindingExplanation;
use crate::report::prose::{Mention, Prose};
use crate::report::text::{Page as Text, amount};
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::tui::pane::{Page, Subject};

#[derive(Clone, Copy)]
pub enum Topic {
    Node(NodeId),
    Pod(PodId),
    /// With one of its pods.
    Workload(WorkloadId, Option<PodId>),
    Volumes(NodeId),
    Binding(BindingId),
    /// The journal tells all.
    Nothing,
}

pub struct WhyQuestion {
    /// The page that asks, and the cursor then.
    pub asker: (Page, Span),
    /// Paragraphs from the journal, to go before the explanation and after it.
    pub before: Vec<Prose>,
    pub after: Vec<Prose>,
    pub topic: Topic,
    pub time: Time,
}

pub struct Answer {
    /// The cluster that it is about, or `None` for a fleet as a whole.
    pub member: Option<MemberId>,
    pub asker: (Page, Span),
    pub text: String,
    /// The objects that it names, in that order.
    pub links: IndexMap<String, Subject>,
    /// Each claim of a pod, in words.
    pub volumes: Vec<(PodId, String)>,
}

impl WhyQuestion {
    pub fn answer(self, past: &Past) -> Answer {
        let (mut text, mut volumes) = (Text::on_screen(), Vec::new());
        let mut simulation = past.cluster(self.time);
        for paragraph in &self.before {
            text.say_prose(paragraph);
        }
        match (self.topic, &mut simulation) {
            (Topic::Binding(id), _) => {
                let mut fleet = past.fleet(self.time);
                fleet.iter_mut().for_each(Fleet::collect_statuses);
                let plane = fleet.as_ref().and_then(|fleet| Some(&fleet.karmada.as_ref()?.plane));
                if let Some(plane) = plane.filter(|plane| plane.api.bindings.get(id).is_some()) {
                    BindingExplanation::of(plane, id).render(&mut text);
                }
            }
            (Topic::Volumes(node), Some(simulation)) => volumes = volumes_on(simulation.cluster(), node),
            (topic, Some(simulation)) => explain(simulation, topic, &mut text),
            (_, None) => {}
        }
        text.list_prose("Its story", &self.after);
        let mut links = simulation.map(|simulation| links(simulation.cluster(), text.mentions())).unwrap_or_default();
        links.retain(|_, subject| Page::Why(*subject) != self.asker.0);
        Answer { member: past.member, asker: self.asker, text: text.finish(), links, volumes }
    }
}

fn explain(simulation: &mut Simulation, topic: Topic, text: &mut Text) {
    let cluster = simulation.cluster();
    match topic {
        Topic::Node(node) if cluster.nodes.get(node).is_some_and(|it| it.stage != Stage::Gone) => {
            NodeExplanation::of(simulation, node).render(text)
        }
        Topic::Pod(pod) if cluster.pods.get(pod).is_some_and(|it| it.is_active()) => {
            PodExplanation::of(simulation, pod).render(text)
        }
        Topic::Workload(id, pod) if cluster.workloads.get(id).is_some() => {
            let explanation = WorkloadExplanation::of(simulation, id);
            if explanation.is_of_interest() {
                explanation.render(text);
            }
            pod.into_iter().for_each(|pod| explain(simulation, Topic::Pod(pod), text));
        }
        _ => {}
    }
}

fn volumes_on(cluster: &Cluster, node: NodeId) -> Vec<(PodId, String)> {
    let storage = &cluster.storage;
    let in_words = |id: ClaimId| {
        let Some(claim) = storage.claim(id) else { return format!("{} (missing)", storage.claims[id].name) };
        let bytes = claim.spec.resources.requests.get(Sym::new("storage")).map(|it| it.units());
        let size = bytes.map(|bytes| amount(*keys::MEMORY, bytes));
        let names = claim.class_name().into_iter().chain(storage.zones_of(id)).map(|it| it.to_string());
        format!("{} ({})", storage.claims[id].name, Vec::from_iter(size.into_iter().chain(names)).join(", "))
    };
    let pods = cluster.nodes.get(node).into_iter().flat_map(|node| &node.allocated.pods);
    pods.flat_map(|&pod| cluster.pods[pod].claims.iter().map(move |&claim| (pod, in_words(claim)))).collect()
}

/// A story may name an object that does not exist yet at the time of the question, and that is no link.
fn links(cluster: &Cluster, mentions: &[Mention]) -> IndexMap<String, Subject> {
    let subject = |object| match object {
        ObjectRef::Node(id) => cluster.nodes.get(id).map(|_| Subject::Node(id)),
        ObjectRef::Pod(id) => cluster.pods.get(id).map(|_| Subject::Pod(id)),
        ObjectRef::Workload(id) => cluster.workloads.get(id).map(|_| Subject::Workload(id)),
    };
    mentions.iter().filter_map(|mention| Some((mention.name.clone(), subject(mention.object)?))).collect()
}
