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
    assert_eq!((first.timing, config.console), (defaults.timing, ConsoleConfig::default()));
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
fn a_source_s_stall_limit_wins_over_the_file_s() {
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
        let problem = Config::parse(&format!("{AZURE}{keys}")).unwrap_err();
        assert!(problem.line == line && problem.message.contains(words), "{keys}: {problem}");
    }
    let misplaced = Config::parse(&format!("guard = 'read-only'\n{AZURE}")).unwrap_err();
    assert_eq!(misplaced.to_string(), "line 1: `guard` belongs under a [[source]] line");
    assert!(Config::parse("# nothing\n").unwrap_err().message.contains("nothing in it"));
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let secret = "f3a9c1d27b8e4f60a1b2c3d4e5f60718";
    let places =
        ["token = '@'", "token_env = '@'", "token_env = @", "auth = '@'", "@ = 1", "@", "guard = '@"];
    for place in places.into_iter().chain(["auth = 'cli'\nendpoint = 'https://me:@@example.com'"]) {
        let problem = Config::parse(&format!("{AZURE}{}", place.replacen('@', secret, 1))).unwrap_err();
        assert!(!problem.message.contains(secret), "{problem}");
    }
}

#[test]
fn key_bindings_keep_their_lines() {
    let keys = Config::parse("[keys]\ndown = ['j', 'n']\n\ncancel = 'C'").unwrap().console.keys;
    let seen: Vec<_> = keys.iter().map(|b| (b.action.as_str(), b.keys.join(" "), b.line)).collect();
    assert_eq!(seen, [("down", "j n".into(), 2), ("cancel", "C".into(), 4)]);
}
