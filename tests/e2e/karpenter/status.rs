//! Tests what `status`, `show` and `wait` say about a NodePool.

use super::*;

#[test]
fn each_state_of_a_drift_has_its_phase_and_finding() {
    let world = cluster_with(
        "missing_images = ['ami-0gone']
         unlaunchable = ['ami-0denied']
         no_capacity = ['ami-0scarce']
         classes = [
            { name = 'gone', ami = 'ami-0gone' }, { name = 'denied', ami = 'ami-0denied' },
            { name = 'scarce', ami = 'ami-0scarce' }, { name = 'auto', kind = 'auto-mode' },
         ]
         node_pools = [
            { name = 'idle' },
            { name = 'empty', size = 0 },
            { name = 'auto', class = 'auto' },
            { name = 'rolling', size = 4, was = 'ami-0old', updated = 1, boot = '100h' },
            { name = 'frozen', was = 'ami-0old', budgets = [{ nodes = '10%' }, { nodes = '0' }] },
            { name = 'unfrozen', budgets = [{ nodes = '0' }] },
            { name = 'pinned', size = 1, was = 'ami-0old' },
            { name = 'held', size = 1, was = 'ami-0old' },
            { name = 'gone', class = 'gone' },
            { name = 'denied', class = 'denied', was = 'ami-0old' },
            { name = 'scarce', class = 'scarce', was = 'ami-0old' },
            { name = 'sick' },
         ]
         not_ready = ['sick/0']
         workloads = [{ name = 'job', pool = 'pinned', do_not_disrupt = true }, { name = 'db', pool = 'held' }]
         budgets = [{ name = 'db', max_unavailable = 0 }]",
    );
    world.http("POST", "/_sim/clock", json!({ "pause_after": "10s" }));
    world.configure("time_scale = 10000");
    let status = world.run("status -o json").success();
    for (name, phase, findings) in [
        ("idle", "settled", &[][..]),
        ("empty", "settled", &[]),
        ("auto", "settled", &[]),
        ("rolling", "rolling", &[]),
        ("frozen", "pending", &["karpenter-budget-blocks"]),
        ("unfrozen", "settled", &[]),
        ("pinned", "rolling", &["karpenter-do-not-disrupt"]),
        ("held", "rolling", &["k8s-pdb-blocks-drain"]),
        ("gone", "degraded", &["karpenter-launch-failed"]),
        ("denied", "rolling", &["karpenter-launch-failed"]),
        ("scarce", "rolling", &["karpenter-launch-failed"]),
        ("sick", "degraded", &["k8s-node-not-ready"]),
    ] {
        let group = status.group(name);
        assert_eq!((group["phase"].as_str().unwrap(), &finding_ids(&group)[..]), (phase, findings), "{name}");
    }
    let idle = status.group("idle");
    assert_eq!(
        json!([
            idle["id"],
            idle["kind"],
            idle["cloud"],
            idle["target"],
            idle["progress"],
            idle["unverified"]
        ]),
        json!(["karpenter/prod/idle", "karpenter-node-pool", "kubernetes", NEW, 1.0, []])
    );
    assert_eq!(status.group("scarce")["findings"][0]["family"], "capacity");
    assert!(
        status.group("frozen")["findings"][0].to_string().contains("--context prod patch nodepool frozen")
    );
    world.assert_no_writes();
}

