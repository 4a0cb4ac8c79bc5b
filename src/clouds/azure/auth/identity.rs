//! Tokens through azure_identity: a client secret, workload identity, or managed identity.

use std::sync::Arc;

use async_trait::async_trait;
use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::TokenCredential;
use azure_core::http::{AsyncRawResponse, ClientOptions, HttpClient, Request, RetryOptions, Transport};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use jiff::Timestamp;
use url::Url;

use super::AuthContext;
use crate::clouds::shared::auth::{token, variable};
use crate::config::{Auth, AuthMethod};
use crate::http::{Error, Result, Token, TokenSource, is_loopback, plain_client};
use crate::text::{REDACTED, redact_text};

const TENANT: &str = "AZURE_TENANT_ID";
const CLIENT: &str = "AZURE_CLIENT_ID";
const SECRET: &str = "AZURE_CLIENT_SECRET";
const TOKEN_FILE: &str = "AZURE_FEDERATED_TOKEN_FILE";

pub fn is_in_environment() -> bool {
    let is_set = |name| variable(name).is_some();
    is_set(TENANT) && is_set(CLIENT) && (is_set(SECRET) || is_set(TOKEN_FILE))
}

pub struct IdentityTokenSource(pub Arc<AuthContext>);

#[async_trait]
impl TokenSource for IdentityTokenSource {
    async fn fetch(&self) -> Result<Token> {
        let scope = format!("{}/.default", self.0.audience.unwrap_or(self.0.endpoints().arm));
        // The credential is created for each fetch. Its own cache would return a token that Azure has
        // rejected, or reuse an assertion that has since been rotated.
        let issued = self
            .credential()
            .await?
            .get_token(&[&scope], None)
            .await
            .map_err(|error| self.failure(&error))?;
        let token = token(issued.token.secret());
        Ok(Token {
            expires_at: Timestamp::from_second(issued.expires_on.unix_timestamp()).ok(),
            identity: token
                .identity
                .or_else(|| variable(CLIENT))
                .or_else(|| Some("the managed identity".into())),
            secret: token.secret,
        })
    }

    fn fix(&self) -> String {
        match self.0.auth {
            Auth::Method(AuthMethod::Metadata) => {
                format!("check that this machine has a managed identity; {CLIENT} chooses among several")
            }
            Auth::Method(AuthMethod::File) => format!("check {TENANT}, {CLIENT} and {TOKEN_FILE}"),
            _ => format!("check {TENANT}, {CLIENT}, and {SECRET} or {TOKEN_FILE}"),
        }
    }
}

impl IdentityTokenSource {
    async fn credential(&self) -> Result<Arc<dyn TokenCredential>> {
        let required =
            |name| variable(name).ok_or_else(|| Error::signed_out(format!("{name} is not set"), self.fix()));
        let created: azure_core::Result<Arc<dyn TokenCredential>> = match (&self.0.auth, variable(SECRET)) {
            (Auth::Method(AuthMethod::Metadata), _) => {
                // The identity service is local to this machine, so it is reached without a proxy.
                let client = plain_client(Url::parse("http://localhost").ok().as_ref(), None).await?;
                let options = ManagedIdentityCredentialOptions {
                    user_assigned_id: variable(CLIENT).map(UserAssignedId::ClientId),
                    client_options: ClientOptions {
                        transport: Some(Transport::new(Arc::new(client))),
                        ..ClientOptions::default()
                    },
                };
                ManagedIdentityCredential::new(Some(options)).map(|credential| credential as _)
            }
            (auth, Some(secret)) if *auth != Auth::Method(AuthMethod::File) => {
                let options = ClientSecretCredentialOptions { client_options: self.entra_options().await? };
                ClientSecretCredential::new(
                    &required(TENANT)?,
                    required(CLIENT)?,
                    secret.into(),
                    Some(options),
                )
                .map(|credential| credential as _)
            }
            _ => {
                let options = WorkloadIdentityCredentialOptions {
                    tenant_id: Some(required(TENANT)?),
                    client_id: Some(required(CLIENT)?),
                    token_file_path: Some(required(TOKEN_FILE)?.into()),
                    credential_options: ClientAssertionCredentialOptions {
                        client_options: self.entra_options().await?,
                    },
                };
                WorkloadIdentityCredential::new(Some(options)).map(|credential| credential as _)
            }
        };
        created.map_err(|error| self.failure(&error))
    }

    async fn entra_options(&self) -> Result<ClientOptions> {
        let host = variable("AZURE_AUTHORITY_HOST").unwrap_or_else(|| self.0.endpoints().login.into());
        let authority = Url::parse(&host)
            .ok()
            .filter(|url| url.scheme() == "https" || url.scheme() == "http" && is_loopback(url));
        let authority = authority.ok_or_else(|| {
            Error::signed_out("AZURE_AUTHORITY_HOST is not an https URL", "correct it or unset it")
        })?;
        let client = plain_client(Some(&authority), self.0.ca_file.as_deref()).await?;
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host = authority.as_str().replacen("http://", "https://", 1);
        Ok(ClientOptions {
            cloud: Some(Arc::new(cloud.into())),
            retry: RetryOptions::none(),
            transport: Some(Transport::new(Arc::new(AuthorityTransport { client, authority }))),
            ..ClientOptions::default()
        })
    }

    fn failure(&self, error: &azure_core::Error) -> Error {
        let message = error.to_string();
        let message = message.split("To troubleshoot").next().unwrap_or_default();
        let message =
            variable(SECRET).map_or(message.to_owned(), |secret| message.replace(&secret, REDACTED));
        Error::signed_out(redact_text(&message), self.fix())
    }
}

/// Sends token requests to the authority's real URL. azure_identity requires https, but an authority on
/// loopback may use http, as `endpoint` may.
#[derive(Debug)]
struct AuthorityTransport {
    client: reqwest::Client,
    authority: Url,
}

#[async_trait]
impl HttpClient for AuthorityTransport {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let mut updated = request.clone();
        *updated.url_mut() = self.authority.join(request.url().path())?;
        self.client.execute_request(&updated).await
    }
}
