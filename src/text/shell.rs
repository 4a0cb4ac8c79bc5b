//! Quotes outside text for the commands that rolltop suggests.

/// Quotes a word for a POSIX shell. Quoting fails only on a NUL, which no `Text` contains.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
