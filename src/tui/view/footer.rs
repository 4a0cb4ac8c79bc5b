//! The bottom line: the keys that apply here and now.

use ratatui::text::Line;
use strum::IntoEnumIterator;

use super::text::joined;
use crate::tui::actions::{Action, Section};
use crate::tui::app::{App, Dialog};
use crate::tui::keymap::Layer;
use crate::tui::page::Page;

const GAP: &str = "  ";

pub fn line(app: &App, width: usize) -> Line<'static> {
    let (mut wanted, last) = if app.layer() == Layer::Dialog {
        (in_dialog(app), Action::Close)
    } else {
        (on_page(app), Action::Help)
    };
    wanted.retain(|action| app.setting.keymap.keys(*action).next().is_some());
    // The least useful go first, and the way out or to help never does.
    loop {
        let line =
            joined(wanted.iter().chain([&last]).map(|&action| app.hint(action, action.entry().hint)), GAP);
        if line.width() <= width || wanted.pop().is_none() {
            return line;
        }
    }
}

fn in_dialog(app: &App) -> Vec<Action> {
    match &app.dialog {
        Some(Dialog::Plan(planner)) if planner.plan().is_some() => {
            vec![Action::NextField, Action::Requests, Action::CopyCommand]
        }
        Some(Dialog::Plan(_)) => vec![Action::Accept, Action::NextField],
        Some(Dialog::Pick(_) | Dialog::Search) => vec![Action::Accept, Action::Next, Action::Previous],
        Some(Dialog::Ask(..)) => Vec::new(),
        None => vec![Action::Accept],
    }
}

fn on_page(app: &App) -> Vec<Action> {
    use Action::*;
    let looking: &[_] = match app.page() {
        None if app.roster.is_narrowed() || app.roster.mark_count() > 0 => {
            &[Back, Open, Mark, Filter, MarkAll, Wall, Menu, Quit]
        }
        None => &[Open, Filter, Wall, Explain, Trouble, Mark, Sort, Plans, Journal, Menu, Quit],
        Some(Page::Group(_)) => &[NextPane, Back, Copy, Link, Refresh, Menu],
        Some(Page::Wall(..)) => &[Open, Back, Menu],
        Some(Page::Explain(..)) => &[Back, Refresh, Copy, Menu],
        Some(Page::Plans(_)) => &[Back, Copy, Journal],
        Some(Page::Journal(..) | Page::Sources(_)) => &[Back, Refresh],
        Some(Page::Help(..)) => &[Back, Filter, Down, Up],
    };
    let acting = Action::iter().filter(|action| action.section() == Section::Act && app.is_apt(*action));
    acting.chain(looking.iter().copied().filter(|action| app.is_possible(*action))).collect()
}
