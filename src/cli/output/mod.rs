//! Prints results to stdout and messages to stderr. A closed stream never stops a running plan.
//!
//! Text is always styled, and `anstream` removes the styles where a stream does not take them.

mod blocks;
mod table;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use jiff::ZonedDateTime;
use serde::Serialize;

use crate::present::{Styled, Tone};
pub use blocks::render;
pub use table::Table;

const JSON_VERSION: u32 = 1;
const MIN_WIDTH: usize = 40;

static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// The first error in printing a result, if there was one.
pub fn stdout_error() -> Option<&'static io::Error> {
    STDOUT_ERROR.get()
}

fn record_error(result: io::Result<()>) {
    if let Err(error) = result {
        STDOUT_ERROR.get_or_init(|| error);
    }
}

fn write_and_flush(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}

/// Prints a line to stdout.
pub fn print(text: impl Display) {
    record_error(write_and_flush(anstream::stdout().lock(), format!("{text}\n").as_bytes()));
}

/// Prints bytes to stdout exactly as they are.
pub fn print_bytes(bytes: &[u8]) {
    record_error(write_and_flush(io::stdout().lock(), bytes));
}

/// Prints a line to stderr.
pub fn eprint(text: impl Display) {
    // If stderr is closed, there is nowhere left to report that.
    write_and_flush(anstream::stderr().lock(), format!("{text}\n").as_bytes()).ok();
}

pub fn warn(text: impl Display) {
    eprint(format!("{} {text}", paint(&Tone::Warning.text("warning:"))));
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    document: &'a T,
}

pub fn print_json(document: &impl Serialize) {
    print_serialized(serde_json::to_string_pretty(&Versioned { version: JSON_VERSION, document }));
}

pub fn print_json_line(document: &impl Serialize) {
    print_serialized(json_line(document));
}

pub fn json_line(document: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(&Versioned { version: JSON_VERSION, document })
}

fn print_serialized(json: serde_json::Result<String>) {
    match json {
        Ok(json) => print_bytes(format!("{json}\n").as_bytes()),
        Err(error) => record_error(Err(error.into())),
    }
}

/// Adds the escape codes for a tone. It uses the terminal's own palette, which reads on any background.
pub fn paint(Styled { tone, text }: &Styled) -> String {
    let style = match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dimmed(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Busy => AnsiColor::Cyan.on_default(),
        Tone::Warning => AnsiColor::Yellow.on_default(),
        Tone::Stalled => AnsiColor::Magenta.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Key => AnsiColor::Cyan.on_default().bold(),
    };
    format!("{style}{text}{style:#}")
}

/// Prefixes a line with the local time.
pub fn timestamped(line: impl Display) -> String {
    format!("{} {line}", paint(&Tone::Faint.text(ZonedDateTime::now().strftime("%H:%M:%S"))))
}

/// How many columns a line may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width(usize);

impl Width {
    /// Nothing is wrapped or truncated, so that `grep` and `awk` see whole lines.
    pub const UNLIMITED: Self = Self(usize::MAX);

    pub fn of_stdout() -> Self {
        Self::of(&io::stdout())
    }

    pub fn of_stderr() -> Self {
        Self::of(&io::stderr())
    }

    fn of(stream: &impl IsTerminal) -> Self {
        if !stream.is_terminal() {
            return Self::UNLIMITED;
        }
        let size = crossterm::terminal::size();
        size.map_or(Self::UNLIMITED, |(columns, _)| Self(usize::from(columns).max(MIN_WIDTH)))
    }
}
