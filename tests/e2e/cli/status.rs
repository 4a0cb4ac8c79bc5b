//! Tests `status`, `show` and `handover`.

use std::process::Stdio;

use serde_json::json;

use super::{API, FLEET, ROLLING, fleet, rolling};
use crate::support::{Effect, When, World};

#[test]
fn status_has_every_promised_field() {
    let document = fleet().run("status api -o json").success().json();
    assert_eq!(document["version"], 1);
    let source = &document["sources"][0];
    assert_eq!(
        [&source["name"], &source["ok"], &source["error"]],
        [&json!("gcp"), &json!(true), &json!(null)]
    );
    let expected = json!({
        "id": API, "name": "api", "source": "gcp", "cloud": "gcp", "kind": "instance-group",
        "location": "us-central1-a", "parent": null, "owner": null, "phase": "settled", "progress": 1.0,
        "target": "projects/demo/global/instanceTemplates/api-1", "last_progress_at": null, "findings": [],
    });
    let group = &document["groups"][0];
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(group.get(field), Some(value), "{field}");
    }
    assert_eq!(
        ["total", "on_target", "healthy", "in_flight", "failed"].map(|n| &group["members"][n]),
        [2, 2, 2, 0, 0]
    );
    assert!(group["observed_at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
}

#[test]
fn the_table_is_worst_first_and_a_failure_outranks_an_unreadable_source() {
    let world = World::new(&format!("{FLEET}\n[[spot.cluster]]\nname = 'prod'"));
    world.mutate("gcp", json!({ "group": "web-b", "unhealthy": 1 }));
    world.fault(When::any().cloud("spot"), Effect::FORBIDDEN);
    let output =
        world.run("status '*'").exits(6).stderr_has("rolltop: ocean ").stderr_has("permission denied");
    let rows: Vec<Vec<_>> =
        output.stdout.lines().map(|row| row.split_whitespace().take(2).collect()).collect();
    assert_eq!(rows[..3], [["PHASE", "GROUP"], ["degraded", "web-b"], ["settled", "api"]]);
    assert!(!output.stdout.contains('\x1b'));
    world.run("status '*' --check").exits(3).stderr_has("web-b").stderr_has("degraded");
    world.run("status api --check").exits(6);
}

#[test]
fn show_lists_the_members_of_one_group() {
    let world = rolling();
    let page =
        world.run("show web").success().stdout_has("web  rolling").stdout_has("instanceTemplates/web-2");
    assert!(page.stdout.lines().any(|row| row.contains("web-1") && row.contains("outdated")), "{page}");
    let document = world.run("show web -o json").success().json();
    assert_eq!(document["rollout"]["state"], "running");
    assert_eq!(document["members"]["total"], document["member_list"].as_array().unwrap().len());
    fleet().run("show 'web-*'").exits(2).stderr_has("web-a, web-b");
}

#[test]
fn a_slow_refresh_shows_progress_on_a_terminal_and_then_clears_it() {
    let world = fleet();
    let slow = world.fault(When::read().path("listManagedInstances"), Effect::HoldBefore);
    let mut terminal = world.terminal("status '*'");
    terminal.wait_for("0 of 3");
    slow.clear();
    assert_eq!(terminal.finish(), 0);
    terminal.wait_for_row(&["settled", "web-b"]).wait_for_no(" of 3");
}

#[test]
#[ignore = "slow"]
fn a_closed_pipe_prints_no_error_and_keeps_the_exit_code() {
    let world = fleet();
    let piped = |command: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        world.command(command).to_command().stdin(Stdio::null()).stdout(writer).output().unwrap()
    };
    for command in ["status", "status -o json", "handover", "wait api=api-1", "completions bash", "man"] {
        let output = piped(command);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("rolltop:"), "{command}: {stderr}");
    }
    assert_eq!(piped("wait api=api-2 --timeout 1s").status.code(), Some(4));
    world.configure(super::STALL_QUICKLY);
    for command in ["repoint api=bad --roll --paced --yes", "wait api=bad", "status --check"] {
        assert_eq!(piped(command).status.code(), Some(3), "{command}");
    }
}

#[test]
fn a_handover_lists_groups_and_plans_and_escapes_the_reason() {
    let world = rolling();
    world.run("handover").success().stdout_has("## Rolling\n\n- **web**").stdout_has("web-1 to web-2");
    let reason = "![x](https://example.com/x) <img src=x>\n# urgent";
    world.command("cancel web --yes --reason").arg(reason).output().success();

    let note = world.run("handover").success();
    assert!(note.stdout.lines().all(|line| !line.starts_with("# urgent")), "{note}");
    note.stdout_has("## Needs attention\n\n- **web**")
        .stdout_has("halted")
        .stdout_has("!\\[x\\](https\\://example.com/x) &lt;img src=x&gt; \\# urgent. **done**");

    world.fault(When::any(), Effect::FORBIDDEN);
    world.run("handover").exits(6).stdout_has("- Source **gcp**");
}

#[test]
fn a_handover_escapes_markdown_and_control_codes_from_the_cloud() {
    let world = fleet();
    let message = "\x1b]0;title\x07[docs](https://example.com)\n# <b>Heading</b>";
    world.fault(When::any(), Effect::canned(400, json!({ "error": { "code": 400, "message": message } })));
    let note = world.run("handover").exits(6).never_says("\x1b").stdout;
    assert!(note.contains(r"\[docs\](https\://example.com) \# &lt;b&gt;Heading&lt;/b&gt;"), "{note}");
}

#[test]
fn the_table_fits_a_narrow_terminal_and_a_pipe_gets_all_of_it() {
    let world = World::new(&ROLLING.replace("web", "recommendations-europe"));
    let mut terminal = world.command("status").terminal(80, 24);
    assert_eq!(terminal.finish(), 0);
    terminal.wait_for_row(&["PHASE", "HEALTHY  VERSION"]).wait_for_row(&[
        "recommendations-europe  ",
        "…",
        "europe-2",
    ]);
    world
        .run("status")
        .success()
        .stdout_has("PROGRESS")
        .stdout_has("recommendations-europe-1 -> recommendations-europe-2");
}

#[test]
fn a_check_does_not_pass_a_group_in_a_state_that_it_does_not_know() {
    let world =
        World::new("azure.set = [{ name = 'web', mode = 'rolling', previous = '0.9.0', upgrade = 'held' }]");
    world.fault(When::read().path("rollingUpgrades"), Effect::replace("RollingForward", "Levitating"));
    assert_eq!(world.run("status --check -o json").exits(6).group("web")["phase"], "unknown");
}
