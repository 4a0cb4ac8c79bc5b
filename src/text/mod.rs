//! Text from outside: decoding it, making it safe to print, hiding its secrets, and fitting it to a width.

mod decode;
mod layout;
mod redact;
mod safe;
mod shell;

pub use decode::{decode, read_text};
pub use layout::{truncate, truncate_middle, truncate_start, wrap};
pub use redact::{REDACTED, is_secret_name, redact, redact_quoted, redact_text, visit_secrets};
pub use safe::{Text, counted, or_unknown};
pub use shell::quoted;
