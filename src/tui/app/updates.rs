//! Applies updates from the watcher and from running plans.

use std::collections::HashSet;
use std::sync::Arc;

use super::App;
use crate::exec::{Update, Verdict};
use crate::fleet::{Phase, Row};
use crate::present::Tone;
use crate::present::row::unverified;
use crate::text::{Text, or_unknown};
use crate::tui::event::{Effect, Ticket};
use crate::tui::page::Page;
use crate::watch::{Change, ChangeKind, Flag, RolloutResult, Snapshot, Urgency};

/// An alert about one rollout.
struct Alert {
    priority: Urgency,
    tone: Tone,
    text: String,
}

impl Alert {
    fn for_outcome(row: &Row, result: RolloutResult) -> Self {
        let (name, phase) = (&row.group.name, row.last_known);
        let target = or_unknown(row.group.target.as_ref().map(|target| &target.label));
        let (tone, text) = match (result, phase) {
            (RolloutResult::Finished, _) => match unverified(&row.unverified()) {
                Some(unverified) => (Tone::Plain, format!("{name} finished, {unverified}")),
                None => (Tone::Good, format!("{name} finished")),
            },
            (RolloutResult::RolledBack, _) => (Tone::Warning, format!("{name} is back on {target}")),
            (RolloutResult::Stopped, _) => {
                (Tone::Warning, format!("{name} was stopped, and is settled on {target}"))
            }
            (_, Phase::Failed | Phase::Stalled | Phase::Halted) => (row.into(), format!("{name} {phase}")),
            _ => (row.into(), format!("{name} is no longer rolling, and is {phase}")),
        };
        Self { priority: Urgency::of(row), tone, text }
    }

    fn for_flag(row: &Row, flag: Flag) -> Self {
        Self { priority: Urgency::of(row), tone: flag.into(), text: format!("{} is {flag}", row.group.name) }
    }
}

impl App {
    pub(super) fn on_snapshot(&mut self, snapshot: Arc<Snapshot>) {
        let selected: Vec<_> =
            self.table.selected().into_iter().chain(self.table.marked()).cloned().collect();
        let changes = self.table.apply(&snapshot.rows);
        let is_loaded = snapshot.sources.iter().all(|source| !source.loading && source.read == source.total);
        if is_loaded && !snapshot.rows.is_empty() {
            self.table.pin();
        }
        let journal_changed = snapshot.outstanding != self.fleet.outstanding;
        self.fleet = snapshot;

        let removed: HashSet<_> = changes.removed.iter().map(|row| row.key()).collect();
        if let Some(row) = selected.iter().find(|row| removed.contains(&row.key())) {
            self.removed_selection = Some(row.group.name.clone());
            self.notify_removed(row);
        }
        let mut alerts = Vec::new();
        for Change { row, kind, .. } in self.history.record(&changes, self.now.wall) {
            match kind {
                // A canary stops part way on purpose, and its deploy raises alerts of its own.
                ChangeKind::Outcome(RolloutResult::Unproven) if self.is_between_waves(&row) => {}
                ChangeKind::Outcome(result) => alerts.push(Alert::for_outcome(&row, result)),
                ChangeKind::Flagged(flag) => alerts.push(Alert::for_flag(&row, flag)),
                ChangeKind::Removed { was_rolling: true } => self.notify_removed(&row),
                _ => {}
            }
        }
        self.raise_alert(alerts);
        if journal_changed {
            self.on_plans();
        }

        for page in &mut self.pages {
            match page {
                Page::Group(page) => {
                    page.update_row(self.table.all().find(&page.row.key()), &mut self.effects)
                }
                Page::Journal(plan, ..) if journal_changed => {
                    self.effects.push(Effect::Journal(plan.clone()))
                }
                _ => {}
            }
        }
    }

    fn notify_removed(&mut self, row: &Row) {
        let covers = |pool: &&Arc<Row>| pool.group.covers.iter().any(|covered| covered.id == row.group.id);
        let message = match self.table.all().rows().find(covers) {
            Some(pool) => format!("{} is now shown as its pool, {}.", row.group.name, pool.group.name),
            None => format!("{} was deleted.", row.group.name),
        };
        self.notify(Tone::Warning, message);
    }

    /// Raises one alert for everything in a snapshot, worst first.
    fn raise_alert(&mut self, mut alerts: Vec<Alert>) {
        alerts.sort_by_cached_key(|alert| (alert.priority, alert.tone == Tone::Good, alert.text.clone()));
        let Some(worst) = alerts.first() else { return };
        let text = Text::list(alerts.iter().map(|alert| &alert.text), 3);
        self.effects.push(Effect::Alert(text.clone()));
        self.notify(worst.tone, text);
    }

    pub(super) fn on_run_update(&mut self, ticket: Ticket, update: Update) {
        let Some(run) = self.runs.get_mut(ticket) else { return };
        for key in run.apply(update, self.now.wall) {
            self.effects.push(Effect::Refresh(key));
        }
        if self.closing.is_some() {
            return;
        }
        let Some(report) = run.report() else { return };
        if report.verdict() != Verdict::Done {
            self.effects.push(Effect::Alert(format!("{} did not finish", run.title).into()));
        }
        let has_rolled = report.verdict() == Verdict::Done && report.wrote && run.intent.is_deploy();
        let is_whole = report.deploy.held_after.is_none() && run.intent.members().is_empty();
        let groups = run.progress.groups.iter().filter(|_| has_rolled && is_whole);
        let rolled: Vec<_> = groups.flat_map(|group| &group.rows).map(|key| key.id.clone()).collect();
        let mut form = run.form.clone();
        form.journal_failed = report.journal_failed;
        // Reopen the dialog only if the operator has not pressed a key since. Otherwise their typing could
        // land in it.
        if self.is_awaiting_run
            && let Some(cause) = run.reason_to_replan()
        {
            self.open_form(form, Some(cause));
        }
        for page in &mut self.pages {
            match page {
                Page::Explain(explain, _) => {
                    let mut fixes = explain.recoveries().flat_map(|recovery| recovery.fix.on).peekable();
                    let is_fixed = fixes.peek().is_some() && fixes.all(|id| rolled.contains(&id));
                    drop(fixes);
                    explain.is_fixed |= is_fixed;
                    explain.check_again(&mut self.effects);
                }
                Page::Journal(plan, ..) => self.effects.push(Effect::Journal(plan.clone())),
                _ => {}
            }
        }
    }
}
