//! How groups are split into waves, what the plan shows, and what bad input does.

use serde_json::{Value, json};

use super::{DEPLOY, fleet, plan, plan_id, summary, updated};
use crate::support::World;

#[test]
fn bad_input_names_its_flag_and_writes_nothing() {
    let world = fleet();
    for (flags, named) in [
        ("--waves 0", "--waves"),
        ("--waves rest,1", "--waves"),
        ("--waves ''", "--waves"),
        ("--canary 0", "--canary"),
        ("--canary -1", "--canary"),
        ("--bake 10", "--bake"),
        ("--verify ' '", "--verify"),
        ("--hold", "--hold"),
        ("--waves 1 --detach", "--detach"),
        ("--waves 1 --no-wait", "--no-wait"),
        ("--canary 1 --no-wait", "--no-wait"),
        ("--bake 1m --no-wait", "--no-wait"),
        ("--verify true --no-wait", "--no-wait"),
    ] {
        world.run(&format!("{DEPLOY} {flags}")).exits(2).stderr_has(named);
    }
    world.run("roll a --member 0 --canary 1 --yes").exits(2).stderr_has("--member");
    world.run("repoint a --to 2.0.0 --waves 1 --yes").exits(2).stderr_has("--waves");
    world.run("repoint a --to 2.0.0 --canary 1 --yes").exits(2).stderr_has("--canary");
    for command in ["pause", "promote --yes", "plans p-00000000", "promote p-00000000 --yes"] {
        world.run(command).exits(2);
    }
    world.assert_no_writes();
    assert_eq!(plan(&world), Value::Null);
}

#[test]
fn a_dry_run_shows_the_whole_deploy_and_runs_no_command() {
    let world = fleet();
    let flags = "--canary 1 --waves 1,rest --parallel 2 --bake 10m --hold --verify 'echo > ran'";
    let plan = world
        .run(&format!("repoint '*' --to 2.0.0 --roll --batch 1 {flags} --dry-run -o json"))
        .success()
        .json();
    let brief = |wave: &Value| {
        let names: Vec<_> = wave["groups"].as_array().unwrap().iter().map(|group| &group["name"]).collect();
        json!([names, wave["canary"], wave["replaced"], wave["down_at_once"], wave["gates"]])
    };
    assert_eq!(
        plan["waves"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>(),
        [
            json!([["a"], true, 1, 1, ["bake", "verify", "hold"]]),
            json!([["a"], false, 1, 1, ["bake", "verify", "hold"]]),
            json!([["b", "c"], false, 4, 2, ["bake", "verify"]]),
        ]
    );
    // Three bakes, and four batches one after another.
    assert_eq!(plan["estimated_seconds"], 3 * 600 + 4 * 180);
    assert_eq!((&plan["confirm"], plan["targets"].as_array().unwrap().len()), (&json!("3"), 3));
    world.assert_no_writes();
    assert!(!world.path("ran").exists());
}

#[test]
fn waves_run_in_the_order_given_and_each_is_verified() {
    let mut world = fleet();
    world.set_env("GREETING", "checked");
    let script = r#"echo "$ROLLTOP_PLAN $ROLLTOP_WAVE" >> seen
        for id in $ROLLTOP_GROUPS; do echo "${id##*/}" >> seen; done; echo "$GREETING $ROLLTOP_WAVE""#;
    let command =
        "repoint c a b --to 2.0.0 --roll --batch 1 --canary 1 --waves 1 --bake 20s --yes -o json --verify";
    let output = world.command(command).arg(script).output().success().stderr_has("checked 3");
    let id = plan_id(&world);
    assert_eq!(output.json()["plan"], id);
    let seen = std::fs::read_to_string(world.path("seen")).unwrap();
    assert_eq!(seen, format!("{id} 1\nc\n{id} 2\nc\n{id} 3\na\nb\n"));
    assert_eq!((summary(&world).as_str(), updated(&world)), ("done 3/3: done done done", [2, 2, 2]));
}

#[test]
fn a_bad_image_stops_at_the_canary_and_the_last_line_undoes_it() {
    let world = fleet();
    world.configure("stall_after = '2m'");
    let output = world.run("repoint a b c --to 3.0.0 --roll --batch 1 --canary 1 --waves 1 --yes").exits(3);
    let undo = format!("rolltop rollback --plan {}", plan_id(&world));
    assert!(output.stderr.trim_end().ends_with(&undo), "{output}");
    assert_eq!(summary(&world), "failed 1/3: failed waiting waiting");
    assert!(world.writes().iter().all(|write| write.path.contains("/virtualMachineScaleSets/a")));
    let writes = world.writes().len();
    world.run("promote --yes").exits(2);
    world.run(&format!("resume {} --yes", plan_id(&world))).exits(2);
    assert_eq!(world.writes().len(), writes);
}

#[test]
fn node_groups_of_one_cluster_can_be_in_different_waves() {
    let groups = "[{ name = 'web', nodes = 2 }, { name = 'api', nodes = 2 }, { name = 'jobs', nodes = 2 }]";
    let scenario =
        format!("speed = 500\nspot.cluster = [{{ name = 'prod', batch_time = '5s', groups = {groups} }}]");
    let world = World::new(&scenario).without_stalls();
    world
        .run("repoint web api jobs --to ami-22222222 --roll --batch 50% --waves 1,1 --hold --detach --yes")
        .success();
    world.run("promote --yes").success();
    assert_eq!(summary(&world), "awaiting-promotion 2/3: done done waiting");
    world.run("promote --yes").success();
    assert_eq!(summary(&world), "done 3/3: done done done");
}

#[test]
fn ended_plans_outlive_a_new_journal() {
    let world = fleet();
    world.run("repoint a --to 2.0.0 --yes").success();
    world.run("repoint b --to 2.0.0 --yes").success();
    std::fs::remove_file(world.state_dir().join("journal.jsonl")).unwrap();
    let plans = world.run("plans -o json").success().json()["plans"].clone();
    assert_eq!([&plans[0]["title"], &plans[1]["title"]], ["repoint b", "repoint a"]);
    let group = &plans[0]["groups"][0];
    assert!(
        group["from"].as_str().unwrap().ends_with("1.0.0")
            && group["to"].as_str().unwrap().ends_with("2.0.0")
    );
}
