//! Compares a group's previous image or template with its current one.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::pane::PaneText;
use crate::fleet::{Row, TargetDiff};
use crate::present::row::transition;
use crate::present::{Arrow, Tone};
use crate::tui::theme::ToneStyle;

/// A shorter path is easy to compare as it is.
const MIN_ELIDED_LENGTH: usize = 30;

pub fn write(out: &mut PaneText, row: &Row, TargetDiff { old, new }: &TargetDiff) {
    if old.is_empty() || row.group.previous.is_none() {
        out.text(Tone::Faint, "No instance is known to run an earlier version. The current version:");
        for line in new {
            out.prefixed("  ".into(), Tone::Plain, line);
        }
        return;
    }
    out.text(Tone::Strong, transition(row, Arrow::Unicode));
    let mut unchanged = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, old, new) {
        let (tag, removed, added) = operation.as_tag_tuple();
        let (removed, added) = (old.get(removed).unwrap_or_default(), new.get(added).unwrap_or_default());
        if tag == DiffTag::Equal {
            unchanged.extend(added);
            continue;
        }
        for (sign, tone, lines, others) in
            [("- ", Tone::Bad, removed, added), ("+ ", Tone::Good, added, removed)]
        {
            for (index, line) in lines.iter().enumerate() {
                let shortened = others.get(index).and_then(|other| without_shared_path(line, other));
                out.prefixed(tone.span(sign), tone, shortened.as_deref().unwrap_or(line));
            }
        }
    }
    out.gap();
    for line in unchanged {
        out.prefixed("  ".into(), Tone::Faint, line);
    }
}

/// Replaces the long start that two ids share with `…`, so that their difference stands out.
fn without_shared_path(line: &str, other: &str) -> Option<String> {
    let (label, path) = line.split_once(": ").map_or((None, line), |(label, path)| (Some(label), path));
    let other = label.map_or(Some(other), |label| other.strip_prefix(label)?.strip_prefix(": "))?;
    let shared = path.split('/').zip(other.split('/')).take_while(|(ours, theirs)| ours == theirs).count();
    // The last shared part says what the differing one is, as in `versions/1.42.0`.
    let rest = path.split('/').skip(shared.saturating_sub(1)).collect::<Vec<_>>().join("/");
    let label = label.map(|label| format!("{label}: ")).unwrap_or_default();
    (path.len() - rest.len() >= MIN_ELIDED_LENGTH).then(|| format!("{label}…/{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_shared_path_is_left_out() {
        let id = |version| format!("image: /subscriptions/0000/galleries/main/images/web/versions/{version}");
        assert_eq!(without_shared_path(&id("1.1"), &id("1.2")).unwrap(), "image: …/versions/1.1");
        assert_eq!(without_shared_path("image: a/b/1", "image: a/b/2"), None);
        assert_eq!(without_shared_path(&id("1.1"), "size: D2s"), None);
    }
}
