//! Startup, exit, and terminal features such as resizing, the clipboard and the mouse.

use super::*;
use crate::support::{Effect, Signal, When, eventually};

#[test]
fn the_first_frame_is_drawn_before_any_cloud_has_answered() {
    let world = World::built_in_at("demo", 1);
    let hold = world.fault(When::any(), Effect::HoldBefore);
    let terminal = world.terminal("");
    terminal.wait_for_row(&["prod-az", "loading"]).wait_for("Loading");
    terminal.send("?").wait_for("Help").send("?");
    hold.clear();
    terminal
        .wait_for_row(&["failed", "checkout-api"])
        .wait_for_row(&["degraded", "reports"])
        .wait_for("F fix");
}

#[test]
fn the_terminal_is_restored_after_quit_and_after_a_signal() {
    let world = World::new(PENDING);
    world.edit_config(|config| config.extend("console.mouse = true".parse::<toml::Table>().unwrap()));
    type Quit = fn(&Terminal) -> &Terminal;
    let exits: [(Quit, u32); 5] = [
        (|terminal| terminal.signal(Signal::QUIT), 130),
        (|terminal| terminal.send("q"), 0),
        (|terminal| terminal.send(key::CTRL_C), 0),
        (|terminal| terminal.signal(Signal::TERM), 130),
        (|terminal| terminal.signal(Signal::INT), 130),
    ];
    for (quit, exit) in exits {
        let mut terminal = world.terminal("");
        assert!(!terminal.wait_for("pending").is_restored());
        quit(&terminal);
        assert_eq!((terminal.finish(), terminal.is_restored()), (exit, true));
    }
}

#[test]
fn an_unknown_group_or_a_bad_key_binding_exits_2() {
    let world = World::new(PENDING);
    let mut terminal = world.terminal("watch wbe");
    assert_eq!((terminal.finish(), terminal.is_restored()), (2, true));
    terminal.wait_for("wbe");

    world.edit_config(|config| config.extend("keys.cancel = 'j'".parse::<toml::Table>().unwrap()));
    let mut terminal = world.terminal("");
    assert_eq!(terminal.finish(), 2);
    terminal.wait_for_row(&["keys.cancel", "down"]);
}

#[test]
fn without_a_terminal_it_points_to_status() {
    let world = World::new(PENDING);
    world.run("").exits(2).stderr_has("rolltop status");
    world.run("demo").exits(2).stderr_has("rolltop status");
    assert!(world.requests(When::any()).is_empty());
}

#[test]
fn it_follows_a_resize_down_to_one_cell_and_back() {
    let world = World::new(PENDING);
    let terminal = open_on_web(&world, "", "pending");
    terminal.resize(30, 4).wait_for("rolltop needs").resize(1, 1).resize(80, 24);
    terminal.wait_until("the footer on the last line", |screen| {
        screen.lines().nth(23).is_some_and(|line| line.contains("? help"))
    });
}

#[test]
fn no_color_and_a_plain_locale_are_obeyed() {
    let world = World::new(PENDING);
    let terminal = world.command("").env("NO_COLOR", "1").env("LANG", "C").terminal(80, 24);
    let raw = terminal.wait_for_row(&["> ", "o pending", "web"]).raw();
    assert!(raw.is_ascii() && !raw.contains("\x1b[38;"), "{raw:?}");
}

#[test]
#[ignore = "slow"]
fn ids_links_and_commands_are_copied_by_osc_52() {
    use base64::Engine;
    let world = World::new(PENDING);
    let terminal = open_on_web(&world, "", "pending");
    let clipboard = || {
        let raw = terminal.raw();
        let encoded = raw.rsplit_once("\x1b]52;c;").unwrap().1.split_once('\x1b').unwrap().0;
        String::from_utf8(base64::prelude::BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    };
    terminal.send("c").wait_for("Copied the id");
    assert_eq!(clipboard(), "projects/demo/zones/us-central1-a/instanceGroupManagers/web");
    terminal.send("b").wait_for("Copied the link");
    assert!(clipboard().starts_with("https://console.cloud.google.com/"));
    terminal.send("Pweb-3\r").wait_for(CONFIRM_PROMPT).send("\x19").wait_for("Copied the command");
    world.run(&format!("{} --yes", clipboard().strip_prefix("rolltop ").unwrap())).success();
    assert_eq!(world.state()["gcp"]["groups"]["web"]["versions"][0]["template"], "web-3");
}

#[test]
fn the_mouse_selects_a_row_only_when_asked_for() {
    let world = World::new("gcp.group = [{ name = 'api' }, { name = 'web' }]");
    let mode = world.terminal("").wait_for("2 settled").inspect(|screen| screen.mouse_protocol_mode());
    assert_eq!(mode, vt100::MouseProtocolMode::None);
    world.edit_config(|config| config.extend("console.mouse = true".parse::<toml::Table>().unwrap()));
    world
        .terminal("")
        .wait_for_row(&["▸", "settled", "api"])
        .send("\x1b[<0;10;6M")
        .wait_for_row(&["▸", "web"]);
}

#[test]
fn ctrl_z_restores_the_terminal_and_redraws_on_resume() {
    let world = World::new(PENDING);
    let terminal = open_on_web(&world, "", "pending");
    terminal.send("\x1a");
    eventually("the screen is left", || terminal.raw().contains("\x1b[?1049l"));
    terminal.signal(Signal::CONT).wait_for_row(&["▸", "pending", "web"]).send("?").wait_for("Help");
}
