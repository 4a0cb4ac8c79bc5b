//! Explains a group's state, and suggests the key to press next.

use super::holder;
use super::pane::PaneText;
use crate::fleet::{
    Expected, Freshness, Member, Obstacle, Phase, Proof, Row, Shortfall, UpdateStatus, count, prove,
};
use crate::present::row::{target_noun, unverified};
use crate::present::{self, Block, Blocks, Tone};
use crate::text::counted;
use crate::tui::actions::{KeyAction, KeySection};
use crate::tui::app::App;
use crate::tui::theme::is_held;

/// Writes what is wrong and what to do about it. Every finding's fix comes before any detail, so that a small
/// pane still shows which key to press.
pub fn write_summaries(out: &mut PaneText, app: &App, row: &Row) {
    if let Some(error) = &row.error {
        out.text(Tone::Bad, error);
    }
    let findings = app.findings(row);
    if let Some(plan) = app.plans.failed_deploy(row) {
        let why = holder::detail(app, plan).map(|why| format!(": {why}")).unwrap_or_default();
        out.text(Tone::Strong, format!("Its deploy failed, and left it part way{why}"));
        out.suggest_key(app, KeyAction::Plans, &format!("open plan {}, to roll it back", plan.id));
    } else if findings.is_empty() && !is_held(row) {
        return write_state(out, app, row);
    }
    if app.is_deploying_well(row) {
        out.text(Tone::Plain, describe_rollout(app, row));
    }
    // A later finding's fix may be cut off, so a first finding that has none offers other keys.
    let mut needs_keys = findings.first().is_some_and(|finding| finding.fix.is_none());
    for finding in &findings {
        for block in completed(app, row, present::finding::summary(finding)) {
            out.blocks(app, [block]);
            // The keys come before the advice, which can be long.
            if std::mem::take(&mut needs_keys) {
                write_keys(out, app, row);
            }
        }
    }
}

/// Offers the keys that a group with no fix of its own is most likely to need.
fn write_keys(out: &mut PaneText, app: &App, row: &Row) {
    let has_failing = row.group.members().iter().any(Member::is_failing);
    let is_partway = row.last_known != Phase::Degraded && row.needs_attention();
    let keys = [
        (KeyAction::Open, "failing instances", has_failing && app.page().is_none()),
        (KeyAction::Rollback, "roll back", is_partway && app.is_suggested(KeyAction::Rollback)),
        (KeyAction::Cancel, "stop", is_partway && app.is_suggested(KeyAction::Cancel)),
        (KeyAction::Roll, "finish", row.last_known == Phase::Halted && app.is_suggested(KeyAction::Roll)),
        (KeyAction::CopyFix, "copy a command", app.is_possible(KeyAction::CopyFix)),
    ];
    if !app.has_marks() && app.marked_members().is_none() {
        out.parts(
            keys.into_iter().filter(|(.., applies)| *applies).map(|(key, text, _)| app.hint(key, text)),
            "   ",
        );
    }
}

pub fn write_evidence(out: &mut PaneText, app: &App, row: &Row) {
    for finding in app.findings(row) {
        out.blocks(app, present::finding::evidence(&finding));
    }
}

/// Writes each finding's evidence, its meaning, and what to avoid.
pub fn write_details(out: &mut PaneText, app: &App, row: &Row) {
    for finding in app.findings(row) {
        out.blocks(app, completed(app, row, present::finding::detail(&finding)));
        out.gap();
    }
}

/// Fills in the group in the commands of a finding's general advice.
fn completed(app: &App, row: &Row, blocks: Blocks) -> Blocks {
    let complete = |block| match block {
        Block::ManualFix(text) => Block::ManualFix(app.complete_advice(row, &text)),
        Block::Field { label, tone, values } if label != "evidence" => Block::Field {
            label,
            tone,
            values: values.iter().map(|it| app.complete_advice(row, it)).collect(),
        },
        other => other,
    };
    blocks.into_iter().map(complete).collect()
}

/// Says why a rollout is at risk, if it is.
pub fn risk(row: &Row) -> Option<String> {
    if !row.is_at_risk() {
        return None;
    }
    let members = row.group.members();
    let unhealthy = count(members.iter().filter(|member| member.is_unhealthy_on_target()));
    let updated = count(members.iter().filter(|member| member.update_status == UpdateStatus::OnTarget));
    let verb = if unhealthy == 1 { "is" } else { "are" };
    let updated = counted(updated, row.group.member_noun());
    Some(format!("{unhealthy} of {updated} on {} {verb} unhealthy.", target_label(row)))
}

fn target_label(row: &Row) -> &str {
    row.group.target.as_ref().map_or("the new version", |target| &target.label)
}

fn describe_rollout(app: &App, row: &Row) -> String {
    format!("Rolling {}to {}.", if app.is_rolling_back(row) { "back " } else { "" }, target_label(row))
}

/// Describes a group that has no finding.
fn write_state(out: &mut PaneText, app: &App, row: &Row) {
    let noun = row.group.member_noun();
    let stop = if app.is_rolling_back(row) { "stop the rollback" } else { "stop it without rolling back" };
    let cancel = (KeyAction::Cancel, stop);
    let (text, suggestions) = match (row.phase(), prove(row, Expected::SETTLED), risk(row)) {
        (Phase::Rolling, _, Some(risk)) => (
            format!("{} {risk}", describe_rollout(app, row)),
            vec![(KeyAction::Rollback, "roll back"), cancel],
        ),
        (Phase::Rolling, _, None) => (describe_rollout(app, row), vec![cancel]),
        (_, Proof::NotYet(Obstacle::Shortfall(Shortfall::Outdated)), _) => (
            format!("Some {noun}s still run an older {}.", target_noun(row.group.kind)),
            vec![(KeyAction::Roll, "update them")],
        ),
        (_, Proof::NotYet(Obstacle::Shortfall(shortfall)), _) => {
            (format!("It has not settled: {shortfall}."), Vec::new())
        }
        (_, Proof::Proven, _) => match unverified(&row.unverified()) {
            Some(unverified) => (format!("Nothing is rolling; {unverified}."), Vec::new()),
            None if row.group.counts.total == Some(0) => (format!("It has no {noun}s."), Vec::new()),
            None => (format!("Nothing is rolling, and no {noun} is unhealthy."), Vec::new()),
        },
        _ if row.error.is_none() && row.observed_at.is_none() => {
            ("It has not been loaded yet.".into(), Vec::new())
        }
        _ if row.error.is_none() && row.freshness != Freshness::Stale => {
            ("The cloud reports a state that rolltop does not recognise.".into(), Vec::new())
        }
        _ => (
            "Its current state is unknown. rolltop keeps retrying.".into(),
            vec![(KeyAction::Sources, "check its source")],
        ),
    };
    out.text(if row.is_at_risk() { Tone::Bad } else { Tone::Plain }, text);
    let suggestions = suggestions
        .into_iter()
        .filter(|(action, _)| action.section() != KeySection::Change || app.is_suggested(*action));
    // With marks, every suggestion would be the same warning, so only one is written.
    for (action, text) in suggestions.take(if app.has_marks() { 1 } else { usize::MAX }) {
        out.suggest_key(app, action, text);
    }
    let message = row.group.running().and_then(|rollout| rollout.message.as_ref());
    out.field("cloud", Tone::Plain, message);
}
