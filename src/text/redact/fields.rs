//! Hides the values of fields that have a secret's name, in JSON, HCL, YAML, XML, URLs and command lines.

use super::REDACTED;
use super::values::{Quote, after_brackets, after_delimited, after_word, before, is_name_char, split_while};

/// A name is secret if it ends with one of these, ignoring case, `-` and `_`.
const SECRET_SUFFIXES: [&str; 17] = [
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "secret",
    "token",
    "signature",
    "credentials",
    "connectionstring",
    "cookie",
    "userdata",
    "customdata",
    "cloudinit",
    "kubeconfig",
    "kubeenv",
    "protectedsettings",
    "commandtoexecute",
];
const SECRET_WORDS: [&str; 5] = ["sig", "pass", "script", "settings", "authorization"];
/// Only these kinds of key are secret. Others, such as a tag's or a KMS key's id, may be needed for a diagnosis.
const SECRET_KEY_PREFIXES: [&str; 19] = [
    "access",
    "account",
    "api",
    "auth",
    "client",
    "encrypted",
    "encryption",
    "license",
    "master",
    "primary",
    "private",
    "raw",
    "secondary",
    "secret",
    "session",
    "shared",
    "signing",
    "storage",
    "workspace",
];
const SECRET_SCRIPT_PREFIXES: [&str; 7] =
    ["startup", "shutdown", "specialize", "bootstrap", "init", "inline", "user"];
/// A secret's name may be followed by its format, as in `user_data_base64`.
const FORMAT_SUFFIXES: [&str; 13] = [
    "base64", "b64", "pem", "json", "raw", "hash", "string", "content", "data", "value", "ps1", "cmd", "bat",
];
/// Terraform puts one of these between an old value and a new one.
const CHANGE_ARROWS: [&str; 3] = [" -> ", " => ", ", but now "];
const AUTH_SCHEMES: [&str; 6] = ["bearer", "basic", "token", "digest", "negotiate", "sharedkey"];

/// How much of the input the text is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// A value that is not closed runs to the end of the text.
    Whole,
    /// A value may continue on the next line, so only those that are closed are hidden.
    Line,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    /// `=`, or the space after a flag.
    Equals,
    Colon,
    Tag,
}

#[derive(Clone, Copy)]
struct Field<'a> {
    /// The text between the search's start and the name.
    gap: &'a str,
    name: &'a str,
    separator: Separator,
    /// The value and all that follows it.
    value: &'a str,
}

pub fn redact(text: &str, extent: Extent) -> String {
    let (mut output, mut pending, mut rest) = (String::new(), text, text);
    let mut follows_secret_key = false;
    while let Some(field) = Field::first_in(rest) {
        rest = field.value;
        if field.name == "arn" && field.separator == Separator::Colon {
            // `arn:aws:secretsmanager:us-east-1:123456789012:secret:db-1` names a secret, and is not one.
            rest = rest.trim_start_matches(|c| is_name_char(c) || c == ':');
            continue;
        }
        let is_value = ends_with(field.name, "value");
        let is_secret = is_secret_name(field.name)
            || is_value && (follows_secret_key && !field.gap.contains('}') || field.precedes_secret_key());
        follows_secret_key = field.is_secret_key() || follows_secret_key && field.name == "type";
        if !is_secret {
            continue;
        }
        let after = match (extent, Quote::opening(rest)) {
            (Extent::Whole, _) => field.after_secret(),
            (Extent::Line, Some((quote, content))) => quote.after_next(content),
            (Extent::Line, None) if rest.starts_with(['{', '[']) => after_brackets(rest),
            (Extent::Line, None) => continue,
        };
        match after {
            Some(after) => {
                output.extend([before(pending, rest), REDACTED]);
                (pending, rest) = (after, after);
            }
            None if extent == Extent::Line => break,
            None => {}
        }
    }
    output + pending
}

fn ends_with(name: &str, ending: &str) -> bool {
    let end = name.len().checked_sub(ending.len()).and_then(|start| name.get(start..));
    end.is_some_and(|end| end.eq_ignore_ascii_case(ending))
}

