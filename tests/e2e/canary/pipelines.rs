//! Runs the jobs of the pipelines in docs/deploys.md, each on a machine of its own, as a CI service would.

use std::process::Command;

use yaml_rust2::{Yaml, YamlLoader};

use super::{assert_runs, share};
use crate::support::World;

const PAGE: &str = include_str!("../../../docs/deploys.md");
const GROUPS: [&str; 3] = ["web-a", "web-b", "web-c"];
const PLAN_FILTER: &str = ".plan // empty";

#[derive(Clone, Copy, PartialEq)]
enum Service {
    GitHub,
    GitLab,
}

/// One run of a pipeline.
struct Pipeline {
    service: Service,
    file: Yaml,
    world: World,
    /// GitLab passes the report to later jobs as an artifact, and GitHub passes the plan's id as an output.
    report: Option<String>,
    plan: String,
}

impl Pipeline {
    fn new(service: Service) -> Self {
        let heading = if service == Service::GitHub { "### GitHub Actions" } else { "### GitLab CI" };
        let text = PAGE.split_once(heading).unwrap().1.split_once("```yaml").unwrap().1;
        let file = YamlLoader::load_from_str(text.split_once("```").unwrap().0).unwrap().remove(0);
        let variables = &file[if service == Service::GitHub { "env" } else { "variables" }];
        assert!(variables["ROLLTOP_TEAM_URL"].as_str().is_some(), "the jobs must share the plan");
        let groups = GROUPS.map(|name| format!("{{ name = '{name}', size = 3 }}")).join(", ");
        let world = World::new(&format!("speed = 500\naws.group = [{groups}]")).without_stalls().with_team();
        Self { service, file, world, report: None, plan: String::new() }
    }

    fn job(&self, name: &str) -> &Yaml {
        if self.service == Service::GitHub { &self.file["jobs"][name] } else { &self.file[name] }
    }

    /// Each command of a job, and whether it runs after a failure too.
    fn commands(&self, job: &str) -> Vec<(String, bool)> {
        let job = self.job(job);
        let text = |command: &Yaml| command.as_str().map(str::to_owned);
        match self.service {
            Service::GitHub => (job["steps"].as_vec().unwrap().iter())
                .filter_map(|step| Some((text(&step["run"])?, step["if"].as_str() == Some("always()"))))
                .collect(),
            Service::GitLab => {
                job["script"].as_vec().unwrap().iter().map(|it| (text(it).unwrap(), false)).collect()
            }
        }
    }

    /// Runs a job with an empty state folder. Returns its exit code, and the waves that its smoke test ran for.
    fn run(&mut self, job: &str, smoke_test_passes: bool) -> (i32, String) {
        let runner = self.world.machine(job);
        runner.stub_command(
            "rolltop",
            &format!(
                "PATH='{}' exec '{}' \"$@\"",
                runner.path("bin").display(),
                env!("CARGO_BIN_EXE_rolltop")
            ),
        );
        // This does what the pipelines' one filter does, so that the test needs no jq.
        runner.stub_command(
            "jq",
            &format!(r#"[ "$2" = '{PLAN_FILTER}' ] && sed -n 's/^  "plan": "\(.*\)",$/\1/p' "$3""#),
        );
        let check = format!("echo \"$ROLLTOP_WAVE\" >> checked; {smoke_test_passes}");
        std::fs::rename(runner.stub_command("smoke-test", &check), runner.path("smoke-test.sh")).unwrap();
        if let Some(report) = self.report.as_ref().filter(|_| self.service == Service::GitLab) {
            runner.write("report.json", report);
        }
        let takes_plan = self.job(job)["env"]["PLAN"].as_str() == Some("${{ needs.canary.outputs.plan }}");
        let mut code = 0;
        for (command, always) in self.commands(job) {
            if code != 0 && !always {
                continue;
            }
            let template = runner.command("").to_command();
            let mut shell = Command::new("/bin/sh");
            shell.args(["-e", "-c", &command]).current_dir(runner.path("")).env_clear();
            shell.envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
            shell.env("RELEASE", "2").env("GITHUB_OUTPUT", runner.path("outputs"));
            shell.envs(takes_plan.then_some(("PLAN", &self.plan)));
            let output = shell.output().unwrap();
            eprintln!("$ {command}\n{}", String::from_utf8_lossy(&output.stderr));
            code = code.max(output.status.code().unwrap());
        }
        let read = |file| std::fs::read_to_string(runner.path(file)).ok();
        self.report = self.report.take().or(read("report.json"));
        if let Some(outputs) = read("outputs") {
            self.plan = outputs.trim().strip_prefix("plan=").unwrap().to_owned();
        }
        (code, read("checked").unwrap_or_default().trim().to_owned())
    }

    fn hold_canary(&mut self) {
        assert_eq!(self.run("canary", true), (0, "1".into()));
        assert_eq!(GROUPS.map(|group| share(&self.world, group, "2")), [(1, 3); 3]);
    }

    fn assert_all_run(&self, release: &str) {
        for group in GROUPS {
            assert_runs(&self.world, group, release);
        }
    }
}

#[test]
#[ignore = "slow"]
fn an_approved_canary_is_promoted_by_another_runner() {
    for service in [Service::GitHub, Service::GitLab] {
        let mut pipeline = Pipeline::new(service);
        let (key, approval) =
            if service == Service::GitHub { ("environment", "production") } else { ("when", "manual") };
        assert_eq!(pipeline.job("promote")[key].as_str(), Some(approval));
        pipeline.hold_canary();
        assert_eq!(pipeline.run("promote", true), (0, "2".into()));
        pipeline.assert_all_run("2");
    }
}

#[test]
#[ignore = "slow"]
fn a_rejected_canary_is_rolled_back_by_another_runner() {
    for (service, job) in [(Service::GitHub, "rollback"), (Service::GitLab, "reject")] {
        let mut pipeline = Pipeline::new(service);
        pipeline.hold_canary();
        assert_eq!(pipeline.run(job, true).0, 0);
        pipeline.assert_all_run("1");
    }
}

#[test]
#[ignore = "slow"]
fn a_failed_smoke_test_fails_its_job_and_is_rolled_back() {
    for service in [Service::GitHub, Service::GitLab] {
        let mut pipeline = Pipeline::new(service);
        assert_eq!(pipeline.run("canary", false).0, 3);
        assert_eq!(pipeline.run("rollback", true).0, 0);
        pipeline.assert_all_run("1");
    }
}
