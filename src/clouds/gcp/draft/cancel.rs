//! Stopping the platform's updater.

use super::Drafter;
use crate::clouds::PlanError;
use crate::clouds::gcp::ids::GroupId;
use crate::clouds::gcp::manager::named;
use crate::clouds::gcp::read::Extras;
use crate::clouds::gcp::settings::{Policy, UpdateType, describe};
use crate::clouds::gcp::steps::{Action, Stop};
use crate::fleet::{OwnState, counted};
use crate::http::ErrorKind;
use crate::plan::{GuardId, Step, Undo};

impl Drafter<'_> {
    pub(super) async fn cancel(&mut self, id: &GroupId) -> Result<(), PlanError> {
        self.draft.handles_running = true;
        let name = &id.name;
        let manager = match self.gcp.api.group(id).await {
            Ok(manager) => manager,
            Err(error) if error.kind == ErrorKind::NotFound => return Err(error.into()),
            Err(error) => {
                self.refuse(
                    GuardId::Unreadable,
                    format!("{name} could not be read, so it may not be rolling: {error}"),
                );
                self.draft.groups.push(named(id));
                let stop = self.stop(id)?;
                self.draft.steps.push(stop);
                return Ok(());
            }
        };
        // The stop relies on the record alone, so a failure to list the VMs does not hold it up.
        let snapshot =
            crate::clouds::gcp::story::optional(self.gcp.snapshot_of(manager.clone(), Extras::None)).await;
        let group = snapshot.map_or_else(|| manager.outline(), |snapshot| snapshot.group(&self.memory));
        let in_flight = counted(group.counts.in_flight.unwrap_or(0), "VM");
        let is_pacing = self.memory.own.as_ref().is_some_and(|own| own.state == OwnState::Pacing);
        let is_moving = !manager.is_stable && manager.is_reached == Some(false);
        if manager.is_updating() || group.rollout.is_some() {
            let versions = describe(manager.versions());
            let loosens = self.loosened(&manager, &Policy::of_kind(UpdateType::Opportunistic));
            let stop = Step {
                before: Some(format!("policy {}", manager.policy()).into()),
                loosens,
                ..self.stop(id)?
            };
            self.draft.steps.push(stop);
            self.draft.rely_on("target", &versions);
            self.draft.leaves.push(
                format!("{name} still names {versions}, so scale-out keeps making VMs from it.").into(),
            );
            self.draft.undo = Undo::By(format!("rolltop roll {name}").into());
        } else if let Some(owner) = group.owner.as_ref().filter(|_| is_moving && !is_pacing) {
            let why = format!(
                "{owner} is replacing the VMs of {name}, which no change to the group can stop; cancel it there"
            );
            self.refuse(GuardId::Unsupported, why);
        } else if !is_pacing {
            self.note(format!("No rollout is running on {name}."));
            if is_moving {
                self.warn(format!("{in_flight} in flight will finish. If another tool is updating VMs by name, only it can stop that."));
            }
        }
        self.draft.groups.push(group);
        Ok(())
    }

    fn stop(&mut self, id: &GroupId) -> Result<Step, PlanError> {
        self.warn("Cancel is not rollback: updated VMs stay as they are, and those in flight finish.");
        self.drifts("update_policy.type");
        let stop = Stop { group: id.clone(), mark: self.marks.fresh() };
        let request = stop.request(self.gcp)?;
        Ok(self.write(
            &id.id(),
            "stop the updater: set the policy to OPPORTUNISTIC",
            &Action::Stop(stop),
            &request,
        ))
    }
}
