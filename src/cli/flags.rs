//! The flags and argument types that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use strum::IntoEnumIterator;

use super::exit::Failure;
use crate::config::parse_duration;
use crate::engine::{PlanRequest, RequestedGroup, Selector};
use crate::plan::{
    BatchSize, CanarySize, DeployOptions, GuardId, Intent, RollOptions, RunOptions, Upgrade, VerifyCommand,
    WaveSizes, check_deploy_options,
};
use crate::text::Text;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalFlags {
    /// The config file [default: ROLLTOP_CONFIG, else config.toml in the platform's config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use only this source; may be repeated
    #[arg(long = "source", global = true, value_name = "NAME", value_delimiter = ',')]
    pub sources: Vec<String>,
    #[command(flatten)]
    pub selection: super::selection::SelectionFlags,
    /// Show the Karpenter NodePools of this kubeconfig context, with no config needed; may be repeated
    #[arg(long = "kube-context", global = true, value_name = "NAME", value_parser = non_blank())]
    pub kube_contexts: Vec<String>,
    /// Refuse every write
    #[arg(long, global = true)]
    pub read_only: bool,
    /// How to print results
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    pub output: Format,
    /// Append a log of every request, with secrets redacted [default: ROLLTOP_LOG, else none]
    #[arg(long, global = true, value_name = "FILE")]
    log_file: Option<PathBuf>,
}

impl GlobalFlags {
    pub fn config_file(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| path_from_env("ROLLTOP_CONFIG"))
    }

    pub fn log_file(&self) -> Option<PathBuf> {
        self.log_file.clone().or_else(|| path_from_env("ROLLTOP_LOG"))
    }
}

/// An empty variable counts as unset, because that is how CI systems pass a variable with no value.
fn path_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Write options")]
pub struct WriteFlags {
    /// Show the plan and its exact requests, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
    /// With --yes: the name of what is deleted, or the number of groups that a glob rolls. A wrong value always refuses
    #[arg(long, value_name = "NAME")]
    pub confirm: Option<String>,
    /// The reason for the change, recorded in the journal
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Bypass this guard; needs --reason, and may be repeated
    #[arg(long = "override", value_name = "GUARD", value_parser = overridable_guard(), value_delimiter = ',', requires = "reason")]
    overrides: Vec<GuardId>,
}

fn overridable_guard() -> impl TypedValueParser<Value = GuardId> {
    let guards = GuardId::iter().filter(|guard| guard.can_be_overridden()).map(<&str>::from);
    PossibleValuesParser::new(guards).try_map(|guard| guard.parse::<GuardId>())
}

impl WriteFlags {
    pub fn run_options(&self) -> RunOptions {
        let reason = self.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        RunOptions {
            reason: reason.map(Into::into),
            overrides: self.overrides.clone(),
            ..RunOptions::default()
        }
    }
}

#[derive(Args)]
#[group(id = "rolling", multiple = true)]
#[command(next_help_heading = "Roll options")]
pub struct RollFlags {
    /// How many instances to update at a time: a count or a percentage [default: 20%, or the group's own setting for an Azure rolling upgrade or a node pool]
    #[arg(long, value_name = "N|P%")]
    batch: Option<BatchSize>,
    /// Have rolltop drive each batch, and stop at the first that does not become healthy
    #[arg(long)]
    paced: bool,
    /// Also replace instances that are already up to date
    #[arg(long)]
    include_current: bool,
    /// Start Azure's own OS or extension upgrade
    #[arg(long, value_name = "WHAT", value_parser = PossibleValuesParser::new(["os", "extensions"]).try_map(|what| what.parse::<Upgrade>()))]
    upgrade: Option<Upgrade>,
    /// How many groups to roll at a time [default: 1]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
    /// Wait for a running rollout to end, then start
    #[arg(long)]
    queue: bool,
    /// Start the platform's rollout and do not wait for it
    #[arg(long, conflicts_with_all = ["paced", "queue"])]
    no_wait: bool,
    /// On Ocean, EKS and GKE, evict pods even where that breaks a disruption budget; needs --override disruption-budget
    #[arg(long)]
    ignore_pdb: bool,
}

impl RollFlags {
    pub fn roll_options(&self) -> RollOptions {
        let Self { batch, paced, include_current, upgrade, queue, ignore_pdb, .. } = *self;
        RollOptions { batch, paced, include_current, upgrade, queue, ignore_pdb, ..RollOptions::default() }
    }

