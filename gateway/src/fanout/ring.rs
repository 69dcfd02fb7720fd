//! A room's recent items, each encoded once for each encoding in use.

use std::collections::VecDeque;
use std::ops::Range;

use ovation_protocol::Encoding;
use ovation_protocol::v1::{Item, item};

/// What the allocator and the queue spend on an entry besides its pieces.
const ENTRY_OVERHEAD: usize = size_of::<Entry>() + 16;

struct Entry {
    /// For an item without a position, the offset of the last one that had one.
    offset: u64,
    time_ms: u64,
    /// Empty once deleted.
    proto: Box<[u8]>,
    /// Empty until a JSON viewer needs it.
    json: Box<[u8]>,
}

impl Entry {
    fn bytes(&self) -> usize {
        ENTRY_OVERHEAD + self.proto.len() + self.json.len()
    }

    fn piece(&self, encoding: Encoding) -> &[u8] {
        match encoding {
            Encoding::Proto => &self.proto,
            Encoding::Json => &self.json,
        }
    }
}

/// Entries are numbered from 0 in order of arrival. A viewer's place is one such number.
pub struct Ring {
    entries: VecDeque<Entry>,
    oldest: u64,
    bytes: usize,
    lost_through: u64,
}

impl Ring {
    /// An empty ring that lacks the room's items up to the offset `lost_through`.
    pub fn new(lost_through: u64) -> Self {
        Self { entries: VecDeque::new(), oldest: 0, bytes: 0, lost_through }
    }

    pub fn oldest(&self) -> u64 {
        self.oldest
    }

    /// The number that the next entry will get.
    pub fn head(&self) -> u64 {
        self.oldest + self.entries.len() as u64
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, item: &Item) {
        let offset = item.offset.max(self.offset_before(self.head()));
        let entry = Entry {
            offset,
            time_ms: item.time_ms,
            proto: Encoding::Proto.piece(item),
            json: Box::default(),
        };
        self.bytes += entry.bytes();
        self.entries.push_back(entry);
    }

    /// Empties the entry at `offset`, so that nobody else is sent it.
    pub fn delete(&mut self, offset: u64) {
        let index = self.entries.partition_point(|entry| entry.offset < offset);
        if let Some(entry) = self.entries.get_mut(index).filter(|entry| entry.offset == offset) {
            self.bytes -= entry.proto.len() + entry.json.len();
            (entry.proto, entry.json) = Default::default();
        }
    }

    /// Whether `offset` is within what the ring has seen, and is no danmu, deleted or not.
    pub fn lacks_danmu_at(&self, offset: u64) -> bool {
        let is_danmu = |entry: &Entry| {
            entry.proto.is_empty()
                || matches!(Item::from_piece(&entry.proto).body, Some(item::Body::Danmu(_)))
        };
        let found = self.entries.get(self.entries.partition_point(|entry| entry.offset < offset));
        offset > self.lost_through
            && !found.is_some_and(|entry| entry.offset == offset && is_danmu(entry))
    }

    /// Drops the oldest entries until the rest fit `most_bytes` and are no older than `since_ms`.
    pub fn trim(&mut self, most_bytes: usize, since_ms: u64) {
        while let Some(entry) =
            self.entries.pop_front_if(|entry| self.bytes > most_bytes || entry.time_ms < since_ms)
        {
            self.bytes -= entry.bytes();
            self.lost_through = entry.offset;
            self.oldest += 1;
        }
        if self.entries.capacity() > 4 * self.entries.len() {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }

    /// Drops everything and skips a number, so that every viewer falls off and hears of the gap.
    pub fn interrupt(&mut self) {
        *self = Self { oldest: self.head() + 1, ..Self::new(0) };
    }

    /// The place of a viewer who has seen up to `offset`, unless some of what follows is lost.
    pub fn after(&self, offset: u64) -> Option<u64> {
        let seen = self.entries.partition_point(|entry| entry.offset <= offset);
        (offset >= self.lost_through).then_some(self.oldest + seen as u64)
    }

    /// The place from which a viewer gets the last `count` entries.
    pub fn last(&self, count: u32) -> u64 {
        self.head().saturating_sub(count.into()).max(self.oldest)
    }

    /// The offset that a viewer at `place` has seen up to.
    pub fn offset_before(&self, place: u64) -> u64 {
        match (place - self.oldest).checked_sub(1) {
            Some(index) => self.entries[index as usize].offset,
            None => self.lost_through,
        }
    }

    /// Readies the entries from `place` on, stopping once they hold `most_bytes`.
    pub fn prepare(&mut self, place: u64, encoding: Encoding, most_bytes: usize) -> Range<u64> {
        let (mut end, mut bytes) = (place, 0);
        for entry in self.entries.range_mut((place - self.oldest) as usize..) {
            if bytes >= most_bytes {
                break;
            }
            if entry.piece(encoding).is_empty() && !entry.proto.is_empty() {
                entry.json = encoding.piece(&Item::from_piece(&entry.proto));
                self.bytes += entry.json.len();
            }
            bytes += entry.piece(encoding).len();
            end += 1;
        }
        place..end
    }

    /// The pieces of entries that were prepared for `encoding`.
    pub fn pieces(
        &self,
        places: Range<u64>,
        encoding: Encoding,
    ) -> impl Iterator<Item = &[u8]> + Clone {
        let indexes = (places.start - self.oldest) as usize..(places.end - self.oldest) as usize;
        self.entries.range(indexes).map(move |entry| entry.piece(encoding))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring_of(offsets: &[u64]) -> Ring {
        let mut ring = Ring::new(0);
        for (&offset, time_ms) in offsets.iter().zip(1..) {
            ring.push(&Item { offset, time_ms, body: None });
        }
        ring
    }

    fn offsets_from(ring: &mut Ring, place: u64) -> Vec<u64> {
        let places = ring.prepare(place, Encoding::Proto, usize::MAX);
        let pieces = ring.pieces(places, Encoding::Proto).filter(|piece| !piece.is_empty());
        pieces.map(|piece| Item::from_piece(piece).offset).collect()
    }

    #[test]
    fn a_resume_gets_exactly_what_followed_or_nothing() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let offsets: Vec<u64> = (1..100).filter(|_| rng.bool()).collect();
            let mut ring = ring_of(&offsets);
            ring.trim(rng.usize(..4000), rng.u64(..30));
            let kept = ring.entries.len();
            for seen in 0..101 {
                let missed: Vec<u64> =
                    offsets.iter().copied().filter(|offset| *offset > seen).collect();
                let expected = (missed.len() <= kept).then_some(missed);
                assert_eq!(
                    ring.after(seen).map(|place| offsets_from(&mut ring, place)),
                    expected,
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn a_resume_does_not_repeat_a_local_danmu() {
        let mut ring = ring_of(&[5, 0, 9, 0]);
        let place = ring.after(5).unwrap();
        assert_eq!(offsets_from(&mut ring, place), [9, 0]);
    }

    #[test]
    fn a_deleted_entry_is_gone_in_both_encodings_and_its_bytes_are_returned() {
        let mut ring = ring_of(&[1, 2, 3]);
        ring.prepare(0, Encoding::Json, usize::MAX);
        ring.delete(2);
        assert_eq!(offsets_from(&mut ring, 0), [1, 3]);
        let places = ring.prepare(1, Encoding::Json, 1);
        assert_eq!(ring.pieces(places, Encoding::Json).next(), Some(&[][..]));
        ring.trim(0, 0);
        assert_eq!((ring.bytes(), ring.oldest()), (0, 3));
    }
}
