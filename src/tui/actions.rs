//! The one table of what keys do. Dispatch, the footer, help, the menu and the docs page all come from it.

use strum::{EnumIter, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Fix,
    Cancel,
    Roll,
    Repoint,
    Rollback,
    Ack,
    Resume,
    Restore,
    Delete,

    Open,
    Back,
    NextPane,
    Mark,
    MarkAll,
    Filter,
    Trouble,
    Sort,
    Reverse,
    Wall,
    Explain,
    Plans,
    Journal,
    Sources,
    Refresh,
    Copy,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum Section {
    Act,
    Look,
    Move,
    /// Printable keys belong to the text field there, so these actions cannot have one.
    Dialog,
}

impl Section {
    pub fn title(self) -> &'static str {
        match self {
            Self::Act => "Act: each only opens a plan",
            Self::Look => "Look",
            Self::Move => "Move",
            Self::Dialog => "In a plan, a list or a text field",
        }
    }
}

pub struct Entry {
    pub section: Section,
    pub keys: &'static [&'static str],
    /// For the footer.
    pub hint: &'static str,
    pub help: &'static str,
}

impl Action {
    /// As the config names it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    #[rustfmt::skip]
    pub fn entry(self) -> Entry {
        use Section::{Act, Dialog, Look, Move};
        let (section, keys, hint, help): (_, &[_], _, _) = match self {
            Self::Fix           => (Act, &["F"], "fix", "Take the way out that a finding offers"),
            Self::Cancel        => (Act, &["X"], "cancel", "Stop the rollout, undoing nothing"),
            Self::Roll          => (Act, &["R"], "roll", "Move outdated members to the target, in batches"),
            Self::Repoint       => (Act, &["P"], "repoint", "Change the image or template"),
            Self::Rollback      => (Act, &["U"], "roll back", "Cancel, repoint to the last good target, and roll"),
            Self::Ack           => (Act, &["A"], "ack", "Mark an old failure as seen"),
            Self::Resume        => (Act, &["C"], "resume", "Continue an unfinished plan"),
            Self::Restore       => (Act, &["B"], "restore", "Put temporary changes back"),
            Self::Delete        => (Act, &[], "delete", "Delete one scale set, its extensions, a template or a VM"),

            Self::Open          => (Look, &["enter", "d"], "open", "Open the group's own page"),
            Self::Back          => (Look, &["esc"], "back", "Go back; then clear the filter; then the marks"),
            Self::NextPane      => (Look, &["tab"], "next pane", "Move between the panes of a group's page"),
            Self::Mark          => (Look, &["space"], "mark", "Mark the group; plans take all marked groups"),
            Self::MarkAll       => (Look, &["m"], "mark all", "Mark every group shown, or clear the marks"),
            Self::Filter        => (Look, &["/"], "filter", "Filter the groups, or search this help"),
            Self::Trouble       => (Look, &["t"], "trouble", "Show only what is in trouble or unknown"),
            Self::Sort          => (Look, &["s"], "sort", "Sort by the next column"),
            Self::Reverse       => (Look, &["i"], "invert", "Invert the order"),
            Self::Wall          => (Look, &["w"], "wall", "A live pane for each rollout"),
            Self::Explain       => (Look, &["e"], "explain", "Explain a pasted error; any paste opens it too"),
            Self::Plans         => (Look, &["p"], "plans", "Plans run here, unfinished plans and temporary changes"),
            Self::Journal       => (Look, &["l"], "journal", "The log of what was done, and by whom"),
            Self::Sources       => (Look, &["a"], "sources", "Accounts: identity, errors and request rate"),
            Self::Refresh       => (Look, &["r", "ctrl-r"], "refresh", "Read again now"),
            Self::Copy          => (Look, &["c"], "copy", "Copy the group's id, or a plan's command"),
            Self::Link          => (Look, &["b"], "link", "Copy a browser link to the group in its cloud's portal"),
            Self::Menu          => (Look, &[":"], "menu", "Choose a command by name"),
            Self::Help          => (Look, &["?"], "help", "Keys, symbols and filter terms"),
            Self::Suspend       => (Look, &["ctrl-z"], "suspend", "Suspend to the shell"),
            Self::Quit          => (Look, &["q", "ctrl-c"], "quit", "Quit; it asks first while a plan runs"),

            Self::Down          => (Move, &["j", "down"], "down", "Down"),
            Self::Up            => (Move, &["k", "up"], "up", "Up"),
            Self::PageDown      => (Move, &["pgdn", "ctrl-d", "ctrl-f"], "page down", "A page down"),
            Self::PageUp        => (Move, &["pgup", "ctrl-u", "ctrl-b"], "page up", "A page up"),
            Self::Top           => (Move, &["g", "home"], "top", "To the top"),
            Self::Bottom        => (Move, &["G", "end"], "bottom", "To the bottom"),

            Self::Accept        => (Dialog, &["enter"], "accept", "Take what is typed or chosen"),
            Self::Close         => (Dialog, &["esc", "ctrl-c"], "close", "Close, doing nothing"),
            Self::NextField     => (Dialog, &["tab"], "options", "To a plan's next option; space flips a switch"),
            Self::PreviousField => (Dialog, &["shift-tab"], "previous option", "To its previous option"),
            Self::Next          => (Dialog, &["down"], "next", "The next choice, or a line down"),
            Self::Previous      => (Dialog, &["up"], "previous", "The previous choice, or a line up"),
            Self::ScrollDown    => (Dialog, &["pgdn"], "more", "A page down"),
            Self::ScrollUp      => (Dialog, &["pgup"], "page up", "A page up"),
            Self::Requests      => (Dialog, &["ctrl-r"], "requests", "Show or hide a plan's exact requests"),
            Self::CopyCommand   => (Dialog, &["ctrl-y"], "copy command", "Copy a plan as a rolltop command"),
        };
        Entry { section, keys, hint, help }
    }

    pub fn section(self) -> Section {
        self.entry().section
    }
}
