//! All that a run sends, and the check of the totals that it should lead to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::Args;
use ovation_protocol::v1::Tap;

use crate::actors::likes::{Ids, Likes};
use crate::actors::{danmu, likes, taps};
use crate::checker::Outcome;
use crate::client::{Deployment, PATIENCE, answer_of};
use crate::report::{Kind, Mismatch, Report};
use crate::run::{Run, Via};
use crate::schedule::Schedule;

/// How long a count must stay right, lest it only be passing through the right value.
const RESTS_FOR: Duration = Duration::from_millis(500);
/// The pause between the last join and the start, in which the viewer count settles.
const SETTLE: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Extras {
    /// Taps a second
    #[arg(long, default_value_t = 0)]
    tap_rate: u64,
    /// Sockets that tap
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    tappers: u32,
    /// Taps in each frame
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    taps_per_frame: u32,
    /// Users who like one post: on sockets they like and unlike as fast as they can, and over HTTP once each
    #[arg(long, default_value_t = 0)]
    likers: u32,
    /// Requests that each liker's socket has in flight
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    in_flight: u32,
    /// What the likers' ids look like
    #[arg(long, default_value = "consecutive")]
    ids: Ids,
}

/// What the senders were told, and how long taps and likes took.
pub struct Sent {
    pub danmu: Vec<Outcome>,
    pub taps: u64,
    tap_frames: (u64, Duration),
    likes: (Likes, Duration),
}

impl Run {
    /// Connects the senders, tells `ready` when they will start, and sends.
    pub async fn send(
        &self,
        deployment: &Deployment,
        schedule: &Arc<Schedule>,
        seed: u32,
        ready: std::sync::mpsc::Sender<Instant>,
    ) -> anyhow::Result<Sent> {
        let Extras { tap_rate, tappers, taps_per_frame, likers, in_flight, ids } = self.extras;
        let (name, on_sockets, duration) =
            (&schedule.room, self.via == Via::Socket, Duration::from_secs(self.seconds.into()));
        let senders = if on_sockets && !self.floor {
            danmu::connect(deployment, name).await?
        } else {
            Vec::new()
        };
        let tappers =
            taps::connect(deployment, if tap_rate > 0 { tappers } else { 0 }, name).await?;
        let liking = likes::connect(deployment, if on_sockets { likers } else { 0 }, ids).await?;
        let start = Instant::now() + SETTLE;
        ready.send(start)?;
        let danmu = async {
            if self.floor {
                tokio::time::sleep_until((start + duration).into()).await;
                return Ok(vec![Outcome::Accepted; schedule.count as usize]);
            }
            if on_sockets {
                danmu::on_sockets(senders, schedule.clone(), start).await
            } else {
                Ok(danmu::over_http(deployment, schedule.clone(), start).await)
            }
        };
        let tap_frames = async {
            let frames = tap_rate * u64::from(self.seconds) / u64::from(taps_per_frame);
            Ok((
                taps::send(
                    tappers,
                    Tap { room: name.clone(), count: taps_per_frame },
                    frames,
                    start,
                    duration,
                )
                .await?,
                start.elapsed(),
            ))
        };
        let likes = async {
            let likes = match on_sockets {
                true => {
                    likes::on_sockets(liking, name, in_flight, seed.into(), start, start + duration)
                        .await?
                }
                false => likes::over_http(deployment, name, likers, ids, start).await?,
            };
            anyhow::Ok((likes, start.elapsed()))
        };
        let (danmu, tap_frames, likes) = tokio::try_join!(danmu, tap_frames, likes)?;
        Ok(Sent { danmu, taps: tap_frames.0 * u64::from(taps_per_frame), tap_frames, likes })
    }

    pub async fn check_totals(
        &self,
        deployment: &Deployment,
        name: &str,
        sent: &Sent,
        report: &mut Report,
    ) -> anyhow::Result<()> {
        if self.extras.tap_rate > 0 {
            let ((frames, took), taps) = (sent.tap_frames, sent.taps);
            report.add("taps_per_second", taps as f64 / took.as_secs_f64());
            report.add("tap_frames_per_second", frames as f64 / took.as_secs_f64());
            report.mismatches.extend(
                settle(deployment, &format!("rooms/{name}"), "taps", taps, Kind::Taps).await?,
            );
        }
        if self.extras.likers > 0 {
            let (likes, took) = sent.likes;
            report.add(
                "marks_acknowledged_per_second",
                likes.acknowledged as f64 / took.as_secs_f64(),
            );
            report.add("marks_refused", likes.refused as f64);
            let waiting = Instant::now();
            report.mismatches.extend(
                settle(deployment, &format!("posts/{name}/counts"), "likes", likes.on, Kind::Marks)
                    .await?,
            );
            report.add(
                "count_exact_after_ms",
                waiting.elapsed().saturating_sub(RESTS_FOR).as_millis() as f64,
            );
        }
        Ok(())
    }
}

/// Waits for `field` to come to rest at `expected`. A count that is still moving gets more time.
async fn settle(
    deployment: &Deployment,
    path: &str,
    field: &str,
    expected: u64,
    kind: Kind,
) -> anyhow::Result<Option<Mismatch>> {
    let (began, mut last, mut changed_at) = (Instant::now(), None, Instant::now());
    loop {
        let found = answer_of(deployment.get(1, path)).await?[field].as_u64();
        ensure!(found.is_some(), "the answer for {path} has no {field}");
        if std::mem::replace(&mut last, found) != found {
            changed_at = Instant::now();
        }
        if found == Some(expected) && changed_at.elapsed() > RESTS_FOR {
            return Ok(None);
        }
        if changed_at.elapsed() > PATIENCE || began.elapsed() > 30 * PATIENCE {
            return Ok(Some(Mismatch {
                kind,
                detail: format!(
                    "there should be {expected} {field}, and the API says {}",
                    found.unwrap_or(0)
                ),
            }));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
