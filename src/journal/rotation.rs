//! Starts a new journal without losing what is still open.
//!
//! `open.jsonl` always holds what a new journal must begin with: the entries of plans that have not ended,
//! and a `carried` entry with the unrestored settings and each group's record. So the journal can be moved
//! away at any time, by rolltop when it has grown large or by an operator.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::index::JournalIndex;
use super::{Journal, JournalEntry};
use crate::jsonl::{JsonlFile, open_private, replace};
use crate::plan::PlanId;

const MAX_JOURNAL_BYTES: u64 = 64 << 20;
const ARCHIVE_PREFIX: &str = "journal-";

impl Journal {
    fn open_entries_path(&self) -> PathBuf {
        self.folder.join("open.jsonl")
    }

    /// Begins a new journal if the last one has been moved away.
    pub(super) fn restart_if_moved(&self, journal: &JsonlFile) -> io::Result<()> {
        let is_moved = || fs::symlink_metadata(self.path()).is_err() && self.open_entries_path().is_file();
        if is_moved() {
            let _lock = journal.lock_only()?;
            if is_moved() {
                self.restart()?;
            }
        }
        Ok(())
    }

    fn restart(&self) -> io::Result<()> {
        replace(&self.path(), entries_in(&self.open_entries_path(), |_| true)?)
    }

    /// Brings `open.jsonl` up to date after `entry` has been journalled, and rotates a journal that has grown
    /// too large. The caller holds the journal's lock.
    pub(super) fn keep_open_entries(&self, entry: &JournalEntry, index: &JournalIndex) -> io::Result<()> {
        let path = self.open_entries_path();
        if !path.is_file() {
            return self.rewrite_open_entries(&self.path(), index);
        }
        if index.plan(&entry.plan).is_some() {
            let mut line = serde_json::to_vec(entry)?;
            line.push(b'\n');
            return open_private(&path, OpenOptions::new().append(true))?.write_all(&line);
        }
        if fs::metadata(self.path())?.len() <= MAX_JOURNAL_BYTES {
            return self.rewrite_open_entries(&path, index);
        }
        self.rewrite_open_entries(&self.path(), index)?;
        let name = format!("{ARCHIVE_PREFIX}{}.jsonl", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
        fs::rename(self.path(), self.folder.join(name))?;
        self.restart()
    }

    fn rewrite_open_entries(&self, from: &Path, index: &JournalIndex) -> io::Result<()> {
        let mut entries = entries_in(from, |entry| index.plan(&entry.plan).is_some())?;
        // It comes last, so that it overrides what reading the other entries again would do.
        entries.push(JournalEntry::now(PlanId::random(), self.operator.clone(), index.carried()));
        replace(&self.open_entries_path(), entries)
    }

    /// The journals that rolltop has rotated, oldest first.
    pub(super) fn archives(&self) -> Vec<PathBuf> {
        let is_archive = |path: &PathBuf| {
            let name = path.file_name().and_then(|name| name.to_str());
            name.is_some_and(|name| name.starts_with(ARCHIVE_PREFIX) && name.ends_with("Z.jsonl"))
        };
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut archives: Vec<_> = files.map(|file| file.path()).filter(is_archive).collect();
        archives.sort();
        archives
    }
}

fn entries_in(path: &Path, is_kept: impl Fn(&JournalEntry) -> bool) -> io::Result<Vec<JournalEntry>> {
    let mut entries = Vec::new();
    JsonlFile::at(path.to_owned())
        .read_new_lines(|line, _| entries.extend(JournalEntry::parse(line).filter(&is_kept)))?;
    Ok(entries)
}
