//! What the keys do while no dialog is open.

use crate::cluster::Price;
use crate::objects::Span;
use crate::tui::app::{App, Mode, Stack};
use crate::tui::dialog::{Dialog, Export, PromptPurpose, Step};
use crate::tui::forks::Choosing;
use crate::tui::keys::KeyAction;
use crate::tui::pane::{Among, Page, Pane, Subject};
use crate::tui::recording::Levels;
use crate::tui::scroll::Movement;
use crate::tui::track::AdviceState;

fn cycle(from: usize, by: isize, count: usize) -> usize {
    (from as isize + by).rem_euclid(count as isize) as usize
}

impl App {
    pub(super) fn browse(&mut self, action: KeyAction) {
        let (is_fleet, is_member) = (self.shown_fleet().is_some(), self.run().member.is_some());
        let clock = &mut self.clock;
        match action {
            KeyAction::Pending if is_fleet => {
                self.notice = Some(format!("Open a cluster to see its pods; {} lists them.", KeyAction::View(1).key()))
            }
            KeyAction::View(view) if view >= self.views.len() => {}
            KeyAction::PlayOrPause => clock.play_or_pause(),
            KeyAction::Step(by) => clock.step(by),
            KeyAction::Leap(by) => clock.leap(by),
            KeyAction::ToBeginning => clock.go(Span::ZERO),
            KeyAction::ToEnd => clock.go(clock.duration),
            KeyAction::Speed(by) => clock.change_speed(by),
            KeyAction::Zoom(by) => clock.zoom(by > 0),
            KeyAction::ToTime => {
                let advice = "Since the beginning, as 90m or 07:30, or an RFC 3339 time.";
                self.dialogs.push(Dialog::prompt("Go to".into(), PromptPurpose::Time, String::new(), advice));
            }
            KeyAction::ToDecision(by) => self.go_to_decision(by),
            KeyAction::ToPeakCost => self.go_to_peak("peak of cost", |it| it.cost_per_hour),
            KeyAction::ToWorstSkew => self.go_to_peak("worst skew", |it| it.max_skew),
            KeyAction::View(view) => self.show(view),
            KeyAction::Cycle(by) => self.show(cycle(self.view, by, self.views.len())),
            KeyAction::Pending if self.pane().page == Page::Pods(Among::Pending) => {}
            KeyAction::Pending => self.opened.push(Page::Pods(Among::Pending).into()),
            KeyAction::Filter if self.pane().page.is_table() => self.mode = Mode::Filtering,
            KeyAction::Filter => {}
            KeyAction::Stack => {
                self.stack = self.stack.map_or(Some(Stack::Zone), |by| (by == Stack::Zone).then_some(Stack::Pool));
                self.show_view(Page::Overview);
            }
            KeyAction::AllDecisions => {
                self.shows_all_decisions ^= self.pane().page == Page::Decisions;
                self.pane_mut().list.outdate();
            }
            KeyAction::Switch(by) if self.rival().is_some() => {
                let places = (0..self.runs.len()).filter(|&at| self.runs[at].past.member == self.run().past.member);
                let places = Vec::from_iter(places);
                self.switch(places[cycle(places.partition_point(|&at| at < self.shown), by, places.len())])
            }
            KeyAction::Switch(_) if self.runs.len() == 1 => {
                self.notice = Some("There is no fork yet; f makes one.".into())
            }
            KeyAction::Switch(by) => self.switch(cycle(self.shown, by, self.runs.len())),
            KeyAction::Save | KeyAction::DropFork if !self.run().is_fork() => {
                self.notice = Some("This is the baseline; f forks it, and b switches to a fork.".into())
            }
            KeyAction::Save => self.proceed(Step::Name(Export::Scenario)),
            KeyAction::DropFork if self.run().is_saved => self.proceed(Step::Drop),
            KeyAction::DropFork => self
                .dialogs
                .push(Dialog::Confirm(format!("Drop {}, which is not saved?", self.run().run_name()), Step::Drop)),
            KeyAction::Export => self.offer_exports(),
            KeyAction::Help => self.dialogs.push(Dialog::Help(Default::default())),
            KeyAction::Back if !self.opened.is_empty() && self.is_filter_given() => _ = self.opened.pop(),
            KeyAction::Back if !self.pane().list.filter.is_empty() => self.pane_mut().list.filter.clear(),
            KeyAction::Back if is_member && self.opened.is_empty() => self.switch(self.place_of(None).unwrap_or(0)),
            KeyAction::Back => self.view = self.opened.pop().map_or(0, |_| self.view),
            KeyAction::Quit => self.quit(),
            KeyAction::Go(_)
            | KeyAction::Open
            | KeyAction::Why
            | KeyAction::Sort(_)
            | KeyAction::Reverse
            | KeyAction::Fork => {
                self.settle();
                self.act_on_rows(action);
            }
        }
    }

    /// Whether the page was opened for the rows that its filter picks.
    fn is_filter_given(&self) -> bool {
        matches!(self.pane().page, Page::Nodes | Page::Workloads)
    }

