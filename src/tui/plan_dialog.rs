//! The plan dialog. It plans again whenever the form changes, and handles the confirmation.

use std::time::{Duration, Instant};

use tui_input::Input;

use super::actions::KeyAction;
use super::burst::KeyBurst;
use super::choices::Choices;
use super::confirm_delay::ConfirmDelay;
use super::event::{Effect, EffectQueue, Ticket};
use super::form::PlanForm;
use super::form_field::FormField;
use super::key::Key;
use super::record::Record;
use super::scroll::{Motion, Scroll};
use super::text_edit::TextEdit;
use crate::engine::{self, Continuation};
use crate::plan::{self, Answer, Confirmed, Plan, Question, SelectedBy};
use crate::present::plan::Detail;
use crate::text::Text;

/// Planning sends requests to the cloud, so it waits until typing has paused for this long.
const TYPING_PAUSE: Duration = Duration::from_millis(250);

/// Whether the displayed plan matches the form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PlanFreshness {
    EditedAt(Instant),
    Requested(Ticket),
    Current,
}

/// What the upper part of the dialog shows.
pub enum PlanContent {
    Empty,
    Plan(Box<Plan>),
    Record(Record),
    /// Why there is no plan.
    Problem(Text),
}

/// How the dialog ended.
pub enum DialogResult {
    Closed,
    Confirmed(Box<Confirmed>),
    Recorded(Record),
}

/// The state of the plan dialog.
pub struct PlanDialog {
    pub form: PlanForm,
    pub content: PlanContent,
    freshness: PlanFreshness,
    /// The focused field. `None` means that the confirmation prompt has the focus.
    pub focus: Option<FormField>,
    pub answer: Input,
    /// The name arrived together with Enter, as a paste would, so a second Enter is required.
    pub awaits_enter: bool,
    pub delay: ConfirmDelay,
    /// Why the last input was rejected.
    pub input_error: Option<Text>,
    /// A note to show above the plan.
    pub note: Option<Text>,
    pub choices: Choices,
    pub detail: Detail,
    pub scroll: Scroll,
}

impl PlanDialog {
    pub fn open(form: PlanForm, note: Option<Text>, now: Instant, effects: &mut EffectQueue) -> Self {
        let mut dialog = Self {
            focus: form.missing_target(),
            form,
            content: PlanContent::Empty,
            freshness: PlanFreshness::Current,
            answer: Input::default(),
            awaits_enter: false,
            delay: ConfirmDelay::start(now),
            input_error: None,
            note,
            choices: Choices::default(),
            detail: Detail::Compact,
            scroll: Scroll::default(),
        };
        dialog.replan(effects);
        dialog
    }

    /// Fetches the choices of the group whose field has the focus.
    pub fn request_choices(&mut self, effects: &mut EffectQueue) {
        if let Some(group) = self.focus.and_then(|field| self.form.targets.group_of(field)) {
            self.choices.request(&group.key, effects);
        }
    }

    fn replan(&mut self, effects: &mut EffectQueue) {
        self.freshness = PlanFreshness::Current;
        if let Some(record) = self.form.record() {
            self.content = PlanContent::Record(record);
            return;
        }
        match self.form.to_request() {
            _ if self.form.missing_target().is_some() => self.content = PlanContent::Empty,
            Ok(input) => {
                let ticket = effects.push_with_ticket(|ticket| Effect::Plan(ticket, input));
                self.freshness = PlanFreshness::Requested(ticket);
            }
            Err(problem) => self.content = PlanContent::Problem(problem.into()),
        }
    }

    pub fn on_plan(&mut self, ticket: Ticket, planned: engine::Result<Option<Continuation>>, now: Instant) {
        if self.freshness != PlanFreshness::Requested(ticket) {
            return;
        }
        self.freshness = PlanFreshness::Current;
        self.answer.reset();
        self.awaits_enter = false;
        self.delay.restart(now);
        self.content = match planned {
            Ok(Some(Continuation::Message(message))) => PlanContent::Record(Record::Message(message)),
            Ok(Some(Continuation::Run(plan))) => {
                self.form.update_from(&plan);
                PlanContent::Plan(plan)
            }
            Ok(None) => PlanContent::Problem("Nothing is left to do.".into()),
            Err(engine::Error::NeedsReference(why)) => {
                self.focus = self.focus.or(Some(self.form.targets.field_named_in(&why)));
                PlanContent::Problem(format!("{why}. Enter an image or template.").into())
            }
            Err(engine::Error::WhichVersion { group, versions }) => {
                (self.form.versions, self.focus) = (versions, Some(FormField::From));
                PlanContent::Problem(
                    format!("{group} runs two versions. Press space to choose the one to change.").into(),
                )
            }
            Err(error) => PlanContent::Problem(Text::of(error)),
        };
    }

