//! The path that every command that writes takes: plan, show, confirm, run and report.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::exit::{CommandResult, Exit, Failure};
use super::flags::WriteFlags;
use super::json::{PlanJson, ReportJson};
use super::output::{self, Width};
use super::session::{Session, print_reminders};
use super::{hint, prompt, report};
use crate::engine::{self, Delivery, Engine, PlanMessage, PlanRequest, RequestedGroup};
use crate::exec::{Report, Verdict};
use crate::plan::{Answer, Confirmed, GuardId, Impact, Intent, Plan, Question, Violation};
use crate::present::plan::Detail;
use crate::present::{self, Arrow, Blocks, Tone};
use crate::text::{Text, quoted};

const MAX_CHOICES: usize = 10;

/// A command that may write, with its engine and flags.
pub struct WriteCommand<'a> {
    pub session: &'a Session,
    pub engine: Engine,
    pub flags: &'a WriteFlags,
}

impl<'a> WriteCommand<'a> {
    pub async fn open(session: &'a Session, flags: &'a WriteFlags) -> Result<Self, Failure> {
        Ok(Self { session, engine: session.engine().await?, flags })
    }

    /// Skips the check of pending restores, because a rollback must not wait for other groups.
    pub async fn open_urgently(session: &'a Session, flags: &'a WriteFlags) -> Result<Self, Failure> {
        let engine = session.engine_without_reminders().await?;
        print_reminders(&engine).await;
        Ok(Self { session, engine, flags })
    }

    /// Opens the engine for `promote` or `resume`. A plan that is running only needs a message, so a terminal with
    /// no config or login will do for that.
    pub async fn open_for_plan(session: &'a Session, flags: &'a WriteFlags) -> Result<Self, Failure> {
        let engine = match session.engine_without_reminders().await {
            Ok(engine) => engine,
            Err(failure) => {
                let offline = session.offline_engine().await?;
                if offline.outstanding().await.running.is_empty() {
                    return Err(failure);
                }
                offline
            }
        };
        Ok(Self { session, engine, flags })
    }

    /// Confirms a message for a running plan, sends it, and prints what came of it.
    pub async fn send_message(&self, message: &PlanMessage) -> Result<Delivery, Failure> {
        let question = message.question();
        if let Some(refusal) = &message.refusal {
            return Err(refused(refusal.clone()));
        }
        self.flags
            .confirm
            .as_ref()
            .map_or(Ok(()), |confirm| message.check_confirm(confirm))
            .map_err(refused)?;
        if self.flags.dry_run {
            let text = format!("Dry run: nothing was sent. It would ask: {question}");
            self.finish_without_plan(&text)?;
            return Ok(Delivery::Received(text.into()));
        }
        if !(self.flags.yes || self.can_prompt() && prompt::yes(&format!("{question} [y/N] ")).await?) {
            let advice = if self.can_prompt() { "" } else { ": without a terminal, this needs --yes" };
            return Err(refused(Violation::new(GuardId::Confirmation, format!("not confirmed{advice}"))));
        }
        let delivery = self.engine.send_message(message).await?;
        match &delivery {
            Delivery::Received(text) if self.session.wants_json() => {
                output::print_json(&ReportJson::of_message(&message.plan.id, text));
            }
            Delivery::Received(text) => output::print(text),
            Delivery::NoProcess => {}
        }
        Ok(delivery)
    }

    pub fn can_prompt(&self) -> bool {
        self.session.is_interactive() && !self.flags.yes
    }

    /// Plans a request and runs it. On a terminal, a group that changes after the confirmation gets a new plan.
    pub async fn run_request(&self, mut request: PlanRequest) -> CommandResult {
        loop {
            let plan = match self.engine.plan(&request).await {
                Ok(plan) => plan,
                Err(error) => {
                    self.prompt_for_missing(&mut request, error).await?;
                    continue;
                }
            };
            if self.flags.dry_run {
                return self.dry_run(&plan);
            }
            let report = self.confirm_and_run(&plan).await?;
            let has_changed = report.group_plans.iter().any(|group| group.guard == Some(GuardId::Changed));
            if !(has_changed && report.verdict() == Verdict::Refused && self.can_prompt()) {
                return Ok(report.verdict().into());
            }
            output::eprint("Nothing was written. Here is the plan for the current state.\n");
        }
    }

    /// Runs a plan that has already been made.
    pub async fn run_plan(&self, plan: &Plan) -> CommandResult {
        if self.flags.dry_run {
            return self.dry_run(plan);
        }
        Ok(self.confirm_and_run(plan).await?.verdict().into())
    }

