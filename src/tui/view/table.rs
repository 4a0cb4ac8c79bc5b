//! Draws the fleet table. The reason is shown at every width, and a wider terminal gets more columns.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Table, Widget};
use unicode_width::UnicodeWidthStr;

use super::pane::with_scroll_counts;
use super::progress::{self, TABLE_BAR};
use super::why;
use crate::fleet::{Freshness, Phase, ago, elapsed, format_duration};
use crate::present::Tone;
use crate::present::row::fraction;
use crate::text::truncate_middle;
use crate::tui::app::App;
use crate::tui::row_index::IndexedRow;
use crate::tui::sort::{Nesting, SortKey};
use crate::tui::theme::{ToneStyle, row_badge};

const MIN_NAME_WIDTH: usize = 12;
const MAX_NAME_WIDTH: usize = 48;

/// The columns, in display order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    Marks,
    Phase,
    Name,
    Source,
    Location,
    Healthy,
    OnTarget,
    Progress,
    LastProgress,
    Age,
    Target,
    Why,
}

impl Column {
    fn title(self) -> (&'static str, Option<SortKey>) {
        match self {
            Self::Marks => ("", None),
            Self::Phase => ("PHASE", Some(SortKey::Phase)),
            Self::Name => ("GROUP", Some(SortKey::Name)),
            Self::Source => ("SOURCE", Some(SortKey::Source)),
            Self::Location => ("LOCATION", None),
            Self::Progress => ("", None),
            Self::OnTarget => ("UPDATED", Some(SortKey::Progress)),
            Self::Healthy => ("HEALTHY", Some(SortKey::Healthy)),
            Self::LastProgress => ("LAST CHANGE", Some(SortKey::LastProgress)),
            Self::Age => ("AGE", None),
            Self::Target => ("VERSION", None),
            Self::Why => (" WHY", None),
        }
    }

    fn is_numeric(self) -> bool {
        matches!(self, Self::OnTarget | Self::Healthy | Self::LastProgress | Self::Age)
    }
}

/// Chooses the columns and their widths. Each is added, in order of priority, only if that leaves the reason the
/// width beside it. The reason gets whatever remains.
fn columns(app: &App, width: usize) -> Vec<(Column, usize)> {
    let source =
        app.fleet.sources.iter().map(|source| source.name.as_str().width()).max().unwrap_or_default();
    let name = app.table.all().max_name_width.min(MAX_NAME_WIDTH).min(width / 4).max(MIN_NAME_WIDTH);
    let mut by_priority = [
        (Column::Marks, 2, 0),
        (Column::Phase, if width >= 100 { 11 } else { 10 }, 0),
        (Column::Name, name, 0),
        (Column::Healthy, 7, 16),
        (Column::OnTarget, 7, 34),
        (Column::Source, (source + 1).clamp(7, 16), 46),
        (Column::Progress, 10, 50),
        (Column::Target, if width >= 220 { 40 } else { 22 }, 56),
        (Column::Location, 14, 72),
        (Column::LastProgress, 12, 80),
        (Column::Age, 5, 80),
    ];
    // The order would make no sense without the column that gives it.
    for (column, needed, reserved) in &mut by_priority {
        if column.title().1 == Some(app.table.all().sort().key) {
            (*needed, *reserved) = ((*needed).max(column.title().0.len() + 1), 0);
        }
    }
    by_priority.sort_by_key(|(.., reserved)| *reserved);
    let mut spare = width;
    let mut columns = Vec::new();
    for (column, needed, reserved) in by_priority {
        if spare <= needed + reserved + 1 {
            break;
        }
        spare -= needed + 1;
        columns.push((column, needed));
    }
    columns.sort();
    columns.push((Column::Why, spare));
    columns
}

