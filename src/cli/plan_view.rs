//! A plan, laid out to be read in seconds: who, what is at stake, the steps, and then the small print.

use super::json::undo;
use super::output::{Sheet, Tone};
use crate::fleet::{GuardLevel, Text, counted};
use crate::plan::{Effect, Plan, Step, Turn};

/// More steps than this are cut short in the middle, unless the requests are wanted.
const MOST_STEPS: usize = 12;
/// With more turns than this, each shows only what sets it apart.
const MOST_IN_FULL: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Steps,
    Requests,
}

pub fn write(sheet: &mut Sheet, plan: &Plan, detail: Detail) {
    let order = match (plan.turns.len(), plan.options.parallel.get()) {
        (0 | 1, _) => String::new(),
        _ if plan.intent == crate::plan::Intent::Cancel => format!(" ({}, all at once)", groups(plan)),
        (_, at_once) => format!(" ({}, {at_once} at a time; the first failure stops the rest)", groups(plan)),
    };
    sheet.heading(format!("{}{order}", sheet.ink.paint(Tone::Strong, format!("Plan: {}", plan.title()))));
    let is_brief = detail == Detail::Steps && plan.turns.len() > MOST_IN_FULL;
    for turn in &plan.turns {
        if is_brief {
            sheet.line(heading(sheet, turn));
        } else {
            sheet.heading(heading(sheet, turn));
        }
        stakes(sheet, turn);
        if !is_brief {
            steps(sheet, turn.steps(), detail);
            small_print(sheet, plan, std::slice::from_ref(turn));
        }
    }
    if is_brief {
        sheet.heading(sheet.ink.paint(Tone::Strong, "Across them all (--dry-run shows every step)"));
        small_print(sheet, plan, &plan.turns);
    }
}

fn groups(plan: &Plan) -> String {
    counted(plan.subjects().count(), "group")
}

fn heading(sheet: &Sheet, turn: &Turn) -> String {
    let subjects = &turn.draft.subjects;
    let names = Text::list(subjects.iter().map(|subject| &subject.name), usize::MAX);
    let level = match turn.policy.level {
        level @ GuardLevel::Production => sheet.ink.paint(Tone::Wary, level),
        level => level.to_string(),
    };
    let account = subjects.first().map(|subject| format!(", {}", subject.account)).unwrap_or_default();
    let identity = turn.identity.as_ref().map(|who| format!(", as {who}")).unwrap_or_default();
    format!("{}  {} ({level}){account}{identity}", sheet.ink.paint(Tone::Strong, names), turn.source)
}

fn stakes(sheet: &mut Sheet, turn: &Turn) {
    let is_one = turn.draft.groups.len() <= 1;
    let about = |name: &Text, text: String| if is_one { text } else { format!("{name}: {text}") };
    let retargets = turn.steps().iter().flat_map(|step| &step.retargets).map(|retarget| {
        let name = turn.draft.groups.iter().find(|group| group.id == retarget.group).map(|group| &group.name);
        let from = retarget.from.as_ref().map_or("?", |from| &from.label);
        about(name.unwrap_or(&Text::of(&retarget.group)), format!("{from} -> {}", retarget.to.label))
    });
    sheet.field(Tone::Faint, "target", retargets);

    let mut impact: Vec<_> =
        turn.blast_radius().iter().map(|radius| about(&radius.group, radius.to_string())).collect();
    let deleted = turn.steps().iter().filter(|step| step.deletes.is_some());
    impact.extend(deleted.map(|step| step.summary.to_string()));
    impact.extend(turn.is_queued().then(|| "waits for the running rollout, then starts".into()));
    match turn.effect() {
        Effect::Nothing => sheet.field(Tone::Faint, "impact", ["nothing to change"]),
        Effect::Changes => sheet.field(Tone::Faint, "impact", ["replaces no member"]),
        Effect::Replaces => sheet.field(Tone::Wary, "impact", impact),
        Effect::Deletes => sheet.field(Tone::Bad, "impact", impact),
    }
    sheet.field(Tone::Faint, "note", &turn.draft.notes);
}

fn steps(sheet: &mut Sheet, steps: &[Step], detail: Detail) {
    let hidden = match detail {
        Detail::Steps if steps.len() > MOST_STEPS => MOST_STEPS - 4..steps.len() - 3,
        _ => 0..0,
    };
    for (index, step) in steps.iter().enumerate() {
        if hidden.contains(&index) {
            if index == hidden.start {
                sheet.field(Tone::Faint, "", [format!("... {} more", hidden.len())]);
            }
            continue;
        }
        let tone = if step.is_write() { Tone::Strong } else { Tone::Faint };
        sheet.field(tone, &format!("{} {}", index + 1, step.kind), [&step.summary]);
        if let Some(preview) = step.preview.as_ref().filter(|_| detail == Detail::Requests) {
            sheet.verbatim("", format!("{} {}", preview.method, preview.url));
            let body = preview.body.iter().map(|body| format!("{body:#}")).collect::<String>();
            for line in body.lines() {
                let content = line.trim_start();
                sheet.verbatim(
                    "",
                    format!("{}{}", " ".repeat(line.len() - content.len()), Text::new(content)),
                );
            }
        }
    }
}

fn small_print(sheet: &mut Sheet, plan: &Plan, turns: &[Turn]) {
    let gather = |texts: &dyn Fn(&Turn) -> Vec<Text>| {
        let mut distinct: Vec<(Text, Vec<Text>)> = Vec::new();
        for (text, turn) in
            turns.iter().flat_map(|turn| texts(turn).into_iter().map(move |text| (text, turn)))
        {
            match distinct.iter_mut().find(|(known, _)| *known == text) {
                Some((_, whom)) => whom.push(turn.title()),
                None => distinct.push((text, vec![turn.title()])),
            }
        }
        let line = |(text, whom): (Text, Vec<Text>)| match whom.len() < turns.len() {
            true => format!("{text} ({})", Text::list(whom, 3)),
            false => text.to_string(),
        };
        distinct.into_iter().map(line).collect::<Vec<_>>()
    };
    sheet.field(Tone::Faint, "leaves", gather(&|turn| turn.draft.leaves.clone()));
    if let [turn] = turns {
        sheet.field(Tone::Faint, "undo", undo(&turn.draft.undo));
    } else {
        let is_final = |turn: &Turn| matches!(turn.draft.undo, crate::plan::Undo::Impossible(_));
        let final_ones =
            gather(&|turn| undo(&turn.draft.undo).filter(|_| is_final(turn)).into_iter().collect());
        sheet.field(Tone::Wary, "undo", final_ones);
    }
    let drift = |turn: &Turn| match turn.draft.drift.as_slice() {
        [] => Vec::new(),
        fields => {
            vec![format!("the next Terraform or Pulumi run sets back {}", Text::list(fields, 12)).into()]
        }
    };
    sheet.field(Tone::Faint, "drift", gather(&drift));
    sheet.field(Tone::Wary, "warning", gather(&|turn| plan.warnings(turn)));
}
