//! The seam that carries each room's stream, in one order, to every node that serves the room.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use ovation_protocol::v1::{Item, Position, Sent, Signal};
use ovation_protocol::{Id, RequestKey};

use crate::Receipt;

pub trait Bus: Send + Sync {
    /// Makes the room's items reach the [`Sink`], from a few minutes back. Interest lapses unless
    /// this is called again every few seconds.
    fn follow(&self, room: &Id) -> Arc<Stream>;

    /// Queues `item` at once, so calls keep their order. A repeat of `request` is dropped and gets
    /// the first one's position. No position means that a danmu reached this node only.
    fn publish(&self, room: &Id, item: Item, request: Option<RequestKey>) -> Receipt<Sent>;

    /// What `request` led to, if this node has already read it.
    fn recall(&self, room: &Id, request: RequestKey) -> Option<Sent>;

    /// Tells every node's sink, this one's too, on a best-effort basis.
    fn signal(&self, signal: Signal);

    /// Whether what is published now comes back promptly.
    fn is_delivering(&self) -> bool;

    /// Whether the room's items do not, even if other rooms' do.
    fn is_congested(&self, room: &str) -> bool;

    /// How long delivery has lately taken.
    fn lag(&self) -> Duration;
}

/// Where a node takes delivery. A stream's items come in order, and calls must not block.
pub trait Sink: Send + Sync {
    fn item(&self, stream: &Arc<Stream>, room: &Id, item: Item);

    /// Some of the stream's items will never be delivered.
    fn interrupted(&self, stream: &Stream);

    fn signal(&self, signal: Signal);
}

/// How much this node knows of one sequence of offsets, which many rooms share.
#[derive(Debug)]
pub struct Stream {
    epoch: u64,
    live: AtomicBool,
    start: AtomicU64,
    through: AtomicU64,
    forgotten: AtomicU64,
}

impl Stream {
    pub fn new(epoch: u64) -> Arc<Self> {
        let (start, through, forgotten) = Default::default();
        Arc::new(Self { epoch, live: AtomicBool::new(false), start, through, forgotten })
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn position(&self, offset: u64) -> Position {
        Position { epoch: self.epoch, offset }
    }

    /// The answer for an item at `offset`, where 0 is one that reached this node only.
    pub(crate) fn sent(&self, offset: u64) -> Sent {
        Sent { position: (offset > 0).then(|| self.position(offset)) }
    }

    /// Whether the recent past has been delivered, so that what comes now is new.
    pub fn is_live(&self) -> bool {
        self.live.load(Acquire)
    }

    /// Items up to this offset were never delivered.
    pub fn start(&self) -> u64 {
        self.start.load(Acquire)
    }

    /// Every item after the start and up to this offset has been delivered.
    pub fn through(&self) -> u64 {
        self.through.load(Acquire)
    }

    /// The latest offset of any room that the sink has dropped whole.
    pub fn forgotten(&self) -> u64 {
        self.forgotten.load(Acquire)
    }

    pub fn forget(&self, offset: u64) {
        self.forgotten.fetch_max(offset, Release);
    }

    pub fn set_live(&self, live: bool) {
        self.live.store(live, Release);
    }

    pub fn begin_after(&self, offset: u64) {
        self.forgotten.store(0, Release);
        self.start.store(offset, Release);
        self.advance(offset);
    }

    /// Call only once the sink has the item at `offset`.
    pub fn advance(&self, offset: u64) {
        self.through.store(offset, Release);
    }
}
