//! Appends a record to the log, by creating the object with the next number.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::lease::Moment;
use super::pull::{self, Cursor};
use super::record::{CHECKPOINT, Item, LeaseChange, MAX_RECORD_BYTES, Raw, Record, log_key};
use super::replica::{Line, Replica};
use super::{SyncError, Team};
use crate::bucket::{Creation, Object};
use crate::fleet::ResourceId;

const PROBE: &str = "conditional-write-probe";
const MAX_FAILED_WRITES: u32 = 3;
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// A write that has failed is not sent again after this long, so that a store which hangs costs one timeout.
const RETRY_WINDOW: Duration = Duration::from_secs(3);
const CONTENTION_TIMEOUT: Duration = Duration::from_secs(30);
/// A record takes no more queued items or histories once it is this large.
const BATCH_BYTES: usize = 2 << 20;

/// A group's history as this machine would have the team know it.
pub struct SharedUpdate {
    /// The team's version that it was made from. It is dropped if that has been replaced meanwhile.
    pub base: Option<Raw>,
    pub new: Raw,
}

/// How an append ended, when the bucket could be reached.
pub enum Pushed<E> {
    Stored,
    Refused(E),
}

impl Team {
    /// Checks that the store refuses to create an object twice.
    pub(super) fn probe(&self) -> Result<(), SyncError> {
        for _ in 0..2 {
            if self.bucket.create(PROBE, Bytes::from_static(b"rolltop\n"))? == Creation::Refused {
                return Ok(());
            }
        }
        Err(SyncError::IgnoresConditions)
    }

    /// Uploads what waits, and renews this process's leases.
    pub(super) fn push_waiting(&self, cursor: &mut Cursor) -> Result<(), SyncError> {
        self.push(cursor, &mut None, |_, _| Ok::<(), SyncError>(())).map(drop)
    }

    /// Appends whatever waits, and what `extend` adds to the record. `extend` sees every earlier record, and is called
    /// again whenever another writer was first. After an error, `in_doubt` is the record that may have been stored.
    pub(super) fn push<E>(
        &self,
        cursor: &mut Cursor,
        in_doubt: &mut Option<u64>,
        mut extend: impl FnMut(&Replica, &mut Record) -> Result<(), E>,
    ) -> Result<Pushed<E>, SyncError> {
        if !cursor.honours_conditions {
            self.probe().or_else(|error| match error {
                SyncError::Bucket(error) if error.is_transient() => self.probe(),
                error => Err(error),
            })?;
            cursor.honours_conditions = true;
        }
        let (began, mut failures, mut extended) = (Instant::now(), 0, Vec::new());
        while began.elapsed() < CONTENTION_TIMEOUT {
            if cursor.needs_listing() {
                self.pull(cursor)?;
            }
            self.resolve_tried()?;
            let sent_at = Moment::now();
            let (number, record) = {
                let mut replica = self.replica.lock();
                let locked = replica.lock()?;
                let contents = &locked.replica.contents;
                if contents.tried.first().is_some_and(|tried| *tried <= contents.log.number) {
                    continue;
                }
                let (number, mut record) = (contents.log.number + 1, self.batch(locked.replica));
                // A backlog goes first, in records of its own.
                if record.items.len() == contents.queued.len() {
                    if let Err(refusal) = extend(locked.replica, &mut record) {
                        return Ok(Pushed::Refused(refusal));
                    }
                    extended.push(record.id);
                }
                self.add_leases(locked.replica, &mut record);
                if is_empty(&record) {
                    return Ok(Pushed::Stored);
                }
                if !contents.queued.is_empty() {
                    locked.append(vec![Line::Tried(number)])?;
                }
                (number, record)
            };
            let bytes = Bytes::from(serde_json::to_vec(&record)?);
            if bytes.len() as u64 > MAX_RECORD_BYTES {
                return Err(SyncError::TooLarge);
            }
            let earlier_doubt = in_doubt.replace(number);
            let created = self.bucket.create(&log_key(number), bytes.clone());
            let object = match &created {
                Ok(Creation::Created) => {
                    Some(Object { bytes: Some(bytes), stored_at: self.bucket.time_of_last_reply() })
                }
                Err(error) if !error.is_transient() => None,
                // The reply may have been lost, or another writer was first. The object itself tells.
                _ => self.bucket.get(&log_key(number), MAX_RECORD_BYTES)?,
            };
            let Some(object) = object else {
                failures += 1;
                match created {
                    Err(error) if !error.is_transient() => {
                        *in_doubt = earlier_doubt;
                        return Err(error.into());
                    }
                    _ if failures < MAX_FAILED_WRITES && began.elapsed() < RETRY_WINDOW => {}
                    created => return Err(created.err().map_or(SyncError::Contended, Into::into)),
                }
                std::thread::sleep(RETRY_DELAY * failures);
                continue;
            };
            let (stored_id, stored_at) = (pull::parse(&object).map(|stored| stored.id), object.stored_at);
            self.copy(number - 1, vec![(number, Some(object))])?;
            *in_doubt = None;
            if stored_id == Some(record.id) {
                self.note_written(stored_at);
                self.note_leases(&record, sent_at);
                // Nothing may follow these for weeks, and by then the log may have been expired.
                let is_last_word =
                    |item: &Item| item.run.is_none() || matches!(item.lease, Some(LeaseChange::Release));
                cursor.is_checkpoint_due |= record.items.iter().any(is_last_word)
                    || record.items.is_empty() && !record.histories.is_empty()
                    || record.import.is_some()
                    || record.archived.is_some()
                    || number % self.replica.lock().contents.log.checkpoint_interval() == 0;
            }
            if stored_id.is_some_and(|id| extended.contains(&id)) {
                return Ok(Pushed::Stored);
            }
            if stored_id != Some(record.id) {
                self.pull(cursor)?;
            }
        }
        Err(SyncError::Contended)
    }

