use proptest::prelude::*;

use super::*;
use crate::fleet::{Family, FindingKind};

const UNKNOWN: &str = r#"Error: updating Scale Set "web" (Resource Group "web-rg"): Code="Outer" Message="See the details." Details=[{"code":"DiskOnFire","message":"The disk of VM 'web_3' is on fire."}] RequestId="11111111-2222-4333-8444-555555555555""#;

fn errors(text: &str) -> Vec<ParsedError> {
    read(text.as_bytes()).unwrap()
}

fn summaries(text: &str) -> Vec<String> {
    errors(text).iter().map(|error| error.finding().summary.to_string()).collect()
}

#[test]
fn an_unknown_error_gives_its_innermost_code_its_request_and_its_names() {
    let [error] = errors(UNKNOWN).try_into().unwrap();
    assert_eq!((error.cloud(), error.finding().kind), (None, FindingKind::UNRECOGNISED));
    assert_eq!(error.resources.iter().map(|it| &it.name).collect::<Vec<_>>(), [&"web", &"web-rg", &"web_3"]);
    let evidence = [
        "code: DiskOnFire",
        "message: The disk of VM 'web_3' is on fire.",
        "outer code: Outer",
        "request id: 11111111-2222-4333-8444-555555555555",
    ];
    assert_eq!(error.finding().evidence, evidence);
}

