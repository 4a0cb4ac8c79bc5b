//! The table of key actions. Key dispatch, the footer, help, the menu and `docs/keys.md` are all built from
//! it.

use strum::{EnumIter, IntoStaticStr};

/// Something that a key can be bound to. The config uses the variant's name in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum KeyAction {
    Fix,
    Cancel,
    Roll,
    Repoint,
    Deploy,
    Rollback,
    Promote,
    Pause,
    Ack,
    Resume,
    Restore,
    Delete,

    Open,
    Back,
    NextPane,
    PreviousPane,
    Mark,
    MarkAll,
    Filter,
    NextMatch,
    PreviousMatch,
    #[strum(serialize = "trouble")]
    ProblemsOnly,
    #[strum(serialize = "marked")]
    MarkedOnly,
    Views,
    Sort,
    Reverse,
    Wall,
    Explain,
    Plans,
    Journal,
    Timeline,
    Handover,
    Sources,
    Doctor,
    Refresh,
    Copy,
    CopyFix,
    Link,
    Menu,
    Help,
    Suspend,
    Quit,

    Down,
    Up,
    PageDown,
    PageUp,
    Top,
    Bottom,

    Accept,
    Close,
    NextField,
    PreviousField,
    Next,
    Previous,
    ScrollDown,
    ScrollUp,
    Requests,
    CopyCommand,
}

/// The heading under which help and the docs list an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum KeySection {
    Change,
    View,
    Navigate,
    /// Printable keys go to the dialog's text field, so these actions cannot be bound to one.
    Dialog,
}

impl KeySection {
    pub fn title(self) -> &'static str {
        match self {
            Self::Change => "Changes: each key opens a plan",
            Self::View => "Views",
            Self::Navigate => "Navigation",
            Self::Dialog => "In a plan, a list or a text field",
        }
    }
}

/// An action's default keys and descriptions.
pub struct ActionSpec {
    pub section: KeySection,
    pub keys: &'static [&'static str],
    /// The short label in the footer.
    pub hint: &'static str,
    pub help: &'static str,
}

