//! A page for what a read-only command would print: a timeline, the handover note, or the checks of `doctor`.

use std::sync::Arc;
use std::time::Duration;

use super::event::{Effect, EffectQueue, Ticket};
use super::scroll::Scroll;
use crate::engine::{self, Timeline, TimelineRequest};
use crate::fleet::Row;
use crate::present::Blocks;
use crate::present::markdown::{self, Paragraph};

/// How far back a report can go. It opens on the first.
pub const PERIODS: [Duration; 3] =
    [Duration::from_hours(24), Duration::from_hours(7 * 24), Duration::from_hours(30 * 24)];

pub fn describe_period(period: Duration) -> String {
    match period.as_secs() / PERIODS[0].as_secs() {
        1 => "last 24 hours".into(),
        days => format!("last {days} days"),
    }
}

#[derive(Clone, Debug)]
pub enum ReportRequest {
    Timeline(TimelineRequest),
    /// The last day of one group.
    GroupTimeline(Arc<Row>),
    Handover(Duration),
    Doctor,
}

#[derive(Debug)]
pub enum Report {
    Timeline(Timeline),
    /// The source is for copying, and the paragraphs are for drawing.
    Markdown {
        source: String,
        paragraphs: Vec<Paragraph>,
    },
    Blocks(Blocks),
}

impl Report {
    pub fn markdown(source: String) -> Self {
        Self::Markdown { paragraphs: markdown::paragraphs(&source), source }
    }
}

pub struct ReportPage {
    pub request: ReportRequest,
    /// The last answer. It stays on the screen while the next is fetched.
    pub report: Option<engine::Result<Report>>,
    pending: Option<Ticket>,
    pub scroll: Scroll,
}

impl ReportPage {
    pub fn open(request: ReportRequest, effects: &mut EffectQueue) -> Self {
        let mut page = Self { request, report: None, pending: None, scroll: Scroll::default() };
        page.load(effects);
        page
    }

    /// Does nothing while a request is pending, so that a held key cannot use up the request budget.
    pub fn load(&mut self, effects: &mut EffectQueue) {
        if self.pending.is_none() {
            self.pending =
                Some(effects.push_with_ticket(|ticket| Effect::Report(ticket, self.request.clone())));
        }
    }

    /// How far back it goes, where that can be changed. A plan's timeline always begins with the plan.
    pub fn period(&self) -> Option<Duration> {
        match &self.request {
            ReportRequest::Timeline(request) if request.plan.is_none() => request.since.or(Some(PERIODS[0])),
            ReportRequest::Handover(period) => Some(*period),
            _ => None,
        }
    }

    pub fn longer_period(&self) -> Option<Duration> {
        let period = self.period()?;
        PERIODS.into_iter().find(|longer| *longer > period)
    }

    pub fn lengthen(&mut self, effects: &mut EffectQueue) {
        match (self.longer_period(), &mut self.request) {
            (Some(longer), ReportRequest::Timeline(request)) => request.since = Some(longer),
            (Some(longer), ReportRequest::Handover(period)) => *period = longer,
            _ => return,
        }
        (self.report, self.pending) = (None, None);
        self.load(effects);
    }

    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.pending == Some(ticket)
    }

    pub fn on_report(&mut self, report: engine::Result<Report>) {
        (self.report, self.pending) = (Some(report), None);
    }

    pub fn timeline(&self) -> Option<&Timeline> {
        if let Some(Ok(Report::Timeline(timeline))) = &self.report { Some(timeline) } else { None }
    }
}
