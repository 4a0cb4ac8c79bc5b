//! Recognising Google's errors in pasted text, and checking them against a fresh read.

use regex::Regex;

use super::api::if_found;
use super::client::Gcp;
use super::ids::{GroupId, TemplateId, is_number};
use super::read::Extras;
use super::{kinds, templates};
use crate::clouds::{Inspection, Lead, Mention, Pasted};
use crate::fleet::{Finding, FindingKind, Group, History, Remedy, Text, counted};
use crate::http::Result;

const TEMPLATE: &str = "instance template";
const GROUP: &str = "instance group";
const HOLDER: &str = "holder";
const ZONE: &str = "zone";
pub const OPERATION: &str = "operation";
pub const CLUSTER: &str = "cluster";
pub const POOL: &str = "node pool";

// The text has lost its white space, so only punctuation can show where a name ends.
const TEMPLATE_PATH: &str = r#"instance_templateresource['"]([^'"]+)['"]"#;
const HOLDER_PATH: &str = r#"isalreadybeingusedby['"]([^'"]+)['"]"#;
const GROUP_PATH: &str =
    r#"(projects/[\w.:*-]+/(?:zones|regions)/[\w*-]+/instanceGroupManagers/[a-z0-9*-]+)['":,\]?)]"#;

pub fn recognise(error: &Pasted) -> Option<Lead> {
    let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| error.says(phrase));
    let group = (GROUP, GROUP_PATH);
    let (kind, summary, patterns): (&FindingKind, _, &[_]) = if error.says("instance_template resource")
        && error.says("is already being used by")
    {
        let summary = "An instance template could not be deleted, because something still uses it.";
        (&kinds::TEMPLATE_IN_USE, summary, &[(TEMPLATE, TEMPLATE_PATH), (HOLDER, HOLDER_PATH)])
    } else if says_any(&[
        "ZONE_RESOURCE_POOL_EXHAUSTED",
        "does not have enough resources available to fulfill",
    ]) {
        let zone = (ZONE, r#"Thezone['"](?:projects/[^/'"]+/zones/)?([\w-]+)['"]"#);
        (
            &kinds::ZONE_STOCKOUT,
            "VMs could not be created, because the zone is out of capacity.",
            &[group, zone],
        )
    } else if error.says("either 0 or at least equal to the number of zones") {
        let summary = "A regional group's fixed maxSurge and maxUnavailable must be 0, or at least its number of zones.";
        (&kinds::POLICY_REJECTED, summary, &[group])
    } else if error.says("maxSurge must be equal to 0 when replacement method") {
        (&kinds::POLICY_REJECTED, "With the replacement method RECREATE, maxSurge must be 0.", &[group])
    } else if error.says("Percent updatePolicy") && error.says("at least 10") {
        (
            &kinds::POLICY_REJECTED,
            "A percentage for maxSurge or maxUnavailable needs at least 10 VMs.",
            &[group],
        )
    } else if error.says("Update policy type was set to OPPORTUNISTIC") {
        (
            &kinds::SAVED_NOT_ROLLING,
            "Setting the template also switched the policy to OPPORTUNISTIC.",
            &[group],
        )
    } else if error.says("timeout while waiting for state")
        && says_any(&["instance_group_manager", "InstanceGroupManager", "instance group manager"])
    {
        (&kinds::BROKEN_GROUP, "The deploy gave up waiting for an instance group to become stable.", &[group])
    } else if error.says("Cluster is running incompatible operation")
        || error.says("Operation operation-")
            && error.says("is currently")
            && error.says("Please wait and try again")
    {
        let operation = (OPERATION, r"(operation-\d+(?:-[0-9a-f]{4,12})+)");
        let cluster = (CLUSTER, r"iscurrently[a-z]*?cluster([a-z0-9*-]+)\.");
        (
            &kinds::POOL_OPERATION,
            "GKE refused a change, because another operation is running on the cluster.",
            &[operation, cluster],
        )
    } else if says_any(&["GKE node pool", "GKE NodePool"]) && error.says("last state: 'RUNNING'") {
        let pool = (POOL, r#"/nodePools/([a-z0-9*-]+)['":,\]?)]"#);
        (
            &kinds::POOL_OPERATION,
            "The deploy gave up waiting for a node pool operation that was still running.",
            &[pool],
        )
    } else if error.says("All cluster resources were brought up") && error.says("have registered") {
        let pool = (POOL, r#"/nodePools/([a-z0-9*-]+)['":,\]?)]"#);
        (&kinds::POOL_NODES_NOT_JOINING, "New GKE nodes did not register with their cluster.", &[pool])
    } else {
        return None;
    };
    let mut mentions = Vec::new();
    for (what, pattern) in patterns {
        let pattern = Regex::new(pattern).ok()?;
        for name in pattern.captures_iter(error.squeezed()).filter_map(|found| found.get(1)) {
            let mention = Mention { what, name: name.as_str().into() };
            if !mentions.contains(&mention) {
                mentions.push(mention);
            }
        }
    }
    Some(Lead { kind, summary: summary.into(), mentions, cause: None, request_id: None })
}

impl Gcp {
    pub(super) async fn follow_lead(&self, lead: &Lead, history: &dyn History) -> Result<Vec<Inspection>> {
        if lead.kind.id.starts_with("pool-") {
            return self.follow_pool_lead(lead).await;
        }
        let mut inspections = Vec::new();
        for named in lead.mentioned(TEMPLATE) {
            for id in self.templates_meant(named).await? {
                inspections.push(self.inspect_template(&id, lead.mentioned(HOLDER).collect()).await?);
            }
        }
        let projects = self.projects().await?;
        let mut groups: Vec<_> = lead.mentioned(GROUP).filter_map(|named| GroupId::parse(named)).collect();
        groups.retain(|id| projects.contains(&id.project));
        let is_named = !groups.is_empty();
        if let Some(zone) = lead.mentioned(ZONE).next().filter(|_| lead.mentioned(GROUP).next().is_none()) {
            groups = self.unsettled_around(zone).await?;
        }
        for id in groups {
            let Some(snapshot) = if_found(self.snapshot(&id, Extras::Needed).await)? else { continue };
            let group = snapshot.group(&history.recall(&id.id()));
            let state = format!(
                "{} has {} of {} VMs ready on its target, in {}; its policy is {}.",
                id.name,
                snapshot.done(),
                snapshot.manager.size,
                counted(snapshot.manager.zones, "zone"),
                snapshot.manager.policy()
            );
            inspections.push(confirmed(group, lead.kind, state));
        }
        inspections
            .retain(|found| is_named || lead.kind != &kinds::ZONE_STOCKOUT || !found.findings.is_empty());
        Ok(inspections)
    }

    /// The groups that a stockout in `zone` could be holding up.
    async fn unsettled_around(&self, zone: &str) -> Result<Vec<GroupId>> {
        let mut groups = Vec::new();
        for project in self.projects().await? {
            let unsettled =
                self.api.groups(project).await?.found.into_iter().flatten().filter(|group| !group.is_stable);
            groups.extend(unsettled.map(|group| group.id).filter(|id| zone.starts_with(id.scope.location())));
        }
        Ok(groups)
    }

    /// The template that an error names, if it is in one of this source's projects.
    async fn templates_meant(&self, named: &str) -> Result<Vec<TemplateId>> {
        let projects = self.projects().await?;
        let Some(id) = TemplateId::parse(named) else {
            // The oldest errors give a bare name.
            return self.templates_called(named).await;
        };
        if projects.contains(&id.project) {
            return Ok(vec![id]);
        }
        // The source may name its project by number. The template's own link then shows whether it is the same.
        let mut meant = Vec::new();
        for project in projects.iter().filter(|project| is_number(project)) {
            let ours = TemplateId::new(project, id.scope.clone(), &id.name);
            let template = if_found(self.api.template(&ours).await)?;
            meant.extend(template.is_some_and(|template| template.canonical(&ours) == id).then_some(ours));
        }
        Ok(meant)
    }

    pub(super) async fn inspect_template(&self, id: &TemplateId, blamed: Vec<&Text>) -> Result<Inspection> {
        let inspection = |state: String, findings| Inspection {
            resource: id.resource(),
            state: state.into(),
            findings,
            retargeted: Vec::new(),
        };
        let Some(template) = if_found(self.api.template(id).await)? else {
            return Ok(inspection(format!("{} no longer exists.", id.name), Vec::new()));
        };
        let holders = templates::holders(&self.api, &template.canonical(id), &template.id).await?;
        let strangers =
            blamed.into_iter().filter(|holder| holder.contains('/') && GroupId::parse(holder).is_none());
        let strangers: Vec<_> = strangers
            .map(|holder| format!("{holder} is not an instance group, so rolltop cannot free it"))
            .collect();
        if holders.found.is_empty() {
            // With part of the project unread, "no holder" would be a guess.
            return match (holders.gaps.into_iter().next(), strangers.first()) {
                (Some(gap), _) => Err(gap),
                (None, Some(stranger)) => {
                    Ok(inspection(format!("No instance group uses {}; {stranger}.", id.name), Vec::new()))
                }
                (None, None) => {
                    Ok(inspection(format!("{} is free: no instance group uses it.", id.name), Vec::new()))
                }
            };
        }
        let groups = counted(holders.found.len(), "group");
        let state = format!(
            "{} is held by {groups}: {}.",
            id.name,
            Text::list(holders.found.iter().map(|g| &g.id.name), 8)
        );
        let evidence = holders.found.iter().map(|group| {
            format!(
                "{} in {}: {}",
                group.id.name,
                group.id.scope.location(),
                super::settings::describe(group.versions())
            )
        });
        let finding = Finding::new(&kinds::TEMPLATE_IN_USE, &state)
            .with_evidence(evidence)
            .with_evidence(strangers)
            .with_evidence(holders.gaps.iter().map(|gap| format!("there may be more: {gap}")))
            .with_fix(
                Remedy::Special,
                vec![id.id()],
                format!("repoint {groups} to an exact copy, replacing no VM"),
            );
        Ok(inspection(state, vec![finding]))
    }
}

/// How a group stands, with those of its findings that bear out a lead of this kind.
pub fn confirmed(group: Group, kind: &FindingKind, state: String) -> Inspection {
    let resource = group.resource();
    // A deploy's time-out says only that the group is not stable; any of these may be why.
    let causes = [&kinds::AUTOHEAL_LOOP, &kinds::ZONE_STOCKOUT];
    let fits = |finding: &Finding| {
        finding.kind == kind || *kind == kinds::BROKEN_GROUP && causes.contains(&finding.kind)
    };
    let findings = group.findings.into_iter().filter(fits).collect();
    Inspection { resource, state: state.into(), findings, retargeted: Vec::new() }
}
