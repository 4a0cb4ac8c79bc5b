//! `rolltop completions` and `rolltop man` print the files that an installer needs.

use std::io;

use clap::Command;
use clap_mangen::Man;

use crate::cli::exit::{CommandResult, Exit, Failure};
use crate::cli::output;

pub fn completions(mut root: Command, shell: clap_complete::Shell) -> CommandResult {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "rolltop", &mut script);
    output::print_bytes(&script);
    Ok(Exit::Success)
}

pub fn man(root: &Command) -> CommandResult {
    output::print_bytes(&page(root).map_err(Failure::failed)?);
    Ok(Exit::Success)
}

/// All commands share one page, because nothing installs a page for each.
fn page(root: &Command) -> io::Result<Vec<u8>> {
    let (man, mut page) = (Man::new(root.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for command in root.get_subcommands() {
        let name = format!("rolltop {}", command.get_name());
        // A command's arguments can refer to the global ones, which the page has already listed.
        let globals = root.get_arguments().filter(|it| it.is_global_set()).map(|it| it.clone().hide(true));
        let help = command
            .clone()
            .args(globals)
            .bin_name(&name)
            .disable_help_flag(true)
            .term_width(72)
            .render_help();
        page.extend(format!(".SS {name}\n{}", verbatim(&help.to_string())).bytes());
    }
    let notes = root.get_after_help().map(ToString::to_string).unwrap_or_default();
    page.extend(format!(".SH NOTES\n{}", verbatim(&notes)).bytes());
    man.render_version_section(&mut page)?;
    Ok(page)
}

/// Escapes `text` for roff, and keeps its line breaks.
fn verbatim(text: &str) -> String {
    let line =
        |line: &str| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"));
    format!(".nf\n{}.fi\n", text.lines().map(line).collect::<String>())
}
