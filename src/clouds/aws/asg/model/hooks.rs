//! Tracks the instances that lifecycle hooks hold, and how long they may stay there.

use std::time::Duration;

use super::AsgState;
use crate::clouds::aws::asg::wire::{Instance, LifecycleHook};
use crate::fleet::format_duration;
use crate::text::{Text, counted, quoted};

const DEFAULT_HEARTBEAT_TIMEOUT: u32 = 3600;
const MAX_GLOBAL_TIMEOUT: u32 = 172_800;

impl AsgState {
    pub fn instances_in_hooks(&self) -> impl Iterator<Item = &Instance> {
        let instances = self.asg.instances.iter().chain(self.warm_pool.instances());
        // `:Proceed` counts too. Otherwise the time allowed for the hook would end before the instance has moved on.
        instances
            .filter(|it| it.lifecycle_state.ends_with(":Wait") || it.lifecycle_state.ends_with(":Proceed"))
    }

    fn active_hooks(&self) -> impl Iterator<Item = &LifecycleHook> {
        self.hooks.iter().filter(|hook| self.instances_in_hooks().any(|instance| hook.holds(instance)))
    }

    /// Returns how many seconds the hooks may hold the instances that are in them now.
    pub fn hook_timeout(&self) -> u32 {
        if self.instances_in_hooks().next().is_none() {
            return 0;
        }
        let heartbeat = self.active_hooks().filter_map(|hook| hook.heartbeat_timeout).max();
        let heartbeat = heartbeat.unwrap_or(DEFAULT_HEARTBEAT_TIMEOUT);
        // No call shows heartbeats, but an instance that outlasts one timeout must be getting them.
        let may_get_heartbeats = |instance: &Instance| {
            let activity = self.activities().iter().find(|it| it.instance() == Some(&instance.instance_id));
            activity.is_none_or(|it| it.age() > Duration::from_secs(heartbeat.into()))
        };
        if self.instances_in_hooks().any(may_get_heartbeats) {
            self.active_hooks().filter_map(|hook| hook.global_timeout).max().unwrap_or(MAX_GLOBAL_TIMEOUT)
        } else {
            heartbeat
        }
    }

    /// Returns the command that releases the first waiting instance, if its hook is known.
    pub fn release_command(&self) -> Option<String> {
        let instance = self.instances_in_hooks().find(|it| it.lifecycle_state.ends_with(":Wait"))?;
        let hook = self.hooks.iter().find(|hook| hook.holds(instance))?;
        Some(format!(
            "{} --lifecycle-hook-name {} --instance-id {} --lifecycle-action-result CONTINUE",
            self.cli_command("complete-lifecycle-action"),
            quoted(&hook.lifecycle_hook_name),
            quoted(&instance.instance_id)
        ))
    }

    /// Formats the wait, as in `2 instances in the lifecycle hook install, timeout 60m`.
    pub fn describe_hooks(&self) -> Option<String> {
        let names = Text::list(self.active_hooks().map(|hook| &hook.lifecycle_hook_name), 3);
        let hook =
            if names.is_empty() { "a lifecycle hook".into() } else { format!("the lifecycle hook {names}") };
        let timeout = format_duration(Duration::from_secs(self.hook_timeout().into()));
        let timeout = if self.hooks.is_empty() { String::new() } else { format!(", timeout {timeout}") };
        match self.instances_in_hooks().count() {
            0 => None,
            waiting => Some(format!("{} in {hook}{timeout}", counted(waiting, "instance"))),
        }
    }
}
