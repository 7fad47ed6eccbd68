//! Turns "why?" into a question: what the journal tells of a subject, and what to ask the controllers, at what time.

use super::fleet::FleetRecording;
use super::pane::{Among, Page, Subject};
use super::recording::{Moment, Recording};
use super::sheets::decisions::{actor, names};
use super::work::answers::{Topic, WhyQuestion};
use super::{sheets, words};
use crate::cluster::{BindingId, NodeId, ObjectRef, Phase, PodId, Price, Role, WorkloadId};
use crate::objects::Span;
use crate::report::fleet::shares;
use crate::report::prose::{Mention, Prose, prose};
use crate::sim::journal::{Change, EventFacts, NodeCause, Origin, PodCause};
use crate::study::measures::bindings::Placed;

struct Storyteller<'a> {
    recording: &'a Recording,
    moment: &'a Moment,
    duration: Span,
    question: WhyQuestion,
}

/// `None` for a page that the journal alone can fill.
pub fn question(recording: &Recording, moment: &Moment, duration: Span, page: Page) -> Option<WhyQuestion> {
    let (asker, time) = ((page, moment.at), recording.start + moment.at);
    let question = WhyQuestion { asker, before: Vec::new(), after: Vec::new(), topic: Topic::Nothing, time };
    let mut teller = Storyteller { recording, moment, duration, question };
    match page {
        Page::Pods(Among::Node(node)) => teller.question.topic = Topic::Volumes(node),
        Page::Why(Subject::Node(node)) => teller.node(node),
        Page::Why(Subject::Pod(pod)) => teller.pod(pod),
        Page::Why(Subject::Workload(workload)) => teller.workload(workload),
        Page::Why(Subject::Decision(decision)) => teller.decision(decision),
        _ => return None,
    }
    Some(teller.question)
}

pub fn of_binding(fleet: &FleetRecording, id: BindingId, duration: Span) -> WhyQuestion {
    let at = fleet.state.total.elapsed;
    let before = fleet.picture.bindings.get(id).map_or("This binding does not exist yet.".to_owned(), |it| {
        let (facts, homes) = (&it.facts, shares(&Placed::from(&*it.facts).clusters));
        format!("{} runs {} of its {} replicas. Its clusters: {homes}.", facts.name, it.running, facts.desired)
    });
    let story = fleet.log.iter().filter(|(about, it)| *about == Some(id) && it.seconds <= at).map(|(_, it)| {
        let cluster = names(it).nth(1).map(|name| format!(" from {name}")).unwrap_or_default();
        format!("{} {}{cluster}: {}", words::clock(it.seconds, duration), it.action, it.reason)
    });
    let (asker, time) = ((Page::Why(Subject::Binding(id)), at), fleet.picture.start + at);
    WhyQuestion {
        asker,
        before: vec![before.into()],
        after: story.map(Prose::from).collect(),
        topic: Topic::Binding(id),
        time,
    }
}