    pub fn run_options(&self, write: &WriteFlags) -> RunOptions {
        let parallel = self.parallel.unwrap_or(NonZeroUsize::MIN);
        RunOptions { parallel, no_wait: self.no_wait, ..write.run_options() }
    }

    /// Whether a flag was given that only applies to a roll. `--parallel` applies to any plan.
    pub fn needs_roll(&self) -> bool {
        self.no_wait || self.roll_options() != RollOptions::default()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Deploy options")]
pub struct DeployFlags {
    /// Split the groups, in the order given, into waves of these sizes, such as 1,25%,rest
    #[arg(long, value_name = "SIZES", allow_negative_numbers = true)]
    waves: Option<WaveSizes>,
    /// First update only this many instances of each group in the first wave, as a wave of its own
    #[arg(long, value_name = "N|P%", allow_negative_numbers = true)]
    canary: Option<CanarySize>,
    /// After each wave, watch the health of everything updated so far for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    bake: Option<Duration>,
    /// After each wave and its bake, run this in the shell, and stop if it fails. It is journalled, so keep secrets in variables
    #[arg(long, value_name = "COMMAND")]
    verify: Option<VerifyCommand>,
    /// Before each wave but the first, wait for `rolltop promote`
    #[arg(long)]
    hold: bool,
    /// With --hold: exit 0 at the first hold, so that a later job can promote
    #[arg(long)]
    detach: bool,
}

impl DeployFlags {
    /// Adds these flags to a request, and checks that they fit it before anything is read.
    pub fn add_to(self, mut request: PlanRequest) -> Result<PlanRequest, Failure> {
        let Self { waves, canary, bake, verify, hold, detach } = self;
        request.options.deploy = DeployOptions { waves, bake, verify, hold, detach };
        match &mut request.intent {
            Intent::Roll(roll) | Intent::Repoint { roll: Some(roll) } => roll.canary = canary,
            _ if canary.is_some() => return Err(Failure::usage("--canary needs --roll")),
            _ => {}
        }
        check_deploy_options(&request.intent, &request.options).map_err(Failure::usage)?;
        Ok(request)
    }
}

/// Rejects a blank argument. An unset shell variable leaves one, and it must never mean "everything".
pub fn non_blank() -> impl TypedValueParser<Value = String> {
    NonEmptyStringValueParser::new().try_map(|value| match value.trim() {
        "" => Err("it is blank"),
        value => Ok(value.to_owned()),
    })
}

/// Turns `TARGET` arguments into the groups of a request.
pub fn requested_groups(targets: Vec<String>) -> Vec<RequestedGroup> {
    targets.into_iter().map(|target| Selector::Text(target).into()).collect()
}

/// An argument of the form `TARGET` or `TARGET=REF`.
#[derive(Clone, Debug)]
pub struct GroupWithRef {
    target: String,
    reference: Option<String>,
}

impl FromStr for GroupWithRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // An `=` in the query of a URL belongs to the URL.
        let is_in_query = |before: &str| before.contains("://") && before.contains('?');
        let (target, reference) = match text.split_once('=') {
            Some((target, reference)) if !is_in_query(target) => (target, Some(reference.trim())),
            _ => (text, None),
        };
        match (target.trim(), reference) {
            ("", _) => Err("it names no group"),
            (_, Some("")) => Err("there is no REF after the `=`"),
            (target, _) => Ok(Self { target: target.to_owned(), reference: reference.map(str::to_owned) }),
        }
    }
}

impl GroupWithRef {
    pub fn selector(&self) -> Selector {
        let target = self.target.clone();
        match &self.reference {
            Some(reference) => Selector::Paired { whole: format!("{target}={reference}"), target },
            None => Selector::Text(target),
        }
    }

    /// The argument's own reference, or else the value of `--to`.
    pub fn reference_or(&self, to: Option<&str>) -> Option<Text> {
        self.reference.as_deref().or(to).map(Into::into)
    }

    pub fn requested_group(&self, to: Option<&str>, from: Option<&str>) -> RequestedGroup {
        RequestedGroup { selector: self.selector(), to: self.reference_or(to), from: from.map(Into::into) }
    }
}
