//! The JSON for sources, groups, members, rollouts and findings.

use jiff::Timestamp;
use serde::Serialize;

use crate::fleet::{
    Batch, Certainty, CloudName, Counts, Family, Finding, GroupKind, Health, Hold, Member, Node, Owner,
    Phase, ResourceId, Rollout, RolloutState, Row, SourceName, Tags, Unverified, UpdateStatus,
};
use crate::present::fleet::source_error;
use crate::text::Text;
use crate::watch::SourceStatus;

#[derive(Serialize)]
pub struct SourceJson<'a> {
    name: &'a SourceName,
    cloud: CloudName,
    ok: bool,
    error: Option<Text>,
    notes: &'a [Text],
}

impl<'a> SourceJson<'a> {
    pub fn new(source: &'a SourceStatus) -> Self {
        let (name, cloud, notes) = (&source.name, source.cloud, &source.notes);
        Self { name, cloud, ok: source.is_complete(), error: source_error(source), notes }
    }
}

#[derive(Serialize)]
pub struct GroupJson<'a> {
    id: &'a ResourceId,
    name: &'a Text,
    source: &'a SourceName,
    cloud: CloudName,
    kind: GroupKind,
    account: &'a Text,
    location: &'a Text,
    parent: Option<&'a ResourceId>,
    owner: Option<&'a Owner>,
    tags: &'a Tags,
    phase: Phase,
    hold: Option<Hold>,
    unverified: Vec<Unverified>,
    label: Option<&'a Text>,
    target: Option<&'a Text>,
    previous_target: Option<&'a Text>,
    progress: Option<f64>,
    batch: Option<Batch>,
    desired: Option<u32>,
    members: Counts,
    observed_at: Option<Timestamp>,
    last_progress_at: Option<Timestamp>,
    error: Option<&'a Text>,
    cluster_error: Option<&'a Text>,
    findings: Vec<FindingJson>,
}

impl<'a> GroupJson<'a> {
    pub fn new(row: &'a Row) -> Self {
        let group = &row.group;
        Self {
            id: &group.id,
            name: &group.name,
            source: &row.source,
            cloud: group.cloud,
            kind: group.kind,
            account: &group.account,
            location: &group.location,
            parent: group.parent.as_ref().map(|parent| &parent.id),
            owner: group.owner.as_ref(),
            tags: &group.tags,
            phase: row.phase(),
            hold: row.hold,
            unverified: row.unverified(),
            label: group.label.as_ref(),
            target: group.target.as_ref().map(|target| &target.reference),
            previous_target: group.previous.as_ref().map(|target| &target.reference),
            progress: group.progress(),
            batch: row.batch(),
            desired: group.desired,
            members: group.counts,
            observed_at: row.observed_at.map(whole_seconds),
            last_progress_at: row.last_progress_at.map(whole_seconds),
            error: row.error.as_ref(),
            cluster_error: group.cluster_error(),
            findings: row.findings().iter().map(FindingJson::new).collect(),
        }
    }
}

/// Drops the fraction of a second, which `jq`'s `fromdate` rejects.
pub fn whole_seconds(at: Timestamp) -> Timestamp {
    Timestamp::from_second(at.as_second()).unwrap_or(at)
}

#[derive(Serialize)]
pub struct FindingJson {
    id: &'static str,
    family: Option<Family>,
    likely: bool,
    summary: Text,
    evidence: Vec<Text>,
    remedy: Text,
    kubectl: Vec<Text>,
    meaning: &'static str,
    check: Option<&'static str>,
    avoid: &'static str,
}

impl FindingJson {
    pub fn new(finding: &Finding) -> Self {
        Self {
            id: finding.kind.id,
            family: finding.family(),
            likely: finding.certainty == Certainty::Likely,
            summary: finding.summary.clone(),
            evidence: finding.evidence.clone(),
            remedy: match finding.commands.first() {
                Some(command) => format!("{} Start with `{command}`.", finding.next_step()).into(),
                None => finding.next_step().into(),
            },
            kubectl: finding.commands.clone(),
            meaning: finding.kind.meaning,
            check: finding.check,
            avoid: finding.kind.avoid,
        }
    }
}

#[derive(Serialize)]
pub struct MemberJson<'a> {
    id: &'a Text,
    name: &'a Text,
    zone: Option<&'a Text>,
    version: Option<&'a Text>,
    #[serde(rename = "standing")]
    update_status: UpdateStatus,
    health: Health,
    action: Option<&'a Text>,
    protected: bool,
    error: Option<&'a Text>,
    created_at: Option<Timestamp>,
    node: Option<&'a Node>,
}

impl<'a> MemberJson<'a> {
    pub fn new(member: &'a Member) -> Self {
        Self {
            id: &member.id,
            name: &member.name,
            zone: member.zone.as_ref(),
            version: member.version.as_ref(),
            update_status: member.update_status,
            health: member.health,
            action: member.action.as_ref(),
            protected: member.protected,
            error: member.error.as_ref(),
            created_at: member.created_at.map(whole_seconds),
            node: member.node.as_deref(),
        }
    }
}

#[derive(Serialize)]
pub struct RolloutJson<'a> {
    id: &'a Text,
    state: RolloutState,
    started_at: Option<Timestamp>,
    started_by: Option<&'a Text>,
    message: Option<&'a Text>,
}

impl<'a> RolloutJson<'a> {
    pub fn new(rollout: &'a Rollout) -> Self {
        Self {
            id: &rollout.id,
            state: rollout.state,
            started_at: rollout.started_at.map(whole_seconds),
            started_by: rollout.started_by.as_ref(),
            message: rollout.message.as_ref(),
        }
    }
}
