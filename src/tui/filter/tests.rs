use std::sync::Arc;

use super::*;
use crate::config::Config;
use crate::fleet::sample::{group, row};
use crate::fleet::{Group, ResourceId, Tags};
use crate::tui::row_index::RowIndex;

/// Returns the names that match, and the note. `ledger` is marked.
fn apply(text: &str) -> Result<(String, Option<String>), String> {
    let fleet = [
        ("api-a", "TT", "platform"),
        ("ingest", "XT", "data"),
        ("ledger", "TT", "payments"),
        ("old-api-b", "TT", "payments-legacy"),
        ("refunds", "To", "payments"),
    ];
    let rows = fleet.map(|(name, members, team)| {
        let tags = Tags::from_iter([("team", team), ("aws:stack", name)]);
        Arc::new(row(Group { id: ResourceId::new(name), name: name.into(), tags, ..group(members) }))
    });
    let mut index = RowIndex::default();
    index.apply(&rows);
    let views = Config::parse("[view.pay]\ntags = { team = 'pay*' }\nnames = ['*r*']").unwrap().console.views;
    let mut filter = RowFilter::parse(text, index.entries(), &views)?;
    let shown = index.entries().iter().filter(|it| filter.matches(it, || it.fields.name == "ledger"));
    let names: Vec<_> = shown.map(|indexed| indexed.fields.name.as_str()).collect();
    Ok((names.join(" "), filter.note().map(str::to_owned)))
}

#[test]
fn a_team_finds_its_groups_by_tag_glob_alternative_view_or_mark() {
    let cases = [
        ("tag:team=payments", "ledger refunds"),
        ("tag:TEAM=pay* !old", "ledger refunds"),
        ("tag:team=data,platform", "api-a ingest"),
        ("tag:team=data|aws:stack=ledger", "ingest ledger"),
        ("!tag:team", ""),
        ("ledger,refunds", "ledger refunds"),
        ("ledger|refunds", "ledger refunds"),
        ("api", "api-a old-api-b"),
        ("api-*", "api-a"),
        ("phase:degraded|pending", "ingest refunds"),
        ("phase:degraded|name:ledger", "ingest ledger"),
        ("view:pay", "ledger refunds"),
        ("is:marked", "ledger"),
        ("view:pay !is:marked", "refunds"),
        ("kind:set location:west* ledger, phase: tag:team=", "ledger"),
    ];
    for (text, names) in cases {
        assert_eq!(apply(text), Ok((names.into(), None)), "{text}");
    }
}

#[test]
fn a_near_miss_never_passes_silently() {
    let noted = |text| apply(text).map(|(names, note)| format!("{names} ({})", note.unwrap())).unwrap();
    assert_eq!(noted("inst"), "ingest (fuzzy match: no name contains inst)");
    assert!(noted("tag:team=paymnts").starts_with(" (no group has team=paymnts; team is payments,"));
    assert!(noted("tag:taem=payments").starts_with(" (no group has the tag taem; there are team,"));
    for (text, suggestion) in [
        ("region:eu-west-1", "location:"),
        ("phase:faild", "failed"),
        ("phase:failed,staled", "stalled"),
        ("pahse:failed", "phase:"),
        ("label:team=data", "tag:"),
        ("team=payments", "tag:team=payments"),
        ("kind:node-pol", "node-pool"),
        ("view:pya", "pay"),
        ("is:selected", "is:marked"),
    ] {
        let error = apply(text).unwrap_err();
        assert!(error.ends_with(&format!("did you mean {suggestion}?")), "{text}: {error}");
    }
}
