//! Putting credentials on a request, and keeping tokens fresh.

use std::time::Duration;

use async_trait::async_trait;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Error, Result};

/// Renew this long before a token runs out.
const EARLY: SignedDuration = SignedDuration::from_secs(120);
/// For a token that does not say when it runs out.
const ASSUMED_LIFE: SignedDuration = SignedDuration::from_mins(30);
/// A failure is shared for this long, so that a signed-out source does not start a helper for each request.
const FAILURE_KEPT: Duration = Duration::from_secs(1);
const LONGEST_RENEWAL: Duration = Duration::from_secs(45);

#[async_trait]
pub trait Signer: Send + Sync {
    /// Called for each attempt, on the exact request that will leave. `vendor_url` is where it was
    /// addressed before any endpoint was applied.
    async fn sign(&self, request: &mut reqwest::Request, vendor_url: &url::Url) -> Result<()>;

    /// The cloud refused the credential on `request`; the next signing should get a new one.
    async fn refused(&self, request: &reqwest::Request);

    /// How to sign in again, such as "run `az login`".
    fn fix(&self) -> String;

    /// Who the cloud takes us for, if that is known by now. Never a secret.
    fn identity(&self) -> Option<String>;
}

#[derive(Clone)]
pub struct Token {
    pub secret: SecretString,
    pub expires_at: Option<Timestamp>,
    pub identity: Option<String>,
}

#[async_trait]
pub trait TokenSource: Send + Sync {
    /// Gets a new token. Fails with `SignedOut` where signing in would help.
    async fn fetch(&self) -> Result<Token>;

    fn fix(&self) -> String;
}

/// A bearer token, or keys to sign with.
pub trait Credential: Clone {
    fn expires_at(&self) -> Option<Timestamp>;

    fn is_on(&self, request: &reqwest::Request) -> bool;
}

impl Credential for Token {
    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }

    fn is_on(&self, request: &reqwest::Request) -> bool {
        request.headers().get(AUTHORIZATION) == self.header().ok().as_ref()
    }
}

/// Holds one token in memory. However many requests need a new one, it is fetched once.
pub struct TokenCache<T = Token> {
    held: Mutex<Held<T>>,
}

enum Held<T> {
    Nothing,
    Token { token: T, renew_at: Timestamp },
    Failure { error: Error, until: Instant },
}

impl<T> Default for TokenCache<T> {
    fn default() -> Self {
        Self { held: Mutex::new(Held::Nothing) }
    }
}

impl<T: Credential> TokenCache<T> {
    pub async fn get(&self, fetch: impl Future<Output = Result<T>>) -> Result<T> {
        let mut held = self.held.lock().await;
        // The wall clock, because a monotonic one stops while a laptop sleeps.
        let now = Timestamp::now();
        match &*held {
            Held::Token { token, renew_at } if now < *renew_at => return Ok(token.clone()),
            Held::Failure { error, until } if Instant::now() < *until => return Err(error.clone()),
            _ => {}
        }
        let fetched = tokio::time::timeout(LONGEST_RENEWAL, fetch).await.unwrap_or_else(|_| {
            Err(Error::signed_out("getting a token took too long", "check the login and the network"))
        });
        *held = match &fetched {
            Ok(token) => {
                let life = token.expires_at().map_or(ASSUMED_LIFE, |at| at.duration_since(now));
                let usable = (life - EARLY).max(life / 2).max(SignedDuration::from_secs(1));
                Held::Token { token: token.clone(), renew_at: now.saturating_add(usable).unwrap_or(now) }
            }
            Err(error) => Held::Failure { error: error.clone(), until: Instant::now() + FAILURE_KEPT },
        };
        fetched
    }

    /// Drops the token if it is the one on `request`, and not a newer one that another request fetched.
    pub async fn refused(&self, request: &reqwest::Request) {
        let mut held = self.held.lock().await;
        if let Held::Token { token, .. } = &*held
            && token.is_on(request)
        {
            *held = Held::Nothing;
        }
    }
}

impl Token {
    pub fn put_on(&self, request: &mut reqwest::Request) -> Result<()> {
        request.headers_mut().insert(AUTHORIZATION, self.header()?);
        Ok(())
    }

    fn header(&self) -> Result<HeaderValue> {
        let mut value =
            HeaderValue::from_str(&format!("Bearer {}", self.secret.expose_secret())).map_err(|_| {
                Error::signed_out("the token is not one line of text", "check where it comes from")
            })?;
        value.set_sensitive(true);
        Ok(value)
    }
}

/// Signs with a bearer token from one source.
pub struct Bearer {
    source: Box<dyn TokenSource>,
    cache: TokenCache,
    identity: std::sync::Mutex<Option<String>>,
}

impl Bearer {
    pub fn new(source: Box<dyn TokenSource>) -> Self {
        Self { source, cache: TokenCache::default(), identity: std::sync::Mutex::default() }
    }
}

#[async_trait]
impl Signer for Bearer {
    async fn sign(&self, request: &mut reqwest::Request, _: &url::Url) -> Result<()> {
        let token = self.cache.get(self.source.fetch()).await?;
        if let Ok(mut identity) = self.identity.lock() {
            identity.clone_from(&token.identity);
        }
        token.put_on(request)
    }

    async fn refused(&self, request: &reqwest::Request) {
        self.cache.refused(request).await;
    }

    fn fix(&self) -> String {
        self.source.fix()
    }

    fn identity(&self) -> Option<String> {
        self.identity.lock().ok()?.clone()
    }
}
