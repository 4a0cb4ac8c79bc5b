//! Finding the bucket, signing in to it, and `doctor`.

use serde_json::json;

use super::{OUTDATED, ROLL, objects, plans, team};
use crate::support::{Effect, When, World};

#[test]
fn a_store_that_ignores_conditional_writes_fails_doctor_and_gets_no_lock() {
    let world = team(OUTDATED);
    assert_eq!(world.run("doctor -o json").success().json()["team"]["ok"], true);
    world.bucket().mutate("bucket", json!({ "ignores_conditions": true }));
    world.run("doctor").exits(1).stdout_has("ignores conditional writes");
    world.run(ROLL).refused_by("team-unreachable");
    world.assert_no_writes();
    assert!(!objects(&world).keys().any(|key| key.contains("/log/")));
}

#[test]
fn the_variable_alone_names_the_bucket_and_the_aws_settings_sign_in() {
    let (world, mut runner) = (team(OUTDATED), World::empty());
    world.run("repoint web --to 1.0.0 --yes").success();
    runner.set_env("ROLLTOP_TEAM_URL", "s3://rolltop-sim/team/");
    runner.set_env("AWS_ENDPOINT_URL_S3", world.bucket().address());
    // With no login it asks nobody, and least of all a metadata service.
    runner.run("plans").success().stderr_has("signed out");
    runner.set_env("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE");
    runner.set_env("AWS_SECRET_ACCESS_KEY", "simulated-secret");
    assert_eq!(plans(&runner).len(), 1);
    runner
        .command("plans")
        .env("ROLLTOP_TEAM_URL", "https://acme")
        .output()
        .exits(2)
        .says("ROLLTOP_TEAM_URL");
}

#[test]
#[ignore = "slow"]
fn google_cloud_storage_is_given_a_bearer_token_and_its_own_condition() {
    let mut world = team(OUTDATED);
    world.set_env("STORE_TOKEN", "simulated-store-token");
    world.edit_config(|config| drop(config["team"].as_table_mut().unwrap().remove("token_command")));
    world.configure_team("url = 'gs://rolltop-sim/team'\ntoken_env = 'STORE_TOKEN'");
    world.run("doctor").success();
    world.run(ROLL).success();
    let records = world.bucket().requests(When::write().path("log"));
    assert!(
        records.len() > 4
            && records.iter().all(|it| it.bearer && it.headers["x-goog-if-generation-match"] == "0")
    );
}

#[test]
#[ignore = "slow"]
fn a_bucket_in_another_region_is_followed_and_a_missing_one_is_named() {
    let world = team(OUTDATED);
    let headers = [("x-amz-bucket-region".to_owned(), "eu-west-1".to_owned())].into();
    world.bucket().fault(
        When::any().token("/us-east-1/"),
        Effect::Canned { status: 301, body: String::new(), headers },
    );
    world.run("doctor").success();
    world.configure_team("url = 's3://mistyped/team'");
    world.run("doctor").exits(1).stdout_has("NoSuchBucket");
    world.run(ROLL).refused_by("team-unreachable");
}

#[test]
#[ignore = "slow"]
fn a_login_that_may_only_read_the_bucket_watches_in_peace_and_takes_no_lock() {
    let world = team(OUTDATED);
    world.run("status --read-only").success();
    assert!(world.bucket().writes().is_empty());
    world.bucket().fault(When::write(), Effect::FORBIDDEN);
    world.run("status").success().never_says("unreachable");
    world.run(ROLL).refused_by("team-unreachable").says("AccessDenied");
    world.run("status").success().never_says("unreachable").never_says("lacks");
    world.assert_no_writes();
}
