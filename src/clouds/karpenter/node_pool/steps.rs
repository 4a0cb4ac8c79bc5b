//! Prepares, interprets and observes the steps on a NodePool and its class.
//!
//! Each write is built from an object that was read last of all, and carries its `resourceVersion`. Any change in
//! between, even of the status, gets a conflict, and the write is then built again from a new read.

use super::action::{self, Action};
use super::model::PoolState;
use super::wire::NodeClass;
use super::{api, findings, read};
use crate::clouds::karpenter::client::Client;
use crate::clouds::karpenter::ids::PoolId;
use crate::clouds::{ActionEffect, ActionScope, Observation, PlanError, Prepared, Progress, WriteOutcome};
use crate::fleet::{Group, count};
use crate::http::{Error, ErrorKind, Reply, Result};
use crate::plan::Step;
use crate::text::{Text, counted};

pub async fn prepare(client: &Client, step: &Step) -> Result<Prepared, PlanError> {
    match step.action.unpack()? {
        Action::Pause { pool: id } => {
            let cluster = client.cluster(&id.context).await?;
            let pool = api::pool(&cluster, &id.name).await?;
            Ok(match pool.pause() {
                Some(_) => Prepared::Skip("it is already paused".into()),
                None => Prepared::send(action::pause(&cluster, &pool)?, Vec::new()),
            })
        }
        Action::Resume { pool: id, selector } => {
            let state = read::fetch(client, &id).await?;
            if let Some(why) = repointed(&state, selector.as_deref()) {
                return Err(PlanError::changed(why));
            }
            let cluster = client.cluster(&id.context).await?;
            let pool = api::pool(&cluster, &id.name).await?;
            Ok(match pool.pause() {
                Some(_) => Prepared::send(action::resume(&cluster, &pool)?, vec![for_guards(&state)]),
                None => Prepared::Skip("it is no longer paused".into()),
            })
        }
        Action::SetImage { context, class: name, pools: ids, from, to } => {
            let cluster = client.cluster(&context).await?;
            let mut users = api::pools(&cluster).await?;
            users.retain(|pool| pool.class_ref().is_ec2() && pool.class_ref().name == name);
            let users: Vec<_> = users.iter().map(|pool| read::id_of(&context, pool)).collect();
            if let Some(pool) =
                users.iter().chain(&ids).find(|pool| users.contains(pool) != ids.contains(pool))
            {
                let change = if users.contains(pool) { "begun to use" } else { "stopped using" };
                let message = format!("{} has {change} the class {name} since the plan was made", pool.name);
                return Err(PlanError::changed(message));
            }
            let groups = read::fetch_all(client, &ids).await?.iter().map(for_guards).collect();
            let class = api::class(&cluster, &name).await?;
            match class.selector() {
                now if now == to.to_string() => Ok(Prepared::Skip(format!("it already selects {to}").into())),
                now if now == from => Ok(Prepared::send(action::set_image(&cluster, &class, &to)?, groups)),
                now => Err(PlanError::changed(format!(
                    "the AMI of the class {name} changed from {from} to {now} since the plan was made"
                ))),
            }
        }
        Action::AwaitClass { .. } | Action::Follow { .. } => {
            Ok(Prepared::Skip("there is nothing to send".into()))
        }
    }
}

/// The group has no link to its cluster, since reading pods now would give the object seconds in which to change.
fn for_guards(state: &PoolState) -> Group {
    Group { cluster: None, ..state.group() }
}

/// Says so if the pool's class no longer selects what the plan expects.
fn repointed(state: &PoolState, expected: Option<&str>) -> Option<String> {
    let (expected, now) = expected.zip(state.class().map(NodeClass::selector))?;
    (now != expected)
        .then(|| format!("someone has changed the AMI of {} from {expected} to {now}", state.id.name))
}

pub fn interpret(answer: Result<&Reply, &Error>) -> WriteOutcome {
    match answer {
        Ok(_) => WriteOutcome::Observe(None),
        Err(error) if error.kind == ErrorKind::Conflict => {
            WriteOutcome::Retry { back: 0, why: "the object changed between the read and the write".into() }
        }
        Err(error) => WriteOutcome::Failed(Text::of(error)),
    }
}

