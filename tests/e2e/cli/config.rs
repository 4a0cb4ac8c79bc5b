//! Finding the config, and what a wrong one, a wrong target or a wrong flag does.

use super::{API, fleet, utf16};
use crate::support::{Effect, When, World};

#[test]
fn a_config_from_powershell_reads_like_a_clean_one() {
    let world = fleet();
    let clean = std::fs::read_to_string(world.config_path()).unwrap();
    let loose = clean.replace("cloud = \"gcp\"", "cloud = \" GCP \"").replace("[\"demo\"]", "\"demo\"");
    assert_ne!(loose, clean);
    world.write("config.toml", utf16(&format!("{loose}min_healthy = 50\nguard = 'Read-Only'\n")));
    world.run("repoint api=api-2 --yes").exits(5).says("read-only");
    assert_eq!(world.group("api")["phase"], "settled");
}

#[test]
fn a_misspelt_guard_opens_nothing() {
    let world = fleet();
    let clean = std::fs::read_to_string(world.config_path()).unwrap();
    let line = format!("config.toml, line {}", clean.lines().count() + 1);
    for (mistake, likely) in [("gaurd = 'read-only'", "`guard`"), ("guard = 'raed-only'", "\"read-only\"")] {
        world.write("config.toml", format!("{clean}{mistake}\n"));
        world.run("repoint api=api-2 --yes").exits(2).says(&line).says(&format!("did you mean {likely}?"));
    }
    assert!(world.requests(When::any()).is_empty());
}

#[test]
fn the_flag_wins_over_the_variable_and_that_over_the_usual_place() {
    let mut world = World::empty();
    for place in ["home/.config/rolltop", "home/Library/Application Support/rolltop"] {
        world.write(&format!("{place}/config.toml"), "usual = 1");
    }
    world.write("variable.toml", "variable = 1");
    world.write("flag.toml", "flag = 1");
    world.set_env("ROLLTOP_CONFIG", "");
    world.run("status").exits(2).says("`usual`");
    world.set_env("ROLLTOP_CONFIG", "variable.toml");
    world.run("status").exits(2).says("`variable`");
    world.run("status --config flag.toml").exits(2).says("`flag`");
    world.run("--config absent.toml status").exits(2).says("cannot read the config absent.toml");
}

#[test]
fn a_wrong_target_reference_or_flag_is_a_usage_error_that_writes_nothing() {
    let world = fleet();
    let mistakes = [
        ("cancel wbe-a", "did you mean web-a"),
        ("cancel 'db-*'", "no group matches"),
        ("cancel ''", "a value is required"),
        ("cancel", "required"),
        ("cancel api --source prod", "there is no source"),
        ("cancel projects/other/zones/us-central1-a/instanceGroupManagers/api", "not an id in any source"),
        ("repoint api", "--to"),
        ("repoint api=", "no REF"),
        ("repoint api=absent", "absent"),
        ("repoint api=api-2 web-a=absent", "absent"),
        ("repoint api=api-2 api=good", "named twice"),
        ("repoint api=api-2 --batch 1", "--roll"),
        ("roll api --batch 0", "not a batch size"),
        ("roll api --paced --no-wait", "--no-wait"),
        ("roll api --queue --no-wait", "--no-wait"),
        ("roll api --override capacity", "--reason"),
        ("roll api --override read-only --reason why", "possible values"),
        ("rollback api", "--to"),
        ("delete 'web-*'", "no glob"),
        ("recover api --finding gcp-template-in-us", "did you mean gcp-template-in-use?"),
    ];
    for (command, words) in mistakes {
        let output = world.run(&format!("{command} --yes")).exits(2).says(words);
        assert_eq!(output.stdout, "", "{output}");
    }
    world.assert_no_writes();
}

#[test]
fn a_name_waits_for_every_source_and_an_id_does_not() {
    let world = World::new(&format!("{}\n[[spot.cluster]]\nname = 'prod'", super::FLEET));
    world.fault(When::any().cloud("spot"), Effect::FORBIDDEN);
    world.run("repoint api=api-2 --yes").exits(6).says("--source");
    world.run("wait 'web-*'").exits(6);
    world.assert_no_writes();
    world.run("repoint api=api-2 --yes --source gcp").success();
    world.run(&format!("repoint {API}=good --yes")).success();
    assert_eq!(super::template_of(&world, "api"), "good");
}

#[test]
fn a_name_that_fits_two_groups_lists_them() {
    let world = World::new("[gcp]\ngroup = [{ name = 'web' }, { name = 'web', location = 'us-east1-b' }]");
    world.run("cancel web --yes").exits(2).says("zones/us-central1-a/").says("zones/us-east1-b/");
}
