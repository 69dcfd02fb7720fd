//! Taps at a steady rate, on sockets that are spread over all nodes.

use std::time::{Duration, Instant};

use futures_util::SinkExt;
use ovation_protocol::v1::client_frame::Request;
use ovation_protocol::v1::{Ping, Tap};
use tokio::task::JoinSet;

use crate::client::{Deployment, PATIENCE, Socket, frame};

pub async fn connect(
    deployment: &Deployment,
    tappers: u32,
    room: &str,
) -> anyhow::Result<Vec<Socket>> {
    super::connect(
        deployment,
        tappers,
        Some(room),
        |index| index,
        |index| format!("tapper-{index}"),
    )
    .await
}

/// Sends `frames` of `tap` evenly over `duration`, and returns how many were not refused.
pub async fn send(
    sockets: Vec<Socket>,
    tap: Tap,
    frames: u64,
    start: Instant,
    duration: Duration,
) -> anyhow::Result<u64> {
    let (mut tasks, tappers) = (JoinSet::new(), sockets.len());
    for (mut socket, first) in sockets.into_iter().zip(0..) {
        let message = frame(0, "", Request::Tap(tap.clone()));
        tasks.spawn(async move {
            let mut taken = 0;
            for index in (first..frames).step_by(tappers) {
                let mut due = std::pin::pin!(tokio::time::sleep_until(
                    (start + duration.mul_f64(index as f64 / frames as f64)).into()
                ));
                loop {
                    tokio::select! {
                        () = &mut due => break,
                        // With the id 0, only a refusal is answered.
                        refusal = socket.reply() => taken -= refusal.map(|_| 1)?,
                    }
                }
                socket.0.send(message.clone()).await?;
                taken += 1;
            }
            // The answer to this comes after every refusal.
            socket.0.send(frame(1, "", Request::Ping(Ping {}))).await?;
            while tokio::time::timeout(PATIENCE, socket.reply()).await??.id == 0 {
                taken -= 1;
            }
            anyhow::Ok(taken)
        });
    }
    tasks.join_all().await.into_iter().sum()
}
