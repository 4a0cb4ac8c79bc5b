//! A small fleet with one of everything, and plans for it.

use std::sync::Arc;

use serde_json::json;

use crate::engine::Selector;
use crate::fleet::sample::{at, group};
use crate::fleet::*;
use crate::http::{Error, Usage};
use crate::plan::*;
use crate::text::Text;
use crate::tui::event::PlanInput;
use crate::watch::{Snapshot, SourceError, SourceStatus};

static BAD_IMAGE: FindingKind = FindingKind {
    id: "bad-image",
    family: Some(crate::fleet::Family::Health),
    meaning: "The scale set still uses the new image, so new VMs will use it too.",
    remediation: "Roll back to the last healthy image.",
    avoid: "Do not restart the upgrade as it is.",
};

static BY_MEMBER: Capabilities = Capabilities { member: Support::Yes, ..Capabilities::COMMON };

/// See [`group`] for the letters of `members`.
pub fn row(name: &str, source: &str, phase: Phase, members: &str, edit: impl FnOnce(&mut Group)) -> Row {
    let mut group = group(members);
    (group.id, group.name) = (ResourceId::new(&format!("/sets/{name}")), name.into());
    (group.unit, group.target) = (group.id.clone(), Some(Target::new("images/1.42.0", "1.42.0")));
    group.previous =
        members.contains(['o', 'x']).then(|| Target::new("images/1.41.0", "1.41.0")).map(Box::new);
    group.facts = vec![("mode", "Rolling".into())];
    for (index, member) in group.members.loaded_mut().into_iter().flatten().enumerate() {
        (member.name, member.zone) = (format!("{name}_{index}").into(), Some(Text::of(index % 3 + 1)));
        member.version =
            Some(if member.update_status == UpdateStatus::Outdated { "1.41.0" } else { "1.42.0" }.into());
        member.action = (member.health == Health::WarmingUp).then(|| "updating".into());
        member.error = (member.health == Health::Unhealthy).then(|| "the probe got 503".into());
    }
    if source != "ocean" {
        group.capabilities = &BY_MEMBER;
    }
    edit(&mut group);
    Row {
        source: SourceName::new(source),
        group: Arc::new(group),
        last_known: phase,
        observed_at: Some(at(-4)),
        last_progress_at: (phase.is_active() || phase == Phase::Failed).then(|| at(-840)),
        may_be_stalled: false,
        freshness: Freshness::Fresh,
        error: None,
        failed_rollout: (phase == Phase::Failed).then(|| "upgrade-1".into()),
        local_rollout: None,
        hold: None,
    }
}

fn rollout(group: &mut Group, state: RolloutState, batch: u32) {
    group.rollout = Some(Box::new(Rollout {
        started_at: Some(at(-900)),
        started_by: Some("deploy-bot@example.com".into()),
        batch: Some(Batch { number: batch, of: 4 }),
        ..Rollout::new("upgrade-1", state)
    }));
}

fn source(name: &str, cloud: CloudName) -> SourceStatus {
    SourceStatus {
        name: SourceName::new(name),
        cloud,
        guard: GuardLevel::Production,
        identity: Some("on-call@example.com".into()),
        errors: Vec::new(),
        notes: Vec::new(),
        loading: false,
        last_read: Some(at(-2)),
        read: 3,
        total: 3,
        usage: Usage { requests_last_minute: 42, ..Usage::default() },
    }
}

/// The sample fleet. With each `step`, a minute apart, `search` updates three more instances. It finishes at
/// step 3.
pub fn fleet(step: u32) -> Snapshot {
    let failed = row("checkout-api", "prod-az", Phase::Failed, "XXXooooooooo", |group| {
        rollout(group, RolloutState::Failed, 1);
        let finding = Finding::new(&BAD_IMAGE, "All 3 upgraded instances fail their health probe.");
        let finding = finding.with_evidence(["3 × the probe got 503"]);
        group.findings =
            vec![finding.with_fix(FixAction::Rollback, vec![group.id.clone()], "roll back to 1.41.0")];
        group.events = vec![
            GroupEvent { at: at(-900), severity: EventLevel::Info, text: "the upgrade began".into() },
            GroupEvent {
                at: at(-840),
                severity: EventLevel::Error,
                text: "instances 0, 1, 2 are unhealthy".into(),
            },
        ];
    });
    let moved = 3 * (step.min(3) as usize + 1);
    let (phase, state) = if moved < 12 {
        (Phase::Rolling, RolloutState::Running)
    } else {
        (Phase::Settled, RolloutState::Completed)
    };
    let members = "T".repeat(moved) + &"o".repeat(12 - moved);
    let mut search =
        row("search", "prod-gcp", phase, &members, |group| rollout(group, state, step.min(3) + 1));
    (search.observed_at, search.last_progress_at) =
        (Some(at(60 * i64::from(step))), Some(at(60 * i64::from(step))));
    let cluster = row("prod-eks", "ocean", Phase::Settled, "TTTTTT", |_| ());
    let in_cluster = |group: &mut Group| group.parent = Some(Box::new(cluster.group.resource()));
    let rows = [
        row("支付-gateway", "prod-az", Phase::Settled, "??", |_| ()),
        row("stateless", "ocean", Phase::Pending, "oooo", in_cluster),
        row("stateful", "ocean", Phase::Settled, "TT", in_cluster),
        row("ingest", "prod-gcp", Phase::Stalled, "TTTwooooo", |group| {
            rollout(group, RolloutState::Running, 2)
        }),
        row("billing", "prod-az", Phase::Settled, "TTTT", |_| ()),
        cluster.clone(),
        search,
        failed,
    ];
    let sources = [("prod-az", CloudName::Azure), ("prod-gcp", CloudName::Gcp), ("ocean", CloudName::Spot)];
    Snapshot {
        sources: sources.map(|(name, cloud)| source(name, cloud)).into(),
        rows: rows.map(Arc::new).into(),
        ..Snapshot::default()
    }
}

