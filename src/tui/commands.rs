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
pub fn in_finding(finding: &Finding, complete: impl Fn(&str) -> String) -> Vec<String> {
    // rolltop labels its own, as in `to resume: aws …`. Other evidence can quote the cloud.
    let given = finding.evidence.iter().filter_map(|line| line.strip_prefix("to ")?.split_once(": "));
    let mut commands: Vec<_> =
        given.map(|(_, command)| command).filter(|text| is_command(text)).map(String::from).collect();
    commands.extend(finding.commands.iter().map(ToString::to_string));
    for text in [finding.next_step(), finding.kind.remediation].into_iter().chain(finding.check) {
        for command in backticked(&complete(text)).filter(|text| is_command(text)) {
            // The advice may name a command that the evidence has already given in full.
            if !commands.iter().any(|known| known.starts_with(command)) {
                commands.push(command.to_owned());
            }
        }
    }
    commands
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

    #[test]
    fn advice_names_the_group_and_its_failing_instance() {
        let row = row(group("TX"));
        let commands = in_finding(&row.findings()[0], |text| complete(text, &row.group, "web"));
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
}
