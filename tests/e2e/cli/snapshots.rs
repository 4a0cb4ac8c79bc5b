//! Pins the wording and layout of the main outputs, so that other tests need not match phrases.
//!
//! After a deliberate change, run these tests with `INSTA_UPDATE=always` and review the diff.

use super::{IN_USE, fleet};
use crate::support::{Output, World};

#[track_caller]
fn assert_snapshot(name: &str, output: &Output) {
    let filters = vec![
        (r"127\.0\.0\.1:\d+", "HOST"),
        (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
        (r#""fingerprint": "[^"]*""#, r#""fingerprint": "FINGERPRINT""#),
        (r"\d+[smhd] ago", "TIME ago"),
    ];
    insta::with_settings!({ filters => filters, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, output.to_string());
    });
}

#[test]
fn plans() {
    let world = fleet();
    assert_snapshot("plan_dry_run", &world.run("repoint api=good --roll --dry-run"));
    assert_snapshot("plan_two_groups", &world.run("repoint web-a web-b --to good --roll"));
    let gates = "--canary 1 --waves 1 --bake 90s --verify ./smoke-test.sh --hold";
    assert_snapshot("plan_in_waves", &world.run(&format!("repoint web-a web-b --to good --roll {gates}")));
}

#[test]
fn show_and_explain() {
    let world = fleet();
    assert_snapshot("show", &world.run("show api"));
    assert_snapshot("explain", &world.command("explain").stdin(IN_USE).output());
}

#[test]
fn help() {
    let world = World::empty();
    assert_snapshot("help", &world.run("--help"));
    assert_snapshot("help_repoint", &world.run("repoint --help"));
}
