//! A gateway's one consumer: the signals, and those partitions of the stream that its rooms are in.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use ovation_protocol::limits::RETRY_WINDOW_MS;
use ovation_protocol::v1::Signal;
use ovation_protocol::{RequestKey, unix_ms};
use parking_lot::Mutex;
use prost::Message as _;
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::message::BorrowedMessage;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::kafka::{Kafka, StreamItem, needs_a_new_start, offset_and_time, place};
use crate::{Background, Repeats, Sink, Stream};

const PROBE_EVERY: Duration = Duration::from_millis(250);
/// Past this, Kafka counts as away.
const MOST_LAG: Duration = Duration::from_millis(2_500);
/// A partition that nobody has wanted for this long is no longer read.
const LAPSE: Duration = Duration::from_secs(120);
/// How far back a partition is first read: five minutes, or this many records if they are fewer.
const HISTORY_MS: u64 = 5 * 60 * 1000;
const HISTORY_RECORDS: u64 = 50_000;
/// A partition that is added waits out the fetch in flight, so this is part of a room's first join.
const FETCH_WAIT_MS: &str = "25";

/// Where a request first went from this node. It must never reach viewers the other way as well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Log,
    Local,
}

pub struct Partition {
    pub stream: Arc<Stream>,
    /// Milliseconds since the follower started, or 0 for never.
    wanted_at: AtomicU64,
    is_assigned: AtomicBool,
    /// Its leader is away, or this node is far behind in it.
    pub is_stalled: AtomicBool,
    /// Held while a record is delivered. Nothing while the partition is not read.
    reading: Mutex<Option<Reading>>,
    advanced: Notify,
}

struct Reading {
    /// The last record seen. Those before the stream's start are read only to recognise repeats.
    seen: u64,
    live_at: u64,
    offsets: Repeats<u64>,
}

impl Partition {
    pub fn recall(&self, request: RequestKey, now_ms: u64) -> Option<u64> {
        self.reading.lock().as_ref()?.offsets.recall(request, now_ms)
    }

    /// Waits until `request`, which the log had at `time_ms`, has been read.
    pub async fn first_offset(&self, request: RequestKey, time_ms: u64) -> u64 {
        loop {
            let advanced = self.advanced.notified();
            match self.recall(request, time_ms) {
                Some(offset) => return offset,
                None => advanced.await,
            }
        }
    }
}

pub struct Follower {
    kafka: Arc<Kafka>,
    sink: Arc<dyn Sink>,
    consumer: BaseConsumer,
    partitions: Vec<Arc<Partition>>,
    hears_signals: AtomicBool,
    pub routes: Mutex<Repeats<Route>>,
    wanted: Notify,
    started: Instant,
    probe_key: String,
    /// When the latest probe to come back was sent, and how long it took.
    echo: Mutex<Option<(Duration, Duration)>>,
}

impl Follower {
    pub fn start(
        kafka: Arc<Kafka>,
        sink: Arc<dyn Sink>,
        background: &Background,
    ) -> KafkaResult<Arc<Self>> {
        let partition = |_| {
            let (wanted_at, is_assigned, is_stalled, reading, advanced) = Default::default();
            Arc::new(Partition {
                stream: Stream::new(kafka.stream.epoch),
                wanted_at,
                is_assigned,
                is_stalled,
                reading,
                advanced,
            })
        };
        let follower = Arc::new(Self {
            consumer: kafka.consumer_config().set("fetch.wait.max.ms", FETCH_WAIT_MS).create()?,
            partitions: (0..kafka.stream.partitions).map(partition).collect(),
            hears_signals: AtomicBool::new(false),
            routes: Mutex::default(),
            wanted: Notify::new(),
            started: Instant::now(),
            probe_key: format!("{:x}", fastrand::u64(..)),
            echo: Mutex::default(),
            kafka,
            sink,
        });
        let reader = follower.clone();
        background
            .spawn_graceful(async |stop| drop(spawn_blocking(move || reader.read(&stop)).await));
        background.spawn(follower.clone().keep_assigning());
        background.spawn(follower.clone().keep_probing());
        background.spawn(follower.clone().keep_warm());
        for index in 0..follower.kafka.stream.partitions {
            background.spawn(follower.clone().keep_watching(index));
        }
        Ok(follower)
    }

    pub fn partition(&self, index: u32) -> &Arc<Partition> {
        &self.partitions[index as usize]
    }

