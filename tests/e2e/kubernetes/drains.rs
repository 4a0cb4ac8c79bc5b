//! Blockers, the findings that follow from them, the `drain-blocked` guard, and `explain`.

use super::*;
use crate::support::key;

const FAILED_EKS: &str = "aws.pool = [{ name = 'workers', update = { to = 2, began = '20m' } }]";
const HELD_EKS: &str = "speed = 1\naws.pool = [{ name = 'workers', update = { to = 2, began = '5m' } }]";

#[test]
fn only_pods_that_a_drain_would_wait_for_are_blockers() {
    let world = world(
        EKS,
        r#"page_size = 2
        workloads = [
            { name = "web", replicas = 3, unready = 1 }, { name = "api", replicas = 3 }, { name = "both", replicas = 1 },
            { name = "old", replicas = 1, terminating = 1 }, { name = "agent", kind = "daemon-set" },
            { name = "static", kind = "mirror" }, { name = "batch", kind = "job" },
        ]
        budgets = [
            { name = "web", min_available = 2 }, { name = "api", min_available = 2 },
            { name = "both", min_available = 0 }, { name = "again", app = "both", min_available = 0 },
            { name = "agent", max_unavailable = 0 }, { name = "static", max_unavailable = 0 },
            { name = "batch", max_unavailable = 0 },
        ]"#,
    );
    let output = world.run("show workers -o json").success().never_says("simulated-pod-secret");
    let group = output.json();
    let summary =
        |it: &Value| format!("{} {} {}", it["kind"], it["budget"], it["permanent"]).replace('"', "");
    let mut blockers: Vec<_> = group["blockers"].as_array().unwrap().iter().map(summary).collect();
    blockers.sort();
    let expected = [
        "budget again true",
        "budget both true",
        "budget web false",
        "budget web false",
        "terminating null false",
    ];
    assert_eq!(blockers, expected);
    assert_eq!(
        (&group["phase"], finding_ids(&group)),
        (&json!("settled"), vec!["k8s-pod-stuck-terminating"])
    );
    world.run("show workers").success().says("CrashLoopBackOff").says("KUBELET");
}

#[test]
#[ignore = "slow"]
fn a_doomed_roll_is_refused_in_each_cloud_until_its_budget_has_room() {
    let aks = "azure.pool = [{ name = 'workers', cluster = 'prod', latest = '202609.01.0' }]";
    for (pools, roll) in [(EKS, EKS_ROLL), (aks, "roll workers --yes"), (OCEAN, "roll workers --yes")] {
        let world = world(pools, STUCK_LEDGER);
        world.run(roll).refused_by("drain-blocked").says("bank/ledger-0").says("describe pdb ledger");
        world.assert_no_writes();
        world.run(&format!("{roll} --dry-run --override drain-blocked --reason agreed")).success();
        let budget = json!({ "name": "ledger", "namespace": "bank", "max_unavailable": 1 });
        world.mutate("kubernetes", json!({ "action": "set-budget", "budget": budget }));
        world.run(roll).success();
        assert!(world.requests(cluster_call()).iter().all(|call| call.method == "GET"));
    }
}

#[test]
fn the_guard_only_warns_on_a_rollback_or_when_budgets_are_ignored() {
    let world = world(FAILED_EKS, STUCK_LEDGER);
    world.run("roll workers --yes").refused_by("drain-blocked");
    for command in
        ["roll workers --ignore-pdb --override disruption-budget --reason agreed", "rollback workers"]
    {
        let plan = world.run(&format!("{command} --dry-run -o json")).success().json();
        assert!(plan["warnings"].to_string().contains("bank/ledger-0"), "{plan}");
    }
}

#[test]
fn a_blocker_in_another_pool_or_one_that_will_pass_refuses_nothing() {
    let world = world(
        "aws.pool = [{ name = 'workers' }, { name = 'data' }]",
        r#"workloads = [{ name = "db", replicas = 1, pool = "data" }, { replicas = 3, unready = 1, pool = "workers" }]
        budgets = [{ name = "db", min_available = 1 }, { min_available = 2 }]"#,
    );
    world.run(&format!("{EKS_ROLL} --dry-run")).success().never_says("drain-blocked");
}

#[test]
fn a_budget_that_tightens_just_before_the_write_stops_it() {
    let world = world(EKS, &STUCK_LEDGER.replace("min_available = 1", "min_available = 0"));
    let counted = world.fault(cluster_call().path("poddisruptionbudgets"), Effect::Delay { millis: 0 });
    world.run(&format!("{EKS_ROLL} --dry-run")).success();
    assert_eq!(counted.hits(), 1);
    counted.clear();
    // The plan is made, checked once it is confirmed, and then prepared.
    let hold = world.fault(cluster_call().path("poddisruptionbudgets").nth(3), Effect::HoldBefore);
    let roll = world.spawn(EKS_ROLL);
    hold.wait_for_hits(1);
    let budget = json!({ "name": "ledger", "namespace": "bank", "min_available": 1 });
    world.mutate("kubernetes", json!({ "action": "set-budget", "budget": budget }));
    hold.clear();
    roll.finish().refused_by("drain-blocked");
    world.assert_no_writes();
}

