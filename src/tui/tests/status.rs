//! Problems are never hidden, nothing unproven looks finished, and only supported actions are offered.

use super::*;
use crate::exec::{GroupReport, Report, StepState, Update};
use crate::fleet::*;

use crate::plan::{EndedGroupPlan, GuardId, Outcome};
use crate::tui::event::AppEvent;
use crate::tui::form_field::FormField;

fn fleet_of(rows: impl IntoIterator<Item = Row>) -> Snapshot {
    Snapshot { rows: rows.into_iter().map(Arc::new).collect(), ..samples::fleet(0) }
}

fn console_of(rows: impl IntoIterator<Item = Row>) -> Console {
    let mut console = Console::blank(160, 45);
    console.show(fleet_of(rows));
    console
}

fn plain(name: &str, phase: Phase, members: &str) -> Row {
    samples::row(name, "prod-az", phase, members, |_| ())
}

/// `web`, with a rollout in this state.
fn web(phase: Phase, members: &str, state: RolloutState, edit: impl FnOnce(&mut Group)) -> Row {
    samples::row("web", "prod-az", phase, members, |group| {
        group.rollout = Some(Box::new(Rollout::new("upgrade-1", state)));
        edit(group);
    })
}

fn rolling(members: &str) -> Row {
    web(Phase::Rolling, members, RolloutState::Running, |_| ())
}

fn fields(console: &Console) -> Vec<FormField> {
    console.plan_dialog().form.fields()
}

#[test]
fn a_rollout_with_an_unhealthy_new_instance_is_a_problem_and_alerts_once() {
    let fleet = |members| {
        let others = [plain("api", Phase::Rolling, "Tx"), plain("db", Phase::Degraded, "XX")];
        fleet_of(others.into_iter().chain([plain("cache", Phase::Failed, "Xo"), rolling(members)]))
    };
    let mut console = Console::blank(160, 45);
    assert_eq!(console.show(fleet("woo")).names(), ["db", "cache", "api", "web"]);
    assert_eq!(console.press("t").names(), ["db", "cache"]);
    assert_eq!(console.show(fleet("Xoo")).names(), ["db", "cache", "web"]);
    assert_eq!(console.press("t").names(), ["db", "cache", "web", "api"]);
    console.shows("2 rolling (1 at risk)").shows("1 degraded (1 down)").shows("at risk: 1 of 1");
    console.select("web").shows("1 of 1 instance on 1.42.0").shows("U  roll back");
    assert_eq!(console.show(fleet("woo")).show(fleet("Xoo")).alerts(), ["web is at risk"]);
}

#[test]
fn no_fix_stops_a_deploy_or_a_rollback_that_is_going_well() {
    let offering = |remedy, phase, members: &str| {
        web(phase, members, RolloutState::Running, |group| {
            let finding = Finding::new(FindingKind::UNRECOGNISED, "An upgrade is running.");
            group.findings = vec![finding.with_fix(remedy, vec![group.id.clone()], "fix it")];
        })
    };
    for (remedy, phase, members, is_offered) in [
        (FixAction::Cancel, Phase::Rolling, "To", false),
        (FixAction::Cancel, Phase::Rolling, "Xo", true),
        (FixAction::Cancel, Phase::Stalled, "To", true),
        // This upgrade changes no image, so it is not a deploy.
        (FixAction::Cancel, Phase::Rolling, "TT", true),
        (FixAction::Rollback, Phase::Rolling, "wo", true),
    ] {
        let mut console = console_of([offering(remedy, phase, members)]);
        assert_eq!(
            console.press("F").last_plan_request().is_some(),
            is_offered,
            "{remedy:?} {phase} {members}"
        );
    }
    console_of([rolling("To")]).shows("Rolling to 1.42.0.");

    let mut console = console_of([plain("web", Phase::Failed, "Txx")]);
    console.press("U").deliver_plan();
    let ticket = console.wait(1000).answer("web").runs()[0].0;
    console.send(AppEvent::Run(
        ticket,
        Update::Step { position: 0, step: 0, state: StepState::Running, note: None },
    ));
    for remedy in [FixAction::Cancel, FixAction::Rollback] {
        assert!(
            console.show(fleet_of([offering(remedy, Phase::Failed, "Xo")])).press("F").app.dialog.is_none()
        );
        console.show(fleet_of([offering(remedy, Phase::Rolling, "TTw")])).shows("Rolling back to 1.42.0.");
        assert!(console.press("F").app.dialog.is_none());
        let row = samples::row("web", "prod-az", Phase::Rolling, "TTw", |_| ());
        console.show(fleet_of([row])).shows("X  stop the rollback");
    }
}

