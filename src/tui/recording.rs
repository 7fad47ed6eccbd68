//! One cluster's journal so far, with enough pictures along it to show any moment quickly.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::cluster::{JobOutcome, NodeId, Price};
use crate::objects::{Span, Sym, Time};
use crate::report::log::Decision;
use crate::sim::journal::{Change, Entry, EventFacts, Origin};
use crate::sim::picture::{Picture, State};
use crate::study::measures::costs::{Breakdown, Costs};

/// The figures that are charted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levels {
    pub cost_per_hour: Price,
    pub nodes: i64,
    pub pending_pods: i64,
    pub max_skew: u32,
}

/// What the simulation adds to a recording at one time.
#[derive(Default)]
pub struct Stretch {
    pub entries: Vec<Entry>,
    pub pictures: Vec<Picture>,
    pub levels: Vec<(Span, Levels)>,
}

/// A node's price begins or ends.
#[derive(Clone, Copy)]
pub struct PriceChange {
    entry: usize,
    pub at: Span,
    pub zone: Sym,
    pub pool: Sym,
    pub change: Price,
}

/// An entry that is a decision.
#[derive(Clone, Copy)]
pub struct Logged {
    entry: usize,
    pub at: Span,
    pub cost_change: Price,
    /// It is not the everyday coming and going of pods.
    pub is_notable: bool,
}

#[derive(Clone)]
pub struct Recording {
    pub start: Time,
    /// All up to and at this time is recorded.
    pub reached: Option<Span>,
    /// Each holds from its time until the next.
    pub levels: Vec<(Span, Levels)>,
    /// The scenario's.
    pub events: Vec<(Span, Arc<EventFacts>)>,
    pub log: Vec<Logged>,
    pub price_changes: Vec<PriceChange>,
    /// It has taken in every entry, and so knows every name.
    pub latest: Picture,
    entries: Vec<Entry>,
    /// From which a moment is reached by taking in further entries.
    pictures: Vec<Picture>,
}

/// The cluster after all that happened up to and at a time.
pub struct Moment {
    pub at: Span,
    pub entries: usize,
    pub picture: Picture,
    /// Made when a view first needs them, and kept up over small steps forward.
    books: OnceCell<Costs>,
    costs: OnceCell<Breakdown<Price>>,
}

impl Levels {
    pub fn of(&State { cost_per_hour, nodes, pending_pods, max_skew, .. }: &State) -> Self {
        Self { cost_per_hour, nodes, pending_pods, max_skew }
    }

    fn max(self, other: Self) -> Self {
        Self {
            cost_per_hour: self.cost_per_hour.max(other.cost_per_hour),
            nodes: self.nodes.max(other.nodes),
            pending_pods: self.pending_pods.max(other.pending_pods),
            max_skew: self.max_skew.max(other.max_skew),
        }
    }
}

impl Moment {
    pub fn new(start: Time) -> Self {
        Self {
            at: Span::ZERO,
            entries: 0,
            picture: Picture::new(start),
            books: OnceCell::new(),
            costs: OnceCell::new(),
        }
    }

    pub fn state(&self) -> State {
        self.picture.state(self.picture.start + self.at)
    }

    pub fn costs(&self) -> &Breakdown<Price> {
        self.costs
            .get_or_init(|| self.books.get_or_init(|| Costs::of(&self.picture, self.picture.start + self.at)).rates())
    }
}

impl Recording {
    pub fn new(start: Time) -> Self {
        let (levels, events, log, price_changes, entries) = Default::default();
        let pictures = vec![Picture::new(start)];
        Self {
            start,
            reached: None,
            levels,
            events,
            log,
            price_changes,
            latest: Picture::new(start),
            entries,
            pictures,
        }
    }

    pub fn extend(&mut self, Stretch { entries, pictures, levels }: Stretch, reached: Option<Span>) {
        for entry in entries {
            let (at, before) = (entry.at - self.start, self.latest.counts().cost_per_hour);
            if let Change::NodeRevised(id, _) | Change::NodeGone(id, _) = entry.change {
                self.note_price(id, at, -1);
            }
            self.latest.apply(&entry);
            if let Change::NodeRevised(id, _) | Change::NodeAdded(id, ..) = entry.change {
                self.note_price(id, at, 1);
            }
            let cost_change = self.latest.counts().cost_per_hour - before;
            let logged = |is_notable| Logged { entry: self.entries.len(), at, cost_change, is_notable };
            self.log.extend(notability(&entry.change).map(logged));
            if let Change::Event(event) = &entry.change {
                self.events.push((at, event.clone()));
            }
            self.entries.push(entry);
        }
        for point in levels {
            self.levels.pop_if(|last| last.0 == point.0);
            // A fork begins by telling the levels that it has taken over.
            if self.levels.last().is_none_or(|last| last.1 != point.1) {
                self.levels.push(point);
            }
        }
        self.pictures.extend(pictures);
        self.reached = self.reached.max(reached);
    }

