//! Tests the behaviour of the commands that is the same on every cloud.

mod config;
mod confirmation;
mod deploy;
mod events;
mod explain;
mod guards;
mod members;
mod network;
mod proof;
mod secrets;
mod setup;
mod snapshots;
mod status;
mod tags;
mod timeline;
mod wait;

use crate::support::World;

/// `api`, `web-a` and `web-b`, settled on `NAME-1`. `NAME-2` and `good` exist, and `bad` never gets healthy.
const FLEET: &str = r#"
[gcp]
group = [{ name = "api", size = 2, boot = "5s" }, { name = "web-a", size = 2, boot = "5s" }, { name = "web-b", size = 2, boot = "5s" }]
template = [{ name = "api-2" }, { name = "web-a-2" }, { name = "web-b-2" }, { name = "good" }, { name = "bad", boots = "unhealthy" }]
"#;

const API: &str = "projects/demo/zones/us-central1-a/instanceGroupManagers/api";

/// `web`, held part way through a rollout to `web-2`.
const ROLLING: &str = r#"
[[gcp.group]]
name = "web"
to = "web-2"
policy = "proactive"
updated = 1
boot = "1000h"
"#;

/// A Terraform error about a template of [`FLEET`].
const IN_USE: &str = "Error: Error waiting for Deleting Instance Template: The instance_template resource \
'projects/demo/global/instanceTemplates/api-1' is already being used by \
'projects/demo/zones/us-central1-a/instanceGroupManagers/api'";

/// Makes a rollout that stands still stall within a few polls.
const STALL_QUICKLY: &str = "stall_after = '20s'\ntime_scale = 1000";

fn fleet() -> World {
    World::new(FLEET)
}

fn rolling() -> World {
    World::new(ROLLING).without_stalls()
}

fn template_of(world: &World, group: &str) -> String {
    world.state()["gcp"]["groups"][group]["versions"][0]["template"].as_str().unwrap().to_owned()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}
