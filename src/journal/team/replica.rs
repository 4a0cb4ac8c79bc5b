//! This machine's copy of the log, and the items that wait to be uploaded, in one file that its processes share.
//!
//! It lets reading and `cancel` go on while the bucket cannot be reached.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::log_state::{Checkpoint, LogState, Plans};
use super::record::{Item, Record};
use crate::fleet::ResourceId;
use crate::jsonl::{Appender, JsonlFile, Position, replace};

/// The file is rewritten once it has this many lines that are of no more use.
const MAX_SPARE_LINES: usize = 200;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Line {
    /// The log up to some record.
    Base(Box<Checkpoint>),
    /// It applies only after `previous`, so that two processes may both copy it.
    Record {
        previous: u64,
        number: u64,
        stored_at: Timestamp,
        record: Option<Box<Record>>,
    },
    Queued(Box<Item>),
    /// Queued items were sent as this record. They are not sent again until it is known what it holds.
    Tried(u64),
    /// What a record that was tried holds, when it is older than the base.
    Resolved {
        number: u64,
        items: Vec<Uuid>,
    },
    /// The local journal has nothing to import before this position.
    Imported(Position),
}

pub struct Replica {
    file: JsonlFile,
    lines: usize,
    pub contents: Contents,
    /// It grows with every change, so that a copy can tell whether it is current.
    pub revision: u64,
    /// The groups whose shared history has changed since this was last taken.
    pub changed_histories: HashSet<ResourceId>,
}

#[derive(Default)]
pub struct Contents {
    pub log: LogState,
    pub queued: Vec<Item>,
    pub tried: BTreeSet<u64>,
    pub imported: Option<Position>,
}

/// The replica, up to date and locked against other processes.
pub struct Locked<'a> {
    pub replica: &'a mut Replica,
    appender: Appender,
}

impl Replica {
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            file: JsonlFile::at(folder.join("replica-v1.jsonl")),
            lines: 0,
            contents: Contents::default(),
            revision: 1,
            changed_histories: HashSet::new(),
        }
    }

    /// Reads what this and other processes have added.
    pub fn catch_up(&mut self) -> io::Result<()> {
        // A file that is replaced between the check and the read would be read from the wrong place.
        loop {
            if self.file.was_replaced()? {
                self.file.rewind();
                (self.contents, self.lines) = (Contents::default(), 0);
                self.revision += 1;
            }
            let (before, mut lines) = (self.file.position.clone(), Vec::new());
            self.file.read_new_lines(|line, _| lines.push(serde_json::from_slice::<Line>(line).ok()))?;
            if lines.is_empty() {
                return Ok(());
            }
            let after = std::mem::replace(&mut self.file.position, before);
            if !self.file.was_replaced()? {
                (self.file.position, self.lines) = (after, self.lines + lines.len());
                // A torn record is read from the bucket again.
                lines.into_iter().flatten().for_each(|line| self.apply(line));
                self.revision += 1;
                return Ok(());
            }
        }
    }

    pub fn lock(&mut self) -> io::Result<Locked<'_>> {
        let appender = self.file.lock()?;
        self.catch_up()?;
        Ok(Locked { replica: self, appender })
    }

    fn apply(&mut self, line: Line) {
        let contents = &mut self.contents;
        match line {
            Line::Base(checkpoint) => {
                contents.log = checkpoint.into_state();
                self.changed_histories.extend(contents.log.histories.keys().cloned());
            }
            Line::Record { previous, .. } if previous != contents.log.number => {}
            Line::Record { number, stored_at, record, .. } => {
                self.changed_histories.extend(record.iter().flat_map(|it| it.histories.keys().cloned()));
                contents.resolve(number, &item_ids(record.as_deref()));
                contents.log.apply(number, stored_at, record.map(|record| *record));
            }
            Line::Queued(item) => contents.queued.push(*item),
            Line::Tried(number) => contents.tried.extend([number]),
            Line::Resolved { number, items } => contents.resolve(number, &items),
            Line::Imported(position) => contents.imported = Some(position),
        }
    }
}

impl Contents {
    fn resolve(&mut self, number: u64, uploaded: &[Uuid]) {
        self.tried.remove(&number);
        self.queued.retain(|item| !uploaded.contains(&item.id));
    }

    /// Returns the plans as they will be once the queued items are uploaded.
    pub fn plans(&self, now: Timestamp) -> Plans {
        let mut plans = self.log.plans.clone();
        for item in &self.queued {
            if !plans.is_late(item) {
                plans.apply(item, now);
            }
        }
        plans
    }

    pub fn queued_entries(&self) -> usize {
        self.queued.iter().filter(|item| item.entry.is_some()).count()
    }
}

impl Locked<'_> {
    pub fn append(mut self, lines: Vec<Line>) -> io::Result<()> {
        self.appender.append(&lines)?;
        // The other lines can be read from the bucket again.
        if lines.iter().any(|line| matches!(line, Line::Queued(_) | Line::Tried(_))) {
            self.appender.sync()?;
        }
        self.replica.catch_up()?;
        let Replica { lines, contents, .. } = &*self.replica;
        if *lines <= contents.queued.len() + MAX_SPARE_LINES {
            return Ok(());
        }
        let (base, imported) = (contents.log.checkpoint()?, contents.imported.clone());
        self.rewrite(base, imported)
    }

    /// Replaces the copy of the log, and keeps the queue.
    pub fn rewrite(self, base: Checkpoint, imported: Option<Position>) -> io::Result<()> {
        let Contents { queued, tried, .. } = &self.replica.contents;
        let lines = [Line::Base(Box::new(base))]
            .into_iter()
            .chain(imported.map(Line::Imported))
            .chain(queued.iter().map(|item| Line::Queued(Box::new(item.clone()))))
            .chain(tried.iter().copied().map(Line::Tried));
        replace(self.replica.file.path(), lines)?;
        self.replica.catch_up()
    }
}

pub fn item_ids(record: Option<&Record>) -> Vec<Uuid> {
    record.iter().flat_map(|record| &record.items).map(|item| item.id).collect()
}
