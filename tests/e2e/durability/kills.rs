//! Each kind of plan is killed before and after each of its writes, and loses the reply to each. Resumed, it
//! must leave the cloud exactly as an undisturbed run does.

use serde_json::{Value, json};

use super::{entries, events, kill_at};
use crate::support::{Effect, When, World, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KilledBefore,
    KilledAfter,
    ReplyLost,
}

fn survives(scenario: &str, command: &str) {
    survives_after(scenario, |_| {}, command);
}

fn survives_after(scenario: &str, prepare: impl Fn(&World) + Sync, command: &str) {
    let prepared = || {
        let world = World::new(&format!("speed = 500\n{scenario}"));
        world.configure("stall_after = '10h'");
        prepare(&world);
        world
    };
    let undisturbed = prepared();
    let earlier = undisturbed.writes().len();
    undisturbed.run(command).success();
    let (writes, state) = (undisturbed.writes().len(), &at_rest(&undisturbed));
    assert!(writes > earlier, "{command} wrote nothing");
    let confirm = command.split_once("--confirm").map(|(_, name)| format!("--confirm{name}"));
    let resume = &format!("resume --yes {}", confirm.unwrap_or_default());

    let disturbed = |nth: u64, fault| {
        let (world, when) = (prepared(), When::write().nth(nth));
        let first = match fault {
            Fault::KilledBefore => kill_at(&world, when, Effect::HoldBefore, command),
            Fault::KilledAfter => kill_at(&world, when, Effect::HoldAfter, command),
            Fault::ReplyLost => {
                world.fault(when, Effect::DropReply);
                world.run(command)
            }
        };
        let last = if first.code == Some(0) { first.clone() } else { world.run(resume) };
        let context = format!("write {nth}, {fault:?}\n{first}\n{last}");
        assert_eq!(last.code, Some(0), "{context}");
        assert_eq!(entries(&world).pop().unwrap()["outcome"], "done", "{context}");
        assert_eq!(&at_rest(&world), state, "{context}");
        assert_eq!(events(&world, "sending").len(), world.writes().len(), "{context}");
        let never_arrived = usize::from(fault == Fault::KilledBefore);
        assert_eq!(
            world.writes().len() - never_arrived,
            writes,
            "a write was repeated or left out: {context}"
        );
    };
    for nth in 1..=(writes - earlier) as u64 {
        std::thread::scope(|scope| {
            for fault in [Fault::KilledBefore, Fault::KilledAfter, Fault::ReplyLost] {
                scope.spawn(move || disturbed(nth, fault));
            }
        });
    }
}

/// The truth, once the cloud has finished with the instances that it had in hand.
pub(super) fn at_rest(world: &World) -> Value {
    eventually("no instance is busy", || {
        let state = world.state();
        let mut groups = state["gcp"]["groups"].as_object().into_iter().flatten();
        let text = state.to_string();
        !text.contains("\"busy\":true")
            && !text.contains("\"aborting\"")
            && groups.all(|(name, group)| !name.starts_with("gke-") || group["stable"] == true)
    });
    world.state()
}

fn azure(keys: &str) -> String {
    format!(
        "[[azure.set]]\nname = 'web'\nsize = 2\nbatch_percent = 50\nbatch_time = '5s'\n{}",
        keys.replace("; ", "\n")
    )
}

fn gcp(keys: &str) -> String {
    let template = "[[gcp.template]]\nname = 'web-2'";
    format!("{template}\n[[gcp.group]]\nname = 'web'\nsize = 2\nboot = '5s'\n{}", keys.replace("; ", "\n"))
}

fn ocean(keys: &str) -> String {
    let groups =
        "groups = [{ name = 'web', nodes = 2, image = 'ami-11111111' }, { name = 'api', nodes = 2 }]";
    format!("[[spot.cluster]]\nname = 'prod'\nbatch_time = '5s'\n{groups}\n{keys}")
}

#[test]
#[ignore = "slow"]
fn azure_cancel() {
    survives(
        &azure("mode = 'rolling'; image = '2.0.0'; previous = '1.0.0'; upgrade = 'held'"),
        "cancel web --yes",
    );
}

