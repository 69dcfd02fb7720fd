//! The bus of a cluster. A room's order is the order of its partition of the stream topic.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::ready;
use ovation_protocol::v1::{Error, Item, Sent, Signal, StreamRecord, item};
use ovation_protocol::{Id, RequestKey, unix_ms};
use prost::Message;

use super::follower::{Follower, Route};
use super::kafka::{DELIVERY_TIMEOUT, Kafka};
use crate::{Background, Bus, OpenError, Receipt, Sink, Stream};

const FIRST_ECHO_WITHIN: Duration = Duration::from_secs(20);

pub struct KafkaBus {
    kafka: Arc<Kafka>,
    follower: Arc<Follower>,
    sink: Arc<dyn Sink>,
}

impl KafkaBus {
    /// Returns once a record has made the round trip.
    pub async fn start(
        kafka: Arc<Kafka>,
        sink: Arc<dyn Sink>,
        background: &Background,
    ) -> Result<Arc<Self>, OpenError> {
        let follower = Follower::start(kafka.clone(), sink.clone(), background)?;
        let first_echo = tokio::time::timeout(FIRST_ECHO_WITHIN, follower.first_echo()).await;
        first_echo.map_err(|_| {
            OpenError::Setting(format!(
                "nothing that is written to the topic {} can be read back",
                kafka.signals.name
            ))
        })?;
        Ok(Arc::new(Self { kafka, follower, sink }))
    }

    fn publish_while_away(
        &self,
        room: &Id,
        item: Item,
        request: Option<RequestKey>,
    ) -> Result<Sent, Error> {
        let mut routes = self.follower.routes.lock();
        match request.and_then(|request| routes.recall(request, item.time_ms)) {
            Some(Route::Log) => return Err(self.kafka.health.unknown()),
            Some(Route::Local) => {}
            None if matches!(item.body, Some(item::Body::Danmu(_))) => {
                routes.check(request, item.time_ms, Route::Local);
                metrics::counter!("ovation_local_danmu_total").increment(1);
                self.sink.item(&self.follow(room), room, item);
            }
            None => return Err(self.kafka.health.refusal()),
        }
        Ok(Sent { position: None })
    }
}

impl Bus for KafkaBus {
    fn follow(&self, room: &Id) -> Arc<Stream> {
        self.follower.want(self.kafka.stream.partition_of(room)).stream.clone()
    }

    fn publish(&self, room: &Id, item: Item, request: Option<RequestKey>) -> Receipt<Sent> {
        let (index, now_ms) = (self.kafka.stream.partition_of(room), item.time_ms);
        let record = StreamRecord {
            room: room.to_string(),
            item: Some(item),
            request: RequestKey::to_wire(request),
        };
        let queued = (!self.is_congested(room))
            .then(|| self.kafka.send(&self.kafka.stream, index, room, &record.encode_to_vec()));
        let Some(Ok(delivery)) = queued else {
            return ready(self.publish_while_away(room, record.item.expect("set above"), request))
                .boxed();
        };
        self.follower.routes.lock().check(request, now_ms, Route::Log);
        // Only a reader of the log can tell whether this was a retry, and where the first one is.
        let awaited = request.map(|request| (request, self.follower.want(index).clone()));
        let (kafka, stream) = (self.kafka.clone(), self.follower.partition(index).stream.clone());
        let offset = async move {
            let written = delivery.written().await?;
            let Some((request, partition)) = awaited else { return written.offset };
            tokio::time::timeout(
                DELIVERY_TIMEOUT,
                partition.first_offset(request, written.time_ms.unwrap_or(now_ms)),
            )
            .await
            .ok()
        };
        offset
            .map(move |offset| {
                offset.map(|offset| stream.sent(offset)).ok_or_else(|| kafka.health.unknown())
            })
            .boxed()
    }

    fn recall(&self, room: &Id, request: RequestKey) -> Option<Sent> {
        let partition = self.follower.partition(self.kafka.stream.partition_of(room));
        let local = || {
            (self.follower.routes.lock().recall(request, unix_ms())? == Route::Local).then_some(0)
        };
        partition
            .recall(request, unix_ms())
            .or_else(local)
            .map(|offset| partition.stream.sent(offset))
    }

    fn signal(&self, signal: Signal) {
        if self.is_delivering() {
            self.kafka.signal(&signal);
        }
    }

    fn is_delivering(&self) -> bool {
        self.kafka.health.is_up()
    }

    fn is_congested(&self, room: &str) -> bool {
        !self.is_delivering()
            || self
                .follower
                .partition(self.kafka.stream.partition_of(room))
                .is_stalled
                .load(Relaxed)
    }

    fn lag(&self) -> Duration {
        self.follower.lag()
    }
}
