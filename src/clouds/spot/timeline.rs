//! Which image a node presumably runs. Nodes report none, so their age is held against the known changes.

use jiff::{SignedDuration, Timestamp};

use crate::fleet::{Group, PastTarget, Recollection, Target};

/// How far this machine's clock may be from Spot's.
const SKEW: SignedDuration = SignedDuration::from_mins(2);

pub struct Timeline {
    /// Oldest first.
    past: Vec<PastTarget>,
    current: Option<Target>,
    saved_at: Option<Timestamp>,
}

impl Timeline {
    pub fn of(group: &Group, mut memory: Recollection, now: Timestamp) -> Self {
        if let Some(target) = &group.target {
            memory.notice_target(target, group.saved_at.unwrap_or(now));
        }
        // The journal's times are this machine's. Nodes and rolls are stamped by Spot's, as `updatedAt` is.
        if let Some((last, saved_at)) = memory.past.last_mut().zip(group.saved_at)
            && last.until.duration_since(saved_at).abs() <= SKEW
        {
            last.until = last.until.min(saved_at);
        }
        Self { past: memory.past, current: group.target.clone(), saved_at: group.saved_at }
    }

    /// When the image last changed, if that was seen, journalled or proved by a pasted error.
    pub fn changed_at(&self) -> Option<Timestamp> {
        self.past.last().map(|past| past.until)
    }

    /// Whether the edit at `saved_at` is that change, and so says nothing new.
    pub fn explains(&self, saved_at: Timestamp) -> bool {
        self.changed_at().is_some_and(|changed_at| saved_at.duration_since(changed_at) <= SKEW)
    }

    pub fn previous(&self) -> Option<&Target> {
        self.past.last()?.target.as_ref()
    }

    /// Whether a node made at that time presumably runs `target`. With no change known, nothing is presumed.
    pub fn ran(&self, created_at: Timestamp, target: &Target) -> bool {
        let then = match self.past.iter().find(|past| created_at < past.until) {
            Some(past) if !self.surely_precedes(created_at, past) => return false,
            Some(past) => &past.target,
            None => &self.current,
        };
        !self.past.is_empty() && then.as_ref().is_some_and(|then| then.is_same(target))
    }

    /// A change that was only seen is dated by the group's last edit, which may be a later one. It can have
    /// been made at any time since the read before.
    fn surely_precedes(&self, created_at: Timestamp, change: &PastTarget) -> bool {
        let is_before_look = change.looked_at.is_some_and(|at| at.duration_since(created_at) > SKEW);
        (change.is_exact || is_before_look) && self.saved_at.is_none_or(|saved_at| created_at < saved_at)
    }

    pub fn is_outdated(&self, created_at: Timestamp) -> bool {
        self.changed_at().is_some_and(|changed_at| created_at < changed_at)
            && !self.current.as_ref().is_some_and(|current| self.ran(created_at, current))
    }
}
