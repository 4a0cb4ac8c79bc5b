//! Reads a failing VM's boot log, and replaces that VM alone.

use super::*;

#[test]
fn a_failing_vm_is_read_and_replaced_alone() {
    let world = World::new("gcp.group = [{ name = 'web', size = 3, unhealthy = 1, boot = '2s' }]");
    let shown = world.run("show web -o json").json();
    let members = shown["member_list"].as_array().unwrap();
    let name = |member: &serde_json::Value| member["name"].as_str().unwrap().to_owned();
    let failing = name(members.iter().find(|member| member["health"] == "unhealthy").unwrap());

    let terminal = open_on_web(&world, "", "degraded");
    terminal.send(key::ENTER).wait_for("Timeline");
    terminal.wait_for_row(&["▸", &failing]).send(key::ENTER);
    terminal.wait_for(&format!("Boot log of {failing}")).wait_for_row(&["▸", " ✖ "]);
    terminal.send(key::ESC).wait_for("Timeline").send(" ").wait_for("1 marked");
    terminal.send("R").wait_for("Plan: roll 1 VM of web");
    world.assert_no_writes();
    type_name(&terminal, "web");
    terminal.wait_for(DONE).wait_for_no("1 marked");

    let bodies: String = world.writes().iter().map(|write| write.json().to_string()).collect();
    let written: Vec<_> = members.iter().map(name).filter(|name| bodies.contains(name)).collect();
    assert_eq!(written, [failing]);
}

#[test]
#[ignore = "slow"]
fn the_selected_instance_shows_its_address_in_every_cloud() {
    for (scenario, address) in [
        ("azure.set = [{ name = 'web', size = 2 }]", "· 10.0.0.4"),
        ("azure.set = [{ name = 'web', size = 2, orchestration = 'flexible' }]", "· 10.0.0."),
        ("gcp.group = [{ name = 'web', size = 2 }]", "· 10.128.0."),
        ("aws.group = [{ name = 'web', size = 2 }]", "· 10."),
        ("spot.cluster = [{ name = 'prod', flavour = 'aks', groups = [{ name = 'web' }] }]", "· 10.224.0."),
    ] {
        let world = World::new(scenario);
        open_on_web(&world, "", "settled").send(key::ENTER).wait_for(address);
        world.assert_no_writes();
    }
}
