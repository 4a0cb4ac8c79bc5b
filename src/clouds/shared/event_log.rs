//! Reads the parts of an event log side by side.

use futures::{StreamExt, stream};

use crate::clouds::EventLog;

const CONCURRENCY: usize = 8;

pub async fn merge(parts: Vec<impl Future<Output = EventLog>>) -> EventLog {
    stream::iter(parts).buffered(CONCURRENCY).collect().await
}