    /// Has the partition read, if it is not already.
    pub fn want(&self, index: u32) -> &Arc<Partition> {
        let partition = self.partition(index);
        partition.wanted_at.store(self.started.elapsed().as_millis() as u64 + 1, Relaxed);
        if !partition.is_assigned.load(Relaxed) {
            self.wanted.notify_one();
        }
        partition
    }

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
    async fn keep_probing(self: Arc<Self>) {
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
    async fn keep_watching(self: Arc<Self>, index: u32) {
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

    /// A client takes up to a second to find a topic that is not in its cache of metadata, which no
    /// viewer should be the one to wait for. The cache lasts 15 minutes.
    async fn keep_warm(self: Arc<Self>) {
        loop {
            let follower = self.clone();
            let warm = move || {
                let _ =
                    follower.consumer.fetch_metadata(Some(&follower.kafka.stream.name), MOST_LAG);
                follower.kafka.warm_up();
            };
            let _ = spawn_blocking(warm).await;
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
    }

    async fn keep_assigning(self: Arc<Self>) {
        loop {
            let follower = self.clone();
            if let Ok(Err(error)) = spawn_blocking(move || follower.assign()).await {
                tracing::debug!(%error, "a partition cannot be read yet");
                tokio::time::sleep(PROBE_EVERY).await;
                continue;
            }
            let _ = tokio::time::timeout(Duration::from_secs(1), self.wanted.notified()).await;
        }
    }

    fn assign(&self) -> KafkaResult<()> {
        if !self.hears_signals.load(Relaxed) {
            let signals = place(&self.kafka.signals, 0, self.kafka.ends(&self.kafka.signals, 0)?.1);
            self.consumer.incremental_assign(&signals)?;
            self.hears_signals.store(true, Relaxed);
        }
        let mut outcome = Ok(());
        for (partition, index) in self.partitions.iter().zip(0..) {
            let wanted_at = Duration::from_millis(partition.wanted_at.load(Relaxed));
            let is_wanted = !wanted_at.is_zero() && self.started.elapsed() < wanted_at + LAPSE;
            match (is_wanted, partition.is_assigned.load(Relaxed)) {
                // One broker that is away must not keep the others' partitions from being read.
                (true, false) => outcome = self.begin(index).and(outcome),
                (false, true) => self.end(index),
                _ => {}
            }
        }
        outcome
    }

    fn begin(&self, index: u32) -> KafkaResult<()> {
        let (topic, partition, now_ms) = (&self.kafka.stream, self.partition(index), unix_ms());
        let (_, last) = self.kafka.ends(topic, index)?;
        let back = |millis: u64| {
            Ok::<_, rdkafka::error::KafkaError>(
                self.kafka.offset_at(topic, index, now_ms - millis)?.unwrap_or(last).min(last),
            )
        };
        let earliest = back(HISTORY_MS + RETRY_WINDOW_MS)?;
        let (start, from) = match (back(HISTORY_MS)?, last.saturating_sub(HISTORY_RECORDS)) {
            (by_time, by_count) if by_time >= by_count => (by_time, earliest),
            // As many records again, or else a good minute, cover the retry window before the start.
            (_, by_count) => {
                let from = back(RETRY_WINDOW_MS + RETRY_WINDOW_MS / 6)?
                    .min(by_count.saturating_sub(HISTORY_RECORDS));
                (by_count, from.max(earliest))
            }
        };
        // Viewers who were here all along must not be sent what they already had.
        let start = Some(partition.stream.through())
            .filter(|had| *had <= last)
            .map_or(start, |had| had.max(start));
        let mut reading = partition.reading.lock();
        self.consumer.incremental_assign(&place(topic, index, from))?;
        partition.stream.begin_after(start);
        partition.stream.set_live(start == last);
        *reading = Some(Reading { seen: from, live_at: last, offsets: Repeats::default() });
        partition.is_assigned.store(true, Relaxed);
        Ok(())
    }

    fn end(&self, index: u32) {
        let partition = self.partition(index);
        let mut reading = partition.reading.lock();
        if reading.take().is_some() {
            let _ = self.consumer.incremental_unassign(&place(&self.kafka.stream, index, 0));
            partition.stream.set_live(false);
            self.sink.interrupted(&partition.stream);
            partition.is_assigned.store(false, Relaxed);
        }
    }

    fn read(&self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            match self.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) if message.topic() == self.kafka.stream.name => {
                    self.deliver(&message)
                }
                Some(Ok(message)) => self.hear(&message),
                Some(Err(error)) if needs_a_new_start(&error) => self.restart(),
                // librdkafka recovers from the rest by itself, and the probes tell if it does not.
                Some(Err(_)) | None => {}
            }
        }
        self.kafka.flush();
    }

    /// The error does not say which partition has lost its place, so all start over, with a gap.
    fn restart(&self) {
        let _ = self.consumer.incremental_unassign(&place(&self.kafka.signals, 0, 0));
        self.hears_signals.store(false, Relaxed);
        (0..self.kafka.stream.partitions).for_each(|index| self.end(index));
        self.wanted.notify_one();
    }

    fn deliver(&self, message: &BorrowedMessage<'_>) {
        let (partition, (offset, time_ms)) =
            (self.partition(message.partition() as u32), offset_and_time(message));
        let mut reading = partition.reading.lock();
        let Some(reading) = reading.as_mut().filter(|reading| offset > reading.seen) else {
            return;
        };
        reading.seen = offset;
        let first = StreamItem::parse(message)
            .filter(|parsed| reading.offsets.check(parsed.request, time_ms, offset).is_none());
        if offset > partition.stream.start() {
            let went_local =
                |request| self.routes.lock().recall(request, time_ms) == Some(Route::Local);
            if let Some(StreamItem { room, item, .. }) =
                first.filter(|first| !first.request.is_some_and(went_local))
            {
                self.sink.item(&partition.stream, &room, item);
            }
            partition.stream.advance(offset);
            partition.stream.set_live(offset >= reading.live_at);
        }
        partition.advanced.notify_waiters();
    }

    fn hear(&self, message: &BorrowedMessage<'_>) {
        let payload = message.payload().unwrap_or_default();
        match message.key().unwrap_or_default() {
            [] => Signal::decode(payload).into_iter().for_each(|signal| self.sink.signal(signal)),
            key if key == self.probe_key.as_bytes() => {
                let sent = Duration::from_micros(u64::from_be_bytes(
                    payload.try_into().unwrap_or_default(),
                ));
                let took = self.started.elapsed().saturating_sub(sent);
                *self.echo.lock() = Some((sent, took));
                if took < MOST_LAG / 2 {
                    self.kafka.health.succeeded();
                }
            }
            _another_nodes_probe => {}
        }
    }
}
