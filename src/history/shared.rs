//! The part of a group's history that a team shares, and how another machine's version is merged into this one's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::HistoryStore;
use crate::fleet::{GroupHistory, MAX_DISMISSALS, MAX_GOOD_TARGETS, ResourceId, Target};
use crate::text::Text;

const MAX_REMOVED: usize = 10;

type Raw = Arc<RawValue>;

/// How this machine's histories stand to the team's.
#[derive(Default)]
pub struct Sharing {
    /// The team's version of each, as it was last merged.
    merged: HashMap<ResourceId, Raw>,
    offered: HashMap<ResourceId, Raw>,
    /// The groups whose history may differ from the team's.
    changed: HashSet<ResourceId>,
}

impl Sharing {
    pub(super) fn note_update(&mut self, id: &ResourceId, has_changed: bool) {
        if has_changed || !self.merged.contains_key(id) && !self.offered.contains_key(id) {
            self.changed.insert(id.clone());
        }
    }
}

impl HistoryStore {
    /// Starts to keep track of what the team has yet to get.
    pub fn shared(self) -> Self {
        self.cache.lock().sharing = Some(Sharing::default());
        self
    }

    /// Has every history offered, and not only those of the groups that this process reads.
    pub fn share_all(&self) {
        let cache = &mut *self.cache.lock();
        cache.sharing.iter_mut().for_each(|sharing| sharing.changed.extend(cache.groups.keys().cloned()));
    }

    /// Merges the team's version of a group's history. One that cannot be read is skipped.
    pub fn merge(&self, id: ResourceId, raw: Raw) {
        let cache = &mut *self.cache.lock();
        let Some(sharing) = &mut cache.sharing else { return };
        let base = sharing.merged.insert(id.clone(), raw.clone());
        let is_same = |other: Option<&Raw>| other.is_some_and(|other| other.get() == raw.get());
        if is_same(base.as_ref()) {
            return;
        }
        sharing.changed.insert(id.clone());
        // This process's own upload has come back, and may be out of date already.
        if !is_same(sharing.offered.remove(&id).as_ref())
            && let Some(theirs) = parse(&raw)
        {
            let local = cache.groups.entry(id.clone()).or_default();
            let before = local.clone();
            theirs.merge_into(local, base.as_ref().and_then(parse).as_ref());
            if *local != before {
                cache.unsaved.insert(id);
            }
        }
    }

    /// Returns the histories that differ from the team's, each after the team's version that it was made from.
    pub fn take_unshared(&self) -> Vec<(ResourceId, Option<Raw>, Raw)> {
        let cache = &mut *self.cache.lock();
        let Some(sharing) = &mut cache.sharing else { return Vec::new() };
        let unshared = std::mem::take(&mut sharing.changed).into_iter().filter_map(|id| {
            let base = sharing.merged.get(&id).cloned();
            let theirs = base.as_ref().and_then(parse).unwrap_or_default();
            let ours = SharedHistory::of(cache.groups.get(&id)?, &theirs);
            if ours == theirs && !sharing.offered.contains_key(&id) {
                return None;
            }
            let new = Raw::from(to_raw_value(&ours).ok()?);
            sharing.offered.insert(id.clone(), new.clone());
            Some((id, base, new))
        });
        unshared.collect()
    }
}

fn parse(raw: &Raw) -> Option<SharedHistory> {
    serde_json::from_str(raw.get()).ok()
}

/// This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SharedHistory {
    #[serde(flatten)]
    history: GroupHistory,
    /// Targets and acknowledgements that were removed, so that a machine which still has them does not bring them back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    no_longer_good: Vec<Target>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    no_longer_dismissed: Vec<Text>,
}

impl SharedHistory {
    /// Returns what the team should know of `local`, into which `base` has been merged.
    pub fn of(local: &GroupHistory, base: &Self) -> Self {
        let goods = base.history.good.iter().map(|good| &good.target).chain(&base.no_longer_good);
        let no_longer_good =
            goods.filter(|target| !local.good.iter().any(|good| good.target.is_same(target)));
        let dismissed = base.history.dismissed.iter().chain(&base.no_longer_dismissed);
        let no_longer_dismissed = dismissed.filter(|rollout| !local.dismissed.contains(rollout));
        Self {
            // The other fields describe this machine's own reads, and change too often to share.
            history: GroupHistory {
                target: local.target.clone(),
                changed_at: local.changed_at,
                verified: local.verified.clone(),
                past: local.past.clone(),
                good: local.good.clone(),
                was_unhealthy: local.was_unhealthy,
                dismissed: local.dismissed.clone(),
                ..GroupHistory::default()
            },
            no_longer_good: no_longer_good.take(MAX_REMOVED).cloned().collect(),
            no_longer_dismissed: no_longer_dismissed.take(MAX_REMOVED).cloned().collect(),
        }
    }

