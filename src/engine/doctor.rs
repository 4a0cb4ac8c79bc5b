//! For `doctor`: tries the reads that watching needs from each source, and says how to fix those that fail. It only reads.

use std::collections::BTreeMap;

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::Engine;
use crate::fleet::{CloudName, Group, GroupKind, GuardLevel, SourceName};
use crate::http::{self, ErrorKind};
use crate::source::Source;
use crate::text::{Text, counted};

const SCOPE_CONCURRENCY: usize = 4;

/// The checks of one source.
#[derive(Serialize)]
pub struct DoctorReport {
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
    pub health: CheckStatus,
    pub cause: Option<ErrorKind>,
    pub error: Option<Text>,
    pub fix: Option<Text>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Ok,
    /// Watching works without it.
    Limited,
    Failed,
}

impl Engine {
    pub async fn check_sources(&self) -> Vec<DoctorReport> {
        join_all(self.sources.iter().map(check_source)).await
    }
}

async fn check_source(source: &Source) -> DoctorReport {
    let checks = match source.cloud.scopes().await {
        Ok(scopes) if scopes.is_empty() => {
            let error = http::Error::new(ErrorKind::NotFound, "the login has no account to read");
            vec![Check::of(None, "find its accounts", Err(error))]
        }
        Ok(scopes) => {
            let each: Vec<_> = scopes.into_iter().map(|scope| check_scope(source, scope)).collect();
            stream::iter(each).buffered(SCOPE_CONCURRENCY).concat().await
        }
        Err(error) => vec![Check::of(None, "sign in and find its accounts", Err(error))],
    };
    DoctorReport {
        name: source.config.name.clone(),
        cloud: source.config.cloud,
        guard: source.config.guard,
        identity: source.identity(),
        ok: checks.iter().all(|check| check.health != CheckStatus::Failed),
        checks,
    }
}

async fn check_scope(source: &Source, scope: Text) -> Vec<Check> {
    let check = |what: &str, outcome| Check::of(Some(scope.clone()), what, outcome);
    let listing = match source.cloud.list(&scope).await {
        Ok(listing) => listing,
        Err(error) => return vec![check("list groups", Err(error))],
    };
    let count = listing.groups.iter().filter(|group| source.config.filter.matches(group)).count();
    let mut checks = vec![check(&format!("lists {}", counted(count, "group")), Ok(()))];
    checks.extend(listing.gaps.into_iter().map(|gap| check("list every group", Err(gap))));
    checks.extend(
        listing.notes.iter().map(|note| Check { health: CheckStatus::Limited, ..check(note, Ok(())) }),
    );
    checks.extend(check_clusters(source, &scope, &listing.groups).await);
    for probe in source.cloud.probe(&scope).await {
        let mut check = check(&probe.what, probe.outcome);
        if probe.optional && check.health == CheckStatus::Failed {
            check.health = CheckStatus::Limited;
        }
        checks.push(check);
    }
    checks
}

/// Says which context serves each cluster. Looking inside is optional, so a failure only limits the source.
async fn check_clusters(source: &Source, scope: &Text, groups: &[Group]) -> Vec<Check> {
    let pools = groups.iter().filter(|group| source.config.filter.matches(group));
    let clusters: BTreeMap<_, _> = pools
        .filter_map(|pool| match &pool.parent {
            Some(cluster) => Some((cluster.id.as_str(), (&cluster.name, pool))),
            None => (pool.kind == GroupKind::OceanCluster).then_some((pool.id.as_str(), (&pool.name, pool))),
        })
        .collect();
    let each: Vec<_> =
        clusters.into_values().map(|(name, pool)| check_cluster(source, scope, name, pool)).collect();
    let checks: Vec<_> = stream::iter(each).buffered(SCOPE_CONCURRENCY).collect().await;
    checks.into_iter().flatten().collect()
}

async fn check_cluster(source: &Source, scope: &Text, name: &Text, pool: &Group) -> Option<Check> {
    let check = |what: String| Check::of(Some(scope.clone()), &what, Ok(()));
    Some(match source.check_cluster(pool).await? {
        Ok(context) => check(format!("cluster {name} is read through the context {context}")),
        Err(error) => Check {
            health: CheckStatus::Limited,
            error: Some(error),
            fix: Some("see docs/kubernetes.md, or set `kubernetes = false` to stop looking inside".into()),
            ..check(format!("look inside the cluster {name}"))
        },
    })
}

impl Check {
    pub(super) fn of(scope: Option<Text>, what: &str, outcome: http::Result<()>) -> Self {
        let passed =
            Self { scope, what: what.into(), health: CheckStatus::Ok, cause: None, error: None, fix: None };
        let Err(mut error) = outcome else { return passed };
        let fix = error.fix.take().map_or_else(|| usual_fix(error.kind).into(), Text::from);
        Self {
            health: CheckStatus::Failed,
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
        ErrorKind::Proxy | ErrorKind::Malformed | ErrorKind::ForeignLink => {
            "something other than the API may be answering; check HTTPS_PROXY, NO_PROXY and `endpoint`"
        }
        ErrorKind::Certificate => "name your company's CA in `ca_file`",
        ErrorKind::TooLarge => "narrow the source",
    }
}
