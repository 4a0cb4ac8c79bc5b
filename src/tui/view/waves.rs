//! Draws a plan's waves as rows, each with its gates, above its groups.

use std::cmp::Ordering;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::pane::{PaneText, pane, with_scroll_counts};
use super::progress::{self, TABLE_BAR};
use super::spans::joined;
use super::{holder, why};
use crate::fleet::{Phase, RowKey, format_duration};
use crate::journal::{GroupState, GroupStatus, PlanState, PlanStatus};
use crate::plan::{Gate, GateId, exact_duration};
use crate::present::Tone;
use crate::present::row::fraction;
use crate::text::{truncate, truncate_middle};
use crate::tui::app::App;
use crate::tui::plan_list::{DeployPage, is_on_plans_target, present_part};
use crate::tui::scroll::Scroll;
use crate::tui::theme::{ToneStyle, plan_badge};

/// One line of the table.
enum Item<'a> {
    Wave(usize),
    Part(usize, &'a GroupStatus),
}

/// The widths of the columns. One that does not fit is 0.
struct Widths {
    name: usize,
    place: usize,
    bar: usize,
    version: usize,
    all: usize,
}

fn has_wave_rows(plan: &PlanStatus) -> bool {
    plan.waves > 1 || !plan.deploy.is_default()
}

/// The height that shows everything, with the frame and the column titles.
pub fn height(plan: &PlanStatus) -> u16 {
    u16::try_from(plan.parts.len() + if has_wave_rows(plan) { plan.waves } else { 0 } + 3).unwrap_or(u16::MAX)
}

pub fn draw(app: &App, plan: &PlanStatus, page: Option<&DeployPage>, area: Rect, buffer: &mut Buffer) {
    let mut items = Vec::new();
    let mut last_wave = None;
    for (position, part) in plan.parts.iter().enumerate() {
        if has_wave_rows(plan) && last_wave.replace(part.wave) != Some(part.wave) {
            items.push(Item::Wave(part.wave));
        }
        items.push(Item::Part(position, part));
    }
    let selected = page.map_or_else(|| present_part(plan), |page| page.position(plan));
    let cursor =
        items.iter().position(|item| matches!(item, Item::Part(it, _) if *it == selected)).unwrap_or(0);
    let (fallback, height) = (Scroll::default(), usize::from(area.height.saturating_sub(3)));
    let scroll = page.map_or(&fallback, |page| &page.scroll);
    // This keeps a wave's own row visible above its first group.
    scroll.window_around(cursor.saturating_sub(1), items.len(), height);
    let window = scroll.window_around(cursor, items.len(), height);

    let mut out = PaneText::within(area);
    let widths = widths(plan, out.width);
    let titles = [
        ("  STATE", 11),
        ("GROUP", widths.name),
        ("WHERE", widths.place),
        ("HEALTHY", 7),
        ("UPDATED", 7),
        ("", widths.bar),
        ("VERSION", widths.version),
    ];
    out.line(
        titles.into_iter().map(|(title, width)| cell(Tone::Faint.span(title), width)).collect::<Line<'_>>(),
    );
    for item in items.iter().skip(window.start).take(window.len()) {
        out.line(match *item {
            Item::Wave(wave) => wave_line(app, plan, wave),
            Item::Part(position, part) => {
                part_line(app, plan, part, page.is_some() && position == selected, &widths)
            }
        });
    }
    let block = pane(Tone::Strong.span(if has_wave_rows(plan) { "Waves" } else { "Groups" }));
    let line = block.inner(area).rows().nth(1 + cursor.saturating_sub(window.start));
    out.draw_top(with_scroll_counts(block, &window, items.len()), area, buffer);
    if let Some(line) = line.filter(|_| page.is_some()) {
        let width = u16::try_from(12 + widths.name).unwrap_or_default().min(line.width);
        buffer.set_style(Rect { width, ..line }, Style::new().bold().reversed().not_dim());
    }
}

fn widths(plan: &PlanStatus, all: usize) -> Widths {
    let name =
        plan.parts.iter().map(|part| part.resource.name.width()).max().unwrap_or(0).min(all / 4).max(5) + 1;
    let from = |min: usize, width: usize| if all >= min { width } else { 0 };
    Widths {
        name,
        place: from(110, 24),
        bar: from(96, 10),
        version: from(70, if all >= 150 { 32 } else { 16 }),
        all,
    }
}

