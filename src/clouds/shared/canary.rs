//! What every cloud's canary has in common: which members it takes, and what the plan says about it.
//!
//! A canary saves the new target and updates a few members by name, with the cloud's own rollout off. A cloud's own
//! ways to pause are either timed or missing, and a hold has no time limit.

use crate::fleet::{Health, Member, UpdateStatus, count};
use crate::plan::{CanarySize, Disruption, Proposal, Step};
use crate::text::counted;

/// Keeps the members of `due` that make the canary of a group of `group_size`. Those that would show nothing about the
/// target come last: one that takes no traffic, and one that has the target already. The canary has `existing`
/// members already, so a retry does not widen it.
pub fn choose(due: &mut Vec<&Member>, size: CanarySize, group_size: u32, existing: usize) {
    due.sort_by_key(|member| {
        (member.health == Health::Stopped || member.drained, member.update_status == UpdateStatus::OnTarget)
    });
    due.truncate((size.of(group_size.max(1)) as usize).saturating_sub(existing));
}

/// Says what each group is left running while its canary is held, and what a scale-out then boots.
pub fn describe(proposal: &mut Proposal) {
    let Proposal { groups, steps, notes, .. } = proposal;
    for group in groups.iter() {
        let disruptions = steps.iter().flat_map(|step| &step.disrupts).filter(|it| *it.group() == group.id);
        let updated: u32 = disruptions.map(Disruption::total).sum();
        let change = steps.iter().flat_map(|step| &step.target_changes).rfind(|it| it.group == group.id);
        let Some(target) = change.map(|it| &it.to).or(group.target.as_ref()) else { continue };
        // A group with two versions fills whichever is short of members.
        let boots = match &group.stable_target {
            Some(_) => "whichever saved version is below its share".to_owned(),
            None => target.label.to_string(),
        };
        let scale_out = format!("While the canary is held, a scale-out of {} boots {boots}.", group.name);
        if updated > 0 {
            let size = count(group.members().iter().filter(|member| member.health != Health::Leaving));
            let members = counted(size, group.member_noun());
            notes.push(format!("The canary is {updated} of {members}. {scale_out}").into());
        } else if change.is_some() {
            notes.push(scale_out.into());
        } else if group.update_status == UpdateStatus::Outdated && group.counts.on_target > Some(0) {
            let (name, label) = (&group.name, &target.label);
            notes.insert(0, format!("The canary of {name} already runs {label}. {scale_out}").into());
        }
    }
    let restores = || steps.iter().filter(|step| step.only_restores()).flat_map(|step| &step.restores);
    for change in steps.iter().flat_map(|step| &step.temporary_changes) {
        if restores().any(|restored| restored.is_same_setting(change)) {
            let (setting, now) = (&change.setting, &change.now);
            notes.push(format!("The {setting} stays {now} until the rest is updated, or a rollback.").into());
        }
    }
    for Step { summary, .. } in steps.iter_mut().filter(|step| step.only_restores()) {
        *summary = format!("only if the canary fails, and it is safe: {summary}").into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(name: &str, health: Health, update_status: UpdateStatus) -> Member {
        Member { health, update_status, ..Member::new(name, name) }
    }

    #[test]
    fn a_canary_prefers_members_that_will_serve_on_a_new_target() {
        let members = [
            member("stopped", Health::Stopped, UpdateStatus::Outdated),
            Member { drained: true, ..member("drained", Health::Healthy, UpdateStatus::Outdated) },
            member("current", Health::Healthy, UpdateStatus::OnTarget),
            member("a", Health::Healthy, UpdateStatus::Outdated),
            member("b", Health::Healthy, UpdateStatus::Outdated),
        ];
        for (size, expected) in [("1", "a"), ("21%", "a b"), ("4", "a b current stopped")] {
            let mut due: Vec<_> = members.iter().collect();
            choose(&mut due, size.parse().unwrap(), 5, 0);
            assert_eq!(due.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
