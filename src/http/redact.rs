//! Hides secrets in JSON and in text that is about to be shown.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

pub const REDACTED: &str = "<redacted>";

/// Parts of field names, in lower case. Scripts and settings count: they often carry credentials.
const SECRET_NAMES: [&str; 11] = [
    "password",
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

pub fn redact(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(redact),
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
                    *field = REDACTED.into();
                } else {
                    redact(field);
                }
            }
        }
        _ => {}
    }
}

/// In each, the first group stays and the rest of the match goes.
static SECRETS_IN_TEXT: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let name = r"(?i-u:password|passwd|pwd|secret|token|(?:api|access|account|private|raw)[_-]?key|signature|\bsig|(?:user|custom)[_-]?data|protected_?settings|commandToExecute|startup[_-]script)";
    let quoted = r#""[^"]*"|'[^']*'|\{[^}]*\}"#;
    let word = r#"[^ \t"'&,;]"#;
    [
        // After a bare colon a plain word is prose, as in `ExpiredToken: The token has expired`.
        format!(r#"({name}(?:["']? *= *|["'] *: *))(?:{quoted}|{word}+)"#),
        format!(r#"({name} *: *)(?:{quoted}|{word}*[0-9!#$%@_+/=-]{word}*)"#),
        format!(r"(--[a-z-]*{name} +)(?:{quoted}|{word}+)"),
        format!(r"((?i-u:password): *){word}+"),
        format!(r"((?i-u:bearer|basic) +)(?:{word}*[0-9_=-]{word}{{3,}}|{word}{{16,}})"),
        r"(://[^/:@ ]+:)[^/@ ]+@".to_owned(),
        r"()(?:eyJ[0-9A-Za-z_.-]{16,}|ya29\.[0-9A-Za-z_.-]+|A[KS]IA[0-9A-Z]{16}|gh[pousr]_[0-9A-Za-z]{20,})"
            .to_owned(),
        r"()(?:[0-9A-Za-z+]{48,}=*|-----BEGIN[^-]+-----[^-]*)".to_owned(),
    ]
    .iter()
    .filter_map(|pattern| Regex::new(pattern).ok())
    .collect()
});

/// For text of no known shape, such as a pasted error or a log line: hides whatever looks like a secret.
pub fn redact_text(text: &str) -> String {
    let hide = |found: &Captures| {
        let (whole, [kept]) = found.extract();
        // Azure's longest error codes are letters alone.
        let is_a_word = kept.is_empty() && whole.bytes().all(|byte| byte.is_ascii_alphabetic());
        if is_a_word { whole.to_owned() } else { format!("{kept}{REDACTED}") }
    };
    SECRETS_IN_TEXT.iter().fold(text.to_owned(), |text, secret| secret.replace_all(&text, hide).into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_in_text_go_and_prose_stays() {
        let leaks = [
            r#"admin_password = "hunter two""#,
            r#"{"adminPassword":"hunter"}"#,
            "ARM_CLIENT_SECRET=hunter",
            "token: hunter2",
            "Password: hunter",
            "--admin-password hunter",
            "Authorization: Bearer hunter-token",
            "https://me:hunter@example.com",
            "https://example.com/a?sv=1&sig=hunter",
            "got ya29.hunter",
            r#""protectedSettings": {"a": "hunter"}"#,
        ];
        for leak in leaks {
            assert!(!redact_text(leak).contains("hunter"), "{leak}");
        }
        let prose = "ExpiredToken: The bearer token is old; MaxUnhealthyUpgradedInstancePercentExceededInRollingUpgrade";
        assert_eq!(redact_text(prose), prose);
    }

    #[test]
    fn secrets_go_and_the_shape_stays() {
        let mut body = json!({
            "osProfile": { "adminPassword": "p", "disablePasswordAuthentication": true },
            "metadata": { "items": [{ "key": "startup-script", "value": "curl" }] },
            "launchSpec": { "userData": "u", "imageId": null },
        });
        redact(&mut body);
        let expected = json!({
            "osProfile": { "adminPassword": REDACTED, "disablePasswordAuthentication": true },
            "metadata": { "items": [{ "key": "startup-script", "value": REDACTED }] },
            "launchSpec": { "userData": REDACTED, "imageId": null },
        });
        assert_eq!(body, expected);
    }
}
