//! Uploads the entries that this machine journalled without the team, once.
//!
//! They go straight to `history/`, and one record carries what they left open. Replaying them in the log instead would
//! put old facts over the team's newer ones.

use std::collections::HashSet;
use std::io;

use jiff::{SignedDuration, Timestamp};
use sha1::{Digest, Sha1};

use super::log_state::LoggedEntry;
use super::pull::Cursor;
use super::record::{Import, JournalPrefix, Raw, encode_entry, encode_line};
use super::replica::Line;
use super::{SyncError, Team, short_hash};
use crate::journal::{Event, Journal, JournalEntry};
use crate::jsonl::{JsonlFile, Position};
use crate::plan::PlanId;

const ENTRIES_IN_A_SEGMENT: usize = 2000;

struct LocalEntry {
    plan: PlanId,
    at: Timestamp,
    raw: Raw,
}

impl Team {
    pub(super) fn import(&self, cursor: &mut Cursor) -> Result<(), SyncError> {
        let (local, checked) = (Journal::at(&self.state_dir), self.replica.lock().contents.imported.clone());
        let mut file = JsonlFile::at(local.path());
        file.position = checked.clone().unwrap_or_default();
        let mut has_news = checked.is_none() || file.was_replaced()?;
        if !has_news && file.read_new_lines(|line, _| has_news |= unshared(line).is_some())? == 0 {
            return Ok(());
        }
        if has_news {
            let (entries, position) = read_unshared(&local)?;
            self.import_entries(cursor, &local, &entries)?;
            file.position = position;
        }
        Ok(self.replica.lock().lock()?.append(vec![Line::Imported(file.position)])?)
    }

    fn import_entries(
        &self,
        cursor: &mut Cursor,
        local: &Journal,
        all: &[LocalEntry],
    ) -> Result<(), SyncError> {
        let known = self.replica.lock().contents.log.imported.clone();
        let (mut hasher, mut uploaded) = (Sha1::new(), 0);
        for (entries, entry) in (1..).zip(all) {
            hasher.update(format!("{} {}\n", entry.plan, entry.at));
            if known.iter().any(|it| it.entries == entries && it.hash == short_hash(hasher.clone())) {
                uploaded = entries;
            }
        }
        let Some(new) = all.get(uploaded..).filter(|new| !new.is_empty()) else { return Ok(()) };
        let mut latest = Timestamp::UNIX_EPOCH;
        for chunk in new.chunks(ENTRIES_IN_A_SEGMENT) {
            let logged = chunk.iter().map(|entry| {
                // The times must rise, since they order the segments, whatever the clock did.
                latest = latest.checked_add(SignedDuration::from_micros(1)).unwrap_or(latest).max(entry.at);
                LoggedEntry { stored_at: latest, record: 0, entry: entry.raw.clone() }
            });
            self.write_segment(&logged.collect::<Vec<_>>())?;
        }

        let mut index = {
            let mut follower = local.follower.lock();
            follower.catch_up()?;
            follower.index.clone()
        };
        // The team may since have closed what an earlier import brought.
        let earlier: HashSet<_> = all.iter().take(uploaded).map(|entry| &entry.plan).collect();
        let recent: HashSet<_> = new.iter().map(|entry| &entry.plan).collect();
        index.plans.retain(|plan| !earlier.contains(&plan.id));
        index.ended.retain(|plan| !earlier.contains(&plan.id));
        index.order.retain(|plan| !earlier.contains(plan));
        index.pending_restores.retain(|restore| uploaded == 0 || recent.contains(&restore.plan));
        let carried =
            encode_entry(&JournalEntry::now(PlanId::random(), local.operator.clone(), index.carried()))?;
        let entries_of = |is_wanted: &dyn Fn(&PlanId) -> bool| -> Vec<_> {
            new.iter().filter(|entry| is_wanted(&entry.plan)).map(|entry| entry.raw.clone()).collect()
        };
        let open = [entries_of(&|plan| index.plan(plan).is_some()), vec![carried]].concat();
        let prefix = JournalPrefix { entries: all.len(), hash: short_hash(hasher) };
        let pushed = self.push(cursor, &mut None, |replica, record| {
            let log = &replica.contents.log;
            if log.imported.contains(&prefix) {
                return Err(());
            }
            let is_untouched =
                |plan: &PlanId| log.plans.index.plan(plan).is_some() && !log.plans.runs.contains_key(plan);
            let continued = entries_of(&is_untouched);
            record.import = Some(Import { prefix: prefix.clone(), open: open.clone(), continued });
            Ok(())
        });
        pushed.map(drop)
    }
}

/// Parses a line that was journalled without a team.
fn unshared(line: &[u8]) -> Option<JournalEntry> {
    JournalEntry::parse(line)
        .filter(|entry| entry.team.is_none() && !matches!(entry.event, Event::Carried { .. }))
}

/// Returns those entries, oldest first, and how far the journal was read.
fn read_unshared(local: &Journal) -> io::Result<(Vec<LocalEntry>, Position)> {
    let (mut entries, mut seen, mut position) = (Vec::new(), HashSet::new(), Position::default());
    for path in local.archives().into_iter().chain([local.path()]) {
        let (mut file, mut here) = (JsonlFile::at(path), Vec::new());
        file.read_new_lines(|line, _| {
            // A plan that was open at a rotation is in both files.
            let entry = unshared(line).filter(|entry| !seen.contains(&(entry.plan.clone(), entry.at)));
            if let Some((entry, Ok(raw))) = entry.as_ref().map(|entry| (entry, encode_line(line, entry))) {
                here.push(LocalEntry { plan: entry.plan.clone(), at: entry.at, raw });
            }
        })?;
        seen.extend(here.iter().map(|entry| (entry.plan.clone(), entry.at)));
        entries.append(&mut here);
        position = file.position;
    }
    Ok((entries, position))
}
