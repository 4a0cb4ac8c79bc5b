//! What an operator needs from the first screen, the forms and the plans, on a small terminal and a large one.

use serde_json::json;

use super::*;

fn line_of(terminal: &Terminal, text: &str) -> Option<usize> {
    terminal.screen().lines().position(|line| line.contains(text))
}

#[test]
fn the_first_screen_says_what_is_worst_why_whether_it_serves_and_which_key_fixes_it() {
    let world = World::built_in_at("demo", 1);
    let terminal = world.command("").terminal(80, 24);
    for (columns, rows) in [(80, 24), (200, 50)] {
        terminal.resize(columns, rows).wait_for_row(&["▸", "reports", "0/2", "down: Autohealing"]);
        terminal.wait_for("Down: 0 of 2 VMs healthy").wait_for("F  raise the initial delay");
        terminal.wait_for_row(&["failed", "checkout-api", "9/12", "3 of 3 upgraded"]);
    }
    terminal.wait_for_row(&["◎ settled", "eks-spark", "8 nodes older than its last edit"]);
    terminal.wait_for_row(&["ingest", "14/16", "2/16"]);
    terminal
        .send("w")
        .wait_for("checkout-api  ✖ failed")
        .wait_for("payments  ✖ failed")
        .wait_for("storefront  ▶");
    assert!(line_of(&terminal, "checkout-api  ✖") < line_of(&terminal, "storefront  ▶"));
}

#[test]
fn groups_of_one_name_show_their_location_in_the_table_and_the_plan() {
    let group = |zone| format!("{{ name = 'queue', location = '{zone}', size = 2, to = 'queue-2' }}");
    let world = World::new(&format!("gcp.group = [{}, {}]", group("us-east1-b"), group("us-west1-a")));
    let terminal = world.command("").terminal(80, 24);
    terminal.wait_for("2 pending").wait_for("queue us-east1-b").wait_for("queue us-west1-a");
    terminal
        .send("mR")
        .wait_for("Plan: roll queue (us-east1-b), queue (us-west1-a)")
        .wait_for("queue (us-west1-a): ");
}

#[test]
fn a_cancel_of_several_groups_shows_its_effects_first_and_counts_only_those_that_roll() {
    let rolling = |name| {
        format!("{{ name = '{name}', to = '{name}-2', policy = 'proactive', updated = 1, boot = '1000h' }}")
    };
    let world = World::new(&format!(
        "gcp.group = [{}, {}, {{ name = 'idle-g' }}]\nazure.set = [{{ name = 'idle-z' }}]\naws.group = [{{ name = 'idle-w' }}]",
        rolling("api"),
        rolling("web")
    ))
    .without_stalls();
    let terminal = world.command("").terminal(80, 24);
    terminal.wait_for("3 settled").wait_for("2 rolling").send("mX").wait_for("changes 2 groups");
    terminal.wait_for("idle-w: nothing to change").wait_for("web: replaces no").wait_for(CONFIRM_PROMPT);
    assert!(line_of(&terminal, "idle-z: nothing") < line_of(&terminal, "(production)"));
}

#[test]
fn a_bad_image_among_several_names_its_group() {
    let world = World::new("azure.set = [{ name = 'api' }]\ngcp.group = [{ name = 'web' }]");
    let terminal = world.terminal("");
    terminal.wait_for("2 settled").send("mP").wait_for("▸1 api").wait_for("publisher:offer:sku:version");
    terminal.send("2.0.0\r2.0.0\r").wait_for("│ web: ").wait_for("There is no plan");
}

