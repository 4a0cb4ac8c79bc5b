//! Which context is used for a cluster, and how its credential plugin is run.

use super::*;
use crate::support::{Response, Server};

const CREDENTIAL: &str = r#"echo '{"kind": "ExecCredential", "status": {"token": "plugin-token"}}'"#;

#[test]
fn only_the_matching_contexts_plugin_runs_and_it_runs_once_without_a_terminal() {
    let world = world("aws.pool = [{ name = 'workers' }, { name = 'data' }]", "");
    let checks = r#"[ -t 0 ] && exit 1; [ "$AWS_EC2_METADATA_DISABLED" = true ] || exit 1
        echo "$KUBERNETES_EXEC_INFO" | grep -q '"interactive":false' || exit 1"#;
    world.stub_command("ours", &format!("{checks}\n{CREDENTIAL}"));
    world.stub_command("theirs", CREDENTIAL);
    use_plugins(&world);
    let group = world.run("status -o json").success().never_says("plugin-token").group("workers");
    assert_eq!(group["cluster_error"], Value::Null);
    assert_eq!((world.calls("ours").len(), world.calls("theirs").len()), (1, 0));
    assert_eq!(world.requests(cluster_call().token("plugin-token")).len(), 2);
    world.run("doctor").success().says("cluster prod is read through the context any name");
}

#[test]
#[ignore = "slow"]
fn a_plugin_that_fails_or_hangs_is_reported_without_its_output() {
    let world = world(EKS, "");
    world.configure("call_timeout = '2s'");
    use_plugins(&world);
    assert!(cluster_error(&show(&world)).contains("ours is not installed"));
    let cases = [
        ("echo plugin-token; echo 'error: session expired' >&2; exit 1", "session expired"),
        ("echo plugin-token", "printed no credential"),
        ("sleep 60", "did not answer in 2s"),
    ];
    for (script, reason) in cases {
        world.stub_command("ours", script);
        let group = world.run("show workers -o json").success().never_says("plugin-token").json();
        assert!(cluster_error(&group).contains(reason) && group["phase"] == "settled", "{group}");
    }
    assert!(world.requests(cluster_call()).is_empty());
}

#[test]
fn a_cluster_with_no_matching_context_needs_one_named() {
    let world = world(EKS, "");
    world.fault(When::read().cloud("aws").path("/clusters/prod"), Effect::replace("127.0.0.1", "localhost"));
    assert!(cluster_error(&show(&world)).contains("kube_contexts"));
    world.run("doctor").success().says("no context in");
    assert!(world.requests(cluster_call()).is_empty());
    world.configure("kube_contexts = { prod = 'prdo' }");
    assert!(cluster_error(&show(&world)).contains("has no context \"prdo\"; it has prod"));
    world.configure("kube_contexts = { prod = 'prod' }");
    assert_eq!(show(&world)["kube_context"], "prod");
}

#[test]
fn a_named_context_counts_only_if_some_pool_of_the_cluster_has_a_node_there() {
    let world = world(
        "aws.pool = [{ name = 'workers', size = 1 }, { name = 'data', size = 1 }, { name = 'tests', cluster = 'stage' }]",
        "absent = ['workers/0']\n[[kubernetes.cluster]]\nname = 'stage'",
    );
    world.configure("kube_contexts = { prod = 'stage' }");
    let group = show(&world);
    assert!(cluster_error(&group).contains("another cluster"));
    assert_eq!((&group["phase"], &group["blockers"]), (&json!("settled"), &Value::Null));
    world.configure("kube_contexts = { prod = 'prod' }");
    assert_eq!(finding_ids(&show(&world)), ["k8s-node-not-joined"]);
}

#[test]
fn a_source_looks_inside_only_if_it_may() {
    let mut world = world(EKS, STUCK_LEDGER);
    world.set_env("KUBECONFIG", world.path("config.kubeconfig"));
    let assert_not_read = |world: &World| {
        let group = show(world);
        assert_eq!((&group["cluster_error"], &group["blockers"]), (&Value::Null, &Value::Null));
    };
    world.configure("kubernetes = false");
    assert_not_read(&world);
    // A source with an `endpoint` never uses the operator's own kubeconfig unasked.
    world.edit_sources(|source| source.retain(|key, _| !key.starts_with("kube")));
    assert_not_read(&world);
    assert!(world.requests(cluster_call()).is_empty());
}

#[test]
fn with_no_config_the_operators_own_kubeconfig_is_used() {
    let simulated = world(EKS, STUCK_LEDGER);
    let mut world = World::empty();
    let login = [
        ("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_REGION", "us-east-1"),
    ];
    for (name, value) in login.into_iter().chain([("AWS_ENDPOINT_URL", simulated.address())]) {
        world.set_env(name, value);
    }
    assert!(cluster_error(&show(&world)).contains("there is no kubeconfig"));
    world.write("home/.kube/config", std::fs::read(simulated.path("config.kubeconfig")).unwrap());
    assert_eq!(show(&world)["blockers"][0]["pod"], "ledger-0");
    world.write("home/.kube/config", "not: [valid");
    let files = [world.path("absent"), simulated.path("config.kubeconfig")];
    world.set_env("KUBECONFIG", std::env::join_paths(files).unwrap());
    assert_eq!(show(&world)["blockers"][0]["pod"], "ledger-0");
}

#[test]
#[ignore = "slow"]
fn a_remote_cluster_is_reached_through_the_proxy_which_sees_no_token() {
    let mut world = world(EKS, "");
    let proxy = Server::start(|_| Response::new(407, "sign in to the proxy"));
    world.set_env("HTTPS_PROXY", proxy.address());
    world.set_env("HTTP_PROXY", proxy.address());
    assert_eq!((&show(&world)["cluster_error"], proxy.requests().len()), (&Value::Null, 0));

    let described = json!({ "cluster": { "endpoint": "https://AB12.cluster.invalid" } });
    let own_proxy = Server::start(|_| Response::new(407, "sign in to the proxy"));
    world.fault(When::read().cloud("aws").path("/clusters/prod?"), Effect::canned(200, described));
    for (proxy_url, used) in [(None, &proxy), (Some(own_proxy.address()), &own_proxy)] {
        let cluster = json!({ "server": "https://ab12.cluster.invalid:443", "proxy-url": proxy_url, "insecure-skip-tls-verify": true });
        let entries = json!([{ "name": "a", "cluster": cluster, "user": { "token": "t" }, "context": { "cluster": "a", "user": "a" } }]);
        world.write(
            "config.kubeconfig",
            json!({ "clusters": entries, "users": entries, "contexts": entries }).to_string(),
        );
        assert!(cluster_error(&show(&world)).contains("proxy error"));
        let asked = &used.requests()[0];
        assert_eq!(
            (&*asked.method, &*asked.path, asked.bearer),
            ("CONNECT", "ab12.cluster.invalid:443", false)
        );
    }
}
