//! Sends the schedule's danmu, each with a request id, on sockets or over HTTP.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{SinkExt, StreamExt, stream};
use ovation_protocol::v1::client_frame::Request;
use ovation_protocol::v1::{Danmu, ErrorCode, SendDanmu, reply};
use reqwest::StatusCode;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::checker::Outcome;
use crate::client::{Deployment, PATIENCE, Socket, frame};
use crate::schedule::{SENDERS, Schedule, sender};

const HTTP_CONNECTIONS: usize = 64;

pub async fn connect(deployment: &Deployment, room: &str) -> anyhow::Result<Vec<Socket>> {
    super::connect(deployment, SENDERS, Some(room), |_| 0, sender).await
}

/// A thread sleeps more exactly than a task, whose timer would add a millisecond to each latency.
fn pace(schedule: Arc<Schedule>, start: Instant, send: impl FnMut(Range<u32>) + Send + 'static) {
    std::thread::spawn(move || schedule.pace(start, send));
}

/// Returns what became of each danmu.
pub async fn on_sockets(
    sockets: Vec<Socket>,
    schedule: Arc<Schedule>,
    start: Instant,
) -> anyhow::Result<Vec<Outcome>> {
    let (mut tasks, mut queues) = (JoinSet::new(), Vec::new());
    for socket in sockets {
        let (queue, due) = mpsc::unbounded_channel();
        tasks.spawn(send_share(socket, schedule.clone(), due));
        queues.push(queue);
    }
    let mut outcomes = vec![Outcome::Unknown; schedule.count as usize];
    pace(schedule, start, move |due| {
        for number in due {
            // A sender that has failed says so itself.
            let _ = queues[(number % SENDERS) as usize].send(number);
        }
    });
    for share in tasks.join_all().await {
        share?.into_iter().for_each(|(number, outcome)| outcomes[number as usize] = outcome);
    }
    Ok(outcomes)
}

async fn send_share(
    mut socket: Socket,
    schedule: Arc<Schedule>,
    mut due: mpsc::UnboundedReceiver<u32>,
) -> anyhow::Result<Vec<(u32, Outcome)>> {
    let (mut outcomes, mut sent, mut numbers) = (Vec::new(), 0, Vec::new());
    loop {
        tokio::select! {
            taken = due.recv_many(&mut numbers, 256) => {
                if taken == 0 {
                    break;
                }
                for number in numbers.drain(..) {
                    let Danmu { text, color, mode, video_ms, .. } = schedule.danmu(number);
                    let danmu = SendDanmu { room: schedule.room.clone(), text, color, mode, video_ms };
                    socket.0.feed(frame(number + 1, &number.to_string(), Request::Danmu(danmu))).await?;
                }
                socket.0.flush().await?;
                sent += taken;
            }
            reply = socket.reply() => outcomes.push(outcome_of(reply?)),
        }
    }
    while outcomes.len() < sent
        && let Ok(reply) = tokio::time::timeout(PATIENCE, socket.reply()).await
    {
        outcomes.push(outcome_of(reply?));
    }
    Ok(outcomes)
}

fn outcome_of(reply: ovation_protocol::v1::Reply) -> (u32, Outcome) {
    let outcome = match reply.result {
        Some(reply::Result::Error(error)) if error.code() == ErrorCode::OutcomeUnknown => {
            Outcome::Unknown
        }
        Some(reply::Result::Error(_)) => Outcome::Refused,
        _ => Outcome::Accepted,
    };
    (reply.id - 1, outcome)
}

/// Returns what became of each danmu.
pub async fn over_http(
    deployment: &Deployment,
    schedule: Arc<Schedule>,
    start: Instant,
) -> Vec<Outcome> {
    let (queue, mut due) = mpsc::unbounded_channel();
    pace(schedule.clone(), start, move |numbers| drop(queue.send(numbers)));
    let path = format!("rooms/{}/danmu", schedule.room);
    let send = async |number: u32| {
        let danmu = schedule.danmu(number);
        let mode = danmu.mode().as_str_name().trim_start_matches("MODE_").to_lowercase();
        let body = json!({"user": danmu.user, "text": danmu.text, "color": danmu.color, "mode": mode, "video_ms": number});
        let Ok(response) =
            deployment.post(0, &path, &body).header("idempotency-key", number).send().await
        else {
            return Outcome::Unknown;
        };
        match (response.status(), response.bytes().await) {
            (StatusCode::OK, _) => Outcome::Accepted,
            (StatusCode::GATEWAY_TIMEOUT, _) => Outcome::Unknown,
            _ => Outcome::Refused,
        }
    };
    stream::poll_fn(|context| due.poll_recv(context))
        .flat_map(stream::iter)
        .map(send)
        .buffered(HTTP_CONNECTIONS)
        .collect()
        .await
}