    pub fn is_current(&self) -> bool {
        self.freshness == PlanFreshness::Current
    }

    /// The plan, if it is the one that the form describes.
    pub fn plan(&self) -> Option<&Plan> {
        match &self.content {
            PlanContent::Plan(plan) if self.is_current() => Some(plan),
            _ => None,
        }
    }

    /// The confirmation to ask for. It is `None` if the plan is refused or has nothing to do.
    pub fn question(&self) -> Option<Question> {
        if let PlanContent::Record(record) = &self.content {
            return (self.is_current() && record.refusal().is_none()).then_some(Question::Yes);
        }
        let plan = self.plan().filter(|plan| plan.blocking_violations().next().is_none())?;
        let has_work = plan.impact() > plan::Impact::Nothing
            || plan.selection == SelectedBy::Resumed
            || plan.undoes.is_some()
            || plan.group_plans.iter().any(|group_plan| !group_plan.steps().is_empty());
        if has_work { Some(plan.question()) } else { None }
    }

    /// The field that can resolve the first violation: the one that its hint names, or else its override.
    pub fn suggested_field(&self) -> Option<FormField> {
        let violation = self.plan()?.blocking_violations().next()?;
        let fields = self.form.fields();
        if fields.contains(&FormField::Keep) && !violation.is_overridable() {
            return Some(FormField::Keep);
        }
        let hinted = violation.hint.and_then(FormField::for_hint);
        hinted.into_iter().chain([FormField::Override(violation.guard)]).find(|field| fields.contains(field))
    }

    pub fn next_wake(&self) -> Option<Instant> {
        match self.freshness {
            PlanFreshness::EditedAt(edited_at) => Some(edited_at + TYPING_PAUSE),
            _ => self.delay.deadline(),
        }
    }

    pub fn tick(&mut self, now: Instant, effects: &mut EffectQueue) {
        self.delay.tick(now);
        if matches!(self.freshness, PlanFreshness::EditedAt(edited_at) if now >= edited_at + TYPING_PAUSE) {
            self.replan(effects);
        }
    }

    pub fn paste(&mut self, text: &str, now: Instant) {
        match self.focus {
            Some(field) => self.edit(field, TextEdit::Paste(text), now),
            None => self.input_error = Some("A paste cannot confirm a plan. Type the answer.".into()),
        }
    }

    pub fn press(
        &mut self,
        key: Key,
        action: Option<KeyAction>,
        burst: KeyBurst<'_>,
        now: Instant,
    ) -> Option<DialogResult> {
        self.input_error = None;
        match (action, self.focus) {
            (Some(KeyAction::Close), _) => return Some(DialogResult::Closed),
            (Some(KeyAction::Requests), _) => {
                self.detail = match self.detail {
                    Detail::Compact | Detail::Summary => Detail::Requests,
                    Detail::Requests => Detail::Compact,
                };
            }
            (Some(KeyAction::NextField), None) if self.suggested_field().is_some() => {
                self.focus = self.suggested_field()
            }
            // With one image for all, the groups' own fields would only be in the way.
            (Some(KeyAction::NextField), Some(FormField::Target)) if self.form.targets.has_shared() => {
                let fields = self.form.fields().into_iter();
                self.step_focus(fields.filter(|field| !matches!(field, FormField::GroupTarget(_))), now);
            }
            (Some(KeyAction::Next), Some(FormField::Target)) if self.form.targets.is_per_group() => {
                self.focus_on(Some(FormField::GroupTarget(0)), now);
            }
            (Some(KeyAction::NextField), _) => self.step_focus(self.form.fields(), now),
            (Some(KeyAction::PreviousField), _) => self.step_focus(self.form.fields().into_iter().rev(), now),
            (Some(KeyAction::Next), Some(field)) if field.is_target() => self.choose(field, 1, now),
            (Some(KeyAction::Previous), Some(field)) if field.is_target() => self.choose(field, -1, now),
            (Some(KeyAction::Accept), Some(field)) if self.form.missing_target().is_some() => {
                match self.form.missing_target() {
                    Some(FormField::Target)
                        if field == FormField::Target && self.form.targets.is_per_group() =>
                    {
                        self.focus_on(Some(FormField::GroupTarget(0)), now);
                    }
                    missing
                        if missing == Some(field)
                            || field.is_target() && missing == Some(FormField::Target) =>
                    {
                        self.input_error =
                            Some("Type an image or template, or pick one from the list.".into());
                    }
                    missing => self.focus_on(missing, now),
                }
            }
            (Some(KeyAction::Accept), Some(_)) => {
                let next = if self.form.is_missing_reason() { Some(FormField::Reason) } else { None };
                self.focus_on(next, now);
            }
            // The cause of the refusal may have cleared, so Enter plans again.
            (Some(KeyAction::Accept), None) if self.is_current() && self.question().is_none() => {
                self.freshness = PlanFreshness::EditedAt(now);
            }
            (Some(KeyAction::Accept) | None, None) => return self.answer(key, action, burst, now),
            (Some(action), _) => {
                if let Some(motion) = Motion::of(action) {
                    self.scroll.scroll_by(motion);
                }
            }
            (None, Some(field)) => self.edit(field, TextEdit::Key(key), now),
        }
        None
    }

