//! Every option is honoured, already holds, or is refused before any write.

use serde_json::json;

use super::*;

const IMAGES: &str = "https://www.googleapis.com/compute/v1/projects/demo/global/images";

#[test]
#[ignore = "slow"]
fn each_action_and_option_of_each_flavour_is_planned_or_refused() {
    let (unsupported, budget) = (Some("unsupported"), Some("disruption-budget"));
    for (flavour, image) in [("aws", "ami-2"), ("ecs", "ami-2"), ("gke", "node-2"), ("aks", "1.32.0")] {
        let template = if flavour == "gke" { format!("image = '{IMAGES}/node-1'") } else { String::new() };
        let world = ocean(&format!("flavour = '{flavour}'\n{template}\ngroups = [{{ name = 'web' }}]"));
        let needs_image = if flavour == "aks" { unsupported } else { None };
        let ignore_pdb = if flavour == "ecs" { None } else { budget };
        let mut table = vec![
            ("repoint web --to IMAGE --roll --paced --batch 2", needs_image),
            ("rollback prod --to IMAGE --include-current", needs_image),
            ("roll web --paced --include-current --queue --batch 50%", None),
            ("roll prod --ignore-pdb", ignore_pdb),
        ];
        if flavour == "aws" {
            table.extend([
                ("rollback web --to IMAGE --ignore-pdb", budget),
                ("roll web --ignore-pdb --override disruption-budget --reason stuck", None),
                ("roll web --upgrade os", unsupported),
                ("repoint web --to IMAGE --from ami-1", unsupported),
                ("delete web", unsupported),
                ("delete prod --extension x", unsupported),
                ("cancel prod", None),
            ]);
        }
        for (command, guard) in table {
            let output = world.run(&format!("{} --dry-run -o json", command.replace("IMAGE", image)));
            let plan = output.exits(if guard.is_some() { 5 } else { 0 }).json();
            assert_eq!(plan["guards"][0]["id"].as_str(), guard, "{flavour}: {command}");
        }
        world.assert_no_writes();
    }
}

#[test]
fn a_batch_smaller_than_one_percent_is_refused() {
    let world = ocean("groups = [{ name = 'web', nodes = 150 }]");
    world.run("roll web --batch 1 --yes").refused_by("unsupported");
    let plan = world.run("roll web --batch 2 --dry-run -o json").success().json();
    assert_eq!(plan["steps"][0]["body"]["roll"]["batchSizePercentage"], 1);
}

#[test]
fn a_rollback_that_includes_current_nodes_keeps_none() {
    let world = ocean("");
    world.run("repoint web --to ami-2 --yes").success();
    world.run("rollback web --include-current --yes").success();
    assert_eq!(cluster_state(&world)["groups"]["web"]["replaced"], json!([1, 1, 1, 1]));
}