/// Pads a span to its column, and adds the gap after it.
fn cell(span: Span<'static>, width: usize) -> Span<'static> {
    let text = truncate_middle(&span.content, width);
    let padding = if width == 0 { 0 } else { width + 1 - text.width() };
    Span::styled(text + &" ".repeat(padding), span.style)
}

fn part_line(
    app: &App,
    plan: &PlanStatus,
    part: &GroupStatus,
    is_selected: bool,
    widths: &Widths,
) -> Line<'static> {
    let row = app.table.all().find(&RowKey { source: part.source.clone(), id: part.resource.id.clone() });
    let (symbol, state) = match part.state {
        GroupState::Waiting if plan.state.has_ended() => ('–', "not begun"),
        GroupState::Waiting => ('◌', "waiting"),
        GroupState::Started if plan.has_process => ('▶', "started"),
        GroupState::Started => ('■', "part way"),
        GroupState::Done => ('✔', "done"),
        GroupState::Failed => ('✖', "failed"),
    };
    // A group that has fallen ill since its turn must not look well.
    let tone = row
        .filter(|row| row.needs_attention() && part.state != GroupState::Failed)
        .map_or(part.state.into(), |_| Tone::Warning);
    let state = if is_selected { format!("▸ {state}") } else { format!("{symbol} {state}") };
    let place = row.map_or(part.source.to_string(), |row| format!("{} {}", part.source, row.group.location));
    // The counts are the whole group's, so once the rest of it has begun they say nothing about its canary.
    let is_rest_begun = |it: &GroupStatus| {
        it.resource == part.resource && it.wave > part.wave && it.state != GroupState::Waiting
    };
    let row = row.filter(|_| !plan.parts.iter().any(is_rest_begun));
    let healthy = row.map(|row| {
        let tone = if row.group.counts.unhealthy > Some(0) { Tone::Bad } else { Tone::Plain };
        tone.span(fraction(row, row.group.counts.healthy))
    });
    // Before its turn and after the plan, what a group has updated is about another target.
    let has_begun = part.state != GroupState::Waiting && row.is_some_and(|row| is_on_plans_target(plan, row));
    let begun = row.filter(|_| has_begun);
    let mut line = Line::from(vec![
        cell(tone.span(state), 11),
        cell(if is_selected { tone } else { Tone::Plain }.span(&part.resource.name), widths.name),
        cell(Tone::Faint.span(place), widths.place),
        cell(healthy.unwrap_or_default(), 7),
        cell(Span::raw(begun.map(|row| progress::updated(row)).unwrap_or_default()), 7),
    ]);
    match begun.filter(|row| widths.bar > 0 && progress::is_partway(row)) {
        Some(row) => line.extend(progress::bar(row, widths.bar, TABLE_BAR).into_iter().chain([" ".into()])),
        None => line.push_span(cell(Span::default(), widths.bar)),
    }
    line.push_span(cell(Span::raw(version(plan, part, widths.version)), widths.version));
    let is_canary_of_it = |it: &GroupStatus| it.resource == part.resource && it.wave < part.wave;
    let is_revisit = part.state == GroupState::Waiting && plan.parts.iter().any(is_canary_of_it);
    let room = widths.all.saturating_sub(line.width());
    match (&part.message, row) {
        (Some(message), _) => line.push_span(Tone::Bad.span(truncate(message, room))),
        (None, _) if is_revisit => {}
        (None, Some(row))
            if row.needs_attention()
                || row.error.is_some()
                || row.phase() == Phase::Unknown
                || has_begun && row.phase().is_active() =>
        {
            line.extend(why::line(app, row, room));
        }
        _ => {}
    }
    line
}

fn version(plan: &PlanStatus, part: &GroupStatus, width: usize) -> String {
    let change = plan.changes.iter().find(|change| change.group == part.resource.id);
    let to =
        change.map(|change| change.to.label.as_str()).or(part.to.as_deref().map(holder::short_reference));
    let Some(to) = to else { return String::new() };
    let whole = change.and_then(|change| change.from.as_ref()).map(|from| format!("{} → {to}", from.label));
    whole.filter(|whole| whole.width() <= width).unwrap_or_else(|| format!("→ {to}"))
}

fn wave_line(app: &App, plan: &PlanStatus, wave: usize) -> Line<'static> {
    let mut parts = plan.parts.iter().filter(|part| part.wave == wave);
    let name = if parts.any(|part| part.is_canary) {
        format!("Wave {wave}, canary")
    } else {
        format!("Wave {wave}")
    };
    let options = &plan.deploy;
    let gates = [
        options.bake.map(|bake| (Gate::Bake, format!("bake {}", exact_duration(bake)))),
        options.verify.as_ref().map(|_| (Gate::Verify, "verify".into())),
        (options.hold && wave < plan.waves).then(|| (Gate::Hold, "hold".into())),
    ];
    let tone = if wave <= plan.wave { Tone::Strong } else { Tone::Faint };
    let name = vec![tone.span(name)];
    if matches!(plan.state, PlanState::Failed | PlanState::Stopped) && wave >= plan.wave {
        let end = (wave == plan.wave).then(|| plan_badge(plan.state));
        return joined([name, end.into_iter().collect()], "   ");
    }
    let describe = |(gate, name)| vec![describe_gate(app, plan, GateId { wave, gate }, name)];
    joined([name].into_iter().chain(gates.into_iter().flatten().map(describe)), "   ")
}

/// A gate gets a check mark only if the plan is known to have got past it.
fn describe_gate(app: &App, plan: &PlanStatus, id: GateId, name: String) -> Span<'static> {
    let order = match plan.gate {
        _ if plan.state == PlanState::Done => Ordering::Less,
        Some(present) => id.cmp(&present),
        None if id.wave < plan.wave => Ordering::Less,
        None => Ordering::Greater,
    };
    match (order, plan.bake) {
        (Ordering::Less, _) => Tone::Good.span(format!("✔ {name}")),
        (Ordering::Greater, _) => Tone::Faint.span(format!("◌ {name}")),
        _ if plan.state == PlanState::Interrupted => Tone::Warning.span(format!("■ {name}")),
        (Ordering::Equal, Some(bake)) if id.gate == Gate::Bake => {
            Tone::Busy.bold(format!("◔ {name}, {} left", format_duration(bake.left_at(app.now.wall))))
        }
        (Ordering::Equal, _) if id.gate == Gate::Hold => Tone::Warning.bold(format!("‖ {name}")),
        (Ordering::Equal, _) => Tone::Busy.bold(format!("▶ {name}")),
    }
}
