//! Follows the journal file and keeps its index up to date. A checkpoint of the index lets start-up read only the end
//! of the journal. The checkpoint is a cache, and can always be rebuilt.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::JournalEntry;
use super::index::{JournalIndex, Line};
use crate::jsonl::{JsonlFile, Position, replace};

const LINES_BETWEEN_CHECKPOINTS: usize = 500;
/// Raise this whenever the index's fields change, or the way in which it replays an entry.
const FORMAT: u32 = 5;
/// With more new lines than this, copying the index is cheaper than replaying each line into the second copy.
const MAX_REPLAYED_LINES: usize = 64;

pub struct JournalFollower {
    pub file: JsonlFile,
    pub index: JournalIndex,
    /// What has changed since the index was last copied to the journal's view.
    pub changes: Changes,
    checkpoint: PathBuf,
    /// This is `None` until the checkpoint has been looked for.
    lines_since_checkpoint: Option<usize>,
}

pub enum Changes {
    Lines(Vec<Line>),
    Everything,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    format: u32,
    position: Position,
    index: JournalIndex,
}

impl JournalFollower {
    pub fn of(journal: PathBuf, folder: &Path) -> Self {
        Self {
            file: JsonlFile::at(journal),
            index: JournalIndex::default(),
            changes: Changes::Lines(Vec::new()),
            checkpoint: folder.join("checkpoint.json"),
            lines_since_checkpoint: None,
        }
    }

    /// Replays the lines that have not been read yet, and returns how many there were.
    pub fn catch_up(&mut self) -> io::Result<usize> {
        if self.lines_since_checkpoint.is_none()
            && let Some(Checkpoint { position, index, .. }) = self.load()
        {
            (self.file.position, self.index, self.changes) = (position, index, Changes::Everything);
        }
        let unsaved = self.lines_since_checkpoint.get_or_insert(0);
        if self.file.was_replaced()? {
            self.file.rewind();
            (self.index, self.changes) = (JournalIndex::default(), Changes::Everything);
        }
        let read = self.file.read_new_lines(|text, number| {
            let line = JournalEntry::parse(text)
                .map_or(Line::Unreadable(number), |entry| Line::JournalEntry(Box::new(entry)));
            // Only the bucket has the whole of a team's plan. This journal's part of it must not be resumed alone.
            if let Line::JournalEntry(entry) = &line
                && entry.team.is_some()
                && self.index.plan(&entry.plan).is_none()
            {
                return;
            }
            match &mut self.changes {
                Changes::Lines(lines) if lines.len() < MAX_REPLAYED_LINES => lines.push(line.clone()),
                changes => *changes = Changes::Everything,
            }
            self.index.read(line);
        })?;
        *unsaved += read;
        if *unsaved >= LINES_BETWEEN_CHECKPOINTS {
            *unsaved = 0;
            if let Err(error) = self.save() {
                tracing::warn!(%error, "the journal's checkpoint could not be saved");
            }
        }
        Ok(read)
    }

    fn load(&self) -> Option<Checkpoint> {
        let checkpoint: Checkpoint = serde_json::from_slice(&std::fs::read(&self.checkpoint).ok()?).ok()?;
        (checkpoint.format == FORMAT).then_some(checkpoint)
    }

    fn save(&self) -> io::Result<()> {
        let (position, index) = (self.file.position.clone(), self.index.clone());
        let checkpoint = Checkpoint { format: FORMAT, position, index };
        replace(&self.checkpoint, [checkpoint])
    }
}
