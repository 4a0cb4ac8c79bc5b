//! Lets the groups of one plan share their lookups of an image or template.
//!
//! Nothing outlives one pass over the groups, so the check before a write still makes requests of its own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Reply, Request, Result};

/// The connection's address in memory, since two sources may have different rights, and then the URL and the body.
type Key = (usize, String, Option<String>);
type Answers = Mutex<HashMap<Key, Arc<OnceCell<Result<Reply>>>>>;

tokio::task_local! {
    static ANSWERS: Answers;
    static IS_LOOKUP: ();
}

/// Runs `work`, in which each distinct [`lookup`] is sent once.
pub async fn share_lookups<F: Future>(work: F) -> F::Output {
    ANSWERS.scope(Answers::default(), work).await
}

/// Marks the reads in `work` as being about something that many groups can have in common, and not about a group.
pub async fn lookup<F: Future>(work: F) -> F::Output {
    IS_LOOKUP.scope((), work).await
}

/// Returns where the answer to `request` is kept, if it is a lookup that is being shared.
pub(super) fn shared_answer(connection: usize, request: &Request) -> Option<Arc<OnceCell<Result<Reply>>>> {
    IS_LOOKUP.try_with(|()| ()).ok()?;
    let key = || (connection, request.url.to_string(), request.body.encode().map(|(_, body)| body));
    ANSWERS.try_with(|answers| Arc::clone(answers.lock().entry(key()).or_default())).ok()
}