    /// Starts a record with the queued items and the changed histories, as far as they fit.
    fn batch(&self, replica: &Replica) -> Record {
        let (contents, mut record, mut bytes) = (&replica.contents, Record::new(), 0);
        if !contents.queued.is_empty() {
            let mut plans = contents.log.plans.clone();
            for item in &contents.queued {
                let size = item.entry.as_ref().map_or(0, |entry| entry.get().len());
                if bytes > 0 && bytes + size > BATCH_BYTES {
                    break;
                }
                bytes += size;
                let is_late = plans.is_late(item);
                if !is_late {
                    plans.apply(item, self.bucket.time_of_last_reply());
                }
                record.items.push(Item { is_late, ..item.clone() });
            }
        }
        let mut histories = self.histories.lock();
        histories.retain(|group, update| is_current(replica, group, update));
        for (group, update) in histories.iter() {
            bytes += update.new.get().len();
            if bytes > BATCH_BYTES {
                break;
            }
            record.histories.insert(group.clone(), update.new.clone());
        }
        record
    }

    /// Has histories uploaded with the next record.
    pub fn offer_histories(&self, updates: impl IntoIterator<Item = (ResourceId, SharedUpdate)>) {
        if !self.is_read_only {
            let mut histories = self.histories.lock();
            for (group, update) in updates {
                // The history has changed back to what the team has.
                if update.base.as_ref().is_some_and(|base| base.get() == update.new.get()) {
                    histories.remove(&group);
                } else {
                    histories.insert(group, update);
                }
            }
        }
    }

    pub(super) fn has_histories_to_upload(&self) -> bool {
        let replica = self.replica.lock();
        self.histories.lock().iter().any(|(group, update)| is_current(&replica, group, update))
    }

    /// Any checkpoint is right, and an older one only leaves more records to read, so it needs no condition.
    pub(super) fn write_checkpoint(&self) -> Result<(), SyncError> {
        let checkpoint = self.replica.lock().contents.log.checkpoint()?;
        Ok(self.bucket.overwrite(CHECKPOINT, serde_json::to_vec(&checkpoint)?.into())?)
    }
}

fn is_current(replica: &Replica, group: &ResourceId, update: &SharedUpdate) -> bool {
    replica.contents.log.histories.get(group).map(|raw| raw.get())
        == update.base.as_ref().map(|raw| raw.get())
}

fn is_empty(Record { items, renewed, histories, import, archived, .. }: &Record) -> bool {
    items.is_empty() && renewed.is_empty() && histories.is_empty() && import.is_none() && archived.is_none()
}
