//! Quotes outside text for the commands that rolltop suggests.

/// Quotes a word for a POSIX shell, unless it is plainly safe. Quoting fails only on a NUL, which no `Text` contains.
pub fn quoted(word: &str) -> String {
    // shlex would also quote `a=b` and `a,b`, which are safe as arguments. zsh expands a leading `=`.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        return word.to_owned();
    }
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_word_that_a_shell_would_change_is_quoted() {
        for word in ["a=b", "1,rest", "ops@prod", "arn:aws:eks:us-east-1:123456789012:cluster/shop"] {
            assert_eq!(quoted(word), word);
        }
        for word in ["", "a b", "it's $(prod)", "=ls", "~", "a*", "{a,b}", "a;b"] {
            assert_ne!(quoted(word), word);
            assert_eq!(shlex::split(&quoted(word)).unwrap(), [word]);
        }
    }
}
