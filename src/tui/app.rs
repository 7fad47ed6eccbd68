//! All that the screen shows.

use std::cell::RefCell;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::clock::Clock;
use super::dialog::Dialog;
use super::fleet::FleetRecording;
use super::keys::KeyAction;
use super::pane::{Among, Page, Pane, Subject};
use super::sheets::{self, Sheet};
use super::track::{AdviceState, RunId, Track};
use super::work::{About, WorkItem};
use crate::cluster::MemberId;
use crate::input::{Loaded, Request};
use crate::objects::Span;
use crate::study::checkpoints::Checkpoints;
use crate::study::run::Run;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Browsing,
    /// Letters go to the filter.
    Filtering,
    /// The mouse holds the cursor of a time axis that lies there.
    Dragging(Rect),
    Quitting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    Zone,
    Pool,
}

/// What a click does.
#[derive(Clone, Copy)]
pub enum ClickTarget {
    Key(KeyAction),
    RowIndex(usize),
    Heading(usize),
    TimeAxis,
}

pub struct App {
    /// Those of the baseline, and then those of each fork.
    pub runs: Vec<Track>,
    /// Of `runs`.
    pub shown: usize,
    pub forks_made: RunId,
    pub clock: Clock,

    pub views: Vec<Pane>,
    /// Of `views`.
    pub view: usize,
    /// What has been opened from it, the latest last.
    pub opened: Vec<Pane>,
    pub shows_all_decisions: bool,
    /// How the chart of cost is divided.
    pub stack: Option<Stack>,
    pub mode: Mode,
    /// Each led to the next, and the last is shown.
    pub dialogs: Vec<Dialog>,
    /// It shows until the next key.
    pub notice: Option<String>,
    pub has_colour: bool,

    /// For whoever runs the threads to take.
    pub jobs: Vec<About<WorkItem>>,
    /// The question that is being answered.
    pub asked: Option<About<(Page, Span)>>,
    pub files_under_way: usize,
    /// Only drawing knows where things are, so it leaves that here. The last is on top.
    pub targets: RefCell<Vec<(Rect, ClickTarget)>>,
}

impl App {
    /// `loaded` is what `request` loads to.
    pub fn new(request: Request, loaded: Loaded) -> Self {
        let views = if loaded.fleet.karmada.is_some() { Page::FLEET_VIEWS } else { Page::VIEWS };
        let (clock, run) = (Clock::new(loaded.spec.duration, loaded.spec.step), Run::new(loaded).keeping_gone_pods());
        let checkpoints = Checkpoints::new(run.clone());
        let runs = Track::all(&request, run.fleet(), run.spec(), &checkpoints);
        let job = WorkItem::Simulate(checkpoints, Arc::downgrade(&runs[0].wanted));
        Self {
            clock,
            jobs: vec![(0, job)],
            runs,
            shown: 0,
            forks_made: 0,
            views: views.iter().map(|&page| page.into()).collect(),
            view: usize::from(run.fleet().karmada.is_some()),
            opened: Vec::new(),
            shows_all_decisions: false,
            stack: None,
            mode: Mode::Browsing,
            dialogs: Vec::new(),
            notice: None,
            has_colour: true,
            asked: None,
            files_under_way: 0,
            targets: RefCell::default(),
        }
    }

    pub fn run(&self) -> &Track {
        &self.runs[self.shown]
    }

    /// The tracks of the shown cluster or fleet: in the baseline, and then in each fork.
    pub fn counterparts(&self) -> impl DoubleEndedIterator<Item = &Track> {
        self.runs.iter().filter(|track| track.past.member == self.run().past.member)
    }

    /// The track that the charts lay beside the shown one: the baseline's, or else the latest fork's.
    pub fn rival(&self) -> Option<&Track> {
        let mut others = self.counterparts().filter(|track| track.id != self.run().id);
        if self.run().is_fork() { others.next() } else { others.next_back() }
    }

    /// Unless one of its members is open.
    pub fn shown_fleet(&self) -> Option<&FleetRecording> {
        self.run().fleet.as_ref()
    }

    /// The place of a track of the shown run. `None` stands for a fleet as a whole.
    pub fn place_of(&self, member: Option<MemberId>) -> Option<usize> {
        self.runs.iter().position(|track| (track.id, track.past.member) == (self.run().id, member))
    }

    pub fn pane(&self) -> &Pane {
        self.opened.last().unwrap_or(&self.views[self.view])
    }

    pub fn pane_mut(&mut self) -> &mut Pane {
        self.opened.last_mut().unwrap_or(&mut self.views[self.view])
    }

    /// Whether the simulation has come as far as the cursor.
    pub fn is_known(&self) -> bool {
        self.run().recording.has(self.clock.cursor)
    }

    pub fn is_moving(&self) -> bool {
        self.clock.is_playing && self.run().recording.reached > Some(self.clock.cursor)
    }

    /// Whether the screen counts something that sends no news.
    pub fn is_counting(&self) -> bool {
        self.pane().page == Page::Findings && matches!(self.run().advice, AdviceState::Sought(_))
    }

    /// The table of the page that is shown.
    pub fn sheet(&self) -> Option<Sheet<'_>> {
        let (run, pane) = (self.run(), self.pane());
        Some(match pane.page {
            Page::Findings => sheets::findings::sheet(run),
            Page::Decisions => {
                let Clock { cursor, duration, .. } = self.clock;
                sheets::decisions::sheet(&run.recording, cursor, duration, self.shows_all_decisions)
            }
            Page::Karmada => sheets::fleet::log(self.shown_fleet()?, self.clock.cursor, self.clock.duration),
            Page::Overview | Page::Why(_) => return None,
            _ if !self.is_known() => return None,
            Page::Clusters => sheets::fleet::clusters(self.shown_fleet()?),
            Page::Bindings => sheets::fleet::bindings(self.shown_fleet()?),
            Page::Zones => sheets::zones::sheet(&run.moment),
            Page::Nodes => sheets::nodes::sheet(&run.moment),
            Page::Workloads => sheets::workloads::sheet(&run.moment),
            Page::Cost => sheets::cost::sheet(&run.moment, run.results(), run.outline.as_ref()),
            Page::Pods(among) => {
                sheets::pods::sheet(&run.moment, among, pane.answer.as_ref().map_or(&[], |it| &it.volumes))
            }
        })
    }

    /// The selected row, or the selected name in an explanation.
    pub fn selected(&self) -> Option<Subject> {
        let pane = self.pane();
        match pane.page {
            Page::Why(_) => pane.answer.as_ref()?.links.get_index(pane.list.place).map(|link| *link.1),
            _ => (self.sheet()?.subject)(pane.list.selected()?),
        }
    }

    /// What the page is about, or else what is selected on it.
    pub fn at_hand(&self) -> Option<Subject> {
        match self.pane().page {
            Page::Why(subject) => Some(subject),
            Page::Pods(Among::Node(node)) => Some(Subject::Node(node)),
            Page::Pods(Among::Workload(workload)) => Some(Subject::Workload(workload)),
            _ => self.selected(),
        }
    }

    pub fn offer(&self, area: Rect, target: ClickTarget) {
        self.targets.borrow_mut().push((area, target));
    }
}
