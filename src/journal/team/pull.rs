//! Brings the replica up to date. The cost depends on what is new, and never on the length of the log.

use std::time::Duration;

use jiff::Timestamp;

use super::lease::Moment;
use super::log_state::{Checkpoint, LogState};
use super::record::{CHECKPOINT, LOG, MAX_RECORD_BYTES, Record, log_key, number_of, parse_object};
use super::replica::{Line, item_ids};
use super::{SyncError, Team};
use crate::bucket::Object;
use crate::fleet::elapsed;

/// A poll asks only for the next record, which would go unnoticed if it had been deleted. A listing notices.
const LISTING_INTERVAL: Duration = Duration::from_secs(300);
/// A replica that is further behind than this starts again from the checkpoint.
const FIRST_PAGE: usize = 16;
/// A killed process wrote no checkpoint. Once the log has been quiet this long, the next process does.
const QUIET: Duration = Duration::from_secs(24 * 3600);
const PAGE: usize = 1000;
const MAX_CHECKPOINT_BYTES: u64 = 256 << 20;
const RECORDS_AT_ONCE: usize = 64;

/// What this process has learned of the log and the store.
#[derive(Default)]
pub struct Cursor {
    listed_at: Option<Moment>,
    pub honours_conditions: bool,
    pub is_checkpoint_due: bool,
    pub has_imported: bool,
    /// The number of the checkpoint that was last read.
    checkpointed: Option<u64>,
}

impl Cursor {
    pub fn needs_listing(&self) -> bool {
        self.listed_at.is_none_or(|at| at.elapsed() > LISTING_INTERVAL)
    }
}

impl Team {
    /// Reads every record that is new, and reports the outcome to the link.
    pub(super) fn pull(&self, cursor: &mut Cursor) -> Result<(), SyncError> {
        let pulled = if cursor.needs_listing() { self.pull_by_listing(cursor) } else { self.pull_next() };
        let pulled = pulled.and_then(|read_at| self.resolve_tried().map(|()| read_at));
        self.note_read(pulled.as_ref().copied());
        pulled.map(drop)
    }

    pub(super) fn last_number(&self) -> Result<u64, SyncError> {
        let mut replica = self.replica.lock();
        replica.catch_up()?;
        Ok(replica.contents.log.number)
    }

    /// Returns the store's time at which the log had no more records.
    fn pull_next(&self) -> Result<Timestamp, SyncError> {
        let mut found = 0;
        loop {
            let previous = self.last_number()?;
            let wanted: Vec<_> = (previous + 1..).take(found.clamp(1, FIRST_PAGE)).collect();
            let mut records = self.fetch(&wanted)?;
            records.truncate(records.iter().position(|(_, object)| object.is_none()).unwrap_or(usize::MAX));
            let is_end = records.len() < wanted.len();
            found += records.len();
            self.copy(previous, records)?;
            if is_end {
                return Ok(self.bucket.time_of_last_reply());
            }
        }
    }

    fn pull_by_listing(&self, cursor: &mut Cursor) -> Result<Timestamp, SyncError> {
        let began = Moment::now();
        let mut page = self.bucket.list(LOG, FIRST_PAGE, None)?;
        let read_at = self.bucket.time_of_last_reply();
        let mut numbers: Vec<_> = page.keys.iter().filter_map(|key| number_of(key)).collect();
        let mut previous = self.choose_base(cursor, numbers.last().copied())?;
        while page.next.is_some() && numbers.last().is_none_or(|oldest| *oldest > previous + 1) {
            page = self.bucket.list(LOG, PAGE, page.next)?;
            numbers.extend(page.keys.iter().filter_map(|key| number_of(key)));
        }
        numbers.retain(|number| *number > previous);
        numbers.sort_unstable();
        for numbers in numbers.chunks(RECORDS_AT_ONCE) {
            previous = self.copy(previous, self.fetch(numbers)?)?;
        }
        cursor.is_checkpoint_due |=
            self.is_quiet() && cursor.checkpointed.take().is_some_and(|number| number < previous);
        cursor.listed_at = Some(began);
        Ok(read_at)
    }

