//! Which partitions are this aggregator's. The consumer group only deals them out: the folds read
//! for themselves, from the offsets in Redis and SQL.

use std::sync::Arc;
use std::time::Duration;

use ovation_store::cluster::kafka::Kafka;
use ovation_store::{Background, OpenError};
use rdkafka::ClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

/// The least that a broker accepts by default. A dead aggregator is replaced after this long.
const SESSION_TIMEOUT_MS: &str = "6000";
const LEAVE_WITHIN: Duration = Duration::from_secs(3);

/// Nothing while the group is being rebalanced.
type Partitions = Option<Vec<u32>>;

struct Member(watch::Sender<Partitions>);

impl ClientContext for Member {}

impl ConsumerContext for Member {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let partitions = match rebalance {
            Rebalance::Assign(assigned) => {
                let _ = consumer.pause(assigned);
                Some(assigned.elements().iter().map(|element| element.partition() as u32).collect())
            }
            Rebalance::Revoke(_) | Rebalance::Error(_) => None,
        };
        self.0.send_replace(partitions);
    }
}

pub struct Ownership {
    partitions: watch::Receiver<Partitions>,
    membership: Background,
}

impl Ownership {
    pub fn join(kafka: Arc<Kafka>) -> Result<Self, OpenError> {
        let (sender, partitions) = watch::channel(None);
        let mut config = kafka.consumer_config();
        config
            .set("session.timeout.ms", SESSION_TIMEOUT_MS)
            .set("heartbeat.interval.ms", "500")
            .set("auto.offset.reset", "latest");
        let consumer: BaseConsumer<Member> = config
            .set("partition.assignment.strategy", "range")
            .create_with_context(Member(sender))?;
        consumer.subscribe(&[&kafka.ledger.name])?;
        let membership = Background::default();
        membership.spawn_graceful(async |stop| {
            let poll = move || {
                while !stop.is_cancelled() {
                    consumer.poll(Duration::from_millis(100));
                }
            };
            let _ = spawn_blocking(poll).await;
        });
        Ok(Self { partitions, membership })
    }

    pub fn partitions(&self) -> watch::Receiver<Partitions> {
        self.partitions.clone()
    }

    /// Hands the partitions on now, instead of after the session's time-out.
    pub async fn leave(&self) {
        let _ = tokio::time::timeout(LEAVE_WITHIN, self.membership.stop()).await;
    }
}

/// Keeps Kafka's health true while the logs are quiet.
pub async fn keep_probing(kafka: Arc<Kafka>) {
    loop {
        let written =
            async { kafka.send(&kafka.signals, 0, "aggregator", &[]).ok()?.written().await };
        match written.await {
            Some(_) => kafka.health.succeeded(),
            None => drop(kafka.health.failed("a probe was not acknowledged")),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
