//! Runs random sequences of deploys, rollbacks, edits and faults, and compares each of rolltop's verdicts
//! with the simulator's real state.
//!
//! `ROLLTOP_SEEDS=17` or `ROLLTOP_SEEDS=100..200` runs other seeds, and `ROLLTOP_SHRINK=1` drops the steps
//! that a failure does not need.

mod checks;
mod clouds;
mod commands;
mod driver;
mod history;
mod real_state;
mod regressions;
mod runner;
mod steps;

use clouds::Kind;
use runner::{Failure, run_case};
use steps::Case;

fn seeds(default: &[u64]) -> Vec<u64> {
    let Ok(text) = std::env::var("ROLLTOP_SEEDS") else { return default.to_vec() };
    let number = |text: &str| text.parse::<u64>().expect("ROLLTOP_SEEDS is a number, or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => (number(first)..number(end)).collect(),
        None => vec![number(&text)],
    }
}

/// Removes each step that is not needed for the same property to fail.
fn shrink(kind: &dyn Kind, mut case: Case, mut failure: Failure) -> Failure {
    for index in (0..case.steps.len()).rev() {
        let mut shorter = case.clone();
        shorter.steps.remove(index);
        if let Some(same) = run_case(kind, &shorter).err().filter(|it| it.property == failure.property) {
            (case, failure) = (shorter, same);
        }
    }
    failure
}

fn search(kind: &dyn Kind, default_seeds: &[u64]) {
    let mut failed = Vec::new();
    for seed in seeds(default_seeds) {
        let case = Case::generate(kind, seed);
        let Err(mut failure) = run_case(kind, &case) else { continue };
        let scenario = case.setup.scenario.clone();
        if std::env::var_os("ROLLTOP_SHRINK").is_some() {
            failure = shrink(kind, case, failure);
        }
        let Failure { property, log } = failure;
        eprintln!("=== {kind:?}, ROLLTOP_SEEDS={seed}, breaks: {property}\n{scenario}\n{log}\n");
        failed.push((seed, property));
    }
    assert!(failed.is_empty(), "{kind:?} fails with these seeds: {failed:?}");
}

#[test]
#[ignore = "slow"]
fn azure_manual() {
    search(&clouds::ScaleSet::Manual, &[1]);
}

#[test]
#[ignore = "slow"]
fn azure_rolling() {
    search(&clouds::ScaleSet::Rolling, &[1]);
}

#[test]
fn azure_node_pool() {
    search(&clouds::AksPool, &[1]);
}

#[test]
#[ignore = "slow"]
fn gcp_platform() {
    search(&clouds::InstanceGroup::Platform, &[1]);
}

#[test]
#[ignore = "slow"]
fn gcp_paced() {
    search(&clouds::InstanceGroup::Paced, &[1]);
}

#[test]
fn gcp_node_pool() {
    search(&clouds::GkePool, &[1]);
}

#[test]
fn spot_node_group() {
    search(&clouds::OceanGroup, &[1]);
}

#[test]
fn aws_group() {
    search(&clouds::AutoScalingGroup, &[1]);
}

#[test]
#[ignore = "slow"]
fn aws_node_pool() {
    search(&clouds::EksPool, &[1]);
}

#[test]
#[ignore = "slow"]
fn further_seeds() {
    search(&clouds::ScaleSet::Manual, &[2]);
    search(&clouds::ScaleSet::Rolling, &[2]);
    search(&clouds::InstanceGroup::Platform, &[2]);
    search(&clouds::InstanceGroup::Paced, &[2]);
    search(&clouds::OceanGroup, &[6]);
    search(&clouds::AutoScalingGroup, &[2]);
}