    /// Ends a command that needs no plan. JSON output keeps its usual shape.
    pub fn finish_without_plan(&self, message: &str) -> CommandResult {
        if !self.session.wants_json() {
            output::print(message);
        } else if self.flags.dry_run {
            output::print_json(&PlanJson::empty(message));
        } else {
            output::print_json(&ReportJson::empty(message));
        }
        Ok(Exit::Success)
    }

    /// Asks for the reference that a request for one group lacks. Any other error is returned as it is.
    async fn prompt_for_missing(
        &self,
        request: &mut PlanRequest,
        error: engine::Error,
    ) -> Result<(), Failure> {
        let answer = match (request.groups.as_mut_slice(), &error) {
            _ if !self.can_prompt() => None,
            ([group], engine::Error::NeedsReference(reason))
                if group.to.is_none() && !group.selector.is_glob() =>
            {
                group.to = self.prompt_for_reference(group, reason).await?;
                group.to.as_ref()
            }
            ([group], engine::Error::WhichVersion { group: name, versions }) if group.from.is_none() => {
                let question = format!("{name} runs two versions. Which one should change?");
                group.from = prompt::choose(&question, versions, Text::to_string).await?.cloned();
                group.from.as_ref()
            }
            _ => None,
        };
        if answer.is_some() { Ok(()) } else { Err(error.into()) }
    }

    async fn prompt_for_reference(
        &self,
        group: &RequestedGroup,
        reason: &str,
    ) -> Result<Option<Text>, Failure> {
        let choices = self.engine.choices_for(&group.selector).await;
        let newest: Vec<_> = choices.iter().take(MAX_CHOICES).map(|choice| &choice.target).collect();
        let list: String = newest.iter().map(|target| format!("\n  {}", target.label)).collect();
        let intro = if newest.is_empty() { "" } else { " The newest are:" };
        let typed = prompt::line(&format!("rolltop: {reason}.{intro}{list}\nImage or template: ")).await?;
        if typed.is_empty() {
            return Ok(None);
        }
        let chosen = newest.iter().find(|target| target.label.as_str() == typed);
        Ok(Some(chosen.map_or_else(|| typed.into(), |target| target.reference.clone())))
    }

    pub fn dry_run(&self, plan: &Plan) -> CommandResult {
        if self.session.wants_json() {
            output::print_json(&PlanJson::new(plan));
        } else if !present::plan::is_only_a_refusal(plan) {
            output::print(render(plan, Detail::Requests, Width::of_stdout()));
        }
        check_guards(plan)?;
        self.check_confirm_flag(plan)?;
        if plan.impact() == Impact::Nothing {
            output::eprint("Dry run: there is nothing to send.");
        } else {
            output::eprint(format!(
                "Dry run: nothing was sent. In a script, pass {}.",
                unattended_flags(plan)
            ));
        }
        Ok(Exit::Success)
    }

    fn check_confirm_flag(&self, plan: &Plan) -> Result<(), Failure> {
        self.flags.confirm.as_ref().map_or(Ok(()), |confirm| plan.check_confirm(confirm).map_err(refused))
    }

    async fn confirm_and_run(&self, plan: &Plan) -> Result<Report, Failure> {
        let report = self.confirm_and_execute(plan).await?;
        report::print_summary(&report, self.session);
        Ok(report)
    }

    /// Leaves the summary to the caller.
    pub async fn confirm_and_execute(&self, plan: &Plan) -> Result<Report, Failure> {
        let confirmed = self.confirm(plan).await.inspect_err(|_| {
            if self.session.wants_json() {
                output::print_json(&PlanJson::new(plan));
            }
        })?;
        let mut report = self.execute(confirmed).await?;
        if report.journal_failed && plan.intent == Intent::Cancel && !plan.options.without_journal {
            let question = "The journal cannot be written. Cancel without recording it? [y/N] ";
            if self.can_prompt() && prompt::yes(question).await? {
                let mut unrecorded = plan.clone();
                unrecorded.options.without_journal = true;
                report = self.execute(unrecorded.confirm(&Answer::Yes).map_err(refused)?).await?;
            } else {
                output::eprint("To cancel without recording it, add --without-journal.");
            }
        }
        Ok(report)
    }

