//! Orders a plan for a small screen: what refuses it, what it does and its warnings, and only then the rest.

use super::{Detail, groups, is_only_a_refusal, overview, violations};
use crate::plan::Plan;
use crate::present::{Arrow, Block, Blocks};

/// With more groups, a line for each would push some names off the screen, so the list of names comes first.
const MAX_GROUPS_BEFORE_ACCOUNTS: usize = 8;

pub fn review(plan: &Plan, detail: Detail, arrow: Arrow) -> Blocks {
    if is_only_a_refusal(plan) {
        return violations(plan);
    }
    let mut body: Vec<_> = overview(plan).into_iter().collect();
    let first_account = body.iter().position(|block| matches!(block, Block::Heading(_)));
    let is_short = plan.group_plans.len() <= MAX_GROUPS_BEFORE_ACCOUNTS && detail == Detail::Compact;
    let accounts = body.split_off(first_account.filter(|_| is_short).unwrap_or(body.len()));
    let mut blocks: Blocks = body.into_iter().collect();
    blocks.section(groups(plan, detail, arrow));
    blocks.section(accounts.into_iter().collect());

    let has_label =
        |block: &Block, wanted: &str| matches!(block, Block::Field { label, .. } if label == wanted);
    let (warnings, mut rest): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|it| has_label(it, "warning"));
    let after_impact = rest.iter().position(|block| has_label(block, "impact")).map_or(0, |index| index + 1);
    rest.splice(after_impact..after_impact, warnings);
    violations(plan).into_iter().chain(rest).collect()
}
