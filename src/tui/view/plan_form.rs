//! Lays out the lower part of the plan dialog: its options and the confirmation prompt.

use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::dialogs::{confirm_hints, delay_notice};
use super::pane::PaneText;
use super::plan_targets;
use super::spans::{Focus, field};
use crate::plan::{Plan, Question};
use crate::present::Tone;
use crate::text::truncate_middle;
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::form_field::{FieldValue, FormField, describe_hint};
use crate::tui::plan_dialog::{PlanContent, PlanDialog};
use crate::tui::theme::ToneStyle;

pub fn layout(app: &App, dialog: &PlanDialog, area: Rect) -> PaneText {
    let mut out = PaneText::within(area);
    let (fields, width) = (dialog.form.fields(), out.width);
    if fields.contains(&FormField::Target) {
        plan_targets::write(&mut out, app, dialog, area.height);
    }
    // The options of a deploy start a line of their own.
    let options: Vec<_> = fields.into_iter().filter(|field| !field.is_target()).collect();
    let is_on_same_line = |one: &FormField, next: &FormField| {
        one.is_deploy_option() == next.is_deploy_option()
            || matches!(next, FormField::Override(_) | FormField::Reason)
    };
    for line in options.chunk_by(is_on_same_line) {
        out.parts(line.iter().map(|field| option(dialog, *field, &field.label(), width)), " ");
    }
    if area.height > 24 {
        out.gap();
    }
    write_question(&mut out, app, dialog);
    out
}

pub fn option(dialog: &PlanDialog, which: FormField, label: &str, room: usize) -> Vec<Span<'static>> {
    let focus = if dialog.focus == Some(which) { Focus::Focused } else { Focus::Unfocused };
    let (pointer, tone) = if focus == Focus::Focused { ("▸", Tone::Key) } else { (" ", Tone::Plain) };
    let mut spans = vec![tone.span(pointer)];
    match dialog.form.value(which) {
        FieldValue::Switch(is_on) => {
            spans.push(tone.span(format!("[{}] {label}", if is_on { 'x' } else { ' ' })))
        }
        FieldValue::Chosen(chosen) => {
            let unset = if which == FormField::Upgrade { "no" } else { "?" };
            spans.push(
                tone.span(truncate_middle(
                    &format!("{label} <{}>", chosen.as_deref().unwrap_or(unset)),
                    room,
                )),
            )
        }
        FieldValue::Typed { input, placeholder } => {
            let width = match which {
                FormField::Target | FormField::GroupTarget(_) => room,
                FormField::Batch | FormField::Parallel | FormField::Canary | FormField::Bake => 5,
                FormField::Waves => 11,
                FormField::Verify => 12.max(room.saturating_sub(78)).min(48),
                _ => 20,
            };
            spans.push(tone.span(format!("{label} [")));
            spans.extend(field(input, placeholder, width.min(room.saturating_sub(label.width() + 4)), focus));
            spans.push(tone.span("]"));
        }
    }
    spans
}

fn write_question(out: &mut PaneText, app: &App, dialog: &PlanDialog) {
    if let Some(input_error) = &dialog.input_error {
        out.text(Tone::Bad, input_error);
    }
    let close = app.hint(KeyAction::Close, "close");
    let replan = app.hint(KeyAction::Accept, "plan again");
    match (dialog.focus, dialog.question(), dialog.plan()) {
        (Some(focus), ..) => {
            let mut hints = match dialog.form.value(focus) {
                FieldValue::Typed { .. } if plan_targets::has_choices(dialog, focus) => {
                    vec![app.hint(KeyAction::Next, "pick")]
                }
                FieldValue::Typed { .. }
                    if focus == FormField::Target && dialog.form.targets.is_per_group() =>
                {
                    vec![app.hint(KeyAction::Next, "one for each group")]
                }
                FieldValue::Typed { .. } => Vec::new(),
                FieldValue::Switch(_) | FieldValue::Chosen(_) => {
                    vec![vec![Tone::Key.span("space"), " toggle".into()]]
                }
            };
            let is_complete = dialog.form.missing_target().is_none();
            hints.push(app.hint(KeyAction::Accept, if is_complete { "review" } else { "next" }));
            hints.extend(focus.help().map(|help| vec![Tone::Faint.span(help)]));
            if !dialog.is_current() && focus.help().is_none() {
                hints.push(vec![Tone::Faint.span("planning…")]);
            }
            out.parts(hints, " · ");
        }
        _ if !dialog.is_current() => out.text(Tone::Faint, "Planning from the current state…"),
        (None, Some(_), _) if !dialog.delay.has_elapsed() => out.line(delay_notice(dialog.delay)),
        (None, Some(Question::Yes), _) => out.parts(confirm_hints(app, "confirm"), " · "),
        (None, Some(question), _) => {
            let expected = question.expected().unwrap_or_default();
            let what = if matches!(question, Question::Count(_)) { " (the number of groups)" } else { "" };
            let answer = field(&dialog.answer, "", (expected.width() + 4).min(out.width), Focus::Focused);
            let prompt = [
                vec!["Type ".into(), Tone::Key.span(expected), what.into()],
                vec![format!("and {} to confirm:", app.key(KeyAction::Accept)).into()],
                answer,
            ];
            if dialog.awaits_enter {
                let enter = app.key(KeyAction::Accept);
                out.text(
                    Tone::Warning,
                    format!("That arrived all at once, like a paste. Press {enter} again."),
                );
            }
            out.parts(prompt, " ");
        }
        (None, None, Some(plan)) if plan.blocking_violations().next().is_some() => {
            let mut parts = vec![vec![Tone::Bad.bold("A guard refuses this plan.")]];
            parts.extend(suggestion(app, dialog, plan));
            parts.push(replan);
            out.parts(parts, "  ");
        }
        (None, None, Some(_)) => out.parts([vec![Tone::Strong.span("Nothing to do.")], close], "  "),
        _ if matches!(&dialog.content, PlanContent::Record(record) if record.refusal().is_some()) => out
            .parts(
                [vec![Tone::Bad.bold("A guard refuses this.")], app.hint(KeyAction::Accept, "try again")],
                "  ",
            ),
        (None, None, None) => out.parts([vec!["There is no plan.".into()], replan], "  "),
    }
}

/// Says how to get past the first violation. If the form has a field for that, it includes the key that goes there.
fn suggestion(app: &App, dialog: &PlanDialog, plan: &Plan) -> Option<Vec<Span<'static>>> {
    let hint = plan.blocking_violations().next()?.hint;
    match (dialog.suggested_field(), hint) {
        (Some(field @ (FormField::Override(_) | FormField::Keep)), _) => {
            Some(app.hint(KeyAction::NextField, &field.label()))
        }
        (Some(_), Some(hint)) => Some(app.hint(KeyAction::NextField, &describe_hint(hint))),
        (None, Some(hint)) => Some(vec![format!("To continue, {}.", describe_hint(hint)).into()]),
        (_, None) => None,
    }
}
