//! Replays the log. Every machine that has read the same records is in the same state, whatever its clock says.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::lease::LEASE;
use super::record::{
    Import, Item, JournalPrefix, LeaseChange, LeaseTerms, Raw, Record, RunId, encode_entry, parse_entry,
};
use crate::fleet::ResourceId;
use crate::journal::index::{JournalIndex, Line};
use crate::journal::{Damage, JournalEntry};
use crate::plan::PlanId;

/// The state after some record. A checkpoint stores it, so fields are only added.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LogState {
    pub number: u64,
    /// That record's id, unless it was unreadable.
    pub record_id: Option<Uuid>,
    pub stored_at: Timestamp,
    #[serde(rename = "runs")]
    pub plans: Plans,
    open: Vec<(PlanId, Raw)>,
    pub histories: HashMap<ResourceId, Raw>,
    pub imported: Vec<JournalPrefix>,
    pub unarchived: Vec<LoggedEntry>,
    pub unreadable: u64,
}

/// The part of the state that queries use.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Plans {
    /// The index changes from release to release, so a checkpoint has the entries from which it is rebuilt.
    #[serde(skip)]
    pub index: JournalIndex,
    /// The latest run of each open plan.
    pub runs: HashMap<PlanId, Run>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub terms: LeaseTerms,
    /// By the store's clock. It is `None` once the lease has been released or has expired.
    pub renewed_at: Option<Timestamp>,
}

/// An entry with its place in the team's history.
#[derive(Clone, Serialize, Deserialize)]
pub struct LoggedEntry {
    pub stored_at: Timestamp,
    /// It is 0 for an imported entry.
    pub record: u64,
    pub entry: Raw,
}

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    state: LogState,
    carried: Raw,
}

impl Checkpoint {
    pub fn number(&self) -> u64 {
        self.state.number
    }

    pub fn is_readable(&self) -> bool {
        parse_entry(&self.carried).is_some()
    }

    pub fn into_state(self) -> LogState {
        let Self { mut state, carried } = self;
        for (plan, entry) in &state.open {
            state.plans.read(plan, entry);
        }
        state.plans.read_all([&carried]);
        state
    }
}

impl LogState {
    pub fn checkpoint(&self) -> serde_json::Result<Checkpoint> {
        let carried = JournalEntry::now(PlanId::random(), "rolltop".into(), self.plans.index.carried());
        Ok(Checkpoint { state: self.clone(), carried: encode_entry(&carried)? })
    }

    /// A larger checkpoint is written less often, so that the cost for each record stays about the same.
    pub fn checkpoint_interval(&self) -> u64 {
        ((self.open.len() + self.histories.len()) as u64 / 32).next_power_of_two().clamp(16, 256)
    }

    /// `record` is `None` if it is unreadable. Any numbers that it skips are missing from the bucket.
    pub fn apply(&mut self, number: u64, stored_at: Timestamp, record: Option<Record>) {
        self.unreadable += u64::from(number > self.number + 1) + u64::from(record.is_none());
        (self.number, self.record_id) = (number, record.as_ref().map(|record| record.id));
        self.stored_at = self.stored_at.max(stored_at);
        let Some(Record { items, renewed, expired, histories, import, archived, .. }) = record else {
            return;
        };
        for run in self.plans.runs.values_mut().filter(|run| expired.contains(&run.id)) {
            run.renewed_at = None;
        }
        for run in self.plans.runs.values_mut().filter(|run| renewed.contains(&run.id)) {
            run.renewed_at = Some(stored_at);
        }
        if let Some(import) = import {
            self.import(import);
        }
        for item in items {
            let is_readable = item.is_late || self.plans.apply(&item, stored_at);
            self.unreadable += u64::from(!is_readable);
            let Some(entry) = item.entry else { continue };
            if !item.is_late {
                self.open.push((item.plan, entry.clone()));
            }
            self.unarchived.push(LoggedEntry { stored_at: self.stored_at, record: number, entry });
        }
        self.open.retain(|(plan, _)| self.plans.index.plan(plan).is_some());
        self.unarchived.retain(|logged| Some(logged.record) > archived);
        self.histories.extend(histories);
    }

