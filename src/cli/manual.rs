//! `rolltop completions` and `rolltop man`.

use std::io;

use clap::CommandFactory;
use clap_mangen::Man;

use super::args::Cli;
use super::exit::{Done, Exit, Failure};
use super::output;

pub fn completions(shell: clap_complete::Shell) -> Done {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rolltop", &mut script);
    output::print_bytes(&script);
    Ok(Exit::Done)
}

pub fn man() -> Done {
    output::print_bytes(&page().map_err(Failure::failed)?);
    Ok(Exit::Done)
}

/// One page for every command, since nothing installs a page for each.
fn page() -> io::Result<Vec<u8>> {
    let root = Cli::command();
    let (man, mut page) = (Man::new(root.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for command in root.get_subcommands() {
        let name = format!("rolltop {}", command.get_name());
        let help = command.clone().bin_name(&name).disable_help_flag(true).term_width(72).render_help();
        page.extend(format!(".SS {name}\n{}", verbatim(&help.to_string())).bytes());
    }
    let notes = root.get_after_help().map(ToString::to_string).unwrap_or_default();
    page.extend(format!(".SH NOTES\n{}", verbatim(&notes)).bytes());
    man.render_version_section(&mut page)?;
    Ok(page)
}

fn verbatim(text: &str) -> String {
    let line =
        |line: &str| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"));
    format!(".nf\n{}.fi\n", text.lines().map(line).collect::<String>())
}
