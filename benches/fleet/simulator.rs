//! Runs `rolltop sim` in its own process, serving a generated fleet.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, setpriority_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::Result;

pub const ROLLTOP: &str = env!("CARGO_BIN_EXE_rolltop");
/// A real cloud runs on other machines, so what stands in for it gives way to the console.
pub const BACKGROUND_NICENESS: i32 = 10;

pub struct Simulator {
    home: TempDir,
    process: Child,
    host: String,
}

impl Simulator {
    pub fn start(scenario: &str) -> Result<Self> {
        Self::start_with(scenario, &[])
    }

    pub fn start_with(scenario: &str, flags: &[&str]) -> Result<Self> {
        let home = TempDir::new()?;
        std::fs::write(home.path().join("fleet.toml"), format!("version = 1\n{scenario}"))?;
        let mut process = Command::new(ROLLTOP)
            .args(["sim", "--until-eof", "--scenario", "fleet.toml", "--write-config", "config.toml"])
            .args(flags)
            .current_dir(&home)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut address = String::new();
        BufReader::new(process.stdout.take().ok_or("no pipe")?).read_line(&mut address)?;
        match address.trim().strip_prefix("http://") {
            Some(host) => Ok(Self { home, process, host: host.to_owned() }),
            None => Err(String::from_utf8_lossy(&process.wait_with_output()?.stderr).into()),
        }
    }

    pub fn lower_priority(&self) -> Result<()> {
        // On Linux each thread has its own niceness.
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            let id = Pid::from_raw(thread?.file_name().to_string_lossy().parse()?).ok_or("no thread id")?;
            // This only fails if the thread has ended meanwhile.
            setpriority_process(Some(id), BACKGROUND_NICENESS).ok();
        }
        Ok(())
    }

    /// A file in the home that rolltop runs in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The whole environment that rolltop runs in.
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

    /// How many of the logged requests match the pattern.
    pub fn requests(&self, when: &Value) -> Result<usize> {
        let found = self.control("POST", "requests", &serde_json::json!({ "when": when }).to_string())?;
        Ok(found.as_array().ok_or("no requests")?.len())
    }

    pub fn mutate(&self, cloud: &str, change: &Value) -> Result<()> {
        self.control("POST", &format!("meddle/{cloud}"), &change.to_string())?;
        Ok(())
    }

    pub fn control(&self, method: &str, path: &str, body: &str) -> Result<Value> {
        control(&self.host, method, path, body)
    }
}

pub fn control(host: &str, method: &str, path: &str, body: &str) -> Result<Value> {
    let mut stream = TcpStream::connect(host)?;
    let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{method} /_sim/{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (_, body) = reply.split_once("\r\n\r\n").ok_or("no reply")?;
    serde_json::from_str(body).map_err(|_| format!("{path}: {body}").into())
}

impl Drop for Simulator {
    fn drop(&mut self) {
        // These only fail if the process has already exited.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
