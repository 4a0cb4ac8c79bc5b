//! The flags `--tag` and `--view`, which narrow a command to some groups.

use clap::builder::ArgPredicate;

use super::args::Command;
use super::exit::Failure;
use super::flags::{Format, non_blank};
use crate::config::{Selection, Views};
use crate::fleet::TagFilter;

/// A command that needs a `TARGET` does not with one of these flags.
pub const FLAGS: [&str; 2] = ["tags", "view"];
/// Its `TARGET` is then a glob, so that a write is confirmed as for any other.
pub const ALL_SELECTED: [(&str, ArgPredicate, &str); 2] =
    [("tags", ArgPredicate::IsPresent, "*"), ("view", ArgPredicate::IsPresent, "*")];

#[derive(clap::Args)]
pub struct SelectionFlags {
    /// Only the groups with this tag or label. VALUE may be a glob or a list; a repeated flag must match too
    #[arg(long = "tag", global = true, value_name = "KEY=VALUE")]
    tags: Vec<TagFilter>,
    /// Only the groups of this view in the config
    #[arg(long, global = true, value_name = "NAME", value_parser = non_blank())]
    view: Option<String>,
    #[arg(skip)]
    shows_tags: bool,
}

impl SelectionFlags {
    /// Refuses the flags on a command that would ignore them, and so act on more than was asked for.
    pub fn apply_to(&mut self, command: &Command, format: Format) -> Result<(), Failure> {
        use Command::*;
        self.shows_tags = match command {
            Watch(_) | Demo(_) | Show(_) | Events(_) => true,
            Status(_) | Wait(_) | Handover(_) => format == Format::Json,
            _ => false,
        };
        match command {
            Watch(_) | Demo(_) | Status(_) | Show(_) | Logs(_) | Wait(_) | Events(_) | Timeline(_) => Ok(()),
            Cancel(_) | Roll(_) | Repoint(_) | Rollback(_) | Ack(_) | Handover(_) => Ok(()),
            _ => self.refuse("this command"),
        }
    }

    /// Fails if either flag was given. `subject` begins the message.
    pub fn refuse(&self, subject: &str) -> Result<(), Failure> {
        match (&self.view, self.tags.as_slice()) {
            (None, []) => Ok(()),
            (None, _) => Err(Failure::usage(format!("{subject} takes no --tag"))),
            (Some(_), _) => Err(Failure::usage(format!("{subject} takes no --view"))),
        }
    }

    pub fn resolve(&self, views: &Views) -> Result<Selection, Failure> {
        let view = self.view.as_ref().map(|name| views.named(name).map(|view| (name.into(), view.clone())));
        let view = view.transpose().map_err(Failure::usage)?;
        Ok(Selection { view, tags: self.tags.clone(), shows_tags: self.shows_tags })
    }
}
