//! Pasted, early, repeated and held keys never confirm a plan.

use super::*;
use crate::engine::Selector;
use crate::tui::form_field::FormField;

fn cancel() -> Console {
    let mut console = Console::new(80, 24);
    console.select("ingest").press("X");
    console
}

#[test]
fn y_confirms_within_a_second_of_the_plan_appearing() {
    let mut console = cancel();
    console.press("y").deliver_plan().wait(999).shows(CONFIRM_PROMPT).press("y");
    assert_eq!(console.runs()[0].1.title(), "cancel ingest");
    assert_eq!(console.press("y enter y").runs().len(), 1);
}

#[test]
fn a_key_that_comes_before_the_question_is_not_an_answer() {
    let mut console = cancel();
    console.wait(5000).press("y").deliver_plan().press("y").wait(100).press("y").shows("ignored");
    assert!(console.wait(5000).runs().is_empty());
}

#[test]
fn a_held_key_never_confirms_however_long_it_is_held() {
    let mut console = cancel();
    console.press("y").deliver_plan().wait(660);
    for _ in 0..200 {
        console.press("y").wait(30);
    }
    assert!(console.runs().is_empty());
}

#[test]
fn only_y_answers_and_only_by_itself() {
    let mut console = cancel();
    console.deliver_plan().wait(1000).press("X enter space enter").send(AppEvent::Paste("y".into()));
    console.wait(1000).type_in("yes, deploy it\n").wait(1000).type_in("yy").wait(1000);
    for key in typed("bad deploy") {
        console.send(AppEvent::Keys(vec![key])).wait(300);
    }
    assert!(console.runs().is_empty());
}

#[test]
fn a_name_must_be_typed_and_be_right() {
    let mut console = Console::new(80, 24);
    console.select("stateless").type_in("Rstateless\n").deliver_plan().wait(1000).press("enter y enter");
    console.send(AppEvent::Paste("stateless\n".into())).shows("paste").press("enter");
    console.type_in("stateful\n").shows("not confirmed");
    assert!(console.runs().is_empty());
    assert_eq!(console.answer("stateless").runs().len(), 1);
}

#[test]
fn an_edited_plan_cannot_be_confirmed_until_it_has_been_made_and_shown_again() {
    let mut console = Console::new(80, 24);
    console.select("stateless").press("R").deliver_plan().wait(1000).shows("in 4 batches");
    let (outdated, plan_input) = console.last_plan_request().unwrap();
    console.press("tab 2 enter").wait(1000).answer("stateless").wait(1000);
    let old_plan = samples::plan(&plan_input, &console.app.fleet);
    console.send(planned(outdated, old_plan)).wait(1000).answer("stateless");
    assert!(console.runs().is_empty());
    console.deliver_plan().wait(1000).shows("in 2 batches").answer("stateless");
    assert_eq!(console.runs()[0].1.group_plans[0].steps().len(), 2);
}

#[test]
fn an_override_has_its_own_switch_and_needs_a_reason() {
    let mut console = Console::new(120, 40);
    console.select("stateless").press("R tab 4 enter").wait(300).deliver_plan().wait(1000).shows("capacity");
    console.answer("stateless").press("shift-tab shift-tab space enter").wait(300).deliver_plan().wait(1000);
    console.shows("required").press("tab").wait(1000).answer("stateless");
    assert!(console.runs().is_empty());
    assert_eq!(console.plan_dialog().focus, Some(FormField::Reason));
    console.type_in("drained\n").wait(1000).answer("stateless");
    assert_eq!(console.runs()[0].1.options.reason, Some("drained".into()));
}

#[test]
fn a_plan_that_cannot_be_seen_cannot_be_confirmed() {
    let mut console = cancel();
    console.send(AppEvent::Resize(Size::new(30, 5))).deliver_plan().wait(1000).press("y");
    assert!(console.send(AppEvent::Resize(Size::new(80, 24))).press("y").runs().is_empty());
}

#[test]
fn a_plan_keeps_its_groups_when_the_fleet_changes() {
    let mut console = Console::new(80, 24);
    console
        .select("search")
        .press("P")
        .show(Snapshot { rows: samples::fleet(0).rows[..2].to_vec(), ..samples::fleet(0) });
    let Some((_, PlanInput::New(request))) = console.type_in("images/2").wait(300).last_plan_request() else {
        panic!("no plan")
    };
    assert!(
        matches!(&request.groups[..], [wanted] if matches!(&wanted.selector, Selector::Group(_, group) if group.name == "search"))
    );
}

