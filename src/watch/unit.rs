//! Tracks one unit of polling: how far its rows can be trusted, and when it is read next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::intervals::{MAX_MISSED_POLLS, Now, PollIntervals, Tier};
use super::scope::QueueKey;
use crate::fleet::{Freshness, Group, Phase, ReadDepth, Row};
use crate::http::{Error, ErrorKind, Priority};
use crate::text::Text;

/// What one read returns: a single group, or an Ocean cluster with its node groups.
#[derive(Default)]
pub struct Unit {
    /// The scope that listed it, or `None` if the operator requested it by id.
    pub scope: Option<Text>,
    pub rows: Vec<Arc<Row>>,
    pub read_state: ReadState,
    /// The error of its last read.
    pub error: Option<Error>,
    /// When the read or list that produced its rows began.
    pub last_read: Option<Now>,
    /// Why it must be read ahead of its schedule.
    pub refresh_reason: Option<RefreshReason>,
    /// The slowest tier that it has been in since its last read.
    pub slowest_tier: Option<Tier>,
    /// Its rows come from a read of its own, which says more than a summary in a list.
    has_own_read: bool,
    last_attempt: Option<Instant>,
    answered_reads: u8,
    missed_polls: u32,
    listing: Option<ListingDigest>,
}

#[derive(Default)]
pub enum ReadState {
    #[default]
    Unscheduled,
    Queued(Tier, QueueKey),
    InFlight {
        tier: Tier,
        priority: Priority,
        task: AbortHandle,
        since: Timestamp,
    },
}

/// Whether the operator is watching a unit in particular.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attention {
    Focused,
    Background,
}

/// The order matters: an operator's request overrides a detected change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RefreshReason {
    /// The list or the journal shows that the unit has changed.
    Changed,
    /// The operator wants it read.
    Requested { at: Instant },
}

/// A summary of what a list said about a unit. Comparing two of them detects a change.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ListingDigest {
    hash: u64,
    /// The least that it says of any group.
    detail: ListingDetail,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ListingDetail {
    Names,
    /// Enough to give a phase, but nothing of the members' health.
    Phases,
    Members,
}

impl ListingDetail {
    fn of(group: &Group) -> Self {
        match group.depth {
            ReadDepth::Named | ReadDepth::LikelyActive => Self::Names,
            ReadDepth::Summary => Self::Phases,
            ReadDepth::Full => Self::Members,
        }
    }
}

impl ListingDigest {
    fn of(groups: &[Group]) -> Self {
        let hash = |group: &Group| {
            let mut hasher = DefaultHasher::new();
            let target = group.target.as_ref().map(|target| &target.reference);
            (&group.name, group.depth as u8, target, group.saved_at, &group.label).hash(&mut hasher);
            // A summary is of a stable group, so its size changes seldom.
            group.desired.filter(|_| group.depth == ReadDepth::Summary).hash(&mut hasher);
            hasher.finish()
        };
        Self {
            // A sum does not depend on the order, which a list does not guarantee.
            hash: groups.iter().map(hash).fold(0, u64::wrapping_add),
            detail: groups.iter().map(ListingDetail::of).min().unwrap_or(ListingDetail::Names),
        }
    }
}

impl Unit {
    pub fn new(scope: Option<Text>) -> Self {
        Self { scope, ..Self::default() }
    }

    /// Records the result of a list that started at `began`. Returns the groups if they should replace the rows.
    pub fn record_listing(
        &mut self,
        groups: Vec<Group>,
        began: Now,
        attention: Attention,
    ) -> Option<Vec<Group>> {
        let listing = ListingDigest::of(&groups);
        let previous = self.listing.replace(listing);
        // A read can find a problem that a list does not show, such as an unhealthy member.
        let needs_own_read =
            self.last_read.is_some() && (attention == Attention::Focused || !self.is_settled());
        let replaces_rows = match listing.detail {
            ListingDetail::Names => false,
            // A summary is shown only until there is a read, and it must not hide that reads are failing.
            ListingDetail::Phases => self.error.is_none() && !(self.has_own_read && self.is_fresh()),
            ListingDetail::Members => true,
        };
        if replaces_rows && !self.was_read_after(began) && !needs_own_read {
            self.record_success(began);
            self.has_own_read = false;
            return Some(groups);
        }
        let has_changed = match previous {
            Some(previous) => previous != listing,
            None => groups.iter().any(|group| group.depth == ReadDepth::LikelyActive),
        };
        if has_changed {
            self.refresh_reason.get_or_insert(RefreshReason::Changed);
        }
        // Until the first read finishes, the list's incomplete groups are the best that there is to show.
        if self.last_read.is_none() && self.error.is_none() { Some(groups) } else { None }
    }

    pub fn was_read_after(&self, time: Now) -> bool {
        self.last_read.is_some_and(|read| read.instant > time.instant)
    }

    pub fn record_attempt(&mut self, now: Now) {
        self.last_attempt = Some(now.instant);
        // The rows are known to be out of date, so a single failed read must make them stale.
        if self.refresh_reason.take() == Some(RefreshReason::Changed) {
            self.missed_polls = self.missed_polls.max(MAX_MISSED_POLLS - 1);
        }
    }

