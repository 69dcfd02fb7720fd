//! Copies the stream's danmu into SQL.

use std::time::Duration;

use ovation_store::cluster::Services;
use ovation_store::cluster::kafka::{Reader, StreamItem};

use crate::RETRY_AFTER;

const BATCH_ITEMS: usize = 5_000;
const GATHER: Duration = Duration::from_millis(200);

/// Returns when reading must start over from the offsets in SQL.
pub async fn run(Services { kafka, database, .. }: Services, partitions: Vec<u32>) -> Option<()> {
    let epoch = kafka.stream.epoch;
    let archived = database.archived(epoch).await.ok()?;
    let starts = partitions
        .iter()
        .map(|partition| (*partition, archived.get(partition).copied().unwrap_or(0)));
    let mut reader = Reader::<StreamItem>::start(kafka, starts.collect());
    loop {
        let batch = reader.batch(BATCH_ITEMS, GATHER, |_| 1).await?;
        let items: Vec<_> =
            batch.entries.into_iter().map(|entry| (entry.room, entry.item)).collect();
        while !batch.reached.is_empty()
            && database.archive(epoch, &items, &batch.reached).await.is_err()
        {
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}
