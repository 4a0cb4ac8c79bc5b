//! Draws the searchable help page: current key bindings, symbols and filter terms.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use strum::IntoEnumIterator;
use tui_input::Input;

use super::heading;
use super::pane::{PaneText, pane};
use super::spans::{field, joined};
use crate::fleet::{Hold, Phase};
use crate::present::Tone;
use crate::text::Text;
use crate::tui::actions::{KeyAction, KeySection};
use crate::tui::app::{App, Dialog};
use crate::tui::filter::FILTER_HELP;
use crate::tui::member_status::MemberStatus;
use crate::tui::scroll::Scroll;
use crate::tui::theme::{ToneStyle, UNVERIFIED, badge, flag_label, hold_badge};
use crate::watch::Flag;

const MIN_TWO_COLUMN_WIDTH: u16 = 150;

/// A heading, and the terms under it with their meanings.
type HelpTopic = (&'static str, Vec<(Span<'static>, String)>);

pub fn draw(app: &App, query: &Input, scroll: &Scroll, area: Rect, buffer: &mut Buffer) {
    let is_typing = matches!(app.dialog, Some(Dialog::Search));
    let search = if is_typing || !query.value().is_empty() {
        [vec![Tone::Key.span("/")], field(query, "", 20, app.search_focus())].concat()
    } else {
        app.hint(KeyAction::Filter, "search")
    };
    let block = pane(joined([vec![Tone::Strong.span("Help")], search], "  "));
    let needle = query.value().trim().to_lowercase();
    let columns = if area.width >= MIN_TWO_COLUMN_WIDTH && needle.is_empty() { 2 } else { 1 };
    let column = || PaneText::within(Rect { width: area.width / columns, ..area });
    let (mut left, mut right) = (column(), column());
    for (index, (title, mut entries)) in topics(app).into_iter().enumerate() {
        entries
            .retain(|(term, meaning)| format!("{term} {meaning} {title}").to_lowercase().contains(&needle));
        let out = if columns == 2 && index >= 3 { &mut right } else { &mut left };
        if !entries.is_empty() {
            out.gap();
            out.line(heading(title));
        }
        let term_width = entries.iter().map(|(term, _)| term.width()).max().unwrap_or_default();
        for (term, meaning) in entries {
            out.prefixed(
                Span::styled(format!("  {:<term_width$}  ", term.content), term.style),
                Tone::Plain,
                meaning,
            );
        }
    }
    if left.height() == 0 {
        left.text(Tone::Faint, "No matches.");
    }
    left.beside(right).draw(block, scroll, area, buffer);
}

fn topics(app: &App) -> Vec<HelpTopic> {
    let keys = |section: KeySection| {
        let entry = |action: KeyAction| {
            let keys = Text::list(app.config.keymap.keys(action), usize::MAX).replace(", ", " ");
            let keys = if keys.is_empty() { app.key(action) } else { keys };
            match app.why_unsupported(action) {
                Some(why) => (Tone::Faint.span(keys), why),
                None => (Tone::Key.span(keys), action.spec().help.to_owned()),
            }
        };
        (section.title(), KeyAction::iter().filter(|action| action.section() == section).map(entry).collect())
    };
    let phases = Phase::iter().map(|phase| (badge(phase), meaning(phase).to_owned()));
    let flags = Flag::iter().map(|flag| (flag_label(flag), flag_meaning(flag)));
    let holds = [
        (Hold::Queued, "A running plan will come to it"),
        (Hold::Baking, "Its deploy is watching the health of a wave"),
        (Hold::AwaitingPromotion, "Its deploy is awaiting promotion"),
        (Hold::Paused, "Its plan is paused"),
    ];
    let holds = holds.map(|(hold, meaning)| (hold_badge(hold), meaning.to_owned()));
    let members = MemberStatus::iter()
        .map(MemberStatus::appearance)
        .map(|(symbol, tone, text)| (tone.span(symbol), text.to_owned()));
    let mut topics: Vec<HelpTopic> = KeySection::iter().map(keys).collect();
    topics.push((
        "Filter: every term must match",
        FILTER_HELP.iter().map(|&(term, meaning)| (Tone::Busy.span(term), meaning.to_owned())).collect(),
    ));
    topics.extend([
        ("Phases, worst first", phases.chain(flags).chain(holds).collect()),
        ("Instances", members.collect()),
    ]);
    topics
}

fn meaning(phase: Phase) -> &'static str {
    match phase {
        Phase::Failed => "The last rollout failed",
        Phase::Stalled => "Rolling, with no progress for too long",
        Phase::Degraded => "Instances are unhealthy or missing",
        Phase::Halted => "The last rollout was stopped part way",
        Phase::Rolling => "Instances are being updated",
        Phase::Pending => "Instances are outdated, or are still starting",
        Phase::Unknown => "Not loaded yet, three refreshes missed, or an unrecognised state",
        Phase::Settled => "Idle at its desired size, with no instance outdated or unhealthy",
    }
}

fn flag_meaning(flag: Flag) -> String {
    match flag {
        Flag::Down => "It should be serving, but has no healthy instance. These sort first".into(),
        Flag::AtRisk => "Rolling, and an updated instance is unhealthy".into(),
        Flag::Unverified => {
            format!("{UNVERIFIED} Settled, but its health or version is not confirmed, or its data is old")
        }
    }
}
