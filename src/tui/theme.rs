//! Colours and symbols. Only the terminal's own palette is used, so that dark and light themes both work.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};
use ratatui::text::Span;

use crate::fleet::{Hold, Phase, Row};
use crate::journal::PlanState;
use crate::present::Tone;
use crate::watch::Flag;

/// Turns a [`Tone`] into ratatui's styles.
pub trait ToneStyle: Sized {
    fn style(self) -> Style;

    fn span(self, text: impl ToString) -> Span<'static> {
        Span::styled(text.to_string(), self.style())
    }

    fn bold(self, text: impl ToString) -> Span<'static> {
        self.span(text).patch_style(Style::new().bold())
    }
}

impl ToneStyle for Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dim(),
            Self::Good => Style::new().green(),
            Self::Busy => Style::new().cyan(),
            Self::Warning => Style::new().yellow(),
            Self::Stalled => Style::new().magenta(),
            Self::Bad => Style::new().red(),
            Self::Key => Style::new().cyan().bold(),
        }
    }
}

pub fn symbol(phase: Phase) -> char {
    match phase {
        Phase::Failed => '✖',
        Phase::Stalled => '◆',
        Phase::Degraded => '▲',
        Phase::Halted => '■',
        Phase::Rolling => '▶',
        Phase::Pending => '○',
        Phase::Unknown => '?',
        Phase::Settled => '✔',
    }
}

/// A phase with its symbol, such as `✖ failed`.
pub fn badge(phase: Phase) -> Span<'static> {
    let text = format!("{} {phase}", symbol(phase));
    if phase.needs_attention() { Tone::from(phase).bold(text) } else { Tone::from(phase).span(text) }
}

/// Replaces the check mark of a settled group that is unverified.
pub const UNVERIFIED: char = '◎';

/// The row's phase, in the colour of its flag. Only a verified group is green or has a check mark.
pub fn row_badge(row: &Row) -> Span<'static> {
    let phase = row.phase();
    if let Some(hold) = row.hold.filter(|_| is_held(row)) {
        return hold_badge(hold);
    }
    match Flag::of(row) {
        None => badge(phase),
        Some(Flag::Unverified) => Tone::Plain.span(format!("{UNVERIFIED} {phase}")),
        Some(Flag::Down | Flag::AtRisk) => Tone::Bad.bold(format!("{} {phase}", symbol(phase))),
    }
}

/// Whether a plan's hold says more about the row than its phase does. It never hides a problem or a rollout.
pub fn is_held(row: &Row) -> bool {
    row.hold.is_some() && matches!(row.phase(), Phase::Settled | Phase::Pending)
}

pub fn hold_word(hold: Hold) -> &'static str {
    match hold {
        Hold::Queued => "queued",
        Hold::Paused => "paused",
        Hold::Baking => "baking",
        Hold::AwaitingPromotion => "held",
    }
}

pub fn hold_badge(hold: Hold) -> Span<'static> {
    let (symbol, tone) = match hold {
        Hold::Queued => ('◌', Tone::Busy),
        Hold::Baking => ('◔', Tone::Busy),
        Hold::Paused | Hold::AwaitingPromotion => ('‖', Tone::Warning),
    };
    tone.span(format!("{symbol} {}", hold_word(hold)))
}

pub fn plan_badge(state: PlanState) -> Span<'static> {
    let symbol = match state {
        PlanState::Running => '▶',
        PlanState::Baking => '◔',
        PlanState::Paused | PlanState::AwaitingPromotion => '‖',
        PlanState::Interrupted | PlanState::Stopped => '■',
        PlanState::Done => '✔',
        PlanState::Failed => '✖',
    };
    Tone::from(state).bold(format!("{symbol} {}", state.to_string().replace('-', " ")))
}

pub fn flag_label(flag: Flag) -> Span<'static> {
    if flag.needs_attention() { Tone::Bad.bold(flag) } else { Tone::Plain.span(flag) }
}

/// What the terminal can display.
#[derive(Clone, Copy, Debug, Default)]
pub struct TerminalCaps {
    pub ascii_only: bool,
    pub no_colour: bool,
}

impl TerminalCaps {
    pub fn detect(ascii: Option<bool>) -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        // Most containers set no locale, but their terminal is nearly always UTF-8.
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let is_not_utf8 =
            locale.is_some_and(|locale| !locale.to_lowercase().replace('-', "").contains("utf8"));
        Self { ascii_only: ascii.unwrap_or(is_not_utf8), no_colour: variable("NO_COLOR").is_some() }
    }

    /// Removes colour and non-ASCII characters as needed. It runs on the finished frame, so that no view can
    /// skip it.
    pub fn adapt(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if self.no_colour {
                cell.set_fg(Color::Reset);
            }
            if self.ascii_only && !cell.symbol().is_ascii() {
                cell.set_char(cell.symbol().chars().next().map_or(' ', to_ascii));
            }
        }
    }
}

fn to_ascii(symbol: char) -> char {
    match symbol {
        '─' | '–' | '—' => '-',
        '━' | '◎' => '=',
        '│' | '┃' | '‖' => '|',
        '╭' | '╮' | '╰' | '╯' | '├' | '┤' | '┏' | '┓' | '┗' | '┛' | '✔' | '◇' => '+',
        '└' => '`',
        '█' | '▇' | '▆' | '▅' | '●' | '■' => '#',
        '░' | '┄' | '·' => '.',
        '▁' | '▂' | '▃' | '▄' => '_',
        '✖' => 'X',
        '×' => 'x',
        '◆' | '▲' => '!',
        '▶' | '▸' | '→' => '>',
        '○' | '◌' => 'o',
        '◐' | '◔' | '…' => '~',
        '↑' => '^',
        '↓' => 'v',
        '•' => '*',
        ascii if ascii.is_ascii() => ascii,
        _ => '?',
    }
}
