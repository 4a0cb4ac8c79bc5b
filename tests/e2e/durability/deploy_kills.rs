//! A deploy with a canary, waves, bakes, a command and holds is killed before and after each of its writes, and
//! loses the reply to each. Resumed and promoted, it must do exactly what an undisturbed deploy does.

use serde_json::{Value, json};

use super::events;
use super::kills::at_rest;
use crate::support::{Effect, When, World, eventually};
use crate::waves::plan;

const GATES: &str = "--batch 1 --canary 1 --waves 1 --bake 10s --verify 'exit 0' --hold --detach --yes";
/// The deploy, two promotions and one resume.
const MAX_COMMANDS: usize = 4;

/// Runs the deploy to its end. If a fault holds a write, the process that sent it is killed.
fn deploy(scenario: &str, targets: &str, fault: Option<(u64, Effect)>) -> World {
    let world = World::new(&format!("speed = 500\n{scenario}")).without_stalls();
    let is_kill = !matches!(fault, Some((_, Effect::DropReply)));
    let mut fault = fault.map(|(nth, effect)| world.fault(When::write().nth(nth), effect));
    let (mut command, mut log) = (format!("repoint {targets} --roll {GATES}"), String::new());
    for _ in 0..MAX_COMMANDS {
        let mut running = world.spawn(&command);
        let is_held = || is_kill && fault.as_ref().is_some_and(|fault| fault.hits() > 0);
        eventually("the command has ended or is held", || is_held() || !running.is_running());
        if is_held() {
            log += &running.kill().to_string();
            fault.take().unwrap().discard();
        } else {
            log += &running.finish().to_string();
        }
        command = match plan(&world)["state"].as_str().unwrap_or_default() {
            "interrupted" => "resume --yes".into(),
            "awaiting-promotion" => "promote --yes".into(),
            "done" => return world,
            state => panic!("the plan is {state}\n{log}"),
        };
    }
    panic!("the deploy did not end\n{log}")
}

/// Every wave that began and every gate that ended, in order.
fn milestones(world: &World) -> Vec<Value> {
    let (waves, gates) = (events(world, "wave-started"), events(world, "gate-ended"));
    waves.iter().chain(&gates).map(|it| json!([it["wave"], it["gate"], it["outcome"]])).collect()
}

fn survives(scenario: &str, targets: &str) {
    let undisturbed = deploy(scenario, targets, None);
    let (writes, state, expected) =
        (undisturbed.writes().len(), at_rest(&undisturbed), milestones(&undisturbed));
    assert_eq!(expected.len(), 3 + 8);
    let disturbed = |nth: u64, effect: Effect| {
        let (context, never_arrived) =
            (format!("write {nth}, {effect:?}"), matches!(effect, Effect::HoldBefore));
        let world = deploy(scenario, targets, Some((nth, effect)));
        assert_eq!(at_rest(&world), state, "{context}");
        assert_eq!(milestones(&world), expected, "{context}");
        assert_eq!(world.writes().len() - usize::from(never_arrived), writes, "{context}");
    };
    for nth in 1..=writes as u64 {
        std::thread::scope(|scope| {
            for effect in [Effect::HoldBefore, Effect::HoldAfter, Effect::DropReply] {
                scope.spawn(move || disturbed(nth, effect));
            }
        });
    }
}

#[test]
#[ignore = "slow"]
fn azure() {
    let set = |name| {
        format!("{{ name = '{name}', size = 2, mode = 'rolling', batch_percent = 50, batch_time = '5s' }}")
    };
    survives(&format!("azure.set = [{}, {}]", set("web"), set("api")), "web api --to 2.0.0");
}

#[test]
#[ignore = "slow"]
fn gcp() {
    let group = |name| format!("{{ name = '{name}', size = 2, boot = '5s', policy = 'proactive' }}");
    let scenario =
        format!("gcp.template = [{{ name = 'new' }}]\ngcp.group = [{}, {}]", group("web"), group("api"));
    survives(&scenario, "web api --to new");
}

#[test]
#[ignore = "slow"]
fn ocean() {
    let groups = "[{ name = 'web', nodes = 2, image = 'ami-11111111' }, { name = 'api', nodes = 2 }]";
    let scenario = format!("spot.cluster = [{{ name = 'prod', batch_time = '5s', groups = {groups} }}]");
    survives(&scenario, "web api --to ami-22222222");
}

#[test]
#[ignore = "slow"]
fn aws() {
    survives("aws.group = [{ name = 'web', size = 2 }, { name = 'api', size = 2 }]", "web api --to 2");
}
