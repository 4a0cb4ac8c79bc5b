//! The key table, remapping, and the docs page that lists the keys.

use strum::IntoEnumIterator;

use super::*;
use crate::config::KeyBinding;
use crate::tui::actions::{KeyAction, KeySection};

fn remap(action: &str, keys: &[&str]) -> Result<Keymap, String> {
    let binding =
        KeyBinding { action: action.into(), keys: keys.iter().map(|&key| key.into()).collect(), line: 7 };
    Keymap::new(&[binding]).map_err(|problem| problem.to_string())
}

#[test]
fn the_defaults_pass_the_config_checks() {
    for action in KeyAction::iter() {
        let keymap = remap(action.name(), action.spec().keys).unwrap();
        assert_eq!(keymap.keys(action).map(|key| key.to_string()).collect::<Vec<_>>(), action.spec().keys);
    }
}

#[test]
fn a_remapped_key_replaces_the_old_one_everywhere() {
    let mut console = Console::new(80, 24);
    console.app.config.keymap = remap("Cancel", &["Ctrl+X"]).unwrap();
    assert!(console.select("ingest").shows("ctrl-x cancel").press("X").last_plan_request().is_none());
    assert!(console.press("ctrl-x").last_plan_request().is_some());
}

#[test]
fn a_config_may_take_the_keys_of_a_log_search() {
    let keymap = remap("down", &["n"]).unwrap();
    assert_eq!(keymap.keys(KeyAction::Down).collect::<Vec<_>>(), [key("n")]);
    assert_eq!(keymap.keys(KeyAction::NextMatch).count(), 0);
}

#[test]
fn conflicts_and_typos_are_refused_with_their_line() {
    for (action, keys, text) in [
        ("cancel", &["j"][..], "down"),
        ("cancle", &["Z"], "cancel?"),
        ("cancel", &["y"], "confirms"),
        ("cancel", &["shift-ctrl-banana"], "ctrl-x"),
        ("requests", &["r"], "printable"),
        ("quit", &[], "needs"),
    ] {
        let problem = remap(action, keys).unwrap_err();
        assert!(
            problem.starts_with(&format!("line 7: keys.{action}:")) && problem.contains(text),
            "{problem}"
        );
    }
}

#[test]
fn the_footer_offers_only_what_applies_to_the_row() {
    let footer = |name| Console::new(160, 45).select(name).screen().lines().last().unwrap().to_owned();
    assert!(footer("billing").starts_with(" R roll  P repoint  D deploy  enter open"));
    assert!(footer("search").starts_with(" X cancel  U roll back  enter open"));
    assert!(footer("checkout-api").starts_with(" F fix"));
}

#[test]
fn the_docs_page_contains_the_table() {
    let table = |section: KeySection| {
        let row = |action: KeyAction| {
            let keys: Vec<_> = action.spec().keys.iter().map(|key| format!("`{key}`")).collect();
            format!("| {} | `{}` | {} |\n", keys.join(" "), action.name(), action.spec().help)
        };
        let rows: String = KeyAction::iter().filter(|action| action.section() == section).map(row).collect();
        format!("## {}\n\n| Keys | Action | Does |\n|---|---|---|\n{rows}\n", section.title())
    };
    let tables: String = KeySection::iter().map(table).collect();
    let page = include_str!("../../../docs/keys.md").replace("\r\n", "\n");
    assert!(page.contains(&tables), "docs/keys.md must contain:\n\n{tables}");
}
