//! Code that several clouds use.

pub mod auth;
pub mod batches;
pub mod cache;
pub mod canary;
pub mod event_log;
pub mod optional;
pub mod paging;
pub mod tags;
