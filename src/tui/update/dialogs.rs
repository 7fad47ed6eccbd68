//! Menus, prompts and questions, and the steps that they lead to.

use std::env;
use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};

use super::edit;
use crate::input::ensure_repeatable;
use crate::tui::app::{App, Mode};
use crate::tui::dialog::{Choice, Dialog, Export, PromptPurpose, Step};
use crate::tui::keys::{KeyAction, NO, YES};
use crate::tui::words;
use crate::tui::work::WorkItem;
use crate::tui::work::files::{FileContent, Order};

impl App {
    /// Whether a dialog that reads keys of its own took this one.
    pub(super) fn answer(&mut self, key: KeyEvent) -> bool {
        let typed = key.code.as_char().map(|letter| letter.to_ascii_lowercase());
        match (self.dialogs.last_mut(), typed.map_or(key.code, KeyCode::Char)) {
            (Some(Dialog::Prompt(_)), KeyCode::Enter) => self.submit(),
            (Some(Dialog::Prompt(_) | Dialog::Confirm(..)), KeyCode::Esc)
            | (Some(Dialog::Confirm(..)), KeyCode::Char(NO)) => _ = self.dialogs.pop(),
            (Some(Dialog::Prompt(prompt)), code) => {
                if std::mem::take(&mut prompt.is_suggested) && matches!(code, KeyCode::Char(_)) {
                    prompt.text.clear();
                }
                edit(&mut prompt.text, key);
            }
            (Some(Dialog::Confirm(_, step)), KeyCode::Char(YES)) => {
                let step = step.clone();
                self.dialogs.pop();
                self.proceed(step);
            }
            (Some(Dialog::Confirm(..)), _) => {}
            _ => return false,
        }
        true
    }

    pub(super) fn act_on_dialog(&mut self, action: KeyAction) {
        self.settle();
        match (self.dialogs.last_mut(), action) {
            (Some(Dialog::Help(scroll)), KeyAction::Go(by)) => scroll.shift(by),
            (Some(Dialog::Menu(menu)), KeyAction::Go(by)) => menu.list.go(by),
            (Some(Dialog::Menu(_)), KeyAction::Filter) => self.mode = Mode::Filtering,
            (Some(Dialog::Menu(menu)), KeyAction::Open) => {
                let step = menu.list.selected().map(|row| menu.choices[row].step.clone());
                step.into_iter().for_each(|step| self.proceed(step));
            }
            (_, KeyAction::Quit) => {
                self.dialogs.clear();
                self.quit();
            }
            (_, KeyAction::Back) | (Some(Dialog::Help(_) | Dialog::Failure(..)), KeyAction::Open | KeyAction::Help) => {
                self.dialogs.pop();
            }
            _ => {}
        }
    }

    /// A dialog that comes of itself takes no key that was meant for a filter.
    pub(super) fn interrupt(&mut self, dialog: Dialog) {
        self.mode = if self.mode == Mode::Quitting { self.mode } else { Mode::Browsing };
        self.dialogs.push(dialog);
    }

    /// Asked a second time, it does not ask back.
    pub(super) fn quit(&mut self) {
        let unsaved =
            Vec::from_iter(self.runs.iter().filter(|run| !run.is_saved && run.member.is_none()).map(|run| run.name()));
        let question = match self.dialogs.last() {
            Some(Dialog::Confirm(_, Step::Quit)) => return self.proceed(Step::Quit),
            _ if self.files_under_way > 0 => "A file is still being written. Quit without it?".into(),
            _ if unsaved.is_empty() => return self.proceed(Step::Quit),
            _ => format!(
                "Quit without saving {}? {} saves the fork that is shown.",
                unsaved.join(", "),
                KeyAction::Save.key()
            ),
        };
        self.interrupt(Dialog::Confirm(question, Step::Quit));
    }

    pub(super) fn offer_exports(&mut self) {
        self.clock.pause();
        let at = words::clock(self.clock.cursor, self.clock.duration);
        let exports = [
            ("CSV", "the series of the whole run".into(), Export::Csv),
            ("HTML report", "one page about the whole run".into(), Export::Page),
            ("Snapshot", format!("the cluster at {at}, as Kubernetes objects"), Export::Snapshot),
            ("Scenario", "a file that `sandtable run` takes".into(), Export::Scenario),
        ];
        // A snapshot holds one cluster, and the other files hold a whole run.
        let is_offered = |export| match export {
            Export::Snapshot => self.run().fleet.is_none(),
            _ => self.run().member.is_none(),
        };
        let offered = exports.into_iter().filter(|(.., export): &(_, String, _)| is_offered(*export));
        let choices = offered.map(|(label, note, export)| Choice::new(label, note, Step::Name(export))).collect();
        self.dialogs.push(Dialog::menu(format!("Export {}", self.run().name()), choices));
    }

