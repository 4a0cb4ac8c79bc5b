//! Gives each test an empty home folder, a cleared environment and its own simulator.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Output, Run, Running, Terminal};

/// The bearer token of the sources in a world's config.
pub const TOKEN: &str = "simulated-bearer-token";

/// A minute of simulated time passes in 0.6 s.
const SPEED: u32 = 100;

/// The isolated environment of one test.
pub struct World {
    root: TempDir,
    pub(super) environment: BTreeMap<String, OsString>,
    simulator: Option<Child>,
    address: Option<String>,
}

impl World {
    /// Creates a world with no simulator and no config.
    pub fn empty() -> Self {
        let mut world = Self {
            root: TempDir::new().unwrap(),
            environment: BTreeMap::new(),
            simulator: None,
            address: None,
        };
        for (variable, folder) in [("HOME", "home"), ("PATH", "bin"), ("TMPDIR", "tmp")] {
            std::fs::create_dir(world.path(folder)).unwrap();
            world.set_env(variable, world.path(folder));
        }
        world.set_env("ROLLTOP_STATE_DIR", world.state_dir());
        world.set_env("TERM", "xterm-256color");
        world.set_env("LANG", "C.UTF-8");
        world.set_env("TZ", "UTC");
        world.set_env("USER", "on-call");
        world
    }

    /// Starts a simulator on a scenario's text. `version` may be left out, and `speed` is high unless the text sets it.
    pub fn new(scenario: &str) -> Self {
        let mut scenario: toml::Table = scenario.parse().unwrap();
        scenario.entry("version").or_insert(1.into());
        scenario.entry("speed").or_insert(SPEED.into());
        let world = Self::empty();
        let file = world.write("scenario.toml", scenario.to_string());
        world.serve(&["--scenario", file.to_str().unwrap()])
    }

    pub fn built_in(name: &str) -> Self {
        Self::built_in_at(name, SPEED)
    }

    pub fn built_in_at(name: &str, speed: u32) -> Self {
        Self::empty().serve(&["--scenario", name, "--speed", &speed.to_string()])
    }

    fn serve(mut self, arguments: &[&str]) -> Self {
        let mut simulator = Command::new(env!("CARGO_BIN_EXE_rolltop"))
            .args(["sim", "--team", "--until-eof", "--write-config"])
            .arg(self.config_path())
            .args(arguments)
            .env_clear()
            .envs(&self.environment)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut address = String::new();
        BufReader::new(simulator.stdout.take().unwrap()).read_line(&mut address).unwrap();
        let mut stderr = simulator.stderr.take().unwrap();
        (self.simulator, self.address) = (Some(simulator), Some(address.trim().to_owned()));
        if address.is_empty() {
            let mut error = String::new();
            stderr.read_to_string(&mut error).unwrap();
            panic!("the simulator did not start: {error}");
        }
        // Printing these here puts a panic in the simulator into the test's captured output.
        let lines = BufReader::new(stderr).lines().map_while(Result::ok).skip(1);
        std::thread::spawn(|| lines.for_each(|line| eprintln!("simulator: {line}")));
        self.set_env("ROLLTOP_CONFIG", self.config_path());
        let config = std::fs::read_to_string(self.config_path()).unwrap();
        let (sources, team) = config.split_at(config.find("\n[team]").unwrap());
        self.write("config.toml", sources);
        self.write("team.toml", team);
        if std::env::var_os(super::IN_A_BUCKET).is_some() { self.with_team() } else { self }
    }

    /// Creates an empty world whose control calls go to a server that is running already.
    pub(super) fn at(address: &str) -> Self {
        let mut world = Self::empty();
        world.address = Some(address.to_owned());
        world
    }

    /// `http://127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        self.address.as_ref().expect("this world has no simulator")
    }

    /// A path under the world's root, which is also the working folder. The home is `home/`.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.path("state")
    }

    pub fn config_path(&self) -> PathBuf {
        self.path("config.toml")
    }

    /// Writes a file under the world's root, making its folders.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.to_owned(), value.into());
    }

    pub fn remove_env(&mut self, name: &str) {
        self.environment.remove(name);
    }

    pub fn edit_config(&self, edit: impl FnOnce(&mut toml::Table)) {
        let mut config = std::fs::read_to_string(self.config_path()).unwrap().parse().unwrap();
        edit(&mut config);
        self.write("config.toml", config.to_string());
    }

    pub fn edit_sources(&self, mut edit: impl FnMut(&mut toml::Table)) {
        self.edit_config(|config| {
            for source in config["source"].as_array_mut().unwrap() {
                edit(source.as_table_mut().unwrap());
            }
        });
    }

    /// Sets keys on every source, as in `guard = "relaxed"`. A sign-in key replaces the simulator's own.
    pub fn configure(&self, keys: &str) {
        const SIGN_IN: [&str; 3] = ["auth", "token_env", "token_command"];
        let keys: toml::Table = keys.parse().unwrap();
        self.edit_sources(|source| {
            if SIGN_IN.iter().any(|key| keys.contains_key(*key)) {
                source.retain(|key, _| !SIGN_IN.contains(&key));
            }
            source.extend(keys.clone());
        });
    }

    /// Sets `stall_after` so high that no rollout stalls, however slow the machine is.
    pub fn without_stalls(self) -> Self {
        self.configure("stall_after = '1000h'");
        self
    }

    /// Puts a shell script on the `PATH`, which contains nothing else.
    pub fn stub_command(&self, name: &str, script: &str) -> PathBuf {
        let calls = self.path(&format!("{name}.calls"));
        let text = format!("#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >> '{}'\n{script}\n", calls.display());
        let path = self.path(&format!("bin/{name}"));
        // A child writes the file. If it were open here while another test forked, running it would fail with ETXTBSY.
        let install = r#"printf %s "$1" > "$0.new" && chmod +x "$0.new" && mv "$0.new" "$0""#;
        assert!(
            Command::new("/bin/sh").args(["-c", install]).arg(&path).arg(text).status().unwrap().success()
        );
        path
    }

    /// The arguments of each call to a script that [`World::stub_command`] installed.
    pub fn calls(&self, name: &str) -> Vec<String> {
        let calls = std::fs::read_to_string(self.path(&format!("{name}.calls"))).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }

    /// Prepares `rolltop ARGUMENTS`. The arguments are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Run {
        Run::new(self, arguments)
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output()
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        self.command(arguments).spawn()
    }

    /// Runs `rolltop ARGUMENTS` in a terminal of 160 by 45.
    pub fn terminal(&self, arguments: &str) -> Terminal {
        self.command(arguments).terminal(160, 45)
    }

    /// A group's entry in `status -o json`.
    #[track_caller]
    pub fn group(&self, name: &str) -> Value {
        self.run(&format!("status {name} -o json")).group(name)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some(simulator) = &mut self.simulator {
            // These fail only if the simulator has already exited.
            simulator.kill().ok();
            simulator.wait().ok();
        }
    }
}
