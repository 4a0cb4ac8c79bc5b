//! Worlds that share their state through a simulated bucket.

use super::World;

/// When this is set, every world with a simulator has a bucket, so that any test can be run against one.
pub const IN_A_BUCKET: &str = "ROLLTOP_TEST_BUCKET";

impl World {
    /// Adds a `[team]` table for the simulator's bucket. A lease lasts 12 s, and a running plan polls five times a
    /// second.
    pub fn with_team(self) -> Self {
        let written = std::fs::read_to_string(self.path("team.toml")).unwrap();
        let team: toml::Table = written.parse().unwrap();
        self.edit_config(|config| config.extend(team));
        self.configure_team("time_scale = 5");
        self
    }

    /// Sets keys in `[team]`.
    pub fn configure_team(&self, keys: &str) {
        let keys: toml::Table = keys.parse().unwrap();
        self.edit_config(|config| config["team"].as_table_mut().unwrap().extend(keys));
    }

    /// Returns another machine, with its own home and state folder and a copy of this one's config.
    pub fn machine(&self, name: &str) -> Self {
        let mut machine = Self::at(self.address());
        for file in ["config.toml", "team.toml"] {
            machine.write(file, std::fs::read(self.path(file)).unwrap());
        }
        machine.set_env("ROLLTOP_CONFIG", machine.config_path());
        machine.set_env("ROLLTOP_MACHINE", name);
        machine.set_env("USER", name);
        machine
    }

    /// Returns the bucket's own server, for its requests, faults and objects.
    pub fn bucket(&self) -> Self {
        let config: toml::Table = std::fs::read_to_string(self.path("team.toml")).unwrap().parse().unwrap();
        Self::at(config["team"]["endpoint"].as_str().unwrap())
    }
}
