//! Decisions that are confirmed in the plan dialog, and that write to the journal but not to a cloud.

use std::sync::Arc;

use crate::engine::{self, Delivery, Engine, PlanMessage};
use crate::fleet::{ResourceId, Row};
use crate::plan::{PlanId, Violation};
use crate::text::{Text, counted};

#[derive(Clone, Debug)]
pub enum Record {
    /// Pauses, resumes or promotes a plan whose process is running.
    Message(PlanMessage),
    Discard(PlanId),
    /// Keeps a group's temporary changes.
    Keep(ResourceId),
    /// Acknowledges each group's failed or stopped rollout.
    Ack(Vec<Arc<Row>>),
}

impl Record {
    pub fn question(&self) -> String {
        match self {
            Self::Message(message) => message.question(),
            Self::Discard(plan) => {
                format!("Discard plan {plan}? What it did stays done, and the rest is dropped.")
            }
            Self::Keep(_) => "Keep the group's settings as they are now, and stop warning about them?".into(),
            Self::Ack(rows) => format!(
                "Stop showing the last rollout of {} as failed or halted? This sends nothing to the cloud, and fixes nothing.",
                Text::list(rows.iter().map(|row| &row.group.name), 12)
            ),
        }
    }

    pub fn refusal(&self) -> Option<&Violation> {
        if let Self::Message(message) = self { message.refusal.as_ref() } else { None }
    }

    /// Returns what to tell the operator.
    pub async fn write(self, engine: &Engine, reason: Option<Text>) -> engine::Result<Text> {
        Ok(match self {
            Self::Message(message) => match engine.send_message(&PlanMessage { reason, ..message }).await? {
                Delivery::Received(text) => text,
                Delivery::NoProcess => {
                    return Err(engine::Error::Failed("The plan's process exited first. Try again.".into()));
                }
            },
            Self::Discard(plan) => match engine.discard(Some(plan.text()), reason).await? {
                Some(plan) => format!("Plan {plan} is discarded.").into(),
                None => format!("Plan {plan} is no longer unfinished.").into(),
            },
            Self::Keep(group) => {
                let kept = engine.keep(&[group.to_string()], reason).await?;
                format!("Kept {} as changed.", counted(kept.len(), "setting")).into()
            }
            Self::Ack(rows) => {
                for row in &rows {
                    engine.ack(row, reason.clone()).await.map_err(|error| {
                        engine::Error::Failed(
                            format!("{} was not acknowledged: {error}", row.group.name).into(),
                        )
                    })?;
                }
                format!("Acknowledged {}.", Text::list(rows.iter().map(|row| &row.group.name), 3)).into()
            }
        })
    }
}
