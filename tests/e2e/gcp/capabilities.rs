//! Every action and option is honoured, is already satisfied, or is refused as `unsupported`.

use super::*;

#[test]
#[ignore = "slow"]
fn each_kind_supports_what_it_can_and_refuses_the_rest() {
    let world = World::new(
        "speed = 1
        gcp.template = [{ name = 'web-3' }]
        gcp.group = [
            { name = 'web', to = 'web-2', updated = 1 },
            { name = 'regional', location = 'us-central1', size = 9, to = 'web-2' },
            { name = 'stateful', location = 'us-central1', size = 9, to = 'web-2', stateful = true },
        ]
        gcp.pool = [
            { name = 'surge', to = '1.34.1', updated = 1, upgrade = 'cancelled' },
            { name = 'colours', cluster = 'other', to = '1.34.1', updated = 2, upgrade = 'cancelled', blue_green = true },
        ]",
    );
    let supported = [
        "cancel web",
        "roll web --batch 2 --paced --include-current --ignore-pdb",
        "repoint web --from web-2 --to web-3",
        "rollback web --batch 1 --ignore-pdb",
        "roll regional --batch 1",
        "roll stateful --batch 3",
        "roll stateful --batch 1 --paced",
        "delete template/web-3",
        "cancel surge",
        "rollback surge --batch 1",
        "rollback colours",
    ];
    let unsupported = [
        "roll web --upgrade os",
        "repoint web --to web-3 --roll --upgrade extensions",
        "delete web",
        "roll stateful --batch 1",
        "cancel template/web-3",
        "roll template/web-3",
        "repoint template/web-3 --to web-2",
        "rollback template/web-3 --to web-2",
        "delete template/web-3 --force",
        "delete template/web-3 --extension agent",
        "roll surge",
        "repoint surge --to 1.35.0",
        "delete surge",
        "rollback surge --paced",
        "rollback surge --include-current",
        "rollback colours --batch 1",
    ];
    for (commands, exit, guards) in
        [(&supported[..], 0, &[][..]), (&unsupported[..], 5, &["unsupported"][..])]
    {
        for command in commands {
            let plan = world.run(&format!("{command} --dry-run -o json")).exits(exit).json();
            assert_eq!(guard_ids(&plan), guards, "{command}");
        }
    }
    world.assert_no_writes();
}
