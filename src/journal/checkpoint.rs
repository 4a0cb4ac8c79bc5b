//! A saved ledger, so that starting up reads only the end of the journal. It can always be made again.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::lines::{Lines, Place, replace};

const LINES_BETWEEN: usize = 500;

pub struct Checkpoint {
    path: PathBuf,
    /// `None` until loading has been tried.
    lines_since: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    /// Another release may sum the journal up differently, so it starts afresh.
    written_by: String,
    place: Place,
    ledger: Ledger,
}

impl Checkpoint {
    pub fn at(path: PathBuf) -> Self {
        Self { path, lines_since: None }
    }

    /// On the first call, moves `lines` past what the ledger sums up.
    pub fn load_once(&mut self, lines: &mut Lines) -> Option<Ledger> {
        if self.lines_since.is_some() {
            return None;
        }
        self.lines_since = Some(0);
        let saved: Saved = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        (saved.written_by == env!("CARGO_PKG_VERSION")).then(|| {
            lines.place = saved.place;
            saved.ledger
        })
    }

    pub fn is_due(&mut self, lines_read: usize) -> bool {
        let since = self.lines_since.get_or_insert(0);
        *since += lines_read;
        *since >= LINES_BETWEEN
    }

    pub fn save(&mut self, lines: &Lines, ledger: Ledger) {
        self.lines_since = Some(0);
        let saved =
            Saved { written_by: env!("CARGO_PKG_VERSION").into(), place: lines.place.clone(), ledger };
        if let Err(error) =
            serde_json::to_vec(&saved).map_err(Into::into).and_then(|bytes| replace(&self.path, &bytes))
        {
            tracing::warn!(%error, "the journal's checkpoint could not be saved");
        }
    }
}
