//! `rolltop explain` names the root cause of a pasted error, and looks up the resources that it names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::input;
use crate::cli::json::FindingJson;
use crate::cli::output::{self, Width};
use crate::cli::session::Session;
use crate::engine::{self, Engine, ErrorStatus, Explanation, LiveResource, ParsedError, Recovery};
use crate::fleet::{CloudName, Finding, Phase, ResourceId, SourceName};
use crate::present::explanation::Lookup;
use crate::present::{self, Blocks, Tone};
use crate::text::{Text, quoted};

#[derive(clap::Args)]
#[command(after_help = "\
It takes one error or a whole CI log, as any deploy tool printed it, and puts the root cause first. It never writes.

Examples:
  rolltop explain deploy.log
  terraform apply 2>&1 | rolltop explain")]
pub struct Args {
    /// A file that contains the error or the log [default: standard input]
    file: Option<PathBuf>,
}

#[derive(Serialize)]
struct ExplainJson<'a> {
    findings: Vec<ExplainedFindingJson<'a>>,
}

#[derive(Serialize)]
struct ExplainedFindingJson<'a> {
    #[serde(flatten)]
    finding: FindingJson,
    applied: Option<bool>,
    code: Option<&'a Text>,
    resources: Vec<&'a Text>,
    cloud: Option<CloudName>,
    request_id: Option<&'a Text>,
    cause: Option<&'a Text>,
    #[serde(rename = "trouble")]
    status: ErrorStatus,
    live: Vec<LiveJson<'a>>,
    /// The first of `commands`.
    command: Option<String>,
    commands: Vec<String>,
}

#[derive(Serialize)]
struct LiveJson<'a> {
    source: &'a SourceName,
    id: &'a ResourceId,
    name: &'a Text,
    state: &'a Text,
    phase: Option<Phase>,
    findings: Vec<FindingJson>,
}

impl<'a> LiveJson<'a> {
    fn new(LiveResource { source, resource, state, findings, phase }: &'a LiveResource) -> Self {
        let findings = findings.iter().map(FindingJson::new).collect();
        Self { source, id: &resource.id, name: &resource.name, state, phase: *phase, findings }
    }
}

pub async fn run(session: &Session, Args { file }: Args) -> CommandResult {
    let file = file.unwrap_or_else(|| input::STDIN.into());
    let errors = input::read_errors(session, &file).await?;
    let explanations = open_engine(session, &errors).await?.explain(errors).await;
    if session.wants_json() {
        warn_of_unread_sources(&explanations);
        let findings = explanations.iter().flat_map(|explanation| json(session, &file, explanation));
        output::print_json(&ExplainJson { findings: findings.collect() });
    } else {
        let mut blocks = Blocks::default();
        for explanation in &explanations {
            blocks.section(present::explanation::blocks(explanation, Lookup::Finished));
            blocks.verbatim("run", Tone::Key, next_commands(session, &file, explanation, Findings::All));
        }
        output::print(output::render(blocks, Width::of_stdout()));
    }
    Ok(Exit::Success)
}

/// The text is worth explaining even without a login or a valid config, so those only cause a warning.
async fn open_engine(session: &Session, errors: &[ParsedError]) -> Result<Engine, Failure> {
    if errors.iter().any(engine::can_be_looked_up) {
        match session.engine().await {
            Ok(engine) => return Ok(engine),
            Err(failure) => {
                let reason = failure.message.lines().next().unwrap_or_default();
                output::warn(format!("nothing was looked up: {reason}"));
            }
        }
    }
    session.engine_without_sources(None).await
}

fn warn_of_unread_sources(explanations: &[Explanation]) {
    let mut warned = HashSet::new();
    for (source, error) in explanations.iter().flat_map(|explanation| &explanation.unread) {
        if warned.insert(source) {
            output::warn(format!("cannot check {source}: {error}"));
        }
    }
}

/// The commands that apply a fix, or that check the error against the cloud if that has not been done.
fn next_commands(
    session: &Session,
    file: &Path,
    explanation: &Explanation,
    findings: Findings,
) -> Vec<String> {
    let mut commands = Vec::new();
    for live in &explanation.live {
        let wanted =
            live.findings.iter().filter(|it| findings == Findings::All || explanation.is_confirmed_by(it));
        let recoveries = wanted.filter_map(|finding| Recovery::of(&live.source, &live.resource, finding));
        commands.extend(recoveries.map(|recovery| recovery.command()));
    }
    if explanation.status() == ErrorStatus::Unchecked && explanation.error.has_live_rule() {
        let has_names = explanation.error.resources.iter().any(|name| !name.is_masked());
        let target = if has_names { "" } else { " TARGET" };
        commands.push(format!("rolltop recover{target} --from-error {}", quoted(&file.to_string_lossy())));
    }
    commands.dedup();
    commands.iter().map(|command| session.with_global_flags(command)).collect()
}

/// Which live findings to list the commands of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Findings {
    All,
    ThatConfirmTheError,
}

/// The finding of the pasted error, followed by any other findings that the lookup made.
fn json<'a>(session: &Session, file: &Path, explanation: &'a Explanation) -> Vec<ExplainedFindingJson<'a>> {
    let Explanation { error, live, .. } = explanation;
    let entry = |finding: &Finding, commands: Vec<String>| ExplainedFindingJson {
        finding: FindingJson::new(finding),
        applied: error.diagnosis.applied,
        code: error.diagnosis.code.as_ref(),
        resources: error.resources.iter().map(|resource| &resource.name).collect(),
        cloud: error.cloud(),
        request_id: error.request_id.as_ref(),
        cause: error.diagnosis.detail.as_ref(),
        status: explanation.status(),
        live: live.iter().map(LiveJson::new).collect(),
        command: commands.first().cloned(),
        commands,
    };
    let mut entries = vec![entry(
        error.finding(),
        next_commands(session, file, explanation, Findings::ThatConfirmTheError),
    )];
    for live in live {
        for finding in live.findings.iter().filter(|finding| finding.kind != error.finding().kind) {
            let recovery = Recovery::of(&live.source, &live.resource, finding);
            let commands = recovery.iter().map(|recovery| session.with_global_flags(&recovery.command()));
            entries
                .push(entry(finding, commands.chain(finding.commands.iter().map(Text::to_string)).collect()));
        }
    }
    entries
}
