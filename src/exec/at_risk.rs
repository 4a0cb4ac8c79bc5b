//! Keeps a deploy from starting another group while one that it is rolling has an unhealthy new member.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::abort::Abort;
use super::context::{Context, StopPolicy};
use super::reader::{GroupReader, WaitReporter};
use crate::fleet::Member;
use crate::plan::GroupPlan;
use crate::text::Text;

/// The groups that are running their steps, by position. Each caches its last check, so that groups which start
/// close together share a read and a wide plan does not multiply its requests.
#[derive(Default)]
pub struct RunningGroups(parking_lot::Mutex<BTreeMap<usize, Arc<tokio::sync::Mutex<Option<HealthCheck>>>>>);

struct HealthCheck {
    at: Instant,
    problem: Option<Text>,
}

impl RunningGroups {
    pub fn add(&self, position: usize) {
        self.0.lock().insert(position, Arc::default());
    }

    pub fn remove(&self, position: usize) {
        self.0.lock().remove(&position);
    }
}

/// Returns once no running group has an unhealthy new member, or the plan has failed.
pub async fn wait_while_others_are_at_risk(reader: &GroupReader<'_>) -> Result<(), Abort> {
    let mut reporter = WaitReporter::default();
    while !reader.context.status().is_failing {
        let Some(problem) = reader.context.unless_stopped(StopPolicy::AnyStop, first_problem(reader)).await?
        else {
            break;
        };
        reporter.report(reader, format!("not started while {problem}"));
        reader.sleep(StopPolicy::AnyStop, reader.poll_interval()).await?;
    }
    Ok(())
}

async fn first_problem(reader: &GroupReader<'_>) -> Option<Text> {
    let running = reader.context.running.0.lock().clone();
    let max_age = reader.real(reader.poll_interval());
    let checks = running.into_iter().map(|(position, cached)| async move {
        let group_plan = reader.context.plan().group_plans.get(position)?;
        let mut cached = cached.lock().await;
        if cached.as_ref().is_none_or(|check| check.at.elapsed() >= max_age) {
            let problem = problem_in(reader.context, group_plan).await;
            *cached = Some(HealthCheck { at: Instant::now(), problem });
        }
        cached.as_ref()?.problem.clone()
    });
    futures::future::join_all(checks.collect::<Vec<_>>()).await.into_iter().flatten().next()
}

async fn problem_in(context: &Context, group_plan: &GroupPlan) -> Option<Text> {
    let (source, ids) = (&context.source(&group_plan.source).ok()?.source, group_plan.request.group_ids());
    let Ok(unit) = source.read_together(&ids).await else {
        return Some(format!("{} cannot be read", group_plan.title()).into());
    };
    let mut ours = unit.iter().filter(|group| ids.contains(&group.id));
    let group = ours.find(|group| group.members().iter().any(Member::is_unhealthy_on_target))?;
    Some(format!("{} has an unhealthy new {}", group.name, group.member_noun()).into())
}
