//! One deploy to all four clouds, with a canary, three waves, a bake and a check; and the built-in bad canary.

use serde_json::Value;

use super::{assert_runs, newest_plan, service, share};
use crate::support::{When, World, eventually};

const FLEET: &str = r#"
speed = 300
azure.set = [
  { name = "az-1", size = 4, mode = "rolling", batch_percent = 50, batch_time = "5s", bad = ["3.0.0"] },
  { name = "az-2", size = 4, batch_time = "5s", bad = ["3.0.0"] },
  { name = "az-other", size = 2 },
]
gcp.group = [
  { name = "gcp-1", template = "app-1", policy = "proactive", boot = "5s" },
  { name = "gcp-2", template = "app-1", boot = "5s" },
  { name = "gcp-other", template = "app-1" },
]
gcp.template = [{ name = "app-2" }, { name = "app-3", boots = "unhealthy" }]
aws.group = [{ name = "aws-1", bad = [3] }, { name = "aws-2", bad = [3] }, { name = "aws-other" }]
spot.bad_images = ["ami-33333333"]
spot.cluster = [
  { name = "east", batch_time = "5s", groups = [{ name = "ocean-1", image = "ami-11111111" }, { name = "ocean-other" }] },
  { name = "west", batch_time = "5s", image = "ami-11111111", groups = [{ name = "ocean-2" }] },
]
"#;

/// The first four are the first wave.
const GROUPS: [&str; 8] = ["az-1", "gcp-1", "ocean-1", "aws-1", "az-2", "gcp-2", "ocean-2", "aws-2"];
const OTHERS: [&str; 4] = ["az-other", "gcp-other", "ocean-other", "aws-other"];

/// Release 1 is running, 2 works and 3 does not.
fn release(group: &str, number: u8) -> String {
    match group.split('-').next() {
        Some("az") => format!("{number}.0.0"),
        Some("gcp") => format!("app-{number}"),
        Some("ocean") => format!("ami-{}", number.to_string().repeat(8)),
        _ => number.to_string(),
    }
}

fn deploy(number: u8) -> String {
    let pairs = GROUPS.map(|group| format!("{group}={}", release(group, number))).join(" ");
    format!("repoint {pairs} --roll --canary 1 --waves 4,2,rest --parallel 4 --bake 1m --verify check --yes")
}

fn fleet() -> World {
    let world = World::new(FLEET).without_stalls();
    world.stub_command("check", "echo \"$ROLLTOP_WAVE\" >> waves");
    world
}

/// What must be the same after a deploy has been undone, beyond what the members run.
fn settings(world: &World) -> [Value; 5] {
    let state = world.state();
    let (sets, groups) = (&state["azure"]["sets"], &state["gcp"]["groups"]);
    let inherited = &state["spot"]["clusters"]["west"]["groups"]["ocean-2"]["image"];
    [
        &sets["az-1"]["mode"],
        &sets["az-2"]["mode"],
        &groups["gcp-1"]["policy"],
        &groups["gcp-2"]["policy"],
        inherited,
    ]
    .map(Value::clone)
}

#[track_caller]
fn assert_undone(world: &World, settings_before: &[Value; 5], untouched: &[(&str, Value)]) {
    world.run("rollback --plan last --yes").success();
    for group in GROUPS {
        assert_runs(world, group, &release(group, 1));
    }
    assert_eq!(&settings(world), settings_before);
    for (group, before) in untouched {
        assert_eq!(&service(world, group), before);
        assert!(world.requests(When::write().path(group)).is_empty(), "{group}");
        assert!(world.requests(When::write().body(group)).is_empty(), "{group}");
    }
    world.run("status --check").success();
}

#[test]
#[ignore = "slow"]
fn a_good_release_reaches_every_wave_and_can_be_undone() {
    let world = fleet();
    let (before, others) = (settings(&world), OTHERS.map(|group| (group, service(&world, group))));
    world.run(&deploy(2)).success();
    for group in GROUPS {
        assert_runs(&world, group, &release(group, 2));
    }
    assert_eq!(std::fs::read_to_string(world.path("waves")).unwrap(), "1\n2\n3\n4\n");
    assert_eq!(newest_plan(&world)["state"], "done");
    assert_undone(&world, &before, &others);
}

#[test]
#[ignore = "slow"]
fn a_bad_release_stops_at_the_canary_and_can_be_undone() {
    let world = fleet();
    let before = settings(&world);
    let unreached: Vec<_> = GROUPS[4..].iter().chain(&OTHERS).map(|it| (*it, service(&world, it))).collect();
    world.configure("stall_after = '5m'");
    let output = world.run(&deploy(3)).exits(3);
    let plan = newest_plan(&world);
    assert_eq!((&plan["state"], &plan["wave"]), (&"failed".into(), &1.into()));
    let undo = format!("rolltop rollback --plan {}", plan["id"].as_str().unwrap());
    assert!(output.stderr.lines().last().unwrap().contains(&undo), "{output}");
    for group in &GROUPS[..4] {
        assert!(share(&world, group, &release(group, 1)).0 >= 3, "{group}: {}", service(&world, group));
    }
    assert!(!world.path("waves").exists());
    assert_undone(&world.without_stalls(), &before, &unreached);
}

#[test]
#[ignore = "slow"]
fn the_built_in_canary_passes_its_roll_and_fails_its_bake() {
    let world = World::built_in_at("bad-canary", 100).without_stalls();
    let deploy = "repoint 'web-*' --to web-8 --roll --canary 1 --waves 1,rest --bake 30m --yes --confirm 3";
    world.run(deploy).exits(3);
    let plan = newest_plan(&world);
    assert_eq!((&plan["state"], &plan["wave"]), (&"failed".into(), &1.into()));
    assert_eq!(["web-asia", "web-europe", "web-us"].map(|it| share(&world, it, "web-7").0), [5, 9, 12]);
    // The bad VM is healthy for most of the time between two repairs.
    eventually("a healthy moment", || {
        let group = world.group("web-asia");
        assert_eq!(group["phase"], "failed");
        group["members"]["healthy"] == 6
    });
    world.run("rollback --plan last --yes").success();
    assert_runs(&world, "web-asia", "web-7");
    assert_eq!(world.group("web-asia")["phase"], "settled");
}
