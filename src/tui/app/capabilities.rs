//! Decides which actions and fixes the selected groups support.

use super::App;
use crate::fleet::{Feature, Finding, Fix, FixAction, Phase, Row, Support, UpdateStatus};
use crate::journal::GroupState;
use crate::plan::Intent;
use crate::tui::actions::KeyAction;
use crate::tui::page::Page;
use crate::tui::theme::is_held;

impl App {
    /// Why the selected groups do not support this action, if they do not.
    pub fn why_unsupported(&self, action: KeyAction) -> Option<String> {
        // Help describes the page beneath it.
        let page = self.pages.iter().rfind(|page| !matches!(page, Page::Help(..)));
        let feature = match (action, page) {
            (KeyAction::Cancel, _) => Feature::Cancel,
            (KeyAction::Roll, _) => Feature::Roll,
            (KeyAction::Repoint | KeyAction::Deploy, _) => Feature::Repoint,
            (KeyAction::Rollback, _) => Feature::Rollback,
            (KeyAction::Delete, _) => Feature::Delete,
            (_, Some(Page::Group(page))) => return Self::why_unsupported_on_member(page, action),
            _ => return None,
        };
        self.selected_kinds_on(page).iter().find_map(|row| match row.group.capabilities.of(feature) {
            Support::No(why) => Some(format!("{} does not support {feature}: {why}.", row.group.name)),
            Support::Yes | Support::AlreadyHolds => None,
        })
    }

    /// What a running plan is doing to the group now. This console's own plans are known before the journal's.
    fn running_intent(&self, row: &Row) -> Option<&Intent> {
        self.runs.running().find(|run| run.is_working_on(row)).map(|run| &run.intent).or_else(|| {
            let (plan, part) = self.plans.of_group(&row.group.id)?;
            plan.intent.as_ref().filter(|_| plan.has_process && part.state == GroupState::Started)
        })
    }

    pub fn is_rolling_back(&self, row: &Row) -> bool {
        matches!(self.running_intent(row), Some(Intent::Rollback(_)))
    }

    /// Whether the group is in a deploy or a plan's roll that shows no problem.
    pub fn is_deploying_well(&self, row: &Row) -> bool {
        let is_deploy =
            row.group.previous.is_some() || row.pacing().is_some() || self.running_intent(row).is_some();
        let mut members = row.group.members().iter();
        row.phase() == Phase::Rolling
            && is_deploy
            && !row.is_at_risk()
            && !members.any(|member| member.update_status != UpdateStatus::Outdated && member.error.is_some())
    }

    /// The row's findings, without any fix that would stop a healthy deploy or rollback.
    pub fn findings(&self, row: &Row) -> Vec<Finding> {
        let mut findings = row.findings();
        let is_rollback = self.is_rolling_back(row);
        // A canary that a deploy holds is partly updated on purpose, and one that failed must not spread.
        if is_held(row) || self.plans.failed_deploy(row).is_some() {
            let would_roll = |fix: &Fix| matches!(fix.action, FixAction::Roll | FixAction::PacedRoll);
            findings.retain(|finding| !finding.fix.as_ref().is_some_and(would_roll));
        }
        // Until its next refresh, the row still shows the failure that the rollback is fixing.
        let is_being_fixed = is_rollback && !row.last_known.is_active();
        if is_being_fixed || self.is_deploying_well(row) {
            for finding in &mut findings {
                finding.fix.take_if(|fix| fix.action == FixAction::Cancel || is_rollback);
            }
        }
        findings
    }
}
