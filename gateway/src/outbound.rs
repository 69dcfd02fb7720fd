//! HTTP calls to the operator's own servers.

use reqwest::{Client, RequestBuilder, Url};
use serde::de::DeserializeOwned;

use crate::config::{Secret, SettingError};

/// The URL is a secret too, since it may hold a password.
pub fn client(setting: &'static str, url: &Secret) -> Result<(Client, Url), SettingError> {
    let url = Url::parse(url.expose()).map_err(|error| SettingError::new(setting, error))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(SettingError::new(setting, "the URL must begin with https:// or http://"));
    }
    // A redirect could lead a signed call, or our trust in keys, to a host that nobody chose.
    let client = Client::builder().redirect(reqwest::redirect::Policy::none()).build();
    Ok((client.map_err(|error| SettingError::new(setting, error))?, url))
}

/// Sends `request`, and reads a JSON answer of at most `most_bytes`.
pub async fn json<T: DeserializeOwned>(
    request: RequestBuilder,
    most_bytes: usize,
) -> Result<T, String> {
    // The URL may hold a secret, and this text is logged.
    let describe = |error: reqwest::Error| format!("{:?}", error.without_url());
    let mut response = request.send().await.map_err(describe)?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > most_bytes {
            return Err(format!("its answer is longer than {most_bytes} bytes"));
        }
    }
    serde_json::from_slice(&body)
        .map_err(|error| format!("its answer is not the expected JSON: {error}"))
}
