//! The executor against a scripted cloud. The clock is paused, so a ten-minute timeout takes no time.

mod script;
mod waves;

use std::time::Duration;

use script::{CompleteStep, Harness, finish};
use tokio::time::Instant;

use super::{Report, Verdict};
use crate::clouds::{Observation, Progress};
use crate::http::ErrorKind;
use crate::plan::{
    Disruption, GuardId, Intent, Outcome, Payload, RollOptions, Step, TemporaryChange, TimeoutKind,
};

const STALL_LIMIT: Duration = Duration::from_mins(10);

fn outcomes(report: &Report) -> Vec<Outcome> {
    report.group_plans.iter().map(|group| group.outcome).collect()
}

#[tokio::test(start_paused = true)]
async fn every_write_is_journalled_before_it_is_sent() {
    let harness = Harness::new();
    let report = harness.roll(&["web", "api"]).await;
    assert_eq!((report.verdict(), report.wrote, report.resumable), (Verdict::Done, true, false));
    assert_eq!(harness.script().writes, ["web/update", "api/update"]);
    assert_eq!(harness.script().journalled_before_write, ["sending", "sending"]);
}

#[tokio::test(start_paused = true)]
async fn a_write_is_repeated_only_if_the_cloud_proved_that_it_had_no_effect() {
    use ErrorKind::{Conflict, Interrupted, Rejected, Server, SignedOut, Throttled, Unreachable};
    let cases = [
        (vec![Throttled, Throttled], 3, Outcome::Done),
        (vec![SignedOut], 2, Outcome::Done),
        (vec![Conflict], 2, Outcome::Done),
        (vec![Conflict; 9], 6, Outcome::Failed),
        (vec![Rejected], 1, Outcome::Failed),
        (vec![Unreachable], 1, Outcome::Unfinished),
        // The reply was lost, and the next read shows that the write was made.
        (vec![Interrupted], 1, Outcome::Done),
        (vec![Server], 1, Outcome::Done),
    ];
    for (errors, writes, outcome) in cases {
        let harness = Harness::new();
        harness.script().write_errors = errors.clone().into();
        let report = harness.roll(&["web"]).await;
        assert_eq!((harness.script().writes.len(), outcomes(&report)), (writes, vec![outcome]), "{errors:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_write_that_left_no_trace_is_sent_again_only_by_resume() {
    let harness = Harness::new();
    harness.script().write_errors.push_back(ErrorKind::Interrupted);
    harness.script().then_always = Some(Observation::NotStarted);
    let report = harness.roll(&["web"]).await;
    assert_eq!((outcomes(&report), report.resumable), (vec![Outcome::Unfinished], true));
    assert_eq!(harness.script().writes.len(), 1);

    // Planning the resume reads once, and running it reads four more times before it believes that.
    harness.script().observations = vec![Observation::NotStarted; 5].into();
    harness.script().then_always = None;
    assert_eq!(harness.resume().await.verdict(), Verdict::Done);
    assert_eq!(harness.script().writes.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_step_with_no_progress_ends_at_the_stall_limit_plus_its_grace() {
    let cases: [(CompleteStep, _, _); 3] = [
        (|step| step, Duration::ZERO, Verdict::TimedOut),
        (|step| Step { timeout_kind: TimeoutKind::Batch, ..step }, Duration::ZERO, Verdict::RolloutFailed),
        (
            |step| Step { timeout_kind: TimeoutKind::Rollout, ..step },
            Duration::from_mins(5),
            Verdict::RolloutFailed,
        ),
    ];
    for (complete, grace, verdict) in cases {
        let harness = Harness::new();
        harness.script().steps = vec![("update", complete)];
        harness.script().then_always =
            Some(Observation::Running(Progress { grace, ..Progress::waiting("0 of 4") }));
        let began = Instant::now();
        assert_eq!(harness.roll(&["web"]).await.verdict(), verdict);
        let overrun = began.elapsed().checked_sub(STALL_LIMIT + grace).unwrap();
        assert!(overrun < Duration::from_secs(30), "{overrun:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn progress_restarts_the_stall_limit() {
    let harness = Harness::new();
    let running = |poll: u32| {
        Observation::Running(Progress { progress_counter: poll / 40, ..Progress::waiting("rolling") })
    };
    harness.script().observations = (0..100).map(running).collect();
    let began = Instant::now();
    assert_eq!(harness.roll(&["web"]).await.verdict(), Verdict::Done);
    assert!(began.elapsed() > STALL_LIMIT);
}

#[tokio::test(start_paused = true)]
async fn finished_steps_do_not_make_an_unhealthy_group_a_success() {
    let harness = Harness::new();
    harness.script().members.insert("web", "TTTX");
    let report = harness.roll(&["web", "api"]).await;
    assert_eq!(outcomes(&report), [Outcome::RolloutFailed, Outcome::NotStarted]);
    assert_eq!(harness.script().writes, ["web/update"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_continues_past_a_group_that_fails() {
    let harness = Harness::new();
    harness.script().write_errors.push_back(ErrorKind::Rejected);
    let report = harness.run(&harness.plan(Intent::Cancel, &["web", "api"]).await).await;
    assert_eq!((report.verdict(), harness.script().writes.len()), (Verdict::Failed, 2));
    assert!(outcomes(&report).contains(&Outcome::Done));
}

#[tokio::test(start_paused = true)]
async fn a_change_after_confirmation_refuses_the_plan_before_any_write() {
    let harness = Harness::new();
    let plan = harness.plan_roll(&["web"]).await;
    harness.script().image = "2";
    let report = harness.run(&plan).await;
    assert_eq!((report.verdict(), report.group_plans[0].guard), (Verdict::Refused, Some(GuardId::Changed)));
    assert!(harness.script().writes.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_temporary_change_is_restored_after_a_later_step_fails() {
    fn change(step: &Step) -> Vec<TemporaryChange> {
        vec![TemporaryChange {
            group: step.resource.clone(),
            group_name: "web".into(),
            setting: "mode".into(),
            was: "Rolling".into(),
            now: "Manual".into(),
            original: Payload::pack(&()),
        }]
    }
    let harness = Harness::new();
    harness.script().steps = vec![
        ("switch", |step| Step { temporary_changes: change(&step), ..step }),
        ("first", |step| step),
        ("second", |step| step),
        ("restore", |step| Step { restores: change(&step), ..step }),
    ];
    harness.script().observations = [Observation::Done(Vec::new()), Observation::Failed("no".into())].into();
    assert_eq!(harness.roll(&["web"]).await.verdict(), Verdict::Failed);
    assert_eq!(harness.script().writes, ["web/switch", "web/first", "web/restore"]);
    assert!(harness.state().journal.pending_restores().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_plan_sends_nothing_more_and_resumes_without_repeating() {
    let harness = Harness::new();
    harness.script().steps = vec![("first", |step| step), ("second", |step| step)];
    harness.script().then_always = Some(Observation::running("rolling"));
    let run = harness.start(&harness.plan_roll(&["web"]).await);
    tokio::time::sleep(Duration::from_mins(1)).await;
    run.interrupt.cancel();
    let report = finish(run).await;
    assert_eq!((report.verdict(), report.resumable), (Verdict::Interrupted, true));
    assert_eq!(harness.script().writes, ["web/first"]);

    harness.script().then_always = None;
    assert_eq!(harness.resume().await.verdict(), Verdict::Done);
    assert_eq!(harness.script().writes, ["web/first", "web/second"]);
}

#[tokio::test(start_paused = true)]
async fn a_roll_of_named_members_is_proven_by_those_members_alone() {
    // The group as it is after the write, which replaces the second member.
    for (members, verdict) in
        [("oTxo", Verdict::Done), ("TXTT", Verdict::RolloutFailed), ("ToTT", Verdict::RolloutFailed)]
    {
        let harness = Harness::new();
        harness.script().members.insert("web", members);
        let intent = Intent::Roll(RollOptions { members: vec!["web_1".into()], ..RollOptions::default() });
        let plan = harness.plan(intent, &["web"]).await;
        assert_eq!(plan.group_plans[0].request.intent.members(), ["1"]);
        assert_eq!(harness.run(&plan).await.verdict(), verdict, "{members}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_member_that_is_protected_part_way_is_not_excused() {
    let harness = Harness::new();
    harness.script().members.insert("web", "ToTT");
    harness.script().steps = vec![("update", |step| Step {
        disrupts: vec![Disruption::Named { group: step.resource.clone(), members: vec!["1".into()] }],
        ..step
    })];
    harness.script().then_always = Some(Observation::running("updating"));
    let intent = Intent::Roll(RollOptions { members: vec!["1".into()], ..RollOptions::default() });
    let run = harness.start(&harness.plan(intent, &["web"]).await);
    tokio::time::sleep(Duration::from_mins(1)).await;
    harness.script().members.insert("web", "TpTT");
    harness.script().then_always = None;
    assert_eq!(finish(run).await.verdict(), Verdict::RolloutFailed);
}