    /// Keeps the replica if it is a recent copy of this very log, and otherwise starts it again from the checkpoint.
    /// Returns the number of its last record.
    fn choose_base(&self, cursor: &mut Cursor, oldest_listed: Option<u64>) -> Result<u64, SyncError> {
        let (number, id) = {
            let mut replica = self.replica.lock();
            replica.catch_up()?;
            (replica.contents.log.number, replica.contents.log.record_id)
        };
        let is_ours = |object: Object| parse(&object).map(|record| record.id) == id;
        let is_same_log =
            number == 0 || self.bucket.get(&log_key(number), MAX_RECORD_BYTES)?.is_some_and(is_ours);
        if is_same_log
            && number > 0
            && !self.is_quiet()
            && oldest_listed.is_some_and(|oldest| oldest <= number + 1)
        {
            return Ok(number);
        }
        let object = self.bucket.get(CHECKPOINT, MAX_CHECKPOINT_BYTES)?;
        let checkpoint = object.as_ref().and_then(|object| parse_object(object.bytes.as_ref()?));
        let checkpoint = checkpoint.filter(Checkpoint::is_readable);
        cursor.is_checkpoint_due |= checkpoint.is_none() && (object.is_some() || oldest_listed > Some(1));
        cursor.checkpointed = Some(checkpoint.as_ref().map_or(0, Checkpoint::number));
        let base = match checkpoint {
            Some(checkpoint) if !is_same_log || checkpoint.number() > number => checkpoint,
            _ if is_same_log => return Ok(number),
            _ => LogState::default().checkpoint()?,
        };
        let mut replica = self.replica.lock();
        let locked = replica.lock()?;
        // Another process here may have done this meanwhile, and gone further.
        if locked.replica.contents.log.record_id == id {
            let imported = locked.replica.contents.imported.clone().filter(|_| is_same_log);
            cursor.has_imported &= is_same_log;
            locked.rewrite(base, imported)?;
        }
        Ok(replica.contents.log.number)
    }

    fn is_quiet(&self) -> bool {
        elapsed(self.replica.lock().contents.log.stored_at, self.bucket.time_of_last_reply()) > QUIET
    }

    fn fetch(&self, numbers: &[u64]) -> Result<Vec<(u64, Option<Object>)>, SyncError> {
        let keys: Vec<_> = numbers.iter().copied().map(log_key).collect();
        Ok(numbers.iter().copied().zip(self.bucket.get_all(&keys, MAX_RECORD_BYTES)?).collect())
    }

    /// Adds the records that follow `previous` to the replica, and returns the number of the last.
    pub(super) fn copy(
        &self,
        mut previous: u64,
        records: Vec<(u64, Option<Object>)>,
    ) -> Result<u64, SyncError> {
        let line = |(number, object): (u64, Option<Object>)| Line::Record {
            previous: std::mem::replace(&mut previous, number),
            number,
            stored_at: object.as_ref().map(|object| object.stored_at).unwrap_or_default(),
            record: object.as_ref().and_then(parse).map(Box::new),
        };
        let lines: Vec<_> = records.into_iter().map(line).collect();
        if !lines.is_empty() {
            self.replica.lock().lock()?.append(lines)?;
        }
        Ok(previous)
    }

    /// Finds out whether uploads that got no reply arrived, where the replica has skipped their records.
    pub(super) fn resolve_tried(&self) -> Result<(), SyncError> {
        let skipped: Vec<_> = {
            let contents = &self.replica.lock().contents;
            contents.tried.range(..=contents.log.number).copied().collect()
        };
        for (number, object) in self.fetch(&skipped)? {
            let items = item_ids(object.as_ref().and_then(parse).as_ref());
            self.replica.lock().lock()?.append(vec![Line::Resolved { number, items }])?;
        }
        Ok(())
    }
}

pub fn parse(object: &Object) -> Option<Record> {
    Record::parse(object.bytes.as_ref()?)
}
