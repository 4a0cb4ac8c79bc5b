//! Input that must send no write.

use serde_json::json;

use super::*;
use crate::support::{Effect, When};

#[test]
fn a_declined_or_mistyped_confirmation_writes_nothing() {
    let world = World::new(PENDING);
    let mut terminal = open_on_web(&world, "", "pending");
    terminal.send("R").wait_for("Type web").send("y\r").wait_for("not confirmed");
    terminal.paste("web\r").wait_for("paste").send("wbe\r").wait_for("not confirmed");
    terminal
        .send(key::ESC)
        .wait_for_no("Plan:")
        .send("Pweb-3\r")
        .wait_for(CONFIRM_PROMPT)
        .send("n")
        .wait_for_no("Plan:");
    terminal.send("q");
    assert_eq!(terminal.finish(), 0);
    world.assert_no_writes();
}

#[test]
fn keys_typed_before_the_plan_appears_write_nothing() {
    let world = World::new(ROLLING).without_stalls();
    let mut terminal = open_on_web(&world, "", "rolling");
    let slow = world.fault(When::read(), Effect::HoldBefore);
    terminal.send("Xy\ryy").wait_for("Plan: cancel web");
    slow.clear();
    terminal.wait_for(CONFIRM_PROMPT).send("n").wait_for_no("Plan:").send("q");
    assert_eq!(terminal.finish(), 0);
    world.assert_no_writes();
}

#[test]
fn a_read_only_console_writes_nothing() {
    let world = World::new(ROLLING).without_stalls();
    let mut terminal = open_on_web(&world, "--read-only", "rolling");
    assert!(!terminal.wait_for("READ-ONLY").screen().contains("X cancel"));
    terminal
        .send("X")
        .wait_for_row(&["refused", "read-only"])
        .send("y")
        .send(key::CTRL_C)
        .wait_for_no("Plan:")
        .send("q");
    assert_eq!(terminal.finish(), 0);
    world.assert_no_writes();
}

#[test]
fn a_group_that_changed_after_its_plan_was_shown_gets_a_new_plan() {
    let world = World::new(PENDING);
    let terminal = open_on_web(&world, "", "pending");
    terminal.send("Pweb-3\r").wait_for("web-2 → web-3").wait_for(CONFIRM_PROMPT);
    world.mutate("gcp", json!({ "group": "web", "template": "web-1" }));
    terminal.send("y").wait_for("changed:").wait_for("web-1 → web-3").wait_for(CONFIRM_PROMPT);
    world.assert_no_writes();
}

#[test]
#[ignore = "slow"]
fn an_unbracketed_paste_confirms_only_after_another_enter() {
    let world = World::new(PENDING).without_stalls();
    let terminal = open_on_web(&world, "", "pending");
    terminal.send("Rweb\r").wait_for("Type web").send("web\r\r").wait_for("paste");
    world.assert_no_writes();
    terminal.send(key::ENTER);
    world.wait_for_requests(When::write(), 1);
}
