//! The console's state. It turns events into effects, and never waits, draws or reads a clock.

mod capabilities;
mod copying;
mod deploys;
mod input;
mod members;
mod navigation;
mod plans;
mod search;
mod updates;

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use ratatui::layout::{Rect, Size};

pub use self::deploys::applies_to_plan;
use super::confirm_delay::ConfirmDelay;
use super::event::{AppEvent, Clocks, Effect, EffectQueue, Ticket};
use super::explain_page::ExplainState;
use super::filter_history::FilterHistory;
use super::fleet_table::FleetTable;
use super::keymap::Keymap;
use super::page::Page;
use super::picker::Picker;
use super::plan_dialog::PlanDialog;
use super::plan_list::PlanList;
use super::progress_history::ProgressHistory;
use super::runs::Runs;
use super::theme::TerminalCaps;
use super::{DemoScenario, ExitReason};
use crate::fleet::{Row, RowKey};
use crate::present::Tone;
use crate::text::Text;
use crate::watch::Snapshot;

/// A plan would be unreadable in a smaller terminal, so only quitting works there.
pub const MIN_TERMINAL_SIZE: Size = Size::new(44, 14);
const NOTICE_DURATION: Duration = Duration::from_secs(6);
/// A group is refreshed only after the cursor has stayed on it this long, so scrolling sends no requests.
const FOCUS_DELAY: Duration = Duration::from_millis(150);
/// How long running plans get to record where they stopped.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns the link to a group in its cloud's web console.
type Portal = Box<dyn Fn(&Row) -> Option<String>>;

/// The settings that do not change while the console is open.
pub struct AppConfig {
    pub keymap: Keymap,
    pub terminal_caps: TerminalCaps,
    pub zone: TimeZone,
    pub demo: Option<DemoScenario>,
    /// The flags that a copied command needs in order to use the same sources.
    pub command_flags: String,
    pub portal: Portal,
}

/// The dialog that has the keyboard.
pub enum Dialog {
    Plan(Box<PlanDialog>),
    Pick(Picker),
    /// Asks whether to quit while a plan runs. It has the same confirmation delay as a plan.
    Quit(ConfirmDelay),
    /// The filter, or the search of the open page, is being typed.
    Search,
}

/// A short message that is shown briefly at the bottom of the screen.
pub struct Notice {
    pub tone: Tone,
    pub text: Text,
    until: Instant,
}

/// The whole state of the console.
pub struct App {
    pub config: AppConfig,
    pub now: Clocks,
    pub size: Size,
    pub fleet: Arc<Snapshot>,
    pub table: FleetTable,
    filter_history: FilterHistory,
    pub history: ProgressHistory,
    pub runs: Runs,
    pub plans: PlanList,
    /// The stack of open pages. The last one is visible. If it is empty, the fleet table is.
    pages: Vec<Page>,
    pub dialog: Option<Dialog>,
    pub notice: Option<Notice>,
    /// Where the table's rows were last drawn, for mapping mouse clicks to rows.
    pub rows_area: Cell<Rect>,
    /// Whether no key has been pressed since a plan was confirmed. If so, the operator is still watching it.
    is_awaiting_run: bool,
    /// The name of a selected or marked group that disappeared since the cursor last moved. The next plan key
    /// only warns, because it would act on a different group.
    removed_selection: Option<Text>,
    focused: Option<RowKey>,
    focus_due: Option<Instant>,
    closing: Option<(ExitReason, Instant)>,
    effects: EffectQueue,
}

impl App {
    pub fn new(config: AppConfig, size: Size, now: Clocks) -> Self {
        Self {
            config,
            now,
            size,
            fleet: Arc::default(),
            table: FleetTable::default(),
            filter_history: FilterHistory::default(),
            history: ProgressHistory::new(now.wall),
            runs: Runs::default(),
            plans: PlanList::default(),
            pages: Vec::new(),
            dialog: None,
            notice: None,
            rows_area: Cell::default(),
            is_awaiting_run: false,
            removed_selection: None,
            focused: None,
            focus_due: None,
            closing: None,
            effects: EffectQueue::default(),
        }
    }

