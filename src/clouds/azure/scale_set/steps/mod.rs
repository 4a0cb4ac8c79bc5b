//! Prepares, interprets and observes the steps that act on a scale set.

mod batch;
mod observe;
mod prepare;
mod reimage;

pub use self::observe::observe;
pub use self::prepare::prepare;

use std::time::Duration;

use super::action::Action;
use super::action::change::{ModelPatch, Setting};
use super::model::snapshot::SetSnapshot;
use crate::clouds::azure::image::Image;
use crate::clouds::azure::operation::{interpret_cancel_or_delete, interpret_write, is_etag_conflict};
use crate::clouds::{ActionEffect, Observation, PlanError, Progress, WriteOutcome};
use crate::http::{Error, ErrorKind, Reply};
use crate::plan::GuardId;
use crate::text::Text;

pub fn interpret(action: &Action, answer: Result<&Reply, &Error>) -> WriteOutcome {
    let changes_batch_size = |change: &ModelPatch| {
        change.settings.iter().any(|setting| matches!(setting, Setting::BatchPercent(_)))
    };
    match (action, answer) {
        (Action::Cancel { .. } | Action::DeleteSet | Action::DeleteExtension { .. }, _) => {
            interpret_cancel_or_delete(answer)
        }
        // Azure may not allow a batch that is larger than the set's unhealthy limit.
        (Action::Patch(change), Err(error))
            if error.kind == ErrorKind::Rejected
                && !is_etag_conflict(error)
                && changes_batch_size(change) =>
        {
            WriteOutcome::Failed(
                format!("{error}; if Azure rejected the batch size, retry as a paced roll").into(),
            )
        }
        _ => interpret_write(answer),
    }
}

pub fn check_idle(set: &SetSnapshot) -> Result<(), PlanError> {
    if set.running().is_some() {
        let message = format!("{} is busy with a rolling upgrade; wait for it, or cancel it", set.id.name);
        return Err(PlanError::refused(GuardId::Busy, message));
    }
    Ok(())
}

pub fn check_image(set: &SetSnapshot, expected: &[&Image]) -> Result<(), PlanError> {
    match &set.image {
        Some(image) if expected.contains(&image) => Ok(()),
        other => Err(PlanError::changed(format!(
            "{}: someone changed the image to {}",
            set.id.name,
            other.as_ref().map_or("none".into(), Image::label)
        ))),
    }
}

/// Fails the rollout if another client has changed the model's image.
pub fn check_image_unchanged(set: &SetSnapshot, image: Option<&Image>, during: &str) -> Option<Observation> {
    let image = image.filter(|&image| Some(image) != set.image.as_ref())?;
    let now = set.image.as_ref().map_or_else(|| "none".into(), Image::label);
    let why = format!("someone changed the image during the {during}, from {} to {now}", image.label());
    Some(Observation::RolloutFailed(why.into()))
}

pub fn waiting_with_grace(note: impl Into<Text>, grace: Duration) -> Observation {
    Observation::Running(Progress { grace, ..Progress::waiting(note) })
}

pub fn effect(action: &Action) -> ActionEffect {
    match action {
        Action::Batch(batch) if batch.precedes_reimage => {
            ActionEffect::PrecedesReplacement { at_least: batch.members.len() }
        }
        Action::Batch(batch) | Action::Reimage { batch, .. } => {
            ActionEffect::Replaces { at_least: batch.members.len() }
        }
        Action::StartUpgrade { .. } => ActionEffect::Replaces { at_least: 0 },
        Action::DeleteInstances { .. } | Action::DeleteExtension { .. } | Action::DeleteSet => {
            ActionEffect::Deletes
        }
        _ => ActionEffect::Changes,
    }
}
