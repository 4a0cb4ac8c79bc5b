//! Shares the journal through a bucket. `docs/team.md` explains the protocol.
//!
//! The bucket holds one log of numbered records. A process appends by creating the next number, which the store
//! allows only once, so it has seen every earlier record. That makes `append_if` as safe as the folder's file lock.
//!
//! | Module | Job |
//! |---|---|
//! | `record` | The stored format, and the objects' keys |
//! | `log_state` | Replays records into open plans, leases and group histories. A checkpoint stores it |
//! | `replica` | This machine's copy of the log, and the items that wait to be uploaded |
//! | `pull`, `push` | Read new records; append one |
//! | `link` | The thread that polls, renews leases and uploads, and whether the bucket answers it |
//! | `lease` | This process's runs of plans, and whether another's lease has lapsed |
//! | `append`, `view` | `Journal`'s appends and queries, when it has a team |
//! | `import` | Uploads what the journal held before it was shared |
//! | `archive` | Old entries, for `journal`, `handover` and `timeline` |

mod append;
mod archive;
mod import;
mod lease;
mod link;
mod log_state;
mod pull;
mod push;
mod record;
mod replica;
mod view;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use sha1::{Digest, Sha1};

pub use lease::HeldLease;
pub use link::{Hurry, Patience};
pub use push::SharedUpdate;
pub use view::SharedView;

use super::Origin;
use crate::bucket::Bucket;
use crate::config::TeamConfig;
use crate::fleet::{ResourceId, TimeScale};
use crate::text::Text;

/// One process's connection to the team's bucket. Methods that touch the disk or the bucket block.
pub struct Team {
    url: Text,
    bucket: Bucket,
    state_dir: PathBuf,
    /// This bucket's own folder, within the state folder.
    folder: PathBuf,
    origin: Origin,
    scale: TimeScale,
    /// Nothing is uploaded but what the operator asks for.
    is_read_only: bool,
    /// This lock is held during disk work, and never during a call to the bucket.
    replica: Mutex<replica::Replica>,
    /// This lock is held during calls that read or extend the log, so that one thread makes them at a time.
    cursor: Mutex<pull::Cursor>,
    link: link::Link,
    runs: Mutex<Vec<Arc<lease::OwnRun>>>,
    histories: Mutex<HashMap<ResourceId, SharedUpdate>>,
}

/// How the team's bucket stands, for a header, a warning or JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TeamStatus {
    pub url: Text,
    /// Why it cannot be reached, if it cannot. What is shown of other machines is then what was last read.
    pub error: Option<Text>,
    /// How many records and entries were skipped because they are damaged, too large or of a later format.
    pub unreadable: u64,
    /// How many of this machine's entries wait to be uploaded.
    pub not_uploaded: usize,
}

/// Why the log could not be read or extended.
#[derive(Debug, thiserror::Error)]
pub enum SyncError {
    #[error(transparent)]
    Bucket(#[from] crate::http::Error),
    #[error("its copy in the state folder cannot be used: {0}")]
    Disk(#[from] std::io::Error),
    #[error("the store ignores conditional writes, so it cannot hold locks; use one that honours them")]
    IgnoresConditions,
    #[error("other writers took every turn; try again")]
    Contended,
    #[error("a record is over {} MiB; split the plan", record::MAX_RECORD_BYTES >> 20)]
    TooLarge,
}

impl From<serde_json::Error> for SyncError {
    fn from(error: serde_json::Error) -> Self {
        Self::Disk(error.into())
    }
}

impl Team {
    /// Touches neither the disk nor the network.
    pub fn new(config: &TeamConfig, bucket: Bucket, state_dir: &Path, is_read_only: bool) -> Self {
        let endpoint = config.access.endpoint.as_ref().map(ToString::to_string).unwrap_or_default();
        let name = short_hash(Sha1::new_with_prefix(format!("{} {endpoint}", config.url)));
        let folder = state_dir.join("team").join(name);
        Self {
            url: Text::of(&config.url),
            bucket,
            state_dir: state_dir.to_owned(),
            replica: Mutex::new(replica::Replica::in_folder(&folder)),
            folder,
            origin: Origin::of_this_process(),
            scale: config.access.timing.scale,
            is_read_only,
            cursor: Mutex::default(),
            link: link::Link::default(),
            runs: Mutex::default(),
            histories: Mutex::default(),
        }
    }

    pub fn url(&self) -> &Text {
        &self.url
    }
}

fn short_hash(hasher: Sha1) -> String {
    hasher.finalize().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
