//! Sums up a snapshot of the fleet, and what could not be read.

use strum::IntoEnumIterator;

use crate::fleet::Phase;
use crate::text::{Text, counted};
use crate::watch::{Snapshot, SourceStatus};

const MAX_ERRORS: usize = 3;

/// Why a source was not read in full, if it was not.
pub fn source_error(source: &SourceStatus) -> Option<Text> {
    match source.errors.as_slice() {
        _ if source.is_complete() => None,
        [] => Some("some groups could not be read".into()),
        errors => Some(Text::list(errors, MAX_ERRORS)),
    }
}

/// `214 groups: 1 failed, 2 rolling, 211 settled`.
pub fn phase_counts(snapshot: &Snapshot) -> String {
    let total = counted(snapshot.rows.len(), "group");
    if snapshot.rows.is_empty() {
        let is_complete = snapshot.sources.iter().all(SourceStatus::is_complete);
        return if is_complete { total } else { "No group could be listed".into() };
    }
    let mut counts = Vec::new();
    for phase in Phase::iter() {
        let count = snapshot.rows.iter().filter(|row| row.phase() == phase).count();
        if count > 0 {
            counts.push(format!("{count} {phase}"));
        }
    }
    format!("{total}: {}", counts.join(", "))
}
