//! Plans for several groups, and plans that outlive a console.

use regex::Regex;
use serde_json::json;

use super::*;
use crate::support::{Signal, When, eventually};

#[test]
#[ignore = "slow"]
fn marks_make_one_plan_which_the_wall_and_the_journal_then_show() {
    let group = |name| format!("{{ name = '{name}', size = 2, to = '{name}-2', boot = '1000h' }}");
    let world =
        World::new(&format!("gcp.group = [{}]", ["api", "db", "web"].map(group).join(", "))).without_stalls();
    let terminal = world.terminal("");
    terminal
        .wait_for("3 pending")
        .send("g ")
        .wait_for("1 marked")
        .send("/web\r ")
        .wait_for("2 marked, 1 hidden");
    terminal.send("R").wait_for("Plan: roll api, web").wait_for("1 marked group");
    terminal.wait_for("Type 2").send("2").wait_for("to confirm: 2");
    terminal.send(key::ENTER).wait_for("1 running · 1 not started");

    terminal.send("w").wait_for("api  ▶ rolling");
    for name in ["api", "web"] {
        world.mutate("gcp", json!({ "group": name, "boot": "2s" }));
    }
    terminal.wait_for(DONE);
    // One notification can name both groups, if they finish between the same two refreshes.
    let notification = Regex::new(r"\x1b\]9;rolltop: [^\x1b]*api finished[^\x1b]*\x1b\\\x07").unwrap();
    eventually("a notification and a bell for api", || notification.is_match(&terminal.raw()));
    terminal.wait_for_row(&["api  ", " settled"]);
    terminal.send("l").wait_for_row(&["on-call", "planned", "roll api, web"]);
    assert_eq!(writes(&world), [["PATCH api"; 3], ["PATCH web"; 3]].concat());
}

/// Starts a paced roll of `web`. Its first batch has been sent and never finishes.
fn start_paced_roll() -> (World, Terminal) {
    let world = World::new(&PENDING.replace("4s", "1000h")).without_stalls();
    let terminal = open_on_web(&world, "", "pending");
    terminal.send("R").wait_for("Type web").send("\t2\t \r").wait_for("[x] paced");
    type_name(&terminal, "web");
    world.wait_for_requests(When::write(), 1);
    terminal.wait_for("▶ running");
    (world, terminal)
}

#[test]
#[ignore = "slow"]
fn quitting_asks_first_and_the_next_console_resumes_the_plan() {
    let (world, mut terminal) = start_paced_roll();
    terminal.send("q").wait_for("y quit").send("y");
    assert_eq!(terminal.finish(), 0);
    assert!(terminal.is_restored() && terminal.screen().contains("rolltop resume p-"));

    world.mutate("gcp", json!({ "group": "web", "boot": "2s" }));
    let terminal = open_on_web(&world, "", "halted");
    terminal.wait_for("unfinished: roll web").send("C");
    type_name(&terminal, "web");
    terminal.wait_for(DONE).wait_for_no("unfinished:").wait_for_row(&["▸", "settled"]);
    assert_eq!(writes(&world), ["POST applyUpdatesToInstances"; 2]);
    assert_eq!(world.state()["gcp"]["groups"]["web"]["replaced"], 4);
}

#[test]
#[ignore = "slow"]
fn a_hang_up_sends_no_further_step_and_the_halt_can_be_acknowledged() {
    let (world, mut terminal) = start_paced_roll();
    terminal.signal(Signal::HUP);
    assert_eq!((terminal.finish(), world.writes().len()), (130, 1));

    let terminal = open_on_web(&world, "", "halted");
    terminal.send("A").wait_for("y confirm").send("\tthe rest follows at noon").wait_for("at noon");
    terminal.send(key::ENTER).wait_for("y confirm").send("y").wait_for_row(&["▸", "pending"]);
    world.run("journal -o json").success().says("the rest follows at noon");
    assert_eq!(world.writes().len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_temporary_change_stays_in_the_header_until_it_is_restored() {
    let world = World::new(&PENDING.replace("4s", "1000h")).without_stalls();
    world.run("roll web --batch 2 --no-wait --yes").success();
    world.mutate("gcp", json!({ "group": "web", "boot": "2s" }));
    let terminal = open_on_web(&world, "", "settled");
    terminal
        .wait_for("temporary:")
        .send("B")
        .wait_for(CONFIRM_PROMPT)
        .send("y")
        .wait_for(DONE)
        .wait_for_no("temporary:");
    assert_eq!(world.state()["gcp"]["groups"]["web"]["policy"]["type"], "OPPORTUNISTIC");
}
