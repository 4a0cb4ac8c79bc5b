//! Describes the selected instance, with the end of its boot log if it is failing.

use super::drains;
use super::pane::PaneText;
use crate::fleet::{BootLog, Health, Member, ago};
use crate::present::Tone;
use crate::text::truncate;
use crate::tui::app::App;
use crate::tui::group_page::GroupPage;
use crate::tui::theme::ToneStyle;

/// `height` is the room for all of it. The boot log gets what the rest leaves.
pub fn write(out: &mut PaneText, app: &App, page: &GroupPage, member: &Member, height: u16) {
    if let Some(error) = &member.error {
        out.text(Tone::Bad, error);
    }
    let facts = [
        Some(if member.health == Health::Unknown {
            "health unknown".into()
        } else {
            member.health.to_string()
        }),
        member.version.as_ref().map(|version| format!("runs {version}")),
        member.action.as_ref().map(ToString::to_string),
        member.protected.then(|| "protected from rolls".into()),
        member.drained.then(|| "drained from its load balancer".into()),
        page.address_of(member).map(|answer| match answer {
            Ok(Some(address)) => address.to_string(),
            Ok(None) => "no address reported".into(),
            Err(why) => format!("address unknown ({why})"),
        }),
        member.zone.as_ref().map(|zone| format!("zone {zone}")),
        member.created_at.map(|at| format!("created {}", ago(at, app.now.wall))),
        (member.id != member.name).then(|| format!("id {}", member.id)),
    ];
    out.parts(facts.into_iter().flatten().map(|fact| vec![fact.into()]), " · ");
    drains::write_member(out, &page.row.group, member);
    let Some(preview) = page.log_preview.as_ref().filter(|preview| preview.member_id == member.id) else {
        return;
    };
    match (&preview.log, &preview.error) {
        (Some(log), _) => write_log(out, log, height),
        (None, Some(error)) if out.height() + 3 < height => out.text(Tone::Faint, error),
        (None, _) => {}
    }
}

/// The lines that show a problem come first, and the end of the log fills the rest.
fn write_log(out: &mut PaneText, log: &BootLog, height: u16) {
    if height.saturating_sub(out.height()) > 6 {
        out.gap();
        out.line(Tone::Strong.span("Boot log"));
    }
    let room = usize::from(height.saturating_sub(out.height()));
    let mut numbers: Vec<_> = log.highlights.iter().map(|highlight| highlight.line).take(room).collect();
    let problems = numbers.clone();
    let last = (log.first_line..log.first_line + log.lines.len()).rev();
    numbers.extend(last.filter(|number| !problems.contains(number)).take(room - problems.len()));
    numbers.sort_unstable();
    for number in numbers {
        let Some(text) = number.checked_sub(log.first_line).and_then(|index| log.lines.get(index)) else {
            continue;
        };
        let (mark, tone) = if problems.contains(&number) { ('✖', Tone::Bad) } else { (' ', Tone::Faint) };
        out.line(tone.span(truncate(&format!("{mark} {text}"), out.width)));
    }
}
