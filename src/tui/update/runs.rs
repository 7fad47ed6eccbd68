//! Making, switching and dropping forks, and the news of the work that is under way.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::input::Variant;
use crate::input::events::WrittenEvent;
use crate::study::checkpoints::Checkpoints;
use crate::tui::app::App;
use crate::tui::counter::Counter;
use crate::tui::dialog::{Dialog, Step};
use crate::tui::keys::KeyAction;
use crate::tui::pane::{Page, Pane};
use crate::tui::track::{AdviceState, RunId, Track};
use crate::tui::work::files::{FileContent, Order, WriteOutcome};
use crate::tui::work::{About, News, WorkItem};

fn listed(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ")
}

impl App {
    /// Of the run that is shown. An event that has no later time of its own happens at the cursor.
    pub(super) fn fork(&mut self, title: String, events: Vec<WrittenEvent>) {
        let (parent, cursor, id) = (self.run(), self.clock.cursor, self.forks_made + 1);
        let title = parent.member.map_or_else(|| title.clone(), |member| format!("in {member}, {title}"));
        let placed = |event: WrittenEvent| WrittenEvent { at: event.at.max(cursor), member: parent.member, ..event };
        let variant = Variant::of_events(events.into_iter().map(placed)).named(&title);
        let (request, wanted, shown) = (parent.request.with(variant.clone()), Arc::new(()), parent.past.member);
        let checkpoints = Checkpoints::of_fork(parent.past.checkpoints.clone(), variant);
        let of_parent = self.runs.iter().filter(|track| track.id == parent.id);
        let mut tracks = Vec::from_iter(of_parent.map(|track| track.fork(id, &request, &checkpoints, &wanted)));
        tracks.iter_mut().for_each(|track| track.changes.push((cursor, title.clone())));
        let place = self.runs.len() + tracks.iter().position(|track| track.past.member == shown).unwrap_or(0);
        self.runs.extend(tracks);
        self.jobs.push((id, WorkItem::Simulate(checkpoints, Arc::downgrade(&wanted))));
        self.forks_made = id;
        self.dialogs.clear();
        self.switch(place);
        self.show_view(Page::Overview);
    }

    /// What was opened goes, as the runs do not have the same nodes and pods.
    pub(super) fn switch(&mut self, to: usize) {
        let was_fleet = self.shown_fleet().is_some();
        self.shown = to;
        self.opened.clear();
        self.asked = None;
        if self.shown_fleet().is_some() != was_fleet {
            let (pages, view) = if was_fleet { (Page::VIEWS, 0) } else { (Page::FLEET_VIEWS, 1) };
            (self.views, self.view) = (pages.iter().map(|&page| Pane::from(page)).collect(), view);
        }
        self.views.iter_mut().for_each(|pane| pane.list.outdate());
    }

    /// If it is shown, the same cluster in the run before it is shown instead.
    pub(super) fn drop_fork(&mut self, id: RunId) {
        let dropped = self.runs.iter().find(|track| track.id == id);
        self.notice = dropped.map(|track| format!("Dropped {}.", track.run_name()));
        if self.run().id == id {
            let earlier = self.runs[..self.shown].iter().rposition(|it| it.past.member == self.run().past.member);
            self.dialogs.clear();
            self.switch(earlier.unwrap_or(0));
        }
        self.shown -= self.runs[..self.shown].iter().filter(|track| track.id == id).count();
        self.runs.retain(|track| track.id != id);
    }

    pub(super) fn advise(&mut self) {
        self.dialogs.clear();
        self.show_view(Page::Findings);
        let run = &mut self.runs[self.shown];
        if let AdviceState::Unasked = run.advice {
            let progress = Arc::new(Counter::default());
            self.jobs.push((run.id, WorkItem::Advise(run.request.clone().into(), progress.clone())));
            run.advice = AdviceState::Sought(progress);
        }
    }

    fn tracks_of(&mut self, id: RunId) -> impl Iterator<Item = &mut Track> {
        self.runs.iter_mut().filter(move |track| track.id == id)
    }

    pub fn hear(&mut self, (id, news): About<News>) {
        let index = self.runs.iter().position(|run| run.id == id);
        match (news, index.map(|index| &mut self.runs[index])) {
            (News::WriteOutcome(order, written), _) => self.hear_of_file(id, *order, written),
            (_, None) => {}
            (News::Began(run), Some(_)) => self.tracks_of(id).for_each(|track| track.begin(&run)),
            (News::Recorded(mut batch), Some(_)) => self.tracks_of(id).for_each(|track| track.extend(&mut batch)),
            (News::Finished(finished), Some(_)) => {
                self.tracks_of(id).for_each(|track| track.finished = Some(finished.clone()))
            }
            (News::Advised(Ok(trials)), Some(run)) => {
                self.notice = Some(format!(
                    "The search for savings in {} is done; {} shows them.",
                    run.name(),
                    KeyAction::View(6).key()
                ));
                run.advice = AdviceState::Given(trials);
                self.notice.take_if(|_| self.views[self.view].page == Page::Findings);
            }
            (News::Advised(Err(error)), Some(run)) => {
                run.advice = AdviceState::Unasked;
                self.interrupt(Dialog::Failure("The search for savings failed", format!("{error:#}")));
            }
            (News::Failed(cause), Some(_)) => {
                if id > 0 {
                    self.drop_fork(id);
                }
                self.notice = None;
                self.interrupt(Dialog::Failure("It cannot be run", cause));
            }
            (News::Answered(answer), Some(_)) => {
                self.asked.take_if(|asked| *asked == (id, answer.asker));
                let is_shown = (self.run().id, self.run().past.member) == (id, answer.member);
                let asker = self.opened.iter_mut().rfind(|pane| pane.page == answer.asker.0);
                if let Some(pane) = asker.filter(|_| is_shown) {
                    if let Page::Why(_) = pane.page {
                        pane.list.place = pane.list.place.min(answer.links.len().saturating_sub(1));
                    }
                    pane.answer = Some(answer);
                    pane.list.outdate();
                }
            }
        }
    }

    fn hear_of_file(&mut self, id: RunId, order: Order, written: Result<WriteOutcome>) {
        self.files_under_way -= 1;
        self.notice = None;
        match written {
            Ok(WriteOutcome::Done(paths)) => {
                self.notice = Some(format!("Wrote {}.", listed(&paths)));
                let is_scenario = matches!(order.content, FileContent::Scenario(_));
                self.tracks_of(id).for_each(|track| track.is_saved |= is_scenario);
            }
            Ok(WriteOutcome::InTheWay(paths)) => {
                let again = Step::Write(id, Order { may_overwrite: true, ..order }.into());
                self.interrupt(Dialog::Confirm(format!("Overwrite {}?", listed(&paths)), again));
            }
            Err(error) => self.interrupt(Dialog::Failure("Nothing was written", format!("{error:#}"))),
        }
    }
}
