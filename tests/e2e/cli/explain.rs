//! Tests `explain` on errors in the forms that people paste them in.

use serde_json::{Value, json};

use super::{IN_USE, utf16};
use crate::support::{Effect, When, World, finding_ids};

const MARKED: &str = "Error: Error waiting for removal of Backend Address Pool Association for NIC \"db-3-nic\" \
(Resource Group \"db-rg\"): Failure sending request: StatusCode=409 -- Original Error: Code=\"OperationNotAllowed\" \
Message=\"Operation 'startTenantUpdate' is not allowed on VM 'db-3' since the VM is marked for deletion.\" Details=[]";
const TWO_ROLLS: &str = "Error: onRoll() -> Roll failed for cluster [ols-0badcafe], error: POST \
https://api.spotinst.io/ocean/aws/k8s/cluster/ols-0badcafe/roll?accountId=act-12345678: 400 (request: \
\"7d1c1f0e-0000-4000-8000-00000000beef\") CLUSTER_ROLL_ALREADY_IN_PROGRESS: Can't have 2 Rolls at the same time.";
const UNKNOWN: &str = "Error: updating Scale Set \"web\" (Resource Group \"web-rg\"): Code=\"DiskOnFire\" \
Message=\"The disk of VM 'web_3' is on fire.\"";