#[test]
fn an_idle_pool_costs_no_pod_reads_until_it_is_shown() {
    let world = general("", "workloads = [{}]");
    world.run("status").success();
    assert!(world.requests(When::any().path("/pods")).is_empty());
    let shown = world.run("show general -o json").success().never_says("simulated-pod-secret").json();
    assert!(shown.to_string().contains(r#""ready":true"#), "{shown}");
    assert!(!world.requests(When::any().path("/pods")).is_empty());
}

#[test]
fn old_nodes_are_not_on_a_target_that_karpenter_has_yet_to_resolve() {
    let world = general("", "");
    world.http("POST", "/_sim/clock", json!({ "pause_after": "1s" }));
    let patch = json!({ "spec": { "amiSelectorTerms": [{ "alias": OLD }] } });
    world.mutate("kubernetes", json!({ "action": "patch-class", "name": "default", "patch": patch }));
    assert_eq!(world.group("general")["phase"], "pending");
    world.run(&format!("wait general={OLD} --timeout 1s")).exits(4);

    // The class has resolved, and no claim is marked as drifted yet.
    world.http("POST", "/_sim/clock", json!({ "pause_after": "12s" }));
    let group = world.group("general");
    assert_eq!((&group["phase"], &group["members"]["on_target"]), (&json!("rolling"), &json!(0)));

    world.http("POST", "/_sim/clock", json!({}));
    world.run(&format!("wait general={OLD}")).success();
    let pool = &karpenter(&world)["node_pools"]["general"];
    assert_eq!(pool["launched"], 3);
    world.run(&format!("wait general={}", pool["service"]["target"].as_str().unwrap())).success();
}

#[test]
#[ignore = "slow"]
fn a_cluster_that_cannot_be_read_is_an_incomplete_source() {
    let world = general("", "");
    for resource in ["nodepools", "nodeclaims", "nodes"] {
        world.mutate("kubernetes", json!({ "action": "forbid", "resources": [resource] }));
        world.run("status").exits(6).says(resource);
    }
    world.run("status general --check").exits(6);
    world.run("roll general --yes").refused_by("unreadable");
    world.run("cancel general --yes").success();

    world.mutate("kubernetes", json!({ "action": "forbid", "resources": ["ec2nodeclasses"] }));
    assert_eq!(world.group("general")["unverified"], json!(["version"]));
    world.run(&format!("repoint general --to {OLD} --roll --yes")).refused_by("unreadable");

    let no_karpenter = World::new("[[kubernetes.cluster]]\nname = 'plain'");
    let command = no_karpenter.command("status --kube-context plain --config other.toml");
    no_karpenter.write("other.toml", "stall_after = '10m'");
    command
        .env("KUBECONFIG", no_karpenter.path("config.kubeconfig"))
        .output()
        .exits(6)
        .says("karpenter.sh/v1");
}

#[test]
#[ignore = "slow"]
fn a_context_on_the_command_line_needs_no_config_and_bypasses_no_guard() {
    let mut world = cluster_with(&format!(
        "context = 'arn:aws:eks:us-east-1:123456789012:cluster/prod'\nnode_pools = [{{ {SLOW_DRIFT} }}]"
    ));
    let flag = "--kube-context arn:aws:eks:us-east-1:123456789012:cluster/prod";
    world.set_env("KUBECONFIG", world.path("config.kubeconfig"));
    world.configure("guard = 'read-only'");
    world.run(&format!("cancel general --yes {flag}")).refused_by("read-only");

    world.remove_env("ROLLTOP_CONFIG");
    let id = world.run(&format!("status -o json {flag}")).success().group("general")["id"].take();
    assert_eq!(id, "karpenter/arn:aws:eks:us-east-1:123456789012:cluster/prod/general");
    world.run(&format!("cancel {id} --yes {flag}")).success();
    world.run(&format!("doctor {flag}")).success();
    world.run(&format!("init --dry-run {flag}")).success().stdout_has("contexts = [\"arn:aws:eks");
    world.run("status --kube-context staging").exits(6).says("staging");
}

#[test]
fn a_source_names_its_contexts_and_has_no_login_of_its_own() {
    let world = World::empty();
    for (keys, cause) in [("", "contexts"), ("contexts = ['a']\ntoken_env = 'TOKEN'", "token_env")] {
        world.write("own.toml", format!("[[source]]\nname = 'k'\ncloud = 'kubernetes'\n{keys}"));
        world.run("status --config own.toml").exits(2).stderr_has(cause);
    }
}

#[test]
fn a_pool_is_selected_by_its_own_labels_and_those_of_its_nodes() {
    let world = cluster_with("node_pools = [{}, { name = 'other' }]");
    let of_nodes = json!({ "metadata": { "labels": { "team": "web", "tier": "spot" } } });
    patch_pool(
        &world,
        json!({ "metadata": { "labels": { "team": "shop" } }, "spec": { "template": of_nodes } }),
    );
    let status = world.run("status --tag team=shop --tag tier=spot -o json").success().json();
    assert_eq!(json!([status["groups"][0]["name"], status["groups"][1]]), json!(["general", null]));
}
