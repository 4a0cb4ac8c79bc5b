//! Completes the commands that findings suggest, and finds them in a finding's text so that they can be copied.

use crate::fleet::{Finding, Group, Member};
use crate::text::quoted;

const PROGRAMS: [&str; 6] = ["rolltop", "aws", "az", "gcloud", "kubectl", "eksctl"];

/// Fills in the placeholders of a kind's general advice, such as `rolltop logs GROUP`. `name` is how a command
/// should refer to the group.
pub fn complete(text: &str, group: &Group, name: &str) -> String {
    let name = quoted(name);
    let failing = group.members().iter().find(|member| member.is_failing());
    let complete_one = |command: &str| match command {
        "rolltop roll" | "rolltop rollback" | "rolltop ack" | "rolltop cancel" => format!("{command} {name}"),
        _ if is_command(command) => {
            let word = |word: &str| match (word, failing) {
                ("GROUP" | "POOL", _) => name.clone(),
                ("LOCATION", _) => quoted(&group.location),
                ("NODE", Some(Member { node: Some(node), .. })) if command.starts_with("kubectl ") => {
                    quoted(&node.name)
                }
                ("NAME", Some(member)) if command.contains("--member") => quoted(&member.name),
                ("ID" | "INSTANCE" | "NODE" | "VM", Some(member)) => quoted(&member.name),
                _ => word.to_owned(),
            };
            command.split(' ').map(word).collect::<Vec<_>>().join(" ")
        }
        _ => command.to_owned(),
    };
    let parts = text.split('`').enumerate();
    let parts = parts.map(|(index, part)| if index % 2 == 1 { complete_one(part) } else { part.to_owned() });
    parts.collect::<Vec<_>>().join("`")
}

/// The commands in a finding's text, most specific first.
pub fn in_finding(finding: &Finding, group: &Group, complete: impl Fn(&str) -> String) -> Vec<String> {
    // rolltop labels its own, as in `to resume: aws …`. Other evidence can quote the cloud.
    let given = finding.evidence.iter().filter_map(|line| line.strip_prefix("to ")?.split_once(": "));
    let mut commands: Vec<_> =
        given.map(|(_, command)| command).filter(|text| is_command(text)).map(String::from).collect();
    commands.extend(finding.commands.iter().map(ToString::to_string));
    for text in [finding.next_step(), finding.kind.remediation].into_iter().chain(finding.check) {
        for command in backticked(&complete(text)).filter(|text| is_command(text)) {
            let command = in_cluster_of(group, command);
            // The advice may name a command that the evidence has already given in full.
            if !commands.iter().any(|known| known.starts_with(&command)) {
                commands.push(command);
            }
        }
    }
    commands
}

/// General advice names no context, so its `kubectl` would ask whichever cluster is current.
fn in_cluster_of(group: &Group, command: &str) -> String {
    let kubectl = group.cluster.as_ref().and_then(|cluster| cluster.kubectl.as_ref());
    match kubectl.zip(command.strip_prefix("kubectl ")) {
        Some((kubectl, words)) if !words.contains("--context ") => format!("{kubectl} {words}"),
        _ => command.to_owned(),
    }
}

fn backticked(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn is_command(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(program, _)| PROGRAMS.contains(&program))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::sample::{group, row};
    use crate::fleet::{ClusterLink, ClusterView};

    #[test]
    fn advice_names_the_group_and_its_failing_instance() {
        let row = row(group("TX"));
        let commands = in_finding(&row.findings()[0], &row.group, |text| complete(text, &row.group, "web"));
        assert_eq!(commands, ["rolltop logs web", "rolltop roll web --member web_1", "rolltop rollback web"]);
        let skus = format!("`az vm list-skus --location {}`", row.group.location);
        for (advice, expected) in [
            ("A GROUP: `rolltop ack`", "A GROUP: `rolltop ack 'a b'`"),
            ("`rolltop logs GROUP INSTANCE`", "`rolltop logs 'a b' web_1`"),
            ("`kubectl describe node NODE`", "`kubectl describe node web_1`"),
            ("`az vm list-skus --location LOCATION`", &skus),
        ] {
            assert_eq!(complete(advice, &row.group, "a b"), expected);
        }
    }

    #[test]
    fn a_kubectl_command_reaches_the_groups_own_cluster() {
        let kubectl = Some("kubectl --context prod".into());
        let cluster = Some(Box::new(ClusterView { kubectl, ..ClusterView::new(ClusterLink::new("prod")) }));
        let joined = Group { cluster, ..group("T") };
        for (group, command, expected) in [
            (&joined, "kubectl get pdb -A", "kubectl --context prod get pdb -A"),
            (&joined, "kubectl --context other get nodes", "kubectl --context other get nodes"),
            (&joined, "rolltop ack web", "rolltop ack web"),
            (&group("T"), "kubectl get pdb -A", "kubectl get pdb -A"),
        ] {
            assert_eq!(in_cluster_of(group, command), expected);
        }
    }
}
