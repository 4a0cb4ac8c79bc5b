//! Routes keys, pastes and mouse events to the open dialog or page.

use std::collections::HashSet;

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{App, Dialog};
use crate::tui::ExitReason;
use crate::tui::actions::KeyAction;
use crate::tui::burst::KeyBurst;
use crate::tui::event::Effect;
use crate::tui::explain_page::ExplainPage;
use crate::tui::key::Key;
use crate::tui::keymap::KeyLayer;
use crate::tui::page::Page;
use crate::tui::picker::PickerChoice;
use crate::tui::plan_dialog::DialogResult;
use crate::tui::scroll::{Motion, Scroll};
use crate::tui::text_edit::TextEdit;

/// A burst with at least this many keys, and this many distinct characters, is a paste from a terminal without
/// bracketed paste. A held key is long but not varied.
const MIN_PASTE_KEYS: usize = 40;
const MIN_PASTE_DISTINCT_CHARACTERS: usize = 14;

impl App {
    pub(super) fn press_all(&mut self, keys: &[Key]) {
        if let Some(text) = self.as_paste(keys) {
            return self.paste(&text);
        }
        for &key in keys {
            if !self.is_closing() {
                self.press(key, KeyBurst(keys));
            }
        }
    }

    fn as_paste(&self, keys: &[Key]) -> Option<String> {
        let first = self.config.keymap.action(KeyLayer::Page, *keys.first()?);
        let opens_a_field = matches!(first, Some(KeyAction::Filter | KeyAction::Menu | KeyAction::Explain));
        if self.layer() == KeyLayer::Dialog || opens_a_field || keys.len() < MIN_PASTE_KEYS {
            return None;
        }
        let text: String = keys.iter().filter_map(|key| key.pasted()).collect();
        let distinct: HashSet<_> = text.chars().collect();
        if distinct.len() >= MIN_PASTE_DISTINCT_CHARACTERS { Some(text) } else { None }
    }

    pub fn layer(&self) -> KeyLayer {
        let is_typing = matches!(self.page(), Some(Page::Explain(explain, _)) if explain.is_typing());
        if self.dialog.is_some() || is_typing { KeyLayer::Dialog } else { KeyLayer::Page }
    }

    fn press(&mut self, key: Key, burst: KeyBurst<'_>) {
        (self.notice, self.is_awaiting_run) = (None, false);
        if self.table.selected().is_some() {
            self.table.pin();
        }
        let layer = self.layer();
        let action = self.config.keymap.action(layer, key);
        let is_exit_key =
            self.is_prompting_to_quit() || matches!(action, Some(KeyAction::Quit | KeyAction::Close));
        match (layer, action) {
            _ if self.is_too_small() && !is_exit_key => {}
            (KeyLayer::Dialog, _) => self.press_in_dialog(key, action, burst),
            (KeyLayer::Page, Some(action)) => self.perform(action),
            (KeyLayer::Page, None) => {}
        }
    }

    fn press_in_dialog(&mut self, key: Key, action: Option<KeyAction>, burst: KeyBurst<'_>) {
        let (now, motion) = (self.now.instant, action.and_then(Motion::of));
        // The dialog is taken out here. Each arm that keeps it open returns it.
        let kept = match (self.dialog.take(), action) {
            (Some(Dialog::Plan(dialog)), Some(KeyAction::CopyCommand)) => {
                if let Some(plan) = dialog.plan_with_reason() {
                    self.copy("the command", self.command_for(&plan));
                }
                Dialog::Plan(dialog)
            }
            (Some(Dialog::Plan(mut dialog)), _) => match dialog.press(key, action, burst, now) {
                Some(DialogResult::Confirmed(confirmed)) => return self.start(confirmed, dialog.form),
                Some(DialogResult::Recorded(record)) => {
                    return self.effects.push(Effect::Record(record, dialog.form.reason()));
                }
                Some(DialogResult::Closed) => return,
                None => Dialog::Plan(dialog),
            },
            (Some(Dialog::Search), Some(KeyAction::Close)) => return self.search(None),
            (Some(Dialog::Search), Some(KeyAction::Accept)) => return self.accept_search(),
            (Some(_), Some(KeyAction::Close)) => return,
            (Some(Dialog::Search), _) => {
                self.press_in_search(key, action);
                Dialog::Search
            }
            (Some(Dialog::Pick(mut picker)), _) => {
                let accepted = if action == Some(KeyAction::Accept) { picker.chosen() } else { None };
                match (accepted, motion) {
                    (Some(PickerChoice::KeyAction(action)), _) => return self.perform(action),
                    (Some(PickerChoice::Plan(plan_input)), _) => return self.open_plan(plan_input, None),
                    (Some(PickerChoice::Copy(command)), _) => return self.copy("the command", command),
                    (Some(PickerChoice::Filter(filter)), _) => return self.set_filter(filter),
                    (None, Some(motion)) => picker.move_cursor(motion),
                    (None, None) => picker.edit(TextEdit::Key(key)),
                }
                Dialog::Pick(picker)
            }
            (Some(Dialog::Quit(mut delay)), _) => {
                match key.typed() {
                    _ if !delay.has_elapsed() || !burst.is_one_key() => delay.ignore_key(now),
                    Some('y' | 'Y') => return self.close(ExitReason::Quit),
                    Some('n' | 'N') => return,
                    Some(_) => delay.ignore_key(now),
                    None => {}
                }
                Dialog::Quit(delay)
            }
            (None, Some(KeyAction::Close)) => {
                self.pages.pop();
                return;
            }
            (None, _) => {
                if let Some(Page::Explain(explain, _)) = self.pages.last_mut() {
                    explain.press(key, now);
                }
                return;
            }
        };
        self.dialog = Some(kept);
    }

    pub(super) fn paste(&mut self, text: &str) {
        self.is_awaiting_run = false;
        match &mut self.dialog {
            Some(Dialog::Plan(dialog)) => dialog.paste(text, self.now.instant),
            Some(Dialog::Pick(picker)) => picker.edit(TextEdit::Paste(text)),
            Some(Dialog::Quit(delay)) => delay.ignore_key(self.now.instant),
            Some(Dialog::Search) => self.search(Some(TextEdit::Paste(text))),
            None => {
                let mut explain = ExplainPage::empty();
                explain.submit(text.into(), &mut self.effects);
                self.show(Page::Explain(explain, Scroll::default()));
            }
        }
    }

    /// The mouse selects and scrolls. It never opens or confirms a plan.
    pub(super) fn on_mouse(&mut self, mouse: MouseEvent) {
        let area = self.rows_area.get();
        let motion = match mouse.kind {
            MouseEventKind::ScrollDown => Motion::Lines(1),
            MouseEventKind::ScrollUp => Motion::Lines(-1),
            MouseEventKind::Down(MouseButton::Left)
                if self.dialog.is_none()
                    && self.pages.is_empty()
                    && area.contains(Position::new(mouse.column, mouse.row)) =>
            {
                self.table.pin();
                return self.table.select_line(usize::from(mouse.row - area.y));
            }
            _ => return,
        };
        self.table.pin();
        match &mut self.dialog {
            Some(Dialog::Plan(dialog)) => dialog.scroll.scroll_by(motion),
            Some(Dialog::Pick(picker)) => picker.move_cursor(motion),
            _ => self.move_cursor(motion),
        }
    }
}
