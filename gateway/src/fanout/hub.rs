//! All of a node's channels.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dashmap::DashMap;
use ovation_protocol::v1::Item;
use ovation_protocol::{Id, Target};
use ovation_store::Stream;
use parking_lot::Mutex;

use super::Channel;
use crate::presence::Presence;

/// How long a room's items stay for late joiners and resumes.
const KEEP_MS: u64 = 5 * 60 * 1000;
/// A room's ring: over two minutes at the default budget, with typical texts.
const ROOM_BYTES: usize = 4 << 20;
/// All of a node's rings.
const NODE_BYTES: usize = 256 << 20;
/// A watched room keeps this much however full the node is, or its viewers would get only gaps.
const LEAST_ROOM_BYTES: usize = 32 << 10;

pub struct Hub {
    channels: DashMap<Target, Arc<Channel>>,
    bytes: Arc<AtomicUsize>,
    /// What each room may hold: less than `ROOM_BYTES` while the node is near its cap.
    room_bytes: AtomicUsize,
    pub presence: Mutex<Presence>,
}

impl Hub {
    pub fn new() -> Self {
        Self {
            channels: DashMap::new(),
            bytes: Arc::default(),
            room_bytes: AtomicUsize::new(ROOM_BYTES),
            presence: Mutex::new(Presence::new(fastrand::u64(..))),
        }
    }

    /// The target's channel, which is kept for as long as the caller holds it.
    pub fn channel(&self, target: &Target, stream: Option<&Arc<Stream>>) -> Arc<Channel> {
        self.find(target).unwrap_or_else(|| {
            let create =
                || Arc::new(Channel::new(target.clone(), stream.cloned(), self.bytes.clone()));
            self.channels.entry(target.clone()).or_insert_with(create).clone()
        })
    }

    pub fn find(&self, target: &Target) -> Option<Arc<Channel>> {
        self.channels.get(target).map(|channel| channel.clone())
    }

    pub fn watched(&self) -> Vec<Arc<Channel>> {
        self.channels
            .iter()
            .filter(|channel| channel.is_watched())
            .map(|channel| channel.clone())
            .collect()
    }

    /// Changes who is where, and shows the new counts in the rooms that `change` returns.
    pub fn update_presence(&self, change: impl FnOnce(&mut Presence) -> Vec<Id>) {
        let mut presence = self.presence.lock();
        for room in change(&mut presence) {
            let viewers = presence.viewers(&room);
            if let Some(channel) = self.find(&Target::room(room)) {
                channel.set_viewers(viewers);
            }
        }
    }

    /// Lets go of old items and of channels that nobody needs, and shares out the node's bytes.
    pub fn tidy(&self, now_ms: u64) {
        let held = self.bytes.load(Relaxed);
        let room_bytes = match self.room_bytes.load(Relaxed) {
            each if held > NODE_BYTES * 7 / 8 => each / 2,
            each if held < NODE_BYTES / 2 => each * 2,
            each => each,
        };
        let room_bytes = room_bytes.clamp(LEAST_ROOM_BYTES, ROOM_BYTES);
        self.room_bytes.store(room_bytes, Relaxed);
        self.channels.retain(|_, channel| {
            let has_items = channel.trim(room_bytes, now_ms.saturating_sub(KEEP_MS)) > 0;
            let squeezed_out = room_bytes == LEAST_ROOM_BYTES && self.is_full();
            let keep = Arc::strong_count(channel) > 1 || (has_items && !squeezed_out);
            if !keep {
                channel.forget();
            }
            keep
        });
        metrics::gauge!("ovation_ring_bytes").set(held as f64);
        metrics::gauge!("ovation_channels").set(self.channels.len() as f64);
    }

    fn is_full(&self) -> bool {
        self.bytes.load(Relaxed) > NODE_BYTES
    }

    pub fn push(&self, stream: &Arc<Stream>, room: &Id, item: Item) {
        let most_bytes =
            if self.is_full() { LEAST_ROOM_BYTES } else { self.room_bytes.load(Relaxed) };
        self.channel(&Target::room(room.clone()), Some(stream)).push(&item, most_bytes);
    }

    pub fn interrupt(&self, stream: &Stream) {
        for channel in self.channels.iter() {
            if channel.stream().is_some_and(|own| std::ptr::eq(own, stream)) {
                channel.interrupt();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ovation_protocol::v1::{Event, item};

    use super::*;
    use crate::fanout::Start;

    fn publish(hub: &Hub, stream: &Arc<Stream>, room: &str, time_ms: u64, bytes: usize) {
        let offset = stream.through() + 1;
        let body = Some(item::Body::Event(Event { r#type: "t".into(), data: "x".repeat(bytes) }));
        hub.push(stream, &Id::parse("room", room).unwrap(), Item { offset, time_ms, body });
        stream.advance(offset);
    }

    /// The offsets that a viewer of room `a` gets when it resumes, and whether it is told of a gap.
    fn resume(hub: &Hub, stream: &Arc<Stream>, epoch: u64, offset: u64) -> (Vec<u64>, bool) {
        let channel = hub.channel(&Target::room(Id::parse("room", "a").unwrap()), Some(stream));
        let resume = Some(ovation_protocol::v1::Position { epoch, offset });
        let (items, gap) = channel.items(channel.open(&Start { resume, history: 1 }).cursor, 100);
        (items.iter().map(|item| item.offset).collect(), gap)
    }

    #[test]
    fn a_resume_is_exact_or_says_that_it_is_not() {
        let (hub, stream) = (Hub::new(), Stream::new(7));
        stream.begin_after(10);
        for room in ["a", "b", "a", "a"] {
            publish(&hub, &stream, room, 0, 1);
        }
        assert_eq!(resume(&hub, &stream, 7, 10), (vec![11, 13, 14], false));
        assert_eq!(resume(&hub, &stream, 7, 12), (vec![13, 14], false));
        assert_eq!(resume(&hub, &stream, 7, 9), (vec![14], true), "before this node began to read");
        assert_eq!(resume(&hub, &stream, 6, 12), (vec![14], true), "another epoch");
        assert_eq!(resume(&hub, &stream, 7, 99), (vec![14], true), "never issued");
    }

    #[test]
    fn a_room_that_was_let_go_still_reports_its_gap() {
        let (hub, stream) = (Hub::new(), Stream::new(7));
        publish(&hub, &stream, "a", 0, 1);
        hub.tidy(KEEP_MS + 1);
        assert_eq!((hub.channels.len(), hub.bytes.load(Relaxed)), (0, 0));
        assert_eq!(resume(&hub, &stream, 7, 0), (vec![], true));
        assert_eq!(resume(&hub, &stream, 7, 1), (vec![], false));
    }

    #[test]
    fn many_busy_rooms_stay_within_the_nodes_bytes() {
        let (hub, stream) = (Hub::new(), Stream::new(7));
        for index in 0..25_000 {
            publish(&hub, &stream, &(index % 100).to_string(), 0, 16_000);
            assert!(hub.bytes.load(Relaxed) < NODE_BYTES + LEAST_ROOM_BYTES);
        }
    }
}
