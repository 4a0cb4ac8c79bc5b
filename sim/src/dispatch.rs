//! Logs each request, applies any fault rule, and passes the request to its cloud.

use std::time::Duration;

use axum::response::Response;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::clock::Clock;
use super::cloud::Cloud;
use super::exchange::{Reply, Request};
use super::faults::{Effect, FaultHit, Faults, HeldRequests};
use super::log::{LoggedRequest, RequestLog};
use super::wire_faults;

/// The state that all of the server's connections share.
pub struct Dispatcher {
    pub clock: Clock,
    pub origin: String,
    state: Mutex<State>,
    /// Wakes the long polls that wait on the log or on a rule's counts.
    pub changed: watch::Sender<()>,
}

pub struct State {
    pub clouds: Vec<Box<dyn Cloud>>,
    pub log: RequestLog,
    pub faults: Faults,
}

impl State {
    pub fn cloud(&mut self, name: &str) -> Option<&mut Box<dyn Cloud>> {
        self.clouds.iter_mut().find(|cloud| cloud.name() == name)
    }

    /// Brings the clusters up to date with the clouds' node pools. Kubernetes is always the last cloud.
    pub fn follow(&mut self, clock: &Clock) {
        if let Some((last, others)) = self.clouds.split_last_mut() {
            last.follow(others, clock.now());
        }
    }
}

/// A request that has been logged.
struct Incoming {
    request: Request,
    /// The path and query as they were sent.
    target: String,
    cloud: Option<&'static str>,
    number: u64,
}

impl Dispatcher {
    pub fn new(clouds: Vec<Box<dyn Cloud>>, clock: Clock, origin: String) -> Self {
        let state = State { clouds, log: RequestLog::default(), faults: Faults::default() };
        Self { clock, origin, state: Mutex::new(state), changed: watch::Sender::new(()) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub async fn answer(&self, request: Request, query: &str) -> Response {
        let (incoming, hit) = self.receive(request, query);
        let number = incoming.number;
        let response = match hit {
            Some(hit) => self.apply_fault(incoming, &hit).await,
            None => wire_faults::intact(self.handle(&incoming)),
        };
        if wire_faults::is_sent(&response) {
            self.state().log.set_status(number, response.status().as_u16());
        }
        self.changed.send_replace(());
        response
    }

    fn receive(&self, request: Request, query: &str) -> (Incoming, Option<FaultHit>) {
        let mut state = self.state();
        let cloud = state.clouds.iter().find(|cloud| cloud.serves(&request));
        let entry = LoggedRequest::new(&request, query, cloud.map(Box::as_ref));
        let cloud = entry.cloud;
        let hit = state.faults.match_request(&entry);
        let number = state.log.record(entry);
        (Incoming { target: format!("{}?{query}", request.path), request, cloud, number }, hit)
    }

    fn handle(&self, incoming: &Incoming) -> Reply {
        let reply = self.with_cloud(incoming, |cloud| cloud.handle(&incoming.request, &self.clock));
        if let Some(cloud) = incoming.cloud {
            self.state().log.count(cloud, &reply);
        }
        reply
    }

    fn with_cloud(&self, incoming: &Incoming, reply: impl FnOnce(&mut dyn Cloud) -> Reply) -> Reply {
        let mut state = self.state();
        state.follow(&self.clock);
        match incoming.cloud.and_then(|name| state.cloud(name)) {
            Some(cloud) => reply(cloud.as_mut()),
            None => Reply::text(404, "text/plain", "no cloud in this scenario serves that path\n"),
        }
    }

    async fn apply_fault(&self, mut incoming: Incoming, hit: &FaultHit) -> Response {
        let count_hit = || {
            self.state().faults.count_hit(hit.rule);
            self.changed.send_replace(());
        };
        let held = || async {
            count_hit();
            hit.wait_for_removal().await
        };
        let response = match &hit.effect {
            Effect::HoldBefore => {
                return match held().await {
                    HeldRequests::Release => wire_faults::intact(self.handle(&incoming)),
                    HeldRequests::Discard => wire_faults::reset(),
                };
            }
            Effect::HoldAfter => {
                let reply = self.handle(&incoming);
                return match held().await {
                    HeldRequests::Release => wire_faults::intact(reply),
                    HeldRequests::Discard => wire_faults::reset(),
                };
            }
            Effect::Delay { millis } => {
                count_hit();
                tokio::time::sleep(Duration::from_millis(*millis)).await;
                return wire_faults::intact(self.handle(&incoming));
            }
            Effect::Refuse { refusal } => wire_faults::intact(self.with_cloud(&incoming, |cloud| {
                cloud.injected_error(*refusal, &incoming.request, &self.clock)
            })),
            Effect::Html { status } => wire_faults::proxy_page(*status),
            Effect::Canned { status, body, headers } => wire_faults::canned(*status, body, headers),
            Effect::Redirect { origin } => wire_faults::intact(
                Reply::empty(307).with_header("location", format!("{origin}{}", incoming.target)),
            ),
            Effect::Reset => wire_faults::reset(),
            Effect::Hang => wire_faults::hang(),
            Effect::Flood => wire_faults::flood(),
            Effect::DropReply => {
                self.handle(&incoming);
                wire_faults::reset()
            }
            Effect::Truncate => wire_faults::truncated(self.handle(&incoming)),
            Effect::Trickle => wire_faults::trickle(self.handle(&incoming)),
            Effect::Replace { from, to } => wire_faults::replaced(self.handle(&incoming), from, to),
            Effect::ForeignLinks { origin } => {
                wire_faults::replaced(self.handle(&incoming), &self.origin, origin)
            }
            Effect::PagingLoop | Effect::EndlessPages => {
                let page = if matches!(hit.effect, Effect::PagingLoop) { 0 } else { incoming.number };
                wire_faults::remove_fake_page_token(&mut incoming.request);
                wire_faults::with_next_page(self.handle(&incoming), &incoming.request, page)
            }
        };
        count_hit();
        response
    }
}
