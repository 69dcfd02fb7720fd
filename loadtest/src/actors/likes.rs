//! Likes on one post, as fast as they are acknowledged.

use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::ValueEnum;
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream};
use ovation_protocol::fingerprint;
use ovation_protocol::limits::BATCH;
use ovation_protocol::v1::client_frame::Request;
use ovation_protocol::v1::{MarkKind, SetMark, reply};
use serde_json::json;
use tokio::task::JoinSet;

use crate::client::{Deployment, PATIENCE, Socket, answer_of, frame};

const BATCHES_AT_ONCE: usize = 8;

/// What the app's user ids look like.
#[derive(Clone, Copy, ValueEnum)]
pub enum Ids {
    Consecutive,
    /// Numbers below 2^32.
    Scattered,
    /// Numbers of 19 digits.
    Long,
    Uuid,
}

impl Ids {
    fn user(self, index: u32) -> String {
        let random = |salt| fingerprint(&[salt, &index.to_string()]);
        match self {
            Self::Consecutive => (index + 1).to_string(),
            // An odd factor gives every index a number of its own.
            Self::Scattered => index.wrapping_mul(0x9E37_79B1).to_string(),
            Self::Long => (10u64.pow(18) + random("") % (8 * 10u64.pow(18))).to_string(),
            Self::Uuid => {
                let hex = format!("{:016x}{:016x}", random("high"), random("low"));
                [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Likes {
    pub acknowledged: u64,
    pub refused: u64,
    /// The users whose last acknowledged wish was on.
    pub on: u64,
}

pub async fn connect(
    deployment: &Deployment,
    likers: u32,
    ids: Ids,
) -> anyhow::Result<Vec<Socket>> {
    super::connect(deployment, likers, None, |index| index, |index| ids.user(index)).await
}

/// Each socket likes and unlikes at random until `end`, with `in_flight` requests at a time.
pub async fn on_sockets(
    sockets: Vec<Socket>,
    post: &str,
    in_flight: u32,
    seed: u64,
    start: Instant,
    end: Instant,
) -> anyhow::Result<Likes> {
    let mut tasks = JoinSet::new();
    for (socket, index) in sockets.into_iter().zip(0..) {
        tasks.spawn(toggle(
            socket,
            post.into(),
            in_flight,
            fastrand::Rng::with_seed(seed.wrapping_add(index)),
            start,
            end,
        ));
    }
    let add = |sum: Likes, one: Likes| Likes {
        acknowledged: sum.acknowledged + one.acknowledged,
        refused: sum.refused + one.refused,
        on: sum.on + one.on,
    };
    tasks.join_all().await.into_iter().try_fold(Likes::default(), |sum, one| Ok(add(sum, one?)))
}

async fn toggle(
    mut socket: Socket,
    post: String,
    in_flight: u32,
    mut rng: fastrand::Rng,
    start: Instant,
    end: Instant,
) -> anyhow::Result<Likes> {
    tokio::time::sleep_until(start.into()).await;
    let (mut likes, mut id, mut is_settled) = (Likes::default(), 0, true);
    // Only an acknowledged last wish says what the mark is, so one is sought past the end if need be.
    while Instant::now() < end || !is_settled {
        ensure!(Instant::now() < end + 3 * PATIENCE, "a like was never acknowledged");
        for _ in 0..if is_settled { in_flight } else { 1 } {
            (id, likes.on) = (id + 1, (rng.u8(..4) > 0).into());
            let mark =
                SetMark { kind: MarkKind::Like.into(), target: post.clone(), on: likes.on == 1 };
            socket.0.feed(frame(id, &id.to_string(), Request::SetMark(mark))).await?;
        }
        socket.0.flush().await?;
        let mut wait = None;
        while likes.acknowledged + likes.refused < id.into() {
            match tokio::time::timeout(PATIENCE, socket.reply()).await??.result {
                Some(reply::Result::Error(error)) => {
                    (likes.refused, wait) = (likes.refused + 1, Some(error.retry_after_ms))
                }
                _ => likes.acknowledged += 1,
            }
        }
        is_settled = wait.is_none();
        if let Some(millis) = wait {
            tokio::time::sleep(Duration::from_millis(millis.into())).await;
        }
    }
    Ok(likes)
}

/// Each of `likers` likes once, in the backend's batches.
pub async fn over_http(
    deployment: &Deployment,
    post: &str,
    likers: u32,
    ids: Ids,
    start: Instant,
) -> anyhow::Result<Likes> {
    tokio::time::sleep_until(start.into()).await;
    let send = async |first: u32| {
        let like =
            |index| json!({"kind": "like", "target": post, "user": ids.user(index), "on": true});
        let marks: Vec<_> = (first..likers).take(BATCH).map(like).collect();
        answer_of(deployment.post(first / BATCH as u32, "marks", &json!({"marks": marks})))
            .await
            .map(drop)
    };
    stream::iter((0..likers).step_by(BATCH))
        .map(send)
        .buffer_unordered(BATCHES_AT_ONCE)
        .try_collect::<()>()
        .await?;
    Ok(Likes { acknowledged: likers.into(), refused: 0, on: likers.into() })
}
