//! The end of a roll: fresh reads, checked by the proof rule. Having run every step proves nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::abort::Abort;
use super::context::{Context, StopPolicy};
use super::reader::{GroupReader, WaitReporter};
use crate::fleet::{
    Activity, Counts, Coverage, Expected, ExpectedTarget, Group, Health, Member, Obstacle, Phase, Proof, Row,
    Shortfall, Unverified, UpdateStatus, VersionEvidence, count, format_duration, prove,
};
use crate::plan::{Goal, GuardId, NamedMembers, Outcome, Violation};
use crate::text::{Text, counted};

const MIN_DELAY: Duration = Duration::from_millis(500);
/// Reads can lag behind an operation that has just ended, so it takes this many bad reads in a row to fail.
pub const READS_TO_FAIL: u32 = 3;
/// However large the source's time scale is, a group is read this often before it can time out.
const MIN_READS: u32 = 8;

/// Why a group does not meet its goal.
struct UnmetGoal {
    message: Text,
    /// Something is under way that may yet meet it.
    is_pending: bool,
}

/// What a proof does when a read shows an unhealthy member that the plan has moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnUnhealthy {
    /// The roll has only just ended, so the read may lag behind it.
    ReadAgain,
    /// The member was proven healthy before, so this is harm.
    Fail,
}

/// What one read says of goals that were proven earlier.
pub enum HealthReading {
    /// They still hold, or members are only starting.
    Good,
    Unknown(Text),
    /// One does not hold, for another reason than a member's health.
    Unmet(Text),
    Unhealthy(Text),
}

pub fn read_health(reader: &GroupReader<'_>, goals: &[Goal], unit: &[Group]) -> HealthReading {
    let mut reading = HealthReading::Good;
    for goal in goals {
        let Some(group) = unit.iter().find(|group| group.id == goal.group) else {
            return HealthReading::Unmet(format!("{} is gone", goal.group).into());
        };
        let row = evaluate(reader, group);
        if let Some(why) = describe_unhealthy(goal, &row) {
            return HealthReading::Unhealthy(why);
        }
        match check_goal(goal, &row) {
            Some(unmet) if !unmet.is_pending => reading = HealthReading::Unmet(unmet.message),
            Some(unmet) if row.phase() == Phase::Unknown => reading = HealthReading::Unknown(unmet.message),
            _ => {}
        }
    }
    reading
}

/// Names the unhealthy members that the goal covers. One that was left on the old target is not the deploy's doing.
fn describe_unhealthy(goal: &Goal, row: &Row) -> Option<Text> {
    let part = covered_part(goal, row);
    let group = &part.as_ref().unwrap_or(row).group;
    let is_harmed = |it: &&Member| it.is_unhealthy_or_looping() && it.update_status != UpdateStatus::Outdated;
    let harmed: Vec<_> = group.members().iter().filter(is_harmed).collect();
    let names: Vec<_> = harmed.iter().map(|member| &member.name).collect();
    let members = if harmed.iter().all(|member| member.in_repair_loop) {
        format!("{} in a repair loop", counted(names.len(), &format!("new {}", group.member_noun())))
    } else {
        counted(names.len(), &format!("unhealthy new {}", group.member_noun()))
    };
    let name = &group.name;
    (!names.is_empty()).then(|| {
        format!("{name} has {members} ({}); see `rolltop show {name}`", Text::list(&names, 5)).into()
    })
}

