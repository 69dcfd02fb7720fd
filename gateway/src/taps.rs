//! A node's running total of taps for each room: its shard of the room's counter.

use std::collections::HashMap;

use ovation_protocol::limits::RETRY_WINDOW_MS;
use ovation_protocol::v1::TapShard;
use ovation_protocol::{Id, RequestKey, Target};
use ovation_store::Change;

/// How long after its last write the ledger still knows a node's shard, which is how long an
/// outage can last without losing taps.
const SHARD_LIFETIME_MS: u64 = 24 * 60 * 60 * 1000;
/// A shard that has been at rest this long is finished.
const IDLE_MS: u64 = 60_000;

struct Shard {
    id: u64,
    total: u64,
    durable: u64,
    /// When the total that is now durable was sent, or the shard began.
    durable_at_ms: u64,
}

#[derive(Default)]
pub struct Tally {
    shards: HashMap<Id, Shard>,
}

impl Tally {
    pub fn add(&mut self, room: &Id, taps: u64, now_ms: u64) {
        let fresh = || Shard { id: fastrand::u64(..), total: 0, durable: 0, durable_at_ms: now_ms };
        self.shards.entry(room.clone()).or_insert_with(fresh).total += taps;
    }

    /// The totals that are not known to be durable. Sending one twice is harmless.
    pub fn unsaved(&mut self, now_ms: u64) -> Vec<Change> {
        self.shards.retain(|_, shard| {
            let unsaved = shard.total - shard.durable;
            // Once the ledger may have retired the shard, its total would be counted afresh.
            let limit = if unsaved == 0 { IDLE_MS } else { SHARD_LIFETIME_MS - IDLE_MS };
            let keep = now_ms < shard.durable_at_ms + limit;
            if !keep {
                metrics::counter!("ovation_taps_dropped_total").increment(unsaved);
            }
            keep
        });
        let expires_ms = now_ms + SHARD_LIFETIME_MS;
        let unsaved = self.shards.iter().filter(|(_, shard)| shard.total > shard.durable);
        unsaved
            .map(|(room, shard)| {
                Change::Taps(
                    Target::room(room.clone()),
                    TapShard { id: shard.id, total: shard.total, expires_ms },
                )
            })
            .collect()
    }

    /// Notes that what [`Tally::unsaved`] returned at `sent_ms` is durable.
    pub fn saved(&mut self, changes: &[Change], sent_ms: u64) {
        for change in changes {
            if let Change::Taps(room, sent) = change
                && let Some(shard) = self.shards.get_mut(&room.id)
            {
                (shard.durable, shard.durable_at_ms) = (sent.total, sent_ms);
            }
        }
    }
}

/// The taps of one HTTP request, as a shard of their own. A retry on any node, even after a crash,
/// names the same shard and so adds nothing.
pub fn of_request(room: Id, taps: u64, request: Option<RequestKey>, now_ms: u64) -> Change {
    let id = request.map_or_else(|| fastrand::u64(..), |key| RequestKey::to_wire(Some(key)));
    Change::Taps(
        Target::room(room),
        TapShard { id, total: taps, expires_ms: now_ms + 2 * RETRY_WINDOW_MS },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_shard(changes: &[Change]) -> TapShard {
        let [Change::Taps(_, shard)] = changes else { panic!("{changes:?}") };
        *shard
    }

    #[test]
    fn a_total_is_resent_until_durable_and_a_finished_shard_is_never_reused() {
        let (mut tally, room) = (Tally::default(), Id::parse("room", "a").unwrap());
        tally.add(&room, 3, 0);
        let lost = only_shard(&tally.unsaved(100));
        tally.add(&room, 4, 150);
        let resent = tally.unsaved(10 * IDLE_MS);
        assert_eq!((only_shard(&resent).id, only_shard(&resent).total), (lost.id, 7));

        tally.saved(&resent, 10 * IDLE_MS);
        assert!(tally.unsaved(11 * IDLE_MS).is_empty());
        tally.add(&room, 1, 12 * IDLE_MS);
        let fresh = only_shard(&tally.unsaved(12 * IDLE_MS));
        assert_eq!(fresh.total, 1);
        assert_ne!(fresh.id, lost.id);
    }

    #[test]
    fn a_shard_is_not_resent_once_the_ledger_may_have_retired_it() {
        let mut tally = Tally::default();
        tally.add(&Id::parse("room", "a").unwrap(), 3, 0);
        let sent = only_shard(&tally.unsaved(0));
        assert!(tally.unsaved(sent.expires_ms).is_empty());
    }
}
