//! A journal that is damaged, moved away or rotated keeps what is still open.

use super::{kill_at, replacements};
use crate::support::{Effect, When, World};

/// A plan that was killed after one of two batches, with `web` left in Manual mode.
fn killed_part_way() -> World {
    let world = World::new("speed = 500\nazure.set = [{ name = 'web', size = 2, mode = 'rolling' }]")
        .without_stalls();
    let deploy = "repoint web --to 2.0.0 --roll --paced --batch 1 --yes";
    kill_at(&world, When::write().path("manualupgrade").nth(2), Effect::HoldBefore, deploy);
    world
}

fn mode(world: &World) -> String {
    world.state()["azure"]["sets"]["web"]["mode"].as_str().unwrap().to_lowercase()
}

#[test]
#[ignore = "slow"]
fn one_damaged_line_loses_neither_the_halt_nor_the_setting() {
    let damaged = |event: &str| {
        let world = killed_part_way();
        let journal = std::fs::read_to_string(world.state_dir().join("journal.jsonl")).unwrap();
        let mut lines: Vec<_> = journal.lines().collect();
        let index = lines.iter().position(|line| line.contains(&format!(r#""event":"{event}""#))).unwrap();
        lines[index] = lines[index].strip_prefix('{').unwrap();
        world.write("state/journal.jsonl", lines.join("\n") + "\n");

        let status = world.run("status --check -o json").exits(3);
        assert_eq!(status.group("web")["phase"], "halted", "{event}");
        if event == "sending" {
            world.run("resume --yes").success();
        } else {
            status.says(&format!("line {}", index + 1));
            world.run("resume --yes").exits(3);
            world.run("roll web --yes").success();
            world.run("restore --yes").success();
        }
        assert_eq!((mode(&world).as_str(), replacements(&world)), ("rolling", vec![1, 1]), "{event}");
    };
    std::thread::scope(|scope| {
        for event in ["planned", "turn-began", "sending"] {
            scope.spawn(move || damaged(event));
        }
    });
}

#[test]
#[ignore = "slow"]
fn a_journal_that_is_moved_away_leaves_its_unfinished_plan_and_its_setting_behind() {
    let world = killed_part_way();
    let archive =
        |name: &str| std::fs::rename(world.state_dir().join("journal.jsonl"), world.path(name)).unwrap();
    archive("first");
    world.run("resume --dry-run").success().stdout_has("web");
    world.run("resume --discard").success();
    archive("second");
    assert_eq!(world.group("web")["phase"], "halted");
    world.run("roll web --yes").success();
    world.run("restore --yes").success();
    assert_eq!(mode(&world), "rolling");
}

#[test]
#[ignore = "slow"]
fn a_large_journal_is_rotated_and_its_entries_can_still_be_read() {
    let world = killed_part_way();
    let plan = super::plan_id(&world);
    let path = world.state_dir().join("journal.jsonl");
    let padding = " ".repeat(65 << 20);
    std::fs::write(&path, format!("{padding}{}", std::fs::read_to_string(&path).unwrap())).unwrap();
    world.run("resume --discard").success();
    assert!(std::fs::metadata(&path).unwrap().len() < 1 << 20);

    assert_eq!(world.run("handover -o json").json()["unrestored"][0]["temporary"]["group_name"], "web");
    let entries = world.run(&format!("journal {plan} -o json")).success().json();
    assert_eq!(entries["entries"][0]["event"], "planned");
}
