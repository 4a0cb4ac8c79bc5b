//! What every cloud's sign-in shares: `token_env` and `token_command`.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::Deserialize;

use crate::config::Auth;
use crate::http::{Error, Result, Token, TokenSource};
pub use crate::http::{HelperError, run_helper};

/// Returns the token source that the config names, if it names one.
pub fn configured(auth: &Auth) -> Option<Box<dyn TokenSource>> {
    match auth {
        Auth::TokenEnv(name) => Some(Box::new(Variable(name.clone()))),
        Auth::TokenCommand(command) => Some(Box::new(Command(command.clone()))),
        Auth::Ambient | Auth::Method(_) => None,
    }
}

/// Returns an environment variable's value, unless it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Makes a bearer token. If it is a JWT, its claims give the identity and the expiry.
pub fn token(secret: &str) -> Token {
    #[derive(Default, Deserialize)]
    struct Claims {
        exp: Option<i64>,
        upn: Option<String>,
        email: Option<String>,
        unique_name: Option<String>,
        appid: Option<String>,
    }
    let secret = secret.trim();
    let secret = secret.strip_prefix("Bearer ").unwrap_or(secret);
    let payload = secret.split('.').nth(1).and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok());
    let claims: Claims = payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    Token {
        secret: secret.into(),
        expires_at: claims.exp.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        identity: claims.upn.or(claims.email).or(claims.unique_name).or(claims.appid),
    }
}

struct Variable(String);

#[async_trait]
impl TokenSource for Variable {
    async fn fetch(&self) -> Result<Token> {
        let value = variable(&self.0)
            .ok_or_else(|| Error::signed_out(format!("{} is not set", self.0), self.fix()))?;
        let token = token(&value);
        Ok(Token {
            identity: token.identity.clone().or_else(|| Some(format!("the token in {}", self.0))),
            ..token
        })
    }

    fn fix(&self) -> String {
        format!("set {} to a valid token and start rolltop again", self.0)
    }
}

struct Command(Vec<String>);

#[async_trait]
impl TokenSource for Command {
    async fn fetch(&self) -> Result<Token> {
        let (program, arguments) =
            self.0.split_first().ok_or_else(|| Error::signed_out("token_command is empty", self.fix()))?;
        let output = run_helper(program, arguments)
            .await
            .map_err(|error| Error::signed_out(error.to_string(), self.fix()))?;
        if output.trim().is_empty() {
            return Err(Error::signed_out(format!("{program} printed no token"), self.fix()));
        }
        let token = token(&output);
        let name = std::path::Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        Ok(Token {
            identity: token.identity.clone().or_else(|| Some(format!("the token from {name}"))),
            ..token
        })
    }

    fn fix(&self) -> String {
        "run the source's token_command yourself, and sign in if it asks".into()
    }
}
