//! Parsing the config: its loose forms and its errors.

use std::time::Duration;

use super::*;
use crate::fleet::{CloudName, GuardLevel};

const EXAMPLE: &str = include_str!("../../config.example.toml");
const AZURE: &str = "[[source]]\nname = \"prod\"\ncloud = \"azure\"\n";

fn source(keys: &str) -> SourceConfig {
    Config::parse(&format!("{AZURE}{keys}")).unwrap().sources.remove(0)
}

#[test]
fn the_example_loads_and_shows_every_key_and_the_defaults() {
    let config = Config::parse(EXAMPLE).unwrap();
    let defaults = SourceConfig::new("", CloudName::Azure);
    let first = &config.sources[0];
    assert_eq!((first.guard, first.min_healthy), (defaults.guard, defaults.min_healthy));
    assert_eq!(first.timing, defaults.timing);
    assert_eq!(config.console.views.named("payments").unwrap().summary, "team=payments; env=prod,staging");
    let console = ConsoleConfig { views: Views::default(), ..config.console };
    assert_eq!(format!("{console:?}"), format!("{:?}", ConsoleConfig::default()));
    for (key, _) in read_source::KEYS {
        assert!(EXAMPLE.contains(&format!("\n{key} = ")), "{key}");
        assert!(include_str!("../../docs/config.md").contains(&format!("`{key}`")), "{key}");
    }
}

#[test]
fn loose_forms_mean_the_same_as_clean_ones() {
    let clean = source("subscriptions = ['a', 'b']\nmin_healthy = '75%'\ntoken_command = ['get', 'a b']");
    let loose = [
        "[source]\nname = ' prod '\ncloud = 'Azure '\nsubscriptions = 'a, b'\nmin_healthy = 75\n\
         token_command = \"get 'a b'\"",
        "\u{feff}[[source]]\nname\u{a0}= 'prod'\ncloud = 'AZURE'\nsubscriptions = [' a', 'b', 'A']\n\
         min_healthy = ' 75 % '\ntoken_command = [' get', 'a b']\nguard = 'Production'",
    ];
    for text in loose {
        assert_eq!(format!("{:?}", Config::parse(text).unwrap().sources[0]), format!("{clean:?}"));
    }
    assert_eq!(source("guard = 'READ-ONLY'").guard, GuardLevel::ReadOnly);
    assert_eq!(source("token_env = '${MY_TOKEN}'").auth, Auth::TokenEnv("MY_TOKEN".into()));
}