#[test]
fn with_no_row_no_plan_opens() {
    let mut console = Console::new(80, 24);
    console.press("/").type_in("zzz\n").press("X R P U F").shows("0 of 8");
    assert!(console.last_plan_request().is_none() && console.app.dialog.is_none());
}

#[test]
fn a_paste_is_explained_whether_or_not_the_terminal_brackets_it() {
    const LOG: &str = "Request failed: Xy quota exceeded, please try again\n";
    for event in [AppEvent::Paste(LOG.into()), AppEvent::Keys(typed(LOG))] {
        let mut console = Console::new(80, 24);
        console.send(event);
        assert!(matches!(&console.effects[..], [Effect::Explain(_, text)] if **text == *LOG));
    }
}

#[test]
fn escape_never_quits_and_quitting_a_running_plan_asks_first() {
    let mut console = Console::new(80, 24);
    assert!(!console.press("esc esc esc").app.is_closing());
    assert!(!views::running(&mut console).press("q q").wait(1000).press("q enter").app.is_closing());
    console.wait(1000).press("y");
    assert!(matches!(console.effects.last(), Some(Effect::Interrupt)) && console.app.exit_reason().is_none());
    assert!(console.wait(5000).app.exit_reason().is_some());
}

#[test]
fn when_a_marked_group_disappears_the_next_key_does_not_act_on_another() {
    let mut console = Console::new(80, 24);
    let mut without = samples::fleet(0);
    without.rows.retain(|row| row.group.name != "billing");
    console.select("billing").press("space").press("g").show(without).wait(60_000);
    assert!(console.press("X").shows("billing is").last_plan_request().is_none());
    assert!(console.press("X").last_plan_request().is_some());
}

#[test]
fn enter_picks_no_image_and_retries_a_refused_plan() {
    let mut console = Console::new(80, 24);
    assert!(console.press("P enter enter").wait(1000).last_plan_request().is_none());
    let (refused, _) = console
        .press("esc")
        .select("search")
        .press("R")
        .deliver_plan()
        .shows("busy")
        .last_plan_request()
        .unwrap();
    assert_ne!(console.press("enter").wait(300).last_plan_request().unwrap().0, refused);
}

#[test]
fn a_roll_names_its_target_and_is_refused_if_members_are_failing_on_it() {
    let mut console = Console::new(160, 45);
    console.press("R").deliver_plan().shows("1.42.0").shows("unhealthy-target");
}

#[test]
fn a_name_that_arrives_with_its_enter_takes_another_enter() {
    let last_plan_request = || {
        let mut console = Console::new(80, 24);
        console.select("stateless").press("R").deliver_plan().wait(1000);
        console
    };
    for paste in ["stateless\n", " stateless \n\n", "stateless\nstateless\n"] {
        let mut console = last_plan_request();
        // The end of a long paste can arrive a moment later.
        console.type_in(paste).wait(100).press("enter").wait(1000);
        assert!(console.plan_dialog().awaits_enter && console.runs().is_empty(), "{paste:?}");
        assert_eq!(console.press("enter").runs().len(), 1, "{paste:?}");
    }
    // These imitate a slow link, a script and normal typing.
    for bursts in ["sta|tele|ss\n", "stateless|\n", "s|t|a|t|e|l|e|s|s|\n"] {
        let mut console = last_plan_request();
        for burst in bursts.split('|') {
            console.type_in(burst);
        }
        assert_eq!(console.runs().len(), 1, "{bursts:?}");
    }
}

#[test]
fn tab_goes_to_the_field_that_a_violation_hints_at() {
    let mut console = Console::new(80, 24);
    console.select("search").press("R").deliver_plan().shows("busy").press("tab");
    assert_eq!(console.plan_dialog().focus, Some(FormField::Queue));

    let mut console = Console::new(80, 24);
    console
        .select("stateless")
        .press("R tab 4 enter")
        .wait(300)
        .deliver_plan()
        .shows("capacity")
        .press("tab");
    assert_eq!(console.plan_dialog().focus, Some(FormField::Batch));
}
