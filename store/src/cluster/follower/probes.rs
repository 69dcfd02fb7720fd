//! Whether Kafka is delivering to this node.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::Follower;

const PROBE_EVERY: Duration = Duration::from_millis(250);
/// Past this, Kafka counts as away.
const MOST_LAG: Duration = Duration::from_millis(2_500);

impl Follower {
    pub async fn first_echo(&self) {
        while self.echo.lock().is_none() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn lag(&self) -> Duration {
        let (sent, took) = self.echo.lock().unwrap_or_default();
        took.max(self.started.elapsed().saturating_sub(sent + PROBE_EVERY))
    }

    /// Health is judged by records that really come back, not by a connection being open.
    pub(super) async fn keep_probing(self: Arc<Self>) {
        loop {
            let sent = (self.started.elapsed().as_micros() as u64).to_be_bytes();
            let _ = self.kafka.send(&self.kafka.signals, 0, &self.probe_key, &sent);
            tokio::time::sleep(PROBE_EVERY).await;
            metrics::gauge!("ovation_bus_lag_seconds").set(self.lag());
            if self.echo.lock().is_some() && self.lag() > MOST_LAG {
                self.kafka.health.failed(format_args!("nothing has come back for {MOST_LAG:?}"));
            }
        }
    }

    /// The probes speak for one broker only, so each partition that is read is checked by itself.
    pub(super) async fn keep_watching(self: Arc<Self>, index: u32) {
        let (partition, mut caught_up_at) = (self.partition(index), Instant::now());
        loop {
            let (kafka, asked_at, is_assigned) =
                (self.kafka.clone(), Instant::now(), partition.is_assigned.load(Relaxed));
            let end = match is_assigned && kafka.health.is_up() {
                true => spawn_blocking(move || kafka.ends(&kafka.stream, index).ok())
                    .await
                    .ok()
                    .flatten()
                    .map(|(_, end)| end),
                false => Some(0),
            };
            tokio::time::sleep(MOST_LAG / 3).await;
            if end.is_some_and(|end| partition.stream.through() >= end) {
                caught_up_at = asked_at;
            }
            partition.is_stalled.store(caught_up_at.elapsed() > 2 * MOST_LAG, Relaxed);
        }
    }

    pub(super) fn hear_echo(&self, payload: &[u8]) {
        let sent =
            Duration::from_micros(u64::from_be_bytes(payload.try_into().unwrap_or_default()));
        let took = self.started.elapsed().saturating_sub(sent);
        *self.echo.lock() = Some((sent, took));
        if took < MOST_LAG / 2 {
            self.kafka.health.succeeded();
        }
    }
}