#[test]
fn a_sources_stall_after_overrides_the_top_level_one() {
    let text = format!("stall_after = '1h'\n{AZURE}{}stall_after = '90 sec'", AZURE.replace("prod", "b"));
    let limits: Vec<_> = Config::parse(&text).unwrap().sources.iter().map(|s| s.timing.stall_after).collect();
    assert_eq!(limits, [Duration::from_secs(3600), Duration::from_secs(90)]);
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_likely_word() {
    let cases = [
        ("gaurd = 'read-only'", 4, "did you mean `guard`?"),
        ("guard = 'readonly'", 4, "did you mean \"read-only\"?"),
        ("guard = false", 4, "must be one of read-only, production, relaxed"),
        ("subscription = 'a'", 4, "did you mean `subscriptions`?"),
        ("projects = ['a']", 4, "did you mean `subscriptions`?"),
        ("subscriptions = []", 4, "is empty"),
        ("subscriptions = ['a/../b']", 4, "bare ids"),
        ("min_healthy = 0.5", 4, "whole percentage"),
        ("min_healthy = 1.0", 4, "whole percentage"),
        ("min_healthy = '150%'", 4, "whole percentage"),
        ("stall_after = 10", 4, "with its unit"),
        ("names = 'web\u{200b}-1'", 4, "invisible character"),
        ("\u{1a}", 4, "control character"),
        ("```toml", 4, "Markdown fence"),
        ("guard = “relaxed”", 4, "curly quotes"),
        ("ca_file = \"C:\\Users\\ca.pem\"", 4, "single quotes"),
        ("guard = 'read-only'\nguard = 'relaxed'", 5, "duplicate key"),
        ("endpoint = 'http://127.0.0.1:1'", 4, "needs `token_env`"),
        ("auth = 'cli'\nendpoint = 'http://example.com'", 5, "loopback only"),
        ("auth = 'cli'\nendpoint = 'https://example.com/v1'", 5, "no path"),
        ("auth = 'cli'\nendpoint = 'https://example.com'\ntime_scale = 5", 6, "loopback"),
        ("auth = 'cli'\ntoken_env = 'T'", 5, "keep one"),
        ("[[source]]\nname = 'PROD'\ncloud = 'gcp'", 5, "same as an earlier"),
        ("[[source]]\nname = 'b'", 4, "`cloud` is missing"),
        ("[[sources]]", 4, "did you mean `source`?"),
        ("[console]\nguard = 'read-only'", 5, "`guard` is unknown"),
    ];
    for (keys, line, words) in cases {
        let error = Config::parse(&format!("{AZURE}{keys}")).unwrap_err();
        assert!(error.line == line && error.message.contains(words), "{keys}: {error}");
    }
    let misplaced = Config::parse(&format!("guard = 'read-only'\n{AZURE}")).unwrap_err();
    assert_eq!(misplaced.to_string(), "line 1: `guard` belongs under a [[source]] line");
    assert!(Config::parse("# nothing\n").unwrap_err().message.contains("no settings"));
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let secret = "f3a9c1d27b8e4f60a1b2c3d4e5f60718";
    let places =
        ["token = '@'", "token_env = '@'", "token_env = @", "auth = '@'", "@ = 1", "@", "guard = '@"];
    for place in places.into_iter().chain(["auth = 'cli'\nendpoint = 'https://me:@@example.com'"]) {
        let error = Config::parse(&format!("{AZURE}{}", place.replacen('@', secret, 1))).unwrap_err();
        assert!(!error.message.contains(secret), "{error}");
    }
}

#[test]
fn spaces_from_a_web_page_are_accepted_between_values_and_kept_inside_them() {
    let parsed = source(
        "ca_file\u{a0}=\u{a0}'a\u{a0}b#c.pem'\u{200b}# it's\n\u{202f}token_command = [\"a\\\"\u{a0}b\"]",
    );
    assert_eq!(parsed.ca_file.unwrap().to_str(), Some("a\u{a0}b#c.pem"));
    assert_eq!(parsed.auth, Auth::TokenCommand(vec!["a\"\u{a0}b".into()]));
    assert_eq!(source("guard = '\u{a0}relaxed\u{200b}'").guard, GuardLevel::Relaxed);
}

#[test]
fn an_invalid_byte_is_harmless_in_a_comment_and_refused_elsewhere() {
    let parse = |line: &[u8]| Config::parse(&crate::text::decode(&[AZURE.as_bytes(), line].concat()));
    assert_eq!(parse(b"guard = 'relaxed' # caf\xe9").unwrap().sources[0].guard, GuardLevel::Relaxed);
    let lines: [&[u8]; 6] = [
        b"names = ['caf\xe9']",
        b"ca_file = 'caf\xe9.pem'",
        b"guard = 'caf\xe9'",
        b"token_command = ['get', 'caf\xe9']",
        b"guard\xa0= 'caf'",
        b"c\0a\0f\0",
    ];
    for line in lines {
        let error = parse(line).unwrap_err();
        assert!(
            error.line == 4 && error.message.contains("UTF-8") && !error.message.contains("caf"),
            "{error}"
        );
    }
}

#[test]
fn key_bindings_keep_their_lines() {
    let keys = Config::parse("[keys]\ndown = ['j', 'n']\n\ncancel = 'C'").unwrap().console.keys;
    let seen: Vec<_> = keys.iter().map(|b| (b.action.as_str(), b.keys.join(" "), b.line)).collect();
    assert_eq!(seen, [("down", "j n".into(), 2), ("cancel", "C".into(), 4)]);
}
