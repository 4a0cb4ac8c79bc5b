//! The options that split a deploy into waves and put gates between them.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{Intent, RunOptions};
use crate::fleet::{Percent, count};
use crate::text::Text;

/// `--waves`, `--bake`, `--verify`, `--hold` and `--detach`. They are journalled. The canary's size is one of the
/// [`RollOptions`](super::RollOptions), because the clouds plan it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeployOptions {
    pub waves: Option<WaveSizes>,
    pub bake: Option<Duration>,
    pub verify: Option<VerifyCommand>,
    /// Wait for `promote` before each wave but the first.
    pub hold: bool,
    /// End this run at the next hold, instead of waiting there.
    pub detach: bool,
}

impl DeployOptions {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// Checks that the deploy options fit each other and the action. The error names the flag.
pub fn check_deploy_options(intent: &Intent, options: &RunOptions) -> Result<(), String> {
    let DeployOptions { waves, bake, verify, hold, detach } = &options.deploy;
    let has_canary = intent.canary().is_some();
    let flags = [
        ("--waves", waves.is_some()),
        ("--canary", has_canary),
        ("--bake", bake.is_some()),
        ("--verify", verify.is_some()),
        ("--hold", *hold),
        ("--detach", *detach),
    ];
    let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
    Err(if !intent.is_deploy() {
        format!("{flag} works only with `roll` and `repoint --roll`")
    } else if options.no_wait {
        format!("--no-wait cannot be used with {flag}: rolltop must follow each wave to its end")
    } else if *detach && !hold {
        "--detach needs --hold, since it exits at the first hold".into()
    } else if *hold && waves.is_none() && !has_canary {
        "--hold needs --waves or --canary, since it waits between waves".into()
    } else if has_canary && !intent.members().is_empty() {
        "--canary cannot be used with --member, which already says what to replace".into()
    } else {
        return Ok(());
    })
}

/// Writes a duration in full, as in `1m 30s`. `--bake` accepts the result.
pub fn exact_duration(duration: Duration) -> String {
    format!("{:#}", SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX))
}

/// How many groups each wave has, as in `1,25%,rest`. Only the last size can be `rest`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WaveSizes(Vec<WaveSize>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WaveSize {
    Count(NonZeroUsize),
    Percent(Percent),
    Rest,
}

impl WaveSizes {
    /// Returns the number of groups in each wave. None is empty, and what is left over is the last.
    pub fn split(&self, groups: usize) -> Vec<usize> {
        let mut left = groups;
        let take = |size: &WaveSize| {
            let wanted = match size {
                WaveSize::Count(count) => count.get(),
                WaveSize::Percent(percent) => {
                    usize::try_from(percent.of_rounded_up(count(0..groups))).unwrap_or(groups)
                }
                WaveSize::Rest => left,
            };
            let taken = wanted.min(left);
            left -= taken;
            taken
        };
        self.0.iter().chain([&WaveSize::Rest]).map(take).filter(|size| *size > 0).collect()
    }
}

impl FromStr for WaveSizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut sizes = Vec::new();
        for part in text.split(',').map(str::trim) {
            if sizes.last() == Some(&WaveSize::Rest) {
                return Err("no size can follow `rest`, which takes every group that is left".into());
            }
            let size = if part.eq_ignore_ascii_case("rest") {
                Some(WaveSize::Rest)
            } else if part.ends_with('%') {
                part.parse().ok().filter(|percent: &Percent| percent.get() > 0).map(WaveSize::Percent)
            } else {
                part.parse().ok().map(WaveSize::Count)
            };
            sizes.push(size.ok_or_else(|| {
                format!("{part:?} is not the size of a wave: give a count from 1, 1% to 100%, or `rest`")
            })?);
        }
        Ok(Self(sizes))
    }
}

impl fmt::Display for WaveSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |size: &WaveSize| match size {
            WaveSize::Count(count) => count.to_string(),
            WaveSize::Percent(percent) => percent.to_string(),
            WaveSize::Rest => "rest".into(),
        };
        f.write_str(&self.0.iter().map(spell).collect::<Vec<_>>().join(","))
    }
}

impl TryFrom<String> for WaveSizes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<WaveSizes> for String {
    fn from(sizes: WaveSizes) -> Self {
        sizes.to_string()
    }
}

/// A shell command that checks a wave. The shell gets it exactly as typed, and it is displayed as one safe line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerifyCommand(String);

impl VerifyCommand {
    pub fn as_typed(&self) -> &str {
        &self.0
    }
}

impl FromStr for VerifyCommand {
    type Err = String;

    /// An unset shell variable leaves a blank command, which would pass every wave.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() { Err("the command is blank".into()) } else { Ok(Self(text.to_owned())) }
    }
}

impl fmt::Display for VerifyCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Text::new(&self.0).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_split_the_groups_and_leave_no_wave_empty() {
        let cases: [(&str, usize, &[usize]); 8] = [
            ("1,25%,rest", 10, &[1, 3, 6]),
            ("1,25%", 10, &[1, 3, 6]),
            (" 2 , REST ", 5, &[2, 3]),
            ("1,1,1,1", 2, &[1, 1]),
            ("50%,50%", 3, &[2, 1]),
            ("1%", 200, &[2, 198]),
            ("100%", 4, &[4]),
            ("rest", 1, &[1]),
        ];
        for (text, groups, expected) in cases {
            let sizes: WaveSizes = text.parse().unwrap();
            assert_eq!(sizes.split(groups), expected, "{text}");
            assert_eq!(sizes.to_string().parse(), Ok(sizes));
        }
    }

    #[test]
    fn bad_sizes_are_refused() {
        for text in ["", "0", "1,0%", "rest,1", "rest,rest", "1,,2", "1,", "-1", "101%", "1.5", "half"] {
            assert!(text.parse::<WaveSizes>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_command_is_stored_as_typed() {
        let command: VerifyCommand = "set -e\n\ttrue".parse().unwrap();
        let stored: VerifyCommand = serde_json::from_str(&serde_json::to_string(&command).unwrap()).unwrap();
        assert_eq!((stored.as_typed(), stored.to_string().as_str()), ("set -e\n\ttrue", "set -e  true"));
    }
}
