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
        let is_ours = lock_within(&lock, Duration::from_millis(500))?;
        // A rolltop that let go meanwhile took the file with it, and a lock on that would be seen by nobody.
        #[cfg(unix)]
        let is_ours = is_ours && std::os::unix::fs::MetadataExt::nlink(&lock.metadata()?) > 0;
        Ok(is_ours.then(|| Self { path, _lock: lock }))
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        // A file that is left behind is unlocked, and so harmless.
        let _ = fs::remove_file(&self.path);
    }
}

/// Removes what a killed rolltop left behind, once its plan is closed.
pub(super) fn forget(folder: &Path, plan: &PlanId) {
    let _ = fs::remove_file(lock_path(folder, plan));
}

pub(super) fn is_alive(folder: &Path, plan: &PlanId) -> bool {
    File::open(lock_path(folder, plan))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
