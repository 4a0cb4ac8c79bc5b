//! The JSON that scripts rely on. Fields may be added, but never renamed or removed. An unknown value is `null`.

mod deploy;
mod fleet;
mod plan;

pub use deploy::PlanStatusJson;
pub use fleet::{FindingJson, GroupJson, MemberJson, RolloutJson, SourceJson, whole_seconds};
pub use plan::{PlanJson, ReportJson};