#[test]
fn a_group_is_refreshed_whenever_its_plan_sees_progress() {
    let mut console = Console::new(80, 24);
    let ticket = views::running(&mut console).runs()[0].0;
    console.effects.clear();
    let note = Some("1 of 4 upgraded".into());
    console
        .send(AppEvent::Run(ticket, Update::Step { position: 0, step: 1, state: StepState::Running, note }));
    assert!(matches!(console.effects[..], [Effect::Refresh(_)]));
}

#[test]
fn what_is_unverified_is_never_green_and_says_so_on_every_page() {
    let ended = |members, edit: fn(&mut Group)| web(Phase::Settled, members, RolloutState::Completed, edit);
    let old = Row { freshness: Freshness::Old, observed_at: Some(at(-300)), ..ended("TT", |_| ()) };
    for (row, text) in [
        (ended("??", |group| group.update_status = UpdateStatus::OnTarget), "health unverified"),
        (ended("??", |group| group.counts = Counts::of(sample::group("TT").members())), "version unverified"),
        (old, "refreshed 5m ago"),
    ] {
        let mut console = console_of([rolling("To")]);
        console.show(Snapshot { sources: Vec::new(), ..fleet_of([row]) });
        for key in ["esc", "enter", "w"] {
            console.press(key).shows("◎ settled").shows("1 settled (1 unverified)").shows(text);
            assert!(!console.screen().contains("✔ settled"));
            let buffer = console.buffer();
            let mut below_the_header = buffer.content.iter().skip(buffer.area.width.into());
            assert!(below_the_header.all(|cell| cell.fg != ratatui::style::Color::Green), "{text} {key}");
        }
    }
    assert!(!console_of([ended("TT", |_| ())]).shows("✔ settled").screen().contains("unverified"));
}

#[test]
fn only_a_rollout_that_is_proven_to_have_run_to_its_end_has_finished() {
    use {Phase::*, RolloutState::*};
    let back = |group: &mut Group| group.target = Some(Target::new("images/1.41.0", "1.41.0"));
    let cancelled = LocalRollout {
        plan: "p-1".into(),
        state: LocalRolloutState::Cancelled,
        at: at(0),
        batch: None,
        operator: "on-call".into(),
        message: None,
        silent_for: Duration::ZERO,
    };
    let done = || web(Settled, "TT", Completed, |_| ());
    for (reads, alert, wall) in [
        (vec![done()], "web finished", "finished 4s ago"),
        (vec![web(Pending, "Tw", Completed, |_| ()), done()], "web finished", "finished 4s ago"),
        (vec![web(Settled, "TT", Stopped, back)], "web is back on 1.41.0", "rolled back"),
        (
            vec![web(Rolling, "To", Running, back), web(Settled, "TT", Completed, back)],
            "web is back",
            "rolled back",
        ),
        (vec![web(Settled, "TT", Stopped, |_| ())], "web was stopped", "stopped"),
        (vec![Row { local_rollout: Some(Box::new(cancelled)), ..done() }], "web was stopped", "stopped"),
        (vec![web(Halted, "To", Stopped, |_| ()), done()], "web halted", "stopped"),
        (vec![web(Pending, "To", Completed, |_| ())], "web is no longer rolling", "not settled"),
    ] {
        let mut console = console_of([rolling("To")]);
        for row in reads {
            console.show(fleet_of([row]));
        }
        assert!(matches!(&console.alerts()[..], [only] if only.starts_with(alert)), "{:?}", console.alerts());
        console.press("w").shows(wall);
    }
}