    async fn confirm(&self, plan: &Plan) -> Result<Confirmed, Failure> {
        // A promotion is a decision even if no write is left, since it cuts a bake short.
        let has_effect = plan.impact() != Impact::Nothing || plan.schedule.promotes.is_some();
        let needs_answer = has_effect && plan.blocking_violations().next().is_none();
        if needs_answer && self.can_prompt() {
            self.check_confirm_flag(plan)?;
            return plan.confirm(&prompt_for_answer(plan).await?).map_err(refused);
        }
        print_unattended(plan);
        check_guards(plan)?;
        if needs_answer && !self.flags.yes {
            let message = format!("not confirmed: without a terminal, this needs {}", unattended_flags(plan));
            return Err(refused(Violation::new(GuardId::Confirmation, message)));
        }
        plan.confirm(&Answer::Unattended { confirm: self.flags.confirm.clone() }).map_err(refused)
    }

    async fn execute(&self, confirmed: Confirmed) -> Result<Report, Failure> {
        let plan = confirmed.plan().clone();
        let run = self.engine.run(confirmed);
        self.session.signals.forward_to(Some(run.interrupt.clone()));
        let report = report::follow(&plan, run).await;
        self.session.signals.forward_to(None);
        let mut report = report.ok_or_else(|| {
            Failure::failed(format!("plan {} ended with no report; see `rolltop journal`", plan.id))
        })?;
        hint::add_to_report(&mut report);
        Ok(report)
    }
}

/// The overview comes last, so that a long list of groups cannot scroll it away from the prompt.
fn render(plan: &Plan, detail: Detail, width: Width) -> String {
    let mut blocks = Blocks::default();
    blocks.paragraph(Tone::Strong, format!("Plan: {}", plan.title()));
    blocks.section(present::plan::groups(plan, detail, Arrow::Ascii));
    blocks.section(present::plan::overview(plan));
    output::render(blocks, width)
}

/// Shows a plan that nobody will be asked about. A plan with no steps shows only its warnings.
fn print_unattended(plan: &Plan) {
    let has_content = plan.schedule.is_staged()
        || plan.undoes.is_some()
        || plan.group_plans.iter().any(|group| !group.steps().is_empty() || group.is_queued());
    if has_content && !present::plan::is_only_a_refusal(plan) {
        output::eprint(format!("{}\n", render(plan, Detail::Summary, Width::of_stderr())));
    } else {
        let warnings: IndexSet<_> = plan.group_plans.iter().flat_map(|group| plan.warnings(group)).collect();
        for warning in warnings {
            output::warn(warning);
        }
    }
}

async fn prompt_for_answer(plan: &Plan) -> Result<Answer, Failure> {
    // The plan is part of the prompt, so that keys pressed before it appeared cannot confirm it.
    let text = render(plan, Detail::Summary, Width::of_stderr());
    let instruction = match plan.question() {
        Question::Yes => {
            let is_yes = prompt::yes(&format!("{text}\n\nRun this plan? [y/N] ")).await?;
            return Ok(if is_yes { Answer::Yes } else { Answer::Typed(String::new()) });
        }
        Question::Name(name) => format!("Type {name} to confirm"),
        Question::Count(count) => format!("Type the number of groups, {count}, to confirm"),
    };
    Ok(Answer::Typed(prompt::line(&format!("{text}\n\n{instruction}: ")).await?))
}

/// The flags that confirm a plan in a script.
fn unattended_flags(plan: &Plan) -> String {
    match plan.unattended_confirmation() {
        Some(value) => format!("--yes --confirm {}", quoted(&value)),
        None => "--yes".into(),
    }
}

fn refused(violation: Violation) -> Failure {
    let reason = if violation.guard == GuardId::Confirmation {
        violation.message.to_string()
    } else {
        describe(&violation)
    };
    Failure::new(Exit::Refused, format!("{reason}. Nothing was written."))
}

fn describe(violation: &Violation) -> String {
    format!("{}: {}", violation.guard, hint::message(violation))
}

/// Fails with every violation that blocks the plan, and with the flags that bypass them if all can be bypassed.
fn check_guards(plan: &Plan) -> Result<(), Failure> {
    let mut lines: Vec<_> = plan.blocking_violations().map(|it| format!("\n  {}", describe(it))).collect();
    if lines.is_empty() {
        return Ok(());
    }
    lines.dedup();
    if plan.blocking_violations().all(Violation::is_overridable) {
        let flags: BTreeSet<_> =
            plan.blocking_violations().map(|it| format!("--override {} ", it.guard)).collect();
        lines.push(format!("\nTo run it anyway, add: {}--reason TEXT", String::from_iter(flags)));
    }
    Err(Failure::new(Exit::Refused, format!("refused, and nothing was written:{}", lines.concat())))
}
