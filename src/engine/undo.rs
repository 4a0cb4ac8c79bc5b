//! Finds the plan that `rollback --plan` means, and plans undoing it.

use super::{Engine, Error, Result};
use crate::plan::{GuardId, Plan, RollOptions, RunOptions};
use crate::text::Text;

/// A request to roll back everything that one plan repointed.
#[derive(Clone, Debug)]
pub struct RollbackPlanRequest {
    pub plan: PlanChoice,
    pub roll: RollOptions,
    pub options: RunOptions,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlanChoice {
    /// The newest plan that changed a target and was not itself a rollback.
    Last,
    Id(Text),
}

impl From<&str> for PlanChoice {
    fn from(text: &str) -> Self {
        if text.eq_ignore_ascii_case("last") { Self::Last } else { Self::Id(text.into()) }
    }
}

impl Engine {
    /// Plans the rollback of a whole plan. It only reads: running the result is what stops that plan.
    pub async fn plan_rollback(&self, request: &RollbackPlanRequest) -> Result<Plan> {
        let undone = match &request.plan {
            PlanChoice::Id(id) => self.find_plan(id).await?,
            PlanChoice::Last => {
                let last = self.plans().await?.into_iter().find(|plan| plan.can_be_rolled_back());
                // Another machine may have deployed since the bucket was last read.
                if let Err(unread) = self.state.journal.check_team_is_read() {
                    let Some(known) = last else { return Err(unread.into()) };
                    let (guard, id, title) = (GuardId::TeamUnreachable, &known.id, &known.title);
                    return Err(Error::Refused(
                        format!("{guard}: {unread}, so a newer plan would go unseen; the last one known here is {id} ({title}), which `rolltop rollback --plan {id}` undoes").into(),
                    ));
                }
                last.ok_or_else(|| {
                    Error::usage("no plan on record changed an image or template; name the groups to roll back instead")
                })?
            }
        };
        Box::pin(self.planner.undo(&undone, &request.roll, &request.options)).await
    }
}