    fn import(&mut self, Import { prefix, open, continued }: Import) {
        let mut theirs = Plans::default();
        theirs.read_all(&open);
        let with_plan = |raw: Raw| Some((parse_entry(&raw)?.plan, raw));
        let is_new = |(plan, _): &(PlanId, Raw)| self.plans.index.plan(plan).is_none();
        let new: Vec<_> = open.into_iter().filter_map(with_plan).filter(is_new).collect();
        adopt(&mut self.plans.index, &theirs.index);
        self.plans.read_all(&continued);
        self.open.extend(new.into_iter().chain(continued.into_iter().filter_map(with_plan)));
        self.imported.push(prefix);
    }
}

impl Plans {
    /// Whether the item comes from a run that is no longer its plan's latest.
    pub fn is_late(&self, item: &Item) -> bool {
        let latest = self.runs.get(&item.plan).map(|run| run.id);
        match &item.lease {
            Some(LeaseChange::Take { after, .. }) => latest != *after,
            _ => item.run.is_some() && latest != item.run,
        }
    }

    /// Returns false if the item has an entry that cannot be read.
    pub fn apply(&mut self, item: &Item, stored_at: Timestamp) -> bool {
        let is_readable = item.entry.as_ref().is_none_or(|entry| self.read(&item.plan, entry));
        match (&item.lease, item.run, self.runs.get_mut(&item.plan)) {
            (Some(LeaseChange::Take { terms, .. }), Some(id), _) => {
                self.runs
                    .insert(item.plan.clone(), Run { id, terms: terms.clone(), renewed_at: Some(stored_at) });
            }
            (Some(LeaseChange::Release), Some(id), Some(run)) if run.id == id => run.renewed_at = None,
            // The record that took the lease was unreadable. Its holder is alive, and its renewals must count.
            (None, Some(id), known) if known.as_ref().is_none_or(|run| run.id != id) => {
                let origin = item.entry.as_ref().and_then(parse_entry).map(|entry| entry.origin());
                let terms = LeaseTerms { millis: LEASE.as_secs() * 1000, origin: origin.unwrap_or_default() };
                self.runs.insert(item.plan.clone(), Run { id, terms, renewed_at: Some(stored_at) });
            }
            _ => {}
        }
        self.runs.retain(|plan, _| self.index.plan(plan).is_some());
        is_readable
    }

    fn read(&mut self, plan: &PlanId, entry: &Raw) -> bool {
        let Some(entry) = parse_entry(entry) else {
            // The entry may have moved the plan on, so resuming without it could repeat a write.
            if let Some(open) = self.index.plans.iter_mut().find(|open| open.id == *plan) {
                open.damage = Some(Damage { line: None });
            }
            return false;
        };
        self.index.read(Line::JournalEntry(Box::new(entry)));
        true
    }

    fn read_all<'a>(&mut self, entries: impl IntoIterator<Item = &'a Raw>) {
        for entry in entries.into_iter().filter_map(parse_entry) {
            self.index.read(Line::JournalEntry(Box::new(entry)));
        }
    }
}

/// Adds what one machine's own journal knows. Where both know a group, the team's record is kept, as the newer.
pub fn adopt(team: &mut JournalIndex, local: &JournalIndex) {
    let new: Vec<_> = local.order.iter().filter(|id| !team.order.contains(id)).collect();
    team.plans.extend(local.plans.iter().filter(|plan| new.contains(&&plan.id)).cloned());
    let mut ended: Vec<_> = local.ended.iter().filter(|plan| new.contains(&&plan.id)).cloned().collect();
    ended.append(&mut team.ended);
    // The two journals have no order in common, so only their times can place one's plans among the other's.
    let began_at = |id: &PlanId| {
        let open = team.plans.iter().find(|plan| plan.id == *id).map(|plan| plan.began_at);
        open.or_else(|| Some(ended.iter().find(|plan| plan.id == *id)?.began_at))
    };
    for id in new {
        let place = team.order.iter().rposition(|other| began_at(other) <= began_at(id));
        team.order.insert(place.map_or(0, |before| before + 1), id.clone());
    }
    ended.sort_by_cached_key(|plan| team.order.iter().position(|id| *id == plan.id));
    for plan in ended {
        team.keep_ended(std::sync::Arc::unwrap_or_clone(plan));
    }
    for restore in &local.pending_restores {
        if !team.pending_restores.iter().any(|known| known.change.is_same_setting(&restore.change)) {
            team.pending_restores.push(restore.clone());
        }
    }
    for (group, record) in &local.groups {
        team.groups.entry(group.clone()).or_insert_with(|| record.clone());
    }
}
