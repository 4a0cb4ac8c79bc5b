//! The key table, remapping it, and the docs page that is made from it.

use strum::IntoEnumIterator;

use super::*;
use crate::config::KeyBinding;
use crate::tui::actions::{Action, Section};

fn remap(action: &str, keys: &[&str]) -> Result<Keymap, String> {
    let binding =
        KeyBinding { action: action.into(), keys: keys.iter().map(|&key| key.into()).collect(), line: 7 };
    Keymap::new(&[binding]).map_err(|problem| problem.to_string())
}

#[test]
fn the_defaults_pass_the_checks_that_a_config_must() {
    for action in Action::iter() {
        let keymap = remap(action.name(), action.entry().keys).unwrap();
        assert_eq!(keymap.keys(action).map(|key| key.to_string()).collect::<Vec<_>>(), action.entry().keys);
    }
}

#[test]
fn a_remapped_key_replaces_the_old_one_everywhere() {
    let mut console = Console::new(80, 24);
    console.app.setting.keymap = remap("Cancel", &["Ctrl+X"]).unwrap();
    assert!(console.select("ingest").shows("ctrl-x cancel").press("X").asked().is_none());
    assert!(console.press("ctrl-x").asked().is_some());
}

#[test]
fn clashes_and_slips_are_refused_with_their_line() {
    for (action, keys, words) in [
        ("cancel", &["j"][..], "line 7: keys.cancel: j is already the key of down"),
        ("cancle", &["Z"], "did you mean cancel?"),
        ("cancel", &["y"], "confirms a plan"),
        ("cancel", &["shift-ctrl-banana"], "is not a key"),
        ("requests", &["r"], "could no longer be typed"),
        ("quit", &[], "no way out"),
    ] {
        let problem = remap(action, keys).unwrap_err();
        assert!(problem.contains(words), "{problem}");
    }
}

#[test]
fn the_footer_offers_only_what_applies_to_the_row() {
    let footer = |name| Console::new(160, 45).select(name).screen().lines().last().unwrap().to_owned();
    assert!(footer("billing").starts_with(" R roll  P repoint  enter open"));
    assert!(footer("search").starts_with(" X cancel  U roll back  enter open"));
    assert!(footer("checkout-api").starts_with(" F fix"));
}

#[test]
fn the_docs_page_holds_the_table() {
    let table = |section: Section| {
        let row = |action: Action| {
            let keys: Vec<_> = action.entry().keys.iter().map(|key| format!("`{key}`")).collect();
            format!("| {} | `{}` | {} |\n", keys.join(" "), action.name(), action.entry().help)
        };
        let rows: String = Action::iter().filter(|action| action.section() == section).map(row).collect();
        format!("## {}\n\n| Keys | Action | Does |\n|---|---|---|\n{rows}\n", section.title())
    };
    let tables: String = Section::iter().map(table).collect();
    let page = include_str!("../../../docs/keys.md").replace("\r\n", "\n");
    assert!(page.contains(&tables), "docs/keys.md must hold:\n\n{tables}");
}
