//! Follows the journal and keeps its ledger. A checkpoint of that lets start-up read only the journal's end,
//! and can always be made again.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Entry;
use super::ledger::Ledger;
use super::lines::{Lines, Place, replace};

const LINES_BETWEEN_CHECKPOINTS: usize = 500;
const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub struct Summary {
    pub lines: Lines,
    pub ledger: Ledger,
    /// Set whenever the ledger changes, and cleared by whoever publishes it.
    pub has_news: bool,
    checkpoint: PathBuf,
    /// `None` until the checkpoint has been looked for.
    lines_since_checkpoint: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// Another release may sum the journal up differently, so it starts afresh.
    written_by: String,
    place: Place,
    ledger: Ledger,
}

impl Summary {
    pub fn of(journal: PathBuf, folder: &Path) -> Self {
        Self {
            lines: Lines::at(journal),
            ledger: Ledger::default(),
            has_news: false,
            checkpoint: folder.join("checkpoint.json"),
            lines_since_checkpoint: None,
        }
    }

    /// Takes in the lines not yet read, and counts them.
    pub fn read_on(&mut self) -> io::Result<usize> {
        if self.lines_since_checkpoint.is_none()
            && let Some(Checkpoint { place, ledger, .. }) = self.load()
        {
            (self.lines.place, self.ledger, self.has_news) = (place, ledger, true);
        }
        let unsaved = self.lines_since_checkpoint.get_or_insert(0);
        if !self.lines.still_leads_here()? {
            self.lines.rewind();
            (self.ledger, self.has_news) = (Ledger::default(), true);
        }
        let read = self.lines.read_on(|line| {
            if let Some(entry) = Entry::parse(line) {
                self.ledger.take_in(entry);
                self.has_news = true;
            }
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
        (checkpoint.written_by == RELEASE).then_some(checkpoint)
    }

    fn save(&self) -> io::Result<()> {
        let (place, ledger) = (self.lines.place.clone(), self.ledger.clone());
        let checkpoint = Checkpoint { written_by: RELEASE.into(), place, ledger };
        replace(&self.checkpoint, [checkpoint])
    }
}
