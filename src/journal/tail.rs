//! Reads entries back for an operator, from the journal and the archives that it was rotated into.

use std::collections::{HashSet, VecDeque};

use super::{Error, Journal, JournalEntry};
use crate::jsonl::JsonlFile;
use crate::text::Text;

/// The newest entries, oldest first.
#[derive(Debug)]
pub struct JournalTail {
    pub entries: Vec<JournalEntry>,
    /// How many lines among them are damaged, or of a later format.
    pub unreadable: usize,
    /// Why other machines' entries are missing, if they are.
    pub team_error: Option<Text>,
}

impl JournalTail {
    fn newest(mut self, limit: usize) -> Self {
        self.entries.drain(..self.entries.len().saturating_sub(limit));
        self
    }
}

impl Journal {
    pub fn tail(&self, limit: usize) -> Result<JournalTail, Error> {
        if let Some(team) = &self.team {
            return Ok(self.shared_entries(team, limit)?.newest(limit));
        }
        let mut lines: Vec<Vec<u8>> = Vec::new();
        for path in self.archives().into_iter().chain([self.path()]).rev() {
            if lines.len() >= limit {
                break;
            }
            let mut older = JsonlFile::at(path).last(limit).map_err(|cause| self.io_error(cause))?;
            // A plan that was open at a rotation is in both files.
            let archived: HashSet<_> = older.iter().collect();
            lines.retain(|line| !archived.contains(line));
            older.append(&mut lines);
            lines = older;
        }
        let lines = lines.split_off(lines.len().saturating_sub(limit));
        let entries: Vec<_> = lines.iter().filter_map(|line| JournalEntry::parse(line)).collect();
        Ok(JournalTail { unreadable: lines.len() - entries.len(), entries, team_error: None })
    }

    /// Returns the newest `limit` entries that match. `matches` is called for each, from the oldest.
    pub fn search(
        &self,
        limit: usize,
        matches: impl FnMut(&JournalEntry) -> bool,
    ) -> Result<JournalTail, Error> {
        let Some(team) = &self.team else { return self.search_local(limit, matches) };
        let mut found = self.shared_entries(team, usize::MAX)?;
        found.entries.retain(matches);
        Ok(found.newest(limit))
    }

    /// Searches this machine's own journal, one line at a time.
    pub(super) fn search_local(
        &self,
        limit: usize,
        mut matches: impl FnMut(&JournalEntry) -> bool,
    ) -> Result<JournalTail, Error> {
        let (mut entries, mut unreadable) = (VecDeque::new(), 0);
        let mut seen = HashSet::new();
        for path in self.archives().into_iter().chain([self.path()]) {
            let mut here = Vec::new();
            let read = JsonlFile::at(path).read_new_lines(|line, _| match JournalEntry::parse(line) {
                Some(entry) if matches(&entry) && !seen.contains(&(entry.plan.clone(), entry.at)) => {
                    here.push((entry.plan.clone(), entry.at));
                    entries.push_back(entry);
                    entries.drain(..entries.len().saturating_sub(limit));
                }
                Some(_) => {}
                None => unreadable += usize::from(!line.trim_ascii().is_empty()),
            });
            read.map_err(|cause| self.io_error(cause))?;
            seen.extend(here);
        }
        Ok(JournalTail { entries: entries.into(), unreadable, team_error: None })
    }
}