#[test]
#[ignore = "slow"]
fn azure_paced_repoint_and_roll() {
    survives(&azure(""), "repoint web --to 2.0.0 --roll --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn azure_roll_of_current_instances() {
    survives(&azure(""), "roll web --include-current --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn azure_platform_repoint() {
    survives(&azure("mode = 'rolling'"), "repoint web --to 2.0.0 --roll --batch 50% --yes");
}

#[test]
#[ignore = "slow"]
fn azure_restarted_upgrade() {
    let cancelled =
        azure("mode = 'rolling'; image = '2.0.0'; previous = '1.0.0'; upgrade = 'cancelled'; upgraded = 1");
    survives(&cancelled, "roll web --batch 50% --yes");
}

#[test]
#[ignore = "slow"]
fn azure_os_upgrade() {
    survives(&azure("image = 'latest'; previous = '1.0.0'"), "roll web --upgrade os --yes");
}

#[test]
#[ignore = "slow"]
fn azure_roll_with_a_temporary_mode() {
    survives(&azure("mode = 'automatic'"), "repoint web --to 2.0.0 --roll --paced --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn azure_rollback() {
    let faulted = "mode = 'rolling'; image = '2.0.0'; previous = '1.0.0'; upgrade = 'faulted'; upgraded = 1; bad = ['2.0.0']";
    survives(&azure(faulted), "rollback web --yes");
}

#[test]
#[ignore = "slow"]
fn azure_deletion_of_a_blocked_set() {
    let blocked = azure("mode = 'rolling'; previous = '1.0.0'; upgrade = 'held'; extensions = ['agent']");
    survives(&blocked, "delete web --yes --confirm web");
}

#[test]
#[ignore = "slow"]
fn azure_recovery_of_a_vm_marked_for_deletion() {
    let marked = "[[azure.vm]]\nname = 'app-0-vm'\nstate = 'delete-failed'\ndelete_time = '5s'";
    survives(marked, "recover vm/app-0-vm --yes --confirm app-0-vm");
}

#[test]
#[ignore = "slow"]
fn azure_deletion_of_extensions() {
    let command = "delete web --extension agent --extension logs --yes --confirm web";
    survives(&azure("extensions = ['agent', 'logs']"), command);
}

#[test]
#[ignore = "slow"]
fn azure_recovery_of_instances_marked_for_deletion() {
    survives(&azure("delete_failed = [1]"), "recover web --yes --confirm web");
}

#[test]
#[ignore = "slow"]
fn azure_recovery_of_a_failed_extension() {
    survives(&azure("extensions = ['agent']; extension_failed = [1]"), "recover web --yes");
}

#[test]
#[ignore = "slow"]
fn azure_repoint_past_automatic_os_upgrade() {
    let set = azure("image = 'latest'; auto_os_upgrade = true");
    survives(&set, "repoint web --to 1.0.0 --roll --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn azure_restore() {
    let leave_in_manual_mode = |world: &World| {
        let command = "repoint web --to 2.0.0 --roll --paced --batch 1 --yes";
        kill_at(world, When::write().nth(1), Effect::HoldAfter, command);
        world.run("resume --discard").success();
    };
    survives_after(&azure("mode = 'automatic'"), leave_in_manual_mode, "restore --yes");
}

fn aks(keys: &str) -> String {
    format!("[[azure.pool]]\nname = 'web'\nsize = 2\nbatch_time = '5s'\n{keys}")
}

#[test]
#[ignore = "slow"]
fn aks_cancel() {
    survives(&aks("state = 'held'"), "cancel web --yes");
}

#[test]
#[ignore = "slow"]
fn aks_roll() {
    survives(&aks(""), "roll web --yes");
}

#[test]
#[ignore = "slow"]
fn aks_recovery() {
    survives(&aks("state = 'failed'\nupgraded = 1"), "recover web --yes");
}

const GKE_UPGRADING: &str =
    "[[gcp.pool]]\nname = 'web'\nto = '1.34.1'\nupdated = 1\nnode_time = '5s'\nupgrade = 'drain-blocked'";

#[test]
#[ignore = "slow"]
fn gke_cancel() {
    survives(GKE_UPGRADING, "cancel web --yes");
}

#[test]
#[ignore = "slow"]
fn gke_rollback() {
    survives(GKE_UPGRADING, "rollback web --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_cancel() {
    survives(&gcp("to = 'web-2'; policy = 'proactive'").replace("'5s'", "'100h'"), "cancel web --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_repoint() {
    survives(&gcp("policy = 'proactive'"), "repoint web --to web-2 --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_platform_repoint_and_roll() {
    survives(&gcp(""), "repoint web --to web-2 --roll --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_paced_roll() {
    survives(&gcp("to = 'web-2'"), "roll web --paced --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_paced_roll_of_current_instances() {
    survives(&gcp(""), "roll web --paced --include-current --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_rollback() {
    survives(&gcp("to = 'web-2'; updated = 1"), "rollback web --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_restore() {
    let roll_unattended = |world: &World| {
        world.run("roll web --batch 1 --no-wait --yes").success();
        world.mutate("gcp", json!({ "group": "web", "boot": "1s" }));
        eventually("it has rolled", || {
            let web = &world.state()["gcp"]["groups"]["web"];
            web["reached"] == true && web["stable"] == true
        });
    };
    survives_after(&gcp("to = 'web-2'").replace("'5s'", "'100h'"), roll_unattended, "restore --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_recovery_from_an_autoheal_loop() {
    let looping = gcp("template = 'slow'; initial_delay = '30s'; began = '10m'");
    let scenario = format!("[[gcp.template]]\nname = 'slow'\nstarts_in = '100h'\n{looping}");
    survives(&scenario, "recover web --yes");
}

#[test]
#[ignore = "slow"]
fn gcp_deletion_of_a_template_in_use() {
    survives(&gcp("policy = 'proactive'"), "delete template/web-1 --yes --confirm web-1");
}

#[test]
#[ignore = "slow"]
fn ocean_cancel() {
    survives(&ocean("rolls = [{ groups = ['web'], hangs_after = 0 }]"), "cancel web --yes");
}

#[test]
#[ignore = "slow"]
fn ocean_repoint_and_roll_of_two_node_groups() {
    survives(&ocean(""), "repoint web api --to ami-22222222 --roll --batch 50% --yes");
}

#[test]
#[ignore = "slow"]
fn ocean_rollback() {
    let forward = "repoint web --to ami-22222222 --roll --batch 50% --yes";
    let deploy = |world: &World| drop(world.run(forward).success());
    survives_after(&ocean(""), deploy, "rollback web --to ami-11111111 --yes");
}

fn aws(keys: &str) -> String {
    format!("aws.group = [{{ name = 'web', size = 2, {keys} }}]")
}

/// A refresh whose first new instance never gets healthy.
const STUCK: &str = "bad = [2], refresh = { to = 2, began = '1m' }";

#[test]
#[ignore = "slow"]
fn aws_cancel() {
    survives(&aws("boot = '100h', refresh = { to = 2 }"), "cancel web --yes");
}

#[test]
#[ignore = "slow"]
fn aws_repoint() {
    survives(&aws(""), "repoint web --to 2 --yes");
}

#[test]
#[ignore = "slow"]
fn aws_repoint_and_roll() {
    survives(&aws(""), "repoint web --to 2 --roll --batch 1 --yes");
}

#[test]
#[ignore = "slow"]
fn aws_rollback_by_the_platform() {
    survives(&aws(STUCK), "rollback web --yes");
}

#[test]
#[ignore = "slow"]
fn aws_rollback_by_a_new_refresh() {
    survives(&aws(&format!("version = '$Default', {STUCK}")), "rollback web --yes");
}

#[test]
#[ignore = "slow"]
fn eks_repoint_and_roll() {
    survives("aws.pool = [{ name = 'web', size = 2 }]", "repoint web --to 2 --roll --yes");
}

#[test]
#[ignore = "slow"]
fn eks_rollback() {
    survives("aws.pool = [{ name = 'web', size = 2, version = 2 }]", "rollback web --to 1 --yes");
}

#[test]
#[ignore = "slow"]
fn a_plan_across_clouds() {
    let scenario = format!("{}\n{}", azure("").replace("'web'", "'front'"), gcp(""));
    survives(&scenario, "repoint front=2.0.0 web=web-2 --yes");
}

#[test]
#[ignore = "slow"]
fn a_rollback_of_a_whole_plan() {
    let front = azure("mode = 'rolling'").replace("'web'", "'front'");
    let scenario =
        format!("{}\n{front}\n{}", aws("").replace("'web'", "'back'"), gcp("policy = 'proactive'"));
    let hold_canaries = |world: &World| {
        let deploy =
            "repoint front=2.0.0 web=web-2 back=2 --roll --canary 1 --parallel 3 --hold --detach --yes";
        world.run(deploy).success();
    };
    survives_after(&scenario, hold_canaries, "rollback --plan last --yes");
}

#[test]
#[ignore = "slow"]
fn ocean_rollback_of_a_whole_plan() {
    let hold_canaries = |world: &World| {
        world.run("repoint web api --to ami-22222222 --roll --canary 1 --hold --detach --yes").success();
    };
    survives_after(&ocean(""), hold_canaries, "rollback --plan last --yes");
}

#[test]
#[ignore = "slow"]
fn aws_canary() {
    survives(&aws(""), "repoint web --to 2 --roll --canary 1 --yes");
}

#[test]
#[ignore = "slow"]
fn ocean_canary() {
    survives(&ocean(""), "repoint web --to ami-22222222 --roll --canary 1 --yes");
}

fn karpenter(pool: &str) -> String {
    format!("[[kubernetes.cluster]]\nname = 'prod'\nnode_pools = [{{ name = 'web', size = 2, {pool} }}]")
}

/// A drift that a scheduled budget holds, so that the cluster is the same however long a run takes.
const HELD_DRIFT: &str =
    "was = 'ami-0old', budgets = [{ nodes = '0', schedule = '* * * * *', duration = '1h' }]";

#[test]
#[ignore = "slow"]
fn karpenter_cancel() {
    survives(&karpenter(HELD_DRIFT), "cancel web --yes");
}

#[test]
#[ignore = "slow"]
fn karpenter_repoint_of_a_paused_pool() {
    let pause = |world: &World| {
        world.run("cancel web --yes").success();
        let budgets = json!([{ "nodes": "1" }, { "nodes": "0", "reasons": ["Drifted"] }]);
        let patch = json!({ "spec": { "disruption": { "budgets": budgets } } });
        world.mutate("kubernetes", json!({ "action": "patch-node-pool", "name": "web", "patch": patch }));
    };
    survives_after(&karpenter(HELD_DRIFT), pause, "repoint web --to ami-0new --roll --yes");
}

#[test]
#[ignore = "slow"]
fn karpenter_rollback() {
    survives(&karpenter("boot = '5s'"), "rollback web --to al2023@v20260701 --yes");
}