fn findings(world: &World, input: impl AsRef<[u8]>) -> Vec<Value> {
    let document = world.command("explain -o json").stdin(input).output().success().json();
    assert_eq!(document["version"], 1);
    document["findings"].as_array().unwrap().clone()
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn wrap_at(width: usize, text: &str) -> String {
    each_line(text, |line| {
        let characters: Vec<_> = line.chars().collect();
        characters.chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\n")
    })
}

fn forms(errors: &[&str]) -> Vec<(&'static str, Vec<u8>)> {
    let each = |wrap: &dyn Fn(&str) -> String| errors.iter().map(|error| wrap(error)).collect::<String>();
    let bare = |error: &str| error.strip_prefix("Error: ").unwrap().to_owned();
    let plain = errors.join("\n\n");
    let framed = each(&|error| {
        format!(
            "a.b: Still destroying... [id=ols-99999999, 10s elapsed]\n╷\n│ {error}\n│\n│   with a.b,\n│   on main.tf line 1:\n│\n╵\n"
        )
    });
    let coloured =
        framed.replace('│', "\x1b[31m│\x1b[0m").replace("Error: ", "\x1b[1m\x1b[31mError: \x1b[0m");
    let stamped = |text: &str| each_line(text, |line| format!("2026-01-01T03:05:00.1234567Z {line}"));
    let labelled = |label: &str| each_line(&wrap_at(90, &plain), |line| format!("{label}{line}"));
    let texts = [
        ("one a line", errors.join("\n")),
        ("framed", framed.clone()),
        ("coloured", coloured.clone()),
        ("coloured, copied from a browser", coloured.replace('\x1b', "")),
        ("stamped", stamped(&coloured)),
        ("from gh", each_line(&stamped(&framed), |line| format!("deploy\tRun terraform\t{line}"))),
        ("from Jenkins", each_line(&framed, |line| format!("[03:05:00] {line}"))),
        ("from Terragrunt", labelled("03:05:00.123 STDERR [prod/web] terraform: ")),
        ("from Compose", labelled("deploy-1  | ")),
        ("from syslog", labelled("Jan  1 03:05:00 runner-3 terraform[812]: ")),
        ("with levels", labelled("2026-01-01T03:05:00Z [INFO] ")),
        ("an annotation", format!("::error::{}", plain.replace('\n', "%0A"))),
        ("names on their own lines", plain.replace("NIC \"db-3-nic\" ", "NIC\n\"db-3-nic\"\n")),
        ("joined up", plain.replace('\n', " ")),
        ("cut at 80", wrap_at(80, &framed)),
        ("cut at 37", wrap_at(37, &plain)),
        ("cut, then stamped", stamped(&wrap_at(61, &plain))),
        ("stamped, then cut", wrap_at(100, &stamped(&coloured))),
        (
            "quoted in chat",
            each_line(&plain.replace(" \"", " “").replace('"', "”").replace('\'', "’"), |l| {
                format!("> {l}")
            }),
        ),
        ("double-spaced", wrap_at(80, &plain).replace('\n', "\n\n")),
        ("on one line", framed.replace('\n', " ")),
        ("a JSON string", json!(coloured).to_string()),
        ("a JSON field", json!({ "job": 7, "trace": framed }).to_string()),
        ("shipped as JSON", each_line(&framed, |line| json!({ "log": format!("{line}\n") }).to_string())),
        (
            "terraform -json",
            each(&|e| {
                format!("{}\n", json!({ "@message": e, "diagnostic": { "summary": bare(e), "detail": "" } }))
            }),
        ),
        (
            "Pulumi",
            each(&|e| format!("  a:b:Thing (thing):\n    error: 1 error occurred:\n    \t* {}\n\n", bare(e))),
        ),
        ("from a web page", plain.replace('"', "&quot;").replace('\'', "&#39;").replace(' ', "\u{a0}")),
    ];
    let saved = [("CRLF", framed.replace('\n', "\r\n").into_bytes()), ("UTF-16", utf16(&framed))];
    texts.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(saved).collect()
}

#[test]
#[ignore = "slow"]
fn every_form_of_a_log_gives_the_same_findings() {
    let world = World::empty();
    let errors = [IN_USE, MARKED, TWO_ROLLS, UNKNOWN];
    let expected: Vec<_> = errors.iter().flat_map(|error| findings(&world, error)).collect();
    let ids: Vec<_> = expected.iter().map(|finding| &finding["id"]).collect();
    assert_eq!(
        ids,
        ["gcp-template-in-use", "az-marked-for-deletion", "spot-roll-in-progress", "unrecognised"]
    );
    assert_eq!(expected[1]["resources"], json!(["db-3", "db-3-nic", "db-rg"]));
    assert_eq!(expected[2]["request_id"], "7d1c1f0e-0000-4000-8000-00000000beef");
    assert_eq!(expected[3]["resources"], json!(["web", "web-rg", "web_3"]));

    let key_fields = |findings: &[Value]| -> Vec<_> {
        let fields = |f: &Value| json!([f["id"], f["resources"], f["request_id"], f["summary"]]).to_string();
        // Where a line was cut at a space, nothing tells whether there was one.
        findings.iter().map(|finding| fields(finding).replace(' ', "")).collect()
    };
    let differing: Vec<_> = forms(&errors)
        .into_iter()
        .map(|(form, input)| (form, key_fields(&findings(&world, input))))
        .filter(|(_, found)| *found != key_fields(&expected))
        .collect();
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn bare_messages_on_neighbouring_lines_keep_their_own_names() {
    let message = IN_USE.split_once("Template: ").unwrap().1;
    let found = findings(&World::empty(), format!("{message}\n{}\n{message}", message.replace("api", "db")));
    let resources: Vec<_> = found.iter().map(|finding| finding["resources"].to_string()).collect();
    assert!(
        resources.len() == 2 && !resources[0].contains("db") && !resources[1].contains("api"),
        "{resources:?}"
    );
}

#[test]
#[ignore = "slow"]
fn errors_are_found_in_a_ten_megabyte_log() {
    let world = World::empty();
    let noise = format!("2026-01-01T03:05:00Z module.a.b: Still creating... [id={}]\n", "x".repeat(400))
        .repeat(11_500);
    let log = world.write("ci.log", format!("{IN_USE}\n{noise}{TWO_ROLLS}\n{noise}{IN_USE}\n"));
    assert!(log.metadata().unwrap().len() > 10 << 20);
    let document = world.run("explain ci.log -o json").success().json();
    assert_eq!(finding_ids(&document), ["gcp-template-in-use", "spot-roll-in-progress"]);
}

#[test]
fn input_that_is_empty_absent_binary_or_too_large_is_refused() {
    let world = World::empty();
    world.run("explain").exits(2).stderr_has("empty");
    world.run("explain absent.log").exits(2).stderr_has("absent.log");
    std::fs::File::create(world.path("huge.log")).unwrap().set_len((64 << 20) + 1).unwrap();
    world.run("explain huge.log").exits(2).stderr_has("64 MiB");
    world.command("explain").stdin(b"\x1f\x8b\x08\0\0\0\0\0\0\x03").output().exits(2).stderr_has("binary");
    world.run("explain /dev/zero").exits(2).stderr_has("64 MiB");
}

#[test]
fn with_a_source_it_gives_the_state_now_and_a_command_that_works() {
    let world = super::fleet();
    let confirmed = findings(&world, IN_USE).remove(0);
    assert_eq!(
        (&confirmed["trouble"], &confirmed["live"][0]["name"]),
        (&json!("confirmed"), &json!("api-1"))
    );
    let command = confirmed["command"].as_str().unwrap();
    world
        .command("explain")
        .stdin(IN_USE)
        .output()
        .success()
        .stdout_has("gcp-template-in-use")
        .stdout_has(command);
    world.assert_no_writes();

    world.run(&format!("{} --yes", command.strip_prefix("rolltop ").unwrap())).success();
    let passed = findings(&world, IN_USE).remove(0);
    assert_eq!((&passed["trouble"], &passed["command"]), (&json!("passed"), &json!(null)));
}

#[test]
fn the_root_cause_comes_first_with_its_family_and_whether_it_was_applied() {
    let world = super::fleet();
    let quota = "Error: (OperationNotAllowed) It results in exceeding approved DSv5 Cores quota. Current Limit: 64, \
                 Current Usage: 60, Additional Required: 8";
    let found = findings(&world, format!("{UNKNOWN}\n\n{quota}"));
    let fields: Vec<_> =
        found.iter().map(|it| json!([it["id"], it["family"], it["applied"], it["code"]])).collect();
    assert_eq!(
        fields,
        [
            json!(["quota-exceeded", "quota", false, "OperationNotAllowed"]),
            json!(["unrecognised", null, null, "DiskOnFire"])
        ]
    );
    world.command("explain").stdin(quota).output().success().stdout_has("quota-exceeded").stdout_has("68");
    world.command("recover --from-error - --yes").stdin(quota).output().exits(2).stderr_has("quota-exceeded");
}

#[test]
fn an_error_without_a_live_rule_still_shows_the_state_of_its_group() {
    let world = World::new(
        r#"speed = 1
        aws.group = [{ name = "api", unlaunchable = [2], refresh = { to = 2, began = "20m" } }]
        azure.pool = [{ name = "apps", size = 1 }]"#,
    );
    let launch = "waiting for Auto Scaling Group (api) capacity satisfied: timeout while waiting for state to become 'ok'";
    let timed_out = findings(&world, launch).remove(0);
    assert_eq!((&timed_out["family"], &timed_out["live"][0]["name"]), (&json!("timeout"), &json!("api")));
    assert!(timed_out["live"][0]["findings"].to_string().contains("image id"), "{timed_out}");

    let pool =
        |wrapper: &str| findings(&world, format!("Error: {wrapper}: context deadline exceeded")).remove(0);
    let settled = pool(r#"waiting for update of Agent Pool "apps""#);
    // A settled group does not prove that the deploy's change reached it.
    assert_eq!((&settled["live"][0]["phase"], &settled["trouble"]), (&json!("settled"), &json!("unchecked")));
    let elsewhere = pool(r#"waiting for update of Agent Pool "apps" (Resource Group "other-rg")"#);
    assert_eq!((&elsewhere["live"], &elsewhere["trouble"]), (&json!([]), &json!("not-found")));

    let refusal = "(OperationNotAllowed) Another agentpool operation (apps - Scaling) is in progress";
    assert_eq!(findings(&world, refusal)[0]["trouble"], "passed");
    world.assert_no_writes();
}

#[test]
fn without_cloud_access_explain_works_and_recover_refuses() {
    let world = super::fleet();
    world.fault(When::any(), Effect::FORBIDDEN);
    assert_eq!(findings(&world, IN_USE)[0]["trouble"], "unchecked");
    world.command("recover --from-error - --yes").stdin(IN_USE).output().exits(6);
    world.command("recover --from-error - --yes").stdin(UNKNOWN).output().exits(2).stderr_has("unrecognised");
    world.write("config.toml", "broken");
    assert_eq!(findings(&world, IN_USE)[0]["id"], "gcp-template-in-use");
}

#[test]
fn the_next_command_asks_for_a_target_where_the_text_names_none() {
    let world = World::empty();
    let nameless = "Error: a health probe or health extension was not provided.";
    assert_eq!(findings(&world, nameless)[0]["command"], "rolltop recover TARGET --from-error -");
    assert_eq!(findings(&world, IN_USE)[0]["command"], "rolltop recover --from-error -");
    let no_error = world.command("explain").stdin("Planning.\n\nApplied.\n").output().success();
    assert_eq!(no_error.stdout.lines().count(), 1, "{no_error}");
}

#[test]
fn several_fixes_are_listed_and_a_finding_id_applies_them_all() {
    let world = super::fleet();
    world.write("ci.log", format!("{IN_USE}\n{}", IN_USE.replace("api", "web-a")));
    world.run("recover --from-error ci.log --yes").exits(2).stderr_has("on api-1").stderr_has("on web-a-1");
    let mut terminal = world.terminal("recover --from-error ci.log");
    terminal.wait_for("Which one?").send("2\r").wait_for("recover web-a-1").wait_for("[y/N]").send("n");
    assert_eq!(terminal.finish(), 5);
    world.assert_no_writes();
    world
        .run("recover --from-error ci.log --finding gcp-template-in-use --yes")
        .success()
        .stdout_has("2 done");
}
