//! The generated fleet: two fifths Azure, two fifths GCP and a fifth Ocean, with 50 members a group, 200 groups
//! an account, and one group in 50 rolling.

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Size {
    pub groups: u32,
}

/// The size that the targets are for.
pub const USUAL_SIZE: Size = Size { groups: 10_000 };
pub const SIZES: [Size; 3] = [Size { groups: 1_000 }, USUAL_SIZE, Size { groups: 100_000 }];

impl Size {
    fn fifth(self) -> u32 {
        self.groups / 5
    }

    fn fifth_rolling(self) -> u32 {
        self.fifth() / 50
    }

    pub fn scenario(self) -> String {
        let (groups, rolling, accounts) = (self.fifth(), self.fifth_rolling(), self.fifth() / 200);
        // Ocean's limit is for the whole organisation and is not published. It is taken to grow with the fleet.
        let ocean_limit = (self.groups / 10).max(600);
        format!(
            "azure.generate = {{ sets = {0}, rolling = {1}, subscriptions = {2} }}
             gcp.generate = {{ groups = {0}, rolling = {1}, projects = {2} }}
             spot.generate = {{ groups = {groups}, rolling = {rolling}, accounts = {accounts} }}
             spot.rate_limit = {ocean_limit}",
            groups * 2,
            rolling * 2,
            accounts * 2
        )
    }

    /// The changes, each with its cloud, that bring every rollout to its end.
    pub fn endings(self) -> impl Iterator<Item = (&'static str, Value)> {
        const SERVICES: [&str; 8] = ["api", "web", "ingest", "search", "render", "billing", "queue", "cache"];
        let large =
            (0..self.fifth_rolling() * 2).zip(SERVICES.into_iter().cycle()).flat_map(|(number, service)| {
                let all_at_once = json!({ "updatePolicy": { "maxSurge": { "fixed": 50 } } });
                [
                    ("azure", json!({ "group": format!("vmss-{number:05}"), "action": "finish" })),
                    ("gcp", json!({ "group": format!("{service}-mig-{number:05}"), "boot": "1ms", "patch": all_at_once })),
                ]
            });
        let ocean =
            |number| ("spot", json!({ "cluster": format!("ocean-{number:04}"), "batch_time": "1ms" }));
        (0..self.fifth_rolling()).map(ocean).chain(large)
    }
}

pub fn names_a_group(text: &str) -> bool {
    ["vmss-", "-mig-", "pool-"].iter().any(|name| text.contains(name))
}
