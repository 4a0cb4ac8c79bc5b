//! The interactive console. [`App::update`] turns each event into effects. Background tasks run the effects
//! and reply with more events. Drawing only reads the state.

mod actions;
mod app;
mod burst;
mod choices;
mod commands;
mod confirm_delay;
mod event;
mod explain_page;
mod filter;
mod filter_history;
mod fleet_table;
mod form;
mod form_field;
mod form_targets;
mod group_page;
mod key;
mod keymap;
mod log_page;
mod member_selection;
mod member_status;
mod page;
mod picker;
mod plan_dialog;
mod plan_list;
mod progress_history;
mod progress_series;
mod record;
mod report_page;
mod row_index;
mod runner;
mod runs;
mod scroll;
mod sort;
mod terminal;
#[cfg(test)]
mod tests;
mod text_edit;
mod theme;
mod view;

use std::io;
use std::pin::pin;
use std::time::Duration;

use crossterm::event::{Event as Input, EventStream};
use futures::{FutureExt, StreamExt};
use jiff::tz::TimeZone;
use ratatui::layout::Size;
use tokio::sync::mpsc;

use app::{App, AppConfig};
use burst::rest_of_burst;
use event::{AppEvent, Clocks};
pub use keymap::Keymap;
use runner::EffectRunner;
use terminal::Terminal;
use theme::TerminalCaps;

use crate::config::ConsoleConfig;
use crate::engine::{self, Engine};
use crate::text::Text;

/// Ages are shown to the second.
const CLOCK_TICK: Duration = Duration::from_secs(1);
const MAX_INPUTS_PER_FRAME: usize = 1 << 16;
const MAX_REPLIES_PER_FRAME: usize = 256;

/// Everything that [`run`] needs.
pub struct ConsoleOptions {
    pub engine: Engine,
    pub config: ConsoleConfig,
    pub keymap: Keymap,
    /// The groups to watch. If it is empty, the console watches all of them.
    pub targets: Vec<String>,
    pub demo: Option<DemoScenario>,
    /// The flags that a copied command needs in order to use the same sources.
    pub command_flags: String,
}

/// The simulated incident that `rolltop demo` shows.
pub struct DemoScenario {
    pub description: Text,
    pub suggestion: Text,
    /// The error that a deploy tool printed in this scenario.
    pub error: Option<String>,
}

/// Why the console closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitReason {
    Quit,
    Terminated,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the terminal failed: {0}")]
    Terminal(#[from] io::Error),
    #[error(transparent)]
    Target(engine::Error),
}

/// Runs until the operator quits or `signal` resolves. The terminal is restored either way.
pub async fn run(options: ConsoleOptions, signal: impl Future<Output = ()>) -> Result<ExitReason, Error> {
    let ConsoleOptions { engine, config, keymap, targets, demo, command_flags } = options;
    let mut signal = pin!(signal.fuse());
    // The signal handler is installed by the first poll, which must happen before the terminal is changed.
    if signal.as_mut().now_or_never().is_some() {
        return Ok(ExitReason::Terminated);
    }
    let mut terminal = Terminal::open(&config)?;
    let portals = engine.clone();
    let app_config = AppConfig {
        keymap,
        terminal_caps: TerminalCaps::detect(config.ascii),
        zone: TimeZone::system(),
        demo,
        command_flags,
        portal: Box::new(move |row| portals.portal(row)),
    };
    let mut app = App::new(app_config, terminal.size()?, Clocks::now());
    app.table.views = config.views.clone();
    app.table.selection = engine.selection().map(ToString::to_string);

    let watcher = engine.watch(&targets);
    let mut snapshots = watcher.snapshots();
    let (sender, mut replies) = mpsc::unbounded_channel();
    let mut runner = EffectRunner::new(engine.clone(), watcher, sender);
    let mut input = EventStream::new().ready_chunks(MAX_INPUTS_PER_FRAME);
    let mut target_check = pin!(engine.check_targets(&targets).fuse());

    let mut events = vec![AppEvent::Fleet(snapshots.borrow_and_update().clone())];
    let mut last_tick = app.now.instant;
    loop {
        let now = Clocks::now();
        let mut outcome = Ok(());
        for effect in events.drain(..).flat_map(|event| app.update(event, now)).collect::<Vec<_>>() {
            outcome = runner.run(effect, &mut terminal).and(outcome);
        }
        if let Some(reason) = app.exit_reason() {
            return Ok(reason);
        }
        // If the terminal fails, running plans must still be told to stop and get time to record that.
        if outcome.and_then(|()| terminal.draw(|frame| view::draw(&app, frame))).is_err() && !app.is_closing()
        {
            events.push(AppEvent::Terminated);
            continue;
        }
        let wake = app.next_wake().into_iter().fold(last_tick + CLOCK_TICK, Ord::min);
        tokio::select! {
            // Input must be handled before the tick. See `ConfirmDelay::tick`.
            biased;
            () = &mut signal => events.push(AppEvent::Terminated),
            mut batch = input.next(), if !app.is_closing() => {
                // Drawing between these keys would hide that they arrived together.
                if app.is_prompting() && let Some(batch) = &mut batch {
                    batch.extend(rest_of_burst(&mut input).await.into_iter().flatten());
                }
                events = events_of(batch);
            }
            () = tokio::time::sleep_until(wake.into()) => {
                last_tick = Clocks::now().instant;
                events.push(AppEvent::Tick);
            }
            // Only a usage error closes the console. A source that cannot be listed is shown in the header.
            Err(error @ engine::Error::Usage(_)) = &mut target_check, if app.runs.all().is_empty() => {
                return Err(Error::Target(error));
            }
            Ok(()) = snapshots.changed() => events.push(AppEvent::Fleet(snapshots.borrow_and_update().clone())),
            _ = replies.recv_many(&mut events, MAX_REPLIES_PER_FRAME) => {}
        }
    }
}

fn events_of(batch: Option<Vec<io::Result<Input>>>) -> Vec<AppEvent> {
    let Some(batch) = batch else { return vec![AppEvent::Terminated] };
    let mut events = Vec::new();
    for input in batch {
        match (input, events.last_mut()) {
            (Ok(Input::Key(key)), _) if !key.is_press() => {}
            (Ok(Input::Key(key)), Some(AppEvent::Keys(keys))) => keys.push(key.into()),
            (Ok(Input::Key(key)), _) => events.push(AppEvent::Keys(vec![key.into()])),
            (Ok(Input::Paste(text)), _) => events.push(AppEvent::Paste(text)),
            (Ok(Input::Mouse(mouse)), _) => events.push(AppEvent::Mouse(mouse)),
            (Ok(Input::Resize(width, height)), _) => events.push(AppEvent::Resize(Size::new(width, height))),
            (Ok(Input::FocusGained | Input::FocusLost), _) => {}
            (Err(_), _) => return vec![AppEvent::Terminated],
        }
    }
    events
}
