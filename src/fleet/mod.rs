//! The types that every cloud is translated into, the rule that gives a group its phase, and the rule that proves a
//! deploy. This module is plain data and pure functions, with no I/O.

mod boot_log;
mod capabilities;
mod cluster;
mod family;
mod finding;
mod group;
mod history;
mod ids;
mod member;
mod namesakes;
mod percent;
mod phase;
mod proof;
mod rollout;
mod row;
#[cfg(test)]
pub mod sample;
mod shortfall;
mod tags;
mod target;
mod time;

pub use boot_log::BootLog;
pub use capabilities::{Capabilities, Feature, Support};
pub use cluster::{Blocker, BlockerKind, ClusterLink, ClusterView, Node, PodCoverage};
pub use family::Family;
pub use finding::{Certainty, Finding, FindingId, FindingKind, Fix, FixAction, Visibility, tally};
pub use group::{Activity, EventLevel, Group, GroupEvent, HealthSignal, Owner, ReadDepth};
pub use history::{
    GroupHistory, History, Hold, LocalRollout, LocalRolloutState, MAX_DISMISSALS, MAX_GOOD_TARGETS,
    NoHistory, PastTarget, PlanHistory, Verified,
};
pub use ids::{CloudName, GroupKind, GuardLevel, Resource, ResourceId, RowKey, SourceName};
pub use member::{Counts, Health, Member, MemberList, UpdateStatus, count};
pub use namesakes::{Qualifiers, distinct_names, qualifiers};
pub use percent::Percent;
pub use phase::{Phase, assess};
pub use proof::{Expected, ExpectedTarget, Obstacle, Proof, Unverified, VersionEvidence, prove};
pub use rollout::{Batch, Rollout, RolloutState};
pub use row::{Freshness, Row};
pub use shortfall::{Coverage, Shortfall};
pub use tags::{TagFilter, Tags};
pub use target::{Target, TargetChoice, TargetDiff};
pub use time::{TimeScale, Timing, ago, elapsed, format_duration};
