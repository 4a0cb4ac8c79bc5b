//! Lays out the plan dialog's fields for images or templates, with the choices for the focused one.

use indexmap::IndexSet;
use unicode_width::UnicodeWidthStr;

use super::holder::short_reference;
use super::pane::PaneText;
use super::plan_form::option;
use crate::fleet::{TargetChoice, ago};
use crate::present::Tone;
use crate::present::row::reference_forms;
use crate::text::{Text, truncate, truncate_middle};
use crate::tui::app::App;
use crate::tui::form_field::{FieldValue, FormField};
use crate::tui::form_targets::FormTargets;
use crate::tui::plan_dialog::PlanDialog;
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;

const MAX_REFERENCES: usize = 6;

/// `height` is that of the whole dialog.
pub fn write(out: &mut PaneText, app: &App, dialog: &PlanDialog, height: u16) {
    let targets = &dialog.form.targets;
    let room = usize::from(height / 4).max(1);
    if !targets.is_per_group() {
        out.line(option(dialog, FormField::Target, "to", out.width));
        return write_choices(out, app, dialog, FormField::Target, room);
    }
    if !dialog.focus.is_some_and(FormField::is_target) {
        return write_compact(out, targets);
    }
    let focused = if let Some(FormField::GroupTarget(position)) = dialog.focus { position } else { 0 };
    let window = Scroll::default().window_around(focused + 1, targets.groups.len(), room.max(2));
    let digits = targets.groups.len().to_string().len();
    let names =
        targets.groups.iter().map(|group| group.name.width()).max().unwrap_or(0).clamp(3, out.width / 3);
    let label = |number: &str, name: &str| {
        let name = truncate_middle(name, names);
        format!("{number:>digits$} {name}{}", " ".repeat(names.saturating_sub(name.width())))
    };
    out.line(option(dialog, FormField::Target, &label("", "all"), out.width));
    for (position, group) in targets.groups.iter().enumerate().skip(window.start).take(window.len()) {
        let field = FormField::GroupTarget(position);
        out.line(option(dialog, field, &label(&(position + 1).to_string(), &group.name), out.width));
        write_choices(out, app, dialog, field, room.saturating_sub(2).max(1));
    }
    if window.end < targets.groups.len() {
        out.line(Tone::Faint.span(format!("   … {} more", targets.groups.len() - window.end)));
    }
}

/// Leaves the room to the plan, but keeps the images in sight of the prompt, since the plan can scroll.
fn write_compact(out: &mut PaneText, targets: &FormTargets) {
    let references = (0..targets.groups.len()).map(|position| targets.reference(position));
    let references: IndexSet<_> =
        references.map(|it| it.map_or("the last good version", short_reference)).collect();
    let text = truncate(&Text::list(references, MAX_REFERENCES), out.width.saturating_sub(4));
    out.line(vec![" to ".into(), Tone::Strong.span(text)]);
}

/// The choices that match the field's text, and the position of the one that it holds.
fn choices(dialog: &PlanDialog, field: FormField) -> Option<(Vec<&TargetChoice>, Option<usize>)> {
    let FieldValue::Typed { input, .. } = dialog.form.value(field) else { return None };
    let key = &dialog.form.targets.group_of(field)?.key;
    Some((dialog.choices.matching(key, input)?, dialog.choices.chosen(key, input)))
}

pub fn has_choices(dialog: &PlanDialog, field: FormField) -> bool {
    choices(dialog, field).is_some_and(|(choices, _)| !choices.is_empty())
}

fn write_choices(out: &mut PaneText, app: &App, dialog: &PlanDialog, field: FormField, room: usize) {
    let Some(target) = dialog.form.targets.group_of(field).filter(|_| dialog.focus == Some(field)) else {
        return;
    };
    let (choices, chosen) = choices(dialog, field).unwrap_or_default();
    let window = Scroll::default().window_around(chosen.unwrap_or(0), choices.len(), room);
    let current = target.group.as_ref().and_then(|group| group.target.as_ref());
    for (position, choice) in choices.iter().enumerate().skip(window.start).take(window.len()) {
        let (pointer, tone) =
            if chosen == Some(position) { ("  ▸ ", Tone::Key) } else { ("    ", Tone::Plain) };
        let mut suffix =
            choice.created_at.map(|at| format!("  created {}", ago(at, app.now.wall))).unwrap_or_default();
        if current.is_some_and(|current| current.is_same(&choice.target)) {
            suffix += "  (current)";
        }
        if position + 1 == window.end && window.end < choices.len() {
            suffix += &format!("  … {} more", choices.len() - window.end);
        }
        out.line(vec![tone.span(pointer), tone.span(&choice.target.label), Tone::Faint.span(suffix)]);
    }
    if let Some(group) = &target.group {
        let mut text = format!(
            "    {} {}",
            if choices.is_empty() { "Type" } else { "Or type" },
            reference_forms(group.kind)
        );
        if let Some(current) = current.filter(|_| choices.is_empty()) {
            text += &format!(". It uses {}", current.label);
        }
        out.line(Tone::Faint.span(truncate(&text, out.width)));
    }
}
