//! The cursor, the search and the marks in a group's list of instances.

use tui_input::Input;

use super::member_status::MemberStatus;
use super::scroll::{Motion, Scroll};
use crate::fleet::{Group, Member};
use crate::text::Text;

/// The cursor and the marks are ids, because the list is sorted again whenever an instance's status changes.
#[derive(Default)]
pub struct MemberSelection {
    /// The id and last position of the selected member. Until a key selects one, the cursor is on the first row.
    cursor: Option<(Text, usize)>,
    /// The id and name of each marked member.
    marks: Vec<(Text, Text)>,
    /// The name of a marked member that has left the group. The next roll key only warns, because it would act on
    /// other members than were chosen, or on the whole group.
    pub removed_mark: Option<Text>,
    pub query: Input,
}

/// The group's members, worst first.
pub fn sorted(group: &Group) -> Vec<&Member> {
    let mut members: Vec<_> = group.members().iter().collect();
    members.sort_by_key(|member| MemberStatus::of(member));
    members
}

fn matches(member: &Member, word: &str) -> bool {
    let texts = [&member.zone, &member.version, &member.action, &member.error].into_iter().flatten();
    // A prefix, so that `healthy` does not find the unhealthy ones.
    [member.health.to_string(), member.update_status.to_string()].iter().any(|state| state.starts_with(word))
        || texts.chain([&member.name, &member.id]).any(|text| text.to_lowercase().contains(word))
}

impl MemberSelection {
    /// The members that match every word of the search, worst first.
    pub fn shown<'g>(&self, group: &'g Group) -> Vec<&'g Member> {
        let query = self.query.value().to_lowercase();
        let mut members = sorted(group);
        members.retain(|member| query.split_whitespace().all(|word| matches(member, word)));
        members
    }

    /// The cursor's position in `members`. If its member has gone, the cursor stays where that was.
    pub fn position(&self, members: &[&Member]) -> usize {
        let Some((id, last)) = &self.cursor else { return 0 };
        let found = members.iter().position(|member| member.id == *id);
        found.unwrap_or((*last).min(members.len().saturating_sub(1)))
    }

    pub fn selected<'g>(&self, group: &'g Group) -> Option<&'g Member> {
        let members = self.shown(group);
        members.get(self.position(&members)).copied()
    }

    pub fn move_cursor(&mut self, group: &Group, scroll: &Scroll, motion: Motion) {
        let members = self.shown(group);
        self.select(&members, scroll.position_after(self.position(&members), members.len(), motion));
    }

    /// Keeps the cursor on its present member from now on, and returns that member.
    pub fn pin<'g>(&mut self, group: &'g Group) -> Option<&'g Member> {
        let members = self.shown(group);
        self.select(&members, self.position(&members))
    }

    fn select<'g>(&mut self, members: &[&'g Member], position: usize) -> Option<&'g Member> {
        let member = *members.get(position)?;
        self.cursor = Some((member.id.clone(), position));
        Some(member)
    }

    pub fn is_marked(&self, member: &Member) -> bool {
        self.marks.iter().any(|(id, _)| *id == member.id)
    }

    pub fn marked_ids(&self) -> Vec<Text> {
        self.marks.iter().map(|(id, _)| id.clone()).collect()
    }

    pub fn mark_count(&self) -> usize {
        self.marks.len()
    }

    pub fn toggle_mark(&mut self, group: &Group) {
        self.removed_mark = None;
        match self.pin(group) {
            Some(member) if self.is_marked(member) => self.marks.retain(|(id, _)| *id != member.id),
            Some(member) => self.marks.push((member.id.clone(), member.name.clone())),
            None => {}
        }
    }

    /// Clears the marks, or marks every member shown if there are none.
    pub fn toggle_all_marks(&mut self, group: &Group) {
        if self.marks.is_empty() {
            self.marks = self.shown(group).into_iter().map(|it| (it.id.clone(), it.name.clone())).collect();
            self.removed_mark = None;
        } else {
            self.clear_marks();
        }
    }

    pub fn clear_marks(&mut self) {
        self.marks.clear();
        self.removed_mark = None;
    }

    /// Drops the marks of members that have left the group.
    pub fn update(&mut self, group: &Group) {
        // A refresh that did not list the members says nothing about them.
        let Some(members) = group.members.loaded() else { return };
        let has_left = |(id, _): &mut (Text, Text)| !members.iter().any(|member| member.id == *id);
        if let Some((_, name)) = self.marks.extract_if(.., has_left).last() {
            self.removed_mark = Some(name);
        }
        if self.cursor.is_some() {
            self.pin(group);
        }
    }
}
