//! The payload of a step, as it is stored in the journal.

use serde::{Deserialize, Serialize};

use super::gke::action::{PoolAction, PoolTask};
use super::mig::action::MigAction;
use super::template::action::TemplateAction;
use crate::clouds::{ActionEffect, ActionScope};

/// A step on any kind of resource. The inner enums use the same `do` tag, so the stored form is flat.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Action {
    Pool(PoolAction),
    #[serde(untagged)]
    Mig(MigAction),
    #[serde(untagged)]
    Template(TemplateAction),
}

impl Action {
    pub fn scope(&self) -> ActionScope {
        let effect = match self {
            Self::Mig(MigAction::UpdateBatch(batch)) => ActionEffect::Replaces { at_least: batch.vms.len() },
            Self::Mig(MigAction::Recreate(recreate)) => {
                ActionEffect::Replaces { at_least: recreate.vms.len() }
            }
            Self::Pool(PoolAction { task: PoolTask::RollBack { .. }, .. }) => {
                ActionEffect::Replaces { at_least: 0 }
            }
            Self::Template(TemplateAction::Delete(_)) => ActionEffect::Deletes,
            _ => ActionEffect::Changes,
        };
        match self {
            Self::Mig(action) => {
                ActionScope { resource: action.group().id(), groups: vec![action.group().id()], effect }
            }
            Self::Pool(action) => ActionScope::of(action.pool.id(), effect),
            Self::Template(action) => ActionScope::of(action.template().id(), effect),
        }
    }
}

impl From<PoolAction> for Action {
    fn from(action: PoolAction) -> Self {
        Self::Pool(action)
    }
}

impl From<MigAction> for Action {
    fn from(action: MigAction) -> Self {
        Self::Mig(action)
    }
}

impl From<TemplateAction> for Action {
    fn from(action: TemplateAction) -> Self {
        Self::Template(action)
    }
}
