//! The test bed: `rolltop sim` in its own process, serving a generated fleet.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::Result;

pub const ROLLTOP: &str = env!("CARGO_BIN_EXE_rolltop");

pub struct Bed {
    home: TempDir,
    simulator: Child,
    host: String,
}

impl Bed {
    pub fn start(scenario: &str) -> Result<Self> {
        let home = TempDir::new()?;
        std::fs::write(home.path().join("fleet.toml"), format!("version = 1\n{scenario}"))?;
        let mut simulator = Command::new(ROLLTOP)
            .args(["sim", "--until-eof", "--scenario", "fleet.toml", "--write-config", "config.toml"])
            .current_dir(&home)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut address = String::new();
        BufReader::new(simulator.stdout.take().ok_or("no pipe")?).read_line(&mut address)?;
        match address.trim().strip_prefix("http://") {
            Some(host) => Ok(Self { home, simulator, host: host.to_owned() }),
            None => Err(String::from_utf8_lossy(&simulator.wait_with_output()?.stderr).into()),
        }
    }

    /// All that rolltop is run with.
    pub fn environment(&self) -> [(&'static str, PathBuf); 5] {
        [
            ("HOME", self.home.path().to_owned()),
            ("ROLLTOP_CONFIG", self.home.path().join("config.toml")),
            ("ROLLTOP_STATE_DIR", self.home.path().join("state")),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
        ]
    }

    /// One of the simulator's counters, summed over the clouds.
    pub fn count(&self, counter: &str) -> Result<u64> {
        let counters = self.control("GET", "counters", "")?;
        let clouds = counters.as_object().ok_or("no counters")?.values();
        Ok(clouds.filter_map(|cloud| cloud.get(counter)?.as_u64()).sum())
    }

    pub fn meddle(&self, cloud: &str, change: &Value) -> Result<()> {
        self.control("POST", &format!("meddle/{cloud}"), &change.to_string()).map(drop)
    }

    fn control(&self, method: &str, path: &str, body: &str) -> Result<Value> {
        let mut stream = TcpStream::connect(&self.host)?;
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        stream.write_all(format!("{method} /_sim/{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        let (_, body) = reply.split_once("\r\n\r\n").ok_or("no reply")?;
        serde_json::from_str(body).map_err(|_| format!("{path}: {body}").into())
    }
}

impl Drop for Bed {
    fn drop(&mut self) {
        self.simulator.kill().ok();
        self.simulator.wait().ok();
    }
}
