//! Divides a group into the batches of a paced roll, on any cloud.

use super::canary;
use crate::fleet::{Group, Health, Member, UpdateStatus};
use crate::plan::{Intent, RollOptions};
use crate::text::{Text, counted};

pub struct Batches<'a> {
    pub batches: Vec<Vec<&'a Member>>,
    /// Names the protected members that are left alone, if there are any.
    pub skipped: Option<Text>,
}

/// Which members a roll replaces: those that are not known to be on target, or all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemberFilter {
    Outdated,
    All,
}

/// Whether a roll first retries the unhealthy members that already run the target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// They get batches of their own, so that a bad target stops the roll before it costs a healthy member.
    First,
    /// A rollback must not wait for them.
    Never,
}

impl Retry {
    pub fn of(intent: &Intent) -> Self {
        if matches!(intent, Intent::Rollback(_)) { Self::Never } else { Self::First }
    }
}

/// Unhealthy members go first, since replacing them costs no capacity. Members that are leaving are skipped.
/// With a canary, the batches end once it has its size. `existing_canary` is how many members it has already.
pub fn batches<'a>(
    group: &'a Group,
    filter: MemberFilter,
    options: &RollOptions,
    retry: Retry,
    existing_canary: usize,
) -> Batches<'a> {
    let group_size = group.desired.or(group.counts.total).unwrap_or(1);
    let size = options.batch().of(group_size) as usize;
    if !options.members.is_empty() {
        // The guards refuse the plan if a named member is gone, leaving or protected.
        let mut named: Vec<_> =
            group.members().iter().filter(|member| options.members.contains(&member.id)).collect();
        named.sort_by_key(|member| member.is_serving());
        return Batches { batches: named.chunks(size).map(<[_]>::to_vec).collect(), skipped: None };
    }
    let replaces_all = filter == MemberFilter::All || options.include_current;
    let is_due = |member: &Member| {
        member.health != Health::Leaving && (replaces_all || member.update_status != UpdateStatus::OnTarget)
    };
    let has_work = group.members().iter().any(|member| is_due(member) && !member.protected);
    let is_retried = |member: &&Member| {
        retry == Retry::First && has_work && member.is_unhealthy_on_target() && !member.protected
    };
    let (retried, rest): (Vec<_>, Vec<_>) = group.members().iter().partition(is_retried);
    let (protected, mut chosen): (Vec<_>, Vec<_>) =
        rest.into_iter().filter(|member| is_due(member)).partition(|member| member.protected);
    chosen.sort_by_key(|member| (member.health != Health::Unhealthy, member.is_serving()));
    if let Some(canary_size) = options.canary {
        canary::choose(&mut chosen, canary_size, group_size, if replaces_all { 0 } else { existing_canary });
    }
    let skipped = (!protected.is_empty()).then(|| {
        let names = Text::list(protected.iter().map(|member| &member.name), 10);
        format!("Skips {}: {names}.", counted(protected.len(), &format!("protected {}", group.member_noun())))
            .into()
    });
    Batches { batches: retried.chunks(size).chain(chosen.chunks(size)).map(<[_]>::to_vec).collect(), skipped }
}