#[test]
fn what_a_kind_of_group_does_not_support_is_not_offered() {
    static POOL: Capabilities = Capabilities {
        cancel: Support::No("its updates cannot be stopped"),
        batch: Support::No("it sets its own"),
        paced: Support::AlreadyHolds,
        include_current: Support::No("it skips current nodes"),
        ignore_pdb: Support::Yes,
        ..Capabilities::COMMON
    };
    let pool = web(Phase::Rolling, "To", RolloutState::Running, |group| group.capabilities = &POOL);
    let mut console = console_of([pool, plain("api", Phase::Pending, "oo")]);
    assert!(!console.screen().contains("X cancel"));
    assert!(console.press("X").shows("its updates cannot be stopped").last_plan_request().is_none());
    console.press("?").shows("web does not support cancel").press("esc :");
    assert!(!console.shows("repoint").screen().contains("Stop the rollout"));

    use FormField::*;
    assert_eq!(fields(console.press("esc R")), [Queue, IgnorePdb, Bake, Verify, Hold, Reason]);
    assert_eq!(
        fields(console.press("esc j R")),
        [Batch, Paced, Queue, IncludeCurrent, Bake, Verify, Hold, Reason]
    );
    assert_eq!(
        fields(console.press("esc m R")),
        [Paced, Queue, IgnorePdb, Parallel, Waves, Bake, Verify, Hold, Reason]
    );
}

#[test]
fn the_guard_against_spreading_an_unhealthy_target_can_be_overridden() {
    let mut console = Console::new(160, 45);
    console.press("R").deliver_plan().wait(1000).shows("unhealthy-target");
    console.press("tab space enter").type_in("a flaky probe\n").wait(300).deliver_plan().wait(1000);
    let options = &console.answer("checkout-api").runs()[0].1.options;
    assert_eq!(options.overrides, [GuardId::UnhealthyTarget]);
}

#[test]
fn an_old_error_counts_as_resolved_only_if_its_group_is_settled() {
    for (phase, text) in [
        (Phase::Settled, "nothing to fix"),
        (Phase::Halted, "checkout-api is halted"),
        (Phase::Failed, "checkout-api is failed"),
    ] {
        views::explained_as(&mut Console::new(160, 45), Some(phase), Vec::new()).shows(text);
    }
}

#[test]
fn a_plan_names_the_groups_that_it_does_not_touch_and_what_its_proof_did_not_cover() {
    let mut console = Console::new(160, 45);
    let (ticket, plan_input) = console.select("ingest").press("X").last_plan_request().unwrap();
    let resources = |name| vec![plain(name, Phase::Settled, "T").group.resource()];
    let earlier = EndedGroupPlan {
        index: 1,
        source: SourceName::new("prod-az"),
        resources: resources("api"),
        outcome: Outcome::RolloutFailed,
        message: Some("a batch did not get healthy".into()),
        goals: Vec::new(),
    };
    let plan = samples::plan(&plan_input, &console.app.fleet).unwrap();
    let plan = Plan { left_alone: resources("db"), earlier: vec![earlier], ..plan };
    console.send(planned(ticket, Some(plan))).shows(": db").shows("api:");
    console.wait(1000).press("y").shows("rolled back: db").shows("a batch did not get healthy");

    let mut console = Console::new(160, 45);
    let ticket = views::running(&mut console).runs()[0].0;
    let group_plan = GroupReport::new(resources("stateless"), Outcome::Done);
    let report = Report {
        plan: samples::plan_id(),
        group_plans: vec![GroupReport { unverified: vec![Unverified::Version], ..group_plan }],
        wrote: true,
        resumable: false,
        journal_failed: false,
        left_alone: Vec::new(),
        has_failed_before: false,
        deploy: Default::default(),
    };
    console.send(AppEvent::Run(ticket, Update::Finished(report))).shows("done, version unverified");
}

#[test]
fn the_count_of_healthy_instances_agrees_with_the_map_and_the_bar_with_the_count_of_updated_ones() {
    let row = web(Phase::Rolling, "XXTToooo", RolloutState::Running, |group| {
        group.rollout.as_mut().unwrap().progress = Some(0.0);
        group.members.loaded_mut().unwrap()[2].error = Some("an extension failed".into());
    });
    let mut console = Console::blank(200, 50);
    console
        .show(fleet_of([row]))
        .shows("6/8     4/8 ━━━××┄┄┄┄┄")
        .press("enter")
        .shows("6 of 8 instances healthy");
    assert!(!console.shows("✖ 2 unhealthy").shows("▲ 1 with an error").screen().contains("0%"));
}
