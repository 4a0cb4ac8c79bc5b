//! A deploy of another process: its line in the header, its rows, its page, and the keys that act on it.

use serde_json::json;

use super::*;
use crate::fleet::{Hold, Phase};
use crate::journal::{GroupState, PlanStatus};
use crate::plan::Intent;

/// `billing` has had its canary. `stateless` and `stateful` are in the last wave.
fn status(state: &str) -> PlanStatus {
    let part = |source, name: &str, wave, state| {
        let resource = json!({ "id": format!("/sets/{name}"), "name": name, "account": "prod" });
        json!({ "source": source, "resource": resource, "wave": wave, "is_canary": wave == 1, "state": state,
                "to": "images/1.42.0", "is_cloud_paced": false })
    };
    let target = |version: &str| json!({ "reference": format!("images/{version}"), "label": version });
    let seconds = |seconds: u64| json!({ "secs": seconds, "nanos": 0 });
    let has_failed = state == "failed";
    let gate = match state {
        "baking" => json!({ "wave": 1, "gate": "bake" }),
        "awaiting-promotion" => json!({ "wave": 1, "gate": "hold" }),
        _ => json!(null),
    };
    let bake = json!({ "total": seconds(600), "left": seconds(250), "real_left": seconds(250), "at": at(0) });
    serde_json::from_value(json!({
        "id": "p-5e6f7a8b", "title": "repoint billing, stateless, stateful", "operator": "ci", "began_at": at(-500),
        "ended_at": has_failed.then(|| at(-10)), "intent": { "verb": "repoint", "roll": {} },
        "deploy": { "waves": "1,rest", "bake": seconds(600), "verify": "./smoke-test", "hold": true },
        "state": state, "has_process": !has_failed, "wave": 1, "waves": 3, "gate": gate,
        "bake": (state == "baking").then_some(bake),
        "message": has_failed.then_some("billing has 1 unhealthy new instance"),
        "parts": [
            part("prod-az", "billing", 1, if has_failed { "failed" } else { "done" }),
            part("prod-az", "billing", 2, "waiting"),
            part("ocean", "stateless", 3, "waiting"),
            part("ocean", "stateful", 3, "waiting"),
        ],
        "changes": [{ "group": "/sets/billing", "from": target("1.41.0"), "to": target("1.42.0") }],
    }))
    .unwrap()
}

pub fn fleet(state: &str, hold: Option<Hold>) -> Snapshot {
    let mut fleet = samples::fleet(0);
    for row in fleet.rows.iter_mut().map(Arc::make_mut) {
        if row.group.name == "billing" {
            *row = samples::row("billing", "prod-az", Phase::Pending, "Tooo", |_| ());
        }
        if ["billing", "stateless", "stateful"].contains(&row.group.name.as_str()) {
            row.hold = hold;
        }
    }
    fleet.outstanding.plans = vec![Arc::new(status(state))];
    fleet
}

pub fn baking() -> Snapshot {
    fleet("baking", Some(Hold::Baking))
}

#[test]
fn the_bake_counts_down_and_a_hold_raises_one_alert() {
    let mut console = Console::new(80, 24);
    console.show(baking()).press("p enter").shows("4m 10s left").wait(3000).shows("4m 7s left");
    let held = || fleet("awaiting-promotion", Some(Hold::AwaitingPromotion));
    console.show(held()).show(held()).shows("W start wave 2").shows("✔ bake 10m");
    assert_eq!(console.alerts(), ["repoint billing, stateless, stateful is awaiting promotion"]);
}

#[test]
fn a_canary_shows_its_groups_counts_only_until_the_rest_of_the_group_begins() {
    let mut console = Console::new(80, 24);
    console.show(baking()).press("p enter").shows("done      billing    4/4     1/4");
    let mut later = fleet("running", None);
    let plan = Arc::make_mut(&mut later.outstanding.plans[0]);
    (plan.wave, plan.parts[1].state) = (2, GroupState::Started);
    console.show(later).shows("started   billing    4/4     1/4");
    let screen = console.screen();
    assert!(!screen.lines().find(|line| line.contains("✔ done")).unwrap().contains("/4"), "{screen}");
}

#[test]
fn on_a_plan_the_keys_act_on_the_whole_plan_and_only_ask() {
    let request =
        |keys: &str| Console::new(80, 24).show(baking()).press(keys).last_plan_request().map(|(_, it)| it);
    for page in ["p", "p enter G"] {
        assert!(matches!(request(format!("{page} U").as_str()), Some(PlanInput::RollbackPlan(..))));
        assert!(matches!(request(format!("{page} W").as_str()), Some(PlanInput::Promote(..))));
        assert!(matches!(request(format!("{page} Z").as_str()), Some(PlanInput::Pause(..))));
        let Some(PlanInput::New(stop)) = request(format!("{page} X").as_str()) else { panic!("no cancel") };
        assert_eq!((stop.intent, stop.groups.len()), (Intent::Cancel, 3));
        assert!(request(format!("{page} C R P D F").as_str()).is_none());
    }
}

#[test]
fn a_plan_that_starts_elsewhere_does_not_move_the_cursor() {
    let mut console = Console::new(80, 24);
    let mut later = baking();
    later.outstanding.plans.insert(0, Arc::new(PlanStatus { id: samples::plan_id(), ..status("running") }));
    console.show(baking()).press("p").show(later).press("U");
    assert!(
        matches!(console.last_plan_request(), Some((_, PlanInput::RollbackPlan(id, ..))) if id == status("done").id)
    );
}

#[test]
fn a_failed_deploy_stays_in_the_header_until_it_is_seen_and_its_canary_is_not_offered_a_roll() {
    let mut console = Console::new(160, 45);
    console
        .show(baking())
        .show(fleet("failed", None))
        .select("billing")
        .wait(60_000)
        .shows("✖ failed  repoint billing");
    assert!(!console.shows("Its deploy failed").screen().contains("update them"));
    assert!(!console.press("p esc").screen().contains("✖ failed  repoint billing"));
}