#[test]
fn a_name_is_not_cut_at_an_accent() {
    for name in ["café-1", "cafe\u{301}-1", "cafe\u{301}"] {
        let ids = [format!("/subscriptions/1/resourceGroups/{name}"), format!("arn:aws:iam::1:role/{name}")];
        let text = format!(r#"Error: Code="OnFire" Message="VM '{name}' of {} and {}.""#, ids[0], ids[1]);
        let [error] = errors(&text).try_into().unwrap();
        let names: Vec<_> = error.resources.iter().map(|it| it.name.as_str()).collect();
        assert_eq!(names, [name, &ids[0], &ids[1]]);
    }
}

#[test]
fn codes_are_read_in_every_format() {
    let forms = [
        "ERROR: (OnFire) It burns.\nCode: OnFire\nMessage: It burns.",
        "{\n \"error\": {\n  \"code\": \"OnFire\",\n  \"message\": \"It burns.\"\n }\n}",
        r#""{\"error\":{\"code\":\"OnFire\",\"message\":\"It burns.\"}}""#,
        "Error: polling failed: the following error:\n\nStatus: \"Failed\"\nCode: \"OnFire\"\nMessage: \"It burns.\"",
        "<Error>\n<Code>OnFire</Code>\n<Message>It burns.</Message>\n</Error>",
        "Update-AzVmss : It burns.\nErrorCode: OnFire\nErrorMessage: It burns.\nErrorTarget:",
    ];
    for form in forms {
        assert_eq!(summaries(form), ["OnFire: It burns."], "{form}");
    }
}

#[test]
fn escaped_characters_are_read_whole() {
    let escaped = r#"{"code": "OnFire", "message": "Caf\u00e9 \ud83d\udd25\u0021"}"#;
    assert_eq!(summaries(escaped), ["OnFire: Café 🔥!"]);
}

#[test]
fn errors_are_separated_and_repeats_and_boilerplate_are_dropped() {
    let log = "a.b: Still destroying... [10s elapsed]\n╷\n│ Error: one\n│\n│   with a.b,\n│   on main.tf line 1\n╵\n\
               Error: two, Original\nError: went on\nError: one\n  pulumi:pulumi:Stack (prod):\n    error: update failed\n\
               ##[error]Process completed with exit code 1.\nError: Process completed with exit code 1.";
    assert_eq!(summaries(log), ["one", "two, Original Error: went on"]);
}

#[test]
fn the_paragraph_below_the_location_is_part_of_the_error() {
    let log = "╷\n│ Error: creating the group\n│\n│   with a.b,\n│   on main.tf line 3, in resource \"a\" \"b\":\n\
               │    3: resource \"a\" \"b\" {\n│\n│ The disk is on fire.\n╵";
    assert_eq!(summaries(log), ["creating the group The disk is on fire."]);
    let [error] = errors(&log.replace("The disk is on fire", "Quota 'CPUS' exceeded")).try_into().unwrap();
    assert_eq!(error.finding().family(), Some(Family::Quota));
}

/// Surrounds some lines with enough routine output that the input counts as a log.
fn in_log(lines: &str) -> String {
    let routine = "Downloading a module from the registry, which can take a while\n".repeat(45);
    format!("{routine}{lines}\n{routine}")
}

#[test]
fn the_root_cause_comes_first_in_the_log_of_each_tool() {
    let cases = [
        (
            "[ℹ]  deploying stack \"s\"\n[✖]  unexpected status \"ROLLBACK\" while waiting for CloudFormation stack \"s\"\n\
             [✖]  AWS::IAM::Role/NodeRole: CREATE_FAILED – \"Resource creation cancelled\"\n\
             [✖]  AWS::EKS::Nodegroup/ManagedNodeGroup: UPDATE_FAILED – \"Version and ReleaseVersion updates cannot be combined with other updates\"\n\
             [ℹ]  1 error(s) occurred",
            vec!["invalid-setting"],
        ),
        (
            "Taints: node.kubernetes.io/unschedulable\n  MemoryPressure False KubeletHasSufficientMemory\nEvents:\n\
             Normal   NodeNotSchedulable  5m  kubelet  Node status is now: NodeNotSchedulable\n\
             Warning  Drain  4m  upgrader  Eviction blocked by Too many Requests (usually a pdb): ledger-0",
            vec!["pool-drain-blocked"],
        ),
        (
            "Error: NodeCreationFailure: Instances failed to join the kubernetes cluster\n\n\
             Error: AsgInstanceLaunchFailures: You have requested more vCPU capacity than your current vCPU limit of 32 allows",
            vec!["quota-exceeded"],
        ),
        (
            "Error: The instance_template resource 'projects/p/global/instanceTemplates/api-1' is already being used by 'projects/p/zones/z/instanceGroupManagers/api'\n\n\
             Error 400: The instance_group_manager resource 'projects/p/zones/z/instanceGroupManagers/api' is already being used by 'projects/p/global/backendServices/api-be', resourceInUseByAnotherResource",
            vec!["resource-in-use"],
        ),
        (
            "ERROR: fixture not found\n\nError: waiting for Agent Pool \"a\": context deadline exceeded\n\nError: (SubnetIsFull) No room.",
            vec!["subnet-full", "resource-not-found", "tool-timed-out"],
        ),
        (
            "Web | 1/3 | UPDATE_IN_PROGRESS | AWS::AutoScaling::AutoScalingGroup\n\
             Web | 2/3 | UPDATE_FAILED | AWS::AutoScaling::AutoScalingGroup\nMax size must be at least the min size\n\
             Web | 2/3 | UPDATE_ROLLBACK_COMPLETE | AWS::CloudFormation::Stack",
            vec!["invalid-setting"],
        ),
        (
            r#"fatal: [localhost]: FAILED! => {"changed": false, "msg": "The key pair 'ops' does not exist"}"#,
            vec!["resource-not-found"],
        ),
        (
            "botocore.exceptions.ClientError: An error occurred (Throttling) when calling it: Rate exceeded",
            vec!["api-throttled"],
        ),
        (
            r#"{"level":"error","msg":"Reconciler error","error":"the pool has reached the limit of 9 nodes"}"#,
            vec!["quota-exceeded"],
        ),
        (
            "ERROR: (gcloud.compute.create) The rack is on fire.\n\n\
             ERROR: (gcloud.compute.describe) The resource 'projects/p/zones/z/disks/d' was not found",
            vec!["unrecognised", "resource-not-found"],
        ),
        ("##[error]The disk size must be a multiple of 8.", vec!["invalid-setting"]),
        ("deploy.sh: failed to resize: the group does not exist", vec!["resource-not-found"]),
        ("Error: Process completed with exit code 1.", vec!["unrecognised"]),
    ];
    for (lines, ids) in cases {
        let found = errors(&in_log(lines));
        assert_eq!(found.iter().map(|error| error.finding().kind.id).collect::<Vec<_>>(), ids, "{lines}");
        assert!(!found.iter().any(ParsedError::is_remark), "{lines}");
    }
}

#[test]
fn a_log_without_an_error_says_so() {
    let output = "Cache not found for input keys\nFailed to save the cache: it already exists\n\
                  Warning: this argument is not supported and must be removed\n  + timeouts { create = \"30m\" }\n\
                  + name = \"quota-exceeded-alarm\"\n\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.";
    let routine = in_log("  + description = \"Alerts when a page is not found\"");
    for log in [output, &format!("{routine}{output}"), &routine, "Planning.\n\nApplied.\n"] {
        let [remark] = errors(log).try_into().unwrap_or_else(|found| panic!("{found:?}"));
        assert!(remark.is_remark(), "{remark:?}");
    }
}

#[test]
fn a_timeout_does_not_hide_the_error_that_follows_it() {
    let timeout = "Error: waiting for Auto Scaling Group (api): context deadline exceeded";
    for reason in ["Status Reason: The rack is on fire.", "Caused by: The rack is on fire.", UNKNOWN] {
        let found = errors(&format!("{timeout}\n\n{reason}"));
        assert_eq!(found[0].finding().kind, FindingKind::UNRECOGNISED, "{reason}");
        assert!(found[0].finding().summary.ends_with("is on fire."), "{found:?}");
    }
}

#[test]
fn only_the_sections_around_errors_are_read_in_a_large_log() {
    let routine = "\x1b[32m│\x1b[0m one more module is ready\n".repeat(14_000);
    let log = format!("{routine}╷\n│ Error: it burns\n╵\n{routine}\nSubnetIsFull\n\n{routine}");
    assert!(sections::worth_reading(&log).concat().len() < log.len() / 10);
    let ids: Vec<_> = errors(&log).iter().map(|error| error.finding().kind.id).collect();
    assert_eq!(ids, ["subnet-full", "unrecognised"]);
}

#[test]
fn many_other_errors_do_not_hide_a_cloud_error() {
    let flood: String = (0..500).map(|n| format!("ERROR: test {n} failed\nERROR: again\n")).collect();
    let found = summaries(&format!("{flood}{UNKNOWN}"));
    let [from_cloud, .., rest] = found.as_slice() else { panic!("{found:?}") };
    assert!(found.len() == 22 && from_cloud.starts_with("DiskOnFire") && rest.contains("481"), "{found:?}");
}

#[test]
fn blank_text_has_no_errors_and_oversized_or_binary_input_is_refused() {
    assert!(errors(" \r\n").is_empty());
    assert_eq!(read(&vec![b'a'; MAX_LOG_BYTES + 1]).err(), Some(InputError::TooLarge));
    let every_byte: Vec<u8> = (0..=255).cycle().take(4000).collect();
    assert_eq!(read(&every_byte).err(), Some(InputError::Binary));
    assert_eq!(summaries("\x1b[31mError: \x1b[2Jon\x00 fire\x1b[0m"), ["on fire"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_that_is_not_blank_gets_an_answer(text in r#"(Error: |not found|Message="|[a-z0-9:\[\]"\\{}│é\x1b\n ]){0,80}x"#) {
        prop_assert!(!errors(&text).is_empty());
    }
}
