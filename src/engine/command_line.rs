//! A plan as the command that would make it again.

use crate::plan::{Aim, Intent, Plan, RollOptions, Selection};

/// Targets go by their ids, so that it means the same whatever is created meanwhile. It never holds `--yes`.
pub fn command_line(plan: &Plan) -> String {
    if plan.selection == Selection::Resumed {
        return format!("rolltop resume {}", plan.id);
    }
    let aims: Vec<&Aim> = plan.turns.iter().flat_map(|turn| &turn.order.aims).collect();
    let reference = |aim: &Aim| aim.to.as_ref().map(|to| to.reference().to_string());
    let shared = aims
        .first()
        .and_then(|first| reference(first))
        .filter(|to| aims.iter().all(|aim| reference(aim).as_ref() == Some(to)));
    let mut words = vec!["rolltop".to_owned(), plan.intent.verb().to_owned()];
    words.extend(aims.iter().map(|aim| match (&plan.intent, reference(aim)) {
        (Intent::Repoint { .. }, Some(to)) if shared.is_none() => format!("{}={to}", aim.id),
        _ => aim.id.to_string(),
    }));
    let mut flag = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]))
    };
    flag("--to", shared);
    flag("--from", aims.iter().find_map(|aim| aim.from.as_ref()).map(ToString::to_string));
    let (roll, options) = (plan.intent.roll_options().cloned().unwrap_or_default(), &plan.options);
    flag("--batch", roll.batch.map(|batch| batch.to_string()));
    flag("--upgrade", roll.upgrade.map(|upgrade| upgrade.to_string()));
    flag("--parallel", (options.parallel.get() > 1).then(|| options.parallel.to_string()));
    options.overrides.iter().for_each(|guard| flag("--override", Some(guard.to_string())));
    flag("--reason", options.reason.as_ref().map(ToString::to_string));
    match &plan.intent {
        Intent::Recover { finding } => flag("--finding", Some(finding.to_string())),
        Intent::Delete { extensions, .. } => {
            extensions.iter().for_each(|name| flag("--extension", Some(name.to_string())))
        }
        _ => {}
    }
    let RollOptions { paced, include_current, queue, ignore_pdb, .. } = roll;
    let switches = [
        ("--roll", matches!(plan.intent, Intent::Repoint { roll: Some(_) })),
        ("--force", matches!(plan.intent, Intent::Delete { force: true, .. })),
        ("--paced", paced),
        ("--include-current", include_current),
        ("--queue", queue),
        ("--ignore-pdb", ignore_pdb),
        ("--no-wait", options.no_wait),
    ];
    words.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned()));
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// Safe to paste into a POSIX shell. Quoting fails only on a NUL, which no `Text` holds.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
