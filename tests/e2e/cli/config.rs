//! Tests how the config is found, and the errors for a wrong config, group or flag.

use super::{API, fleet, utf16};
use crate::support::{Effect, When, World};

#[test]
fn a_config_from_powershell_reads_like_a_clean_one() {
    let world = fleet();
    let clean = std::fs::read_to_string(world.config_path()).unwrap();
    let loose = clean.replace("cloud = \"gcp\"", "cloud = \" GCP \"").replace("[\"demo\"]", "\"demo\"");
    assert_ne!(loose, clean);
    world.write("config.toml", utf16(&format!("{loose}min_healthy = 50\nguard = 'Read-Only'\n")));
    world.run("repoint api=api-2 --yes").refused_by("read-only");
    assert_eq!(world.group("api")["phase"], "settled");
}

#[test]
fn a_misspelt_guard_is_an_error_before_any_request() {
    let world = fleet();
    let clean = std::fs::read_to_string(world.config_path()).unwrap();
    let line = format!("config.toml, line {}", clean.lines().count() + 1);
    for (mistake, suggestion) in
        [("gaurd = 'read-only'", "`guard`"), ("guard = 'raed-only'", "\"read-only\"")]
    {
        world.write("config.toml", format!("{clean}{mistake}\n"));
        world.run("repoint api=api-2 --yes").exits(2).stderr_has(&line).stderr_has(suggestion);
    }
    assert!(world.requests(When::any()).is_empty());
}

#[test]
fn the_flag_overrides_the_variable_which_overrides_the_default_path() {
    let mut world = World::empty();
    for place in ["home/.config/rolltop", "home/Library/Application Support/rolltop"] {
        world.write(&format!("{place}/config.toml"), "usual = 1");
    }
    world.write("variable.toml", "variable = 1");
    world.write("flag.toml", "flag = 1");
    world.set_env("ROLLTOP_CONFIG", "");
    world.run("status").exits(2).stderr_has("`usual`");
    world.set_env("ROLLTOP_CONFIG", "variable.toml");
    world.run("status").exits(2).stderr_has("`variable`");
    world.run("status --config flag.toml").exits(2).stderr_has("`flag`");
    world.run("--config absent.toml status").exits(2).stderr_has("absent.toml");
}

#[test]
fn a_wrong_target_reference_or_flag_is_a_usage_error_that_writes_nothing() {
    let world = fleet();
    let mistakes = [
        ("cancel wbe-a", "web-a"),
        ("cancel 'db-*'", "db-*"),
        ("cancel ''", "TARGET"),
        ("cancel", "TARGET"),
        ("cancel api --source prod", "prod"),
        ("cancel projects/other/zones/us-central1-a/instanceGroupManagers/api", "projects/other/"),
        ("repoint api", "--to"),
        ("repoint api=", "no REF"),
        ("repoint api=absent", "absent"),
        ("repoint api=api-2 web-a=absent", "absent"),
        ("repoint api=api-2 api=good", "twice"),
        ("repoint api=api-2 --batch 1", "--roll"),
        ("roll api --batch 0", "--batch"),
        ("roll api --paced --no-wait", "--no-wait"),
        ("roll api --queue --no-wait", "--no-wait"),
        ("roll api --override capacity", "--reason"),
        ("roll api --override read-only --reason why", "possible values"),
        ("rollback api", "--to"),
        ("delete 'web-*'", "glob"),
        ("recover api --finding gcp-template-in-us", "gcp-template-in-use"),
    ];
    for (command, expected) in mistakes {
        let output = world.run(&format!("{command} --yes")).exits(2).stderr_has(expected);
        assert_eq!(output.stdout, "", "{output}");
    }
    world.assert_no_writes();
}

#[test]
fn a_name_needs_every_source_to_be_readable_and_an_id_does_not() {
    let world = World::new(&format!("{}\n[[spot.cluster]]\nname = 'prod'", super::FLEET));
    world.fault(When::any().cloud("spot"), Effect::FORBIDDEN);
    world.run("repoint api=api-2 --yes").exits(6).stderr_has("--source");
    world.run("wait 'web-*'").exits(6);
    world.assert_no_writes();
    world.run("repoint api=api-2 --yes --source gcp").success();
    world.run(&format!("repoint {API}=good --yes")).success();
    assert_eq!(super::template_of(&world, "api"), "good");
}

#[test]
fn a_name_that_matches_two_groups_lists_them() {
    let world = World::new("[gcp]\ngroup = [{ name = 'web' }, { name = 'web', location = 'us-east1-b' }]");
    world.run("cancel web --yes").exits(2).stderr_has("zones/us-central1-a/").stderr_has("zones/us-east1-b/");
}