impl Storyteller<'_> {
    fn say(&mut self, paragraph: impl Into<Prose>) {
        self.question.before.push(paragraph.into());
    }

    fn tell(&self, index: usize) -> Prose {
        let Some(it) = self.recording.decision(index) else { return Prose::default() };
        let signed = |price: Price| words::signed(price.as_f64(), words::price);
        let cost = match (it.saving, it.cost_change) {
            (Some(saving), _) => format!("; {} an hour once it is through", signed(-saving)),
            (None, Price::ZERO) => String::new(),
            (None, change) => format!("; {} an hour", signed(change)),
        };
        let joint = if let Change::Command(_) = self.recording.change(index) { ", " } else { " on " };
        let named = names(&it).zip(self.objects_of(index)).map(|(name, object)| Prose::naming(object, name));
        let objects = Prose::join(&Vec::from_iter(named), joint);
        let (at, actor, action) = (words::clock(it.seconds, self.duration), actor(&it), it.action);
        let reason = match self.recording.change(index) {
            Change::Event(event) => self.event(event),
            _ => it.reason.as_str().into(),
        };
        let gap = if objects.text.is_empty() { "" } else { " " };
        prose!("{at} {actor}: {action}{gap}{} ({}{cost})", objects, reason)
    }

    fn event(&self, event: &EventFacts) -> Prose {
        let picture = &self.recording.latest;
        let name = |object| match object {
            ObjectRef::Node(id) => picture.nodes[id].facts.name.to_string(),
            ObjectRef::Pod(id) => picture.pod_name(id),
            ObjectRef::Workload(id) => sheets::workloads::name(&picture.workloads[id]),
        };
        let mentions = event.object.map(|object| Mention { name: name(object), object });
        Prose { text: event.words.clone(), mentions: mentions.into_iter().collect() }
    }

    /// In the order in which the log names them.
    fn objects_of(&self, index: usize) -> Vec<ObjectRef> {
        match *self.recording.change(index) {
            Change::PodBound(pod, _) | Change::PodUnschedulable(pod) | Change::PodStopping(pod, _) => {
                let node = self.recording.latest.pods[pod].node.map(ObjectRef::Node);
                [ObjectRef::Pod(pod)].into_iter().chain(node).collect()
            }
            Change::NodeAdded(node, ..) | Change::NodeGone(node, _) | Change::DrainBegun(node, _) => {
                vec![ObjectRef::Node(node)]
            }
            Change::Scaled(id, _) | Change::HeldBack(id, _) => vec![ObjectRef::Workload(id)],
            Change::Command(ref command) => command.nodes.iter().copied().map(ObjectRef::Node).collect(),
            _ => Vec::new(),
        }
    }

    /// Of the first decisions, those that `is_about` picks.
    fn story(&mut self, until: usize, is_about: impl Fn(&Change) -> bool) {
        let past = (0..until).filter(|&it| is_about(self.recording.change(it)));
        self.question.after = past.map(|index| self.tell(index)).collect();
    }

    fn node(&mut self, id: NodeId) {
        self.story(self.recording.decided(self.moment.at), |change| concerns(change, id));
        match self.moment.picture.nodes.get(id) {
            None => self.say("This node has not been launched yet."),
            Some(node) if node.until.is_some() => {
                self.say(prose!("{} is gone by now.", Prose::naming(ObjectRef::Node(id), node.facts.name)));
                self.removal(id, self.recording.decided(self.moment.at));
            }
            Some(_) => self.question.topic = Topic::Node(id),
        }
    }

    fn pod(&mut self, id: PodId) {
        self.story(self.recording.decided(self.moment.at), |change| {
            matches!(change, Change::PodBound(pod, _) | Change::PodUnschedulable(pod) | Change::PodStopping(pod, _) if *pod == id)
        });
        let picture = &self.moment.picture;
        let name = || Prose::naming(ObjectRef::Pod(id), picture.pod_name(id));
        match picture.pods.get(id).map(|pod| pod.phase) {
            None => self.say("This pod has not been made yet."),
            Some(Phase::Pending | Phase::Running) => self.question.topic = Topic::Pod(id),
            Some(Phase::Terminating) => self.say(prose!("{} is stopping.", name())),
            Some(Phase::Finished | Phase::Gone) => self.say(prose!("{} has ended.", name())),
        }
    }

    /// Of its pods, one that waits for a node is the one of interest.
    fn workload(&mut self, id: WorkloadId) {
        let picture = &self.moment.picture;
        let Some(workload) = picture.workloads.get(id) else { return self.say("This workload does not exist yet.") };
        let (name, running, pending) = (sheets::workloads::name(workload), workload.running, workload.pending);
        self.say(prose!(
            "{} has {running} running and {pending} pending.",
            Prose::naming(ObjectRef::Workload(id), name)
        ));
        let active = picture.pods.iter().filter(|it| matches!(it.1.phase, Phase::Pending | Phase::Running));
        let pod = active.filter(|it| it.1.facts.workload == Some(id)).min_by_key(|it| it.1.node.is_some());
        pod.into_iter().for_each(|pod| self.pod(pod.0));
        self.question.topic = Topic::Workload(id, pod.map(|(pod, _)| pod));
    }

    fn decision(&mut self, index: usize) {
        let (recording, at) = (self.recording, self.recording.log[index].at);
        self.say(self.tell(index));
        self.question.time = recording.start + at;
        let events = &recording.events[..recording.events.partition_point(|event| event.0 <= at)];
        if let Some(&(when, _)) = events.last().filter(|_| !matches!(recording.change(index), Change::Event(_))) {
            let latest = &events[events.partition_point(|event| event.0 < when)..];
            let latest = Prose::some_of(&Vec::from_iter(latest.iter().map(|(_, event)| self.event(event))));
            let when = words::clock(when, self.duration);
            self.say(prose!("The scenario's latest event, at {when}: {}.", latest));
        }
        match *recording.change(index) {
            Change::Command(ref command) => {
                command.nodes.first().into_iter().for_each(|&node| self.just_before(index, Topic::Node(node)))
            }
            Change::NodeGone(node, _) | Change::DrainBegun(node, _) => self.removal(node, index),
            Change::NodeAdded(node, _, Origin::Replacement(_)) => self.replacement(node, index),
            Change::NodeAdded(node, _, Origin::Provisioned(_) | Origin::ScaledUp(1..)) => self.launch(node, index),
            Change::PodStopping(pod, PodCause::Drained(NodeCause::Disrupted(_) | NodeCause::ScaledDown)) => {
                recording.latest.pods[pod].node.into_iter().for_each(|node| self.removal(node, index))
            }
            Change::Scaled(id, _) | Change::HeldBack(id, _) => self.question.topic = Topic::Workload(id, None),
            Change::PodStopping(pod, _) => self.just_before(index, Topic::Pod(pod)),
            Change::PodBound(pod, _) | Change::PodUnschedulable(pod) => self.question.topic = Topic::Pod(pod),
            _ => {}
        }
    }

    fn just_before(&mut self, index: usize, topic: Topic) {
        let at = self.recording.log[index].at;
        self.say(format!("As things stood just before {}:", words::clock(at, self.duration)));
        (self.question.topic, self.question.time) = (topic, self.recording.start + at - Span::micros(1));
    }

    /// An autoscaler's reasons are those of when it chose the node, some time before decision `until`.
    fn removal(&mut self, node: NodeId, until: usize) {
        let chose = |&it: &usize| match self.recording.change(it) {
            Change::Command(command) => command.nodes.contains(&node),
            other => *other == Change::DrainBegun(node, NodeCause::ScaledDown),
        };
        let until = self.recording.log.get(until).map_or(until, |it| self.recording.decided(it.at));
        if let Some(command) = (0..until).rfind(chose) {
            self.just_before(command, Topic::Node(node));
        }
    }

    fn replacement(&mut self, node: NodeId, index: usize) {
        let replaced = (0..self.recording.decided(self.recording.log[index].at)).rev().find_map(|it| {
            let Change::Command(command) = self.recording.change(it) else { return None };
            command.nodes.first().filter(|_| command.replacements.contains(&node))
        });
        replaced.into_iter().for_each(|&old| self.just_before(index, Topic::Node(old)));
    }

    /// The journal does not say for which pods Karpenter planned a node, but it tells which waited and which came.
    fn launch(&mut self, node: NodeId, index: usize) {
        let recording = self.recording;
        let is_ordinary = |pod: &PodId| recording.latest.pods[*pod].facts.role != Role::Daemon;
        let waited = || {
            (0..index).rev().filter_map(|it| match *recording.change(it) {
                Change::PodUnschedulable(pod) => Some(pod).filter(is_ordinary),
                _ => None,
            })
        };
        let came = |pod: &PodId| recording.latest.pods[*pod].node == Some(node);
        self.story(recording.log.len(), |change| concerns(change, node));
        if let Some(pod) = waited().find(came).or_else(|| waited().next()) {
            let fate = if came(&pod) { "and lands on it" } else { "but in the end it goes elsewhere" };
            let name = Prose::naming(ObjectRef::Pod(pod), recording.latest.pod_name(pod));
            self.say(prose!("{} is one of the pods that found no place, {fate}.", name));
            self.just_before(index, Topic::Pod(pod));
        }
    }
}

fn concerns(change: &Change, id: NodeId) -> bool {
    match change {
        Change::NodeAdded(node, ..) | Change::NodeGone(node, _) | Change::DrainBegun(node, _) => *node == id,
        Change::Command(command) => command.nodes.contains(&id) || command.replacements.contains(&id),
        _ => false,
    }
}
