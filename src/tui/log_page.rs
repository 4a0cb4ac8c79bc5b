//! The state of the page that shows one instance's boot log.

use std::cell::Cell;

use regex::{Regex, RegexBuilder};
use tui_input::Input;

use super::event::{Effect, EffectQueue, Ticket};
use super::scroll::{Motion, Scroll};
use crate::engine;
use crate::fleet::{BootLog, Member, Row, RowKey};
use crate::text::Text;

/// How many lines are shown above the line that the page jumps to.
const CONTEXT_LINES: usize = 2;

#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Backward,
}

pub struct LogPage {
    pub group: RowKey,
    pub member_id: Text,
    pub member_name: Text,
    /// The last log that was loaded. It stays on the screen if a refresh fails.
    pub log: Option<BootLog>,
    pub error: Option<Text>,
    /// The request that has not been answered yet.
    pending: Option<Ticket>,
    pub query: Input,
    pub pattern: Option<Regex>,
    /// The indexes of the lines that match the search. With no search, they are the highlighted lines.
    pub matches: Vec<usize>,
    /// The index of the line that the page last jumped to.
    pub current: Option<usize>,
    pub scroll: Scroll,
    /// Whether the last line was visible when the page was last drawn.
    pub shows_end: Cell<bool>,
}

impl LogPage {
    pub fn open(row: &Row, member: &Member, effects: &mut EffectQueue) -> Self {
        let mut page = Self {
            group: row.key(),
            member_id: member.id.clone(),
            member_name: member.name.clone(),
            log: None,
            error: None,
            pending: None,
            query: Input::default(),
            pattern: None,
            matches: Vec::new(),
            current: None,
            scroll: Scroll::default(),
            shows_end: Cell::new(false),
        };
        page.load(effects);
        page
    }

    /// Does nothing while a request is pending, so that a held key cannot use up the request budget.
    pub fn load(&mut self, effects: &mut EffectQueue) {
        if self.pending.is_none() {
            let (group, member) = (self.group.clone(), self.member_id.clone());
            self.pending = Some(effects.push_with_ticket(|ticket| Effect::BootLog(ticket, group, member)));
        }
    }

    pub fn is_loading(&self) -> bool {
        self.pending.is_some()
    }

    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.pending == Some(ticket)
    }

    pub fn on_log(&mut self, result: engine::Result<BootLog>) {
        self.pending = None;
        match result {
            Ok(log) => self.show(log),
            Err(error) => self.error = Some(Text::of(error)),
        }
    }

    /// A log opens on its first match, or else at its end. A refresh keeps the position, or follows the end.
    fn show(&mut self, log: BootLog) {
        let is_first = self.lines().is_empty();
        (self.log, self.error) = (Some(log), None);
        self.find_matches();
        match self.matches.first() {
            Some(&first) if is_first => self.jump_to(first),
            _ if is_first || self.shows_end.get() => self.scroll.scroll_by(Motion::Bottom),
            _ => {}
        }
    }

    pub fn lines(&self) -> &[Text] {
        self.log.as_ref().map_or(&[], |log| &log.lines)
    }

    /// Applies a change to `query`, and jumps to the first match from the top of the screen.
    pub fn search(&mut self) {
        self.pattern = match self.query.value() {
            "" => None,
            // An escaped pattern fails to build only if it is far longer than any line, and so matches none.
            text => RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok(),
        };
        self.find_matches();
        if self.has_query() {
            self.current = None;
            self.go_to_match(Direction::Forward);
        }
    }

    pub fn has_query(&self) -> bool {
        !self.query.value().is_empty()
    }

    fn find_matches(&mut self) {
        let Some(log) = &self.log else { return };
        self.matches = if self.has_query() {
            let is_match = |line: &Text| self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(line));
            log.lines.iter().enumerate().filter(|(_, line)| is_match(line)).map(|(index, _)| index).collect()
        } else {
            log.highlights.iter().filter_map(|it| it.line.checked_sub(log.first_line)).collect()
        };
        self.current.take_if(|current| !self.matches.contains(current));
    }

    /// Jumps to the next or previous match, and wraps around at the ends of the log.
    pub fn go_to_match(&mut self, direction: Direction) {
        let from = self.current.unwrap_or(self.scroll.offset());
        let mut others = self.matches.iter().filter(|&&index| Some(index) != self.current);
        let found = match direction {
            Direction::Forward => others.find(|&&index| index >= from).or(self.matches.first()),
            Direction::Backward => others.rfind(|&&index| index < from).or(self.matches.last()),
        };
        if let Some(&index) = found {
            self.jump_to(index);
        }
    }

    fn jump_to(&mut self, index: usize) {
        self.current = Some(index);
        self.scroll.scroll_to(index.saturating_sub(CONTEXT_LINES));
    }

    /// After scrolling, the next match is counted from the screen and not from the last jump.
    pub fn scroll_by(&mut self, motion: Motion) {
        self.current = None;
        self.scroll.scroll_by(motion);
    }
}
