//! Pages that fail or never end, and links that lead elsewhere.

use super::{AZURE, CLOUDS, Cloud, Status, world};
use crate::support::{Effect, Response, Server, When, World};

fn paged() -> impl Iterator<Item = (Cloud, When)> {
    CLOUDS.into_iter().filter_map(|cloud| Some((cloud, cloud.paged_list?.on(cloud))))
}

fn other_origin() -> Server {
    Server::start(|_| Response::new(200, "{}"))
}

#[test]
#[ignore = "slow"]
fn a_failing_second_page_keeps_the_first_and_forbids_a_write_by_name() {
    let world = world();
    for (cloud, list) in paged() {
        // The first try and both retries.
        let later_pages = list.nth(2).times(3);
        let fault = world.fault(later_pages.clone(), Effect::SERVER_ERROR);
        let status = Status::of(&world);
        status.assert_incomplete(cloud, "server error");
        assert_eq!(status.phase(cloud.rolling), Some("rolling"));
        fault.clear();
        let fault = world.fault(later_pages, Effect::SERVER_ERROR);
        world.run(&format!("cancel {} --yes", cloud.rolling)).exits(6);
        fault.clear();
    }
    world.assert_no_writes();
}

#[test]
#[ignore = "slow"]
fn pages_that_loop_or_never_end_are_an_error() {
    let world = super::world_at(500);
    for (cloud, list) in paged() {
        for (effect, cause) in [(Effect::PagingLoop, "loop"), (Effect::EndlessPages, "pages")] {
            let fault = world.fault(list.clone(), effect);
            let status = Status::of(&world);
            status.assert_incomplete(cloud, cause);
            let groups = status.document["groups"].as_array().unwrap();
            assert_eq!(groups.iter().filter(|group| group["name"] == cloud.rolling).count(), 1);
            fault.clear();
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_redirect_is_not_followed() {
    let (world, other_origin) = (world(), other_origin());
    for cloud in CLOUDS {
        let fault =
            world.fault(When::any().cloud(cloud.name), Effect::Redirect { origin: other_origin.address() });
        Status::of(&world).assert_incomplete(cloud, "redirect");
        fault.clear();
    }
    assert!(other_origin.requests().is_empty());
}

#[test]
fn a_paging_link_to_another_origin_is_not_followed() {
    let (world, other_origin) = (world(), other_origin());
    world.fault(When::read().cloud(AZURE.name), Effect::ForeignLinks { origin: other_origin.address() });
    Status::of(&world).assert_incomplete(AZURE, &other_origin.address());
    assert!(other_origin.requests().is_empty());
}

#[test]
fn an_operation_link_to_another_origin_is_not_followed_and_the_write_is_not_repeated() {
    let world = World::new(
        "azure.set = [{ name = 'az' }]\ngcp = { group = [{ name = 'gc' }], template = [{ name = 'gc-2' }] }",
    );
    let other_origin = other_origin();
    world.fault(When::write().cloud("azure"), Effect::ForeignLinks { origin: other_origin.address() });
    world.fault(When::write(), Effect::replace("https://www.googleapis.com", &other_origin.address()));
    for (group, target) in [("az", "2.0.0"), ("gc", "gc-2")] {
        let before = world.writes().len();
        world.run(&format!("repoint {group} --to {target} --yes"));
        assert_eq!(world.writes().len(), before + 1);
        assert!(world.group(group)["target"].as_str().unwrap().ends_with(target));
    }
    assert!(other_origin.requests().is_empty());
}
