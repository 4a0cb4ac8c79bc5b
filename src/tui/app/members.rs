//! The actions on a group's instances: marking them, rolling the marked ones, and opening a boot log.

use super::App;
use crate::fleet::Support;
use crate::plan::Intent;
use crate::present::Tone;
use crate::text::{Text, counted};
use crate::tui::actions::KeyAction;
use crate::tui::group_page::GroupPage;
use crate::tui::log_page::LogPage;
use crate::tui::page::Page;

impl App {
    pub(super) fn group_page(&self) -> Option<&GroupPage> {
        if let Some(Page::Group(page)) = self.page() { Some(page) } else { None }
    }

    pub(super) fn has_selected_member(&self) -> bool {
        self.group_page().is_some_and(|page| page.selected_member().is_some())
    }

    /// What the open tab has yet to fetch: a member's boot log or address, and whether the timeline.
    pub(super) fn wanted_by_tab(&self) -> Option<(Option<Text>, bool)> {
        let page = self.group_page()?;
        let member = page.member_to_preview().or(page.member_to_look_up());
        Some((member.map(|member| member.id.clone()), page.needs_timeline()))
    }

    /// `2 marked instances`, if a roll would now replace only those. Marks apply only on their group's page.
    pub fn marked_members(&self) -> Option<String> {
        let page = self.group_page().filter(|page| page.members.mark_count() > 0)?;
        Some(counted(page.members.mark_count(), &format!("marked {}", page.row.group.member_noun())))
    }

    /// Why this action does not work on the selected member, if it does not.
    pub(super) fn why_unsupported_on_member(page: &GroupPage, action: KeyAction) -> Option<String> {
        page.selected_member()?;
        let group = &page.row.group;
        let (name, noun) = (&group.name, group.member_noun());
        match (action, group.capabilities.member) {
            (KeyAction::Mark | KeyAction::MarkAll, Support::No(why)) => {
                Some(format!("{name} cannot roll single {noun}s: {why}."))
            }
            _ => None,
        }
    }

    pub(super) fn open_boot_log(&mut self) {
        let Some(Page::Group(page)) = self.pages.last_mut() else { return };
        let Some(member) = page.members.pin(&page.row.group) else { return };
        let log = LogPage::open(&page.row, member, &mut self.effects);
        self.show(Page::Log(Box::new(log)));
    }

    /// Warns once if a marked member has left the group, and returns whether it did.
    pub(super) fn warn_of_removed_mark(&mut self) -> bool {
        let Some(Page::Group(page)) = self.pages.last_mut() else { return false };
        let Some(name) = page.members.removed_mark.take() else { return false };
        let scope = self.marked_members().unwrap_or("the whole group".into());
        self.notify(Tone::Warning, format!("{name} is gone. Press again to roll {scope}."));
        true
    }

    /// A note for the plan dialog that says whether the plan follows the marks on members.
    pub(super) fn note_on_marked_members(&self, intent: &Intent) -> Option<String> {
        let marked = self.marked_members()?;
        Some(if intent.members().is_empty() {
            format!("This plan is for the whole group, not for the {marked}.")
        } else {
            format!("This plan is for the {marked} only, not for the whole group.")
        })
    }
}