/// Reads until every goal is proven or one cannot be. Returns what the cloud left unverified.
pub async fn wait_until_proven(
    reader: &GroupReader<'_>,
    goals: &[Goal],
    on_unhealthy: OnUnhealthy,
) -> Result<Vec<Unverified>, Abort> {
    let (mut delay, mut failures, mut reporter) = (MIN_DELAY, 0, WaitReporter::default());
    let (mut most_healthy, mut progressed_at, mut reads) = (None, Instant::now(), 0);
    loop {
        let unit = reader.read_groups(&Goal::group_ids(goals)).await?;
        let rows = goals.iter().map(|goal| {
            let gone = || Violation::new(GuardId::Changed, format!("{} is gone", goal.group));
            let group = unit.iter().find(|group| group.id == goal.group).ok_or_else(gone)?;
            Ok((goal, evaluate(reader, group)))
        });
        let rows = rows.collect::<Result<Vec<_>, Abort>>()?;
        if on_unhealthy == OnUnhealthy::Fail
            && let Some(why) = rows.iter().find_map(|(goal, row)| describe_unhealthy(goal, row))
        {
            return Err(Abort::new(Outcome::RolloutFailed, why));
        }
        let Some(unmet) =
            rows.iter().filter_map(|(goal, row)| check_goal(goal, row)).min_by_key(|it| it.is_pending)
        else {
            note_good_targets(reader.context, &rows);
            let is_unverified =
                |fact: &Unverified| rows.iter().any(|(_, row)| row.unverified().contains(fact));
            return Ok([Unverified::Health, Unverified::Version].into_iter().filter(is_unverified).collect());
        };
        reads += 1;
        failures = if unmet.is_pending { 0 } else { failures + 1 };
        if failures >= READS_TO_FAIL {
            return Err(Abort::new(Outcome::RolloutFailed, unmet.message));
        }
        let healthy = Some(rows.iter().filter_map(|(_, row)| row.group.counts.healthy).sum::<u32>());
        // A running rollout needs no timeout here, because its stall clock makes it `stalled`.
        if healthy > most_healthy || rows.iter().any(|(_, row)| row.phase() == Phase::Rolling) {
            (most_healthy, progressed_at, reads) = (most_healthy.max(healthy), Instant::now(), 0);
        }
        let grace = rows
            .iter()
            .filter_map(|(_, row)| Some(row.group.rollout.as_ref()?.grace))
            .max()
            .unwrap_or_default();
        if reads >= MIN_READS && progressed_at.elapsed() > reader.stall_timeout(grace) {
            let message = format!(
                "{}; that has not changed in {}",
                unmet.message,
                format_duration(reader.stall_limit(grace))
            );
            return Err(Abort::new(Outcome::RolloutFailed, message));
        }
        if unmet.is_pending {
            reporter.report(reader, unmet.message);
        }
        reader.sleep(StopPolicy::AnyStop, delay).await?;
        delay = (delay * 2).min(reader.poll_interval());
    }
}

/// Fails if a read that was just made shows that a goal's group needs attention, with nothing under way to fix it.
pub fn check_not_failing(reader: &GroupReader<'_>, goals: &[Goal], groups: &[Group]) -> Result<(), Abort> {
    for goal in goals {
        let Some(group) = groups.iter().find(|group| group.id == goal.group) else { continue };
        let row = evaluate(reader, group);
        if let Some(unmet) = check_goal(goal, &row)
            && !unmet.is_pending
            && row.needs_attention()
        {
            return Err(Abort::new(Outcome::RolloutFailed, unmet.message));
        }
    }
    Ok(())
}

/// Evaluates a read as other processes will, once this plan has stopped pacing the group.
fn evaluate(reader: &GroupReader<'_>, group: &Group) -> Row {
    let (config, context) = (&reader.source.config, reader.context);
    context.state.evaluate_after(
        &context.plan().id,
        config.name.clone(),
        Arc::new(group.clone()),
        config.timing,
    )
}

/// A target that a roll has proven is where the next rollback goes.
fn note_good_targets(context: &Context, rows: &[(&Goal, Row)]) {
    for (goal, Row { group, .. }) in rows {
        if let Some(target) = &group.target
            && goal.moves_members
            && goal.named_members.is_none()
            && group.stable_target.is_none()
        {
            context.state.update_history(&group.id, |history| history.note_good(target, Timestamp::now()));
        }
    }
}

/// Returns the row as the goal sees it, if the goal covers only some of the members.
pub fn covered_part(goal: &Goal, row: &Row) -> Option<Row> {
    match (&goal.named_members, &goal.version) {
        (Some(named), _) => Some(without_other_members(row, goal, named)),
        (None, Some(version)) => Some(without_other_version(row, version)),
        (None, None) => None,
    }
}

