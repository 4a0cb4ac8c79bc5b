//! Stores the changes of phase that reads have shown, for `timeline`. It is a stored format.
//!
//! When the file is full it replaces the one before it, so the store never holds much more than two files' worth.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::fleet::{Phase, ResourceId, Row, SourceName};
use crate::jsonl::JsonlFile;
use crate::text::Text;

const FORMAT: u32 = 1;
/// This is about 10,000 changes.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// While the file cannot be written, only this many of the newest changes wait in memory.
const MAX_UNSAVED: usize = 10_000;

/// One read that showed a group in a new phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseChange {
    version: u32,
    /// When the read was made. The change itself may be much older, if nothing was watching.
    pub at: Timestamp,
    pub source: SourceName,
    pub group: ResourceId,
    pub name: Text,
    /// This is `None` for a group that had never been read.
    pub from: Option<Phase>,
    pub to: Phase,
    /// The label of the group's image or template.
    pub target: Option<Text>,
    /// The summary of the first finding, if the group needed attention.
    pub finding: Option<Text>,
}

impl PhaseChange {
    pub(super) fn new(row: &Row, at: Timestamp, from: Option<Phase>) -> Self {
        let findings = if row.last_known.needs_attention() { row.findings() } else { Vec::new() };
        Self {
            version: FORMAT,
            at,
            source: row.source.clone(),
            group: row.group.id.clone(),
            name: row.group.name.clone(),
            from,
            to: row.last_known,
            target: row.group.target.as_ref().map(|target| target.label.clone()),
            finding: findings.into_iter().next().map(|finding| finding.summary),
        }
    }
}

pub(super) struct PhaseLog {
    path: PathBuf,
    max_file_bytes: u64,
    unsaved: Mutex<VecDeque<PhaseChange>>,
}

impl PhaseLog {
    pub fn beside(histories: &Path) -> Self {
        let path = histories.with_file_name("phases.jsonl");
        Self { path, max_file_bytes: MAX_FILE_BYTES, unsaved: Mutex::default() }
    }

    fn older_path(&self) -> PathBuf {
        self.path.with_extension("old.jsonl")
    }

    pub fn push(&self, change: PhaseChange) {
        let mut unsaved = self.unsaved.lock();
        if unsaved.len() >= MAX_UNSAVED {
            unsaved.pop_front();
        }
        unsaved.push_back(change);
    }

    pub fn flush(&self) -> io::Result<()> {
        let changes = std::mem::take(&mut *self.unsaved.lock());
        if changes.is_empty() {
            return Ok(());
        }
        let written = self.append(&changes);
        if written.is_err() {
            changes.into_iter().for_each(|change| self.push(change));
        }
        written
    }

    fn append(&self, changes: &VecDeque<PhaseChange>) -> io::Result<()> {
        let file = JsonlFile::at(self.path.clone());
        let is_full = || fs::metadata(&self.path).is_ok_and(|file| file.len() >= self.max_file_bytes);
        if is_full() {
            let _lock = file.lock_only()?;
            // Another process may have just done this.
            if is_full() {
                fs::rename(&self.path, self.older_path())?;
            }
        }
        file.lock()?.append(changes)
    }

    /// Returns the changes from `since` on, oldest first. One that several processes saw is returned once.
    pub fn since(&self, since: Timestamp) -> io::Result<Vec<PhaseChange>> {
        let mut changes: Vec<_> = self.unsaved.lock().iter().cloned().collect();
        for path in [self.older_path(), self.path.clone()] {
            JsonlFile::at(path).read_new_lines(|line, _| {
                let change = serde_json::from_slice::<PhaseChange>(line).ok();
                changes.extend(change.filter(|change| change.version == FORMAT));
            })?;
        }
        changes.sort_by_key(|change| change.at);
        let mut phases = HashMap::new();
        changes.retain_mut(|change| {
            let before = phases.insert(change.group.clone(), change.to);
            change.from = before.or(change.from);
            before != Some(change.to) && change.at >= since
        });
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::{at, group, row};

    fn change(seconds: i64, members: &str) -> PhaseChange {
        PhaseChange::new(&row(group(members)), at(seconds), None)
    }

    #[test]
    fn a_change_that_two_processes_saw_is_listed_once() {
        let folder = tempfile::tempdir().unwrap();
        let [one, other] = [(); 2].map(|()| PhaseLog::beside(&folder.path().join("memory.jsonl")));
        for (log, seconds, members) in
            [(&one, 1, "XT"), (&one, 5, "TT"), (&other, 2, "XT"), (&other, 4, "TT")]
        {
            log.push(change(seconds, members));
            log.flush().unwrap();
        }
        let seen = |since| -> Vec<_> {
            one.since(at(since)).unwrap().iter().map(|it| (it.at, it.from, it.to)).collect()
        };
        let recovery = (at(4), Some(Phase::Degraded), Phase::Settled);
        assert_eq!(seen(0), [(at(1), None, Phase::Degraded), recovery]);
        assert_eq!(seen(2), [recovery]);
    }

    #[test]
    fn the_store_is_bounded_and_keeps_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let log = PhaseLog { max_file_bytes: 2000, ..PhaseLog::beside(&folder.path().join("memory.jsonl")) };
        for seconds in 0..100 {
            log.push(change(seconds, if seconds % 2 == 0 { "XT" } else { "TT" }));
            log.flush().unwrap();
        }
        let files = fs::read_dir(folder.path()).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 5000);
        let times: Vec<_> = log.since(at(0)).unwrap().iter().map(|change| change.at).collect();
        assert!(times.len() > 8 && times.iter().rev().copied().eq((0..100).rev().map(at).take(times.len())));
    }
}
