//! The objects in the bucket. This is a stored format that releases share: fields are only added, with a default.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use crate::fleet::ResourceId;
use crate::journal::{JournalEntry, Origin};
use crate::plan::PlanId;

pub const FORMAT: u32 = 1;
pub const LOG: &str = "log/";
pub const CHECKPOINT: &str = "checkpoint-v1.json";
pub const MAX_RECORD_BYTES: u64 = 16 << 20;
/// Stands for a `--verify` command. No masking can find every secret in a shell command.
const WITHHELD_COMMAND: &str = "(not shared)";
/// Keys count down from this, because every store lists in ascending order and readers want the newest first.
const LAST_NUMBER: u64 = 999_999_999_999;

/// JSON that passes through untouched, so that a release keeps what only a later one understands.
pub type Raw = Arc<RawValue>;

/// One process's run of one plan. A plan gets a new run each time it is resumed.
pub type RunId = Uuid;

/// One object of the log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// Its writer knows it by this after a lost reply.
    pub id: Uuid,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renewed: Vec<RunId>,
    /// The leases that the writer saw lapse. Their holders find this before their next write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expired: Vec<RunId>,
    #[serde(default, skip_serializing_if = "HashMap::is_empty")]
    pub histories: HashMap<ResourceId, Raw>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import: Option<Import>,
    /// The entries of the records up to this number are now in `history/`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archived: Option<u64>,
}

/// A journal entry, a change of a lease, or both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub id: Uuid,
    pub plan: PlanId,
    /// It is set if the plan's own process wrote the item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<LeaseChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<Raw>,
    /// It was uploaded after its run had been replaced, so it is history and changes nothing.
    #[serde(default, rename = "late", skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeaseChange {
    /// `after` is the run that this one continues.
    Take {
        terms: LeaseTerms,
        after: Option<RunId>,
    },
    Release,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeaseTerms {
    /// How long the lease lasts without a renewal.
    pub millis: u64,
    pub origin: Origin,
}

/// What is still open in a journal from before its machine joined the team. Its entries are in `history/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub prefix: JournalPrefix,
    /// The entries of its open plans, and a `carried` entry.
    pub open: Vec<Raw>,
    /// New entries of plans that an earlier import brought.
    pub continued: Vec<Raw>,
}

/// Identifies the first entries of a journal, so that no copy of it uploads them again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalPrefix {
    pub entries: usize,
    pub hash: String,
}

impl Record {
    pub fn new() -> Self {
        Self { version: FORMAT, id: Uuid::new_v4(), ..Self::default() }
    }

    /// Returns `None` if it is damaged or of a later format.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        parse_object(bytes).filter(|record: &Self| record.version == FORMAT)
    }
}

impl Item {
    pub fn new(plan: PlanId, run: Option<RunId>) -> Self {
        Self { id: Uuid::new_v4(), plan, run, lease: None, entry: None, is_late: false }
    }
}

impl LeaseTerms {
    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.millis)
    }
}

pub fn log_key(number: u64) -> String {
    format!("{LOG}{:012}.json", LAST_NUMBER.saturating_sub(number))
}

pub fn number_of(key: &str) -> Option<u64> {
    let countdown = key.strip_prefix(LOG)?.strip_suffix(".json")?.parse().ok()?;
    LAST_NUMBER.checked_sub(countdown).filter(|number| *number > 0 && log_key(*number) == key)
}

/// Parses an object that someone may have saved from an editor. Its raw parts must stay on one line.
pub fn parse_object<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    serde_json::from_str(&text.replace(['\r', '\n'], " ")).ok()
}

pub fn parse_entry(raw: &Raw) -> Option<JournalEntry> {
    JournalEntry::parse(raw.get().as_bytes())
}

/// Encodes an entry for the bucket. A `--verify` command is the one part that may hold a secret, and no other machine
/// runs it.
pub fn encode_entry(entry: &JournalEntry) -> serde_json::Result<Raw> {
    fn redact_commands(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(redact_commands),
            Value::Object(fields) => {
                if let Some(Value::String(command)) = fields.get_mut("verify") {
                    *command = WITHHELD_COMMAND.into();
                }
                fields.values_mut().for_each(redact_commands);
            }
            _ => {}
        }
    }
    let raw = to_raw_value(entry)?;
    if !has_command(raw.get()) {
        return Ok(raw.into());
    }
    let mut value = serde_json::to_value(entry)?;
    redact_commands(&mut value);
    Ok(to_raw_value(&value)?.into())
}

/// Like [`encode_entry`], for an entry that was parsed from `line`. The line is kept as it is where it can be.
pub fn encode_line(line: &[u8], entry: &JournalEntry) -> serde_json::Result<Raw> {
    let plain = str::from_utf8(line).ok().map(str::trim).filter(|text| !has_command(text));
    match plain.and_then(|text| RawValue::from_string(text.to_owned()).ok()) {
        Some(raw) => Ok(raw.into()),
        None => encode_entry(entry),
    }
}

fn has_command(json: &str) -> bool {
    json.contains(r#""verify":""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_record_sorts_first_and_other_keys_are_not_records() {
        assert!(log_key(10) < log_key(9));
        assert_eq!(number_of(&log_key(42)), Some(42));
        for key in ["log/notes.txt", "log/42.json", "log/+99999999957.json", "log/999999999999.json"] {
            assert_eq!(number_of(key), None, "{key}");
        }
    }
}
