//! Counts the processes on this machine that poll the same account, so that their requests do not add up.
//!
//! Each process holds the lock on one numbered file for as long as it lives. The files are reused and never deleted.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const RECOUNT_INTERVAL: Duration = Duration::from_secs(2);
/// A state folder on a slow disk must not delay polling.
const COUNT_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_POLLERS: u32 = 256;

pub(super) struct Pollers {
    /// The files' path, without their number.
    stem: PathBuf,
    count: AtomicU32,
    counted_at: Mutex<Option<Instant>>,
    own_lock: Mutex<Option<File>>,
}

impl Pollers {
    /// No file is opened until the first poll.
    pub fn new(stem: PathBuf) -> Arc<Self> {
        Arc::new(Self { stem, count: 1.into(), counted_at: Mutex::default(), own_lock: Mutex::default() })
    }

    /// The count includes this process, so it is at least 1.
    pub async fn count(self: &Arc<Self>) -> u32 {
        if self.start_recount() {
            let pollers = Arc::clone(self);
            let recount = tokio::task::spawn_blocking(move || pollers.recount());
            if tokio::time::timeout(COUNT_TIMEOUT, recount).await.is_err() {
                // The recount carries on in the background, and the previous count applies until it finishes.
                tracing::debug!("counting the polling processes is slow");
            }
        }
        self.last_count()
    }

    pub fn last_count(&self) -> u32 {
        self.count.load(Ordering::Relaxed)
    }

    fn start_recount(&self) -> bool {
        let mut counted_at = self.counted_at.lock();
        let is_due = counted_at.is_none_or(|at| at.elapsed() >= RECOUNT_INTERVAL);
        if is_due {
            *counted_at = Some(Instant::now());
        }
        is_due
    }

    fn recount(&self) {
        // If the lock is taken, the previous count is still waiting for the disk.
        let Some(mut own_lock) = self.own_lock.try_lock() else { return };
        let mut count = || {
            if own_lock.is_none() {
                *own_lock = Some(self.register()?);
            }
            io::Result::Ok(self.locked_files())
        };
        // Without a usable state folder, this process polls as if it were alone.
        let count = count().unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot share the polling budget");
            1
        });
        if count == 0 {
            // The folder was deleted, so the lock is on a file that no other process can see.
            *own_lock = None;
        }
        if self.count.swap(count.max(1), Ordering::Relaxed) != count.max(1) {
            tracing::info!(processes = count, "sharing the polling budget");
        }
    }

    fn path(&self, number: u32) -> PathBuf {
        self.stem.with_extension(number.to_string())
    }

    fn register(&self) -> io::Result<File> {
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(self.stem.parent().unwrap_or(Path::new(".")))?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        for number in 0..MAX_POLLERS {
            let file = options.read(true).write(true).create(true).open(self.path(number))?;
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }

    fn locked_files(&self) -> u32 {
        let files = (0..MAX_POLLERS).map_while(|number| File::open(self.path(number)).ok());
        files.map(|file| u32::from(matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(pollers: &Pollers) -> u32 {
        pollers.recount();
        pollers.last_count()
    }

    #[test]
    fn only_live_pollers_of_the_same_account_count() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, third, other] =
            ["a", "a", "a", "b"].map(|account| Pollers::new(folder.path().join("polling").join(account)));
        assert_eq!([&first, &second, &third, &other, &first].map(|it| count(it)), [1, 2, 3, 1, 3]);
        // The file is unlocked explicitly, because a process that another test is starting may have inherited it.
        first.own_lock.lock().take().unwrap().unlock().unwrap();
        assert_eq!(count(&third), 2);
    }

    #[test]
    fn an_unusable_folder_counts_as_being_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(count(&Pollers::new(file.path().join("polling/a"))), 1);
    }
}
