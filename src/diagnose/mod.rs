//! Turns a paste or a whole CI log into leads. The clouds know their own errors; this finds and cleans them.

mod fields;
mod lines;
mod passages;

use std::collections::HashSet;

use passages::{Opening, Passage};

use crate::clouds::{Lead, PROVIDERS, Pasted};
use crate::fleet::{CloudName, FindingKind, Text};

pub const LARGEST_INPUT: usize = 64 << 20;

/// How many passages after an error's first may be needed to recognise it, as Terraform's detail is.
const LOOK_AHEAD: usize = 2;
/// Comparing every clue with every other is worth it only for as many as a person would read.
const MOST_COMPARED: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the input is larger than 64 MiB; give only the part of the log that holds the error")]
pub struct TooLarge;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clue {
    /// `None` for an error that no cloud recognises.
    pub cloud: Option<CloudName>,
    pub lead: Lead,
    /// What the text itself says: the innermost cause, the request id. Secrets are hidden.
    pub evidence: Vec<Text>,
}

/// Each distinct error, in the order of the text. Empty only if the text is blank.
pub fn read(bytes: &[u8]) -> Result<Vec<Clue>, TooLarge> {
    if bytes.len() > LARGEST_INPUT {
        return Err(TooLarge);
    }
    let text = crate::config::decode(bytes);
    let passages = passages::split(lines::clean(&text));
    let mut clues = collapse(clues(&passages));
    if clues.is_empty() && !text.trim().is_empty() {
        clues.push(match passages.as_slice() {
            [only] if only.is_short() => fields::unrecognised(&only.text()),
            _ => fields::nothing_found(),
        });
    }
    Ok(clues)
}

fn clues(mut passages: &[Passage]) -> Vec<Clue> {
    let mut found = Vec::new();
    while let Some((first, later)) = passages.split_first() {
        let text = first.text();
        let mut taken = 0;
        let mut known = recognise_each(first);
        if known.is_empty() && first.opening == Opening::Error && !fields::has_code_and_message(&text) {
            let mut longer = text.clone();
            let followers = later.iter().take(LOOK_AHEAD).take_while(|next| next.opening == Opening::Gap);
            for (index, next) in followers.enumerate() {
                longer = format!("{longer} {}", next.text());
                if let Some(clue) = recognise(&longer) {
                    (known, taken) = (vec![clue], index + 1);
                    break;
                }
            }
        }
        let is_error = || first.opening == Opening::Error || fields::has_code_and_message(&text);
        if known.is_empty() && is_error() && !passages::is_boilerplate(&text) {
            known.push(fields::unrecognised(&text));
        }
        found.append(&mut known);
        passages = later.get(taken..).unwrap_or_default();
    }
    found
}

/// Bare messages may follow one another with nothing but a line break between them.
fn recognise_each(passage: &Passage) -> Vec<Clue> {
    let Some(whole) = recognise(&passage.text()) else { return Vec::new() };
    for (before, after) in passage.divisions() {
        if let Some(first) = recognise(&before.text())
            && let Some(second) = recognise(&after.text())
            && are_at_odds(&first.lead, &second.lead)
        {
            return std::iter::once(first).chain(recognise_each(&after)).collect();
        }
    }
    vec![whole]
}

fn are_at_odds(one: &Lead, other: &Lead) -> bool {
    let names_another = |mention: &crate::clouds::Mention| {
        !other.mentions.contains(mention) && other.mentions.iter().any(|rival| rival.what == mention.what)
    };
    one.kind != other.kind || one.mentions.iter().any(names_another)
}

fn recognise(text: &str) -> Option<Clue> {
    let ask = |text: &str| {
        let pasted = Pasted::new(text);
        PROVIDERS.iter().find_map(|provider| Some((provider.name(), provider.recognise(&pasted)?)))
    };
    // Hiding secrets is slow, so it is done only for text that will be repeated.
    ask(text)?;
    let (cloud, mut lead) = ask(&crate::http::redact_text(text))?;
    lead.request_id = lead.request_id.or_else(|| fields::request_id(text));
    Some(Clue { cloud: Some(cloud), evidence: fields::evidence(&lead), lead })
}

/// A retried job repeats its errors under new request ids, and a summary repeats them with fewer names.
fn collapse(mut clues: Vec<Clue>) -> Vec<Clue> {
    let mut seen = HashSet::new();
    clues.retain(|Clue { lead, .. }| {
        let names: Vec<_> = lead.mentions.iter().map(|mention| mention.name.clone()).collect();
        seen.insert((lead.kind.id, lead.summary.split_whitespace().collect::<String>(), names))
    });
    if clues.len() > MOST_COMPARED {
        return clues;
    }
    let says_more = |fuller: &Lead, lead: &Lead| {
        let is_alike = fuller.summary == lead.summary
            || lead.kind != FindingKind::UNRECOGNISED && !lead.mentions.is_empty();
        fuller.kind == lead.kind
            && is_alike
            && fuller.mentions.len() > lead.mentions.len()
            && lead.mentions.iter().all(|mention| fuller.mentions.contains(mention))
    };
    let is_needed = |clue: &&Clue| !clues.iter().any(|other| says_more(&other.lead, &clue.lead));
    clues.iter().filter(is_needed).cloned().collect()
}

#[cfg(test)]
mod tests;