impl KeyAction {
    /// The name that the config and the menu use.
    pub fn name(self) -> &'static str {
        self.into()
    }

    #[rustfmt::skip]
    pub fn spec(self) -> ActionSpec {
        use KeySection::{Change, Dialog, View, Navigate};
        let (section, keys, hint, help): (_, &[_], _, _) = match self {
            Self::Fix           => (Change, &["F"], "fix", "Apply the fix that a finding offers"),
            Self::Cancel        => (Change, &["X"], "cancel", "Stop the rollout, or the selected plan, without rolling back"),
            Self::Roll          => (Change, &["R"], "roll", "Update outdated instances, or replace marked ones"),
            Self::Repoint       => (Change, &["P"], "repoint", "Change the image or template"),
            Self::Deploy        => (Change, &["D"], "deploy", "Repoint and roll, with a canary, waves, a bake and a check"),
            Self::Rollback      => (Change, &["U"], "roll back", "Go back to the last good version, or undo the selected plan"),
            Self::Promote       => (Change, &["W"], "promote", "End a deploy's bake or hold, and go on to its next wave"),
            Self::Pause         => (Change, &["Z"], "pause", "Pause a running plan before its next batch or group"),
            Self::Ack           => (Change, &["A"], "ack", "Acknowledge an old failure"),
            Self::Resume        => (Change, &["C"], "resume", "Continue a paused or unfinished plan, or discard it"),
            Self::Restore       => (Change, &["B"], "restore", "Restore settings that a plan changed temporarily, or keep them"),
            Self::Delete        => (Change, &[], "delete", "Delete one scale set, its extensions, a template or a VM"),

            Self::Open          => (View, &["enter", "d"], "open", "Open the group, the plan, or an instance's boot log"),
            Self::Back          => (View, &["esc"], "back", "Go back; then clear the filter; then the marks"),
            Self::NextPane      => (View, &["tab"], "next tab", "Go to the next tab of a group's page"),
            Self::PreviousPane  => (View, &["shift-tab"], "previous tab", "Go to the previous tab"),
            Self::Mark          => (View, &["space"], "mark", "Mark a group for any plan, or an instance for a roll"),
            Self::MarkAll       => (View, &["m"], "mark all", "Mark everything shown, or clear the marks"),
            Self::Filter        => (View, &["/"], "filter", "Filter the groups, or search instances, a boot log or this help"),
            Self::NextMatch     => (View, &["n"], "next", "Go to a boot log's next match, or next problem"),
            Self::PreviousMatch => (View, &["N"], "previous", "Go to the previous match or problem"),
            Self::ProblemsOnly  => (View, &["t"], "problems", "Show only groups with a problem or an unknown state"),
            Self::MarkedOnly    => (View, &["o"], "only marked", "Show only the marked groups"),
            Self::Views         => (View, &["v"], "views", "Choose a named view or a recent filter"),
            Self::Sort          => (View, &["s"], "sort", "Sort by the next column"),
            Self::Reverse       => (View, &["i"], "invert", "Invert the order"),
            Self::Wall          => (View, &["w"], "wall", "Show a live pane for each rollout"),
            Self::Explain       => (View, &["e"], "explain", "Explain a pasted error; any paste opens it too"),
            Self::Plans         => (View, &["p"], "plans", "Show deploys and other plans, whoever runs them"),
            Self::Journal       => (View, &["l"], "journal", "Show what was done, and by whom"),
            Self::Sources       => (View, &["a"], "sources", "Show each source's identity, errors and request rate"),
            Self::Timeline      => (View, &[], "timeline", "Show who did what to the selected plan or groups"),
            Self::Handover      => (View, &["h"], "handover", "Show a note for the next shift, ready to copy"),
            Self::Doctor        => (View, &[], "doctor", "Check each source's login and permissions"),
            Self::Refresh       => (View, &["r", "ctrl-r"], "refresh", "Refresh now"),
            Self::Copy          => (View, &["c"], "copy", "Copy the group's id, the instance's name, or a plan's command"),
            Self::CopyFix       => (View, &["f"], "copy command", "Copy a command that a finding suggests"),
            Self::Link          => (View, &["b"], "link", "Copy a browser link to the group in its cloud's portal"),
            Self::Menu          => (View, &[":"], "menu", "Choose a command by name"),
            Self::Help          => (View, &["?"], "help", "Show keys, symbols and filter terms"),
            Self::Suspend       => (View, &["ctrl-z"], "suspend", "Suspend to the shell"),
            Self::Quit          => (View, &["q", "ctrl-c"], "quit", "Quit; it asks first while a plan runs"),

            Self::Down          => (Navigate, &["j", "down"], "down", "Down"),
            Self::Up            => (Navigate, &["k", "up"], "up", "Up"),
            Self::PageDown      => (Navigate, &["pgdn", "ctrl-d", "ctrl-f"], "page down", "Page down"),
            Self::PageUp        => (Navigate, &["pgup", "ctrl-u", "ctrl-b"], "page up", "Page up"),
            Self::Top           => (Navigate, &["g", "home"], "top", "Go to the top"),
            Self::Bottom        => (Navigate, &["G", "end"], "bottom", "Go to the bottom"),

            Self::Accept        => (Dialog, &["enter"], "accept", "Accept what is typed or selected"),
            Self::Close         => (Dialog, &["esc", "ctrl-c"], "close", "Close without changing anything"),
            Self::NextField     => (Dialog, &["tab"], "options", "Go to a plan's next option; space toggles it"),
            Self::PreviousField => (Dialog, &["shift-tab"], "previous option", "Go to a plan's previous option"),
            Self::Next          => (Dialog, &["down"], "next", "Select the next choice, or scroll down"),
            Self::Previous      => (Dialog, &["up"], "previous", "Select the previous choice, or scroll up"),
            Self::ScrollDown    => (Dialog, &["pgdn"], "more", "Page down"),
            Self::ScrollUp      => (Dialog, &["pgup"], "page up", "Page up"),
            Self::Requests      => (Dialog, &["ctrl-r"], "requests", "Show or hide a plan's exact requests"),
            Self::CopyCommand   => (Dialog, &["ctrl-y"], "copy command", "Copy a plan as a rolltop command"),
        };
        ActionSpec { section, keys, hint, help }
    }

    /// Whether the config may give this action's default key to another action without remapping this one.
    /// Configs that are older than the action may already use its key.
    pub fn has_optional_key(self) -> bool {
        use KeyAction::*;
        matches!(
            self,
            NextMatch
                | PreviousMatch
                | PreviousPane
                | MarkedOnly
                | Views
                | CopyFix
                | Deploy
                | Promote
                | Pause
                | Handover
        )
    }

    pub fn section(self) -> KeySection {
        self.spec().section
    }
}
