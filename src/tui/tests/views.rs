//! Snapshots of every view, on a small and on a large terminal.

use ratatui::style::Color;

use super::*;
use crate::engine::{Explanation, LiveResource, parse_errors};
use crate::exec::{StepState, Update};
use crate::fleet::{Finding, Phase, Target, TargetChoice, TargetDiff};
use crate::journal::{JournalEntry, JournalTail};
use crate::text::Text;
use crate::tui::DemoScenario;
use crate::tui::report_page::Report;

type ViewCase = (&'static str, fn(&mut Console) -> &mut Console);

const VIEW_CASES: &[ViewCase] = &[
    ("fleet", |console| console),
    ("loading", |console| {
        *console = Console::blank(console.app.size.width, console.app.size.height);
        let mut fleet = Snapshot { rows: Vec::new(), ..samples::fleet(0) };
        for source in &mut fleet.sources {
            (source.loading, source.last_read) = (true, None);
        }
        console.show(fleet)
    }),
    ("signed_out", |console| console.select("search").show(samples::signed_out())),
    ("filtered", |console| console.press("space j space /").type_in("!check phase:stalled,rolling")),
    ("ascii", |console| {
        console.app.config.terminal_caps.ascii_only = true;
        console
    }),
    ("demo", |console| {
        let (description, suggestion) =
            ("A deploy shipped an image that fails its probe.".into(), "Press F.".into());
        console.app.config.demo =
            Some(DemoScenario { description, suggestion, error: Some("Error: it failed".into()) });
        console
    }),
    ("group", |console| diffed(console.press("enter")).wait(200).deliver_log(Ok(samples::boot_log()))),
    ("group_details", |console| diffed(console.press("enter")).press("tab")),
    ("group_timeline", |console| diffed(console.press("enter tab tab"))),
    ("group_change", |console| diffed(console.press("enter tab tab tab"))),
    ("group_chart", |console| advanced(console).select("search").press("enter tab tab")),
    ("group_marked", |console| diffed(console.press("enter space j space j"))),
    ("boot_log", |console| console.press("enter enter").deliver_log(Ok(samples::boot_log()))),
    ("boot_log_search", |console| {
        console.press("enter enter").deliver_log(Ok(samples::boot_log())).press("/").type_in("UNIT-5")
    }),
    ("boot_log_off", |console| {
        let error = "the boot log of checkout-api_0 cannot be read: boot diagnostics are off. Turn them on in the model";
        console.press("enter enter").deliver_log(Err(engine::Error::Failed(error.into())))
    }),
    ("plan_of_members", |console| console.press("enter space j space R").deliver_plan().wait(500)),
    ("wall", |console| advanced(console).press("w j")),
    ("plan", |console| console.press("F").deliver_plan().wait(500).type_in("check")),
    ("plan_requests", |console| console.select("ingest").press("X").deliver_plan().wait(500).press("ctrl-r")),
    ("plan_refused", |console| console.press("R tab").type_in("9").press("enter").wait(300).deliver_plan()),
    ("plan_of_many", |console| console.press("space j space j space t X").deliver_plan().wait(500)),
    ("plan_target", |console| {
        let choice = |label: &str| TargetChoice {
            target: Target::new(format!("images/{label}"), label),
            created_at: Some(at(-86_400)),
        };
        let key = console.select("billing").app.table.selected().unwrap().key();
        console
            .press("P")
            .send(AppEvent::Choices(key, ["1.43.0", "1.42.0", "1.41.0"].map(choice).into()))
            .press("down");
        console.wait(300).deliver_plan()
    }),
    ("running", running),
    ("plans", |console| running(console).show(deploys::baking()).press("p")),
    ("held_rows", |console| console.show(deploys::baking()).select("billing")),
    ("deploy", |console| console.show(deploys::baking()).press("p enter")),
    ("deploy_failed", |console| console.show(deploys::fleet("failed", None)).press("p enter")),
    ("deploy_form", |console| {
        console.select("billing").press("space").select("stateless").press("space D down").type_in("1.43.0\n")
    }),
    ("quit", |console| running(console).press("q").wait(500)),
    ("ack", |console| console.press("A").wait(500)),
    ("explain_blank", |console| console.press("e")),
    ("explain", explained),
    ("journal", |console| {
        let entry = |event: &str| -> JournalEntry {
            let head =
                r#""version": 1, "at": "2026-01-01T03:00:00Z", "plan": "p-1a2b3c4d", "operator": "on-call""#;
            serde_json::from_str(&format!("{{ {head}, {event} }}")).unwrap()
        };
        let events = [
            r#""event": "planned", "title": "cancel ingest", "reason": "bad build", "turns": []"#,
            r#""event": "answered", "turn": 0, "step": 0, "status": 200, "request_id": "op-17""#,
            r#""event": "ended", "outcome": "done""#,
        ];
        console.press("l").send(AppEvent::Journal(
            None,
            Ok(JournalTail { entries: events.map(entry).into(), unreadable: 1, team_error: None }),
        ))
    }),
    ("handover", handover),
    ("sources", |console| console.show(samples::signed_out()).press("a")),
    ("help", |console| console.press("?")),
    ("menu", |console| console.press(":").type_in("roll")),
];

fn advanced(console: &mut Console) -> &mut Console {
    console.wait(60_000).show(samples::fleet(1)).wait(60_000).show(samples::fleet(2)).wait(10_000)
}

const NOTE: &str = "# Rollout handover\n\n1 failed.\n\n## Needs attention\n\n\
    - **web\\_** (prod) is failed: the probe of https\\://web.test gave &lt;none&gt; for longer than **its grace period** allows.\n  \
    - `probe-failing`: \\[0\\] is unhealthy.\n    - Next: `rolltop rollback web_`\n\n## Rolling\n\nNothing.\n";

fn handover(console: &mut Console) -> &mut Console {
    let Some(&Effect::Report(ticket, _)) = console.press("h").effects.last() else { panic!("no report") };
    console.send(AppEvent::Report(ticket, Ok(Report::markdown(NOTE.into()))))
}

#[test]
fn the_handover_note_is_drawn_without_markup_and_copied_with_it() {
    let mut console = Console::new(80, 24);
    handover(&mut console).shows("- web_ (prod) is failed: the probe of https://web.test gave <none> for");
    let is_note = |effect: &Effect| matches!(effect, Effect::Copy(text) if text == NOTE);
    assert!(console.press("c").effects.iter().any(is_note));
}

fn diffed(console: &mut Console) -> &mut Console {
    let is_diff = |effect: &&Effect| matches!(effect, Effect::Diff(..));
    let Some(&Effect::Diff(ticket, _)) = console.effects.iter().rfind(is_diff) else { panic!("no diff") };
    let lines = |image: &str| {
        [&format!("image: {image}"), "size: D2s", "customData: <redacted>"].map(Text::new).into()
    };
    console.send(AppEvent::Diff(ticket, Ok(TargetDiff { old: lines("1.41.0"), new: lines("1.42.0") })))
}

pub fn running(console: &mut Console) -> &mut Console {
    console.select("stateless").press("R").deliver_plan().wait(500).answer("stateless");
    let ticket = console.runs()[0].0;
    let step = |step, state, note: Option<&str>| {
        AppEvent::Run(ticket, Update::Step { position: 0, step, state, note: note.map(Text::new) })
    };
    console
        .send(step(0, StepState::Done, None))
        .send(step(1, StepState::Running, Some("warming up")))
        .wait(42_000)
}

fn explained(console: &mut Console) -> &mut Console {
    let findings = console.app.table.selected().unwrap().findings();
    explained_as(console, None, findings)
}

pub fn explained_as(console: &mut Console, phase: Option<Phase>, findings: Vec<Finding>) -> &mut Console {
    let scenario =
        rolltop_sim::Scenario::parse("", include_str!("../../../assets/scenarios/blocked-destroy.toml"))
            .unwrap()
            .error
            .unwrap();
    let Some(&Effect::Explain(ticket, _)) = console.send(AppEvent::Paste(scenario.clone())).effects.last()
    else {
        panic!("the paste was not explained")
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut errors = runtime.block_on(parse_errors(scenario.into_bytes())).unwrap();
    let mut explanation = Explanation::unchecked(errors.remove(0));
    let row = console.app.table.selected().unwrap();
    let (source, resource) = (row.source.clone(), row.group.resource());
    explanation.live =
        vec![LiveResource { source, resource, state: "Its upgrade has failed.".into(), phase, findings }];
    console.send(AppEvent::Checked(ticket, vec![explanation]))
}

#[test]
fn every_view_at_both_sizes() {
    for (width, height) in [(80, 24), (160, 45)] {
        for (name, set_up) in VIEW_CASES {
            let screen = set_up(&mut Console::new(width, height)).screen();
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{name}_{width}x{height}"), screen);
            });
        }
    }
}

