//! Tells whether the process that runs a plan is still there. That process holds a file lock, which the system
//! releases however the process ends. It also touches the file every second, which a suspended process cannot do.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use super::team::HeldLease;
use crate::jsonl::{lock_within, open_private};
use crate::plan::PlanId;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A process that has missed this many heartbeats is taken to be suspended.
const MAX_MISSED_HEARTBEATS: u32 = 4;

/// Shows other processes that this one is running a plan, for as long as the value lives.
pub struct Alive {
    path: PathBuf,
    /// The thread holds the lock, and ends when the sender is dropped.
    heartbeat: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    /// It shows the same to other machines.
    pub(super) lease: Option<HeldLease>,
}

/// The process that runs a plan, as last seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub id: Option<u32>,
    pub silent_for: Duration,
    /// It is on another machine, and known only by its lease.
    pub is_remote: bool,
}

impl Process {
    pub fn is_suspended(self) -> bool {
        self.silent_for > HEARTBEAT * MAX_MISSED_HEARTBEATS
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.id {
            Some(id) => write!(f, "process {id}"),
            None if self.is_remote => f.write_str("its process on another machine"),
            None => f.write_str("its process"),
        }
    }
}

fn lock_path(folder: &Path, plan: &PlanId) -> PathBuf {
    let name: String = plan.text().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    folder.join("running").join(name)
}

impl Alive {
    /// Returns `None` if another process is running the plan.
    pub(super) fn claim(folder: &Path, plan: &PlanId) -> io::Result<Option<Self>> {
        let path = lock_path(folder, plan);
        let mut lock = open_private(&path, OpenOptions::new().write(true))?;
        // Someone who is only checking holds the lock for an instant.
        let is_ours = lock_within(&lock, Duration::from_millis(500))?;
        // A process that released the lock meanwhile also deleted the file, and nobody would see a lock on a deleted
        // file.
        #[cfg(unix)]
        let is_ours = is_ours && std::os::unix::fs::MetadataExt::nlink(&lock.metadata()?) > 0;
        if !is_ours {
            return Ok(None);
        }
        lock.set_len(0)?;
        lock.write_all(std::process::id().to_string().as_bytes())?;
        let (running, ended) = mpsc::channel::<()>();
        let thread = std::thread::Builder::new().spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = lock.set_modified(SystemTime::now()) {
                    tracing::warn!(%error, "the plan's heartbeat could not be saved");
                }
            }
        })?;
        Ok(Some(Self { path, heartbeat: Some((running, thread)), lease: None }))
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        // A file that is left behind is unlocked, and so harmless.
        let _ = fs::remove_file(&self.path);
        if let Some((running, thread)) = self.heartbeat.take() {
            drop(running);
            let _ = thread.join();
        }
    }
}

/// Removes the lock file that a killed process left behind, once its plan is closed.
pub(super) fn forget(folder: &Path, plan: &PlanId) {
    let _ = fs::remove_file(lock_path(folder, plan));
}

/// Returns `None` if no process is running the plan.
pub(super) fn process_of(folder: &Path, plan: &PlanId) -> Option<Process> {
    let file = File::open(lock_path(folder, plan)).ok()?;
    if !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return None;
    }
    let touched_at = file.metadata().and_then(|metadata| metadata.modified()).ok();
    Some(Process {
        id: io::read_to_string(&file).ok().and_then(|text| text.parse().ok()),
        silent_for: touched_at.and_then(|at| at.elapsed().ok()).unwrap_or_default(),
        is_remote: false,
    })
}
