//! A whole percentage.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Percent(u8);

impl Percent {
    /// Values above 100 become 100.
    pub const fn new(value: u8) -> Self {
        Self(if value > 100 { 100 } else { value })
    }

    pub fn get(self) -> u8 {
        self.0
    }

    pub fn of_rounded_up(self, total: u32) -> u32 {
        u32::try_from((u64::from(total) * u64::from(self.0)).div_ceil(100)).unwrap_or(total)
    }

    pub fn of_rounded_down(self, total: u32) -> u32 {
        u32::try_from(u64::from(total) * u64::from(self.0) / 100).unwrap_or(total)
    }
}

impl FromStr for Percent {
    type Err = String;

    /// `50` or `50%`.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.strip_suffix('%').unwrap_or(text).trim().parse() {
            Ok(value @ 0..=100) => Ok(Self(value)),
            _ => Err(format!("{text:?} is not a whole percentage from 0% to 100%")),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}
