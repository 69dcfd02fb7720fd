//! Asks the app before a danmu is accepted.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use futures_util::future::Shared;
use ovation_protocol::limits::NOTICE_CHARS;
use ovation_protocol::v1::{Danmu, Error, ErrorCode, Sent};
use ovation_protocol::{RequestKey, unix_ms};
use ovation_store::{Health, Receipt};
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::api::DanmuBody;
use crate::config::{Moderation, OnFailure, SettingError, required};
use crate::outbound;

/// Carries the default budget of several rooms when the app takes 50 ms to answer.
const CALLS_AT_ONCE: usize = 64;
const ANSWER_BYTES: usize = 16 * 1024;

#[derive(Serialize)]
struct Question<'a> {
    room: &'a str,
    #[serde(flatten)]
    danmu: DanmuBody,
}

#[derive(Deserialize)]
struct Verdict {
    allow: bool,
    reason: Option<String>,
}

pub struct Review {
    url: Url,
    client: reqwest::Client,
    key: hmac::Key,
    timeout: Duration,
    on_failure: OnFailure,
    calls: Semaphore,
    /// The requests that are being reviewed, whose retries share their outcome.
    pub underway: Mutex<HashMap<RequestKey, Shared<Receipt<Sent>>>>,
    pub health: Arc<Health>,
}

impl Review {
    pub fn new(settings: &Moderation) -> Result<Option<Self>, SettingError> {
        let Some(url) = &settings.review_url else { return Ok(None) };
        let (client, url) = outbound::client("review_url", url)?;
        Ok(Some(Self {
            client,
            url,
            key: hmac::Key::new(
                hmac::HMAC_SHA256,
                required("review_secret", &settings.review_secret)?.as_bytes(),
            ),
            timeout: Duration::from_millis(settings.review_timeout_ms),
            on_failure: settings.review_on_failure,
            calls: Semaphore::new(CALLS_AT_ONCE),
            underway: Mutex::default(),
            health: Health::new("review"),
        }))
    }

    pub async fn ask(&self, room: &str, danmu: &Danmu) -> Result<(), Error> {
        let verdict = self
            .health
            .watch(self.timeout, self.call(Question { room, danmu: danmu.clone().into() }))
            .await;
        match verdict {
            Ok(Verdict { allow: true, .. }) => Ok(()),
            Ok(Verdict { allow: false, reason }) => {
                let reason = reason.as_deref().unwrap_or("the app's review refused the danmu");
                Err(Error::new(
                    ErrorCode::Blocked,
                    reason.chars().take(NOTICE_CHARS).collect::<String>(),
                ))
            }
            Err(refusal) => {
                metrics::counter!("ovation_review_failures_total").increment(1);
                if self.on_failure == OnFailure::Accept { Ok(()) } else { Err(refusal) }
            }
        }
    }

    /// Waiting for a turn counts against the time-out, which bounds the queue too.
    async fn call(&self, question: Question<'_>) -> Result<Verdict, String> {
        let _turn = self.calls.acquire().await.expect("the semaphore is never closed");
        let body = serde_json::to_string(&question).expect("a question is plain data");
        let seconds = unix_ms() / 1000;
        let signature = hex::encode(hmac::sign(&self.key, format!("{seconds}.{body}").as_bytes()));
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        outbound::json(
            request.header("ovation-signature", format!("t={seconds},v1={signature}")).body(body),
            ANSWER_BYTES,
        )
        .await
    }
}
