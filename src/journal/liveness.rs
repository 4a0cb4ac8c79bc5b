//! Whether the rolltop that runs a plan is still there. It holds a file lock, which the system lets go
//! however the process ends.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::lines::{lock_within, open_private};
use crate::plan::PlanId;

pub struct Alive {
    path: PathBuf,
    _lock: File,
}

fn lock_path(folder: &Path, plan: &PlanId) -> PathBuf {
    let name: String = plan.text().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    folder.join("running").join(name)
}

impl Alive {
    /// `None` if another rolltop is running the plan.
    pub(super) fn claim(folder: &Path, plan: &PlanId) -> io::Result<Option<Self>> {
        let path = lock_path(folder, plan);
        let lock = open_private(&path, OpenOptions::new().write(true))?;
        // Someone who is only checking holds the lock for an instant.
        Ok(lock_within(&lock, Duration::from_millis(500))?.then(|| Self { path, _lock: lock }))
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        // A file that is left behind is unlocked, and so harmless.
        let _ = fs::remove_file(&self.path);
    }
}

pub(super) fn is_alive(folder: &Path, plan: &PlanId) -> bool {
    File::open(lock_path(folder, plan))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
