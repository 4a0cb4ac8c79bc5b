//! The console's pages, and the state that each keeps while it is open.

use tui_input::Input;

use super::explain_page::ExplainPage;
use super::group_page::GroupPage;
use super::log_page::LogPage;
use super::plan_list::{DeployPage, PlansPage};
use super::report_page::ReportPage;
use super::scroll::Scroll;
use crate::engine;
use crate::fleet::RowKey;
use crate::journal::JournalTail;
use crate::plan::PlanId;

/// A page that is open on top of the fleet table.
pub enum Page {
    Group(Box<GroupPage>),
    Log(Box<LogPage>),
    /// The cursor is a key, so that it stays on its group when panes are added or removed.
    Wall(Option<RowKey>, Scroll),
    Explain(ExplainPage, Scroll),
    Plans(PlansPage),
    Deploy(DeployPage),
    /// The entries of one plan or of all. They are `None` until the journal has been read.
    Journal(Option<PlanId>, Option<engine::Result<JournalTail>>, Scroll),
    Report(ReportPage),
    Sources(Scroll),
    Help(Input, Scroll),
}
