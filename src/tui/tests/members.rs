//! The cursor and marks on a group's instances, rolls of the marked ones, and the boot log page.

use super::*;
use crate::fleet::{Group, Health, Phase};
use crate::plan::Intent;

/// The list of `billing`'s four healthy instances.
fn on_billing() -> Console {
    let mut console = Console::new(80, 24);
    console.select("billing").press("enter");
    console
}

fn with_billing(edit: impl FnOnce(&mut Group)) -> Snapshot {
    let mut fleet = samples::fleet(0);
    let row = fleet.rows.iter_mut().find(|row| row.group.name == "billing").unwrap();
    edit(Arc::make_mut(&mut Arc::make_mut(row).group));
    fleet
}

fn requested(console: &Console) -> Intent {
    let Some((_, PlanInput::New(request))) = console.last_plan_request() else { panic!("no plan") };
    request.intent
}

#[test]
fn a_roll_of_marked_members_needs_the_typed_name_and_clears_the_marks() {
    let mut console = on_billing();
    console.press("j space j space R R").deliver_plan().wait(1000).shows("billing_1, billing_2");
    console.send(AppEvent::Paste("billing\n".into())).press("enter").wait(1000);
    console.type_in("yy").press("enter enter").wait(1000).press("R R enter").wait(1000);
    console.type_in("billing\n").wait(100).press("enter").wait(1000);
    assert!(console.runs().is_empty());
    console.press("enter");
    assert_eq!(console.runs()[0].1.intent.members(), ["1", "2"]);
    assert_eq!(console.runs()[0].1.title(), "roll 2 instances of billing");
    assert_eq!(console.app.marked_members(), None);
}

#[test]
fn marks_change_only_a_roll_on_their_own_page() {
    let mut console = on_billing();
    assert!(requested(console.press("R")).members().is_empty());
    for key in ["X", "U"] {
        let mut console = on_billing();
        assert!(requested(console.press("space").press(key).shows("whole group")).members().is_empty());
    }
    assert_eq!(requested(console.press("esc space tab").shows("1 marked").press("R")).members(), ["0"]);
    assert!(requested(console.press("esc esc R")).members().is_empty());
    assert_eq!(console.app.table.mark_count(), 0);
}

#[test]
fn the_cursor_and_marks_follow_a_member_when_the_list_is_sorted_again() {
    let mut console = on_billing();
    let failing = with_billing(|group| group.members.loaded_mut().unwrap()[3].health = Health::Unhealthy);
    console.press("space j").show(failing).show(with_billing(|group| group.members.drop_loaded()));
    console.show(with_billing(|group| group.members.loaded_mut().unwrap().reverse()));
    assert_eq!(requested(console.press("space R")).members(), ["0", "1"]);
}

#[test]
fn when_the_last_marked_member_goes_the_next_key_does_not_roll_the_group() {
    let mut console = on_billing();
    console
        .press("space")
        .show(with_billing(|group| group.members.loaded_mut().unwrap().retain(|it| it.id != "0")));
    assert!(console.press("j R").shows("billing_0").last_plan_request().is_none());
    assert!(requested(console.press("R")).members().is_empty());
}

#[test]
fn a_group_that_cannot_roll_single_members_takes_no_marks() {
    let mut console = Console::new(80, 24);
    console.select("stateless").press("enter m space");
    assert!(console.app.notice.is_some() && console.app.marked_members().is_none());
}

#[test]
fn the_keys_of_the_list_are_not_offered_while_a_search_is_typed() {
    let mut console = on_billing();
    assert!(!console.press("/").type_in("bill").screen().contains("mark to roll"));
    console.press("enter").shows("space mark to roll");
}

#[test]
fn a_map_that_is_scaled_down_is_never_shown_without_its_counts() {
    let mut fleet = samples::fleet(0);
    let members = format!("XXX{}", "o".repeat(42));
    fleet.rows = vec![Arc::new(samples::row("big", "prod-az", Phase::Failed, &members, |_| ()))];
    let mut console = Console::blank(80, 24);
    assert!(!console.show(fleet).shows("healthy  ✖ 3 unhealthy").screen().contains("○ ○"));
}

#[test]
fn a_log_opens_on_its_first_problem_and_can_be_searched() {
    let mut console = on_billing();
    console.press("j enter r r");
    assert!(matches!(console.log_requests()[..], [(_, "1")]));
    console.deliver_log(Ok(samples::boot_log())).shows("▸20 ✖").shows("app[90]: still text");
    console.press("n").shows("▸45 ✖").press("n").shows("▸20 ✖").press("N").shows("▸45 ✖");
    console
        .press("g /")
        .type_in("UNIT-5")
        .press("down")
        .shows("▸50")
        .press("up enter")
        .shows("▸ 5")
        .shows("1 of 11");
    console.press("n").shows("▸50").press("N N").shows("▸59");
    console.press("/").type_in("(").shows("no match").press("esc G").shows("unit-60");
    assert!(console.press("R X").last_plan_request().is_none());
}

#[test]
fn a_quiet_log_follows_its_end_and_survives_a_failed_refresh() {
    let log = |lines: usize| {
        let text: Vec<_> = (1..=lines).map(|number| format!("boot-{number}.")).collect();
        Ok(BootLog::new("billing_0".into(), &text.join("\n"), usize::MAX))
    };
    let mut console = on_billing();
    console.press("enter").deliver_log(log(50)).shows("boot-50.");
    console.press("r").deliver_log(log(90)).shows("boot-90.").press("g").shows("boot-1.");
    console.press("r").deliver_log(log(95)).shows("boot-1.");
    console
        .press("r")
        .deliver_log(Err(engine::Error::Failed("denied".into())))
        .shows("denied")
        .shows("boot-1.");
}

#[test]
fn the_log_of_an_earlier_member_is_dropped() {
    let mut console = on_billing();
    let earlier = console.press("enter esc j enter").log_requests()[0].0;
    console.send(AppEvent::BootLog(earlier, Ok(samples::boot_log())));
    assert!(!console.shows("billing_1").screen().contains("unit-"));
}