/// The GCP login expired six minutes ago.
pub fn signed_out() -> Snapshot {
    let mut fleet = fleet(0);
    let error = Error::signed_out("the login has expired", "run `gcloud auth login`");
    (fleet.sources[1].errors, fleet.sources[1].last_read) =
        (vec![SourceError { resources: Vec::new(), error }], Some(at(-360)));
    for row in fleet.rows.iter_mut().filter(|row| row.source.as_str() == "prod-gcp").map(Arc::make_mut) {
        (row.freshness, row.observed_at, row.error) =
            (Freshness::Stale, Some(at(-360)), Some("the login has expired".into()));
    }
    fleet
}

/// A sample plan. A cancel or a plain repoint is one write. Anything else replaces the outdated instances in
/// batches.
pub fn plan(plan_input: &PlanInput, fleet: &Snapshot) -> Option<Plan> {
    let PlanInput::New(request) = plan_input else { return None };
    let group_plan = |(index, wanted): (usize, &crate::engine::RequestedGroup)| {
        let (source, group) = match &wanted.selector {
            Selector::Group(source, group) => (source, group),
            Selector::Id(key) => {
                fleet.rows.iter().find(|row| row.key() == *key).map(|row| (&row.source, &row.group))?
            }
            Selector::Text(_) | Selector::Paired { .. } => return None,
        };
        let write = |summary: String| Step {
            preview: Some(Preview {
                method: "POST".into(),
                url: format!("https://cloud.example{}/{}", group.id, request.intent.verb()).into(),
                body: Some(json!({ "image": wanted.to })),
            }),
            ..Step::new(StepKind::Write, &group.id, summary, &())
        };
        let steps = match request.intent.roll_options() {
            None => vec![write(format!("{} it", request.intent.verb()))],
            Some(roll) => {
                let due = group
                    .members()
                    .iter()
                    .filter(|m| match roll.members.as_slice() {
                        [] => m.update_status == UpdateStatus::Outdated,
                        named => named.contains(&m.id),
                    })
                    .map(|m| m.id.clone());
                let batch = |members: &[Text]| Step {
                    disrupts: vec![Disruption::Named { group: group.id.clone(), members: members.to_vec() }],
                    ..write(format!("upgrade instances {}", Text::list(members, 6)))
                };
                due.collect::<Vec<_>>().chunks(roll.batch().of(group.desired?) as usize).map(batch).collect()
            }
        };
        let aim = GroupChange {
            id: group.id.clone(),
            to: wanted.to.clone().map(TargetSpec::Named),
            from: None,
            pending_restores: Vec::new(),
        };
        let proposal = Proposal {
            steps,
            handles_running: request.intent.policy().preempts_plans,
            end_state: vec!["Updated instances keep the new version.".into()],
            undo: Undo::By(format!("rolltop rollback {}", group.name).into()),
            drift: vec!["source_image_id".into()],
            ..Proposal::about(vec![Group::clone(group)])
        };
        let mut group_plan = GroupPlan {
            index,
            source: source.clone(),
            identity: Some("on-call@example.com".into()),
            policy: GuardPolicy { level: GuardLevel::Production, min_healthy: Percent::new(50) },
            request: GroupRequest {
                intent: request.intent.clone(),
                changes: vec![aim],
                seed: uuid::Uuid::nil(),
            },
            proposal,
            violations: Vec::new(),
            held_by: Vec::new(),
            resumption: None,
        };
        group_plan.violations = check(&group_plan);
        Some(group_plan)
    };
    Some(Plan {
        schedule: Default::default(),
        earlier: Vec::new(),
        left_alone: Vec::new(),
        namesakes: Default::default(),
        id: plan_id(),
        intent: request.intent.clone(),
        group_plans: request.groups.iter().enumerate().map(group_plan).collect::<Option<_>>()?,
        options: request.options.clone(),
        selection: SelectedBy::Named,
        undoes: None,
    })
}

/// A log of 60 lines, with a full disk on line 20 and a failed unit on line 45.
pub fn boot_log() -> BootLog {
    let line = |number| {
        match number {
        20 => "cloud-init[812]: OSError: [Errno 28] No space left on device: '/var/lib/checkout/releases/1.42.0/app.tar'".into(),
        21 => "app[90]: \x1b]52;c;eA==\x07\x1b[2Jstill text".into(),
        45 => "[\x1b[0;1;31mFAILED\x1b[0m] Failed to start checkout.service.".into(),
        _ => format!("[  OK  ] Started unit-{number}.service."),
    }
    };
    let lines: Vec<String> = (1..=60).map(line).collect();
    BootLog::new("checkout-api_0".into(), &lines.join("\n"), usize::MAX)
}

pub fn plan_id() -> PlanId {
    serde_json::from_value(json!("p-1a2b3c4d")).unwrap()
}
