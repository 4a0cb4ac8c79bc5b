//! Lays out a finding in two parts, so that a small pane can show every finding's fix before any detail.

use super::{Block, Blocks, Tone};
use crate::fleet::Finding;

/// What is wrong, and the next step.
pub fn summary(finding: &Finding) -> Blocks {
    let mut blocks = Blocks::default();
    blocks.paragraph(Tone::Strong, &finding.summary);
    blocks.push(fix(finding));
    blocks.verbatim("run", Tone::Key, &finding.commands);
    blocks
}

pub(super) fn fix(finding: &Finding) -> Block {
    match &finding.fix {
        Some(fix) => Block::Fix(fix.summary.to_string()),
        None => Block::ManualFix(finding.kind.remediation.to_owned()),
    }
}

/// The evidence, without a cloud's message that the summary already quotes.
pub fn evidence(finding: &Finding) -> Blocks {
    let is_quoted =
        |line: &str| line.strip_prefix("message: ").is_some_and(|it| finding.summary.contains(it));
    let mut blocks = Blocks::default();
    blocks.field("evidence", Tone::Plain, finding.evidence.iter().filter(|line| !is_quoted(line)));
    blocks
}

/// The evidence, what it means, what not to do, and the finding's id.
pub fn detail(finding: &Finding) -> Blocks {
    let kind = finding.kind;
    let mut blocks = evidence(finding);
    blocks.field("meaning", Tone::Plain, [kind.meaning]);
    blocks.field("check", Tone::Plain, finding.check);
    // Without a fix, the summary has already shown this text.
    if finding.fix.is_some() {
        blocks.field("options", Tone::Plain, [kind.remediation]);
    }
    if !kind.avoid.is_empty() {
        blocks.field("avoid", Tone::Warning, [kind.avoid]);
    }
    blocks.field("finding", Tone::Faint, [kind.id]);
    blocks
}

/// The summary and the id, for a list that has one line for each finding.
pub fn one_line(finding: &Finding) -> String {
    format!("{} [{}]", finding.summary, finding.kind.id)
}
