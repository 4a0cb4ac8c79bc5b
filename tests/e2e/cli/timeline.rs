//! Tests `timeline` on every kind of group.

use serde_json::{Value, json};

use super::{API, fleet};
use crate::support::{Effect, When, World};

const CALLER: &str = "deploy-bot@example.com";

fn events(world: &World, arguments: &str) -> Vec<Value> {
    let events = world.run(&format!("timeline {arguments} -o json")).success().json()["events"].clone();
    let events = events.as_array().unwrap().clone();
    assert!(events.is_sorted_by_key(|event| event["at"].as_str()), "{events:#?}");
    events
}

#[track_caller]
fn find<'a>(events: &'a [Value], name: &str, origin: &str, text: &str) -> &'a Value {
    let matches = |event: &&Value| {
        event["name"] == name
            && event["origin"] == origin
            && event["summary"].as_str().unwrap().contains(text)
    };
    events.iter().find(matches).unwrap_or_else(|| panic!("no {text:?} for {name} in {events:#?}"))
}

#[test]
#[ignore = "slow"]
fn it_merges_the_cloud_the_phases_and_the_journal_and_keeps_to_a_plan() {
    let world = fleet();
    world.run("repoint web-a=web-a-2 --yes").success();
    world.run("roll web-a --yes").success();
    let deploy = world.run("repoint api=api-2 web-b=web-b-2 --roll --reason ticket-7 --yes -o json");
    let plan = deploy.success().json()["plan"].clone();

    let all = events(&world, "");
    let confirmed = find(&all, "api", "journal", "ticket-7");
    assert_eq!(
        [&confirmed["actor"], &confirmed["plan"], &confirmed["group"]],
        [&json!("on-call"), &plan, &json!(API)]
    );
    assert_eq!(find(&all, "api", "cloud", "patch")["actor"], CALLER);
    assert_eq!(find(&all, "web-a", "phase", "seen settled (was pending)")["actor"], Value::Null);
    assert!(events(&world, "api").iter().all(|event| event["group"] == API));

    let of_plan = events(&world, &format!("--plan {}", plan.as_str().unwrap()));
    assert_eq!(of_plan[0]["summary"], confirmed["summary"]);
    assert!(of_plan.iter().all(|event| event["name"] != "web-a"));
    find(&of_plan, "web-b", "cloud", "patch");
    world.run("timeline --plan p-0").exits(2).stderr_has("p-0");
    world.run("timeline --since 5").exits(2).stderr_has("--since");

    // What was done to a group outlives it.
    world.mutate("gcp", json!({ "group": "api", "delete": true }));
    find(&events(&world, &format!("--plan {}", plan.as_str().unwrap())), "api", "journal", "sent: ");
}

#[test]
#[ignore = "slow"]
fn each_cloud_gives_its_own_record_and_a_caller_only_if_it_names_one() {
    let world = World::new(
        r#"azure.page_size = 1
        azure.set = [{ name = "set", mode = "rolling", image = "2.0.0", previous = "1.0.0", upgrade = "held", began = "3h" }]
        azure.pool = [{ name = "aks", batch_time = "1000h" }]
        gcp.group = [{ name = "mig", location = "us-central1" }]
        gcp.pool = [{ name = "gke", to = "1.34.1", began = "2h", node_time = "1000h" }]
        aws.page_size = 1
        aws.group = [{ name = "asg", unlaunchable = [2], refresh = { to = 2, began = "5m" } }]
        aws.pool = [{ name = "eks", update = { to = 2, began = "1m" } }]
        [[spot.cluster]]
        name = "prod"
        groups = [{ name = "vng" }, { name = "other" }]
        rolls = [{ groups = ["vng"], began = "2h" }]"#,
    );
    world.run("roll aks --no-wait --yes").success();
    world.run("cancel set --yes").success();
    world.mutate("gcp", json!({ "group": "mig", "repair": 1 }));

    let all = events(&world, "");
    for (name, text, actor) in [
        ("set", "write started", json!(CALLER)),
        ("set", "rollingUpgrades", json!(CALLER)),
        ("aks", "upgradeNodeImageVersion started", json!(CALLER)),
        ("mig", "autohealing recreated", Value::Null),
        ("gke", "UPGRADE_NODES started", Value::Null),
        ("asg", "instance refresh", Value::Null),
        ("asg", "does not exist", Value::Null),
        ("eks", "update started", Value::Null),
        ("vng", "has started", Value::Null),
    ] {
        assert_eq!(find(&all, name, "cloud", text)["actor"], actor, "{name}");
    }
    assert!(events(&world, "other").is_empty());
    let recent = events(&world, "set gke vng --since 1h");
    assert!(
        recent
            .iter()
            .all(|event| event["origin"] != "cloud"
                || event["summary"].to_string().contains("rollingUpgrades")),
        "{recent:#?}"
    );
    // Azure refuses a period that is longer than it keeps its log.
    find(&events(&world, "set --since 400d"), "set", "cloud", "write started");
}

#[test]
fn a_period_that_fills_oceans_limit_is_read_in_parts() {
    let world = World::new(
        r#"[[spot.cluster]]
        groups = [{ name = "web" }]
        rolls = [{ groups = ["web"], began = "20h" }, { groups = ["web"], began = "1h" }]"#,
    );
    let full = json!({ "response": { "items": vec![json!({ "message": "chatter" }); 1000] } });
    let fault = world.fault(When::read().path("/log").times(2), Effect::canned(200, &full));
    let starts =
        events(&world, "web").into_iter().filter(|it| it["summary"].to_string().contains("has started"));
    assert_eq!((starts.count(), fault.hits()), (2, 2));
    assert_eq!(world.requests(When::read().path("/log")).len(), 5);
}

#[test]
fn markdown_keeps_cloud_text_as_text_and_says_what_is_missing() {
    let world = World::new(
        r#"azure.set = [{ name = "set" }]
        [[aws.group]]
        unlaunchable = [2]
        launch_error = "a | b <img src=x> [c](https://e.test) @here\n# d \u001b[2J"
        refresh = { to = 2, began = "5m" }"#,
    );
    world.fault(When::read().path("Microsoft.Insights"), Effect::FORBIDDEN);
    let output = world.run("timeline --markdown").exits(6).stderr_has("activity log");
    let output =
        output.stdout_has("**This timeline is incomplete.**").never_says("<img").never_says("\u{1b}");
    let output = output.stdout_has(r"a \| b &lt;img src=x&gt; \[c\](https\://e.test) \@here \# d");
    let rows: Vec<_> = output.stdout.lines().skip_while(|line| !line.starts_with('|')).collect();
    assert!(
        rows.len() > 3 && rows.iter().all(|row| row.replace(r"\|", "").matches('|').count() == 7),
        "{output}"
    );
}
