//! INT, TERM, QUIT and HUP all mean: send no further step, and exit.

use std::sync::{Mutex, PoisonError};

use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Signals {
    running: Mutex<Option<CancellationToken>>,
}

impl Signals {
    /// While a plan runs, the first signal goes to it, so that it can record where it stopped.
    pub fn pass_to(&self, plan: Option<CancellationToken>) {
        *self.running.lock().unwrap_or_else(PoisonError::into_inner) = plan;
    }

    /// Resolves when the command is to be dropped where it stands.
    pub async fn abandon(&self) {
        let mut incoming = Incoming::listen();
        loop {
            incoming.next().await;
            let Some(plan) = self.running.lock().unwrap_or_else(PoisonError::into_inner).take() else {
                return;
            };
            plan.cancel();
        }
    }
}

#[cfg(unix)]
struct Incoming(Vec<tokio::signal::unix::Signal>);

#[cfg(unix)]
impl Incoming {
    fn listen() -> Self {
        use tokio::signal::unix::{SignalKind, signal};
        let hang_up = (!is_under_nohup()).then(SignalKind::hangup);
        let kinds =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()].into_iter().chain(hang_up);
        Self(kinds.filter_map(|kind| signal(kind).ok()).collect())
    }

    async fn next(&mut self) {
        use std::task::Poll;
        let any = |context: &mut std::task::Context| {
            let arrived = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if arrived { Poll::Ready(()) } else { Poll::Pending }
        };
        std::future::poll_fn(any).await;
    }
}

/// Listening for HUP would undo `nohup`. Only Linux tells, short of `unsafe`, that it is being ignored.
#[cfg(unix)]
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).is_some_and(|mask| mask & 1 == 1)
}

#[cfg(not(unix))]
struct Incoming;

#[cfg(not(unix))]
impl Incoming {
    fn listen() -> Self {
        Self
    }

    async fn next(&mut self) {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
