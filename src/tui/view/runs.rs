//! Draws the steps of the plans that this console runs, and the status pane that follows the latest one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::pane::{PaneText, pane};
use super::spans::joined;
use crate::exec::Verdict;
use crate::fleet::{elapsed, format_duration};
use crate::present::Tone;
use crate::present::progress::GroupProgress;
use crate::present::row::unverified;
use crate::present::run as present;
use crate::text::truncate;
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::form_field::describe_hint;
use crate::tui::runs::Run;
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;

/// The laid-out status pane. The screen's layout needs its height before it can be drawn.
pub struct StatusPane {
    title: Line<'static>,
    body: PaneText,
    max_lines: u16,
}

impl StatusPane {
    pub fn height(&self) -> u16 {
        self.body.height().min(self.max_lines) + 2
    }

    pub fn draw(self, area: Rect, buffer: &mut Buffer) {
        self.body.draw_top(pane(self.title), area, buffer);
    }
}

pub fn status_pane(app: &App, screen: Rect) -> Option<StatusPane> {
    if app.is_on_plan_page() {
        return None;
    }
    let mut runs: Vec<_> = app.runs.in_status_pane(app.now.wall).collect();
    // A failed plan comes first, so that a newer plan cannot hide it.
    runs.sort_by_key(|run| run.report().is_none_or(|report| report.verdict() == Verdict::Done));
    let (run, others) = runs.split_first()?;
    let max_lines = (screen.height / 8).max(1);
    let mut body = PaneText::within(screen);
    if let Some((outcome, why)) = run.report().and_then(|report| report.deploy.ended_by.as_ref()) {
        body.text((*outcome).into(), why);
    }
    match run.progress.groups.as_slice() {
        [group] if group.report.is_some() => write_result(&mut body, app, group),
        [group] => write_current_steps(&mut body, group, max_lines),
        groups => {
            body.blocks(app, [present::tally(&run.progress)]);
            for group in groups.iter().filter(|group| group.is_in_progress() || group.has_failed()) {
                write_group_line(&mut body, group);
            }
        }
    }
    body.blocks(app, present::left_alone(&run.progress));
    let more =
        if others.is_empty() { "details".into() } else { format!("details, and {} more", others.len()) };
    let title = joined([title(app, run).spans, app.hint(KeyAction::Plans, &more)], "  ");
    Some(StatusPane { title, body, max_lines })
}

pub fn badge(run: &Run) -> Span<'static> {
    let unverified = unverified(&run.progress.unverified());
    let (tone, state) = match run.report().map(|report| report.verdict()) {
        None => (Tone::Busy, "▶ running"),
        Some(Verdict::Done) if run.report().is_some_and(|report| report.deploy.held_after.is_some()) => {
            (Tone::Warning, "‖ awaiting promotion")
        }
        Some(Verdict::Done) => (if unverified.is_some() { Tone::Plain } else { Tone::Good }, "✔ done"),
        Some(Verdict::Interrupted) => (Tone::Warning, "■ interrupted"),
        Some(Verdict::Refused) => (Tone::Bad, "✖ refused"),
        Some(Verdict::TimedOut) => (Tone::Bad, "✖ timed out"),
        Some(Verdict::RolloutFailed) if run.was_stopped() => (Tone::Warning, "■ cancelled"),
        Some(Verdict::RolloutFailed) => (Tone::Bad, "✖ rollout failed"),
        Some(Verdict::Failed) => (Tone::Bad, "✖ failed"),
    };
    tone.bold(state)
}

fn title(app: &App, run: &Run) -> Line<'static> {
    let mut state = vec![badge(run)];
    state.extend(unverified(&run.progress.unverified()).map(|text| format!(", {text}").into()));
    let title = truncate(&run.title, usize::from(app.size.width).saturating_sub(44).max(16));
    let duration = format_duration(elapsed(run.started_at, run.ended_at.unwrap_or(app.now.wall)));
    joined([vec![Tone::Strong.span(title)], state, vec![Tone::Faint.span(duration)]], "  ")
}

/// Writes the steps around the current one, each cut to one line. The next step is included if there is room.
pub fn write_current_steps(out: &mut PaneText, group: &GroupProgress, max_lines: u16) {
    out.field("waiting", Tone::Warning, &group.waiting);
    let room = usize::from(max_lines.saturating_sub(out.height()));
    let last_shown = group.current_step().unwrap_or(0) + usize::from(room > 2);
    let window = Scroll::default().window_around(last_shown, group.steps.len(), room);
    for (symbol, step) in present::steps(group).into_iter().skip(window.start).take(window.len()) {
        let text = truncate(&step.text, out.width.saturating_sub(2));
        out.line(vec![symbol.tone.span(symbol.text + " "), step.tone.span(text)]);
    }
}

fn write_group_line(out: &mut PaneText, group: &GroupProgress) {
    let state = present::state(group);
    let mut line = Line::from(vec![
        Tone::Strong.span(&group.title),
        "  ".into(),
        state.tone.span(state.text),
        "  ".into(),
    ]);
    let activity = present::activity(group).unwrap_or_default();
    line.push_span(truncate(&activity, out.width.saturating_sub(line.width())));
    out.line(line);
}

pub fn write_run(out: &mut PaneText, app: &App, run: &Run) {
    match run.progress.groups.as_slice() {
        [group] => write_group(out, app, group),
        groups => {
            out.blocks(app, [present::tally(&run.progress)]);
            for group in groups {
                write_group_line(out, group);
                if group.is_in_progress() || group.has_failed() || !group.warnings.is_empty() {
                    write_group(out, app, group);
                }
            }
        }
    }
    out.blocks(app, present::left_alone(&run.progress));
    out.field("command", Tone::Faint, [&run.command]);
}

pub fn write_result(out: &mut PaneText, app: &App, group: &GroupProgress) {
    out.blocks(app, present::result(group));
    write_hint(out, group);
}

pub fn write_group(out: &mut PaneText, app: &App, group: &GroupProgress) {
    out.blocks(app, present::group(group));
    write_hint(out, group);
}

/// A guard can refuse a group after the plan has started, and its hint then applies to the next plan.
fn write_hint(out: &mut PaneText, group: &GroupProgress) {
    if let Some(hint) = group.report.as_ref().and_then(|report| report.hint) {
        out.field("next", Tone::Plain, [format!("Plan again, and {}.", describe_hint(hint))]);
    }
}
