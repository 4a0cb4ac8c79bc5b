//! Keeps old entries in segments under `history/`, so that reading them takes few requests. No plan depends on them.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use sha1::{Digest, Sha1};

use super::log_state::LoggedEntry;
use super::pull::Cursor;
use super::record::{MAX_RECORD_BYTES, parse_entry};
use super::{Patience, SyncError, Team, short_hash};
use crate::journal::{Error, Event, Journal, JournalEntry, JournalTail};

const HISTORY: &str = "history/";
const ENTRIES_IN_A_SEGMENT: usize = 256;
const MAX_SEGMENT_BYTES: u64 = 4 * MAX_RECORD_BYTES;
/// Keys count down from this many milliseconds, so that the newest segment is listed first.
const LAST_MILLISECOND: i64 = 999_999_999_999_999;
const MAX_SEGMENTS_AT_ONCE: usize = 32;

/// Entries as they are read, newest segment first.
#[derive(Default)]
struct Segments {
    read: Vec<Vec<LoggedEntry>>,
    unreadable: usize,
}

impl Team {
    /// Moves the log's entries to a segment, once there are enough.
    pub(super) fn archive(&self, cursor: &mut Cursor) -> Result<(), SyncError> {
        let entries = self.replica.lock().contents.log.unarchived.clone();
        let Some(last) = entries.last().filter(|_| entries.len() >= ENTRIES_IN_A_SEGMENT) else {
            return Ok(());
        };
        self.write_segment(&entries)?;
        let pushed = self.push(cursor, &mut None, |_, record| {
            record.archived = Some(last.record);
            Ok::<(), SyncError>(())
        });
        pushed.map(drop)
    }

    /// The key follows from the contents, so writing a segment twice leaves one.
    pub(super) fn write_segment(&self, entries: &[LoggedEntry]) -> Result<(), SyncError> {
        let (mut bytes, mut hasher) = (Vec::new(), Sha1::new());
        for logged in entries {
            hasher.update(logged.entry.get());
            serde_json::to_writer(&mut bytes, logged)?;
            bytes.push(b'\n');
        }
        let newest = entries.last().map_or(0, |logged| logged.stored_at.as_millisecond());
        let key = format!("{HISTORY}{:015}-{}.jsonl", LAST_MILLISECOND - newest, short_hash(hasher));
        Ok(self.bucket.create(&key, bytes.into()).map(drop)?)
    }

    /// Reads segments until no unread one can have any of the newest `limit` entries.
    fn read_segments(&self, limit: usize, segments: &mut Segments) -> Result<(), SyncError> {
        let (mut page, mut at_once) = (None, 1);
        loop {
            let listed = self.bucket.list(HISTORY, 1000, page)?;
            let dated: Vec<_> =
                listed.keys.into_iter().filter_map(|key| Some((newest_in(&key)?, key))).collect();
            let mut unread = dated.as_slice();
            while let Some((newest, _)) = unread.first() {
                if segments.read.iter().flatten().filter(|logged| logged.stored_at > *newest).count() >= limit
                {
                    return Ok(());
                }
                let (next, rest) = unread.split_at(at_once.min(unread.len()));
                let keys: Vec<_> = next.iter().map(|(_, key)| key.clone()).collect();
                for object in self.bucket.get_all(&keys, MAX_SEGMENT_BYTES)?.into_iter().flatten() {
                    segments.add(object.bytes.as_deref());
                }
                (unread, at_once) = (rest, MAX_SEGMENTS_AT_ONCE.min(at_once * 4));
            }
            page = listed.next;
            if page.is_none() {
                return Ok(());
            }
        }
    }
}

impl Segments {
    fn add(&mut self, bytes: Option<&[u8]>) {
        let lines =
            bytes.unwrap_or_default().split(|byte| *byte == b'\n').filter(|it| !it.trim_ascii().is_empty());
        let parsed: Vec<_> = lines.map(|line| serde_json::from_slice(line).ok()).collect();
        self.unreadable += usize::from(bytes.is_none()) + parsed.iter().filter(|it| it.is_none()).count();
        self.read.push(parsed.into_iter().flatten().collect());
    }
}

fn newest_in(key: &str) -> Option<Timestamp> {
    let countdown: i64 =
        key.strip_prefix(HISTORY)?.strip_suffix(".jsonl")?.split_once('-')?.0.parse().ok()?;
    // The key drops what is finer than a millisecond.
    Timestamp::from_millisecond(LAST_MILLISECOND.checked_sub(countdown)?.checked_add(1)?).ok()
}

impl Journal {
    /// Returns at least the team's newest `limit` entries, oldest first. If the bucket cannot be read, it returns what
    /// this machine has, and says why.
    pub(in crate::journal) fn shared_entries(
        &self,
        team: &Arc<Team>,
        limit: usize,
    ) -> Result<JournalTail, Error> {
        team.refresh(Patience::Usual);
        self.refresh_shared_view(team)?;
        let (recent, queued, skipped, is_imported) = {
            let contents = &team.replica.lock().contents;
            let queued: Vec<_> = contents.queued.iter().filter_map(|item| item.entry.clone()).collect();
            (contents.log.unarchived.clone(), queued, contents.log.unreadable, contents.imported.is_some())
        };
        let mut segments = Segments { read: vec![recent], unreadable: 0 };
        let gap = team
            .link
            .error()
            .or_else(|| team.read_segments(limit, &mut segments).err().map(crate::text::Text::of));
        let logged = segments.read.iter().rev().flatten();
        let mut entries: Vec<_> =
            logged.filter_map(|it| Some(((it.stored_at, it.record), parse_entry(&it.entry)?))).collect();
        entries.extend(queued.iter().filter_map(|raw| Some(((Timestamp::MAX, 0), parse_entry(raw)?))));

        let identity = |entry: &JournalEntry| (entry.plan.clone(), entry.at, entry.event.name());
        let mut seen = HashSet::new();
        entries.retain(|(_, entry)| seen.insert(identity(entry)));
        if gap.is_some() || !is_imported {
            let is_ours = |entry: &JournalEntry| {
                entry.team.as_ref().is_none_or(|url| *url == team.url)
                    && !matches!(entry.event, Event::Carried { .. })
            };
            let local = self.search_local(limit, is_ours)?.entries.into_iter();
            entries.extend(
                local.filter(|entry| seen.insert(identity(entry))).map(|entry| ((entry.at, 0), entry)),
            );
        }
        // A store's times are whole seconds, and imported entries have finer ones.
        entries.sort_by_key(|((at, record), _)| (at.as_second(), *record, *at));
        Ok(JournalTail {
            entries: entries.into_iter().map(|(_, entry)| entry).collect(),
            unreadable: segments.unreadable + usize::try_from(skipped).unwrap_or_default(),
            team_error: gap.map(|why| format!("{} cannot be read: {why}", team.url).into()),
        })
    }
}
