//! Writes a plan as the command that would make it again.

use crate::plan::{GroupChange, Intent, Plan, RollOptions, SelectedBy, exact_duration};
use crate::text::quoted;

/// Groups are given by id, so that the command means the same whatever is created meanwhile. It never contains `--yes`.
pub fn command_line(plan: &Plan) -> String {
    if plan.selection == SelectedBy::Resumed {
        let verb = if plan.schedule.promotes.is_some() { "promote" } else { "resume" };
        return format!("rolltop {verb} {}", plan.id);
    }
    let whole = plan.group_plans.iter().filter(|group| !plan.schedule.is_canary(group.index));
    // A rollback of a whole plan takes its groups from that plan.
    let whole = whole.filter(|_| plan.undoes.is_none());
    let changes: Vec<&GroupChange> = whole.flat_map(|group| &group.request.changes).collect();
    let reference = |change: &GroupChange| change.to.as_ref().map(|to| to.reference().to_string());
    let first = changes.first().and_then(|first| reference(first));
    let shared = first.filter(|to| changes.iter().all(|change| reference(change).as_ref() == Some(to)));

    let mut command = CommandLine(vec!["rolltop".to_owned(), plan.intent.verb().to_owned()]);
    command.0.extend(changes.iter().map(|change| match (&plan.intent, reference(change)) {
        (Intent::Repoint { .. }, Some(to)) if shared.is_none() => format!("{}={to}", change.id),
        _ => change.id.to_string(),
    }));
    let RollOptions { batch, upgrade, paced, include_current, queue, ignore_pdb, members, canary, .. } =
        plan.intent.roll_options().cloned().unwrap_or_default();
    let options = &plan.options;
    command.option("--plan", plan.undoes.as_ref().map(|undone| &undone.id));
    command.option("--to", shared);
    command.option("--from", changes.iter().find_map(|change| change.from.as_ref()));
    command.option("--member", members);
    command.option("--canary", canary);
    command.option("--waves", &options.deploy.waves);
    command.option("--bake", options.deploy.bake.map(exact_duration));
    command.option("--verify", options.deploy.verify.as_ref().map(|verify| verify.as_typed()));
    command.option("--batch", batch);
    command.option("--upgrade", upgrade);
    if options.parallel.get() > 1 {
        command.option("--parallel", [options.parallel]);
    }
    command.option("--override", &options.overrides);
    command.option("--reason", &options.reason);
    if let Intent::Recover { finding } = &plan.intent {
        command.option("--finding", [finding]);
    }
    if let Intent::Delete { extensions, .. } = &plan.intent {
        command.option("--extension", extensions);
    }
    let switches = [
        ("--roll", matches!(plan.intent, Intent::Repoint { roll: Some(_) })),
        ("--force", matches!(plan.intent, Intent::Delete { force: true, .. })),
        ("--paced", paced),
        ("--include-current", include_current),
        ("--queue", queue),
        ("--ignore-pdb", ignore_pdb),
        ("--hold", options.deploy.hold),
        ("--detach", options.deploy.detach),
        ("--no-wait", options.no_wait),
    ];
    command.0.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned()));
    command.0.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

struct CommandLine(Vec<String>);

impl CommandLine {
    /// Adds the option once for each value.
    fn option(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        for value in values {
            self.0.extend([name.to_owned(), value.to_string()]);
        }
    }
}
