//! The state of the explain page: the pasted text and its explanation so far.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::event::{Effect, EffectQueue, Ticket};
use super::key::Key;
use crate::engine::{Explanation, LiveResource, Recovery};
use crate::text::Text;

/// Without bracketed paste, line breaks arrive as Enter. So Enter submits only after this pause.
const TYPING_PAUSE: Duration = Duration::from_millis(150);

pub enum ExplainState {
    Typing {
        text: String,
        submit_at: Option<Instant>,
    },
    Parsing,
    /// The text is parsed, and the clouds have not answered yet.
    Checking(Vec<Explanation>),
    Checked(Vec<Explanation>),
    Invalid(Text),
}

pub struct ExplainPage {
    pub state: ExplainState,
    /// A roll of what the error names has succeeded since. The setting that caused the error may be back, so the
    /// cloud can still bear the error out, but the same fix must not be offered again.
    pub is_fixed: bool,
    submitted: Option<(Ticket, Arc<str>)>,
}

impl ExplainPage {
    pub fn empty() -> Self {
        Self {
            state: ExplainState::Typing { text: String::new(), submit_at: None },
            is_fixed: false,
            submitted: None,
        }
    }

    pub fn is_typing(&self) -> bool {
        matches!(self.state, ExplainState::Typing { .. })
    }

    pub fn submit(&mut self, text: Arc<str>, effects: &mut EffectQueue) {
        self.submitted =
            Some((effects.push_with_ticket(|ticket| Effect::Explain(ticket, Arc::clone(&text))), text));
        self.state = ExplainState::Parsing;
    }

    /// Checks the same text against the clouds again, because the result may be out of date.
    pub fn check_again(&mut self, effects: &mut EffectQueue) {
        if let Some((_, text)) = self.submitted.take() {
            self.submit(text, effects);
        }
    }

    pub fn press(&mut self, key: Key, now: Instant) {
        let ExplainState::Typing { text, submit_at } = &mut self.state else { return };
        match key.pasted() {
            Some(character) => text.push(character),
            None if key.event().code.is_backspace() => {
                text.pop();
            }
            None => {}
        }
        if submit_at.is_some() || key.pasted() == Some('\n') {
            *submit_at = Some(now + TYPING_PAUSE);
        }
    }

    pub fn next_wake(&self) -> Option<Instant> {
        if let ExplainState::Typing { submit_at, .. } = self.state { submit_at } else { None }
    }

    /// Submits the text once its pause has passed. If nothing was typed, it submits `example`.
    pub fn tick(&mut self, now: Instant, example: Option<&str>, effects: &mut EffectQueue) {
        if let ExplainState::Typing { text, submit_at: Some(due) } = &self.state
            && *due <= now
        {
            let text = if text.trim().is_empty() { example } else { Some(text.trim()) };
            match text.map(Arc::from) {
                Some(text) => self.submit(text, effects),
                None => *self = Self::empty(),
            }
        }
    }

    pub fn advance(&mut self, ticket: Ticket, state: ExplainState) {
        if self.submitted.as_ref().is_some_and(|(submitted, _)| *submitted == ticket) {
            self.state = state;
        }
    }

    /// The current state of the resources that the errors mention.
    pub fn live(&self) -> impl Iterator<Item = &LiveResource> {
        let checked =
            if let ExplainState::Checked(explanations) = &self.state { explanations.as_slice() } else { &[] };
        checked.iter().flat_map(|explanation| &explanation.live)
    }

    pub fn recoveries(&self) -> impl Iterator<Item = Recovery> {
        self.live().filter(|_| !self.is_fixed).flat_map(LiveResource::recoveries)
    }
}
