//! Tests `events`, and the command that it runs for each event.

use serde_json::{Value, json};

use super::fleet;
use crate::support::{Effect, Output, Running, Signal, When, World, eventually};

fn start(world: &World, arguments: &str) -> Running {
    let events = world.spawn(&format!("events -o json {arguments}"));
    events.wait_for("Watching ");
    events
}

fn event(name: &str) -> String {
    format!("\"event\":\"{name}\"")
}

fn stop(events: Running) -> Output {
    events.signal(Signal::TERM);
    events.finish().exits(130)
}

/// A group passes through `pending`, and gains findings, depending on when it is polled.
fn main_events(lines: &[Value]) -> Vec<String> {
    let names = lines.iter().map(|line| [&line["name"], &line["event"]].map(|it| it.as_str().unwrap()));
    names.filter(|[_, event]| !["pending", "finding"].contains(event)).map(|it| it.join(" ")).collect()
}

#[test]
fn it_reports_problems_at_the_start_and_then_each_change_through_an_outage() {
    let world = World::new(
        r#"gcp.group = [{ name = "ill", unhealthy = 1 }, { name = "quiet" }, { name = "web", size = 2, boot = "1000h" }]
        gcp.template = [{ name = "web-2" }]"#,
    )
    .without_stalls();
    let events = start(&world, "ill quiet web");
    events.wait_for(&event("degraded"));
    world.run("repoint web=web-2 --roll --no-wait --yes").success();
    events.wait_for(&event("started"));

    let outage = world.fault(When::any(), Effect::Html { status: 503 });
    eventually("all are unreadable", || events.so_far().stdout.matches(&event("unreadable")).count() == 3);
    outage.clear();
    eventually("all are readable", || events.so_far().stdout.matches(&event("readable")).count() == 3);
    world.mutate("gcp", json!({ "group": "web", "boot": "1s" }));
    events.wait_for(&event("finished"));

    let lines = stop(events).json_lines();
    let of = |name: &str| Vec::from_iter(main_events(&lines).into_iter().filter(|it| it.starts_with(name)));
    assert_eq!(of("ill"), ["ill degraded", "ill unreadable", "ill readable"]);
    assert_eq!(of("quiet"), ["quiet unreadable", "quiet readable"]);
    assert_eq!(of("web"), ["web started", "web unreadable", "web readable", "web finished"]);
    let finished = lines.iter().find(|line| line["event"] == "finished").unwrap();
    assert_eq!([&finished["phase"], &finished["result"]], ["settled", "finished"]);
    assert!(finished["version"] == 1 && finished["at"].is_string() && finished["members"]["on_target"] == 2);
}

#[test]
fn a_slow_or_failing_command_gets_every_event_in_order_and_delays_no_line() {
    let world = World::new(r#"azure.set = [{ name = "$(touch x)", unhealthy = [0] }, { name = "web" }]"#);
    world.stub_command("notify", "until [ -e go ]; do sleep 0.02; done; cat >> sent; echo chatter; exit 1");
    let events = start(&world, "--exec notify");
    world.mutate("azure", json!({ "set": "web", "action": "sicken", "instances": [1] }));
    eventually("both are degraded", || events.so_far().stdout.matches(&event("degraded")).count() == 2);
    world.mutate("azure", json!({ "set": "web", "action": "heal" }));
    events.wait_for(&event("recovered"));
    assert_eq!(world.calls("notify").len(), 1, "the first command is still running");

    // What is queued at a signal is still delivered.
    events.signal(Signal::TERM);
    world.write("go", "");
    let output = events.finish().exits(130).stderr_has("chatter").stderr_has("command failed");
    assert_eq!(std::fs::read_to_string(world.path("sent")).unwrap(), output.stdout);
    assert_eq!(main_events(&output.json_lines()), ["$(touch x) degraded", "web degraded", "web recovered"]);
    assert!(!world.path("x").exists());
}

#[test]
fn an_outage_at_the_start_is_an_event_and_a_typo_is_an_error() {
    let world = fleet();
    world.run("events wbe-a").exits(2).stderr_has("web-a");
    world.run("events --exec ' '").exits(2);

    let outage = world.fault(When::any(), Effect::FORBIDDEN);
    let events = world.spawn("events api -o json");
    events.wait_for(&event("source-unreadable"));
    outage.clear();
    events.wait_for(&event("source-readable"));
    world.mutate("gcp", json!({ "group": "api", "delete": true }));
    events.wait_for(&event("removed"));
    stop(events);
}
