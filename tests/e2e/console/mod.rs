//! Runs the console in a pseudo-terminal, and checks the screen and the requests that the simulator received.

mod actions;
mod confirming;
mod deploys;
mod findings;
mod incidents;
mod members;
mod plans;
mod status;
mod terminal;

use crate::support::{Terminal, World, key};

const CONFIRM_PROMPT: &str = "y confirm";
const DONE: &str = "✔ done";

/// A scenario in which `web` stays part way through a rollout.
const ROLLING: &str =
    r#"gcp.group = [{ name = "web", to = "web-2", policy = "proactive", updated = 1, boot = "1000h" }]"#;
/// A scenario in which `web` uses a new template that no VM runs yet. `web-3` exists too.
const PENDING: &str = r#"
gcp.group = [{ name = "web", size = 4, to = "web-2", boot = "4s" }]
gcp.template = [{ name = "web-3" }]"#;

/// Opens the console, and selects `web` once it is in this phase.
fn open_on_web(world: &World, arguments: &str, phase: &str) -> Terminal {
    let terminal = world.terminal(arguments);
    terminal.wait_for_row(&[phase, " web "]).send("/web\r").wait_for_row(&["▸", "web "]);
    terminal
}

/// Marks the groups in this order, and clears the filter that found them.
fn mark(terminal: &Terminal, names: &[&str]) {
    for (index, name) in names.iter().enumerate() {
        terminal.wait_for(name).send(&format!("/{name}\r ")).wait_for(&format!("{} marked", index + 1));
        terminal.send(key::ESC).wait_for_no("Groups  /");
    }
}

/// Presses tab until the plan's form has the focus on this option.
fn go_to_option(terminal: &Terminal, label: &str) {
    let focus = |screen: &str| {
        let form = screen.split_once('├').map_or("", |(_, form)| form);
        form.split_once('▸').map(|(_, rest)| rest.split(['[', '<', '│']).take(2).collect::<String>())
    };
    let labels = [format!("▸{label} "), format!("▸[ ] {label}"), format!("▸[x] {label}")];
    for _ in 0..30 {
        let screen = terminal.screen();
        if labels.iter().any(|label| screen.contains(label)) {
            return;
        }
        terminal
            .send("\t")
            .wait_until("the focus move", |now| focus(now) != focus(&screen) && now.contains("enter "));
    }
    panic!("the form has no {label}:\n{}", terminal.screen());
}

fn type_name(terminal: &Terminal, name: &str) {
    terminal.wait_for(&format!("Type {name} and enter")).send(name);
    terminal.wait_for(&format!("to confirm: {name}")).send(key::ENTER);
}

/// Lists each write as its method and the last segment of its path.
fn writes(world: &World) -> Vec<String> {
    let writes = world.writes().into_iter();
    writes.map(|write| format!("{} {}", write.method, write.path.rsplit('/').next().unwrap())).collect()
}
