//! Cursor movement and scrolling.

use std::cell::Cell;
use std::ops::Range;

use super::actions::KeyAction;

/// A movement of the cursor or the scroll position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
}

impl Motion {
    pub fn of(action: KeyAction) -> Option<Self> {
        match action {
            KeyAction::Down | KeyAction::Next => Some(Self::Lines(1)),
            KeyAction::Up | KeyAction::Previous => Some(Self::Lines(-1)),
            KeyAction::PageDown | KeyAction::ScrollDown => Some(Self::Pages(1)),
            KeyAction::PageUp | KeyAction::ScrollUp => Some(Self::Pages(-1)),
            KeyAction::Top => Some(Self::Top),
            KeyAction::Bottom => Some(Self::Bottom),
            _ => None,
        }
    }
}

/// The scroll position of a list. Only the view knows how many lines fit, so it clamps the position while it
/// draws. That is why the fields are cells.
#[derive(Clone, Debug, Default)]
pub struct Scroll {
    offset: Cell<usize>,
    height: Cell<usize>,
}

impl Scroll {
    /// The position that `motion` reaches from `position`, in a list of `length` items.
    pub fn position_after(&self, position: usize, length: usize, motion: Motion) -> usize {
        let page = self.height.get().saturating_sub(1).max(1).cast_signed();
        let reached = match motion {
            Motion::Lines(lines) => position.saturating_add_signed(lines),
            Motion::Pages(pages) => position.saturating_add_signed(pages * page),
            Motion::Top => 0,
            Motion::Bottom => length,
        };
        reached.min(length.saturating_sub(1))
    }

    pub fn scroll_by(&self, motion: Motion) {
        self.offset.set(self.position_after(self.offset.get(), usize::MAX, motion));
    }

    pub fn scroll_to(&self, offset: usize) {
        self.offset.set(offset);
    }

    /// Sets the page size, for a view whose items differ in height.
    pub fn set_page(&self, items: usize) {
        self.height.set(items);
    }

    pub fn offset(&self) -> usize {
        self.offset.get()
    }

    /// Whether `position` is below the items that were last drawn.
    pub fn is_below_window(&self, position: usize) -> bool {
        self.height.get() > 0 && position >= self.offset.get() + self.height.get()
    }

    /// The range of items that is visible in `height` lines.
    pub fn window(&self, length: usize, height: usize) -> Range<usize> {
        self.height.set(height);
        self.offset.set(self.offset.get().min(length.saturating_sub(height)));
        self.offset.get()..length.min(self.offset.get() + height)
    }

    /// The visible range, after scrolling just far enough to show `cursor`.
    pub fn window_around(&self, cursor: usize, length: usize, height: usize) -> Range<usize> {
        self.offset.set(self.offset.get().min(cursor).max((cursor + 1).saturating_sub(height)));
        self.window(length, height)
    }
}