#[test]
fn a_rollback_with_no_known_image_lists_candidates_or_says_what_to_type() {
    let world = World::new(
        "azure.set = [{ name = 'api', image = '2.0.0' }]
        spot.cluster = [{ name = 'prod', groups = [{ name = 'web', nodes = 2, image = 'ami-0a1b2c3d' }] }]",
    );
    let terminal = open_on_web(&world, "", "settled");
    terminal.send("U").wait_for("Type an image id. It uses ami-0a1b2c3d");
    assert!(!terminal.screen().contains("down pick"));
    terminal.send(key::ESC).wait_for_no("Plan:").send(key::ESC).wait_for_no("Groups  /");
    terminal
        .send("/api\rU")
        .wait_for_row(&["2.0.0", "(current)"])
        .wait_for("    1.0.0")
        .wait_for("down pick");
}

#[test]
fn the_menu_does_not_take_a_near_miss() {
    let world = World::new("azure.set = [{ name = 'web' }]");
    let terminal = open_on_web(&world, "", "settled");
    terminal.send(":scale\r").wait_for("Nothing has that name");
    terminal.send(key::DOWN).wait_for("▸ delete");
    assert!(!terminal.screen().contains("Plan:"));
}

#[test]
fn a_temporary_change_can_be_kept() {
    let world = World::new(&PENDING.replace("4s", "1000h")).without_stalls();
    world.run("roll web --batch 2 --no-wait --yes").success();
    let (sent, terminal) = (world.writes().len(), world.terminal(""));
    terminal.wait_for("B restore").send("B").wait_for("keep the settings instead");
    go_to_option(&terminal, "keep the settings instead");
    terminal.send(" \r").wait_for("stop warning about them?").wait_for(CONFIRM_PROMPT).send("y");
    terminal.wait_for_no("temporary:");
    assert_eq!(world.writes().len(), sent);
}

