//! The three topics, and their creation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode;
use tokio::task::spawn_blocking;

use super::{START_TIMEOUT, describe};
use crate::OpenError;
use crate::cluster::Settings;

/// The broker's own `default.replication.factor`.
const DEFAULT_REPLICATION: i32 = -1;

pub struct Topic {
    pub name: String,
    /// Taken from the topic's id, so a topic that is deleted and made again has another.
    pub epoch: u64,
    pub partitions: u32,
}

impl Topic {
    /// The same as librdkafka's `consistent` partitioner.
    pub fn partition_of(&self, key: &str) -> u32 {
        crc32fast::hash(key.as_bytes()) % self.partitions
    }
}

/// Nodes that start together may all try to create a topic. What counts is what is there afterwards.
pub async fn ensure(
    admin: Arc<AdminClient<DefaultClientContext>>,
    settings: &Settings,
) -> Result<[Topic; 3], OpenError> {
    let deadline = Instant::now() + START_TIMEOUT;
    let mut topics = Vec::new();
    for (suffix, partitions) in
        [("stream", settings.partitions), ("ledger", settings.partitions), ("signals", 1)]
    {
        let name = format!("{}.{suffix}", settings.namespace);
        // Readers agree on repeats by the broker's clock, not by the gateways'.
        let mut wanted =
            NewTopic::new(&name, partitions as i32, TopicReplication::Fixed(DEFAULT_REPLICATION))
                .set("message.timestamp.type", "LogAppendTime");
        if suffix == "signals" {
            wanted = wanted.set("retention.ms", "600000").set("segment.ms", "600000");
        }
        let created = admin
            .create_topics([&wanted], &AdminOptions::new().request_timeout(Some(START_TIMEOUT / 2)))
            .await;
        let created = created.map_err(|error| {
            OpenError::Setting(format!("cannot reach Kafka at {}: {error}", settings.brokers))
        })?;
        let refusal = created[0]
            .as_ref()
            .err()
            .map(|(_, code)| *code)
            .filter(|code| *code != RDKafkaErrorCode::TopicAlreadyExists);
        let topic = loop {
            let (admin, asked) = (admin.clone(), name.clone());
            match spawn_blocking(move || describe::topic(admin.inner(), &asked, START_TIMEOUT))
                .await
                .expect("describing does not panic")
            {
                Ok(topic) => break topic,
                Err(_) if refusal.is_none() && Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(100)).await
                }
                Err(code) => {
                    return Err(OpenError::Setting(format!(
                        "cannot create the topic {name}: {}",
                        refusal.unwrap_or(code)
                    )));
                }
            }
        };
        if topic.partitions != partitions {
            let found = topic.partitions;
            return Err(OpenError::Setting(format!(
                "the topic {name} has {found} partitions, but the setting `partitions` calls for {partitions}"
            )));
        }
        topics.push(topic);
    }
    Ok(topics.try_into().unwrap_or_else(|_| unreachable!("there are three")))
}
