//! How keys, the mouse, news and passing time change the state.

mod browsing;
mod dialogs;
mod mouse;
mod runs;

use std::collections::BTreeMap;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::app::{App, Mode};
use super::dialog::{self, Dialog};
use super::keys::{self, KeyAction};
use super::list::List;
use super::pane::{Page, Subject};
use super::sheets::Sheet;
use super::why;
use super::work::WorkItem;
use crate::objects::Span;

/// Whether the key was one that edits text.
fn edit(text: &mut String, key: KeyEvent) -> bool {
    match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::Char(keys::CLEAR | 'w'), true) => text.clear(),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = text.pop(),
        (KeyCode::Char(letter), false) => text.push(letter),
        _ => return false,
    }
    true
}

pub fn is_ctrl_c(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}

impl App {
    pub fn take(&mut self, event: Event) {
        match event {
            _ if self.mode == Mode::Quitting => {}
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        if is_ctrl_c(key) {
            return self.quit();
        }
        if self.mode == Mode::Filtering && self.type_filter(key) || self.answer(key) {
            return;
        }
        if let Some(action) = keys::action(key.code).filter(|_| !is_control) {
            self.act(action);
        }
    }

    fn act(&mut self, action: KeyAction) {
        match self.dialogs.is_empty() {
            true => self.browse(action),
            false => self.act_on_dialog(action),
        }
    }

    /// That of the menu, if one is open.
    fn list(&mut self) -> &mut List {
        match self.dialogs.last_mut() {
            Some(Dialog::Menu(menu)) => &mut menu.list,
            _ => &mut self.opened.last_mut().unwrap_or(&mut self.views[self.view]).list,
        }
    }

    /// Whether the filter took the key. In a menu, Enter goes on to choose.
    fn type_filter(&mut self, key: KeyEvent) -> bool {
        if edit(&mut self.list().filter, key) {
            self.list().place = 0;
            return true;
        }
        if matches!(key.code, KeyCode::Enter | KeyCode::Esc | KeyCode::Tab | KeyCode::BackTab) {
            self.mode = Mode::Browsing;
        }
        if key.code == KeyCode::Esc {
            self.list().filter.clear();
        }
        key.code == KeyCode::Esc || key.code == KeyCode::Enter && self.dialogs.is_empty()
    }

    /// So much real time has gone by.
    pub fn pass(&mut self, time: Duration) {
        self.clock.pass(time, self.run().recording.reached.unwrap_or_default());
    }

    /// Brings what is shown to the cursor. Once a frame, so that a held key does not pile up work.
    pub fn settle(&mut self) {
        if let Some(Dialog::Menu(menu)) = self.dialogs.last_mut() {
            menu.list.refresh(&dialog::sheet(&menu.choices));
        }
        if self.is_known() {
            self.seek();
            self.ask();
        }
        self.with_sheet(|list, sheet| list.refresh(sheet));
        if matches!(self.pane().page, Page::Decisions | Page::Karmada) {
            self.follow_the_cursor();
        }
    }

    /// A fleet as a whole needs all its members at the cursor too.
    fn seek(&mut self) {
        let cursor = self.clock.cursor;
        let Some((shown, later)) = self.runs[self.shown..].split_first_mut() else { return };
        shown.recording.seek(&mut shown.moment, cursor);
        let Some(fleet) = &mut shown.fleet else { return };
        let mut members = BTreeMap::new();
        for track in later.iter_mut().take_while(|track| track.id == shown.id) {
            track.recording.seek(&mut track.moment, cursor);
            members.extend(track.past.member.map(|id| (id, &track.moment)));
        }
        fleet.seek(&members, cursor);
    }

    fn with_sheet(&mut self, change: impl FnOnce(&mut List, &Sheet)) {
        let mut list = std::mem::take(&mut self.pane_mut().list);
        if let Some(sheet) = self.sheet() {
            change(&mut list, &sheet);
        }
        self.pane_mut().list = list;
    }

    fn ask(&mut self) {
        let (run, pane) = (self.run(), self.pane());
        let asker = (pane.page, self.clock.cursor);
        if pane.is_answered(self.clock.cursor) || self.asked == Some((run.id, asker)) {
            return;
        }
        let question = match (self.shown_fleet(), pane.page) {
            (Some(fleet), Page::Why(Subject::Binding(id))) => Some(why::of_binding(fleet, id, self.clock.duration)),
            (_, page) => why::question(&run.recording, &run.moment, self.clock.duration, page),
        };
        if let Some(question) = question {
            let (id, job) = (run.id, WorkItem::Ask(question, run.past.clone()));
            self.jobs.push((id, job));
            self.asked = Some((id, asker));
        }
    }

    /// Of a row of the log that is shown.
    fn time_of(&self, row: usize) -> Span {
        self.shown_fleet().map_or_else(|| self.run().recording.log[row].at, |fleet| fleet.log[row].1.seconds)
    }

    /// In the order of time, the log selects the last decision up to the cursor.
    fn follow_the_cursor(&mut self) {
        let (list, cursor) = (&self.pane().list, self.clock.cursor);
        if list.sort.is_none() && list.selected().is_some_and(|row| self.time_of(row) != cursor) {
            let place = list.rows.partition_point(|&row| self.time_of(row) <= cursor).saturating_sub(1);
            self.pane_mut().list.select(place);
        }
    }

    /// And the cursor goes to the decision that the user selects.
    fn lead_the_cursor(&mut self) {
        if let (Page::Decisions | Page::Karmada, Some(row)) = (self.pane().page, self.pane().list.selected()) {
            self.clock.go(self.time_of(row));
        }
    }
}