#[test]
fn an_unfinished_plan_can_be_discarded() {
    let world = World::new(&PENDING.replace("4s", "1000h")).without_stalls();
    let roll = world.spawn("roll web --paced --batch 2 --yes");
    world.wait_for_requests(crate::support::When::write(), 1);
    drop(roll.kill());
    let terminal = world.terminal("");
    terminal.wait_for("unfinished: roll web").send("C").wait_for("discard the plan instead");
    go_to_option(&terminal, "discard the plan instead");
    terminal.send(" \r").wait_for("Discard plan p-").wait_for(CONFIRM_PROMPT).send("y");
    terminal.wait_for_no("unfinished:").send("l").wait_for_row(&["sending", "web: "]);
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn a_suggested_command_is_complete_and_a_retry_can_ignore_the_budget() {
    let world = World::built_in_at("stuck-refresh", 1);
    let terminal = world.command("").terminal(200, 50);
    terminal.wait_for_row(&["renderer", "protected"]).send("/renderer\rf");
    terminal.wait_for_row(&[
        "Copied the command: aws autoscaling set-instance-protection",
        "renderer --instance-ids i-",
    ]);
    terminal.send(key::ESC).wait_for_no("/renderer").wait_for_row(&["failed", "payments"]);
    terminal.send("/payments\rF").wait_for("Plan: roll payments").wait_for("[ ] ignore PDB");
}

#[test]
fn instances_can_be_searched_inspected_and_copied() {
    let world = World::new("azure.set = [{ name = 'web', size = 12, unhealthy = [7] }]");
    let terminal = open_on_web(&world, "", "degraded");
    terminal
        .send(key::ENTER)
        .wait_for_row(&["▸", "web_7", "unhealthy"])
        .wait_for("Boot log")
        .wait_for("FAILED");
    terminal
        .send("/_11\r")
        .wait_for("1 of 12")
        .wait_for("╭ web_11 ")
        .send("c")
        .wait_for("Copied the name: web_11");
    terminal.send(key::ESC).wait_for("web_7");
    world.assert_no_writes();
}

#[test]
#[ignore = "slow"]
fn a_rollback_by_another_process_is_called_that_and_offers_no_fix() {
    let world = World::new(
        "azure.set = [{ name = 'web', size = 4, mode = 'rolling', image = '2.0.0', previous = '1.0.0', upgraded = 2, upgrade = 'cancelled', batch_time = '1000h' }]",
    )
    .without_stalls();
    let rollback = world.spawn("rollback web --yes");
    let terminal = world.terminal("");
    terminal
        .wait_for("Rolling back to 1.0.0")
        .wait_for_row(&["▸", "rolling", "rolling back to 1.0.0"])
        .wait_for_no("F fix");
    world.mutate("azure", json!({ "group": "web", "action": "finish" }));
    rollback.finish().success();
}

#[test]
fn the_handover_note_the_timeline_and_the_checks_are_in_the_console() {
    let world = World::new("azure.set = [{ name = 'web', size = 2, batch_time = '1s' }]");
    world.run("repoint web --to 2.0.0 --reason 'new kernel' --yes").success();
    let terminal = open_on_web(&world, "", "pending");
    terminal.send(":handover\r").wait_for("│ Rollout handover").wait_for_row(&[
        "on-call",
        "repoint web",
        "new kernel",
    ]);
    terminal.send("c").wait_for("Copied the note").send(key::ESC).wait_for("╭ Groups");
    terminal.send(":timeline\r").wait_for_row(&["web: ", "new kernel", "(by on-call)"]);
    terminal
        .wait_for("Timeline, last 24 hours")
        .send(key::ENTER)
        .wait_for("Timeline, last 7 days")
        .wait_for("new kernel");
    terminal.send("c").wait_for("Copied the Markdown: ## Timeline").send(key::ESC).wait_for("╭ Groups");
    terminal.send("\r\t\t").wait_for("[Timeline]").wait_for_row(&["new kernel", "(by on-call)"]);
    terminal.send(":doctor\r").wait_for("Doctor").wait_for("│ ok ");
}

#[test]
#[ignore = "slow"]
fn a_gke_rollback_says_what_it_returns_to() {
    let world = World::new(
        "gcp.pool = [{ name = 'web', to = '1.34.1-gke.1829000', node_time = '1000h', began = '8m' }]",
    )
    .without_stalls();
    let terminal = world.terminal("");
    terminal.wait_for_row(&["▸", "rolling", "main/web"]);
    terminal.send("U").wait_for("→ the version before this upgrade").wait_for("which began at");
}

#[test]
fn a_team_finds_its_groups_by_tag_and_a_near_miss_is_called_one() {
    let world = World::new(
        "azure.set = [{ name = 'ledger', tags = { team = 'payments' } }, { name = 'refunds' }, { name = 'ingest' }]",
    );
    let terminal = world.terminal("");
    terminal
        .wait_for("3 settled")
        .send("/tag:team=payments\r")
        .wait_for("1 of 3")
        .wait_for("tag team=payments");
    for (filter, text) in [("ledger,refunds", "2 of 3"), ("inst", "fuzzy"), ("region:x", "location")] {
        terminal.send(key::ESC).wait_for_no("Groups  /").send(&format!("/{filter}\r")).wait_for(text);
    }
}

#[test]
fn a_rollback_says_which_of_two_groups_of_one_name_it_changes() {
    let world = World::new(
        "gcp.group = [
            { name = 'queue', location = 'us-east1-b', size = 2, to = 'queue-2', updated = 1 },
            { name = 'queue', location = 'us-west1-a', size = 2 },
        ]",
    );
    let terminal = world.terminal("");
    terminal.wait_for("1 pending").wait_for("1 settled").send("mU");
    terminal.wait_for("Plan: rollback queue (us-east1-b)").wait_for("queue (us-west1-a)");
}

#[test]
fn a_node_group_is_found_by_its_cluster_and_name() {
    let cluster = |name| format!("{{ name = '{name}', groups = [{{ name = 'web' }}] }}");
    let world = World::new(&format!("spot.cluster = [{}, {}]", cluster("blue"), cluster("green")));
    let terminal = world.terminal("");
    terminal.wait_for("green").wait_for("blue").send("/green/web\r");
    terminal.wait_for_no("blue").wait_for_row(&["▸", "web"]);
}
