//! Builds the footer, which lists the keys that currently apply.

use ratatui::text::Line;
use strum::IntoEnumIterator;

use super::spans::joined;
use crate::tui::actions::{KeyAction, KeySection};
use crate::tui::app::{App, Dialog};
use crate::tui::keymap::KeyLayer;
use crate::tui::page::Page;
use crate::tui::report_page::describe_period;

const GAP: &str = "  ";

pub fn line(app: &App, width: usize) -> Line<'static> {
    let (mut actions, last) = if app.layer() == KeyLayer::Dialog {
        (in_dialog(app), KeyAction::Close)
    } else {
        (on_page(app), KeyAction::Help)
    };
    actions.retain(|action| app.config.keymap.keys(*action).next().is_some());
    // Drop the least useful hints until the line fits. The close or help hint is never dropped.
    loop {
        let line =
            joined(actions.iter().chain([&last]).map(|&action| app.hint(action, &label(app, action))), GAP);
        if line.width() <= width || actions.pop().is_none() {
            return line;
        }
    }
}

fn label(app: &App, action: KeyAction) -> String {
    if let Some(period) = app.longer_period().filter(|_| action == KeyAction::Open) {
        return describe_period(period);
    }
    match (action, app.marked_members()) {
        (KeyAction::Roll, Some(marked)) => format!("roll {marked}"),
        (KeyAction::Cancel, _) if app.is_on_plan_page() => "stop plan".into(),
        (KeyAction::Rollback, _) if app.is_on_plan_page() => "roll back plan".into(),
        (KeyAction::Filter, _) if app.page().is_some() => "search".into(),
        _ => action.spec().hint.to_owned(),
    }
}

fn in_dialog(app: &App) -> Vec<KeyAction> {
    match &app.dialog {
        Some(Dialog::Plan(dialog)) if dialog.plan().is_some() => {
            vec![KeyAction::NextField, KeyAction::Requests, KeyAction::CopyCommand]
        }
        // Only `y` answers the question, so the footer must not offer another key for it.
        Some(Dialog::Plan(dialog)) if dialog.focus.is_none() && dialog.question().is_some() => {
            vec![KeyAction::NextField]
        }
        Some(Dialog::Plan(_)) => vec![KeyAction::Accept, KeyAction::NextField],
        Some(Dialog::Pick(_) | Dialog::Search) => {
            vec![KeyAction::Accept, KeyAction::Next, KeyAction::Previous]
        }
        Some(Dialog::Quit(_)) => Vec::new(),
        None => vec![KeyAction::Accept],
    }
}

fn on_page(app: &App) -> Vec<KeyAction> {
    use KeyAction::*;
    let view_actions: &[_] = match app.page() {
        None if app.table.is_filtered() || app.table.mark_count() > 0 => {
            &[Back, Open, Mark, Filter, MarkAll, MarkedOnly, Wall, Menu, Quit]
        }
        None => &[
            Open,
            Filter,
            Wall,
            Explain,
            ProblemsOnly,
            Mark,
            Plans,
            CopyFix,
            Views,
            Sort,
            Journal,
            Menu,
            Quit,
        ],
        Some(Page::Group(_)) => &[NextPane, Back, CopyFix, Copy, Link, Refresh, Menu],
        Some(Page::Log(_)) => &[Back, Filter, NextMatch, PreviousMatch, Refresh, Top, Bottom],
        Some(Page::Wall(..)) => &[Open, Back, Menu],
        Some(Page::Explain(..)) => &[Back, Refresh, Copy, Menu],
        Some(Page::Plans(_) | Page::Deploy(_)) => &[Open, Back, Journal, Copy, Menu],
        Some(Page::Report(_)) => &[Back, Copy, Refresh, Open],
        Some(Page::Journal(..) | Page::Sources(_)) => &[Back, Refresh],
        Some(Page::Help(..)) => &[Back, Filter, Down, Up],
    };
    let plan_actions = KeyAction::iter()
        .filter(|action| action.section() == KeySection::Change && app.is_suggested(*action));
    plan_actions.chain(view_actions.iter().copied().filter(|action| app.is_possible(*action))).collect()
}
