//! Fetches AWS credentials. rolltop builds the provider chain itself, because aws-config's default chain parses
//! profiles differently from the AWS CLI and falls back to a metadata address.

mod chain;
mod discovery;
mod fetch;
mod keys;
mod mfa;
mod signer;
mod source;
mod storage;
mod transport;

pub use self::discovery::discover;
pub use self::signer::{Caller, SigV4};
pub use self::storage::S3Login;