    fn record_success(&mut self, began: Now) {
        self.last_read = Some(began);
        self.error = None;
        self.missed_polls = 0;
    }

    pub fn record_read(&mut self, began: Now) {
        self.record_success(began);
        self.has_own_read = true;
        self.answered_reads = self.answered_reads.saturating_add(1);
        self.last_attempt = self.last_attempt.max(Some(began.instant));
    }

    /// Returns whether a failed read can be ignored. A login that may list a settled group but not read its members
    /// gets the list's summary, whose health is unverified.
    pub fn falls_back_to_list(&mut self, error: &Error, attention: Attention) -> bool {
        let falls_back = attention == Attention::Background
            && error.is_unavailable()
            && error.kind != ErrorKind::NotFound
            && self.is_listed_with(ListingDetail::Phases)
            && self.is_settled();
        if falls_back {
            (self.has_own_read, self.error) = (false, None);
            self.answered_reads = self.answered_reads.saturating_add(1);
        }
        falls_back
    }

    fn is_listed_with(&self, detail: ListingDetail) -> bool {
        self.listing.is_some_and(|listing| listing.detail == detail)
    }

    fn is_fresh(&self) -> bool {
        self.rows.iter().all(|row| row.freshness == Freshness::Fresh)
    }

    /// Records that a read or a list should have updated this unit, but failed.
    pub fn record_missed_poll(&mut self, error: &Error) {
        self.missed_polls = self.missed_polls.saturating_add(1);
        let is_stale = self.missed_polls >= MAX_MISSED_POLLS || error.kind == ErrorKind::NotFound;
        let message = Text::of(error);
        for row in self.rows.iter_mut().map(Arc::make_mut) {
            row.error = Some(message.clone());
            if is_stale {
                row.freshness = Freshness::Stale;
            }
        }
    }

    /// Returns whether any row changed. Only a successful read makes the rows fresh again.
    pub fn mark_stale(&mut self) -> bool {
        self.set_freshness(Freshness::Stale, |current| current != Freshness::Stale)
    }

    /// Returns whether any row changed.
    pub fn mark_old(&mut self) -> bool {
        self.set_freshness(Freshness::Old, |current| current == Freshness::Fresh)
    }

    fn set_freshness(&mut self, freshness: Freshness, replaces: fn(Freshness) -> bool) -> bool {
        let mut changed = false;
        for row in self.rows.iter_mut().filter(|row| replaces(row.freshness)) {
            Arc::make_mut(row).freshness = freshness;
            changed = true;
        }
        changed
    }

    fn is_settled(&self) -> bool {
        self.rows.iter().all(|row| row.last_known == Phase::Settled)
    }

    pub fn is_rolling(&self) -> bool {
        self.rows.iter().any(|row| row.last_known.is_active())
    }

    pub fn has_row_errors(&self) -> bool {
        self.rows.iter().any(|row| row.error.is_some())
    }

    /// Returns `None` while the list says enough, so that the unit needs no reads of its own.
    pub fn tier(&self, attention: Attention) -> Option<Tier> {
        if attention == Attention::Focused {
            return Some(Tier::Focused);
        }
        let is_unstable =
            |row: &Arc<Row>| row.last_known.needs_attention() || row.group.counts.in_flight > Some(0);
        match self.refresh_reason {
            Some(RefreshReason::Requested { .. }) => Some(Tier::Focused),
            Some(RefreshReason::Changed) => Some(Tier::Rolling),
            None if self.is_rolling() => Some(Tier::Rolling),
            None if self.is_listed_with(ListingDetail::Members) && self.is_settled() => None,
            None if self.rows.iter().any(is_unstable) => Some(Tier::Unstable),
            None => Some(Tier::Idle),
        }
    }

    /// Focus alone does not give an idle unit a larger share of the cloud's rate limits.
    pub fn priority(&self) -> Priority {
        if self.refresh_reason.is_some() || self.is_rolling() { Priority::Active } else { Priority::Idle }
    }

    /// When the next read should start.
    pub fn due(&self, tier: Tier, intervals: PollIntervals, epoch: Instant, now: Now) -> Instant {
        let last_attempt = match (self.refresh_reason, self.last_attempt) {
            (Some(RefreshReason::Requested { at }), _) => return at,
            (Some(RefreshReason::Changed), _) | (None, None) => return now.instant,
            (None, Some(last_attempt)) => last_attempt,
        };
        if self.error.is_some() {
            return now.instant + intervals.retry_delay(self.missed_polls);
        }
        // A failed list left an error on the rows. A read clears it, so one is due at once.
        if self.has_row_errors() && (self.has_own_read || !self.is_listed_with(ListingDetail::Phases)) {
            return last_attempt;
        }
        let interval = if tier != Tier::Focused && self.answered_reads < 2 {
            intervals.first_interval(tier)
        } else {
            intervals.interval(Some(tier))
        };
        intervals.round_to_tick(last_attempt + interval, epoch)
    }

    /// Makes the next read due at once, without changing the unit's tier.
    pub fn make_due(&mut self) {
        self.last_attempt = None;
    }
}
