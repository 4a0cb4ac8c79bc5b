//! Injects every kind of API and network failure, on every cloud.

mod budgets;
mod commands;
mod console;
mod freshness;
mod links;

use serde_json::{Value, json};

use crate::support::{Effect, Output, When, World};

/// Each cloud has an idle group and one whose rollout never ends.
const FLEET: &str = r#"
[azure]
page_size = 1
set = [
    { name = "az-busy", mode = "rolling", image = "2.0.0", previous = "1.0.0", upgrade = "held" },
    { name = "az-calm" },
]

[gcp]
page_size = 1
group = [
    { name = "gc-busy", to = "gc-busy-2", policy = "proactive", updated = 1, boot = "100h" },
    { name = "gc-calm" },
]

[[spot.cluster]]
name = "first"
groups = [{ name = "oc-busy", image = "ami-2", was = "ami-1" }]
rolls = [{ groups = ["oc-busy"], began = "10s", batch_time = "100h" }]

[[spot.cluster]]
name = "second"
groups = [{ name = "oc-calm" }]

[aws]
page_size = 1
group = [
    { name = "aw-busy", refresh = { to = 2, began = "9m", checkpoints = [50, 100], checkpoint_delay = 172800 } },
    { name = "aw-calm" },
]
"#;

#[derive(Clone, Copy, PartialEq)]
struct Cloud {
    name: &'static str,
    rolling: &'static str,
    idle: &'static str,
    /// A call without which the busy group has no phase.
    members: Call,
    /// Its list of groups, if that has pages.
    paged_list: Option<Call>,
}

/// Part of a request's path, or of its body.
#[derive(Clone, Copy, PartialEq)]
struct Call {
    path: &'static str,
    body: &'static str,
}

impl Call {
    const fn to(path: &'static str) -> Self {
        Self { path, body: "" }
    }

    fn on(self, cloud: Cloud) -> When {
        When::read().cloud(cloud.name).path(self.path).body(self.body)
    }
}

const AZURE: Cloud = Cloud {
    name: "azure",
    rolling: "az-busy",
    idle: "az-calm",
    members: Call::to("/az-busy/virtualMachines"),
    paged_list: Some(Call::to("/virtualMachineScaleSets?")),
};
const GCP: Cloud = Cloud {
    name: "gcp",
    rolling: "gc-busy",
    idle: "gc-calm",
    members: Call::to("/gc-busy/listManagedInstances"),
    paged_list: Some(Call::to("/aggregated/instanceGroupManagers")),
};
const SPOT: Cloud = Cloud {
    name: "spot",
    rolling: "oc-busy",
    idle: "oc-calm",
    members: Call::to("/nodes"),
    paged_list: None,
};
const AWS: Cloud = Cloud {
    name: "aws",
    rolling: "aw-busy",
    idle: "aw-calm",
    members: Call { path: "", body: "DescribeInstanceRefreshes" },
    paged_list: Some(Call { path: "", body: "DescribeAutoScalingGroups" }),
};
const CLOUDS: [Cloud; 4] = [AZURE, GCP, SPOT, AWS];

impl Cloud {
    fn member_reads(self) -> When {
        self.members.on(self)
    }

    fn delete_rolling_group(self, world: &World) {
        let change = match self {
            AZURE => json!({ "group": self.rolling, "action": "delete" }),
            _ => json!({ "group": self.rolling, "delete": true }),
        };
        world.mutate(self.name, change);
    }
}

fn world() -> World {
    world_at(100)
}

fn world_at(speed: u32) -> World {
    let world = World::new(&format!("speed = {speed}\n{FLEET}"));
    world.configure("stall_after = '1000h'");
    world
}

/// Faults that can hit any call and end it at once, each with what rolltop should say of it.
fn outages() -> [(Effect, &'static str); 9] {
    [
        (Effect::UNAUTHORIZED, "signed out"),
        (Effect::FORBIDDEN, "permission denied"),
        (Effect::THROTTLED, "throttled"),
        (Effect::SERVER_ERROR, "server error"),
        (Effect::Html { status: 502 }, "HTML page"),
        (Effect::Html { status: 200 }, "HTML page"),
        (Effect::Html { status: 404 }, "HTML page"),
        (Effect::Truncate, "unreadable reply"),
        (Effect::Reset, "no reply"),
    ]
}

/// What `status -o json` printed.
struct Status {
    output: Output,
    document: Value,
}

impl Status {
    fn of(world: &World) -> Self {
        let output = world.run("status -o json");
        Self { document: output.json(), output }
    }

    /// `None` if the group has no row.
    fn phase(&self, name: &str) -> Option<&str> {
        self.document["groups"].as_array()?.iter().find(|group| group["name"] == name)?["phase"].as_str()
    }

    #[track_caller]
    fn assert_phases(&self, cloud: Cloud) {
        let phases = (self.phase(cloud.rolling), self.phase(cloud.idle));
        assert_eq!(phases, (Some("rolling"), Some("settled")), "{}", self.output);
    }

    #[track_caller]
    fn assert_complete(&self) {
        self.output.clone().success();
        for cloud in CLOUDS {
            self.assert_phases(cloud);
        }
    }

    #[track_caller]
    fn assert_all_incomplete(&self, cause: &str) {
        self.output.clone().exits(6);
        for source in self.document["sources"].as_array().unwrap() {
            let is_named = source["error"].as_str().is_some_and(|error| error.contains(cause));
            assert!(is_named, "expected {cause:?} of {source}");
        }
        assert!(CLOUDS.iter().all(|cloud| self.phase(cloud.rolling) != Some("settled")), "{}", self.output);
    }

    /// It exits 6 and names the cause, the rollout does not look finished, and the other clouds are untouched.
    #[track_caller]
    fn assert_incomplete(&self, cloud: Cloud, cause: &str) {
        self.output.clone().exits(6);
        let sources = self.document["sources"].as_array().unwrap();
        let errors: Vec<_> =
            sources.iter().filter(|source| source["ok"] == false).map(|s| &s["error"]).collect();
        let is_named = matches!(errors[..], [Value::String(error)] if error.contains(cause));
        assert!(is_named, "expected {} alone to fail, with {cause:?}\n{}", cloud.name, self.output);
        assert_ne!(self.phase(cloud.rolling), Some("settled"), "{}", self.output);
        for other in CLOUDS.into_iter().filter(|other| *other != cloud) {
            self.assert_phases(other);
        }
    }
}
