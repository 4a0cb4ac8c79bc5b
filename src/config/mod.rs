//! The config file, its defaults and its errors.

mod source;

pub use source::{Auth, AuthMethod, AzureEnvironment, Narrowing, SourceConfig};