/// Returns `None` if the row proves the goal.
fn check_goal(goal: &Goal, row: &Row) -> Option<UnmetGoal> {
    let part = covered_part(goal, row);
    let row = part.as_ref().unwrap_or(row);
    let group = &row.group;
    let target = match &goal.target {
        None => ExpectedTarget::Any,
        Some(_) => goal.saved_target(group).map_or(ExpectedTarget::NotSaved, ExpectedTarget::Saved),
    };
    let expected = Expected { target, coverage: goal.coverage(), version: VersionEvidence::Optional };
    let is_changing = group.activity == Activity::Busy
        || [group.counts.starting, group.counts.in_flight, group.counts.leaving].iter().any(|n| *n > Some(0));
    let shortfall = Shortfall::of(group, expected.coverage);
    let is_degraded = shortfall.is_some_and(|shortfall| shortfall.phase() == Phase::Degraded);
    let (why, is_pending) = match prove(row, expected) {
        Proof::Proven if goal.is_canary() && group.members().is_empty() => {
            let why = format!("it has no new {}, so nothing has tried the canary", group.member_noun());
            (Some(why), is_changing)
        }
        Proof::Proven => return None,
        // An earlier failure is still shown until the members that replaced the failed ones have started.
        Proof::Failed(phase) => {
            (shortfall.map(|it| it.to_string()), phase != Phase::Stalled && is_changing && !is_degraded)
        }
        Proof::NotYet(Obstacle::NotSaved) => {
            let saved = group.target.as_ref().map_or("an unknown image", |target| &target.reference);
            (goal.target.as_ref().map(|wanted| format!("it uses {saved}, not {wanted}")), false)
        }
        Proof::NotYet(Obstacle::Shortfall(Shortfall::Outdated)) => {
            (Some(describe_outdated(group)), is_changing)
        }
        Proof::NotYet(obstacle @ (Obstacle::Shortfall(Shortfall::Deleting) | Obstacle::Split { .. })) => {
            (Some(obstacle.to_string()), false)
        }
        Proof::NotYet(obstacle) => {
            (Some(obstacle.to_string()), !is_degraded || row.phase() == Phase::Rolling)
        }
    };
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    let next = if is_pending { String::new() } else { format!("; see `rolltop show {}`", group.name) };
    Some(UnmetGoal { message: format!("{} is {}{why}{next}", group.name, row.phase()).into(), is_pending })
}

/// Returns the row of a group with a canary, as if the members that rightly run its other version were all healthy.
fn without_other_version(row: &Row, version: &Text) -> Row {
    let mut group = Group::clone(&row.group);
    let had_loop = has_repair_loop(&group);
    if let Some(members) = group.members.loaded_mut() {
        for member in members.iter_mut() {
            if member.update_status == UpdateStatus::OnTarget && member.version.as_ref() != Some(version) {
                (member.health, member.action, member.in_repair_loop) = (Health::Healthy, None, false);
            }
        }
        group.counts = Counts::of(members);
    }
    if had_loop && !has_repair_loop(&group) {
        group.impaired = false;
    }
    Row { group: Arc::new(group), ..row.clone() }
}

fn has_repair_loop(group: &Group) -> bool {
    group.members().iter().any(|member| member.in_repair_loop)
}

/// Returns the row as if the group had only the replacements of the named members, and no earlier rollout had failed.
fn without_other_members(row: &Row, goal: &Goal, named: &NamedMembers) -> Row {
    let mut group = Group::clone(&row.group);
    let others: HashSet<_> = named.others.iter().collect();
    // A replaced member can drain for an hour after its replacement is up.
    let replacements: Vec<_> = group
        .members()
        .iter()
        .filter(|member| !others.contains(&member.id) && member.health != Health::Leaving)
        .cloned()
        .collect();
    group.set_members(replacements);
    // If the group has been scaled in meanwhile, fewer replacements are due.
    let remaining =
        row.group.members().iter().filter(|it| others.contains(&it.id) && it.health != Health::Leaving);
    // Ocean has no desired size: it launches as many replacements as the pods need, which can be none.
    group.desired = group.desired.map(|desired| desired.saturating_sub(count(remaining)).min(named.count));
    // Of two saved versions, the replacements run the one that the goal names.
    group.target = goal.saved_target(&row.group).cloned().or(group.target);
    group.stable_target = None;
    // Once the replacements are up, a fault of the whole group or an operation on it is about the other members.
    // Their own repair loop is not: they serve between two repairs.
    let serving = count(group.members().iter().filter(|it| it.is_serving() && it.action.is_none()));
    if Some(serving) >= group.desired && group.activity != Activity::Deleting {
        group.impaired = has_repair_loop(&group);
        if group.activity == Activity::Busy {
            group.activity = Activity::Idle;
        }
    }
    let last_known = match row.last_known {
        Phase::Unknown => Phase::Unknown,
        _ => Shortfall::of(&group, Coverage::Intended).map_or(Phase::Settled, Shortfall::phase),
    };
    Row { group: Arc::new(group), last_known, ..row.clone() }
}

fn describe_outdated(group: &Group) -> String {
    let outdated: Vec<_> =
        group.members().iter().filter(|it| it.update_status == UpdateStatus::Outdated).collect();
    let names = Text::list(outdated.iter().map(|member| &member.name), 5);
    match outdated.as_slice() {
        [] => Shortfall::Outdated.to_string(),
        all if all.iter().all(|member| member.protected) => {
            format!("every outdated {} is protected from rolls ({names})", group.member_noun())
        }
        _ => format!("{} ({names})", Shortfall::Outdated),
    }
}