    pub fn update(&mut self, event: AppEvent, now: Clocks) -> Vec<Effect> {
        self.now = now;
        let previous = (self.group_to_focus(), self.wanted_by_tab());
        match event {
            AppEvent::Keys(_) | AppEvent::Paste(_) | AppEvent::Mouse(_) if self.is_closing() => {}
            AppEvent::Keys(keys) => self.press_all(&keys),
            AppEvent::Paste(text) => self.paste(&text),
            AppEvent::Mouse(mouse) => self.on_mouse(mouse),
            AppEvent::Resize(size) => self.resize(size),
            AppEvent::Tick => self.tick(),
            AppEvent::Terminated => self.close(ExitReason::Terminated),
            AppEvent::Fleet(snapshot) => self.on_snapshot(snapshot),
            AppEvent::Run(ticket, update) => self.on_run_update(ticket, update),
            AppEvent::Notice(tone, text) => self.notify(tone, text),
            reply => self.on_reply(reply),
        }
        if (self.group_to_focus(), self.wanted_by_tab()) != previous {
            self.focus_due = Some(now.instant + FOCUS_DELAY);
        }
        if let Some(Dialog::Plan(dialog)) = &mut self.dialog {
            dialog.request_choices(&mut self.effects);
        }
        self.pin_plan_cursor();
        self.effects.take()
    }

    /// Passes a task's reply to the dialog or page that requested it, if that is still open.
    fn on_reply(&mut self, reply: AppEvent) {
        let dialog = if let Some(Dialog::Plan(dialog)) = &mut self.dialog { Some(dialog) } else { None };
        let mut pages = self.pages.iter_mut();
        match (reply, dialog) {
            (AppEvent::Planned(ticket, planned), Some(dialog)) => {
                dialog.on_plan(ticket, planned, self.now.instant)
            }
            (AppEvent::Choices(key, choices), Some(dialog)) => dialog.choices.receive(key, choices),
            (AppEvent::Diff(ticket, diff), _) => {
                if let Some(Page::Group(page)) = pages.find(|page| matches!(page, Page::Group(_))) {
                    page.on_diff(ticket, diff);
                }
            }
            (AppEvent::Address(ticket, address), _) => {
                if let Some(Page::Group(page)) = pages.find(|page| matches!(page, Page::Group(_))) {
                    page.on_address(ticket, address);
                }
            }
            (AppEvent::BootLog(ticket, log), _) => {
                let mut logs = pages.filter_map(|page| match page {
                    Page::Log(page) => Some(&mut **page),
                    Page::Group(page) => page.log_preview.as_mut(),
                    _ => None,
                });
                if let Some(page) = logs.find(|page| page.awaits(ticket)) {
                    page.on_log(log);
                }
            }
            (AppEvent::Journal(plan, read), _) => {
                let is_for_it =
                    |page: &&mut Page| matches!(page, Page::Journal(wanted, ..) if *wanted == plan);
                if let Some(Page::Journal(_, excerpt, _)) = pages.find(is_for_it) {
                    *excerpt = Some(read);
                }
            }
            (AppEvent::Report(ticket, report), _) => {
                let mut reports = pages.filter_map(|page| match page {
                    Page::Report(page) => Some(page),
                    Page::Group(page) => page.timeline.as_mut(),
                    _ => None,
                });
                if let Some(page) = reports.find(|page| page.awaits(ticket)) {
                    page.on_report(report);
                }
            }
            (AppEvent::Parsed(ticket, read), _) => self.advance_explain_page(
                ticket,
                read.map_or_else(ExplainState::Invalid, ExplainState::Checking),
            ),
            (AppEvent::Checked(ticket, explanations), _) => {
                self.advance_explain_page(ticket, ExplainState::Checked(explanations))
            }
            _ => {}
        }
    }

