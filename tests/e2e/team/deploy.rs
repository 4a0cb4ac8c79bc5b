//! A deploy that passes from one machine to another.

use serde_json::json;

use super::{JOB_URL, ci, logged, objects, plans, replacements, team, wait_for_state, with_short_leases};
use crate::support::{Effect, When, World};

const THREE_SETS: &str = r#"
    speed = 500
    azure.set = [
        { name = "api", size = 2, batch_time = "5s" },
        { name = "web", size = 2, batch_time = "5s" },
        { name = "jobs", size = 2, batch_time = "5s" },
    ]
"#;
const DEPLOY: &str = "repoint api web jobs --to 2.0.0 --roll --batch 1 --waves 1,rest --hold --yes";

fn images(world: &World) -> [String; 3] {
    let state = world.state();
    ["api", "web", "jobs"].map(|set| state["azure"]["sets"][set]["image"].as_str().unwrap().to_owned())
}

fn rename_sources(machine: &World) {
    machine.edit_sources(|source| drop(source.insert("name".into(), "my-own-name".into())));
}

#[test]
#[ignore = "slow"]
fn a_deploy_goes_from_ci_to_a_laptop_to_a_third_machine_and_is_rolled_back() {
    let world = team(THREE_SETS);
    // The job's folder is deleted as this statement ends.
    ci(&world).run(&format!("{DEPLOY} --detach")).success();

    let laptop = with_short_leases(world.machine("laptop"));
    let plan = &plans(&laptop)[0];
    let seen = ["state", "operator", "machine", "job_url"].map(|field| plan[field].as_str().unwrap());
    assert_eq!(seen, ["awaiting-promotion", "ci", "ci", JOB_URL]);
    let gate = world.fault(When::write().path("manualupgrade").nth(1), Effect::HoldAfter);
    let promoting = laptop.spawn("promote --yes");
    gate.wait_for_hits(1);
    promoting.kill();
    gate.discard();

    let third = world.machine("third");
    rename_sources(&third);
    wait_for_state(&third, "interrupted");
    third.run("resume --yes").success();
    // Each set has had one repoint and two batches.
    assert_eq!((images(&world), world.writes().len()), (["2.0.0"; 3].map(String::from), 9));
    assert_eq!(["api", "web", "jobs"].map(|set| replacements(&world, set)), [[1, 1]; 3]);

    third.run("rollback --plan last --yes").success();
    assert_eq!(images(&world), ["1.0.0"; 3]);
    assert_eq!(["api", "web", "jobs"].map(|set| replacements(&world, set)), [[2, 2]; 3]);
    assert_eq!(logged(&world, "sending").len(), world.writes().len());
}

#[test]
#[ignore = "slow"]
fn a_running_plan_is_paused_resumed_and_promoted_from_another_machine() {
    let world = team(THREE_SETS);
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    let running = ci.spawn(DEPLOY);
    wait_for_state(&laptop, "awaiting-promotion");
    assert_eq!(laptop.group("web")["hold"], "awaiting-promotion");
    laptop.run("pause").success();
    assert_eq!(plans(&ci)[0]["message"], "paused by laptop");
    laptop.run("resume --yes").success();
    laptop.run("promote --yes").success();
    running.finish().success();
    assert_eq!(world.writes().len(), 9);
}

#[test]
#[ignore = "slow"]
fn with_the_bucket_down_a_promotion_is_refused_before_it_asks() {
    let world = team(THREE_SETS);
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    let running = ci.spawn(DEPLOY);
    wait_for_state(&laptop, "awaiting-promotion");
    world.bucket().fault(When::any(), Effect::FORBIDDEN);
    laptop.run("promote").refused_by("team-unreachable").never_says("needs --yes");
    running.kill();
}

#[test]
#[ignore = "slow"]
fn a_cancel_from_another_machine_stops_a_hold_that_has_no_process() {
    let world = team(THREE_SETS);
    ci(&world).run(&format!("{DEPLOY} --detach")).success();
    world.machine("laptop").run("roll web --include-current --yes").refused_by("busy");
    world.machine("laptop").run("cancel web --yes").success();
    assert_eq!(plans(&world.machine("third"))[1]["state"], "stopped");
    world.machine("third").run("promote --yes").exits(2);
}

