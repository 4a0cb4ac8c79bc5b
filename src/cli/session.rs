//! What every command starts from: the global flags, the config, and an engine for its sources.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::exit::Failure;
use super::flags::{Format, GlobalFlags};
use super::output;
use super::signals::Signals;
use crate::config::{self, Config, SourceConfig, TeamConfig};
use crate::engine::{self, Discovery, Engine, EngineOptions};
use crate::journal::{Hurry, TeamStatus};
use crate::text::{Text, counted, quoted};

const MAX_SETTINGS_NAMED: usize = 5;

/// The state of one invocation of rolltop.
pub struct Session {
    pub global: GlobalFlags,
    pub signals: Signals,
    stdin_is_input: AtomicBool,
    /// The engine that was opened last, which is closed when the command ends.
    engine: Mutex<Option<Engine>>,
    hurry: Mutex<Option<Hurry>>,
}

impl Session {
    pub fn new(global: GlobalFlags) -> Self {
        Self {
            global,
            signals: Signals::default(),
            stdin_is_input: AtomicBool::new(false),
            engine: Mutex::default(),
            hurry: Mutex::default(),
        }
    }

    pub fn wants_json(&self) -> bool {
        self.global.output == Format::Json
    }

    /// Records that stdin carries a log. A prompt then reads from the terminal itself.
    pub fn use_stdin_for_input(&self) {
        self.stdin_is_input.store(true, Ordering::Relaxed);
    }

    /// Whether there is a terminal to prompt on.
    pub fn is_interactive(&self) -> bool {
        io::stderr().is_terminal()
            && (io::stdin().is_terminal() || self.stdin_is_input.load(Ordering::Relaxed))
    }

    /// Loads the config file, which may have no sources.
    pub async fn config_file(&self) -> Result<Config, Failure> {
        let path = self.global.config_file();
        let mut config = spawn_blocking(move || Config::load(path.as_deref())).await??;
        config.add_kube_contexts(&self.global.kube_contexts);
        Ok(config)
    }

    /// Loads the config. If it has no sources, the logins on this machine are used.
    pub async fn config(&self) -> Result<Config, Failure> {
        let mut config = self.config_file().await?;
        if config.sources.is_empty() {
            config.sources = require_sources(engine::discover().await)?;
        }
        Ok(config)
    }

    pub fn engine_options(&self) -> EngineOptions {
        EngineOptions {
            only: self.global.sources.clone(),
            selection: config::Selection::default(),
            read_only: self.global.read_only,
            state_dir: config::state_dir(),
            team: None,
        }
    }

    pub fn open_engine(&self, config: &Config) -> Result<Engine, Failure> {
        let (selection, team) = (self.global.selection.resolve(&config.console.views)?, config.team.clone());
        self.open(config.sources.clone(), &EngineOptions { selection, team, ..self.engine_options() })
    }

    fn open(&self, sources: Vec<SourceConfig>, options: &EngineOptions) -> Result<Engine, Failure> {
        let engine = Engine::open(sources, options)?;
        *self.engine.lock() = Some(engine.clone());
        Ok(engine)
    }

    /// Keeps the rest of the command from waiting long for the team's bucket.
    pub fn hurry(&self, engine: &Engine) {
        *self.hurry.lock() = engine.hurry();
    }

    /// Uploads what the team has yet to get, and warns of what is left. This blocks.
    pub fn close(&self) {
        let Some(engine) = self.engine.lock().take() else { return };
        engine.close();
        if let Some(TeamStatus { url, not_uploaded: count @ 1.., .. }) = engine.team_status() {
            output::warn(format!(
                "{url} lacks {} of this machine's journal; the next rolltop here that reaches it uploads what is missing",
                counted(count, "line")
            ));
        }
    }

    /// Opens the engine, and warns about what earlier runs left unfinished.
    pub async fn engine(&self) -> Result<Engine, Failure> {
        let engine = self.engine_without_reminders().await?;
        engine.notice_restored().await;
        print_reminders(&engine).await;
        Ok(engine)
    }

