//! Tests tags, `--tag` and named views.

use serde_json::{Value, json};

use crate::support::{Effect, When, World, key};

const GCP: &str = r#"
[gcp]
group = [{ name = "ledger", size = 2, boot = "5s" }, { name = "refunds", size = 2, boot = "5s" }, { name = "search" }]
template = [
    { name = "ledger-1", labels = { team = "payments", env = "prod" } },
    { name = "refunds-1", labels = { team = "payments", env = "test" } },
    { name = "unlabelled", labels = {} },
]
"#;

const OCEAN: &str = r#"
[[spot.cluster]]
name = "prod"
tags = { team = "payments", env = "prod" }
groups = [{ name = "inherits" }, { name = "theirs", tags = { team = "search" } }]
"#;

fn names(world: &World, flags: &str) -> String {
    let groups = world.run(&format!("status {flags} -o json")).success().json()["groups"].clone();
    let mut names: Vec<_> =
        groups.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

fn add_view(world: &World, view: &str) {
    world.edit_config(|config| config.extend(view.parse::<toml::Table>().unwrap()));
}

#[test]
#[ignore = "slow"]
fn every_kind_of_group_has_its_tags_in_a_list_and_in_a_read() {
    let flavours = ["ecs", "gke", "aks"].map(|flavour| {
        format!("[[spot.cluster]]\nname = 'on-{flavour}'\nflavour = '{flavour}'\ngroups = [{{ name = 'vng-{flavour}', tags = {{ team = 'payments' }} }}]\n")
    });
    let world = World::new(&format!(
        r#"azure.set = [{{ name = "set", tags = {{ Team = "Payments", api-token = "t0p" }} }}, {{ name = "bare" }}]
        azure.pool = [{{ name = "aks", tags = {{ team = "payments" }} }}]
        aws.group = [{{ name = "asg", tags = {{ team = "payments" }} }}]
        aws.pool = [{{ name = "eks", tags = {{ team = "payments" }} }}]
        {GCP}pool = [{{ name = "gke", labels = {{ team = "payments" }} }}]
        {OCEAN}{}"#,
        flavours.concat()
    ));
    let selected = "aks asg eks gke inherits ledger refunds set vng-aks vng-ecs vng-gke";
    assert_eq!(names(&world, "--tag team=payments"), selected);
    let templates = world.requests(When::read().path("instanceTemplates"));
    assert_eq!(templates.len(), 1, "one list gives the labels of a whole project");

    let all = world.run("status -o json").success().never_says("t0p");
    assert_eq!(all.group("bare")["tags"], json!({}));
    assert_eq!(all.group("theirs")["tags"], json!({ "env": "prod", "team": "search" }));
    for name in ["aks", "asg", "eks", "gke", "inherits", "ledger", "set"] {
        let Value::String(id) = &all.group(name)["id"] else { panic!() };
        let read = world.run(&format!("show {id} --tag team=payments -o json")).success().json();
        assert_eq!(read["tags"], all.group(name)["tags"], "{name}");
    }
    world.run("show ledger").success().stdout_has("env=prod, team=payments");
}

#[test]
#[ignore = "slow"]
fn a_write_by_tag_is_confirmed_as_a_glob_is_and_touches_nothing_else() {
    let world = World::new(GCP);
    let deploy = "repoint --tag team=payments --to unlabelled --roll --yes";
    world.run(deploy).exits(5).stderr_has("--confirm 2");
    let other = "projects/demo/zones/us-central1-a/instanceGroupManagers/search";
    for arguments in ["search --tag team=payments", &format!("{other} --tag team=payments"), "--tag team="] {
        world.run(&format!("roll {arguments} --include-current --yes")).exits(2);
    }
    world.run("status --check --tag team=paymnts").exits(2).stderr_has("team is payments");
    world.run("restore --tag team=payments --yes").exits(2).stderr_has("--tag");
    world.run("rollback --plan last --tag team=payments --yes").exits(2).stderr_has("--tag");

    // A group whose labels are unknown might be one of the team's.
    let denied = world.fault(When::read().path("instanceTemplates"), Effect::FORBIDDEN);
    world.run(&format!("{deploy} --confirm 2")).exits(6).stderr_has("tags of ledger");
    assert_eq!(world.run("status -o json").success().group("ledger")["tags"], Value::Null);
    denied.clear();
    world.assert_no_writes();

    // The plan continues although its groups lose the label.
    world.run(&format!("{deploy} --confirm 2")).success();
    assert!(world.writes().iter().all(|write| !write.path.contains("search")));
}

#[test]
fn a_view_selects_the_same_groups_for_commands_and_the_console() {
    let world = World::new(&format!("{GCP}{OCEAN}"));
    add_view(&world, "view.pay = { tags = { team = 'payments' } }");
    // The cluster has the tag, but rolling it would replace another team's nodes.
    assert_eq!(names(&world, "--view pay"), "inherits ledger refunds");
    assert_eq!(names(&world, "--view pay --tag env=prod '*e?'"), "ledger");
    world.run("wait --view pay --source gcp").success().never_says("search");
    world.run("status --view pya").exits(2).stderr_has("did you mean pay?");

    let console = world.terminal("--source gcp");
    console.wait_for("search");
    console.send("/view:pay").send(key::ENTER);
    console.wait_for_no("search");
    console.wait_for("refunds");
    console.send(key::ESC);
    console.wait_for("search");
    console.send("/lgr");
    console.wait_for("fuzzy match");

    // A source that the view leaves out is not called, so it cannot make the result incomplete.
    add_view(&world, "view.pay = { tags = ['team=payments'], sources = ['gcp'] }");
    world.fault(When::any().cloud("spot"), Effect::FORBIDDEN);
    assert_eq!(names(&world, "--view pay"), "ledger refunds");
    for (view, error) in
        [("{}", "selects nothing"), ("{ tag = 'a=b' }", "`tags`"), ("{ sources = 'gpc' }", "the sources are")]
    {
        add_view(&world, &format!("view.pay = {view}"));
        world.run("status").exits(2).stderr_has(error);
    }
}
