//! One copy of each text that a fleet repeats: ids, accounts, locations and targets.

use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashSet;

use super::Text;

const SMALLEST_SWEPT: usize = 1024;

static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Pool {
    texts: HashSet<Text>,
    /// How many the last sweep left.
    kept: usize,
}

impl Pool {
    fn get(&mut self, raw: &str) -> Text {
        if let Some(text) = self.texts.get(raw) {
            return text.clone();
        }
        if self.texts.len() >= (self.kept + self.kept / 4).max(SMALLEST_SWEPT) {
            self.texts.retain(Text::is_held_elsewhere);
            self.kept = self.texts.len();
        }
        let text = Text::new(raw);
        self.texts.insert(text.clone());
        text
    }
}

impl Text {
    /// As [`Text::new`], without a second copy if the same text is in use already.
    pub fn shared(raw: &str) -> Self {
        POOL.lock().unwrap_or_else(PoisonError::into_inner).get(raw)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_use_has_one_copy_and_the_rest_is_let_go() {
        let mut pool = Pool::default();
        let kept = pool.get("westeurope");
        (0..10 * SMALLEST_SWEPT).for_each(|number| drop(pool.get(&format!("vm-{number}"))));
        assert!(pool.texts.len() <= SMALLEST_SWEPT);
        assert_eq!(pool.get("westeurope").as_ptr(), kept.as_ptr());
    }

    #[test]
    fn shared_text_is_as_safe_as_any_other() {
        assert_eq!([(); 2].map(|()| Text::shared("web\x1b[2J-1")), ["web-1", "web-1"]);
    }
}
