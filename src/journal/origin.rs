//! Where a plan runs: the machine and, in CI, the job.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::text::Text;

/// Both fields are `None` unless a team shares the journal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub machine: Option<Text>,
    pub job_url: Option<Text>,
}

impl Origin {
    pub(super) fn of_this_process() -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let host = || hostname::get().ok().map(|name| name.to_string_lossy().into_owned());
        Self {
            machine: variable("ROLLTOP_MACHINE").or_else(host).map(Text::from),
            job_url: job_url(variable),
        }
    }

    /// `ci`, or `ci on runner-7`.
    pub fn name(&self, operator: &str) -> Text {
        self.machine
            .as_ref()
            .map_or_else(|| operator.into(), |machine| format!("{operator} on {machine}").into())
    }

    /// The name, and then the job's URL in brackets.
    pub fn describe(&self, operator: &str) -> Text {
        let job = self.job_url.as_ref().map(|url| format!(" ({url})")).unwrap_or_default();
        format!("{}{job}", self.name(operator)).into()
    }
}

fn job_url(variable: impl Fn(&str) -> Option<String>) -> Option<Text> {
    let github = || {
        let server = variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
        Some(format!(
            "{server}/{}/actions/runs/{}",
            variable("GITHUB_REPOSITORY")?,
            variable("GITHUB_RUN_ID")?
        ))
    };
    let azure_pipelines = || {
        let (server, project) = (variable("SYSTEM_COLLECTIONURI")?, variable("SYSTEM_TEAMPROJECT")?);
        let build = variable("BUILD_BUILDID")?;
        Some(format!("{}/{project}/_build/results?buildId={build}", server.trim_end_matches('/')))
    };
    // GitLab, Buildkite, CircleCI and Jenkins give the whole URL.
    let whole = || {
        ["CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"].into_iter().find_map(&variable)
    };
    let mut url = Url::parse(&github().or_else(azure_pipelines).or_else(whole)?).ok()?;
    // A login in the URL would be a secret in the bucket.
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| crate::text::redact_text(url.as_str()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ci_system_gives_its_jobs_url() {
        let cases = [
            (
                "GITHUB_REPOSITORY=acme/web GITHUB_RUN_ID=7",
                Some("https://github.com/acme/web/actions/runs/7"),
            ),
            ("CI_JOB_URL=https://gitlab.example/web/-/jobs/7", Some("https://gitlab.example/web/-/jobs/7")),
            (
                "SYSTEM_COLLECTIONURI=https://dev.example/acme/ SYSTEM_TEAMPROJECT=web BUILD_BUILDID=7",
                Some("https://dev.example/acme/web/_build/results?buildId=7"),
            ),
            ("BUILD_URL=https://bot:secret@ci.example/job/7/", Some("https://ci.example/job/7/")),
            ("BUILD_URL=file:///etc/passwd", None),
            ("GITHUB_REPOSITORY=acme/web", None),
        ];
        for (environment, expected) in cases {
            let variable = |name: &str| {
                environment
                    .split(' ')
                    .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            assert_eq!(job_url(variable).as_deref(), expected, "{environment}");
        }
    }
}
