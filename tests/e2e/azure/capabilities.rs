//! Every action and option is honoured, already holds, or is refused before any write.

use super::*;

#[test]
#[ignore = "slow"]
fn each_kind_honours_or_refuses_each_option() {
    let world = World::new(&format!(
        "speed = 1000
        azure.set = [
            {{ name = 'manual', {SAVED} }},
            {{ name = 'flexible', {SAVED}, orchestration = 'flexible', size = 2 }},
            {{ name = 'rolling', {SAVED}, mode = 'rolling' }},
            {{ name = 'automatic', mode = 'automatic' }},
            {{ name = 'latest', image = 'latest', size = 10 }},
        ]
        azure.pool = [{{ name = 'apps', size = 4, max_surge = '2' }}]
        azure.vm = [{{ name = 'app-vm', state = 'delete-failed' }}]"
    ));
    let supported = [
        "roll manual --batch 2 --paced --include-current --ignore-pdb",
        "roll flexible --batch 1 --paced --include-current",
        "roll rolling --batch 2",
        "roll rolling --paced --include-current",
        "repoint automatic --to 2.0.0 --roll --paced --batch 2",
        "roll latest --upgrade os --batch 2",
        "roll latest --upgrade extensions",
        "roll apps --batch 2 --upgrade os",
        "repoint apps --to latest --roll",
        "delete manual",
        "delete vm/app-vm --force",
    ];
    let unsupported = [
        "repoint manual --to 1.0.0 --from 2.0.0",
        "repoint manual --to 1.0.0 --roll --upgrade extensions",
        "delete manual --force",
        "roll rolling --include-current",
        "repoint automatic --to 2.0.0 --roll --batch 2",
        "roll latest --upgrade os --batch 1",
        "roll latest --upgrade os --paced",
        "roll latest --upgrade extensions --include-current",
        "roll apps --batch 1",
        "roll apps --paced",
        "roll apps --member 0",
        "roll apps --include-current",
        "roll apps --ignore-pdb",
        "roll apps --upgrade extensions",
        "repoint apps --to latest --from 202601.05.0 --roll",
        "rollback apps",
        "delete apps",
        "delete vm/app-vm --extension agent",
    ];
    for command in supported {
        let plan = world.run(&format!("{command} --dry-run -o json")).success().json();
        assert_ne!(plan["steps"], json!([]), "{command}");
    }
    for command in unsupported {
        let plan = world.run(&format!("{command} --dry-run -o json")).exits(5).json();
        assert_eq!(
            (&plan["guards"][0]["id"], &plan["steps"]),
            (&json!("unsupported"), &json!([])),
            "{command}"
        );
    }
    world.assert_no_writes();
}

#[test]
fn a_paced_rollback_takes_over_from_one_that_azure_is_running() {
    let world = web(HELD);
    world.run("rollback web --to 2.0.0 --paced --batch 2 --yes").success();
    assert_eq!(writes(&world)[..3], ["POST cancel", "PATCH web", "POST manualupgrade 2 3"]);
}
