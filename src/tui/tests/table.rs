//! The cursor, marks, sorting, filtering, and alerts about rollouts.

use ratatui::style::{Color, Modifier};

use super::*;
use crate::fleet::{Phase, Row};

#[test]
fn the_worst_come_first_and_node_groups_stay_under_their_cluster() {
    let mut console = Console::new(80, 24);
    let worst_first =
        ["checkout-api", "ingest", "search", "prod-eks", "stateless", "stateful", "billing", "支付-gateway"];
    assert_eq!(console.names(), worst_first);
    let by_name =
        ["billing", "checkout-api", "ingest", "prod-eks", "stateful", "stateless", "search", "支付-gateway"];
    assert_eq!(console.press("s").names(), by_name);
}

#[test]
fn the_cursor_and_the_marks_stay_on_their_groups() {
    let mut console = Console::new(80, 24);
    console.select("search").press("space").show(samples::fleet(3)).press("s i");
    assert_eq!((console.selected(), console.app.table.mark_count()), ("search", 1));

    let mut without = samples::fleet(3);
    without.rows.retain(|row| row.group.name != "search");
    console.show(without).shows("search was deleted").show(samples::fleet(3));
    assert_eq!(console.app.table.mark_count(), 0);
}

#[test]
fn while_the_fleet_loads_the_cursor_follows_the_worst_row() {
    let mut console = Console::blank(80, 24);
    let mut early = samples::fleet(0);
    early.rows.truncate(1);
    early.sources[1].loading = true;
    assert_eq!(console.show(early).show(samples::fleet(0)).selected(), "checkout-api");
}

#[test]
fn filters() {
    for (filter, expected) in [
        ("sear", &["search"][..]),
        ("chkapi", &["checkout-api"]),
        ("STATE !less", &["stateful"]),
        ("eks phase:pending", &["stateless"]),
        ("phase:fail,stalled source:gcp", &["ingest"]),
        ("!phase:settled !source:prod cloud:", &["stateless"]),
        ("finding:bad-image", &["checkout-api"]),
        ("支付", &["支付-gateway"]),
    ] {
        assert_eq!(Console::new(80, 24).press("/").type_in(filter).names(), expected, "{filter}");
    }
    Console::new(80, 24).press("/").type_in("phse:failed").shows("did you mean phase:");
    Console::new(80, 24).press("/").type_in("phase:faild").shows("did you mean failed?");
}

#[test]
fn a_filters_error_is_not_as_faint_as_the_border_that_it_is_on() {
    let buffer = Console::new(80, 24).press("/").type_in("phase:faild").buffer();
    let mut red = buffer.content.iter().filter(|cell| cell.fg == Color::Red).peekable();
    assert!(red.peek().is_some() && red.all(|cell| !cell.modifier.contains(Modifier::DIM)));
}

#[test]
fn the_problems_filter_includes_unknown_groups() {
    let mut console = Console::new(80, 24);
    assert_eq!(console.press("t").names(), ["checkout-api", "ingest"]);
    assert_eq!(console.show(samples::signed_out()).names(), ["checkout-api", "ingest", "search"]);
}

#[test]
fn a_plan_takes_the_marks_that_the_filter_hides_and_says_so() {
    let mut console = Console::new(80, 24);
    console.select("search").press("space t space X").deliver_plan();
    console.shows("cancel search, checkout-api").shows("1 marked group");
}

#[test]
fn an_estimate_needs_two_samples_and_disappears_once_overdue() {
    let mut console = Console::new(160, 45);
    assert!(!console.press("w").wait(60_000).show(samples::fleet(1)).screen().contains("left"));
    console.wait(60_000).show(samples::fleet(2)).wait(15_000).shows("about 45s left · 3.0 instances/min");
    assert!(!console.wait(60_000).screen().contains("left"));
}

#[test]
fn one_alert_for_each_rollout_that_fails_stalls_or_finishes() {
    for (phase, text) in [
        (Phase::Failed, "search failed"),
        (Phase::Stalled, "search stalled"),
        (Phase::Settled, "search finished"),
        (Phase::Pending, "search is no longer rolling, and is pending"),
    ] {
        let mut console = Console::new(160, 45);
        assert!(console.show(samples::signed_out()).show(samples::fleet(1)).alerts().is_empty());
        let mut fleet = samples::fleet(if phase == Phase::Settled { 3 } else { 1 });
        Arc::make_mut(fleet.rows.iter_mut().find(|row| row.group.name == "search").unwrap()).last_known =
            phase;
        assert_eq!(console.show(fleet.clone()).show(fleet.clone()).alerts(), [text]);

        console.press("w").shows("search  ");
        let is_retained = console.wait(3_600_000).show(fleet).screen().contains("search  ");
        assert_eq!(is_retained, phase != Phase::Settled);
    }
}

