//! Draws the plan dialog: the plan in a scrolling pane, with the form and the prompt below it.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Borders, Padding, Widget};

use super::dialogs::{clear_dialog_area, dialog_width};
use super::pane::{PaneText, pane};
use super::{deploy, plan_form};
use crate::journal::Message;
use crate::plan::Impact;
use crate::present::{self, Arrow, Tone};
use crate::text::{Text, truncate};
use crate::tui::app::App;
use crate::tui::plan_dialog::{PlanContent, PlanDialog};
use crate::tui::record::Record;
use crate::tui::scroll::{Motion, Scroll};
use crate::tui::theme::ToneStyle;

const MAX_WIDTH: u16 = 120;

pub fn draw(app: &App, dialog: &PlanDialog, bounds: Rect, buffer: &mut Buffer) {
    let width = dialog_width(bounds, MAX_WIDTH);
    let mut body = PaneText::within(Rect { width, ..bounds });
    if let Some(note) = &dialog.note {
        body.text(Tone::Warning, note);
    }
    let (mut title, mut tone) = (dialog.form.title(), Tone::Busy);
    match &dialog.content {
        PlanContent::Plan(plan) => {
            title = plan.title().to_string();
            if plan.impact() > Impact::Changes {
                tone = plan.impact().into();
            }
            body.blocks(app, present::plan::review(plan, dialog.detail, Arrow::Unicode));
        }
        PlanContent::Record(record) => {
            body.field("refused", Tone::Bad, record.refusal());
            body.text(Tone::Strong, record.question());
            if let Record::Message(message) = record {
                deploy::write_state(&mut body, app, &message.plan);
                let cloud_paced = message.plan.parts.iter().filter(|part| part.is_cloud_paced);
                let names = Text::list(cloud_paced.map(|part| &part.resource.name), 5);
                if message.message == Message::Pause && !names.is_empty() {
                    body.text(
                        Tone::Warning,
                        format!("The cloud paces the rollout of {names}, which goes on."),
                    );
                }
            }
        }
        PlanContent::Problem(problem) => body.text(Tone::Warning, problem),
        PlanContent::Empty if dialog.is_current() && dialog.form.targets.is_per_group() => {
            body.text(Tone::Plain, "Enter an image or template for each group, or one for all.")
        }
        PlanContent::Empty if dialog.is_current() => {
            body.text(Tone::Plain, "Enter the image or template to use.")
        }
        PlanContent::Empty => body.text(Tone::Faint, "Fetching the current state…"),
    }
    let form = plan_form::layout(app, dialog, Rect { width, ..bounds });
    let form_height = (form.height() + 2).min(bounds.height.saturating_sub(3));
    let area = clear_dialog_area(bounds, width, body.height().saturating_add(form_height + 1), buffer);
    let upper = Rect { height: area.height - form_height + 1, ..area };
    let lower = Rect { y: upper.bottom(), height: form_height - 1, ..area };

    let title = Tone::Strong.span(truncate(&format!("Plan: {title}"), usize::from(width).saturating_sub(6)));
    let block = pane(title).border_style(tone.style());
    let inner = block.inner(upper);
    body.draw(block, &dialog.scroll, upper, buffer);
    if !dialog.is_current() {
        buffer.set_style(inner, Style::reset().dim());
    }
    for (x, joint) in [(area.left(), "├"), (area.right() - 1, "┤")] {
        Line::from(tone.span(joint)).render(Rect { x, y: upper.bottom() - 1, width: 1, height: 1 }, buffer);
    }
    let sides = Block::new().borders(Borders::ALL - Borders::TOP).border_style(tone.style());
    let sides = sides.border_type(BorderType::Rounded).padding(Padding::horizontal(1));
    // The prompt is the form's last line and must never be cut off, so scroll to the bottom.
    let end = Scroll::default();
    end.scroll_by(Motion::Bottom);
    form.draw(sides, &end, lower, buffer);
}
