//! Each guard, on a group that it must refuse and on one that it must not.

use super::*;
use crate::fleet::sample::group;
use crate::fleet::{HealthSignal, Owner, Rollout, RolloutState, SourceName};
use crate::plan::{Disruption, GroupRequest, Proposal, RollOptions, StepKind};

const POLICY: GuardPolicy = GuardPolicy { level: GuardLevel::Production, min_healthy: Percent::new(50) };

fn roll() -> Intent {
    Intent::Roll(RollOptions::default())
}

fn disrupting(group: Group, disruptions: Vec<Disruption>) -> Proposal {
    let step = |d| Step { disrupts: vec![d], ..Step::new(StepKind::Write, &group.id, "replace", &()) };
    Proposal { steps: disruptions.into_iter().map(step).collect(), ..Proposal::about(vec![group.clone()]) }
}

/// Each batch is a string of member indices.
fn paced(group: Group, batches: &[&str]) -> Proposal {
    let named = |batch: &&str| Disruption::Named {
        group: group.id.clone(),
        members: batch.chars().map(Text::of).collect(),
    };
    disrupting(group.clone(), batches.iter().map(named).collect())
}

fn group_plan(intent: &Intent, proposal: &Proposal) -> GroupPlan {
    GroupPlan {
        index: 0,
        source: SourceName::new("prod"),
        identity: None,
        policy: POLICY,
        request: GroupRequest { intent: intent.clone(), changes: Vec::new(), seed: uuid::Uuid::nil() },
        proposal: proposal.clone(),
        violations: Vec::new(),
        held_by: Vec::new(),
        resumption: None,
    }
}

fn blocking(intent: &Intent, proposal: &Proposal) -> Vec<GuardId> {
    check(&group_plan(intent, proposal)).iter().filter(|r| r.blocks(&[])).map(|r| r.guard).collect()
}

#[test]
fn capacity_allows_exactly_the_floor() {
    assert_eq!(blocking(&roll(), &paced(group("oooo"), &["01", "23"])), []);
    assert_eq!(blocking(&roll(), &paced(group("oooo"), &["012", "3"])), [GuardId::Capacity]);
    assert_eq!(blocking(&roll(), &paced(group("ooo"), &["01", "2"])), [GuardId::Capacity]);
    assert_eq!(blocking(&roll(), &paced(group("????"), &["01", "23"])), []);
}

#[test]
fn replacing_the_unhealthy_is_free_and_makes_room() {
    assert_eq!(blocking(&roll(), &paced(group("xxxo"), &["012", "3"])), []);
    assert_eq!(blocking(&roll(), &paced(group("xxxo"), &["3", "012"])), [GuardId::Capacity]);
}

#[test]
fn surge_counts_as_capacity() {
    let platform = |surge| {
        let group = group("oooo");
        disrupting(
            group.clone(),
            vec![Disruption::Platform { group: group.id, total: 4, serving: 4, at_once: 4, surge }],
        )
    };
    assert_eq!(blocking(&roll(), &platform(1)), [GuardId::Capacity]);
    assert_eq!(blocking(&roll(), &platform(2)), []);
}

#[test]
fn a_group_of_one_and_a_rollback_are_only_warned() {
    let blind = Group { health_signal: HealthSignal::Absent, ..group("??") };
    assert_eq!(
        blocking(&roll(), &paced(blind.clone(), &["01"])),
        [GuardId::Capacity, GuardId::NoHealthSignal]
    );
    let rollback = paced(blind, &["01"]);
    assert_eq!(check(&group_plan(&Intent::Rollback(RollOptions::default()), &rollback)).len(), 2);
    assert_eq!(blocking(&Intent::Rollback(RollOptions::default()), &rollback), []);
    assert_eq!(blocking(&roll(), &paced(group("o"), &["0"])), []);
}

#[test]
fn a_running_rollout_is_busy_unless_queued_behind() {
    let rolling =
        Group { rollout: Some(Box::new(Rollout::new("r", RolloutState::Running))), ..group("oooo") };
    let proposal = paced(rolling, &["0"]);
    assert_eq!(blocking(&roll(), &proposal), [GuardId::Busy]);
    assert_eq!(blocking(&Intent::Roll(RollOptions { queue: true, ..RollOptions::default() }), &proposal), []);
}

#[test]
fn a_pool_is_changed_through_its_owner_and_its_scale_set_is_not() {
    let owned = Group { owner: Some(Owner::Aks), ..group("oooo") };
    assert_eq!(blocking(&roll(), &paced(owned.clone(), &["0"])), [GuardId::Owned]);
    assert_eq!(blocking(&roll(), &paced(Group { kind: GroupKind::NodePool, ..owned }, &["0"])), []);
}

#[test]
fn unreadable_can_be_overridden_only_for_a_cancel() {
    let proposal = paced(group("oooo"), &["0"]).refused(GuardId::Unreadable, "no reply");
    let stands = |intent| check(&group_plan(&intent, &proposal))[0].blocks(&[GuardId::Unreadable]);
    assert_eq!((stands(Intent::Cancel), stands(roll())), (false, true));
}

