//! Hides secrets in JSON that is about to be shown.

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
