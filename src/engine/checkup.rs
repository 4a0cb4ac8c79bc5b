//! For `doctor`: tries what watching needs of each source, and says how to mend what fails. It only reads.

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::{Engine, Result};
use crate::exec::Site;
use crate::fleet::{CloudName, GuardLevel, SourceName, Text, counted};
use crate::http::{self, ErrorKind};
use crate::journal;

const SCOPES_AT_ONCE: usize = 4;

#[derive(Serialize)]
pub struct Checkup {
    pub name: SourceName,
    pub cloud: CloudName,
    pub guard: GuardLevel,
    pub identity: Option<Text>,
    pub ok: bool,
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    /// The subscription, project, account or region.
    pub scope: Option<Text>,
    pub what: Text,
    pub health: Health,
    pub cause: Option<ErrorKind>,
    pub error: Option<Text>,
    pub fix: Option<Text>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Watching works without it.
    Limited,
    Failed,
}

impl Engine {
    pub async fn check_sources(&self) -> Vec<Checkup> {
        join_all(self.sites.iter().map(checkup)).await
    }

    /// Whether a plan could be journalled. It leaves nothing behind.
    pub async fn check_journal(&self) -> Result<()> {
        self.on_journal(|journal| {
            let path = journal.path();
            let tried = match path.ancestors().find(|nearest| nearest.exists()).unwrap_or(".".as_ref()) {
                nearest if nearest == path => std::fs::File::options().append(true).open(nearest),
                nearest => tempfile::tempfile_in(nearest),
            };
            tried.map(drop).map_err(|cause| journal::Error::Io { path: journal.path(), cause })
        })
        .await
    }
}

async fn checkup(site: &Site) -> Checkup {
    let checks = match site.cloud.scopes().await {
        Ok(scopes) if scopes.is_empty() => {
            let error = http::Error::new(ErrorKind::NotFound, "the login has no account to read");
            vec![Check::of(None, "find its accounts", Err(error))]
        }
        Ok(scopes) => {
            let each: Vec<_> = scopes.into_iter().map(|scope| check_scope(site, scope)).collect();
            stream::iter(each).buffered(SCOPES_AT_ONCE).concat().await
        }
        Err(error) => vec![Check::of(None, "sign in and find its accounts", Err(error))],
    };
    Checkup {
        name: site.config.name.clone(),
        cloud: site.config.cloud,
        guard: site.config.guard,
        identity: site.identity(),
        ok: checks.iter().all(|check| check.health != Health::Failed),
        checks,
    }
}

async fn check_scope(site: &Site, scope: Text) -> Vec<Check> {
    let check = |what: &str, outcome| Check::of(Some(scope.clone()), what, outcome);
    let listing = match site.cloud.list(&scope).await {
        Ok(listing) => listing,
        Err(error) => return vec![check("list groups", Err(error))],
    };
    let count = listing.groups.iter().filter(|group| site.config.narrowing.admits(group)).count();
    let mut checks = vec![check(&format!("lists {}", counted(count, "group")), Ok(()))];
    checks.extend(listing.gaps.into_iter().map(|gap| check("list every group", Err(gap))));
    checks.extend(listing.notes.iter().map(|note| Check { health: Health::Limited, ..check(note, Ok(())) }));
    for probe in site.cloud.probe(&scope).await {
        let mut check = check(&probe.what, probe.outcome);
        if probe.optional && check.health == Health::Failed {
            check.health = Health::Limited;
        }
        checks.push(check);
    }
    checks
}

impl Check {
    fn of(scope: Option<Text>, what: &str, outcome: http::Result<()>) -> Self {
        let passed =
            Self { scope, what: what.into(), health: Health::Ok, cause: None, error: None, fix: None };
        let Err(mut error) = outcome else { return passed };
        let fix = error.fix.take().map_or_else(|| usual_fix(error.kind).into(), Text::from);
        Self {
            health: Health::Failed,
            cause: Some(error.kind),
            error: Some(Text::of(error)),
            fix: Some(fix),
            ..passed
        }
    }
}

fn usual_fix(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::SignedOut => "sign in again",
        ErrorKind::Forbidden => {
            "grant this identity the permission that the cloud names, or narrow the source"
        }
        ErrorKind::ApiDisabled => "turn the API on for this account",
        ErrorKind::NotFound | ErrorKind::Rejected | ErrorKind::Conflict => {
            "check the source's accounts in the config"
        }
        ErrorKind::Throttled | ErrorKind::Server => "try again in a minute",
        ErrorKind::Unreachable | ErrorKind::Interrupted => {
            "check the network, and HTTPS_PROXY if you need one"
        }
        ErrorKind::Proxy | ErrorKind::Garbled | ErrorKind::ForeignLink => {
            "something other than the API may be answering; check HTTPS_PROXY, NO_PROXY and `endpoint`"
        }
        ErrorKind::Certificate => "name your company's CA in `ca_file`",
        ErrorKind::TooLarge => "narrow the source",
    }
}
