//! Draws the explain page: the prompt for an error, or its explanation.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::pane::{PaneText, pane};
use crate::engine::Explanation;
use crate::present::explanation::{self, Lookup};
use crate::present::{Block, Tone};
use crate::text::Text;
use crate::tui::actions::KeyAction;
use crate::tui::app::App;
use crate::tui::explain_page::{ExplainPage, ExplainState};
use crate::tui::scroll::Scroll;
use crate::tui::theme::ToneStyle;

/// A log can contain thousands of errors. `rolltop explain` prints all of them.
const MAX_EXPLANATIONS: usize = 50;
const MAX_TYPED_LINES: usize = 8;

pub fn draw(app: &App, page: &ExplainPage, scroll: &Scroll, area: Rect, buffer: &mut Buffer) {
    let mut out = PaneText::within(area);
    if page.is_fixed {
        out.field("result", Tone::Strong, ["The fix is done. Run the deploy again."]);
        out.gap();
    }
    match &page.state {
        ExplainState::Typing { text, .. } => write_prompt(&mut out, app, text),
        ExplainState::Parsing => out.text(Tone::Faint, "Parsing the text…"),
        ExplainState::Invalid(error) => out.text(Tone::Bad, error),
        ExplainState::Checking(all) => write_explanations(&mut out, app, all, Lookup::InProgress),
        ExplainState::Checked(all) => write_explanations(&mut out, app, all, Lookup::Finished),
    }
    out.draw(pane(Tone::Strong.span("Explain")), scroll, area, buffer);
}

fn write_prompt(out: &mut PaneText, app: &App, typed: &str) {
    out.text(Tone::Strong, "Paste the error, or the whole log.");
    out.text(
        Tone::Plain,
        "Terraform, Pulumi, az, gcloud and aws output all work as copied. Nothing is written.",
    );
    out.gap();
    let example = app.config.demo.as_ref().and_then(|demo| demo.error.as_deref());
    if typed.is_empty()
        && let Some(example) = example
    {
        out.line(app.hint(KeyAction::Accept, "pastes this scenario's error:"));
        for line in example.lines() {
            out.prefixed("  ".into(), Tone::Faint, Text::new(line));
        }
        return;
    }
    let last_lines: Vec<_> = typed.split('\n').rev().take(MAX_TYPED_LINES).collect();
    for line in last_lines.into_iter().rev() {
        out.prefixed(Tone::Key.span("> "), Tone::Plain, Text::new(line));
    }
}

fn write_explanations(out: &mut PaneText, app: &App, explanations: &[Explanation], lookup: Lookup) {
    if explanations.is_empty() {
        out.text(Tone::Plain, "The paste was empty. Paste an error or a whole log.");
    }
    let has_fix = !app.recoveries().is_empty();
    for explained in explanations.iter().take(MAX_EXPLANATIONS) {
        let blocks = explanation::blocks(explained, lookup).into_iter();
        out.blocks(app, blocks.filter(|block| has_fix || !matches!(block, Block::Fix(_))));
        out.gap();
    }
    let hidden = explanations.len().saturating_sub(MAX_EXPLANATIONS);
    if hidden > 0 {
        out.text(Tone::Warning, format!("{hidden} more. Run `rolltop explain` to see them all."));
    }
}
