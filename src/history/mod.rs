//! Stores each group's [`GroupHistory`]: its stall clock, past targets and acknowledgements. `phases` stores its
//! changes of phase.
//!
//! The file has one line for each change, and a group's last line counts. It is a stored format.

mod phases;
mod shared;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::phases::PhaseChange;
use self::phases::PhaseLog;
use crate::fleet::{GroupHistory, Phase, PlanHistory, ResourceId, Row};
use crate::jsonl::{self, JsonlFile};

const FORMAT: u32 = 1;
/// The file is rewritten once it has this many lines more than two for each group.
const MAX_SPARE_LINES: usize = 1000;

/// An in-memory copy of every history. Changes reach the disk at [`HistoryStore::flush`].
pub struct HistoryStore {
    file: Mutex<HistoryFile>,
    cache: Mutex<Cache>,
    phases: PhaseLog,
}

struct HistoryFile {
    jsonl: JsonlFile,
    line_count: usize,
}

#[derive(Default)]
struct Cache {
    groups: HashMap<ResourceId, Box<GroupHistory>>,
    unsaved: HashSet<ResourceId>,
    /// This is `None` without a team.
    sharing: Option<shared::Sharing>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    version: u32,
    group: ResourceId,
    #[serde(rename = "memory")]
    history: GroupHistory,
}

impl HistoryStore {
    pub fn at(path: PathBuf) -> Self {
        Self {
            phases: PhaseLog::beside(&path),
            file: Mutex::new(HistoryFile { jsonl: JsonlFile::at(path), line_count: 0 }),
            cache: Mutex::default(),
        }
    }

    pub fn get(&self, id: &ResourceId) -> GroupHistory {
        self.cache.lock().groups.get(id).map(|history| (**history).clone()).unwrap_or_default()
    }

    pub fn was_unhealthy(&self, id: &ResourceId) -> bool {
        self.cache.lock().groups.get(id).is_some_and(|history| history.was_unhealthy)
    }

    pub fn update<T>(&self, id: &ResourceId, change: impl FnOnce(&mut GroupHistory) -> T) -> T {
        let (mut cache, empty) = (self.cache.lock(), GroupHistory::default());
        let before = cache.groups.get(id).map_or(&empty, Box::as_ref);
        let mut history = before.clone();
        let result = change(&mut history);
        // The journal stores this part.
        history.plans = PlanHistory::default();
        let has_changed = history != *before;
        cache.sharing.iter_mut().for_each(|sharing| sharing.note_update(id, has_changed));
        if has_changed {
            cache.groups.insert(id.clone(), Box::new(history));
            cache.unsaved.insert(id.clone());
        }
        result
    }

    /// Records a row's phase if it differs from the group's last. A group that is first read as settled has not
    /// changed.
    pub fn note_phase(&self, row: &Row) {
        let (id, phase) = (&row.group.id, row.last_known);
        let Some(at) = row.observed_at.filter(|_| phase != Phase::Unknown) else { return };
        let before = self.cache.lock().groups.get(id).and_then(|history| history.phase);
        if before == Some(phase) {
            return;
        }
        self.update(id, |history| history.phase = Some(phase));
        if before.is_some() || phase != Phase::Settled {
            self.phases.push(PhaseChange::new(row, at, before));
        }
    }

    /// Returns the changes of phase that any process has seen from `since` on, oldest first.
    pub fn phase_changes(&self, since: Timestamp) -> io::Result<Vec<PhaseChange>> {
        self.phases.since(since)
    }

    /// Reads what other processes have saved, and returns whether there was anything new.
    pub fn refresh(&self) -> bool {
        self.catch_up(&mut self.file.lock()).unwrap_or_else(|error| {
            tracing::warn!(%error, "the groups' histories could not be read");
            false
        })
    }

    fn catch_up(&self, file: &mut HistoryFile) -> io::Result<bool> {
        if file.jsonl.was_replaced()? {
            file.jsonl.rewind();
            file.line_count = 0;
        }
        let mut changed = false;
        file.line_count += file.jsonl.read_new_lines(|line, _| {
            // A torn line, or one of a later format, loses only what later reads can learn again.
            let Ok(Line { version: FORMAT, group, history }) = serde_json::from_slice(line) else { return };
            let Cache { groups, unsaved, .. } = &mut *self.cache.lock();
            match groups.get_mut(&group) {
                Some(ours) if **ours == history => return,
                // Our unsaved copy is newer, but it must not overwrite an acknowledgement made elsewhere.
                Some(ours) if unsaved.contains(&group) => {
                    for rollout in &history.dismissed {
                        ours.dismiss(rollout);
                    }
                }
                _ => {
                    groups.insert(group, Box::new(history));
                }
            }
            changed = true;
        })?;
        Ok(changed)
    }

    pub fn flush(&self) -> io::Result<()> {
        self.phases.flush().and(self.flush_histories())
    }

    fn flush_histories(&self) -> io::Result<()> {
        if self.cache.lock().unsaved.is_empty() {
            return Ok(());
        }
        let mut file = self.file.lock();
        let mut appender = file.jsonl.lock()?;
        self.catch_up(&mut file)?;
        let unsaved = std::mem::take(&mut self.cache.lock().unsaved);
        let line = |group: ResourceId| Line { version: FORMAT, history: self.get(&group), group };
        let written = if file.line_count > self.cache.lock().groups.len() * 2 + MAX_SPARE_LINES {
            let all: Vec<_> = self.cache.lock().groups.keys().cloned().collect();
            jsonl::replace(file.jsonl.path(), all.into_iter().map(line)).map(|()| {
                file.jsonl.rewind();
                file.line_count = 0;
            })
        } else {
            appender.append(unsaved.iter().cloned().map(line))
        };
        if let Err(error) = written {
            self.cache.lock().unsaved.extend(unsaved);
            return Err(error);
        }
        // Only our own lines are unread. They are skipped, since loading them could undo a change made meanwhile.
        file.line_count += file.jsonl.read_new_lines(|_, _| {})?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_outdated_lines_is_rewritten_with_each_groups_last() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("memory.jsonl");
        let (store, ids) = (HistoryStore::at(path.clone()), ["/sets/web", "/sets/api"].map(ResourceId::new));
        let lines = || std::fs::read_to_string(&path).unwrap().lines().count();
        let deploy = |id, version: u32| {
            store.update(id, |history| history.target = Some(version.to_string().into()));
            store.flush().unwrap();
        };
        deploy(&ids[0], 0);
        for version in 1..=1004 {
            deploy(&ids[1], version);
        }
        assert_eq!(lines(), 1005);
        deploy(&ids[1], 1005);
        assert_eq!(lines(), 2);

        let other = HistoryStore::at(path.clone());
        assert!(other.refresh());
        assert_eq!(ids.map(|id| other.get(&id).target.unwrap()), ["0", "1005"]);
    }

    #[test]
    fn a_change_survives_a_failed_flush() {
        let folder = tempfile::tempdir().unwrap();
        let (path, id) = (folder.path().join("memory.jsonl"), ResourceId::new("/sets/web"));
        let store = HistoryStore::at(path.clone());
        store.update(&id, |history| history.was_unhealthy = true);
        std::fs::create_dir(&path).unwrap();
        assert!(store.flush().is_err());
        std::fs::remove_dir(&path).unwrap();
        store.flush().unwrap();

        let other = HistoryStore::at(path);
        assert!(other.refresh() && other.was_unhealthy(&id));
    }
}
