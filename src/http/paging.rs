//! Keeps a paged read from going on for ever.

use std::collections::HashSet;

use super::{Error, ErrorKind, Result};

const MOST_PAGES: usize = 1000;

#[derive(Default)]
pub struct Pages {
    seen: HashSet<String>,
}

impl Pages {
    /// Takes a page's link or token to the next, and gives it back if there is a next page to read.
    pub fn next(&mut self, token: Option<String>) -> Result<Option<String>> {
        let Some(token) = token.filter(|token| !token.is_empty()) else { return Ok(None) };
        if !self.seen.insert(token.clone()) {
            return Err(Error::garbled("the pages go round in a loop"));
        }
        if self.seen.len() >= MOST_PAGES {
            return Err(Error::new(
                ErrorKind::TooLarge,
                format!("the list has more than {MOST_PAGES} pages"),
            ));
        }
        Ok(Some(token))
    }
}