pub fn draw(app: &App, block: Block<'static>, area: Rect, buffer: &mut Buffer) {
    let (table, inner) = (&app.table, block.inner(area));
    let rows_area = Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner };
    app.rows_area.set(rows_area);
    let window = table.scroll.window_around(table.cursor(), table.shown_count(), rows_area.height.into());
    let columns = columns(app, inner.width.into());
    let aligned =
        |column: Column, line: Line<'static>| if column.is_numeric() { line.right_aligned() } else { line };

    let titles = columns.iter().map(|&(column, _)| {
        let title = match column.title() {
            (title, key) if key != Some(table.all().sort().key) => Tone::Faint.span(title),
            (title, _) => {
                Tone::Strong.span(format!("{title}{}", if table.all().sort().reversed { '↑' } else { '↓' }))
            }
        };
        aligned(column, title.into())
    });
    let rows = window.clone().zip(table.shown(window.clone())).map(|(position, (indexed, nesting))| {
        let cells = columns
            .iter()
            .map(|&(column, width)| aligned(column, cell(app, indexed, nesting, position, column, width)));
        let is_stale = indexed.row.freshness == Freshness::Stale;
        widgets::Row::new(cells).style(if is_stale {
            Tone::Faint.style().italic()
        } else {
            Tone::Plain.style()
        })
    });
    let widths =
        columns.iter().map(|(_, width)| Constraint::Length(u16::try_from(*width).unwrap_or_default()));
    Table::new(rows, widths)
        .header(widgets::Row::new(titles))
        .block(with_scroll_counts(block, &window, table.shown_count()))
        .render(area, buffer);

    // The highlight ends before the bar, which would look inverted in reverse video.
    let named =
        columns.iter().take_while(|(column, _)| *column < Column::Healthy).map(|(_, width)| width + 1);
    let width = u16::try_from(named.sum::<usize>().saturating_sub(1)).unwrap_or_default();
    if let Some((row, line)) =
        table.selected().zip(rows_area.rows().nth(table.cursor().saturating_sub(window.start)))
    {
        let style = Style::reset().patch(Tone::from(&**row).style()).bold().reversed();
        buffer.set_style(Rect { width, ..line }, style);
    }
}

fn cell(
    app: &App,
    indexed: &IndexedRow,
    nesting: Nesting,
    position: usize,
    column: Column,
    width: usize,
) -> Line<'static> {
    let (row, group, now) = (&*indexed.row, &indexed.row.group, app.now.wall);
    let tone = if row.phase() == Phase::Settled { Tone::Faint } else { Tone::Plain };
    let span = match column {
        Column::Marks => {
            let cursor = if position == app.table.cursor() { '▸' } else { ' ' };
            let mark = if app.table.is_marked(row) { '•' } else { ' ' };
            Tone::Key.span(format!("{cursor}{mark}"))
        }
        Column::Phase => row_badge(row),
        Column::Name => return name(app, indexed, nesting, width),
        Column::Source => Tone::Faint.span(truncate_middle(row.source.as_str(), width)),
        Column::Location => Tone::Faint.span(truncate_middle(&group.location, width)),
        Column::Progress if progress::is_partway(row) => return progress::bar(row, width, TABLE_BAR).into(),
        Column::Progress => "".into(),
        Column::OnTarget => tone.span(progress::updated(row)),
        Column::Healthy if group.counts.unhealthy > Some(0) => {
            Tone::Bad.bold(fraction(row, group.counts.healthy))
        }
        Column::Healthy => tone.span(fraction(row, group.counts.healthy)),
        Column::LastProgress => tone.span(row.last_progress_at.map(|at| ago(at, now)).unwrap_or_default()),
        Column::Age => {
            let age = row.observed_at.map_or("never".into(), |at| format_duration(elapsed(at, now)));
            if row.error.is_some() { Tone::Bad.span(age + "!") } else { Tone::Faint.span(age) }
        }
        Column::Target => tone.span(progress::fitted_transition(row, width)),
        Column::Why => {
            return [vec![" ".into()], why::line(app, row, width.saturating_sub(1)).spans].concat().into();
        }
    };
    span.into()
}

fn name(app: &App, indexed: &IndexedRow, nesting: Nesting, width: usize) -> Line<'static> {
    let (row, name) = (&indexed.row, &indexed.row.group.name);
    // The qualifier is all that tells two such rows apart, so it gets at least half of the column.
    let room = width.saturating_sub(name.width() + 1).max(width / 2);
    let suffix =
        indexed.qualifier.as_ref().map(|it| format!(" {}", truncate_middle(it, room))).unwrap_or_default();
    let width = width.saturating_sub(suffix.width());
    let prefix = match (nesting, &row.group.parent) {
        (Nesting::Child, _) => "├ ".into(),
        (Nesting::LastChild, _) => "└ ".into(),
        (Nesting::Top, Some(cluster)) if width > name.width() + 4 => {
            truncate_middle(&cluster.name, width - name.width() - 1) + "/"
        }
        (Nesting::Top, _) => String::new(),
    };
    let tone = if app.table.is_marked(row) {
        Tone::Key
    } else if row.needs_attention() {
        Tone::Strong
    } else {
        Tone::Plain
    };
    let name = tone.span(truncate_middle(name, width.saturating_sub(prefix.width())));
    Line::from(vec![Tone::Faint.span(prefix), name, Tone::Faint.span(suffix)])
}
