//! Hides secrets in JSON and in text that is about to be shown.

mod fields;
mod values;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use self::fields::Extent;
pub use self::fields::is_secret_name;

pub const REDACTED: &str = "<redacted>";

/// A JSON field is secret if its lower-case name contains one of these. Scripts and settings often contain
/// credentials, so they count too.
const SECRET_NAMES: [&str; 12] = [
    "password",
    "passphrase",
    "secret",
    "userdata",
    "customdata",
    "protectedsettings",
    "commandtoexecute",
    "startupscript",
    "rawkey",
    "rsaencryptedkey",
    "privatekey",
    "accesstoken",
];

/// Replaces the value of every secret field in a JSON document.
pub fn redact(value: &mut Value) {
    visit_secrets(value, &mut |secret| *secret = REDACTED.into());
}

/// Calls `visit` with the value of every secret field.
pub fn visit_secrets(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => {
            for item in items {
                visit_secrets(item, visit);
            }
        }
        Value::Object(fields) => {
            // GCP's metadata is a list of key and value, and any value may be a script or a credential.
            let is_metadata_item = fields.contains_key("key");
            for (name, field) in fields.iter_mut().filter(|(_, field)| !field.is_null()) {
                let name = name.to_ascii_lowercase().replace(['-', '_'], "");
                let is_secret =
                    !field.is_boolean() && SECRET_NAMES.iter().any(|secret| name.contains(secret));
                if is_secret
                    || matches!(name.as_str(), "settings" | "script")
                    || is_metadata_item && name == "value"
                {
                    visit(field);
                } else {
                    visit_secrets(field, visit);
                }
            }
        }
        _ => {}
    }
}

/// Patterns for secrets with a recognisable format. The first capture group is kept, and the rest is hidden.
static SECRET_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let word = r#"[^ \t\n"'&,;\\]"#;
    let prefixed = [
        r"eyJ[0-9A-Za-z_.-]{16,}",
        r"ya29\.[0-9A-Za-z_.-]+",
        r"A[KS]IA[0-9A-Z]{16}",
        r"(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-|AIza|GOCSPX-)[0-9A-Za-z_-]{20,}",
        r"[0-9A-Za-z_~.-]{3}[0-9]Q~[0-9A-Za-z_~.-]{30,}",
        r"-----BEGIN[^-]*PRIVATE KEY[^-]*-----(?:(?s:.)*?-----END[^-]*-----|[^-]*)",
    ];
    [
        format!(r"((?i-u:bearer) +)(?:{word}*[0-9_=-]{word}{{3,}}|{word}{{16,}})"),
        r"((?i-u:basic) +)[0-9A-Za-z+/]*(?:[0-9][A-Za-z][0-9A-Za-z+/]{6,}=*|[0-9A-Za-z+/]{6}=+)".to_owned(),
        r"(://[^/:@ ]*:)[^/ ]+@".to_owned(),
        format!("()(?:{})", prefixed.join("|")),
    ]
    .iter()
    .filter_map(|pattern| Regex::new(pattern).ok())
    .collect()
});

/// Hides whatever looks like a secret in free text, such as a cloud's message or a log line.
pub fn redact_text(text: &str) -> String {
    // Line breaks inside a secret are kept, so that the lines of a log keep their numbers.
    let hide = |found: &Captures| {
        let (whole, [kept]) = found.extract();
        format!("{kept}{REDACTED}{}", "\n".repeat(whole.matches('\n').count()))
    };
    let text = fields::redact(text, Extent::Whole);
    let text =
        SECRET_PATTERNS.iter().fold(text, |text, pattern| pattern.replace_all(&text, hide).into_owned());
    redact_encoded(&text)
}

/// Hides the quoted and bracketed secrets in one line. Call it before unescaping the line, because afterwards an
/// escaped quote looks like the end of its value.
pub fn redact_quoted(line: &str) -> String {
    fields::redact(line, Extent::Line)
}

/// Hides long runs of base64 or hex: keys, tokens and user data.
fn redact_encoded(text: &str) -> String {
    const MIN_LENGTH: usize = 48;
    const MIN_PADDED_LENGTH: usize = 40;
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/';
    let (mut output, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let (gap, from_run) = values::split_while(rest, is_outside);
        let (run, after) = values::split_while(from_run, |c| !is_outside(c));
        let unpadded = after.trim_start_matches('=');
        let is_padded = after.starts_with('=') && !unpadded.starts_with(|c: char| c.is_ascii_alphanumeric());
        let has = |part: &str, class: fn(&u8) -> bool| part.bytes().any(|byte| class(&byte));
        let is_base64 = |part| has(part, u8::is_ascii_uppercase) && has(part, u8::is_ascii_digit);
        // In a path or after a hyphen, hex is a digest in a resource's name.
        let is_name = run.contains('/') || gap.ends_with('-') || output.ends_with("sha256");
        let is_key = |part| is_base64(part) || !is_name && has(part, u8::is_ascii_digit);
        let is_secret = is_padded && run.len() >= MIN_PADDED_LENGTH && is_base64(run);
        output.push_str(gap);
        if is_secret {
            output.push_str(REDACTED);
        } else {
            for (index, part) in run.split('/').enumerate() {
                output.push_str(if index > 0 { "/" } else { "" });
                output.push_str(if part.len() >= MIN_LENGTH && is_key(part) { REDACTED } else { part });
            }
        }
        rest = if is_secret { unpadded } else { after };
    }
    output
}

#[cfg(test)]
mod tests;
