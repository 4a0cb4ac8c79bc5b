//! Positions in lists and pages.

use std::cell::Cell;
use std::ops::Range;

use super::actions::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Lines(isize),
    Pages(isize),
    Top,
    Bottom,
}

impl Motion {
    pub fn of(action: Action) -> Option<Self> {
        match action {
            Action::Down | Action::Next => Some(Self::Lines(1)),
            Action::Up | Action::Previous => Some(Self::Lines(-1)),
            Action::PageDown | Action::ScrollDown => Some(Self::Pages(1)),
            Action::PageUp | Action::ScrollUp => Some(Self::Pages(-1)),
            Action::Top => Some(Self::Top),
            Action::Bottom => Some(Self::Bottom),
            _ => None,
        }
    }
}

/// A window on a list. Only drawing knows how much fits, so drawing keeps it in bounds.
#[derive(Clone, Debug, Default)]
pub struct Scroll {
    offset: Cell<usize>,
    height: Cell<usize>,
}

impl Scroll {
    /// Where `motion` leads from `position`, among `length` items.
    pub fn travel(&self, position: usize, length: usize, motion: Motion) -> usize {
        let page = self.height.get().saturating_sub(1).max(1).cast_signed();
        let reached = match motion {
            Motion::Lines(lines) => position.saturating_add_signed(lines),
            Motion::Pages(pages) => position.saturating_add_signed(pages * page),
            Motion::Top => 0,
            Motion::Bottom => length,
        };
        reached.min(length.saturating_sub(1))
    }

    pub fn shift(&self, motion: Motion) {
        self.offset.set(self.travel(self.offset.get(), usize::MAX, motion));
    }

    /// For a view whose items differ in height.
    pub fn set_page(&self, items: usize) {
        self.height.set(items);
    }

    pub fn offset(&self) -> usize {
        self.offset.get()
    }

    pub fn window(&self, length: usize, height: usize) -> Range<usize> {
        self.height.set(height);
        self.offset.set(self.offset.get().min(length.saturating_sub(height)));
        self.offset.get()..length.min(self.offset.get() + height)
    }

    /// The window, moved as little as it takes to show `cursor`.
    pub fn window_on(&self, cursor: usize, length: usize, height: usize) -> Range<usize> {
        self.offset.set(self.offset.get().min(cursor).max((cursor + 1).saturating_sub(height)));
        self.window(length, height)
    }
}
