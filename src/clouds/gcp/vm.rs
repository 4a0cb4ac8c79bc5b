//! One VM of a group: how well it is, and whether it is on a version that is wanted.

use jiff::Timestamp;

use super::ids::{last_segment, segments};
use super::manager::{Manager, shares};
use super::settings::{Release, Version};
use super::wire::{self, Activity, InstanceStatus, Notice, Probe};
use crate::fleet::{Health, Member, Standing, Text};

#[derive(Clone, Debug)]
pub struct Vm {
    pub name: String,
    pub zone: String,
    pub id: Option<String>,
    /// Absent while it is being deleted.
    pub release: Option<Release>,
    pub activity: Activity,
    status: Option<InstanceStatus>,
    pub probe: Option<Probe>,
    pub error: Option<Notice>,
    /// When the autohealer lately recreated it, if that history could be read.
    pub repairs: Option<Vec<Timestamp>>,
    /// Whether its group has stopped or suspended VMs on purpose.
    group_has_standby: bool,
}

impl Vm {
    pub fn new(wire: wire::Instance, manager: &Manager) -> Self {
        let link = wire.instance.unwrap_or_default();
        let zone = segments(&link).into_iter().skip_while(|segment| *segment != "zones").nth(1);
        let probes =
            wire.instance_health.into_iter().flatten().filter_map(|health| health.detailed_health_state);
        Self {
            name: wire.name.unwrap_or_else(|| last_segment(&link).to_owned()),
            zone: zone.unwrap_or(manager.id.scope.location()).to_owned(),
            id: wire.id,
            release: wire.version.and_then(|version| Release::from_wire(&version, &manager.project)),
            activity: wire.current_action.unwrap_or(Activity::None),
            status: wire.instance_status,
            probe: probes.filter(|probe| *probe != Probe::Unknown).max(),
            error: wire.last_attempt.and_then(|attempt| attempt.errors?.errors?.into_iter().next()),
            repairs: None,
            group_has_standby: manager.standby > 0,
        }
    }

    /// How calls name it.
    pub fn path(&self) -> String {
        format!("zones/{}/instances/{}", self.zone, self.name)
    }

    pub fn is_idle(&self) -> bool {
        self.activity == Activity::None
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.activity, Activity::Deleting | Activity::Abandoning)
    }

    pub fn fails_probe(&self) -> bool {
        matches!(self.probe, Some(Probe::Timeout | Probe::Unhealthy))
    }

    pub fn may_be_in_repair(&self) -> bool {
        matches!(self.activity, Activity::Recreating | Activity::Verifying)
            && self.probe != Some(Probe::Healthy)
    }

    pub fn times_repaired(&self) -> usize {
        self.repairs.as_ref().map_or(0, Vec::len)
    }

    pub fn health(&self) -> Health {
        let is_off = self.status == Some(InstanceStatus::Terminated);
        match (&self.activity, self.probe) {
            _ if self.is_leaving() => Health::Leaving,
            (Activity::Stopping | Activity::Suspending, _) => Health::Stopped,
            (Activity::None, _) if is_off && self.group_has_standby => Health::Stopped,
            (Activity::None, _) if is_off || self.fails_probe() => Health::Unhealthy,
            (Activity::None, Some(Probe::Healthy)) => Health::Healthy,
            (Activity::None, _) => Health::Unknown,
            _ if self.times_repaired() > 0
                || self.error.is_some() && self.status != Some(InstanceStatus::Running) =>
            {
                Health::Unhealthy
            }
            // A check that times out is how booting looks. The autohealer steps in when the initial delay is over,
            // so a VM that it has left alone is still within that.
            (_, Some(Probe::Timeout)) if self.repairs.is_some() => Health::WarmingUp,
            (Activity::Verifying | Activity::Recreating, _) if self.fails_probe() => Health::Unhealthy,
            _ => Health::WarmingUp,
        }
    }

    /// Neither on its way out nor parked.
    pub fn is_wanted(&self) -> bool {
        !matches!(self.health(), Health::Leaving | Health::Stopped)
    }

    /// Up, left alone, and as healthy as its group can tell.
    pub fn is_ready(&self, manager: &Manager) -> bool {
        match self.health() {
            Health::Healthy => true,
            Health::Unknown => !manager.has_health_check() && self.status != Some(InstanceStatus::Changing),
            _ => false,
        }
    }

    /// What is wrong with it, in the cloud's words.
    pub fn complaint(&self) -> Option<Text> {
        match (&self.error, self.probe) {
            _ if self.health() != Health::Unhealthy => None,
            (Some(error), _) => Some(Text::of(error)),
            (None, Some(probe)) if self.fails_probe() => Some(format!("health check {probe}").into()),
            _ if self.times_repaired() > 0 => Some("recreated by autohealing, and not healthy since".into()),
            _ => Some("not running".into()),
        }
    }

    pub fn member(&self, standing: Standing) -> Member {
        Member {
            zone: Some(Text::shared(&self.zone)),
            version: self.release.as_ref().map(|release| Text::shared(&release.template.name)),
            standing,
            health: self.health(),
            action: (!self.is_idle()).then(|| self.activity.to_string().to_lowercase().into()),
            error: self.complaint(),
            ..Member::new(self.path(), &self.name)
        }
    }
}

/// For each VM, whether `versions` want it as it is. With a canary, VMs beyond a version's share are due to move.
pub fn standings(
    vms: &[Vm],
    versions: &[Version],
    size: u32,
    fits: impl Fn(&Release, &Release) -> bool,
) -> Vec<Standing> {
    let version_of =
        |vm: &Vm| versions.iter().position(|v| vm.release.as_ref().is_some_and(|r| fits(r, &v.release)));
    let mut room = shares(versions, size);
    let mut standings: Vec<_> = (vms.iter())
        .map(|vm| match version_of(vm).and_then(|index| room.get_mut(index)) {
            None if vm.release.is_none() && !vm.is_leaving() => (Standing::Unknown, false),
            None => (Standing::Outdated, false),
            Some(_) if !vm.is_wanted() => (Standing::OnTarget, false),
            Some(0) => (Standing::OnTarget, true),
            Some(room) => {
                *room -= 1;
                (Standing::OnTarget, false)
            }
        })
        .collect();
    // A VM beyond its version's share moves only if another version is short of VMs, and no outdated one will do.
    let outdated = standings
        .iter()
        .zip(vms)
        .filter(|((standing, _), vm)| *standing == Standing::Outdated && vm.is_wanted());
    let short = (room.iter().sum::<u32>() as usize).saturating_sub(outdated.count());
    for (standing, _) in standings.iter_mut().filter(|(_, is_spare)| *is_spare).take(short) {
        *standing = Standing::Outdated;
    }
    standings.into_iter().map(|(standing, _)| standing).collect()
}
