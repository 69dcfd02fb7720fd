//! Recognises retried requests.

use std::collections::HashMap;

use ovation_protocol::RequestKey;
use ovation_protocol::limits::RETRY_WINDOW_MS;
use ovation_protocol::v1::LedgerRecord;

const PRUNE_EVERY_MS: u64 = 5_000;

/// The requests of the last minute, each with what its first attempt led to.
///
/// The minute runs from the latest attempt. So whether a record is a repeat depends on the minute
/// before it alone, and all readers of a log who pass its own times drop the same records.
pub struct Repeats<T = ()> {
    first: HashMap<RequestKey, (u64, T)>,
    prune_at_ms: u64,
}

impl<T> Default for Repeats<T> {
    fn default() -> Self {
        Self { first: HashMap::new(), prune_at_ms: 0 }
    }
}

impl<T: Copy> Repeats<T> {
    /// What `request` led to, if it was made within the window before `now_ms`.
    pub fn recall(&self, request: RequestKey, now_ms: u64) -> Option<T> {
        let (at_ms, outcome) = self.first.get(&request)?;
        (now_ms < at_ms + RETRY_WINDOW_MS).then_some(*outcome)
    }

    /// Returns the first attempt's outcome if `request` is a repeat, and else remembers `outcome`.
    pub fn check(&mut self, request: Option<RequestKey>, now_ms: u64, outcome: T) -> Option<T> {
        self.prune(now_ms);
        let first = self.recall(request?, now_ms);
        self.first.insert(request?, (now_ms, first.unwrap_or(outcome)));
        first
    }

    fn prune(&mut self, now_ms: u64) {
        if now_ms >= self.prune_at_ms {
            self.prune_at_ms = now_ms + PRUNE_EVERY_MS;
            self.first.retain(|_, (at_ms, _)| now_ms < *at_ms + RETRY_WINDOW_MS + PRUNE_EVERY_MS);
            self.first.shrink_to(self.first.len() * 2);
        }
    }
}

impl Repeats {
    /// Takes retried marks out of `record`, so that a late retry cannot undo a newer wish.
    pub fn drop_repeated_marks(&mut self, record: &mut LedgerRecord, now_ms: u64) {
        record
            .marks
            .retain(|mark| self.check(RequestKey::from_wire(mark.request), now_ms, ()).is_none());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_gets_the_first_outcome_until_a_minute_passes_without_one() {
        let (mut repeats, request) = (Repeats::default(), RequestKey::from_wire(9));
        assert_eq!(repeats.check(request, 1_000, 'a'), None);
        assert_eq!(repeats.check(request, 60_999, 'b'), Some('a'));
        assert_eq!(repeats.check(request, 120_998, 'c'), Some('a'));
        assert_eq!(repeats.check(request, 180_998, 'd'), None);
    }

    #[test]
    fn requests_without_an_id_never_repeat_and_old_ones_are_let_go() {
        let mut repeats = Repeats::default();
        repeats.check(RequestKey::from_wire(9), 0, ());
        assert_eq!(repeats.check(None, 70_000, ()), None);
        assert_eq!(repeats.check(None, 70_000, ()), None);
        assert!(repeats.first.is_empty());
    }
}