#[test]
fn a_question_that_only_y_answers_does_not_offer_enter() {
    let mut console = Console::new(80, 24);
    assert!(!console.press("A").wait(500).shows(CONFIRM_PROMPT).screen().contains("enter accept"));
    console.press("tab").shows("enter accept");
}

#[test]
fn the_handover_note_says_that_a_group_is_down() {
    let mut fleet = samples::fleet(0);
    fleet.rows.push(Arc::new(samples::row("dark", "prod-az", Phase::Degraded, "XX", |_| ())));
    let note =
        crate::present::handover::note(&fleet, &fleet.outstanding, &Ok(Vec::new()), Duration::ZERO, at(0));
    assert!(note.contains("**dark** (prod-az) is degraded and **down**: "), "{note}");
    assert!(note.contains("**checkout-api** (prod-az) is failed: "), "{note}");
}

#[test]
fn the_handover_note_names_a_pool_with_its_cluster() {
    let mut fleet = samples::fleet(0);
    let cluster = samples::row("shop", "prod-az", Phase::Settled, "T", |_| ()).group.resource();
    let pool = samples::row("general", "prod-az", Phase::Degraded, "TX", |group| {
        group.parent = Some(Box::new(cluster));
    });
    fleet.rows.push(Arc::new(pool));
    let note =
        crate::present::handover::note(&fleet, &fleet.outstanding, &Ok(Vec::new()), Duration::ZERO, at(0));
    assert!(note.contains("**shop/general** (prod-az)"), "{note}");
}

