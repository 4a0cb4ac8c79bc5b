//! Tests that no option is ignored. Each is applied, is already satisfied, or is refused before any write.

use super::*;

const FLEET: &str = r#"
    aws.group = [{ name = "web", version = "2", running = 1 }]
    aws.pool = [{ name = "pool", version = 2, max_unavailable = 2 }]"#;

/// The ids of the guards that refuse a dry run.
fn refusals(world: &World, command: &str) -> Vec<String> {
    let output = world.run(&format!("{command} --dry-run -o json"));
    let plan = output.json();
    let guards =
        plan["guards"].as_array().unwrap().iter().map(|guard| guard["id"].as_str().unwrap().to_owned());
    let guards: Vec<_> = guards.collect();
    output.exits(if guards.is_empty() { 0 } else { 5 });
    guards
}

#[test]
#[ignore = "slow"]
fn each_kind_honours_or_refuses_each_option() {
    const NO: Option<&str> = Some("unsupported");
    let world = World::new(FLEET);
    let options = [
        ("--batch 2", None, None),
        ("--batch 1", None, NO),
        ("--paced", NO, NO),
        ("--include-current", None, NO),
        ("--ignore-pdb", None, Some("disruption-budget")),
    ];
    let actions = ["repoint GROUP --to 3 --roll", "rollback GROUP --to 3"];
    let mut cases: Vec<_> = (actions.iter())
        .flat_map(|action| options.map(|(option, group, pool)| (format!("{action} {option}"), group, pool)))
        .collect();
    let others = [
        ("cancel GROUP", None, None),
        ("roll GROUP --queue", None, None),
        ("roll GROUP --paced", NO, NO),
        ("roll GROUP --include-current", None, NO),
        ("roll GROUP --upgrade os", NO, NO),
        ("repoint GROUP --to 3", None, Some("starts-rollout")),
        ("repoint GROUP --to 3 --roll --from 1", NO, NO),
        ("delete GROUP", NO, NO),
        ("delete GROUP --extension agent", NO, NO),
    ];
    cases.extend(others.map(|(command, group, pool)| (command.to_owned(), group, pool)));
    for (command, on_group, on_pool) in cases {
        for (name, expected) in [("web", on_group), ("pool", on_pool)] {
            let command = command.replace("GROUP", name);
            assert_eq!(refusals(&world, &command), Vec::from_iter(expected), "{command}");
        }
    }
    world.assert_no_writes();
}

#[test]
fn a_rollback_with_a_batch_does_not_follow_a_refresh_that_has_another() {
    let world = web(r#"boot = "10h", refresh = { to = 2, began = "1m", rolled_back_after = "30s" }"#);
    let plan = world.run("rollback web --batch 50% --dry-run -o json").success().json();
    let start = plan["steps"].as_array().unwrap().last().unwrap();
    assert_eq!(start["body"]["Preferences.MaxHealthyPercentage"], "150");
}

#[test]
fn the_capacity_guard_rounds_a_batch_up() {
    let world = web("size = 5, terminate_first = true");
    assert_eq!(refusals(&world, "repoint web --to 2 --roll --batch 50%"), ["capacity"]);
    assert_eq!(refusals(&world, "repoint web --to 2 --roll --batch 2"), [""; 0]);
}
