//! The key server's public keys: cached, refreshed, and trusted for a while without it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use ovation_store::Health;
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::Notify;

use crate::config::{Secret, SettingError};
use crate::outbound;

const REFRESH_EVERY: Duration = Duration::from_secs(5 * 60);
const RETRY_EVERY: Duration = Duration::from_secs(5);
/// However many unknown keys clients name, the key server is asked no more often than this.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// How long keys stay valid while the key server is down.
const LIFETIME: Duration = Duration::from_secs(60 * 60);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const DOCUMENT_BYTES: usize = 1 << 20;

pub struct Key {
    pub id: Option<String>,
    pub algorithm: Algorithm,
    pub key: DecodingKey,
}

pub struct Jwks {
    url: Url,
    client: reqwest::Client,
    fetched: Mutex<(Arc<[Key]>, Instant)>,
    wanted: Notify,
    refreshed: Notify,
    pub health: Arc<Health>,
}

impl Jwks {
    pub fn new(url: &Secret) -> Result<Arc<Self>, SettingError> {
        let (client, url) = outbound::client("jwks_url", url)?;
        let fetched = Mutex::new((Arc::default(), Instant::now()));
        Ok(Arc::new(Self {
            url,
            client,
            fetched,
            wanted: Notify::new(),
            refreshed: Notify::new(),
            health: Health::new("jwks"),
        }))
    }

    pub fn keys(&self, now: Instant) -> Arc<[Key]> {
        let (keys, fetched_at) = &*self.fetched.lock();
        if now < *fetched_at + LIFETIME { keys.clone() } else { Arc::default() }
    }

    /// Waits for the next fetch to end, and brings that about.
    pub async fn refresh(&self) {
        let refreshed = self.refreshed.notified();
        self.wanted.notify_one();
        refreshed.await;
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        loop {
            if let Ok(keys) = self.health.watch(FETCH_TIMEOUT, self.fetch()).await {
                *self.fetched.lock() = (keys, Instant::now());
            }
            self.refreshed.notify_waiters();
            tokio::time::sleep(LEAST_PAUSE).await;
            let period = if self.health.is_up() { REFRESH_EVERY } else { RETRY_EVERY };
            let _ = tokio::time::timeout(period, self.wanted.notified()).await;
        }
    }

    async fn fetch(&self) -> Result<Arc<[Key]>, String> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }

        let document: Document =
            outbound::json(self.client.get(self.url.clone()), DOCUMENT_BYTES).await?;
        // One key of a kind that we do not know must not spoil the others.
        Ok(document
            .keys
            .into_iter()
            .filter_map(|key| usable(serde_json::from_value(key).ok()?))
            .collect())
    }
}

fn usable(jwk: Jwk) -> Option<Key> {
    let algorithm = match &jwk.algorithm {
        _ if jwk.common.public_key_use == Some(PublicKeyUse::Encryption) => return None,
        AlgorithmParameters::RSA(_) => Algorithm::RS256,
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
            Algorithm::ES256
        }
        _ => return None,
    };
    Some(Key { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id, algorithm })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_outlive_the_key_server_for_an_hour_and_no_longer() {
        let jwks = Jwks::new(&String::from("http://127.0.0.1/keys").into()).unwrap();
        let key = Key {
            id: None,
            algorithm: Algorithm::RS256,
            key: DecodingKey::from_rsa_raw_components(&[1], &[1]),
        };
        let fetched_at = Instant::now();
        *jwks.fetched.lock() = (Arc::new([key]), fetched_at);
        assert_eq!(jwks.keys(fetched_at + Duration::from_secs(3599)).len(), 1);
        assert_eq!(jwks.keys(fetched_at + Duration::from_secs(3600)).len(), 0);
    }
}