    /// Moves the focus to the next of `fields`. The prompt comes before the first and after the last.
    fn step_focus(&mut self, fields: impl IntoIterator<Item = FormField>, now: Instant) {
        let mut order = std::iter::once(None).chain(fields.into_iter().map(Some));
        order.find(|field| *field == self.focus);
        self.focus_on(order.next().flatten(), now);
    }

    fn focus_on(&mut self, focus: Option<FormField>, now: Instant) {
        self.focus = focus;
        self.choices.forget_search();
        self.delay.restart(now);
    }

    fn choose(&mut self, field: FormField, step: isize, now: Instant) {
        let key = self.form.targets.group_of(field).map(|group| group.key.clone());
        if let Some((key, input)) = key.zip(self.form.input(field))
            && self.choices.step(&key, input, step)
        {
            self.freshness = PlanFreshness::EditedAt(now);
        }
    }

    fn edit(&mut self, field: FormField, edit: TextEdit<'_>, now: Instant) {
        let has_changed = match (self.form.input(field), edit) {
            (Some(input), _) => edit.apply(input),
            (None, TextEdit::Key(key)) if key.typed() == Some(' ') => {
                self.form.toggle(field);
                true
            }
            (None, _) => false,
        };
        if has_changed && field.is_target() {
            self.choices.forget_search();
        }
        // The reason does not affect any step, so editing it needs no new plan.
        if has_changed && field != FormField::Reason {
            self.freshness = PlanFreshness::EditedAt(now);
        }
    }

    /// Handles a key while the confirmation prompt has the focus.
    fn answer(
        &mut self,
        key: Key,
        action: Option<KeyAction>,
        burst: KeyBurst<'_>,
        now: Instant,
    ) -> Option<DialogResult> {
        let is_enter = action == Some(KeyAction::Accept);
        let question = self.question();
        let takes_text = matches!(question, Some(Question::Name(_) | Question::Count(_)));
        match (question, key.typed()) {
            _ if !self.is_current() || !self.delay.has_elapsed() => self.delay.ignore_key(now),
            (_, Some('n' | 'N' | 'q')) if !takes_text && burst.is_one_key() => {
                return Some(DialogResult::Closed);
            }
            (None, _) => {}
            (Some(Question::Yes), Some('y' | 'Y')) if burst.is_one_key() => {
                return self.confirm(&Answer::Yes, now);
            }
            // The operator may be typing words, such as a reason. Restart the delay before they reach a `y`.
            (Some(Question::Yes), Some(_)) => self.delay.ignore_key(now),
            (Some(Question::Yes), _) => self.input_error = Some("Press y to confirm.".into()),
            (Some(question), _) if is_enter && self.was_pasted(&question, burst) => {
                self.awaits_enter = true;
                // The rest of the paste may contain another line break.
                self.delay.restart(now);
            }
            (Some(_), _) if is_enter => {
                self.awaits_enter = false;
                let typed = Answer::Typed(self.answer.value_and_reset());
                return self.confirm(&typed, now);
            }
            (Some(_), _) => {
                if TextEdit::Key(key).apply(&mut self.answer) {
                    self.awaits_enter = false;
                }
            }
        }
        None
    }

    fn was_pasted(&self, question: &Question, burst: KeyBurst<'_>) -> bool {
        question.expected().is_some_and(|name| self.answer.value().trim() == name && burst.contains(&name))
    }

    /// The current plan, with the reason that is in the form now.
    pub fn plan_with_reason(&self) -> Option<Plan> {
        let mut plan = Plan::clone(self.plan()?);
        plan.options.reason = self.form.reason().or(plan.options.reason);
        Some(plan)
    }

    fn confirm(&mut self, answer: &Answer, now: Instant) -> Option<DialogResult> {
        if let PlanContent::Record(record) = &self.content {
            return Some(DialogResult::Recorded(record.clone()));
        }
        let plan = self.plan_with_reason()?;
        match plan.confirm(answer) {
            Ok(confirmed) => Some(DialogResult::Confirmed(Box::new(confirmed))),
            Err(violation) => {
                self.input_error = Some(format!("{}. Nothing was written.", violation.message).into());
                if self.form.is_missing_reason() {
                    self.focus_on(Some(FormField::Reason), now);
                }
                None
            }
        }
    }
}
