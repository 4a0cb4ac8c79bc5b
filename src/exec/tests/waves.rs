//! Waves, bakes, holds and pauses against the scripted cloud.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::outcomes;
use super::script::{Harness, finish};
use crate::clouds::Observation;
use crate::exec::Verdict;
use crate::fleet::{History, Hold, ResourceId};
use crate::journal::{Message, PlanState};
use crate::plan::{DeployOptions, Gate, GateId, Outcome, Plan};

const BAKE: Duration = Duration::from_mins(2);
/// The scripted cloud is read this often.
const POLL: Duration = Duration::from_secs(10);
const SECOND: Duration = Duration::from_secs(1);

fn one_by_one() -> DeployOptions {
    DeployOptions { waves: Some("1,1".parse().unwrap()), ..DeployOptions::default() }
}

fn baked() -> DeployOptions {
    DeployOptions { bake: Some(BAKE), ..one_by_one() }
}

fn state(harness: &Harness, plan: &Plan) -> (PlanState, usize) {
    harness.state().catch_up().unwrap();
    let status = harness.state().journal.plan_status(plan.id.text()).unwrap();
    (status.state, status.wave)
}

fn tell(harness: &Harness, plan: &Plan, message: Message) -> bool {
    harness.state().journal.send_message(&plan.id, message, None).unwrap()
}

#[track_caller]
fn assert_took(began: Instant, expected: Duration) {
    let overrun = began.elapsed().checked_sub(expected);
    assert!(overrun.is_some_and(|overrun| overrun <= POLL * 3), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn every_wave_is_baked_and_the_last_too() {
    let harness = Harness::new();
    let (plan, began) = (harness.plan_deploy(baked(), &["web", "api"]).await, Instant::now());
    let run = harness.start(&plan);
    sleep(BAKE - SECOND).await;
    assert_eq!((state(&harness, &plan), harness.script().writes.len()), ((PlanState::Baking, 1), 1));
    assert_eq!(finish(run).await.verdict(), Verdict::Done);
    assert_took(began, BAKE * 2);
}

#[tokio::test(start_paused = true)]
async fn only_harm_to_a_moved_member_fails_a_bake() {
    // What the group looks like for one read in the middle of the bake.
    for (members, verdict) in [
        ("TTTX", Verdict::RolloutFailed),
        ("wwwX", Verdict::RolloutFailed),
        ("TTTTw", Verdict::Done),
        ("TTTo", Verdict::Done),
    ] {
        let harness = Harness::new();
        let run = harness.start(&harness.plan_deploy(baked(), &["web", "api"]).await);
        sleep(BAKE / 2 + SECOND).await;
        harness.script().members.insert("web", members);
        sleep(POLL).await;
        harness.script().members.remove("web");
        assert_eq!(finish(run).await.verdict(), verdict, "{members}");
        assert_eq!(harness.script().writes.len(), if verdict == Verdict::Done { 2 } else { 1 });
    }
}

#[tokio::test(start_paused = true)]
async fn time_without_a_fresh_read_does_not_count() {
    let harness = Harness::new();
    let (plan, began) = (harness.plan_deploy(baked(), &["web"]).await, Instant::now());
    let run = harness.start(&plan);
    sleep(BAKE / 2).await;
    harness.script().is_unreadable = true;
    sleep(BAKE * 2).await;
    harness.script().is_unreadable = false;
    assert_eq!(finish(run).await.verdict(), Verdict::Done);
    assert_took(began, BAKE * 3);
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_bake_starts_again() {
    let harness = Harness::new();
    let run = harness.start(&harness.plan_deploy(baked(), &["web"]).await);
    sleep(BAKE - POLL * 2).await;
    run.interrupt.cancel();
    let report = finish(run).await;
    assert_eq!((report.verdict(), report.resumable), (Verdict::Interrupted, true));
    let began = Instant::now();
    assert_eq!(harness.resume().await.verdict(), Verdict::Done);
    assert_took(began, BAKE);
    assert_eq!(harness.script().writes, ["web/update"]);
}

#[tokio::test(start_paused = true)]
async fn a_promotion_arrives_within_a_second_and_ends_only_its_own_hold() {
    let harness = Harness::new();
    let plan = harness.plan_deploy(DeployOptions { hold: true, ..one_by_one() }, &["web", "api", "db"]).await;
    let run = harness.start(&plan);
    sleep(Duration::from_mins(11)).await;
    assert_eq!(harness.state().get(&ResourceId::new("db")).plans.hold, Some(Hold::AwaitingPromotion));
    let promote = |wave| tell(&harness, &plan, Message::Promote(GateId { wave, gate: Gate::Hold }));
    assert!(!promote(2) && promote(1) && promote(1));
    sleep(SECOND).await;
    assert!(!promote(1));
    sleep(Duration::from_mins(1)).await;
    assert_eq!(
        (state(&harness, &plan), harness.script().writes.len()),
        ((PlanState::AwaitingPromotion, 2), 2)
    );

    harness.script().members.insert("web", "TTTX");
    assert!(promote(2));
    assert_eq!(outcomes(&finish(run).await), [Outcome::RolloutFailed, Outcome::Done, Outcome::NotStarted]);
    assert_eq!(state(&harness, &plan), (PlanState::Failed, 2));
}

#[tokio::test(start_paused = true)]
async fn a_pause_longer_than_the_stall_limit_only_delays_the_next_write() {
    let harness = Harness::new();
    harness.script().steps = vec![("first", |step| step), ("second", |step| step)];
    harness.script().then_always = Some(Observation::running("rolling"));
    let plan = harness.plan_roll(&["web"]).await;
    let run = harness.start(&plan);
    sleep(POLL).await;
    assert!(tell(&harness, &plan, Message::Pause));
    harness.script().then_always = None;
    sleep(Duration::from_mins(11)).await;
    assert_eq!((state(&harness, &plan).0, harness.script().writes.len()), (PlanState::Paused, 1));
    assert!(tell(&harness, &plan, Message::Resume));
    sleep(SECOND).await;
    assert_eq!(harness.script().writes, ["web/first", "web/second"]);
    assert_eq!(finish(run).await.verdict(), Verdict::Done);
}

#[tokio::test(start_paused = true)]
async fn another_plans_write_ends_an_interrupted_deploy() {
    let harness = Harness::new();
    let plan = harness.plan_deploy(baked(), &["web", "api"]).await;
    let run = harness.start(&plan);
    sleep(POLL).await;
    run.interrupt.cancel();
    finish(run).await;
    assert_eq!(state(&harness, &plan).0, PlanState::Interrupted);
    assert_eq!(harness.roll(&["web"]).await.verdict(), Verdict::Done);
    assert_eq!(state(&harness, &plan).0, PlanState::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_is_no_longer_listed_is_still_found_by_its_id() {
    let harness = Harness::new();
    let oldest = harness.roll(&["web"]).await.plan;
    for _ in 0..50 {
        harness.roll(&["web"]).await;
    }
    let journal = &harness.state().journal;
    assert!(journal.plan_statuses().iter().all(|plan| plan.id != oldest));
    assert_eq!(journal.find_plan(oldest.text()).unwrap().unwrap().state, PlanState::Done);
}