    pub(super) fn proceed(&mut self, step: Step) {
        self.clock.pause();
        self.settle();
        let at = words::clock(self.clock.cursor, self.clock.duration);
        if let (Step::Advise, Some(outline)) = (&step, &self.run().outline)
            && let Err(error) = ensure_repeatable(&self.run().request, &outline.spec.files)
        {
            return self.interrupt(Dialog::Failure("It cannot be run again", error.to_string()));
        }
        match step {
            Step::Choose(choosing) => {
                let (title, choices) = choosing.menu(self.run());
                self.dialogs.push(Dialog::menu(format!("Fork {} at {at}: {title}", self.run().name()), choices));
            }
            Step::Fill(blank) => {
                let (title, text, advice) = blank.prompt();
                self.dialogs.push(Dialog::prompt(
                    format!("At {at}, {title}"),
                    PromptPurpose::Fork(blank),
                    text,
                    advice,
                ));
            }
            Step::Name(export) => {
                let (verb, ending) = match export {
                    Export::Csv => ("Export the series of", ".csv".into()),
                    Export::Page => ("Export the report of", ".html".into()),
                    Export::Snapshot => ("Export the snapshot of", format!("-{}.json", self.clock.cursor.rough())),
                    Export::Scenario => ("Save", ".yaml".into()),
                };
                let name = if export == Export::Scenario { self.run().run_name() } else { self.run().name() };
                let advice =
                    &format!("The name of a file. Typing replaces it, and {} keeps it.", KeyAction::Step(1).key());
                let file = name.replace(' ', "-") + &ending;
                self.dialogs.push(Dialog::prompt(format!("{verb} {name}"), PromptPurpose::File(export), file, advice));
            }
            Step::Fork(title, events) => self.fork(title, events),
            Step::Advise => self.advise(),
            Step::Write(run, order) => {
                self.notice = Some(format!("Writing {}…", order.path.display()));
                self.files_under_way += 1;
                self.jobs.push((run, WorkItem::Write(order)));
            }
            Step::Drop => self.drop_fork(self.run().id),
            Step::Quit => self.mode = Mode::Quitting,
        }
    }

    fn submit(&mut self) {
        let Some(Dialog::Prompt(prompt)) = self.dialogs.last() else { return };
        let text = prompt.text.trim();
        let step = match &prompt.purpose {
            PromptPurpose::Time => {
                self.clock.read(text, self.run().recording.start).map(|at| self.clock.go(at)).map(|()| None)
            }
            PromptPurpose::Fork(blank) => blank.filled(text).map(Some),
            &PromptPurpose::File(export) => {
                self.order(export, text).map(|it| Some(Step::Write(self.run().id, it.into())))
            }
        };
        match (step, self.dialogs.last_mut()) {
            (Ok(step), _) => {
                self.dialogs.clear();
                step.into_iter().for_each(|step| self.proceed(step));
            }
            (Err(cause), Some(Dialog::Prompt(prompt))) => prompt.advice = Err(cause),
            (Err(_), _) => {}
        }
    }

    fn order(&self, export: Export, name: &str) -> Result<Order, String> {
        let (run, early) = (self.run(), "The simulation has not come that far. Try again when it has.");
        let outline = run.outline.as_ref().ok_or(early)?;
        let content = match export {
            _ if name.is_empty() => return Err("It needs a name.".into()),
            Export::Csv => FileContent::Csv(run.finished.clone().ok_or(early)?),
            Export::Page => FileContent::Page(run.finished.clone().ok_or(early)?),
            Export::Snapshot => FileContent::Snapshot(run.past.clone(), run.recording.start + self.clock.cursor),
            Export::Scenario => FileContent::Scenario(run.request.clone().into()),
        };
        let what_if = run.is_fork().then(|| format!("What if: {}.", run.changes_in_words()));
        let description = outline.spec.description.clone().into_iter().chain(what_if).reduce(|a, b| format!("{a} {b}"));
        let at_home = name.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest)));
        let path = at_home.unwrap_or_else(|| PathBuf::from(name));
        Ok(Order { content, description, path, spec: outline.spec.clone(), may_overwrite: false })
    }
}