    pub async fn engine_without_reminders(&self) -> Result<Engine, Failure> {
        self.open_engine(&self.config().await?)
    }

    /// Opens an engine with no sources. That is enough to read the journal or to explain an error.
    pub async fn offline_engine(&self) -> Result<Engine, Failure> {
        let path = self.global.config_file();
        let team = spawn_blocking(move || Config::load_team(path.as_deref())).await??;
        self.engine_without_sources(team).await
    }

    pub async fn engine_without_sources(&self, team: Option<TeamConfig>) -> Result<Engine, Failure> {
        let engine =
            self.open(Vec::new(), &EngineOptions { only: Vec::new(), team, ..self.engine_options() })?;
        print_reminders(&engine).await;
        Ok(engine)
    }

    /// Appends this run's `--config`, `--kube-context` and `--source` to a suggested command, so that it sees the same sources.
    pub fn with_global_flags(&self, command: &str) -> String {
        let mut command = command.to_owned();
        if let Some(path) = &self.global.config {
            command += &format!(" --config {}", quoted(&path.to_string_lossy()));
        }
        for context in &self.global.kube_contexts {
            command += &format!(" --kube-context {}", quoted(context));
        }
        for source in &self.global.sources {
            command += &format!(" --source {}", quoted(source));
        }
        command
    }
}

/// Returns the discovered sources. If there are none, the error lists the places that were searched.
pub fn require_sources(Discovery { sources, missing }: Discovery) -> Result<Vec<SourceConfig>, Failure> {
    if !sources.is_empty() {
        return Ok(sources);
    }
    let places: String = missing.iter().map(|(cloud, place)| format!("\n  {cloud:<10} {place}")).collect();
    Err(Failure::usage(format!(
        "no source is configured, and no login was found.\nIt looked for:{places}\n\
         To try rolltop on a simulated fleet, run: rolltop demo"
    )))
}

/// Warns about unfinished plans, and about temporary changes that nobody is restoring.
pub async fn print_reminders(engine: &Engine) {
    let outstanding = engine.outstanding().await;
    if let Some(TeamStatus { url, error: Some(why), .. }) = &outstanding.team {
        output::warn(format!(
            "the team's bucket {url} is unreachable ({why}); other machines' plans are shown as they were last read"
        ));
    }
    for plan in &outstanding.unfinished {
        let (id, title, operator) = (&plan.id, &plan.title, plan.origin.describe(&plan.operator));
        output::warn(match plan.damage {
            None => format!("plan {id} ({title}, by {operator}) is unfinished; run `rolltop resume {id}`"),
            Some(damage) => format!(
                "plan {id} ({title}, by {operator}) is unfinished, and cannot be resumed since {damage}; run its \
                 command again, or `rolltop resume {id} --discard`"
            ),
        });
    }
    let mut by_advice = BTreeMap::<String, Vec<String>>::new();
    for change in outstanding.orphaned_restores().map(|pending| &pending.change) {
        let undo = outstanding.unfinished_deploy(&change.group).map(|plan| {
            if plan.repoints().iter().any(|it| it.group == change.group) {
                format!("--plan {}", plan.id)
            } else {
                quoted(&change.group_name)
            }
        });
        let advice = match undo {
            Some(undo) => format!(
                "to undo the deploy and restore that, run `rolltop rollback {undo}`. `rolltop restore` works once \
                 every instance is updated"
            ),
            None => "run `rolltop restore`, or add --keep to accept the change".to_owned(),
        };
        by_advice.entry(advice).or_default().push(format!("{} of {}", change.setting, change.group_name));
    }
    for (advice, settings) in by_advice {
        output::warn(format!("not yet restored: {}; {advice}", Text::list(settings, MAX_SETTINGS_NAMED)));
    }
}
