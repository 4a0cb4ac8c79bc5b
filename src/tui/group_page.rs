//! The state of a group's page: its tab, its selected instance, and what has been fetched for it.

use std::net::IpAddr;
use std::sync::Arc;

use strum::{Display, EnumCount, EnumIter, IntoEnumIterator};

use super::event::{Effect, EffectQueue, Ticket};
use super::log_page::{Direction, LogPage};
use super::member_selection::MemberSelection;
use super::report_page::{ReportPage, ReportRequest};
use super::scroll::{Motion, Scroll};
use crate::engine;
use crate::fleet::{Member, Row, TargetDiff};
use crate::text::Text;

/// What the lower part of the page shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumCount, EnumIter)]
pub enum Tab {
    #[strum(serialize = "Instances")]
    Members,
    Details,
    Timeline,
    Change,
    Drains,
}

impl Tab {
    /// A tab with nothing to show is left out.
    fn has_content(self, row: &Row) -> bool {
        match self {
            Self::Members | Self::Details | Self::Timeline => true,
            Self::Change => row.group.target.is_some(),
            Self::Drains => row.group.kube_context().or(row.group.cluster_error()).is_some(),
        }
    }
}

/// The IP address of one member.
pub struct AddressLookup {
    member_id: Text,
    ticket: Ticket,
    answer: Option<engine::Result<Option<IpAddr>>>,
}

/// The page for one group.
pub struct GroupPage {
    /// The latest row. It is kept after the group disappears.
    pub row: Arc<Row>,
    pub is_gone: bool,
    pub tab: Tab,
    pub members: MemberSelection,
    /// The boot log of the failing instance on which the cursor last rested.
    pub log_preview: Option<LogPage>,
    /// The address of the instance on which the cursor last rested.
    pub address: Option<AddressLookup>,
    /// It is fetched when its tab is first opened.
    pub timeline: Option<ReportPage>,
    scrolls: [Scroll; Tab::COUNT],
    /// This is `None` until both versions have been fetched.
    pub diff: Option<engine::Result<TargetDiff>>,
    diff_ticket: Ticket,
}

impl GroupPage {
    pub fn open(row: Arc<Row>, effects: &mut EffectQueue) -> Self {
        let diff_ticket = effects.push_with_ticket(|ticket| Effect::Diff(ticket, Arc::clone(&row)));
        Self {
            row,
            is_gone: false,
            tab: Tab::Members,
            members: MemberSelection::default(),
            log_preview: None,
            address: None,
            timeline: None,
            scrolls: Default::default(),
            diff: None,
            diff_ticket,
        }
    }

    pub fn update_row(&mut self, row: Option<&Arc<Row>>, effects: &mut EffectQueue) {
        self.is_gone = row.is_none();
        let Some(row) = row else { return };
        if (&row.group.previous, &row.group.target) != (&self.row.group.previous, &self.row.group.target) {
            self.diff = None;
            self.diff_ticket = effects.push_with_ticket(|ticket| Effect::Diff(ticket, Arc::clone(row)));
        }
        self.members.update(&row.group);
        self.row = Arc::clone(row);
    }

    pub fn on_diff(&mut self, ticket: Ticket, diff: engine::Result<TargetDiff>) {
        if ticket == self.diff_ticket {
            self.diff = Some(diff);
        }
    }

    /// The member under the cursor, if the list of members is on the screen.
    pub fn selected_member(&self) -> Option<&Member> {
        if self.tab == Tab::Members && !self.is_gone { self.members.selected(&self.row.group) } else { None }
    }

    /// The selected member, if it is failing and its boot log has not been requested.
    pub fn member_to_preview(&self) -> Option<&Member> {
        let member = self.selected_member().filter(|member| member.is_failing())?;
        self.log_preview.as_ref().is_none_or(|log| log.member_id != member.id).then_some(member)
    }

    /// The selected member, if its address has not been requested.
    pub fn member_to_look_up(&self) -> Option<&Member> {
        self.selected_member()
            .filter(|member| self.address.as_ref().is_none_or(|it| it.member_id != member.id))
    }

    pub fn on_address(&mut self, ticket: Ticket, answer: engine::Result<Option<IpAddr>>) {
        if let Some(lookup) = self.address.as_mut().filter(|lookup| lookup.ticket == ticket) {
            lookup.answer = Some(answer);
        }
    }

    /// This is `None` until the cloud has answered for this member.
    pub fn address_of(&self, member: &Member) -> Option<&engine::Result<Option<IpAddr>>> {
        self.address.as_ref().filter(|lookup| lookup.member_id == member.id)?.answer.as_ref()
    }

    pub fn needs_timeline(&self) -> bool {
        self.tab == Tab::Timeline && self.timeline.is_none()
    }

    /// Fetches what the open tab lacks. The console calls this once the keys have paused.
    pub fn load(&mut self, effects: &mut EffectQueue) {
        if let Some(member) = self.member_to_preview() {
            self.log_preview = Some(LogPage::open(&self.row, member, effects));
        }
        if let Some(member_id) = self.member_to_look_up().map(|member| member.id.clone()) {
            let ticket = effects
                .push_with_ticket(|ticket| Effect::Address(ticket, Arc::clone(&self.row), member_id.clone()));
            self.address = Some(AddressLookup { member_id, ticket, answer: None });
        }
        if self.needs_timeline() {
            self.timeline =
                Some(ReportPage::open(ReportRequest::GroupTimeline(Arc::clone(&self.row)), effects));
        }
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        if self.tab == Tab::Members {
            let scroll = self.scroll().clone();
            self.members.move_cursor(&self.row.group, &scroll, motion);
        } else {
            self.scroll().scroll_by(motion);
        }
    }

    /// The open tab stays even if it has become empty.
    pub fn tabs(&self) -> Vec<Tab> {
        Tab::iter().filter(|tab| *tab == self.tab || tab.has_content(&self.row)).collect()
    }

    pub fn switch_tab(&mut self, direction: Direction) {
        let mut tabs = self.tabs();
        if matches!(direction, Direction::Backward) {
            tabs.reverse();
        }
        let next = tabs.iter().cycle().skip_while(|tab| **tab != self.tab).nth(1);
        self.tab = next.copied().unwrap_or(Tab::Members);
    }

    /// The scroll position of the open tab.
    pub fn scroll(&self) -> &Scroll {
        let [first, ..] = &self.scrolls;
        self.scrolls.get(self.tab as usize).unwrap_or(first)
    }
}