#[test]
fn an_unfinished_rollout_names_its_pod_and_budget_first() {
    let gke = "speed = 1\ngcp.pool = [{ name = 'workers', cluster = 'prod', to = '1.33.5-gke.200', began = '20m' }]";
    for (pools, phase) in [(FAILED_EKS, "failed"), (HELD_EKS, "rolling"), (gke, "rolling")] {
        let group = world(pools, STUCK_LEDGER).group("workers");
        let finding = &group["findings"][0];
        assert_eq!(
            (&group["phase"], &finding["id"]),
            (&json!(phase), &json!("k8s-pdb-blocks-drain")),
            "{group}"
        );
        assert!(finding["summary"].as_str().unwrap().contains("bank/ledger-0"));
        assert!(
            finding["kubectl"][0].as_str().unwrap().ends_with("--context prod -n bank describe pdb ledger")
        );
    }
}

#[test]
fn a_healthy_rollout_has_no_finding_from_its_cluster() {
    let pools =
        "speed = 1\naws.pool = [{ name = 'workers', boot = '5m', update = { to = 2, began = '7m' } }]";
    let group = show(&world(pools, "workloads = [{ replicas = 3 }]\nbudgets = [{ max_unavailable = 1 }]"));
    assert_eq!(
        (&group["phase"], finding_ids(&group)),
        (&json!("rolling"), vec!["pool-operation-in-progress"])
    );
}

#[test]
fn explain_goes_on_from_an_eviction_failure_to_the_live_blocker() {
    let terraform = "Error: waiting for EKS Node Group (prod:workers) version update: PodEvictionFailure";
    let kubectl = r#"error when evicting pods/"ledger-0" -n "bank" (will retry after 5s): Cannot evict pod as it would violate the pod's disruption budget."#;
    let idle = format!("cordoned = ['workers/0']\n{STUCK_LEDGER}");
    for (world, error) in [(world(FAILED_EKS, STUCK_LEDGER), terraform), (world(AKS, &idle), kubectl)] {
        let explain = |error: &str| world.command("explain -o json").stdin(error).output().success().json();
        let explained = explain(error);
        assert_eq!(finding_ids(&explained), ["pool-drain-blocked", "k8s-pdb-blocks-drain"], "{explained}");
        assert_eq!(explained["findings"][0]["trouble"], "confirmed");
        assert!(explained["findings"][1]["command"].as_str().unwrap().ends_with("describe pdb ledger"));
        assert_eq!(finding_ids(&explain(&kubectl.replace("ledger-0", "other-0"))), ["pool-drain-blocked"]);
        world.assert_no_writes();
    }
}

#[test]
fn the_console_shows_the_draining_node_with_its_pod_and_explains_a_paste() {
    let world = world(HELD_EKS, STUCK_LEDGER);
    let node = show(&world)["blockers"][0]["node"].as_str().unwrap().to_owned();
    let terminal = world.command("watch workers").terminal(120, 40);
    terminal.wait_for_row(&["rolling", "workers", "Pod bank/ledger-0"]).send(key::ENTER).wait_for("Drains");
    terminal.send("\x1b[Z").wait_for("[Drains]").wait_for_row(&[&node, "Ready, cordoned"]);
    terminal.wait_for_row(&["blocked", "bank/ledger-0", "budget ledger"]);
    terminal.send("e").wait_for_no("[Drains]");
    terminal.paste("Error: waiting for EKS Node Group (prod:workers) version update: PodEvictionFailure");
    terminal.wait_for("could not be evicted").wait_for("Pod bank/ledger-0 holds");
}

#[test]
fn a_budget_that_only_waits_is_shown_without_a_finding() {
    let world =
        world(HELD_EKS, &STUCK_LEDGER.replace("min_available = 1", "min_available = 0, stale = true"));
    assert_eq!(finding_ids(&show(&world)), ["pool-operation-in-progress"]);
    world.command("watch workers").terminal(120, 40).wait_for_row(&["draining", "waits for bank/ledger-0"]);
}

#[test]
fn a_roll_that_fails_on_a_budget_names_the_pod() {
    let world = world("speed = 2000\naws.pool = [{ name = 'workers' }]", STUCK_LEDGER);
    let report =
        world.run(&format!("{EKS_ROLL} --override drain-blocked --reason agreed -o json")).exits(3).json();
    let message = report["turns"][0]["message"].as_str().unwrap();
    assert!(message.contains("PodEvictionFailure") && message.contains("bank/ledger-0"), "{message}");
}
