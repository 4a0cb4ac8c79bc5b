//! Parses the `[console]` and `[keys]` tables.

use super::table::{Setting, Table};
use super::{InvalidSetting, Views};

#[derive(Clone, Debug)]
pub struct ConsoleConfig {
    /// Draw with ASCII alone. When absent, the locale decides.
    pub ascii: Option<bool>,
    /// This is off by default, because capturing the mouse stops the terminal's own selection.
    pub mouse: bool,
    /// Ring when a rollout fails, stalls or finishes.
    pub bell: bool,
    /// Send a terminal notification at the same moments.
    pub notify: bool,
    /// The bindings are in the file's order. The console validates them against its own key table.
    pub keys: Vec<KeyBinding>,
    /// The named views, which `--view` uses too.
    pub views: Views,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyBinding {
    pub action: String,
    /// If the list is empty, the action has no key.
    pub keys: Vec<String>,
    pub line: usize,
}

impl Default for ConsoleConfig {
    fn default() -> Self {
        Self {
            ascii: None,
            mouse: false,
            bell: true,
            notify: true,
            keys: Vec::new(),
            views: Views::default(),
        }
    }
}

impl ConsoleConfig {
    pub(super) fn read(top: &Table) -> Result<Self, InvalidSetting> {
        let mut config = Self::default();
        if let Some(table) = top.read("console", Setting::table)? {
            table.deny_unknown_keys(&["ascii", "mouse", "bell", "notify"])?;
            config.ascii = table.read("ascii", Setting::boolean)?;
            config.mouse = table.read("mouse", Setting::boolean)?.unwrap_or(config.mouse);
            config.bell = table.read("bell", Setting::boolean)?.unwrap_or(config.bell);
            config.notify = table.read("notify", Setting::boolean)?.unwrap_or(config.notify);
        }
        for setting in top.read("keys", Setting::table)?.iter().flat_map(Table::settings) {
            let keys = setting.items().into_iter().map(|key| key.string().map(str::to_owned));
            let keys = keys.collect::<Result<_, _>>()?;
            config.keys.push(KeyBinding { action: setting.key().to_owned(), keys, line: setting.line() });
        }
        Ok(config)
    }
}