#[test]
fn the_wall_keeps_every_problem_and_the_last_hundred_successes() {
    let fleet = |end: fn(i64) -> Phase| {
        let row = |number| {
            let row = samples::row(&format!("set-{number:03}"), "prod-az", end(number), "T", |_| ());
            Arc::new(Row { observed_at: Some(at(number)), ..row })
        };
        Snapshot { rows: (0..150).map(row).collect(), ..samples::fleet(0) }
    };
    let mut console = Console::blank(80, 24);
    console.show(fleet(|_| Phase::Rolling));
    console.show(fleet(|number| if number == 0 { Phase::Failed } else { Phase::Settled }));
    let wall: Vec<_> =
        console.app.history.wall().iter().map(|series| series.row.group.name.as_str()).collect();
    assert_eq!((wall.len(), &wall[..2]), (101, &["set-000", "set-050"][..]));
}

#[test]
fn the_selected_row_stays_visible_until_the_cursor_leaves_it() {
    let mut console = Console::new(80, 24);
    console.press("/").type_in("phase:rolling,stalled\n").press("j").show(samples::fleet(3));
    assert_eq!(console.selected(), "search");
    assert_eq!(console.press("k").show(samples::fleet(3)).names(), ["ingest"]);
}

#[test]
fn the_wall_keeps_the_selection() {
    assert_eq!(
        Console::new(80, 24)
            .select("search")
            .press("w X")
            .deliver_plan()
            .screen()
            .matches("cancel search")
            .count(),
        1
    );
    assert!(Console::new(80, 24).select("billing").press("w X").last_plan_request().is_none());
}

#[test]
fn marking_all_takes_node_groups_and_not_their_cluster() {
    let mut console = Console::new(80, 24);
    console.press("/").type_in("eks !stateful\n").press("m");
    assert_eq!(
        console.app.table.marked().map(|row| row.group.name.as_str()).collect::<Vec<_>>(),
        ["stateless"]
    );
}

#[test]
fn a_source_whose_rows_have_gone_stale_is_not_live_even_with_no_error() {
    let mut fleet = samples::signed_out();
    fleet.sources[1].errors.clear();
    Console::new(160, 45)
        .show(fleet)
        .shows("prod-gcp production STALE")
        .press("a")
        .shows("prod-gcp  ? stale");
}

#[test]
fn a_group_that_recovers_stays_on_its_line_so_that_the_other_problems_stay_on_the_screen() {
    let fleet = |first, last| {
        let row = |name: &str, phase| Arc::new(samples::row(name, "prod-az", phase, "TT", |_| ()));
        let calm = (0..40).map(|number| row(&format!("calm-{number:02}"), Phase::Settled));
        let rows = calm.chain([row("web", first), row("db", Phase::Degraded), row("queue", last)]).collect();
        Snapshot { rows, ..samples::fleet(0) }
    };
    let mut console = Console::blank(80, 24);
    console.show(fleet(Phase::Failed, Phase::Settled)).shows("▸  ✖ failed   web");
    console.show(fleet(Phase::Settled, Phase::Settled)).shows("▸  ✔ settled  web").shows("degraded db");
    console.show(fleet(Phase::Settled, Phase::Stalled)).shows("stalled  queue");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("recovered_80x24", console.screen());
    });
    assert_eq!(console.press("j").selected(), "queue");
    assert_eq!(console.names().last(), Some(&"web"));
}

#[test]
fn the_filter_recalls_earlier_ones_and_only_the_marked_groups_can_be_shown() {
    let mut console = Console::new(80, 24);
    console.press("/").type_in("ingest\n").press("space esc /").type_in("search\n").press("space esc");
    assert_eq!(console.press("/ up").names(), ["search"]);
    assert_eq!(console.press("up up").names(), ["ingest"]);
    assert_eq!(console.press("down down").names().len(), 8);
    assert_eq!(console.press("enter o").names(), ["ingest", "search"]);
    assert_eq!(console.press("o v down enter").names(), ["ingest"]);
}
