//! Prints a running plan: a log line for each change, and a summary at the end.

use super::json::ReportJson;
use super::output::{self, Table};
use super::session::Session;
use crate::exec::{DeployUpdate, GroupReport, Report, Run, Update};
use crate::plan::{GuardId, Outcome, Plan};
use crate::present::progress::{Change, RunProgress};
use crate::present::{self, Tone};
use crate::text::{Text, quoted};

/// Logs the run until it ends. Returns `None` if the executor stopped without a report.
pub async fn follow(plan: &Plan, mut run: Run) -> Option<Report> {
    let mut progress = RunProgress::new(plan);
    while progress.report.is_none() {
        let update = run.updates.recv().await?;
        match &update {
            Update::Deploy(DeployUpdate::Output(line)) => output::eprint(line),
            Update::Deploy(update) => {
                output::eprint(output::timestamped(output::paint(&present::deploy::log_line(plan, update))));
            }
            _ => {}
        }
        let Some((group, change)) = progress.apply(update) else { continue };
        // The summary is about to say the same.
        if let Change::Ended(outcome) = change
            && (plan.group_plans.len() == 1 || outcome == Outcome::NotStarted)
        {
            continue;
        }
        let parts: Vec<_> = present::run::log_line(group, &change).iter().map(output::paint).collect();
        if !parts.is_empty() {
            output::eprint(output::timestamped(format!("{}  {}", group.title, parts.join(" "))));
        }
    }
    progress.report
}

pub fn print_summary(report: &Report, session: &Session) {
    if session.wants_json() {
        output::print_json(&ReportJson::new(report));
    } else {
        print_table(report);
    }
    for group in report.group_plans.iter().filter(|group| group.outcome != Outcome::Done) {
        if let Some(message) = &group.message {
            let names = names(group);
            let subject =
                if message.starts_with(&format!("{names} ")) { String::new() } else { format!("{names}: ") };
            output::eprint(format!("rolltop: {subject}{message}"));
        }
    }
    let (id, deploy) = (&report.plan, &report.deploy);
    if let Some((_, message)) = &deploy.ended_by {
        output::eprint(format!("rolltop: {message}"));
    }
    if report.resumable {
        output::eprint(format!("To continue, run: rolltop resume {id}"));
    } else if let Some(wave) = deploy.held_after {
        let command = session.with_global_flags(&format!("rolltop promote {id}"));
        output::eprint(format!(
            "The plan is awaiting promotion after wave {wave}. To continue, run: {command}"
        ));
    } else if let Some(arguments) = &deploy.rollback {
        let words: Vec<_> = arguments.iter().map(|word| quoted(word)).collect();
        let command = session.with_global_flags(&format!("rolltop {}", words.join(" ")));
        output::eprint(format!("Nothing was rolled back. To undo the deploy, run: {command}"));
    }
}

fn print_table(report: &Report) {
    if report.group_plans.is_empty() {
        return;
    }
    let has_several = report.group_plans.len() > 1;
    let row = |group: &GroupReport| {
        let mut details = Vec::new();
        // The error of a single group follows on stderr, so it is not printed twice.
        if has_several || group.outcome == Outcome::Done {
            details.extend(group.message.iter().map(Text::to_string));
        }
        details.extend(present::row::unverified(&group.unverified).map(|facts| format!("({facts})")));
        let part = match canary_of(report, group) {
            _ if group.is_canary => " (canary)",
            Some(_) => " (the rest)",
            None => "",
        };
        [
            present::run::outcome(group.outcome),
            Tone::Plain.text(format!("{}{part}", names(group))),
            Tone::Plain.text(details.join(" ")),
        ]
    };
    // A resumed plan's report has the earlier waves last.
    let mut groups: Vec<_> = report.group_plans.iter().collect();
    groups.sort_by_key(|group| group.wave);
    output::print(Table::without_header(groups.into_iter().map(row)).render());
    if has_several {
        output::print(totals(report));
    }
    if !report.left_alone.is_empty() {
        let names = Text::list(report.left_alone.iter().map(|group| &group.name), usize::MAX);
        output::print(match &report.deploy.undid {
            Some(plan) => format!("plan {plan} never changed the image or template of {names}"),
            None => format!("not rolled back: {names}"),
        });
    }
}

fn canary_of<'r>(report: &'r Report, group: &GroupReport) -> Option<&'r GroupReport> {
    report.group_plans.iter().find(|it| it.is_canary && it.resources == group.resources)
}

fn names(group: &GroupReport) -> Text {
    Text::list(group.resources.iter().map(|resource| &resource.name), usize::MAX)
}

/// Always has the same three counts, so that the line is easy to find in a CI log.
fn totals(report: &Report) -> String {
    let (mut done, mut failed, mut not_started, mut unfinished) = (0, 0, 0, 0);
    for group in report.group_plans.iter().filter(|group| !group.is_canary) {
        // A group with a canary is counted once, and by its canary until the rest has started.
        let canary = canary_of(report, group);
        let outcome = match (group.outcome, canary.map(|canary| canary.outcome)) {
            (Outcome::NotStarted, Some(Outcome::Done)) => Outcome::Unfinished,
            (Outcome::NotStarted, Some(outcome)) | (outcome, _) => outcome,
        };
        let count = match outcome {
            Outcome::Done => &mut done,
            Outcome::NotStarted => &mut not_started,
            // Another process has the group, so nothing was tried.
            Outcome::Refused if group.guard == Some(GuardId::Busy) => &mut not_started,
            outcome if outcome.can_be_resumed() => &mut unfinished,
            _ => &mut failed,
        };
        *count += group.resources.len();
    }
    let unfinished = if unfinished > 0 { format!(", {unfinished} unfinished") } else { String::new() };
    // The table above has two rows for a group with a canary.
    let unit = if report.group_plans.iter().any(|group| group.is_canary) { "whole groups: " } else { "" };
    format!("{unit}{done} done, {failed} failed, {not_started} not started{unfinished}")
}