/// Whether a field of this name is likely to contain a secret.
pub fn is_secret_name(name: &str) -> bool {
    let mut name =
        name.trim_end_matches(|c: char| c.is_ascii_digit() && !name.ends_with("64")).to_ascii_lowercase();
    name.retain(|c| c != '-' && c != '_');
    let is_secret = |name: &str| {
        let has_prefix = |noun, prefixes: &[&str]| {
            name.strip_suffix(noun)
                .is_some_and(|kind: &str| prefixes.iter().any(|known| kind.ends_with(known)))
        };
        SECRET_SUFFIXES.iter().any(|ending| name.ends_with(ending))
            || SECRET_WORDS.contains(&name)
            || has_prefix("key", &SECRET_KEY_PREFIXES)
            || has_prefix("script", &SECRET_SCRIPT_PREFIXES)
    };
    let stem = |format: &&str| name.strip_suffix(format.trim_end_matches('1'));
    is_secret(&name) || FORMAT_SUFFIXES.iter().filter_map(stem).any(is_secret)
}

impl<'a> Field<'a> {
    fn first_in(text: &'a str) -> Option<Self> {
        let mut rest = text;
        while !rest.is_empty() {
            let from_name = rest.trim_start_matches(|c| !is_name_char(c));
            let (gap, (name, after)) = (before(text, from_name), split_while(from_name, is_name_char));
            let unquoted = Quote::opening(after).map_or(after, |(_, rest)| rest).trim_start_matches(' ');
            let equals = || ["=>", "=", "%3D", "%3d"].iter().find_map(|sign| unquoted.strip_prefix(sign));
            let found = match (unquoted.strip_prefix(':'), after.strip_prefix('>')) {
                (Some(value), _) => Some((Separator::Colon, value)),
                (_, Some(value)) if gap.ends_with('<') => Some((Separator::Tag, value)),
                _ => {
                    let argument = after
                        .strip_prefix(' ')
                        .filter(|value| name.starts_with('-') && !value.starts_with('-'));
                    equals().or(argument).map(|value| (Separator::Equals, value))
                }
            };
            if let Some((separator, value)) = found {
                return Some(Self { gap, name, separator, value: value.trim_start_matches(' ') });
            }
            rest = after;
        }
        None
    }

    /// Whether this is the first half of `{"key": "startup-script", "value": "..."}`.
    fn is_secret_key(self) -> bool {
        let content = Quote::opening(self.value).map_or(self.value, |(_, content)| content);
        (ends_with(self.name, "key") || ends_with(self.name, "name"))
            && is_secret_name(split_while(content, is_name_char).0)
    }

    /// Whether this is the first half of `{"value": "...", "key": "startup-script"}`.
    fn precedes_secret_key(self) -> bool {
        let after = Quote::opening(self.value).and_then(|(quote, content)| quote.after_next(content));
        let next = after.map(|after| after.trim_start_matches([',', ' ', '\\', '"', '\'']));
        let next =
            next.filter(|next| ["key", "Key", "name", "Name"].iter().any(|name| next.starts_with(name)));
        next.and_then(Field::first_in).is_some_and(|next| next.gap.is_empty() && next.is_secret_key())
    }

    /// Returns the text after the value, or `None` if there is no value or it cannot be a secret.
    fn after_secret(self) -> Option<&'a str> {
        if self.separator == Separator::Tag {
            let (content, rest) = split_while(self.value, |c| c != '<');
            return if content.is_empty() { None } else { Some(rest) };
        }
        // Terraform prints `.user_data: was cty.StringVal("a"), but now cty.StringVal("b")`.
        let value = self.value.strip_prefix("was ").unwrap_or(self.value);
        let mut after = after_delimited(value).or_else(|| self.after_secret_word())?;
        while let Some(rest) =
            CHANGE_ARROWS.iter().find_map(|change| after_delimited(after.strip_prefix(change)?))
        {
            after = rest;
        }
        Some(after)
    }

    fn after_secret_word(self) -> Option<&'a str> {
        let after = after_word(self.value);
        let word = before(self.value, after);
        if ends_with(self.name, "authorization") {
            let has_scheme = AUTH_SCHEMES.iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
            return if has_scheme { Some(after_word(after.trim_start_matches(' '))) } else { None };
        }
        // After a colon a plain word is prose, as in `ExpiredToken: The token has expired`.
        let is_plain = word.trim_end_matches([':', '.']).chars().all(char::is_alphabetic);
        let is_code = self.name.to_ascii_lowercase().starts_with("invalid");
        let is_setting =
            self.name.contains('_') || ends_with(self.name, "key") || ends_with(self.name, "password");
        let is_prose = self.separator == Separator::Colon && is_plain && (is_code || !is_setting);
        if is_prose || matches!(word, "" | "true" | "false" | "null") { None } else { Some(after) }
    }
}