    /// Takes over each part that the team has changed since `base`, and keeps what only this machine knows.
    pub fn merge_into(&self, local: &mut GroupHistory, base: Option<&Self>) {
        let (theirs, base) = (&self.history, base.map(|base| &base.history));
        let is_exact = |history: &GroupHistory| history.past.last().is_some_and(|change| change.is_exact);
        let knows_better = local.target == theirs.target && is_exact(local) && !is_exact(theirs);
        if theirs.target.is_some()
            && !knows_better
            && base.is_none_or(|base| (&base.target, &base.past) != (&theirs.target, &theirs.past))
        {
            local.looked_at.take_if(|_| local.target != theirs.target);
            (local.target, local.changed_at) = (theirs.target.clone(), theirs.changed_at);
            local.past.clone_from(&theirs.past);
        }
        if theirs.verified.is_some() && base.is_none_or(|base| base.verified != theirs.verified) {
            local.verified.clone_from(&theirs.verified);
        }
        if base.is_none_or(|base| base.was_unhealthy != theirs.was_unhealthy) {
            local.was_unhealthy = theirs.was_unhealthy;
        }
        if base.is_none_or(|base| base.good != theirs.good) {
            for own in std::mem::replace(&mut local.good, theirs.good.clone()) {
                let mut known = theirs.good.iter().map(|good| &good.target).chain(&self.no_longer_good);
                if !known.any(|target| target.is_same(&own.target)) {
                    let place = local.good.iter().take_while(|good| good.seen_at >= own.seen_at).count();
                    local.good.insert(place, own);
                }
            }
            local.good.truncate(MAX_GOOD_TARGETS);
        }
        if base.is_none_or(|base| base.dismissed != theirs.dismissed) {
            local
                .dismissed
                .retain(|it| !theirs.dismissed.contains(it) && !self.no_longer_dismissed.contains(it));
            local.dismissed.extend(theirs.dismissed.iter().cloned());
            local.dismissed.truncate(MAX_DISMISSALS);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::at;

    fn with_good(versions: &[i64]) -> GroupHistory {
        let mut history = GroupHistory::default();
        for version in versions {
            history.note_good(&target(*version), at(*version));
        }
        history
    }

    fn target(version: i64) -> Target {
        Target::new(format!("images/{version}"), version.to_string())
    }

    fn good(history: &GroupHistory) -> Vec<&str> {
        history.good.iter().map(|good| good.target.label.as_str()).collect()
    }

    #[test]
    fn an_old_laptop_adds_what_it_saw_behind_the_teams_newer_targets() {
        let (team, mut laptop) =
            (SharedHistory::of(&with_good(&[2, 3]), &SharedHistory::default()), with_good(&[1]));
        team.merge_into(&mut laptop, None);
        assert_eq!(good(&laptop), ["3", "2", "1"]);
    }

    #[test]
    fn what_one_machine_removed_is_not_brought_back_by_another() {
        let mut laptop = with_good(&[1, 2]);
        laptop.dismiss(&"p-1".into());
        let before = SharedHistory::of(&laptop, &SharedHistory::default());
        let mut runner = laptop.clone();
        runner.forget_good(&target(2));
        runner.dismissed.clear();
        let after = SharedHistory::of(&runner, &before);

        after.merge_into(&mut laptop, None);
        assert_eq!((good(&laptop), laptop.dismissed.len()), (vec!["1"], 0));
        assert_eq!(SharedHistory::of(&laptop, &after), after);
    }

    #[test]
    fn a_change_to_one_part_leaves_this_machines_change_to_another() {
        let base = SharedHistory::of(&with_good(&[1, 2]), &SharedHistory::default());
        let (mut ours, mut theirs) = (with_good(&[1, 2]), with_good(&[1, 2]));
        ours.forget_good(&target(2));
        theirs.dismiss(&"upgrade-7".into());
        SharedHistory::of(&theirs, &base).merge_into(&mut ours, Some(&base));
        assert_eq!((good(&ours), ours.dismissed.len()), (vec!["1"], 1));
    }
}