#[test]
#[ignore = "slow"]
fn another_machines_verify_command_is_never_run() {
    let world = team(THREE_SETS);
    let (ci, laptop, ran) = (ci(&world), world.machine("laptop"), world.path("ran"));
    let verify = |name: &str| {
        format!("echo {name} >> {} # Bearer abcdefghijklmnopqrstuvwxyz0123456789", ran.display())
    };
    let runs = || std::fs::read_to_string(&ran).unwrap();
    let deploy = DEPLOY.replace("1,rest", "1,1,rest");
    ci.command(&format!("{deploy} --detach --verify")).arg(&verify("ci")).output().success();
    assert!(!objects(&world).values().any(|text| text.contains("abcdefghijklmnopqrstuvwxyz")));

    let writes = world.writes().len();
    laptop.run("promote --yes").refused_by("verify");
    assert_eq!(world.writes().len(), writes);
    laptop.run("promote --yes --override verify --reason 'checked by hand'").success();
    assert_eq!(runs(), "ci\n");
    // The waiver held for one run. The next makes up the check that was skipped.
    laptop.run("promote --yes").refused_by("verify");
    ci.run("promote --dry-run").success();
    laptop.command("promote --yes --verify").arg(&verify("laptop")).output().success();
    assert_eq!((runs().as_str(), &plans(&ci)[0]["state"]), ("ci\nlaptop\nlaptop\n", &json!("done")));
}

#[test]
#[ignore = "slow"]
fn another_machines_plan_runs_only_under_this_machines_own_guards() {
    let world = team(THREE_SETS);
    ci(&world).run(&format!("{DEPLOY} --detach")).success();
    let (writes, laptop) = (world.writes().len(), world.machine("laptop"));
    laptop.run("promote").exits(5);
    laptop.edit_config(|config| {
        let mut narrow = config["source"][0].as_table().unwrap().clone();
        narrow
            .extend("name = 'careful'\nnames = ['web']\nguard = 'read-only'".parse::<toml::Table>().unwrap());
        config["source"].as_array_mut().unwrap().push(narrow.into());
    });
    laptop.run("promote --yes").refused_by("read-only");
    laptop.configure("subscriptions = ['00000000-0000-0000-0000-00000000beef']");
    laptop.run("promote --yes").exits(2).says("no source here covers");
    assert_eq!(world.writes().len(), writes);
}

#[test]
#[ignore = "slow"]
fn no_part_of_a_verify_command_reaches_the_bucket_even_if_it_fails() {
    let world = team(THREE_SETS);
    let deploy = "repoint api --to 2.0.0 --roll --batch 1 --yes --verify";
    ci(&world).command(deploy).arg("PGPASSWORD=hunter2 false -u bot:hunter2 -phunter2").output().exits(3);
    assert_eq!(logged(&world, "ended").len(), 1);
    assert!(!objects(&world).values().any(|text| text.contains("hunter2")));
}

#[test]
#[ignore = "slow"]
fn the_last_plan_is_not_guessed_during_an_outage() {
    let world = team(THREE_SETS);
    let (ci, laptop) = (ci(&world), world.machine("laptop"));
    ci.run("repoint api --to 2.0.0 --roll --batch 1 --yes").success();
    let known = plans(&laptop)[0]["id"].as_str().unwrap().to_owned();
    ci.run("repoint web --to 2.0.0 --roll --batch 1 --yes").success();
    world.bucket().fault(When::any(), Effect::canned(503, ""));
    let (writes, by_id) = (world.writes().len(), format!("rollback --plan {known}"));
    laptop.run("rollback --plan last --yes").refused_by("team-unreachable").says(&by_id);
    assert_eq!(world.writes().len(), writes);
    laptop.run(&format!("{by_id} --yes")).success();
}

#[test]
#[ignore = "slow"]
fn inherited_overrides_are_listed_and_a_stopped_plan_is_named_once() {
    let world = team(THREE_SETS);
    ci(&world).run(&format!("{DEPLOY} --detach --override capacity --reason quiet")).success();
    let laptop = world.machine("laptop");
    laptop.run("promote --dry-run").success().says("Keeps the overrides").says("capacity");
    let cancel = laptop.run("cancel web jobs --yes").success();
    assert_eq!(cancel.stderr.matches("Stops all of").count(), 1);
}