    fn note_price(&mut self, id: NodeId, at: Span, sign: i64) {
        let node = &self.latest.nodes[id];
        let (pool, change) =
            (node.facts.owner.unwrap_or("none".into()), node.facts.purchase.price.unwrap_or_default().part(sign, 1));
        self.price_changes.push(PriceChange { entry: self.entries.len(), at, zone: node.zone(), pool, change });
    }

    /// Forgets all that `picture` has not taken in, which is all after `reached`.
    pub fn cut_back(&mut self, reached: Option<Span>, picture: Picture) {
        self.entries.truncate(picture.entries);
        self.log.retain(|logged| logged.entry < picture.entries);
        self.price_changes.retain(|change| change.entry < picture.entries);
        self.pictures.retain(|earlier| earlier.entries <= picture.entries);
        self.levels.retain(|&(at, _)| Some(at) <= reached);
        self.events.retain(|&(at, _)| Some(at) <= reached);
        (self.reached, self.latest) = (reached, picture);
    }

    /// For the recording of a whole fleet, which has only events and so no picture to go by.
    pub fn cut_back_events(&mut self, reached: Option<Span>) {
        let mut picture = Picture::new(self.start);
        let earlier = self.entries.iter().take_while(|entry| Some(entry.at - self.start) <= reached);
        earlier.for_each(|entry| picture.apply(entry));
        self.cut_back(reached, picture);
    }

    pub fn has(&self, at: Span) -> bool {
        self.reached >= Some(at)
    }

    pub fn seek(&self, moment: &mut Moment, at: Span) {
        let wanted = self.entries.partition_point(|entry| entry.at <= self.start + at);
        let nearest = &self.pictures[self.pictures.partition_point(|it| it.entries <= wanted) - 1];
        if moment.entries != wanted {
            moment.costs.take();
        }
        if moment.entries > wanted || moment.entries + nearest.pods.len() < nearest.entries {
            (moment.entries, moment.picture) = (nearest.entries, nearest.clone());
            moment.books.take();
        }
        if 4 * (wanted - moment.entries) > moment.picture.pods.len() {
            moment.books.take();
        }
        for entry in &self.entries[moment.entries..wanted] {
            moment.picture.apply(entry);
            moment.books.get_mut().into_iter().for_each(|books| books.note(entry, &moment.picture));
        }
        (moment.entries, moment.at) = (wanted, at);
    }

    pub fn levels_at(&self, at: Span) -> Option<Levels> {
        self.has(at).then(|| self.highest(at, at))
    }

    /// The highest of each figure from one time until just before another, so that a short spike still shows.
    pub fn highest(&self, from: Span, until: Span) -> Levels {
        let (past, later) = self.levels.split_at(self.levels.partition_point(|point| point.0 <= from));
        let within = later.iter().take_while(|point| point.0 < until);
        past.last().into_iter().chain(within).fold(Levels::default(), |all, point| all.max(point.1))
    }

    /// When a figure first is at its highest.
    pub fn peak<T: Ord>(&self, of: fn(&Levels) -> T) -> Option<Span> {
        self.levels.iter().rev().max_by_key(|point| of(&point.1)).map(|point| point.0)
    }

    /// How many decisions have been taken by then.
    pub fn decided(&self, at: Span) -> usize {
        self.log.partition_point(|it| it.at <= at)
    }

    pub fn change(&self, decision: usize) -> &Change {
        &self.entries[self.log[decision].entry].change
    }

    /// As `run --log` has it.
    pub fn decision(&self, index: usize) -> Option<Decision> {
        let Logged { entry, cost_change, .. } = self.log[index];
        let mut decision = Decision { cost_change, ..Decision::of(&self.entries[entry], &self.latest)? };
        // The latest picture knows the node that the pod found afterwards.
        if let Change::PodUnschedulable(_) = self.change(index) {
            decision.objects.truncate(1);
        }
        Some(decision)
    }
}

/// `None` for a change that is no decision.
fn notability(change: &Change) -> Option<bool> {
    match change {
        Change::NodeAdded(.., origin) => (*origin != Origin::Snapshot).then_some(true),
        Change::Event(_) | Change::Command(_) | Change::NodeGone(..) | Change::DrainBegun(..) => Some(true),
        Change::Scaled(..) | Change::HeldBack(..) => Some(true),
        Change::PodStopping(_, cause) => Some(cause.is_eviction()),
        Change::JobEnded(_, job) => Some(matches!(job.outcome, JobOutcome::Failed(_))),
        Change::PodBound(..) | Change::PodUnschedulable(_) | Change::WorkLost(..) => Some(false),
        _ => None,
    }
}