pub async fn observe(client: &Client, action: &Action) -> Result<Observation, PlanError> {
    let done_if = |is_done| if is_done { Observation::Done(Vec::new()) } else { Observation::NotStarted };
    Ok(match action {
        Action::Pause { pool } | Action::Resume { pool, .. } => {
            let is_paused =
                api::pool(&*client.cluster(&pool.context).await?, &pool.name).await?.pause().is_some();
            done_if(is_paused == matches!(action, Action::Pause { .. }))
        }
        Action::SetImage { context, class, from, to, .. } => {
            match api::class(&*client.cluster(context).await?, class).await?.selector() {
                now if now == *from || now == to.to_string() => done_if(now != *from),
                now => Observation::Failed(
                    format!("someone has set the AMI of the class {class} to {now}").into(),
                ),
            }
        }
        Action::AwaitClass { pool, selector } => {
            let state = read::fetch(client, pool).await?;
            match class_failure(&state, selector.as_deref()) {
                Some(why) => Observation::RolloutFailed(why.into()),
                None if state.is_resolving() => Observation::running("Karpenter is resolving the class"),
                None => Observation::Done(Vec::new()),
            }
        }
        Action::Follow { pools, selector } => follow(client, pools, selector.as_deref()).await?,
    })
}

fn class_failure(state: &PoolState, selector: Option<&str>) -> Option<String> {
    let name = &state.id.name;
    repointed(state, selector).or_else(|| {
        Some(format!(
            "{name} can launch no node: {}; fix that, or run `rolltop rollback {name}`",
            state.fault()?
        ))
    })
}

async fn follow(client: &Client, ids: &[PoolId], selector: Option<&str>) -> Result<Observation> {
    let mut pools = read::fetch_all(client, ids).await?;
    if let Some(why) =
        pools.iter().find_map(|state| class_failure(state, selector).or_else(|| stopped(state)))
    {
        return Ok(Observation::RolloutFailed(why.into()));
    }
    if pools.iter().any(PoolState::is_resolving) {
        return Ok(Observation::running("Karpenter is resolving the class"));
    }
    let left = count(pools.iter().flat_map(PoolState::outdated));
    let progress_counter =
        pools.iter().fold(u32::MAX, |all, it| all.saturating_sub(u32::MAX - it.progress_counter()));
    let grace = pools.iter().map(PoolState::grace).max().unwrap_or_default();
    let Some(state) = pools.iter_mut().find(|state| state.has_drift()) else {
        return Ok(Observation::Done(Vec::new()));
    };
    read::add_events(client, state).await;
    let obstacle = (findings::launch_failed(state).map(|finding| finding.summary.to_string()))
        .or_else(|| state.blocking_budget().map(|_| "A scheduled budget of 0 holds them.".to_owned()))
        .or_else(|| never_joined(state))
        .or_else(|| state.obstacle().map(|event| event.message.clone()));
    let note = format!(
        "{} left{}",
        counted(left, "drifted node"),
        obstacle.map(|it| format!(". {it}")).unwrap_or_default()
    );
    Ok(Observation::Running(Progress { note: note.into(), progress_counter, grace }))
}

/// Karpenter replaces only nodes that have joined, so what a bad AMI left behind stays until its time is up.
fn never_joined(state: &PoolState) -> Option<String> {
    let claim = &state.due().find(|claim| !claim.is_initialized())?.metadata.name;
    let command = state.kubectl.command(&["delete", "nodeclaim", claim]);
    Some(format!(
        "{claim} has not joined, and Karpenter gives it 15 minutes; to remove it now, run `{command}`"
    ))
}

/// Says so if someone has stopped the drift with nodes left to start on.
fn stopped(state: &PoolState) -> Option<String> {
    let name = &state.id.name;
    // Until the class has resolved, it is not known which nodes are left.
    if state.is_resolving() || state.due().next().is_none() {
        None
    } else if state.pool.pause().is_some() {
        Some(format!("the drift of {name} has been paused; `rolltop roll {name}` continues it"))
    } else {
        let budget = state.blocking_budget().filter(|budget| budget.until.is_none())?;
        Some(format!("someone has stopped the drift of {name} with the budget {}", budget.raw))
    }
}

pub fn scope(step: &Step) -> Result<ActionScope, PlanError> {
    let (pools, effect) = match step.action.unpack()? {
        Action::Resume { pool, .. } => (vec![pool], ActionEffect::Replaces { at_least: 0 }),
        Action::Pause { pool } | Action::AwaitClass { pool, .. } => (vec![pool], ActionEffect::Changes),
        // `prepare` refuses unless these are exactly the pools that use the class.
        Action::SetImage { pools, .. } | Action::Follow { pools, .. } => (pools, ActionEffect::Changes),
    };
    let groups: Vec<_> = pools.iter().map(PoolId::resource_id).collect();
    let first = groups.first().ok_or_else(|| PlanError::changed("a journalled step names no NodePool"))?;
    Ok(ActionScope { resource: first.clone(), groups, effect })
}
