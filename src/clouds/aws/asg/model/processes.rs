//! Determines how suspended scaling processes affect a refresh.

use super::AsgState;
use crate::clouds::aws::asg::wire::AutoScalingGroup;
use crate::text::quoted;

/// A refresh makes no progress while one of these is suspended.
const REQUIRED_PROCESSES: [&str; 3] = ["Launch", "Terminate", "InstanceRefresh"];
/// A refresh continues while these are suspended, and does not notice that its instances are not serving.
const SAFETY_PROCESSES: [&str; 3] = ["AddToLoadBalancer", "HealthCheck", "ReplaceUnhealthy"];

impl AutoScalingGroup {
    pub fn suspended(&self) -> impl Iterator<Item = &str> {
        self.suspended_processes.iter().map(|process| process.process_name.as_str())
    }

    pub fn is_suspended(&self, process: &str) -> bool {
        self.suspended().any(|name| name == process)
    }

    /// Returns the suspended processes that block a refresh.
    pub fn blocking_processes(&self) -> Vec<&str> {
        self.suspended().filter(|name| REQUIRED_PROCESSES.contains(name)).collect()
    }

    /// Whether new instances get no traffic. Resuming the process does not register them later.
    pub fn skips_load_balancer(&self) -> bool {
        self.has_load_balancer() && self.is_suspended("AddToLoadBalancer")
    }
}

impl AsgState {
    /// Returns the command that resumes the suspended processes that a safe refresh needs, if there are any.
    pub fn resume_command(&self) -> Option<String> {
        let is_needed = |name: &&str| REQUIRED_PROCESSES.contains(name) || SAFETY_PROCESSES.contains(name);
        let processes: Vec<_> = self.asg.suspended().filter(is_needed).collect();
        if processes.is_empty() {
            return None;
        }
        Some(format!("{} --scaling-processes {}", self.cli_command("resume-processes"), processes.join(" ")))
    }

    /// Returns the start of an `aws autoscaling` command for this group.
    pub fn cli_command(&self, operation: &str) -> String {
        let (region, name) = (&self.id.arn.region, quoted(&self.id.name));
        format!("aws autoscaling {operation} --region {region} --auto-scaling-group-name {name}")
    }

    /// Explains why a refresh cannot be started or rolled back now, with the command that fixes it.
    pub fn suspension_error(&self) -> Option<String> {
        self.describe_suspension(&self.asg.blocking_processes())
    }

    /// As `suspension_error`, for replacing instances without a refresh.
    pub fn replacement_error(&self) -> Option<String> {
        let mut blocking = self.asg.blocking_processes();
        blocking.retain(|process| *process != "InstanceRefresh");
        self.describe_suspension(&blocking)
    }

    fn describe_suspension(&self, blocking: &[&str]) -> Option<String> {
        let why = match blocking {
            [] if self.asg.skips_load_balancer() => {
                "AddToLoadBalancer suspended, so no new instance would get traffic".to_owned()
            }
            [] => return None,
            blocking => format!("{} suspended, so no instance could be replaced", blocking.join(", ")),
        };
        Some(format!("{} has {why}. Run `{}`", self.id.name, self.resume_command()?))
    }
}
