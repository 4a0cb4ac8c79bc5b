//! Copies ids, names and commands to the clipboard.

use super::{App, Dialog};
use crate::engine::Recovery;
use crate::fleet::Row;
use crate::present::{Tone, timeline};
use crate::tui::commands;
use crate::tui::event::Effect;
use crate::tui::page::Page;
use crate::tui::picker::{Picker, PickerChoice, PickerItem};
use crate::tui::report_page::{Report, ReportRequest};

impl App {
    /// What the copy key copies on this page, after a word for it.
    pub(super) fn copyable(&self) -> Option<(&'static str, String)> {
        if let Some(member) = self.group_page().and_then(|page| page.selected_member()) {
            return Some(("the name", member.name.to_string()));
        }
        match self.page() {
            Some(Page::Plans(_) | Page::Deploy(_)) => {
                let plan = self.selected_plan()?;
                Some(
                    plan.run
                        .map_or(("the id", plan.id.to_string()), |run| ("the command", run.command.clone())),
                )
            }
            Some(Page::Report(page)) => match (&page.report, &page.request) {
                (Some(Ok(Report::Markdown { source, .. })), _) => Some(("the note", source.clone())),
                (Some(Ok(Report::Timeline(timeline))), ReportRequest::Timeline(request)) => {
                    Some(("the Markdown", timeline::markdown(timeline, request, self.now.wall)))
                }
                _ => None,
            },
            Some(Page::Explain(explain, _)) => {
                Some(("the command", explain.recoveries().next()?.command() + &self.config.command_flags))
            }
            _ => Some(("the id", self.current_row()?.group.id.to_string())),
        }
    }

    pub(super) fn copy(&mut self, what: &str, text: String) {
        self.notify(Tone::Plain, format!("Copied {what}: {}", text.lines().next().unwrap_or_default()));
        self.effects.push(Effect::Copy(text));
    }

    /// Fills in the group in the commands of a finding's advice. A name that other groups share would be refused,
    /// so the id is used then.
    pub fn complete_advice(&self, row: &Row, text: &str) -> String {
        let index = self.table.all();
        let indexed = index.slot_of(&row.key()).and_then(|slot| index.get(slot));
        let is_unique = indexed.is_some_and(|it| it.qualifier.is_none()) && row.group.parent.is_none();
        commands::complete(text, &row.group, if is_unique { &row.group.name } else { row.group.id.as_str() })
    }

    /// The commands that the selected group's findings suggest.
    pub fn suggested_commands(&self) -> Vec<String> {
        let Some(row) = self.current_row() else { return Vec::new() };
        let mut all = Vec::new();
        for finding in self.findings(row) {
            let fix = Recovery::of(&row.source, &row.group.resource(), &finding).map(|it| it.command());
            for mut command in fix
                .into_iter()
                .chain(commands::in_finding(&finding, &row.group, |it| self.complete_advice(row, it)))
            {
                if command.starts_with("rolltop ") {
                    command += &self.config.command_flags;
                }
                if !all.contains(&command) {
                    all.push(command);
                }
            }
        }
        all
    }

    pub(super) fn copy_suggested_command(&mut self) {
        match <[String; 1]>::try_from(self.suggested_commands()) {
            Ok([only]) => self.copy("the command", only),
            Err(several) => {
                let item = |command: String| PickerItem {
                    name: command.clone(),
                    detail: String::new(),
                    choice: PickerChoice::Copy(command),
                };
                let picker = Picker::new("Copy which command?", several.into_iter().map(item).collect());
                self.dialog = Some(Dialog::Pick(picker));
            }
        }
    }
}
