//! Tests the console without a terminal, network or clock. Events go in, and screens and effects come out.

mod confirmation;
mod deploys;
mod incremental;
mod keys;
mod members;
mod random;
mod samples;
mod status;
mod table;
mod views;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use super::app::{App, AppConfig, Dialog};
use super::event::{AppEvent, Clocks, Effect, PlanInput, Ticket};
use super::key::Key;
use super::keymap::Keymap;
use super::plan_dialog::PlanDialog;
use super::theme::TerminalCaps;
use super::view;
use crate::engine;
use crate::fleet::BootLog;
use crate::fleet::sample::at;
use crate::plan::Plan;
use crate::watch::Snapshot;

const CONFIRM_PROMPT: &str = "y confirm";

struct Console {
    app: App,
    now: Clocks,
    effects: Vec<Effect>,
}

fn key(name: &str) -> Key {
    name.parse().unwrap()
}

fn planned(ticket: Ticket, plan: Option<Plan>) -> AppEvent {
    AppEvent::Planned(ticket, Ok(plan.map(|plan| engine::Continuation::Run(Box::new(plan)))))
}

fn typed(text: &str) -> Vec<Key> {
    text.chars().map(|character| key(&character.to_string().replace('\n', "enter"))).collect()
}

impl Console {
    fn blank(width: u16, height: u16) -> Self {
        let config = AppConfig {
            keymap: Keymap::new(&[]).unwrap(),
            terminal_caps: TerminalCaps::default(),
            zone: TimeZone::UTC,
            demo: None,
            command_flags: String::new(),
            portal: Box::new(|row| Some(format!("https://portal.example/{}", row.group.name))),
        };
        let now = Clocks { wall: at(0), instant: Instant::now() };
        Self { app: App::new(config, Size::new(width, height), now), now, effects: Vec::new() }
    }

    fn new(width: u16, height: u16) -> Self {
        let mut console = Self::blank(width, height);
        console.show(samples::fleet(0));
        console
    }

    fn send(&mut self, event: AppEvent) -> &mut Self {
        self.effects.extend(self.app.update(event, self.now));
        self
    }

    fn show(&mut self, fleet: Snapshot) -> &mut Self {
        self.send(AppEvent::Fleet(Arc::new(fleet)))
    }

    /// Presses the named keys, one at a time.
    fn press(&mut self, names: &str) -> &mut Self {
        names.split(' ').fold(self, |console, name| console.send(AppEvent::Keys(vec![key(name)])))
    }

    /// Types the text in one burst.
    fn type_in(&mut self, text: &str) -> &mut Self {
        self.send(AppEvent::Keys(typed(text)))
    }

    /// Types a name, and then presses Enter.
    fn answer(&mut self, name: &str) -> &mut Self {
        self.type_in(name).press("enter")
    }

    fn plan_dialog(&self) -> &PlanDialog {
        let Some(Dialog::Plan(dialog)) = &self.app.dialog else { panic!("no plan is open") };
        dialog
    }

    fn names(&self) -> Vec<&str> {
        self.app.table.shown(0..usize::MAX).map(|(it, _)| it.row.group.name.as_str()).collect()
    }

    fn alerts(&self) -> Vec<&str> {
        let texts = self.effects.iter().filter_map(|effect| match effect {
            Effect::Alert(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    fn wait(&mut self, millis: u64) -> &mut Self {
        let time = Duration::from_millis(millis);
        self.now =
            Clocks { wall: self.now.wall.checked_add(time).unwrap(), instant: self.now.instant + time };
        self.send(AppEvent::Tick)
    }

    fn select(&mut self, name: &str) -> &mut Self {
        self.press("/").type_in(name).press("enter esc");
        assert_eq!(self.selected(), name);
        self
    }

    fn selected(&self) -> &str {
        &self.app.table.selected().unwrap().group.name
    }

    fn last_plan_request(&self) -> Option<(Ticket, PlanInput)> {
        let last_plan_request = |effect: &Effect| {
            if let Effect::Plan(ticket, plan_input) = effect {
                Some((*ticket, plan_input.clone()))
            } else {
                None
            }
        };
        self.effects.iter().rev().find_map(last_plan_request)
    }

    /// Answers the latest request for a plan, as the engine would.
    fn deliver_plan(&mut self) -> &mut Self {
        let Some((ticket, plan_input)) = self.last_plan_request() else { return self };
        let plan = samples::plan(&plan_input, &self.app.fleet);
        self.send(planned(ticket, plan))
    }

    /// The ticket and the member id of each request for a boot log.
    fn log_requests(&self) -> Vec<(Ticket, &str)> {
        let requests = self.effects.iter().filter_map(|effect| match effect {
            Effect::BootLog(ticket, _, member) => Some((*ticket, member.as_str())),
            _ => None,
        });
        requests.collect()
    }

    fn deliver_log(&mut self, log: engine::Result<BootLog>) -> &mut Self {
        let ticket = self.log_requests().last().unwrap().0;
        self.send(AppEvent::BootLog(ticket, log))
    }

    fn runs(&self) -> Vec<(Ticket, &Plan)> {
        let runs = self.effects.iter().filter_map(|effect| match effect {
            Effect::Run(ticket, confirmed) => Some((*ticket, confirmed.plan())),
            _ => None,
        });
        runs.collect()
    }

    fn buffer(&self) -> Buffer {
        let mut terminal =
            ratatui::Terminal::new(TestBackend::new(self.app.size.width, self.app.size.height)).unwrap();
        terminal.draw(|frame| view::draw(&self.app, frame)).unwrap().buffer.clone()
    }

    fn screen(&self) -> String {
        let buffer = self.buffer();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let (mut line, mut covered) = (String::new(), 0);
            for cell in cells {
                if covered > 0 {
                    covered -= 1;
                } else {
                    line.push_str(cell.symbol());
                    covered = cell.symbol().width().saturating_sub(1);
                }
            }
            line.trim_end().to_owned()
        };
        buffer.content.chunks(buffer.area.width.max(1).into()).map(line).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "no {text:?} in:\n{screen}");
        self
    }
}
