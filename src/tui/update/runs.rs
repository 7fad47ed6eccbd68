//! Making, switching and dropping forks, and the news of the work that is under way.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use crate::input::Variant;
use crate::objects::Span;
use crate::tui::app::App;
use crate::tui::counter::Counter;
use crate::tui::dialog::{Dialog, Step};
use crate::tui::pane::{Page, Pane};
use crate::tui::run::{Advice, Run, RunId};
use crate::tui::work::bookmarks::{Bookmarks, Past};
use crate::tui::work::files::{Content, Order, Written};
use crate::tui::work::{About, Job, News};

fn listed(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ")
}

impl App {
    /// Of the run that is shown. An event that has no later time of its own happens at the cursor.
    pub(super) fn fork(&mut self, title: String, mut events: Vec<Value>) {
        let (parent, cursor, id) = (self.run(), self.clock.cursor, self.forks_made + 1);
        for event in &mut events {
            let own = event["at"].as_str().and_then(|at| at.parse::<Span>().ok());
            event["at"] = json!(own.unwrap_or_default().max(cursor));
        }
        let (mut request, mut changes) = (parent.request.clone(), parent.changes.clone());
        let start = parent.recording.start;
        self.dialogs.clear();
        match Variant::new(&title, json!({"events": events})) {
            Ok(variant) => request.changes.push(variant),
            Err(error) => return self.interrupt(Dialog::Failure("It cannot be forked", format!("{error:#}"))),
        }
        changes.push((cursor, title));
        let bookmarks = Bookmarks::new(true);
        self.jobs.push((id, Job::Fork(request.clone().into(), Arc::downgrade(&bookmarks))));
        self.runs.push(Run { changes, is_saved: false, ..Run::new(id, request, start, Past::Alone(bookmarks)) });
        self.forks_made = id;
        self.switch(self.runs.len() - 1);
        self.show_view(Page::Overview);
    }

    /// What was opened goes, as the runs do not have the same nodes and pods.
    pub(super) fn switch(&mut self, to: usize) {
        let was_fleet = self.shown_fleet().is_some();
        self.shown = to;
        self.opened.clear();
        if self.shown_fleet().is_some() != was_fleet {
            let (pages, view) = if was_fleet { (Page::VIEWS, 0) } else { (Page::FLEET_VIEWS, 1) };
            (self.views, self.view) = (pages.iter().map(|&page| Pane::from(page)).collect(), view);
        }
        self.views.iter_mut().for_each(|pane| pane.list.outdate());
    }

    pub(super) fn drop_fork(&mut self, index: usize) {
        self.notice = Some(format!("Dropped {}.", self.runs.remove(index).name()));
        if self.shown == index {
            self.dialogs.clear();
            self.switch(index - 1);
        } else if self.shown > index {
            self.shown -= 1;
        }
    }

    pub(super) fn advise(&mut self) {
        self.dialogs.clear();
        self.show_view(Page::Findings);
        let run = &mut self.runs[self.shown];
        if let Advice::Unasked = run.advice {
            let progress = Arc::new(Counter::default());
            self.jobs.push((run.id, Job::Advise(run.request.clone().into(), progress.clone())));
            run.advice = Advice::Sought(progress);
        }
    }

    pub fn hear(&mut self, (id, news): About<News>) {
        let index = self.runs.iter().position(|run| run.id == id);
        match (news, index.map(|index| &mut self.runs[index])) {
            (News::Written(order, written), _) => self.hear_of_file(id, *order, written),
            (_, None) => {}
            (News::OfFleet(stretch), Some(_)) => self.fleet.iter_mut().for_each(|it| it.extend(&stretch)),
            (News::Loaded(outline), Some(run)) => run.outline = Some(outline),
            (News::Recorded(stretch), Some(run)) => run.recording.extend(stretch),
            (News::Finished(report), Some(run)) => run.report = Some(report),
            (News::Advised(Ok(trials)), Some(run)) => {
                self.notice = Some(format!("The search for savings in {} is done; 7 shows them.", run.name()));
                run.advice = Advice::Given(trials);
                self.notice.take_if(|_| self.views[self.view].page == Page::Findings);
            }
            (News::Advised(Err(error)), Some(run)) => {
                run.advice = Advice::Unasked;
                self.interrupt(Dialog::Failure("The search for savings failed", format!("{error:#}")));
            }
            (News::Failed(cause), Some(_)) => {
                index.into_iter().filter(|&index| index > 0).for_each(|index| self.drop_fork(index));
                self.notice = None;
                self.interrupt(Dialog::Failure("It cannot be run", cause));
            }
            (News::Answered(answer), Some(_)) => {
                self.asked.take_if(|asked| *asked == (id, answer.asker));
                let asker = self.opened.iter_mut().rfind(|pane| pane.page == answer.asker.0);
                if let Some(pane) = asker.filter(|_| index == Some(self.shown)) {
                    if let Page::Why(_) = pane.page {
                        pane.list.place = pane.list.place.min(answer.links.len().saturating_sub(1));
                    }
                    pane.answer = Some(answer);
                    pane.list.outdate();
                }
            }
        }
    }

    fn hear_of_file(&mut self, id: RunId, order: Order, written: Result<Written>) {
        self.files_under_way -= 1;
        self.notice = None;
        match written {
            Ok(Written::Done(paths)) => {
                self.notice = Some(format!("Wrote {}.", listed(&paths)));
                let is_scenario = matches!(order.content, Content::Scenario(_));
                self.runs.iter_mut().filter(|run| run.id == id).for_each(|run| run.is_saved |= is_scenario);
            }
            Ok(Written::InTheWay(paths)) => {
                let again = Step::Write(id, Order { may_overwrite: true, ..order }.into());
                self.interrupt(Dialog::Confirm(format!("Overwrite {}?", listed(&paths)), again));
            }
            Err(error) => self.interrupt(Dialog::Failure("Nothing was written", format!("{error:#}"))),
        }
    }
}
