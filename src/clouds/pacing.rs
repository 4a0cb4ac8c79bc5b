//! How a paced roll divides a group, on any cloud.

use crate::fleet::{Group, Health, Member, Standing, Text, counted};
use crate::plan::RollOptions;

pub struct Batches<'a> {
    pub batches: Vec<Vec<&'a Member>>,
    /// Names the protected members that are left alone, if there are any.
    pub skipped: Option<Text>,
}

/// Whom a roll replaces: those not known to be on target, or everyone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whom {
    Outdated,
    All,
}

/// Unhealthy members go first, since replacing them costs nothing. Those on their way out are left to go.
pub fn batches<'a>(group: &'a Group, whom: Whom, options: &RollOptions) -> Batches<'a> {
    let everyone = whom == Whom::All || options.include_current;
    let due = group.members().iter().filter(|member| {
        member.health != Health::Leaving && (everyone || member.standing != Standing::OnTarget)
    });
    let (protected, mut chosen): (Vec<_>, Vec<_>) = due.partition(|member| member.protected);
    chosen.sort_by_key(|member| (member.health != Health::Unhealthy, member.is_serving()));
    let size = options.batch().of(group.desired.or(group.counts.total).unwrap_or(1));
    let skipped = (!protected.is_empty()).then(|| {
        let names = Text::list(protected.iter().map(|member| &member.name), 10);
        format!("Skips {}: {names}.", counted(protected.len(), "protected member")).into()
    });
    Batches { batches: chosen.chunks(size as usize).map(<[_]>::to_vec).collect(), skipped }
}