#[test]
fn a_changed_precondition_is_refused() {
    let mut confirmed = paced(group("oo"), &["0"]);
    confirmed.require("target", "1");
    let confirmed = group_plan(&roll(), &confirmed);
    assert_eq!(check_unchanged(&confirmed, &confirmed), None);
    let mut milder = confirmed.clone();
    milder.proposal.steps[0].disrupts.clear();
    assert!(check_unchanged(&milder, &confirmed).is_some());
    let mut fresh = confirmed.clone();
    fresh.proposal.require("target", "2");
    let violation = check_unchanged(&confirmed, &fresh).unwrap();
    assert_eq!(violation.guard, GuardId::Changed);
    assert!(violation.message.contains("1 to 2"), "{violation}");
}

#[test]
fn more_members_or_another_deletion_than_was_shown_is_refused() {
    let (one, two) = (paced(group("oooo"), &["0"]), paced(group("oooo"), &["0", "1"]));
    let grows =
        |intent, from, to| check_same_size(&group_plan(&intent, from), &group_plan(&intent, to)).is_some();
    assert!(grows(roll(), &one, &two));
    assert!(!grows(roll(), &two, &one));
    assert!(!grows(Intent::Rollback(RollOptions::default()), &one, &two));

    let deleting = |summary: &str| {
        let step = Step::new(StepKind::Write, &group("o").id, summary, &());
        let steps = vec![Step { deletes: Some("web".into()), ..step }];
        group_plan(
            &Intent::Recover { finding: crate::fleet::FindingId::new("marked") },
            &Proposal { steps, ..Proposal::default() },
        )
    };
    assert_eq!(check_unchanged(&deleting("delete 1"), &deleting("delete 1")), None);
    assert!(check_unchanged(&deleting("delete 1"), &deleting("delete 1, 2")).is_some());
}

#[test]
fn no_healthy_member_is_updated_to_a_target_on_which_others_are_unhealthy() {
    let platform = |members| {
        let group = group(members);
        let disruption =
            Disruption::Platform { group: group.id.clone(), total: 3, serving: 3, at_once: 1, surge: 1 };
        disrupting(group, vec![disruption])
    };
    let refused = [GuardId::UnhealthyTarget];
    assert_eq!(blocking(&roll(), &platform("Xooo")), refused);
    assert_eq!(blocking(&roll(), &paced(group("Xooo"), &["1", "2", "3"])), refused);
    assert_eq!(blocking(&roll(), &paced(group("Xooo"), &["01", "2", "3"])), refused);
    assert_eq!(blocking(&roll(), &paced(group("Xooo"), &["0", "1", "2", "3"])), []);
    for healthy_twin in ["Tooo", "Txoo", "XTTT"] {
        assert_eq!(blocking(&roll(), &platform(healthy_twin)), [], "{healthy_twin}");
    }
    assert_eq!(blocking(&Intent::Rollback(RollOptions::default()), &platform("Xooo")), []);

    for (looping, expected) in [(0, &refused[..]), (1, &[])] {
        let mut between_repairs = platform("Tooo");
        between_repairs.groups[0].members.loaded_mut().unwrap()[looping].in_repair_loop = true;
        assert_eq!(blocking(&roll(), &between_repairs), expected);
    }

    let mut fix = platform("Xooo");
    let to = crate::fleet::Target::new("images/3", "3");
    let group = fix.groups[0].id.clone();
    fix.steps[0].target_changes.push(crate::plan::TargetChange { group, from: None, to });
    assert_eq!(blocking(&roll(), &fix), []);
}

#[test]
fn a_named_member_that_cannot_be_replaced_refuses_the_roll() {
    static BY_MEMBER: crate::fleet::Capabilities =
        crate::fleet::Capabilities { member: Support::Yes, ..crate::fleet::Capabilities::COMMON };
    let web = Group { capabilities: &BY_MEMBER, ..group("TXpl") };
    let cases = [
        ("0", None),
        ("1", None),
        ("2", Some(GuardId::Unsupported)),
        ("3", Some(GuardId::Busy)),
        ("9", Some(GuardId::Changed)),
    ];
    for (id, guard) in cases {
        assert_eq!(check_members(&[id.into()], &web).map(|violation| violation.guard), guard, "{id}");
    }
}

#[test]
fn a_roll_that_will_fail_is_refused_and_such_a_rollback_is_not() {
    let proposal = paced(group("oooo"), &["0"]).refused(GuardId::WillFail, "the image needs 64 GB");
    assert_eq!(blocking(&roll(), &proposal), [GuardId::WillFail]);
    assert_eq!(blocking(&Intent::Rollback(RollOptions::default()), &proposal), []);
}

#[test]
fn a_drained_member_is_no_capacity_and_costs_none() {
    let mut web = group("ooo");
    let mut members = web.members().to_vec();
    members[1].drained = true;
    web.set_members(members);
    assert_eq!(blocking(&roll(), &paced(web.clone(), &["0"])), [GuardId::Capacity]);
    assert_eq!(blocking(&roll(), &paced(web, &["1"])), []);
}