    fn advance_explain_page(&mut self, ticket: Ticket, state: ExplainState) {
        if let Some(Page::Explain(explain, _)) =
            self.pages.iter_mut().find(|page| matches!(page, Page::Explain(..)))
        {
            explain.advance(ticket, state);
        }
    }

    fn resize(&mut self, size: Size) {
        let was_hidden = self.is_too_small();
        self.size = size;
        match &mut self.dialog {
            Some(Dialog::Plan(dialog)) if was_hidden => dialog.delay.restart(self.now.instant),
            Some(Dialog::Quit(delay)) if was_hidden => delay.restart(self.now.instant),
            _ => {}
        }
    }

    fn tick(&mut self) {
        let now = self.now.instant;
        self.notice.take_if(|notice| notice.until <= now);
        match &mut self.dialog {
            Some(Dialog::Plan(dialog)) => dialog.tick(now, &mut self.effects),
            Some(Dialog::Quit(delay)) => delay.tick(now),
            _ => {}
        }
        if let Some(Page::Explain(explain, _)) = self.pages.last_mut() {
            let example = self.config.demo.as_ref().and_then(|demo| demo.error.as_deref());
            explain.tick(now, example, &mut self.effects);
        }
        if self.focus_due.take_if(|due| *due <= now).is_some() {
            let key = self.group_to_focus();
            if key != self.focused {
                self.focused.clone_from(&key);
                self.effects.push(Effect::Focus(key));
            }
            if let Some(Page::Group(page)) = self.pages.last_mut() {
                page.load(&mut self.effects);
            }
        }
    }

    /// When the next tick is needed, apart from the tick each second that updates ages.
    pub fn next_wake(&self) -> Option<Instant> {
        let dialog = match &self.dialog {
            Some(Dialog::Plan(dialog)) => dialog.next_wake(),
            Some(Dialog::Quit(delay)) => delay.deadline(),
            _ => None,
        };
        let page = if let Some(Page::Explain(explain, _)) = self.page() { explain.next_wake() } else { None };
        [dialog, page, self.focus_due].into_iter().flatten().min()
    }

    fn close(&mut self, reason: ExitReason) {
        self.dialog = None;
        self.effects.push(Effect::Interrupt);
        self.closing.get_or_insert((reason, self.now.instant + SHUTDOWN_TIMEOUT));
    }

    pub fn is_prompting(&self) -> bool {
        matches!(self.dialog, Some(Dialog::Plan(_) | Dialog::Quit(_)))
    }

    pub fn is_prompting_to_quit(&self) -> bool {
        matches!(self.dialog, Some(Dialog::Quit(_)))
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    /// Returns a value once the console should close.
    pub fn exit_reason(&self) -> Option<ExitReason> {
        let (reason, deadline) = self.closing?;
        if self.runs.is_any_running() && self.now.instant < deadline { None } else { Some(reason) }
    }

    fn notify(&mut self, tone: Tone, text: impl Into<Text>) {
        self.notice = Some(Notice { tone, text: text.into(), until: self.now.instant + NOTICE_DURATION });
    }

    pub fn page(&self) -> Option<&Page> {
        self.pages.last()
    }

    pub fn is_too_small(&self) -> bool {
        self.size.width < MIN_TERMINAL_SIZE.width || self.size.height < MIN_TERMINAL_SIZE.height
    }

    /// The group that the page on the screen is about.
    pub fn current_row(&self) -> Option<&Arc<Row>> {
        self.row_on(self.page())
    }

    /// The group that the watcher should read in full. A boot log keeps its group's instances loaded.
    fn group_to_focus(&self) -> Option<RowKey> {
        match self.page() {
            Some(Page::Log(page)) => Some(page.group.clone()),
            _ => self.current_row().map(|row| row.key()),
        }
    }

    fn row_on<'a>(&'a self, page: Option<&'a Page>) -> Option<&'a Arc<Row>> {
        match page {
            None => self.table.selected(),
            Some(Page::Group(page)) if !page.is_gone => Some(&page.row),
            Some(Page::Wall(Some(key), _)) => self.history.get(key).map(|series| &series.row),
            Some(_) => None,
        }
    }
}