    /// These need the rows as they are at the cursor.
    pub(super) fn act_on_rows(&mut self, action: KeyAction) {
        match action {
            KeyAction::Go(by) if matches!(self.pane().page, Page::Why(_)) => self.read_on(by),
            KeyAction::Go(by) => {
                self.pane_mut().list.go(by);
                self.lead_the_cursor();
            }
            KeyAction::Sort(by) => self.with_sheet(|list, sheet| {
                let count = sheet.columns.len();
                let column =
                    list.sort_of(sheet).map_or(if by > 0 { 1 } else { count - 1 }, |it| cycle(it.column, by, count));
                list.sort_by(column, sheet);
            }),
            KeyAction::Reverse => {
                self.with_sheet(|list, sheet| list.sort_by(list.sort_of(sheet).map_or(0, |it| it.column), sheet))
            }
            KeyAction::Fork if self.is_known() => self.proceed(Step::Choose(Choosing::Change(self.at_hand()))),
            KeyAction::Fork => self.notice = Some("The simulation has not come this far yet.".into()),
            KeyAction::Open if !matches!(self.pane().page, Page::Why(_) | Page::Overview) => {
                self.selected().into_iter().for_each(|subject| self.open(subject))
            }
            _ => self.explain(),
        }
    }

    pub(super) fn show(&mut self, view: usize) {
        self.view = view;
        self.opened.clear();
    }

    fn open(&mut self, subject: Subject) {
        let filtered = |page: Page, filter: String| {
            let mut pane = Pane::from(page);
            pane.list.filter = filter;
            pane
        };
        match subject {
            Subject::Node(node) => self.opened.push(Page::Pods(Among::Node(node)).into()),
            Subject::Workload(workload) => self.opened.push(Page::Pods(Among::Workload(workload)).into()),
            Subject::Nodes(word) => self.opened.push(filtered(Page::Nodes, word.to_string())),
            Subject::Namespace(name) => self.opened.push(filtered(Page::Workloads, format!("{name}/"))),
            Subject::Pod(_) | Subject::Decision(_) | Subject::Binding(_) => self.explain(),
            Subject::Member(id) => match self.place_of(Some(id)) {
                Some(run) => self.switch(run),
                None => {
                    self.notice = Some("It is known only by its summary; give it a snapshot to look inside.".into())
                }
            },
            Subject::Search => self.proceed(Step::Advise),
            Subject::Time(at) => {
                self.clock.go(at);
                self.show_view(Page::Decisions);
            }
            Subject::Recommendation(index) => {
                let AdviceState::Given(all) = &self.run().advice else { return };
                self.proceed(Step::Fork(all[index].title.clone(), all[index].variant.as_events()));
            }
        }
    }

    pub(super) fn show_view(&mut self, page: Page) {
        self.show(self.views.iter().position(|view| view.page == page).unwrap_or(0));
    }

    /// On the overview, the question is why the cost last changed.
    fn explain(&mut self) {
        self.clock.pause();
        if self.shown_fleet().is_some() {
            return match self.selected() {
                Some(it @ Subject::Binding(_)) => self.opened.push(Page::Why(it).into()),
                _ => self.notice = Some("Select a binding to ask why, or open a cluster.".into()),
            };
        }
        let recording = &self.run().recording;
        let past = &recording.log[..recording.decided(self.clock.cursor)];
        let subject = match self.pane().page {
            Page::Overview => past.iter().rposition(|it| it.cost_change != Price::ZERO).map(Subject::Decision),
            _ => self.selected().or(self.at_hand().filter(|&it| Page::Why(it) != self.pane().page)),
        };
        match subject {
            Some(it @ (Subject::Node(_) | Subject::Pod(_) | Subject::Workload(_) | Subject::Decision(_))) => {
                self.opened.push(Page::Why(it).into())
            }
            None if self.pane().page == Page::Overview => {
                self.notice = Some("No node has come or gone by now; n goes to the next decision.".into())
            }
            _ => self.notice = Some("Select a node, a pod, a workload or a decision to ask why.".into()),
        }
    }

    /// From name to name while the next is in sight, and otherwise through the text.
    fn read_on(&mut self, by: Movement) {
        let Pane { list, link_lines, .. } = self.pane_mut();
        let (lines, next) = (link_lines.get_mut(), list.scroll.row_after(list.place, by));
        match lines.get(next) {
            Some(line)
                if matches!(by, Movement::Rows(_)) && next != list.place && list.scroll.shown().contains(line) =>
            {
                list.place = next
            }
            _ => {
                list.scroll.shift(by);
                let shown = list.scroll.shown();
                if lines.get(list.place).is_some_and(|line| !shown.contains(line))
                    || lines.get(next).is_some_and(|line| shown.contains(line))
                {
                    let in_sight = (0..lines.len()).filter(|&at| shown.contains(&lines[at]));
                    list.place = in_sight.min_by_key(|at| at.abs_diff(next)).unwrap_or(list.place);
                }
            }
        }
    }

    fn go_to_decision(&mut self, by: isize) {
        let (recording, cursor) = (&self.run().recording, self.clock.cursor);
        let (past, later) = recording.log.split_at(recording.decided(cursor));
        let of_karmada = self.shown_fleet().map(|fleet| fleet.log.iter().map(|it| it.1.seconds));
        let found = match (of_karmada, by > 0) {
            (Some(mut times), true) => times.find(|&at| at > cursor),
            (Some(mut times), false) => times.rfind(|&at| at < cursor),
            (None, true) => later.iter().find(|it| it.is_notable).map(|it| it.at),
            (None, false) => past.iter().rfind(|it| it.is_notable && it.at < cursor).map(|it| it.at),
        };
        match found {
            Some(at) => self.clock.go(at),
            None => self.notice = Some(format!("There is no {} decision.", if by > 0 { "later" } else { "earlier" })),
        }
    }

    fn go_to_peak<T: Ord>(&mut self, what: &str, of: fn(&Levels) -> T) {
        self.clock.go(self.run().recording.peak(of).unwrap_or_default());
        if self.run().finished.is_none() {
            self.notice = Some(format!("This is the {what} so far; the simulation goes on."));
        }
    }
}
