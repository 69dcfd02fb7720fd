//! Waits until SQL has every mark that was acknowledged before the wait began.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::Services;

const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(10);
/// After a wait in vain, readers are told at once for this long.
const GIVE_UP_FOR: Duration = Duration::from_secs(2);

pub struct Barrier {
    services: Services,
    /// For each partition, when the last wait began and whether it passed. Waiters share it.
    last: Vec<Mutex<Option<(Instant, bool)>>>,
}

impl Barrier {
    pub fn new(services: Services) -> Self {
        Self {
            last: (0..services.kafka.ledger.partitions).map(|_| Mutex::default()).collect(),
            services,
        }
    }

    pub async fn pass(&self, partition: u32) -> bool {
        let asked = Instant::now();
        let mut last = self.last[partition as usize].lock().await;
        match *last {
            Some((began, true)) if began >= asked => true,
            Some((began, false)) if asked < began + PATIENCE + GIVE_UP_FOR => false,
            _ => {
                let began = Instant::now();
                let passed = tokio::time::timeout(PATIENCE, self.wait(partition))
                    .await
                    .is_ok_and(|waited| waited.is_some());
                *last = Some((began, passed));
                passed
            }
        }
    }

    async fn wait(&self, partition: u32) -> Option<()> {
        let kafka = Some(self.services.kafka.clone()).filter(|kafka| kafka.health.is_up())?;
        let (_, end) = tokio::task::spawn_blocking(move || kafka.ends(&kafka.ledger, partition))
            .await
            .ok()?
            .ok()?;
        while *self.services.database.applied().await.ok()?.get(partition as usize)? < end {
            tokio::time::sleep(POLL).await;
        }
        Some(())
    }
}