#[test]
fn the_journal_words_an_outcome_as_the_other_pages_do() {
    let ended = crate::journal::Event::Ended { outcome: crate::plan::Outcome::RolloutFailed };
    assert_eq!(ended.describe(), "rollout failed");
}

#[test]
fn a_failed_gate_is_red_in_the_journal() {
    let entry = serde_json::json!({
        "version": 1, "at": at(0), "plan": "p-1a2b3c4d", "operator": "ci",
        "event": "gate-ended", "wave": 1, "gate": "bake", "outcome": "failed", "message": "¡",
    });
    let tail = JournalTail {
        entries: vec![serde_json::from_value(entry).unwrap()],
        unreadable: 0,
        team_error: None,
    };
    let buffer = Console::new(80, 24).press("l").send(AppEvent::Journal(None, Ok(tail))).buffer();
    assert_eq!(buffer.content.iter().find(|cell| cell.symbol() == "¡").unwrap().fg, Color::Red);
}

#[test]
fn a_very_large_terminal_is_filled() {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("fleet_200x50", Console::new(200, 50).screen());
        insta::assert_snapshot!("fleet_250x70", Console::new(250, 70).screen());
    });
}

#[test]
fn no_view_panics_at_any_size() {
    for (_, set_up) in VIEW_CASES {
        let mut console = Console::new(80, 24);
        set_up(&mut console);
        for size in [
            (0, 0),
            (1, 1),
            (43, 13),
            (44, 14),
            (45, 15),
            (44, 70),
            (250, 14),
            (91, 17),
            (110, 19),
            (130, 34),
        ] {
            assert_eq!(console.send(AppEvent::Resize(size.into())).buffer().area.as_size(), size.into());
        }
    }
}

#[test]
fn every_view_works_in_ascii_without_colour() {
    for (name, set_up) in VIEW_CASES {
        let mut console = Console::new(80, 24);
        set_up(&mut console).app.config.terminal_caps = TerminalCaps { ascii_only: true, no_colour: true };
        let is_plain = |cell: &ratatui::buffer::Cell| {
            cell.symbol().is_ascii() && (cell.fg, cell.bg) == (Color::Reset, Color::Reset)
        };
        assert!(console.buffer().content.iter().all(is_plain), "{name}");
    }
}

#[test]
fn a_stale_row_has_nothing_green() {
    let mut fleet = samples::fleet(3);
    fleet.rows.retain(|row| row.group.name == "search");
    Arc::make_mut(&mut fleet.rows[0]).freshness = crate::fleet::Freshness::Stale;
    fleet.sources.clear();
    let mut console = Console::blank(250, 70);
    console.show(fleet).shows("was settled");
    assert!(console.buffer().content.iter().all(|cell| cell.fg != Color::Green));
}
